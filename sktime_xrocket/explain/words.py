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
#: Slower waves are told by their period.
SLOWEST_HERTZ = 0.1
_DURATIONS = [(86_400, "days"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms")]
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


def span_words(span: float, sampling_rate: float | None) -> str:
    """Give a number of time points, as a duration if the rate is known."""
    if sampling_rate is None:
        return f"{span} point{'s' * (span != 1)}"
    seconds = span / sampling_rate
    size, unit = next(
        (own for own in _DURATIONS if seconds >= 2 * own[0]), _DURATIONS[-1]
    )
    if 0.1 <= seconds < 2:
        size, unit = 1, "s"
    return f"{_number(seconds / size)} {unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def band_words(low: float, high: float, sampling_rate: float | None) -> str:
    """Give frequencies in cycles a point: in hertz, or else by their periods."""
    if sampling_rate is None:
        ends, unit = [1 / high, 1 / low], "cycles of {} points"
    elif high * sampling_rate < SLOWEST_HERTZ:
        periods = dict.fromkeys(span_words(1 / f, sampling_rate) for f in (high, low))
        return f"cycles of {' to '.join(periods)}"
    else:
        size, unit = (1e3, "{} kHz") if low * sampling_rate >= 1e3 else (1, "{} Hz")
        ends = [low * sampling_rate / size, high * sampling_rate / size]
    return unit.format(" to ".join(dict.fromkeys(map(_number, ends))))


def share_words(*shares: float) -> list[str]:
    """Give shares in percent, with decimals if they would read as none or as alike."""
    for digits in range(5):
        words = [f"{share:.{digits}%}" for share in shares]
        if (
            len(set(words)) == len(set(shares))
            and not 0 < max(shares) < 0.02 / 10**digits
        ):
            break
    return words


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
        return cls(1.0, 0.0, "") if row.kind == "shape" else cls.of_view(plan, row)

    @classmethod
    def of_view(cls, plan: Plan, row: Any) -> "Units":
        """Return the units of the view of a row's first channel."""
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
