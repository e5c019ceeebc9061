"""Which dilations each view's kernels get, and how many thresholds each.

Room is counted in *sets*: one threshold for each of the 84 kernels of one combination.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sktime_xrocket.core.family import Family, apportion, golden
from sktime_xrocket.core.kernels import N_KERNELS, dilation_for
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.ranges import extent
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.core.views import VIEWS

#: The order in which views are served, and where between two steps each one's
#: dilations lie: the slope's are the smallest, and the smooth view's the largest.
_BY_NAME = {"raw": 0.3, "envelope": 0.5, "slope": 0.0, "smooth": 0.9, "trend": 0.7}
PHASES = {VIEWS.index(view): phase for view, phase in _BY_NAME.items()}
#: Dilations are picked so that an activation has about this many thresholds, but in
#: all views together at least this many times, where there are the sets for it.
THRESHOLDS_PER_CELL, FEWEST_PICKS = 3.3, 16


def ladder(span: int, n_exponents: int) -> Counter[int]:
    """Return MiniRocket's dilations, with how many exponents fell on each."""
    top = np.log2(max(dilation_for(span), 1))
    # Without the nudge, 2 ** log2(5) rounds to just under 5.
    spaced = np.floor(2 ** np.linspace(0, top, n_exponents) * (1 + 1e-13))
    return Counter(spaced.astype(np.int64).tolist())


def widest(view: int, length: int) -> int:
    """Return the largest dilation whose activation fits in so many points, or 0."""
    # Each step of dilation adds as many points as the one before.
    one, two = (1 + sum(extent(view, Kind.SHAPE, d)) for d in (1, 2))
    return int(max(1 + (length - one) // (two - one), 0))


def padded_shapes(
    settings: Settings, views: list[int], combinations: range, n_sets: int, span: int
) -> Iterator[Family]:
    """Give every view the same dilations, as MiniRocket and the article do."""
    room, n_exponents = n_sets // len(views), int(settings.max_dilations)
    while len(weights := ladder(span, n_exponents)) > room:
        n_exponents -= 1
    counts = _counts(settings, room, list(weights.values()))
    cells = [(v, d, n) for v in views for d, n in zip(weights, counts, strict=True)]
    return _families(settings, combinations, cells)


def unpadded_shapes(
    settings: Settings, tops: dict[int, int], combinations: range, n_sets: int
) -> Iterator[Family]:
    """Let the views take turns along the dilations, each up to its entry in ``tops``.

    Making an activation costs as much as two thresholds on it, so a few dilations that
    differ between views are quicker than all dilations in each, and as accurate.
    """
    n_picks = max(min(n_sets, FEWEST_PICKS), round(n_sets / THRESHOLDS_PER_CELL))
    views = [view for view in PHASES if view in tops]
    weights: Counter[tuple[int, int]] = Counter()
    for turn, view in enumerate(views):
        n = min(len(range(turn, n_picks, len(views))), int(settings.max_dilations))
        for step in range(n):
            weights[view, int((tops[view] + 1) ** ((step + PHASES[view]) / n))] += 1
    keys = sorted(weights)
    counts = _counts(settings, n_sets, [weights[key] for key in keys])
    cells = [(*key, n) for key, n in zip(keys, counts, strict=True)]
    return _families(settings, combinations, cells)


def _counts(settings: Settings, n_sets: int, weights: list[int]) -> list[int]:
    if settings.thresholds == "uniform":
        return [n_sets // len(weights)] * len(weights)
    return list(1 + apportion(n_sets - len(weights), np.array(weights)))


def _families(
    settings: Settings, combinations: range, cells: list[tuple[int, int, int]]
) -> Iterator[Family]:
    used = 0
    for view, dilation, count in cells:
        positions = np.arange(N_KERNELS * count).reshape(N_KERNELS, count)
        positions += used if settings.thresholds == "weighted" else -positions[:, :1]
        used += positions.size
        yield Family(view, dilation, Kind.SHAPE, combinations, golden(positions + 1))
