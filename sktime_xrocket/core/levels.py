"""Which views, widths and parts of a case get levels and means."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.family import Family, golden
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.ranges import margins
from sktime_xrocket.core.views import VIEWS

RAW, SLOPE, SMOOTH, ENVELOPE, TREND = map(
    VIEWS.index, ["raw", "slope", "smooth", "envelope", "trend"]
)
#: The widths of the averaged views, those that tell most first.
WIDTHS = (8, 2, 32, 128)
#: The numbers of equal parts that a case is pooled over.
SPLITS = (1, 2, 4, 8)
#: A series up to this length has room for few shapes, so each point is a part too. A
#: longer one gets only means over this many parts.
MOST_PARTS = 40
#: The thresholds of each part.
FEWEST_THRESHOLDS, MOST_THRESHOLDS = 4, 32
#: The share of the room that goes to means, at most.
MEAN_SHARE = 0.2


class _Split(NamedTuple):
    """One view, pooled over so many parts."""

    view: int
    dilation: int
    n_parts: int


def _signals(views: list[int], length: int) -> list[tuple[int, int]]:
    """Return views with their dilations, those that tell most first."""
    widths = [width for width in WIDTHS if 2 * width <= max(length, 4)]
    signals = [(view, w - 1) for w in widths for view in (ENVELOPE, TREND, SMOOTH)]
    signals = [(RAW, 1), *signals[:3], (SLOPE, 1), *signals[3:]]
    if SLOPE in views and len(widths) > 1:
        # A trend over two points is nearly the slope.
        signals.remove((TREND, 1))
    return [signal for signal in signals if signal[0] in views]


def _fits(split: _Split, length: int, padding: str) -> bool:
    """Return whether every part has a point to pool."""
    before, after = margins(split.view, Kind.LEVEL, split.dilation, padding)
    return bool(before + after < length and (before + 1) * split.n_parts <= length)


def _affordable(splits: list[_Split], room: int, each: int) -> list[_Split]:
    """Take splits in order while there is room for ``each`` features a part."""
    kept = []
    for split in dict.fromkeys(splits):
        if split.n_parts * each <= room:
            kept.append(split)
            room -= split.n_parts * each
    return kept


def _by_signal(splits: list[_Split]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    for (view, dilation), own in groupby(sorted(splits), lambda split: split[:2]):
        yield view, dilation, tuple(split.n_parts for split in own)


def level_families(
    views: list[int], channels: range, room: int, length: int, padding: str
) -> Iterator[Family]:
    """Lay out at most ``room`` features for each channel."""
    signals = _signals(views, length)
    splits = [_Split(*signal, n_parts) for signal in signals for n_parts in SPLITS]
    # The finest parts come after those of the first signal and the second's halves.
    early = len(SPLITS) + 2
    splits.insert(early, finest := _Split(*signals[0], min(length, MOST_PARTS)))
    splits = [split for split in splits if _fits(split, length, padding)]

    means = _affordable(splits, int(room * MEAN_SHARE), 1)
    for view, dilation, own in _by_signal(means):
        quantiles = np.full((sum(own), 1), np.nan)
        yield Family(view, dilation, Kind.MEAN, channels, quantiles, own)
        room -= sum(own)

    splits = [split for split in splits if split != finest or length <= MOST_PARTS]
    levels = list(_by_signal(_affordable(splits, room, FEWEST_THRESHOLDS)))
    n_cells = sum(sum(own) for *_, own in levels)
    for view, dilation, own in levels:
        count = min(room // n_cells, MOST_THRESHOLDS)
        room, n_cells = room - count * sum(own), n_cells - sum(own)
        # Even steps, which start at another point in each part.
        starts = 0.1 + 0.8 * golden(n_cells + np.arange(sum(own)))[:, None]
        quantiles = (starts + np.arange(count)) / count
        yield Family(view, dilation, Kind.LEVEL, channels, quantiles, own)
