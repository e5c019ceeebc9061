"""Lone points that jump far out of line, as a glitch in a sensor does.

A view that averages spreads such a point over its window, and a mean has no bound.
"""

from dataclasses import replace

import numpy as np

from sktime_xrocket.core.panel import Panel

#: A spike jumps this many times as far as any point in training.
SPIKE_FACTOR = 3
#: And this many times the upper quartile of its own case's steps, so that a case which
#: is merely louder has none.
STEP_FACTOR = 5


def _median(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.asarray(np.minimum(np.maximum(a, np.minimum(b, c)), np.maximum(b, c)))


def _in_line(points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the running median of three, of cases that are laid end to end."""
    lines = np.empty_like(points)
    lines[:, 1:-1] = _median(points[:, 1:-1], points[:, :-2], points[:, 2:])
    stops = np.cumsum(lengths)
    ends = np.concatenate([stops - lengths, stops - 1])
    lines[:, ends] = points[:, ends]
    # Tukey's rule: an end is in line between its neighbour and their extrapolation.
    inward = np.concatenate([lengths > 3, -1 * (lengths > 3)])
    near, far = lines[:, ends + inward], lines[:, ends + 2 * inward]
    lines[:, ends] = _median(points[:, ends], near, 3 * near - 2 * far)
    return lines


def _jumps(panel: Panel, span: slice) -> np.ndarray:
    points = panel.points(span)
    # A channel that no feature reads may hold anything.
    with np.errstate(invalid="ignore", over="ignore"):
        points -= _in_line(points, panel.lengths[span])
    return np.abs(points, out=points)


def largest_jumps(panel: Panel) -> np.ndarray:
    """Return how far, at most, a point of each channel lies beyond both neighbours."""
    parts = [np.fmax.reduce(_jumps(panel, s), 1, initial=0) for s in panel.spans()]
    return np.asarray(np.max(parts, axis=0))


def may_have_spikes(
    values: np.ndarray, length: int, stride: int, largest: np.ndarray
) -> np.ndarray:
    """Return which windows of a stretch (channels, time) could have a spike cut."""
    limits = SPIKE_FACTOR * largest[:, None]
    starts = np.arange(0, values.shape[1] - length + 1, stride)
    with np.errstate(invalid="ignore", over="ignore"):
        # A point lies within two steps of the line that it is held against.
        if not (np.abs(np.diff(values)) > limits / 2).any():
            return np.zeros(len(starts), bool)
        if length < 4 or len(starts) == 1:
            return np.ones(len(starts), bool)
        jumps = values - _in_line(values, np.array([values.shape[1]]))
        inner = (np.abs(jumps) > limits).any(axis=0).cumsum()
        # The test of an end reads four points.
        ends = values[:, (starts[:, None] + np.r_[:4, length - 4 : length]).ravel()]
        jumps = ends - _in_line(ends, np.full(2 * len(starts), 4))
        outer = (np.abs(jumps) > limits).any(axis=0)
    return np.asarray(
        (inner[starts + length - 2] > inner[starts]) | outer[::8] | outer[7::8]
    )


def without_spikes(panel: Panel, largest: np.ndarray, left: float = 1.0) -> Panel:
    """Return the panel with each spike cut to ``left`` times the ``largest`` jump."""
    if np.isinf(largest).all():
        return panel
    limits, changed = SPIKE_FACTOR * largest[:, None], {}
    for span in panel.spans():
        beyond = _jumps(panel, span) > limits
        if not beyond.any():
            continue
        times = np.flatnonzero(beyond.any(axis=0))
        for i in span.start + np.unique(panel.take(span).locate(times)[0]):
            case = np.array(panel.case(i), np.float64)
            with np.errstate(invalid="ignore", over="ignore"):
                in_line = _in_line(case, panel.lengths[i : i + 1])
                jumps = case - in_line
                steps = abs(np.diff(case))
            usual = np.quantile(steps, 0.75, axis=1, method="lower", keepdims=True)
            spikes = abs(jumps) > np.maximum(limits, STEP_FACTOR * usual)
            if spikes.any():
                in_line[:, 1:-1] = case[:, :-2] / 2 + case[:, 2:] / 2
                case[spikes] = (in_line + np.copysign(left * largest[:, None], jumps))[
                    spikes
                ]
                changed[i] = case
    if not changed:
        return panel
    return replace(panel, cases=[changed.get(i, c) for i, c in enumerate(panel.cases)])
