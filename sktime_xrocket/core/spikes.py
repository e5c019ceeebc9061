"""Lone points that jump far out of line, as a glitch in a sensor does.

A view that averages spreads such a point over its window, and a mean has no bound.
"""

from dataclasses import replace
from types import ModuleType

import numpy as np

from sktime_xrocket.core.kernels import Array
from sktime_xrocket.core.panel import Panel

#: A spike jumps this many times as far as any point in training.
SPIKE_FACTOR = 3
#: And this many times the upper quartile of its own case's steps, so that a case which
#: is merely louder has none.
STEP_FACTOR = 5


def _median(xp: ModuleType, a: Array, b: Array, c: Array) -> Array:
    return xp.minimum(xp.maximum(a, xp.minimum(b, c)), xp.maximum(b, c))


def _in_line(xp: ModuleType, cases: Array) -> Array:
    """Return the running median of three along the last axis."""
    if cases.shape[-1] < 3:
        return cases
    lines = _median(xp, cases[..., 1:-1], cases[..., :-2], cases[..., 2:])
    first, last = cases[..., :1], cases[..., -1:]
    if cases.shape[-1] > 3:
        # Tukey's rule: an end is in line between its neighbour and their extrapolation.
        first, last = (
            _median(xp, end, near, 3 * near - 2 * far)
            for end, near, far in [
                (first, lines[..., :1], lines[..., 1:2]),
                (last, lines[..., -1:], lines[..., -2:-1]),
            ]
        )
    return xp.concat([first, lines, last], axis=-1)


def spikes_cut(
    xp: ModuleType, cases: Array, largest: Array, left: float = 1.0
) -> Array:
    """Cut the spikes of float64 (..., channels, time) to ``left`` times ``largest``."""
    if cases.shape[-1] < 3:
        return cases
    line = _in_line(xp, cases)
    jumps, steps = cases - line, abs(cases[..., 1:] - cases[..., :-1])
    rank = 3 * (steps.shape[-1] - 1) // 4
    ordered = np.sort(steps) if xp is np else steps.sort().values
    limits = xp.maximum(
        SPIKE_FACTOR * largest, STEP_FACTOR * ordered[..., rank : rank + 1]
    )
    middle = cases[..., :-2] / 2 + cases[..., 2:] / 2
    line = xp.concat([line[..., :1], middle, line[..., -1:]], axis=-1)
    return xp.where(
        abs(jumps) > limits, line + xp.sign(jumps) * (left * largest), cases
    )


def _jumps(cases: np.ndarray) -> np.ndarray:
    cases = np.asarray(cases, np.float64)
    # A channel that no feature reads may hold anything.
    with np.errstate(invalid="ignore", over="ignore"):
        return np.abs(cases - _in_line(np, cases))


def _largest_of_each(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the largest jump (cases, channels) of padded cases."""
    if lengths.min() == values.shape[2]:
        return np.asarray(np.fmax.reduce(_jumps(values), axis=2, initial=0))
    # Each case's last four points are tested apart, where its end is the array's.
    inner = (
        np.arange(values.shape[2])
        < np.where(lengths > 3, lengths - 1, 0)[:, None, None]
    )
    last = np.take_along_axis(
        values, (lengths[:, None, None] + np.arange(-4, 0)).clip(0), 2
    )
    ends = np.where(lengths[:, None] > 3, _jumps(last)[..., 3], 0)
    ends[lengths == 3] = _jumps(values[lengths == 3, :, :3]).max(axis=2, initial=0)
    return np.asarray(
        np.fmax(np.fmax.reduce(_jumps(values), 2, initial=0, where=inner), ends)
    )


def largest_jumps(panel: Panel) -> np.ndarray:
    """Return how far, at most, a point of each channel lies beyond both neighbours."""
    return np.asarray(panel.summarize(_largest_of_each).max(axis=0))


def may_have_spikes(
    values: np.ndarray, length: int, stride: int, largest: np.ndarray
) -> np.ndarray:
    """Return which windows of a stretch (channels, time) could have a spike cut."""
    limits = SPIKE_FACTOR * largest[:, None]
    starts = np.arange(0, values.shape[1] - length + 1, stride)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = values[:, 1:] - values[:, :-1]
        # A point lies within two steps of the line that it is held against.
        steep = (np.abs(steps, out=steps) > limits / 2).any(axis=0)
    if length < 4 or not steep.any():
        return np.full(len(starts), steep.any())

    def jump(firsts: np.ndarray, size: int, point: int) -> np.ndarray:
        found = _jumps(values[:, firsts[:, None] + np.arange(size)])[..., point]
        return np.asarray((found > limits).any(axis=0))

    firsts = np.flatnonzero(steep[:-1] & steep[1:])
    firsts = firsts[jump(firsts, 3, 1)]
    found = firsts.searchsorted(starts + length - 2) > firsts.searchsorted(starts)
    # The test of an end reads four points.
    for firsts, point in ((starts, 0), (starts + length - 4, 3)):
        near = steep[firsts] | steep[firsts + 1] | steep[firsts + 2]
        found[near] |= jump(firsts[near], 4, point)
    return np.asarray(found)


def without_spikes(panel: Panel, largest: np.ndarray, left: float = 1.0) -> Panel:
    """Return the panel with each spike cut to ``left`` times the ``largest`` jump."""
    if np.isinf(largest).all():
        return panel
    changed = {}
    beyond = panel.summarize(_largest_of_each) > SPIKE_FACTOR * largest
    for i in np.flatnonzero(beyond.any(axis=1)).tolist():
        case = np.asarray(panel.case(i), np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            cut = spikes_cut(np, case, largest[:, None], left)
        if not np.array_equal(cut, case, equal_nan=True):
            changed[i] = cut
    if not changed:
        return panel
    return replace(panel, cases=[changed.get(i, c) for i, c in enumerate(panel.cases)])
