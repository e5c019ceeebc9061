"""Plain words for a row of the feature table."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from math import log10
from operator import add
from typing import Any, NamedTuple

from sktime_xrocket.core.plan import Plan

VIEW_WORDS = {
    "raw": "{}",
    "slope": "the slope of {}",
    "smooth": "the moving mean of {}",
    "envelope": "the activity of {}",
    "trend": "the trend of {}",
}
_PARTS = {2: "half", 4: "quarter"}
_ORDINALS = ("first", "second", "third", "fourth")


def channel_words(label: Hashable) -> str:
    """Name a channel, which may be only a position."""
    return f"channel {label}" if isinstance(label, int) else str(label)


def shape_words(pattern: Sequence[int]) -> str:
    """Name what a kernel responds to."""
    runs = [weight > 0 for weight, _ in groupby(pattern)]
    if len(runs) == 2:
        return "a drop" if runs[0] else "a rise"
    if len(runs) == 3:
        return "a dip" if runs[0] else "a peak"
    return "two peaks" if sum(runs) == 2 else "three peaks"


def span_words(span: int, sampling_rate: float | None) -> str:
    """Give a number of time points, in seconds if the rate is known."""
    if sampling_rate is None:
        return f"{span} points"
    seconds = span / sampling_rate
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"


def signal_words(row: Any) -> str:
    """Name what a feature's kernel slides over."""
    names = " and ".join(map(channel_words, row.channels))
    if -1 in row.signs:
        joins = [" plus " if sign > 0 else " minus " for sign in row.signs[1:]]
        names = "".join(map(add, ["", *joins], map(channel_words, row.channels)))
    elif len(row.channels) > 1:
        names += " (multiplied)" if row.method == "multiplicative" else " (added)"
    return VIEW_WORDS[row.view].format(names)


def part_words(row: Any) -> str:
    """Name the part of a case that a feature pools, or nothing for the whole."""
    n_parts = round(1 / (row.stop - row.start))
    part = round(row.start * n_parts)
    if n_parts == 1:
        return ""
    if n_parts in _PARTS:
        return f" in the {_ORDINALS[part]} {_PARTS[n_parts]} of a case"
    return f" in part {part + 1} of {n_parts} of a case"


class Units(NamedTuple):
    """From a level's or a mean's standardized values to its channel's own units."""

    scale: float
    offset: float
    suffix: str

    @classmethod
    def of(cls, plan: Plan, row: Any) -> "Units":
        """Return the units of a row of the plan's table. A shape's match has none."""
        if row.kind == "shape":
            return cls(1.0, 0.0, "")
        channel = plan.channels.index(row.channels[0])
        if row.view in ("raw", "smooth"):
            return cls(plan.scale[channel], plan.center[channel], "")
        return cls(plan.scale[channel], 0.0, " per point")

    def convert(self, values: Any) -> Any:
        """Return values in the channel's units."""
        return values * self.scale + self.offset

    def rounded(self, value: float, extra_digits: int = 0) -> float:
        """Return a value in the channel's units, with digits beyond any offset."""
        digits = 3 + extra_digits + int(log10(max(abs(self.offset) / self.scale, 1)))
        return float(f"{self.convert(value):.{digits}g}")

    def words(self, value: float, extra_digits: int = 0) -> str:
        """Give a value in the channel's units."""
        return f"{self.rounded(value, extra_digits):.15g}{self.suffix}"


def level_words(row: Any, sampling_rate: float | None) -> str:
    """Name what a level or a mean reads."""
    words = signal_words(row)
    if row.view in ("raw", "slope"):
        return words
    return f"{words} over {span_words(row.span, sampling_rate)}"


def describe(
    plan: Plan,
    row: Any,
    threshold: str,
    sampling_rate: float | None,
    value: float,
    other: float,
) -> tuple[str, str]:
    """Return a clause that gives a feature's value, and another value in like terms."""
    if row.kind == "shape":
        return (
            f"In {signal_words(row)}, the match with {shape_words(row.pattern)} over "
            f"{span_words(row.span, sampling_rate)} is above {threshold} for "
            f"{value:.0%} of the time",
            f"{other:.0%}",
        )
    units, subject = Units.of(plan, row), level_words(row, sampling_rate)
    if row.view != "raw" or isinstance(row.channels[0], int):
        subject = subject[0].upper() + subject[1:]
    subject += part_words(row)
    if row.kind == "mean":
        return f"{subject} averages {units.words(value)}", units.words(other)
    clause = f"{subject} is above {threshold} for {value:.0%} of the time"
    return clause, f"{other:.0%}"
