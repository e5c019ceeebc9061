"""Thresholds: quantiles of sampled activations, lifted clear of rounding error."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from sktime_xrocket.core.family import Family
from sktime_xrocket.core.grid import Grid
from sktime_xrocket.core.kernels import CENTER, N_TAPS, PATTERNS, mix
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.sample import Sample
from sktime_xrocket.core.schedule import runs
from sktime_xrocket.progress import progress

#: Lifts as shares of a channel's peak: each is above an activation's rounding error.
LIFT_FLOAT32 = 2.0**-17
LIFT_FLOAT64 = 2.0**-42
#: float32 is too coarse if its lift is more than this share of a typical step.
LARGEST_LIFT = 1 / 16
#: Data with no more distinct values than this repeats each activation many times.
FEW_VALUES = 256
#: Combinations whose activations are held at a time, within the cache.
CHUNK = 2

#: What ``sorted_quantiles`` does, for activations without NaN.
Quantiles = Callable[[np.ndarray, np.ndarray], np.ndarray]


def choose_precision(
    neighbours: np.ndarray, peak: np.ndarray, multiply: bool
) -> tuple[str, np.ndarray]:
    """Return the precision for these channels, and each channel's lift.

    ``neighbours`` comes from the sample, and ``peak`` is the largest ``|z|`` of each
    channel in training.
    """
    values, before = np.ascontiguousarray(neighbours.T)
    steps = np.sort(np.abs(values - before), axis=1)
    # The median of the steps that are more than rounding in the input itself.
    n_flat = (steps <= LIFT_FLOAT64 * peak[:, None]).sum(axis=1)
    middle = np.minimum((n_flat + steps.shape[1]) // 2, steps.shape[1] - 1)
    typical = np.where(
        n_flat < steps.shape[1], steps[np.arange(len(steps)), middle], peak
    )
    peak = np.where(peak > 0, peak, 1.0)
    resolved = (LIFT_FLOAT32 * peak <= LARGEST_LIFT * typical) | (typical == 0)
    in_range = (peak > 1e-20) & (peak < 1e20)
    # A product scales one factor's error by the others, far beyond a hair in float32.
    if multiply or not (resolved & in_range).all():
        return "float64", LIFT_FLOAT64 * peak
    distinct = 1 + np.count_nonzero(np.diff(np.sort(values, axis=1)), axis=1)
    return "float64" if distinct.max() <= FEW_VALUES else "float32", LIFT_FLOAT32 * peak


def sorted_quantiles(activations: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return linearly interpolated quantiles, leaving out NaN; 0 where all are NaN.

    From activations (combinations, cells, points), which are used up, and quantiles
    (cells, n) to (combinations, cells, n).
    """
    activations.sort(axis=2)
    last = np.full((*activations.shape[:2], 1), activations.shape[2] - 1)
    if (lacking := np.isnan(activations[..., -1:])).any():
        first_nan = np.isnan(activations).argmax(axis=2, keepdims=True)
        last = np.where(lacking, np.maximum(first_nan - 1, 0), last)
    below = (quantiles * last).astype(np.int64)
    starts = np.arange(0, activations.size, activations.shape[2]).reshape(last.shape)
    low = activations.take(starts + below).astype(np.float64)
    high = activations.take(starts + np.minimum(below + 1, last))
    return np.where(np.isnan(low), 0, low + (high - low) * (quantiles * last - below))


def fit_thresholds(
    grid: Grid,
    sample: Sample,
    taps: dict[int, np.ndarray],
    lift: np.ndarray,
    multiply: bool,
    find: Quantiles,
) -> np.ndarray:
    """Return the thresholds of one family after another. ``taps`` is used up."""
    parts = []
    n_features = sum(family.size for family in grid.families)
    with progress("thresholds", n_features, "features") as advance:
        for i, family in enumerate(grid.families):
            if family.kind == Kind.MEAN:
                found = iter([np.full(family.size, np.nan)])
            elif family.kind == Kind.LEVEL:
                by_part = sample.by_part(i, taps.pop(i))
                levels = sorted_quantiles(by_part, family.quantiles)
                found = iter([levels + lift[:, None, None]])
            else:
                found = _shape_thresholds(
                    grid, family, taps.pop(i), lift, multiply, find
                )
            for thresholds in found:
                parts.append(thresholds.ravel())
                advance(thresholds.size)
    return np.concatenate(parts)


def _shape_thresholds(
    grid: Grid,
    family: Family,
    taps: np.ndarray,
    lift: np.ndarray,
    multiply: bool,
    find: Quantiles,
) -> Iterator[np.ndarray]:
    """Yield the thresholds of a few combinations at a time."""
    if taps.shape[2] == 0:
        taps = np.full((len(taps), N_TAPS, 1), np.nan, taps.dtype)
    find = sorted_quantiles if np.isnan(taps[:, CENTER]).any() else find
    patterns = PATTERNS.astype(taps.dtype)
    buffer = np.empty((CHUNK, len(patterns), taps.shape[2]), taps.dtype)
    taps -= taps[:, CENTER, None].copy()
    for members, signs in _chunks(grid, family.combinations):
        activations = buffer[: len(members)]
        if multiply:
            factors = patterns @ taps[members]
            factors.prod(axis=1, out=activations)
            lifts = _product_lift(factors, lift[members])
        else:
            terms = zip(members.T, signs.T[..., None, None], strict=True)
            signed = (taps[c] * s if s.min() < 0 else taps[c] for c, s in terms)
            np.matmul(patterns, mix(signed, multiply=False), out=activations)
            lifts = lift[members].sum(axis=1)
        yield find(activations, family.quantiles) + lifts[:, None, None]


def _chunks(grid: Grid, combinations: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the members and signs of a few combinations of one size at a time."""
    sizes = (grid.members[combinations.start : combinations.stop] >= 0).sum(axis=1)
    for first, stop in pairwise(runs(sizes).tolist()):
        for start in range(first, stop, CHUNK):
            some = combinations[start : min(start + CHUNK, stop)]
            own = slice(some.start, some.stop), slice(sizes[first])
            yield grid.members[own], grid.signs[own]


def _product_lift(factors: np.ndarray, lifts: np.ndarray) -> np.ndarray:
    """Bound the error of products of (combinations, size, kernels, points) factors."""
    sizes = np.fmax.reduce(np.abs(factors), axis=(2, 3), initial=0) + lifts
    return (lifts / sizes).sum(axis=1) * sizes.prod(axis=1)
