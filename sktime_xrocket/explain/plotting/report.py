"""The report on a classifier or regressor."""

from collections.abc import Iterator
from functools import cached_property, partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.explain.maps import Mapper
from sktime_xrocket.explain.plotting import bars
from sktime_xrocket.explain.plotting.card import CARD_SIZE
from sktime_xrocket.explain.plotting.case import case_size, plot_case
from sktime_xrocket.explain.plotting.errors import errors_size, plot_errors
from sktime_xrocket.explain.plotting.frequencies import (
    SPECTRUM_SIZE,
    peaks,
    plot_spectrum,
)
from sktime_xrocket.explain.plotting.page import image, listed, page, tag
from sktime_xrocket.explain.result import Result
from sktime_xrocket.explain.spectrum import spectrum_table
from sktime_xrocket.explain.tested import Tested
from sktime_xrocket.head.linear import RidgeHead

#: Shapes with less of the importance get no section on frequencies.
LEAST_SHAPES = 0.1
#: Up to this many classes, each one's frequencies are named.
MOST_CLASSES = 8

_QUESTIONS = {
    "group": "Which groups of channels matter?",
    "channel": "Which channels matter?",
    "channels": "Which channels matter together?",
    "kind": "Level or shape?",
    "view": "In which view of the signal?",
}
_HINTS = {
    "kind": "A shape is a pattern such as a peak, at any height. A level is the share "
    "of time above some value, and a mean is an average.",
    "view": "Raw is the signal itself, slope its change from point to point, smooth "
    "its moving mean, trend the moving mean of the slope, and envelope how much it "
    "moves.",
}


