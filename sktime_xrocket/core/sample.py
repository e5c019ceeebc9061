"""A bounded, deterministic sample of what the kernels' taps see in training."""

from collections.abc import Callable, Iterator

import numpy as np

from sktime_xrocket.core.grid import GOLDEN_RATIO, Grid
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.panel import SCAN_VALUES, Panel
from sktime_xrocket.core.plan import standardize
from sktime_xrocket.core.views import VIEWS, window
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
        offsets, slot = np.arange(N_TAPS)[:, None] - CENTER, slice(0, 0)
        with progress("sample", len(taps) * len(self.batches), "steps") as advance:
            for batch, rows, times in self.batches:
                values, lengths = self.panel.padded(batch)
                z = standardize(np, values, lengths, self.center, self.scale, precision)
                views = _bordered(grid, viewer(z[0], lengths), values.shape, precision)
                length = values.shape[2]
                starts = rows * (length + 2) + 1
                slot = slice(slot.stop, slot.stop + len(rows))
                for out, (dilation, signal) in zip(taps, views, strict=True):
                    places = starts + (times + offsets * dilation).clip(-1, length)
                    out[..., slot] = signal.take(places, axis=1)
                    advance(1)
        return taps


def _bordered(
    grid: Grid,
    take: Callable[[str, int], np.ndarray],
    shape: tuple[int, ...],
    precision: str,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each dilation of each view, with the view as (channels, all points)."""
    n_cases, n_channels, length = shape
    # A zero on each side of a case stands for everything outside it.
    signal, source = np.zeros((n_channels, n_cases, length + 2), precision), None
    for code, dilation in grid.levels:
        view = VIEWS[code]
        if source != (view, window(view, dilation)):
            source = (view, window(view, dilation))
            signal[..., 1:-1] = take(view, dilation).transpose(1, 0, 2)
        yield dilation, signal.reshape(n_channels, -1)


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
