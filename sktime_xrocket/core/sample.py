"""A bounded, deterministic sample of what the kernels' taps see in training."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.core.batch import Batch, standardize
from sktime_xrocket.core.family import SAMPLE_POINTS, Family, golden
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.panel import SCAN_VALUES, Panel
from sktime_xrocket.core.ranges import Margins, margins, pooled_range
from sktime_xrocket.core.views import VIEWS
from sktime_xrocket.progress import progress

#: The cases to sample hold this many values, within a range of numbers of cases.
SAMPLE_VALUES = 2**17
FEWEST_CASES, MOST_CASES = 16, 256
#: A case gives at most this many times the points of the median case.
LARGEST_WEIGHT = 4

#: From a view, a dilation, cases and times to the values there, as (channels, ...).
#: They are zero outside a case.
Reader = Callable[[str, int, np.ndarray, np.ndarray], np.ndarray]


class Points(NamedTuple):
    """Some time points, each in one of the sample's cases."""

    cases: np.ndarray
    times: np.ndarray


class Sample:
    """For each family, time points spread evenly over what its features pool.

    Attributes
    ----------
    panel : Panel
        The cases that the points are in.
    """

    def __init__(self, panel: Panel, families: list[Family], padding: str) -> None:
        self.families, self.padding = families, padding
        room = SAMPLE_VALUES * len(panel) // (panel.n_channels * panel.n_points)
        chosen = pick_evenly(len(panel), int(np.clip(room, FEWEST_CASES, MOST_CASES)))
        cases, lengths = chosen, panel.lengths[chosen]
        weights = np.minimum(LARGEST_WEIGHT * np.median(lengths) / lengths, 1)
        if padding == "zero":
            # As in the article, every time point of all cases has the same chance.
            hit, times = panel.locate(pick_evenly(panel.n_points, SAMPLE_POINTS))
            cases = np.union1d(chosen, hit)
        rows = cases.searchsorted(chosen)

        @cache
        def pick(before: int, after: int, n_points: int) -> Points:
            sizes = np.maximum(lengths - before - after, 0)
            own, times = _even_points(sizes, weights, n_points)
            return Points(rows[own], before + times)

        self._anywhere = (
            Points(cases.searchsorted(hit), times)
            if padding == "zero"
            else pick(0, 0, SAMPLE_POINTS)
        )
        self._points = {}
        self._members: dict[tuple[Any, ...], np.ndarray] = {}
        for i, family in enumerate(families):
            if family.kind == Kind.LEVEL:
                # One sample serves all parts and widths, so it is larger.
                self._points[i] = pick(0, 0, max(family.n_points, 4 * SAMPLE_POINTS))
            elif family.kind == Kind.SHAPE and padding == "zero":
                self._points[i] = self._anywhere
            elif family.kind == Kind.SHAPE:
                self._points[i] = pick(*self._margins(family), family.n_points)
        self.panel = panel.gather(cases)
        room = max(1, 2 * SCAN_VALUES // panel.n_channels)
        batches = self.panel.batches(room, len(self.panel))
        self._batches = [np.sort(self.panel.positions(batch)) for batch in batches]

    def _margins(self, family: Family) -> Margins:
        return margins(family.view, family.kind, family.dilation, self.padding)

    def _within(self, batch: np.ndarray, points: Points) -> tuple[Any, Points]:
        """Return which points are in a batch, and those by their rows in it."""
        if len(self._batches) == 1:
            return slice(None), points
        here = np.isin(points.cases, batch)
        return here, Points(batch.searchsorted(points.cases[here]), points.times[here])

    def neighbours(self) -> np.ndarray:
        """Return the values at some points and just before: (points, channels, 2)."""
        pairs = []
        for batch in self._batches:
            values = self.panel.padded(batch)[0]
            rows, times = self._within(batch, self._anywhere)[1]
            pairs.append(
                np.stack([values[rows, :, t] for t in (times, times - (times > 0))], -1)
            )
        return np.concatenate(pairs, dtype=np.float64)

    def taps(
        self,
        center: np.ndarray,
        scale: np.ndarray,
        precision: str,
        reader: Callable[[Batch], Reader],
    ) -> dict[int, np.ndarray]:
        """Return (channels, taps, points), by the position of a shape or level family.

        The values are NaN where a point's case lacks the channel.
        """
        offsets = {Kind.SHAPE: np.arange(N_TAPS) - CENTER, Kind.LEVEL: np.zeros(1, int)}
        taps: dict[int, np.ndarray] = {}
        n_steps = len(self._points) * len(self._batches)
        with progress("sample", n_steps, "steps") as advance:
            for cases in self._batches:
                batch = standardize(
                    np, *self.panel.padded(cases), center, scale, precision
                )
                read = reader(batch)
                for i, points in self._points.items():
                    family, (here, own) = self.families[i], self._within(cases, points)
                    times = own.times + offsets[family.kind][:, None] * family.dilation
                    values = read(VIEWS[family.view], family.dilation, own.cases, times)
                    if batch.absent is not None:
                        values = np.where(
                            batch.absent[own.cases].T[:, None], np.nan, values
                        )
                    if i not in taps:
                        taps[i] = np.empty(
                            (*values.shape[:2], len(points.times)), precision
                        )
                    taps[i][..., here] = values
                    advance(1)
        return taps

    def by_part(self, position: int, taps: np.ndarray) -> np.ndarray:
        """Turn a level family's taps into (channels, cells, points), with NaN spare."""
        family, (cases, times) = self.families[position], self._points[position]
        lengths = self.panel.lengths[cases if self.panel.ragged else slice(1)]
        first, stop = pooled_range(self._margins(family), 0, 1, lengths)
        values = np.full((len(taps), len(times) + 1), np.nan, taps.dtype)
        np.copyto(values[:, :-1], taps[:, 0], where=(first <= times) & (times < stop))
        key = (family.splits, family.n_points)
        if key not in self._members:
            part, n_parts = (column[:, None] for column in family.parts())
            first, stop = pooled_range(Margins(0, 0), part, n_parts, lengths)
            inside = map(np.flatnonzero, (first <= times) & (times < stop))
            rows = [own[pick_evenly(len(own), family.n_points)] for own in inside]
            self._members[key] = np.full((len(rows), max(1, *map(len, rows))), -1)
            for members, row in zip(self._members[key], rows, strict=True):
                members[: len(row)] = row
        return values.take(self._members[key], axis=1)


def _even_points(sizes: np.ndarray, weights: np.ndarray, n_points: int) -> Points:
    """Spread points over cases of these sizes, which count with these weights."""
    ends = np.cumsum(counted := np.ceil(sizes * weights).astype(np.int64))
    places = pick_evenly(int(ends[-1]), n_points)
    cases = ends.searchsorted(places, "right")
    times = (places - (ends - counted)[cases]) / weights[cases]
    return Points(cases, times.astype(np.int64))


def pick_evenly(total: int, size: int) -> np.ndarray:
    """Pick one of ``range(total)`` in each of ``size`` equal stretches.

    Irregular offsets avoid any rhythm in the data.
    """
    if total <= size:
        return np.arange(total)
    edges = np.arange(size + 1) * total // size
    offsets = _offsets(size) * (edges[1:] - edges[:-1])
    return edges[:-1] + offsets.astype(np.int64)


@lru_cache(4)
def _offsets(size: int) -> np.ndarray:
    return golden(np.arange(1, size + 1))
