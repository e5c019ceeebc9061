"""Each channel's mean, spread and range, gathered piece by piece."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.panel import Panel

#: Sums of values up to this size cannot overflow.
LARGEST_VALUE = 1e280


class Moments(NamedTuple):
    """A count of time points, and one value for each channel in the other fields."""

    n_points: int
    mean: np.ndarray
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray


def measure(panel: Panel, span: slice) -> Moments:
    """Return the moments of a run of cases, refusing values that are not finite."""
    points = panel.points(span)
    low, high = points.min(axis=1), points.max(axis=1)
    if not np.maximum(-low, high).max() <= LARGEST_VALUE:
        panel.take(span).check_values(np.full(panel.n_channels, LARGEST_VALUE))
    mean = points.mean(axis=1)
    unit = _unit(low, high)
    points -= mean[:, None]
    points /= unit[:, None]
    std = np.sqrt(np.square(points, out=points).mean(axis=1)) * unit
    return Moments(points.shape[1], mean, std, low, high)


def merge(parts: Iterable[Moments]) -> Moments:
    """Return the moments of all parts together."""
    counts, *columns = zip(*parts, strict=True)
    # Channels first, so that each is summed alike wherever it stands.
    means, stds, lows, highs = (np.stack(column, axis=1) for column in columns)
    low, high = lows.min(axis=1), highs.max(axis=1)
    shares = np.array(counts) / sum(counts)
    offsets = means - means[:, :1]
    mean = np.clip(means[:, 0] + (offsets * shares).sum(axis=1), low, high)
    unit = _unit(low, high)[:, None]
    squares = (stds / unit) ** 2 + ((means - mean[:, None]) / unit) ** 2
    std = np.sqrt((squares * shares).sum(axis=1)) * unit[:, 0]
    return Moments(sum(counts), mean, np.where(high > low, std, 0.0), low, high)


def _unit(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return a size to divide by, so that squares neither overflow nor vanish."""
    return np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
