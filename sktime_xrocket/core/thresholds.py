"""Thresholds: quantiles of sampled activations, lifted clear of rounding error."""

from collections.abc import Callable

import numpy as np

from sktime_xrocket.core.grid import Grid
from sktime_xrocket.core.kernels import CENTER, PATTERNS, mix
from sktime_xrocket.progress import progress

#: Lifts as shares of a channel's peak: each is above an activation's rounding error.
LIFT_FLOAT32 = 2.0**-17
LIFT_FLOAT64 = 2.0**-42
#: float32 is too coarse if its lift is more than this share of a typical step.
LARGEST_LIFT = 1 / 16
#: Data with no more levels than this repeats each activation many times.
FEW_LEVELS = 256
#: Combinations whose activations are held at a time, within the cache.
CHUNK = 2

#: From activations (combinations, 84, points) and levels (84, n) to the linearly
#: interpolated quantiles (combinations, 84, n). It may reorder the activations.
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
    levels = 1 + np.count_nonzero(np.diff(np.sort(values, axis=1)), axis=1)
    return "float64" if levels.max() <= FEW_LEVELS else "float32", LIFT_FLOAT32 * peak


def fit_thresholds(
    grid: Grid,
    sampled_taps: np.ndarray,
    lift: np.ndarray,
    multiply: bool,
    quantiles: Quantiles,
) -> np.ndarray:
    """Return all thresholds in column order."""
    patterns = PATTERNS.astype(sampled_taps.dtype)
    buffer = np.empty((CHUNK, len(patterns), sampled_taps.shape[3]), patterns.dtype)
    parts = []
    chunks = [
        members[start : start + CHUNK]
        for members in grid.members
        for start in range(0, len(members), CHUNK)
    ]
    with progress("thresholds", len(sampled_taps) * len(chunks), "steps") as advance:
        for taps, levels in zip(sampled_taps, grid.levels.values(), strict=True):
            taps -= taps[:, CENTER, None].copy()
            for chunk in chunks:
                activations = buffer[: len(chunk)]
                if multiply:
                    factors = patterns @ taps[chunk]
                    factors.prod(axis=1, out=activations)
                    lifts = _product_lift(factors, lift[chunk])
                else:
                    summed = mix((taps[c] for c in chunk.T), multiply=False)
                    np.matmul(patterns, summed, out=activations)
                    lifts = lift[chunk].sum(axis=1)
                lifted = quantiles(activations, levels) + lifts[:, None, None]
                parts.append(lifted.ravel())
                advance(1)
    return np.concatenate(parts).astype(sampled_taps.dtype)


def _product_lift(factors: np.ndarray, lifts: np.ndarray) -> np.ndarray:
    """Bound the error of products of (combinations, size, kernels, points) factors."""
    sizes = np.abs(factors).max(axis=(2, 3)) + lifts
    return (lifts / sizes).sum(axis=1) * sizes.prod(axis=1)
