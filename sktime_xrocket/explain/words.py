"""Plain words for a row of the feature table."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any

VIEW_WORDS = {
    "raw": "{}",
    "slope": "the slope of {}",
    "smooth": "the moving mean of {}",
    "envelope": "the activity of {}",
    "trend": "the trend of {}",
}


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
    if len(row.channels) > 1:
        names += " (multiplied)" if row.method == "multiplicative" else " (added)"
    return VIEW_WORDS[row.view].format(names)


def describe(row: Any, sampling_rate: float | None) -> str:
    """Start a sentence about a feature, to be followed by how often it holds."""
    return (
        f"In {signal_words(row)}, the match with {shape_words(row.pattern)} over "
        f"{span_words(row.span, sampling_rate)} is above {row.threshold:.3g}"
    )
