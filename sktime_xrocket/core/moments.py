"""Each channel's mean, spread and range, gathered piece by piece."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.panel import Panel

#: Sums of values up to this size cannot overflow.
LARGEST_VALUE = 1e280


class Moments(NamedTuple):
    """One value for each channel in each field."""

    n_points: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray


def measure(panel: Panel, span: slice) -> Moments:
    """Return the moments of a run of cases, refusing values that are not finite."""
    points = panel.points(span)
    n_points = np.full(len(points), points.shape[1])
    low, high = points.min(axis=1), points.max(axis=1)
    if not np.maximum(-low, high).max() <= LARGEST_VALUE:
        panel.take(span).check_values(np.full(panel.n_channels, LARGEST_VALUE))
        # What is left are channels that some cases lack. Their mean stands in.
        known = ~np.isnan(points)
        n_points = known.sum(axis=1)
        centers = points.sum(axis=1, where=known) / np.maximum(n_points, 1)
        low, high = np.nan_to_num(
            [np.fmin.reduce(points, 1), np.fmax.reduce(points, 1)]
        )
        points = np.where(known, points, centers.clip(low, high)[:, None])
    mean = points.mean(axis=1)
    unit = _unit(low, high)
    points -= mean[:, None]
    points /= unit[:, None]
    squares = np.square(points, out=points).sum(axis=1) / np.maximum(n_points, 1)
    return Moments(n_points, mean, np.sqrt(squares) * unit, low, high)


def merge(parts: Iterable[Moments]) -> Moments:
    """Return the moments of all parts together."""
    columns = zip(*parts, strict=True)
    # Channels first, so that each is summed alike wherever it stands.
    counts, *values = (np.stack(column, axis=1) for column in columns)
    # A part that lacks a channel has no weight, and borrows the values of another.
    fullest = counts.argmax(axis=1)[:, None]
    means, stds, lows, highs = (
        np.where(counts > 0, column, np.take_along_axis(column, fullest, axis=1))
        for column in values
    )
    low, high, n_points = lows.min(axis=1), highs.max(axis=1), counts.sum(axis=1)
    shares = counts / np.maximum(n_points, 1)[:, None]
    offsets = means - means[:, :1]
    mean = np.clip(means[:, 0] + (offsets * shares).sum(axis=1), low, high)
    unit = _unit(low, high)[:, None]
    squares = (stds / unit) ** 2 + ((means - mean[:, None]) / unit) ** 2
    std = np.sqrt((squares * shares).sum(axis=1)) * unit[:, 0]
    return Moments(n_points, mean, np.where(high > low, std, 0.0), low, high)


def _unit(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return a size to divide by, so that squares neither overflow nor vanish."""
    return np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
