"""What is true of one feature on the background, for its sentence and its card."""

from typing import Any

import numpy as np

from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.behaviour import main_band, rests_on_padding
from sktime_xrocket.explain.rounding import threshold_words
from sktime_xrocket.explain.words import (
    Units,
    band_words,
    level_words,
    part_words,
    shape_words,
    share_words,
    signal_words,
    span_words,
)

_PADDING = (
    " It works mainly through the zero padding beyond a case's ends, so it tells more "
    "of the level or the length than of this pattern."
)


class Account:
    """A feature, for one class against the others or for a target's two ends.

    Attributes
    ----------
    below : bool
        Whether it is told by the time below its threshold, as the rarer side.
    values : ndarray (cases,)
        Each case's share of time on that side, or its mean in the channel's units.
    condition : str
        Such as "below 0.4". It is empty for a mean.
    subject : str
        What is compared with the threshold, or averaged.
    """

    def __init__(
        self,
        background: Background,
        position: int,
        column: int,
        row: Any,
        sampling_rate: float | None,
    ) -> None:
        self.background, self.position, self.column = background, position, column
        self.row, self.sampling_rate = row, sampling_rate
        self.sides, self.units = (
            background.sides(column),
            Units.of(background.plan, row),
        )
        measured = background.measured[:, position].astype(np.float64)
        usual = measured[self.sides.others] if self.sides.others.any() else measured
        self.below = row.kind != "mean" and bool(usual.mean() > 0.5)
        self.values = 1 - measured if self.below else measured
        self.condition = threshold_words(background, position, row, self.below)
        self.subject = level_words(row, sampling_rate) + part_words(row)
        if row.kind == "mean":
            self.values = self.units.convert(measured)
        elif row.kind == "shape":
            self.subject = self._pattern()

    def _pattern(self) -> str:
        busier = max(
            self.sides,
            key=lambda side: self.values[side].sum() / max(side.sum(), 1) + side.any(),
        )
        band = main_band(self.background, self.position, np.flatnonzero(busier))
        span = span_words(self.row.span, self.sampling_rate)
        if band is None:
            return f"{shape_words(self.row.pattern)} over {span}"
        heard = band_words(*band, self.sampling_rate)
        return f"a pattern of {span} that responds mostly to {heard}"

    def sentence(self) -> str:
        """Return the feature's value on each side, in one sentence."""
        row, background = self.row, self.background
        subject = self.subject
        if row.kind == "shape":
            subject = f"In {signal_words(row)}, the match with {subject}"
        elif row.view != "raw" or isinstance(row.channels[0], int):
            subject = subject[0].upper() + subject[1:]
        if row.kind == "mean":
            measured = background.measured[:, self.position]
            own, other = (
                self.units.words(measured[side].mean(dtype=float))
                for side in self.sides
            )
            clause = f"{subject} averages {own}"
        else:
            own, other = share_words(*(self.values[side].mean() for side in self.sides))
            clause = f"{subject} is {self.condition} for {own} of the time"
        where = "in the third of cases with the highest target", "in the lowest third"
        if background.classes is not None:
            where = f"in class {background.columns[self.column]}", "in other cases"
        padded = row.kind == "shape" and rests_on_padding(
            background, self.position, self.sides
        )
        return f"{clause} {where[0]}, against {other} {where[1]}.{_PADDING * padded}"