class Report:
    """The chapters about one label column. ``grouped`` says if channels have groups."""

    def __init__(
        self,
        explainer: Any,
        mapper: Mapper,
        tested: Tested | None,
        grouped: bool,
        column: Any,
    ) -> None:
        self.explainer, self.mapper, self.tested = explainer, mapper, tested
        self.background, self.rate = mapper.background, explainer.sampling_rate
        combined = self.background.plan.members.shape[1] > 1
        skipped = {"group": not grouped, "channels": not combined}
        self.keys = [key for key in _QUESTIONS if not skipped.get(key)]
        self.column = column

    def page(self) -> str:
        """Return the page."""
        chapters = [
            self._findings(),
            self._results(),
            self._importances(),
            self._frequencies(),
            self._patterns(),
            self._cases(),
            self._mistake(),
            self._about(),
        ]
        return page("What the model looks at", chapters)

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {key: self.explainer.importance(key) for key in self.keys}

    @cached_property
    def _top(self) -> pd.DataFrame:
        return self.explainer.top_features(6)

    @cached_property
    def _spectrum(self) -> pd.DataFrame | None:
        shapes = self._tables["kind"]["importance"].get("shape", 0)
        return self.explainer.spectrum() if shapes >= LEAST_SHAPES else None

    def _leaders(self, key: str) -> str:
        """Name the largest shares, up to three, until they make up most of all."""
        table = self._tables[key]
        table = table.head(
            min(int(table["importance"].cumsum().searchsorted(0.7)) + 1, 3)
        )
        pairs = zip(
            bars.group_labels(table, self.rate), table["importance"], strict=True
        )
        return listed([f"{name} ({share:.0%})" for name, share in pairs])

    def _peaks(self, table: pd.DataFrame) -> str:
        """Name a spectrum's clear peaks, or nothing."""
        forms = {"signal": "waves at {}", "modulation": "activity that swells at {}"}
        found = {key: peaks(table, key, self.rate) for key in forms}
        words = [
            form.format(listed(found[key])) for key, form in forms.items() if found[key]
        ]
        words = [own.replace("at cycles of", "every") for own in words]
        return ", and ".join(words).replace("cycles of ", "")

    def _findings(self) -> Iterator[str]:
        where = f"The model relies most on {self._leaders('channel')}."
        if len(self._tables["channel"]) == 1:
            views = self._leaders("view")
            where = f"Of its views of the signal, the model relies most on {views}."
        waves = "" if self._spectrum is None else self._peaks(self._spectrum)
        what = f"It goes mostly by {self._leaders('kind')}"
        what += f"; its shapes respond to {waves}." if waves else "."
        yield tag("p", f"{where} {what} {self._top['sentence'].iloc[0]}")

    def _results(self) -> Iterator[str]:
        if self.tested is not None:
            yield tag("h2", "How good is it?")
            yield tag("p", self.tested.summary)
            draw = partial(plot_errors, self.tested)
            yield image(draw, errors_size(self.tested), self.tested.summary)

    def _importances(self) -> Iterator[str]:
        cover = (
            "The lines show how each share varies with the choice of cases, for this "
            "one fitted model. They do not cover fitting it again, which may change "
            "the shares far more."
        )
        if isinstance(self.background.parts.head, RidgeHead):
            given = self.background.panel.sampling.groups is not None
            cover = (
                "The lines show how each share would vary if the model were fitted "
                f"again on other {'groups of ' * given}cases like these."
            )
        for key, table in self._tables.items():
            if len(table) > 1:
                answer = f"Most goes to {self._leaders(key)}."
                yield tag("h2", _QUESTIONS[key])
                yield tag("p", f"{_HINTS.get(key, '')} {answer} {cover}")
                draw = partial(bars.plot_importance, table, self.rate)
                yield image(draw, bars.importance_size(len(table)), answer)
                cover = ""

    def _frequencies(self) -> Iterator[str]:
        yield tag("h2", "Which frequencies?")
        if self._spectrum is None:
            yield tag(
                "p", "The model makes little use of shapes, so none matters much."
            )
            return
        waves = self._peaks(self._spectrum)
        answer = f"The model uses {waves}." if waves else "No frequency stands out."
        yield tag(
            "p",
            "The signal is the waves themselves, such as a ringing. The modulation is "
            f"the rate at which they swell and fade, such as a knocking. {answer} A "
            "frequency may count by being there or by being absent.",
        )
        yield image(
            partial(plot_spectrum, self._spectrum, self.rate), SPECTRUM_SIZE, answer
        )
        background, present = (
            self.background,
            np.unique(self.background.labels).tolist(),
        )
        channels = np.flatnonzero(background.plan.used).tolist()
        items = []
        for column in present if 1 < len(present) <= MOST_CLASSES else ():
            table = spectrum_table(background, [column], channels, self.rate, absence=0)
            if waves := self._peaks(table):
                label = background.columns[column]
                items.append(tag("li", f"Stronger in class {label}: {waves}."))
        yield f"<ul>{''.join(items)}</ul>"

    def _target(self, label: Any) -> Any:
        return label if self.column is None else (self.column, label)

    def _patterns(self) -> Iterator[str]:
        yield tag("h2", "Which patterns?")
        yield tag(
            "p",
            "A match is high where the signal has the pattern's shape, and negative "
            "where it has the opposite shape. The activity of a signal is the mean "
            "size of its steps.",
        )
        yield "<ol>"
        for rank, (name, row) in enumerate(self._top.iterrows()):
            target = self._target(row.get("class", 0))
            draw = partial(self.explainer.plot_feature, name, target=target)
            card = image(draw, CARD_SIZE, row["sentence"])
            details = (
                f"<details{' open' * (rank == 0)}><summary>See it on a signal</summary>"
            )
            yield f"<li>{escape(row['sentence'])}{details}{card}</details></li>"
        yield "</ol>"

    def _cases(self) -> Iterator[str]:
        background, cases = self.background, self.background.examples()
        examples = self.mapper.explain(
            background.panel.take(cases), background.inputs.take(cases)
        )[0]
        yield tag("h2", "When?")
        colours = "raise the prediction, and blue ones lower it"
        if not examples.regression:
            colours = "speak for the predicted class, and blue ones against it"
        edges = (
            "Near each end, a pattern overhangs the series and meets zeros: the padded "
            "edges. "
        )
        yield tag(
            "p",
            f"Some typical cases. Red stretches {colours}. Each channel has its own "
            "scale, on the right. "
            f"{edges * (background.plan.padding == 'zero')}{examples.note}",
        )
        yield from map(partial(_case, examples), range(len(examples)))

    def _mistake(self) -> Iterator[str]:
        background, tested, among = self.background, self.tested, "test cases"
        if tested is None:
            if not background.labelled:
                return
            y = (
                background.outcome
                if background.classes is None
                else background.classes[background.labels]
            )
            assert y is not None
            tested = Tested.of(background, background.panel, background.inputs, y)
            among = "cases that this page describes"
        yield tag("h2", "Where does it go wrong?")
        if not tested.badness.any():
            yield tag("p", f"It makes no mistake on the {among}.")
            return
        worst = np.array([tested.badness.argmax()])
        [truth], [predicted], versus = (
            tested.truth[worst],
            tested.predicted[worst],
            None,
        )
        words = (
            f"Its largest error on the {among}: it predicts {predicted:.4g}, but the "
            f"true value is {truth:.4g}."
        )
        if tested.classes is not None:
            versus = tested.classes[truth] if truth < len(background.columns) else None
            words = (
                f"Its surest mistake on the {among}: it says "
                f"{tested.classes[predicted]}, but the true class is "
                f"{tested.classes[truth]}."
            )
        yield tag("p", words)
        own = tested.panel.take(worst), tested.inputs.take(worst)
        yield _case(self.mapper.explain(*own, versus=versus)[0], 0)

    def _about(self) -> Iterator[str]:
        background, plan = self.background, self.background.plan
        task = "predicts a number"
        if background.classes is not None:
            task = f"tells apart the classes {', '.join(map(str, background.columns))}"
        elif len(background.columns) > 1:
            task = "predicts several numbers, of which this page is about the first"
        if self.column is not None:
            task += f" of {self.column}, its first label and this page's subject"
        levels = " It also measures how high each channel is." * bool(plan.kind.any())
        yield tag("h2", "About this page")
        yield tag(
            "p",
            f"This model {task}. It slides small patterns, such as a peak or a rise, "
            f"along {len(plan.channels)} channel(s) and measures for what share of "
            f"the time each matches.{levels} It uses {len(plan):,} measurements. This "
            f"page describes what it does on {len(background.panel):,} cases.",
        )
        yield tag(
            "p",
            "It shows what the model relies on, which need not be the cause in the "
            "real world. Channels that carry the same information share the credit.",
        )


def _case(explanation: Result, i: int) -> str:
    size = case_size(len(explanation.channels))
    return image(partial(plot_case, explanation, i), size, f"Case {explanation.ids[i]}")
