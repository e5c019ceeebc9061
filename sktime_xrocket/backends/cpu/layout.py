"""Cases and their views, laid out as the compiled loops read them."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.backends.cpu import kernel
from sktime_xrocket.backends.cpu.compiling import compiled
from sktime_xrocket.backends.cpu.kernel import LaidOut, Scratch, Tables, Task
from sktime_xrocket.backends.cpu.tiles import ROW, TILE_SIZE, Lanes
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.backends.cpu.views import N_SPARE, Recipes, lay_out, make_views
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import Reader
from sktime_xrocket.core.views import Step, recipe

#: Summing a feature's counters costs as much as counting this many points.
LANE_SUM_COST = 40
#: Values of views that are made in one call. A small batch gets many at a time.
VIEW_VALUES = 2**16


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector spans two."""
    size = prod(shape)
    spare = np.zeros(size + 64, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)


def row_stride(size: int) -> int:
    """Return the room for a row: whole tiles, and one of zeros at each end."""
    return (-(-size // ROW) + 2) * ROW


class Signal:
    """Padded cases ``z`` at place 0, and places for some of their views after it.

    ``group`` cases are interleaved in a row. See ``kernel.LaidOut`` for the arrays.
    """

    def __init__(
        self, z: np.ndarray, lengths: np.ndarray, group: int, n_places: int
    ) -> None:
        self.n_cases, self.n_channels, self.length = z.shape
        self.group = group
        # Spare lanes repeat the last case, and so write its row again.
        n_groups = -(-len(z) // group)
        cases = np.minimum(np.arange(n_groups * group), len(z) - 1)
        self.lanes = cases.reshape(-1, group).repeat(LANES // group, axis=1)
        self.ends = (lengths[self.lanes] * group).astype(np.int32)
        n_rows = n_groups * (1 + n_places) * self.n_channels
        stride = row_stride(self.length * group)
        self._memory = aligned((n_rows + N_SPARE * (n_places > 0), stride), z.dtype)
        self.rows = self._memory[:n_rows].reshape(n_groups, -1, stride)
        z = z if len(cases) == len(z) else z[cases]
        self.at(0)[:] = z.reshape(n_groups, group, -1, self.length)

    def at(self, place: int) -> np.ndarray:
        """Return a place's values as (groups, group, channels, time), uncopied."""
        rows = self.rows[:, place * self.n_channels : (place + 1) * self.n_channels]
        values = rows[..., ROW : ROW + self.length * self.group]
        return values.reshape(*rows.shape[:2], -1, self.group).transpose(0, 3, 1, 2)

    def make(self, recipes: Recipes, places: np.ndarray) -> None:
        """Follow the recipes, and put each one's view at its place."""
        if len(recipes.steps):
            loop = compiled(make_views)
            loop(self._memory, self.n_channels, self.ends, self.group, recipes, places)


def group_size(lengths: np.ndarray) -> int:
    """Return how many cases to interleave, given lengths from the longest down."""
    interleaved = lengths[::LANES].sum() * LANES
    return LANES if interleaved < (lengths + LANE_SUM_COST).sum() else 1


def reader(batch: Batch) -> Reader:
    """Return a function that reads a batch's views at some points."""
    group = group_size(np.sort(batch.lengths)[::-1])
    signal = Signal(batch.z, batch.lengths, group, n_places=1)
    made: tuple[Step, ...] = ()
    _, n_rows, stride = signal.rows.shape
    channels = np.arange(signal.n_channels)[:, None, None] * stride

    def read(view: str, dilation: int, cases: np.ndarray, times: Any) -> np.ndarray:
        nonlocal made
        if (steps := recipe(view, dilation)) not in (made, ()):
            signal.make(lay_out([made := steps]), np.array([1]))
        starts = cases // group * (n_rows * stride) + cases % group + ROW
        starts += bool(steps) * signal.n_channels * stride
        places = starts + times.clip(-1, signal.length) * group
        return signal.rows.take(channels + places)

    return read


class _Round(NamedTuple):
    """Views that are held at once, their places, and the blocks that read them."""

    recipes: Recipes
    places: np.ndarray
    blocks: range


def _rounds(plan: Plan, n_places: int, size: int) -> tuple[Tables, list[_Round]]:
    """Give the stages places in turn, and group them ``size`` at a time."""
    schedule = plan.schedule
    stages = schedule.stages
    recipes = [recipe(stage.view, stage.dilation) for stage in stages]
    places = np.array(
        [1 + i % n_places if steps else 0 for i, steps in enumerate(recipes)]
    )
    rounds = [
        _Round(
            lay_out(recipes[i : i + size]),
            places[i : i + size],
            range(stages[i].blocks.start, stages[i : i + size][-1].blocks.stop),
        )
        for i in range(0, len(stages), size)
    ]
    block_places = places.repeat([len(stage.blocks) for stage in stages])
    tables = Tables(
        blocks=schedule.blocks,
        view_rows=block_places * len(plan.channels),
        cells=schedule.cells,
        thresholds=schedule.threshold,
        members=plan.members.astype(np.int64).ravel(),
        signs=plan.signs.astype(plan.precision).ravel(),
        multiply=plan.multiply,
    )
    return tables, rounds


def _most_features(plan: Plan) -> int:
    return int(plan.schedule.blocks["n_features"].max())


def new_lanes() -> Lanes:
    """Return room for the ranges of a vector's lanes."""
    return Lanes(*np.empty((len(Lanes._fields), LANES), np.int32))


class Layout:
    """A plan's work on a batch whose cases go from the longest down.

    With ``ahead``, there is room to make the next round's view while one is in use.
    """

    def __init__(
        self, plan: Plan, batch: Batch, ahead: bool = False, interleave: bool = True
    ) -> None:
        self.plan, stages, z = plan, plan.schedule.stages, batch.z
        n_places = 0
        if stages[-1].view != "raw":
            room = VIEW_VALUES // (z.size + 2 * ROW * z.shape[1])
            # A power of two, so that few sets of tables are kept.
            n_places = min(1 << room.bit_length(), len(stages)) if room else 1
        size = 1 if ahead else max(n_places, 1)
        n_places = 2 if ahead and n_places else n_places
        group = group_size(batch.lengths) if interleave else 1
        self.signal = Signal(z, batch.lengths, group, n_places)
        self.tables, self.all_rounds = plan.derive(_rounds, n_places, size)
        self.ranges = ranges = plan.ranges(batch)
        self.cases = LaidOut(
            signal=self.signal.rows,
            group=self.signal.group,
            first=ranges.first,
            stop=ranges.stop,
            range_rows=ranges.row[self.signal.lanes],
        )
        self.scratch = self.new_scratch()

    def new_scratch(self) -> Scratch:
        """Return working memory for one thread."""
        plan = self.plan
        n_factors = plan.members.shape[1] if plan.multiply else 1
        # Counters are reset in whole squares.
        n_counters = (plan.derive(_most_features) + LANES) * LANES
        return Scratch(
            tile=aligned((n_factors * TILE_SIZE,), plan.precision),
            lanes=new_lanes(),
            counters=aligned((n_counters,), "int32"),
            sums=np.empty(LANES),
        )

    def rounds(self) -> Iterator[range]:
        """Make the views a few at a time, and yield the blocks that read those."""
        for recipes, places, blocks in self.all_rounds:
            self.signal.make(recipes, places)
            yield blocks

    def task(self, blocks: range) -> Task:
        """Return the task of some blocks over all time."""
        return Task(
            blocks.start, blocks.stop, 0, self.signal.length * self.signal.group
        )

    def weigh(self, blocks: range, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the terms of some blocks, added up in their rows: (cases, rows, time).

        ``weights`` is float32, in the schedule's order, and ``rows`` ascends from 0.
        """
        signal, task, n_rows = self.signal, self.task(blocks), rows[-1] + 1
        out = np.zeros((len(signal.ends), n_rows, task.stop + ROW), np.float32)
        loop = compiled(kernel.weigh)
        loop(self.tables, self.cases, self.scratch, task, weights, rows, out)
        shape = (len(out), n_rows, signal.length, signal.group)
        by_case = out[..., : task.stop].reshape(shape).transpose(0, 3, 1, 2)
        by_case = np.ascontiguousarray(by_case)
        return by_case.reshape(-1, n_rows, signal.length)[: signal.n_cases]
