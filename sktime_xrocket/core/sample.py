"""A bounded, deterministic sample of what the kernels' taps see in training."""

from collections.abc import Callable

import numpy as np

from sktime_xrocket.core.grid import GOLDEN_RATIO, Grid
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.panel import SCAN_VALUES, Panel
from sktime_xrocket.core.plan import standardize
from sktime_xrocket.core.views import VIEWS
from sktime_xrocket.progress import progress

#: Training data up to this many time points is used whole.
SAMPLE_POINTS = 1024

#: From ``z`` and its lengths to a function like ``Views.take``.
ViewMaker = Callable[[np.ndarray, np.ndarray], Callable[[str, int], np.ndarray]]


class Sample:
    """Time points spread evenly over all cases. Their order carries no meaning."""

    def __init__(self, panel: Panel, center: np.ndarray, scale: np.ndarray) -> None:
        self.center, self.scale = center, scale
        cases, times = panel.locate(spread(panel.n_points, SAMPLE_POINTS))
        distinct, inverse = np.unique(cases, return_inverse=True)
        self.panel, distinct = panel.gather(distinct)
        cases = distinct[inverse]
        self.size = len(cases)
        #: Cases to read together, each point's row among them, and its time.
        self.batches = []
        for batch in _batches(self.panel, distinct):
            here = np.isin(cases, batch)
            self.batches.append((batch, batch.searchsorted(cases[here]), times[here]))

    def neighbours(self) -> np.ndarray:
        """Return ``z`` at each point and just before: (points, channels, 2)."""
        pairs = []
        for batch, rows, times in self.batches:
            values = self.panel.padded(batch)[0]
            pairs.append(
                np.stack([values[rows, :, t] for t in (times, times - (times > 0))], -1)
            )
        values, lengths = np.concatenate(pairs), np.array([2])
        return standardize(np, values, lengths, self.center, self.scale, "float64")[0]

    def taps(self, grid: Grid, precision: str, viewer: ViewMaker) -> np.ndarray:
        """Return (views x dilations, channels, 9, points), as in ``grid.levels``."""
        shape = (len(grid.levels), self.panel.n_channels, N_TAPS, self.size)
        taps = np.empty(shape, precision)
        slot = slice(0, 0)
        with progress("sample", len(taps) * len(self.batches), "steps") as advance:
            for batch, rows, times in self.batches:
                values, lengths = self.panel.padded(batch)
                z = standardize(np, values, lengths, self.center, self.scale, precision)
                take = viewer(z[0], lengths)
                slot = slice(slot.stop, slot.stop + len(rows))
                for out, (code, dilation) in zip(taps, grid.levels, strict=True):
                    view = take(VIEWS[code], dilation)
                    out[..., slot] = _read(view, rows, times, dilation)
                    advance(1)
        return taps


def _read(
    view: np.ndarray, rows: np.ndarray, times: np.ndarray, dilation: int
) -> np.ndarray:
    """Return the taps (channels, 9, points) at some times of some rows of a view."""
    places = times + (np.arange(N_TAPS)[:, None] - CENTER) * dilation
    inside = (places >= 0) & (places < view.shape[2])
    return np.asarray(view.swapaxes(0, 1)[:, rows, places * inside] * inside)


def spread(total: int, size: int) -> np.ndarray:
    """Pick one of ``range(total)`` in each of ``size`` equal stretches.

    Irregular offsets avoid any rhythm in the data.
    """
    if total <= size:
        return np.arange(total)
    edges = np.arange(size + 1) * total // size
    offsets = np.arange(1, size + 1) * GOLDEN_RATIO % 1 * np.diff(edges)
    return edges[:-1] + offsets.astype(np.int64)


def _batches(panel: Panel, cases: np.ndarray) -> list[np.ndarray]:
    """Group the sampled cases without reading them."""
    points = max(1, SCAN_VALUES // panel.n_channels)
    if not panel.ragged:
        size = max(1, points // panel.longest)
        return [cases[i : i + size] for i in range(0, len(cases), size)]
    groups = panel.take(cases).batches(points, len(cases))
    return [np.sort(cases[group]) for group in groups]
