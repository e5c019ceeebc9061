"""Windows of the series, each scaled by its own mean and spread, as cases.

A case ends in the target's last known points. Where there are inputs, it is longer by
the horizon: they end that much later, and the target starts with as many zeros.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.forecast.series import Series
from sktime_xrocket.head.problem import reciprocal
from sktime_xrocket.head.validation import Cases

#: Training takes this many windows, or down to the fewest if they hold more values.
MOST_WINDOWS, FEWEST_WINDOWS, MOST_VALUES = 24_000, 5000, 2**24
#: The windows that give a series' usual spread.
USUAL_WINDOWS = 32
#: A flat window counts as having this share of its series' usual spread.
LEAST_SPREAD = 0.1
#: Between these slopes of later spreads on a window's, its own spread takes over.
FOLLOWING = (0.1, 0.6)
#: Without inputs, it always counts by this power.
LEAST_FOLLOWING = 0.5


def _spreads(values: np.ndarray) -> np.ndarray:
    """Return the root mean square of each row, without overflow."""
    size = np.abs(values).max(axis=-1, keepdims=True)
    return np.asarray(
        size[..., 0] * np.sqrt(np.square(values * reciprocal(size)).mean(-1))
    )


def _centred(past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean and the rest, which is exactly zero in a flat one."""
    mean = past[:, -1] + (past - past[:, -1:]).mean(axis=1)
    return mean, past - mean[:, None]


def usual_spread(series: Series, window: int) -> float:
    """Return the spread of a series' typical window."""
    every = sliding_window_view(series.values[0], min(window, len(series)))
    spreads = _spreads(_centred(every[pick_evenly(len(every), USUAL_WINDOWS)])[1])
    return float(np.median(spreads[spreads > 0])) if spreads.any() else 0.0


class Windows(NamedTuple):
    """Stretches of the series, in their own units.

    Attributes
    ----------
    past : ndarray (windows, window)
    inputs : ndarray (windows, inputs, window + horizon)
    usual : ndarray (windows,)
        The usual spread of each one's series.
    """

    past: np.ndarray
    inputs: np.ndarray
    usual: np.ndarray

    def spreads(self) -> np.ndarray:
        """Return each window's spread, kept off zero unless its series is constant."""
        return np.maximum(_spreads(_centred(self.past)[1]), LEAST_SPREAD * self.usual)

    def scaled(self, following: float, channels: tuple[Hashable, ...]) -> "Scaled":
        """Scale by the window's spread to this power, and the usual one to the rest."""
        (center, rest), spreads = _centred(self.past), self.spreads()
        usual = np.where(self.usual > 0, self.usual, spreads)
        scale = usual * (spreads * reciprocal(usual)) ** following
        z = rest * reciprocal(scale)[:, None]
        cases = z[:, None]
        if self.inputs.shape[1]:
            cases = np.pad(
                cases, [(0, 0), (0, 0), (self.inputs.shape[2] - z.shape[1], 0)]
            )
            cases = np.concatenate([cases, self.inputs], axis=1)
        return Scaled(Panel(cases, channels), z, center[:, None], scale[:, None])


class Scaled(NamedTuple):
    """Cases, their target channel ``z``, and the columns that undo its scaling."""

    panel: Panel
    z: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def scaled_like(self, values: np.ndarray) -> np.ndarray:
        """Return later values (windows, steps) on each window's scale."""
        return np.asarray((values - self.center) * reciprocal(self.scale))


class Examples(NamedTuple):
    """Windows to train on, what followed them, and how they hang together."""

    windows: Windows
    later: np.ndarray
    cases: Cases

    @classmethod
    def of(
        cls,
        series: Sequence[Series],
        usual: Mapping[Hashable, float],
        window: int,
        horizon: int,
        most: int = MOST_WINDOWS,
    ) -> Self:
        """Cut a bounded number of windows, evenly from all series."""
        length, n_channels = window + horizon, len(series[0].values)
        counts = np.array([max(len(own) - length + 1, 0) for own in series])
        most = min(most, max(MOST_VALUES // (n_channels * length), FEWEST_WINDOWS))
        chosen = pick_evenly(int(counts.sum()), most)
        owner = counts.cumsum().searchsorted(chosen, side="right")
        starts = chosen - (counts.cumsum() - counts)[owner]
        values = np.empty((len(chosen), n_channels, length))
        owners, firsts, sizes = np.unique(owner, True, return_counts=True)
        for i, first, size in zip(owners, firsts, sizes, strict=True):
            rows = slice(first, first + size)
            times = starts[rows, None] + np.arange(length)
            values[rows] = series[i].values[:, times].swapaxes(0, 1)
        # Windows are near copies as far as what follows them overlaps.
        cases = Cases(
            classes=np.zeros_like(owner),
            groups=np.zeros_like(owner) if len(owners) < 10 else owner,
            starts=chosen + owner * horizon,
            lengths=np.full(len(owner), horizon),
            dependent=True,
        )
        spreads = np.array([usual[own.key] for own in series])[owner]
        windows = Windows(values[:, 0, :window], values[:, 1:], spreads)
        return cls(windows, values[:, 0, window:], cases)

    def following(self) -> float:
        """Return how far a window's spread, from 0 to 1, foretells the later one.

        It does where a series grows. It does not where an input drives the series,
        and dividing by it would then only add noise.
        """
        past, inputs, usual = self.windows
        later = _spreads(self.later - past.mean(axis=1, keepdims=True))
        later, varies = np.maximum(later, LEAST_SPREAD * usual), usual > 0
        if not varies.any():
            return 1.0
        x, y = (
            np.log(own[varies] / usual[varies])
            for own in (self.windows.spreads(), later)
        )
        slope = (x - x.mean()) @ y / max(x.var() * len(x), 1e-9)
        least = 0 if inputs.shape[1] else LEAST_FOLLOWING
        return float(np.interp(slope, FOLLOWING, (least, 1)))
