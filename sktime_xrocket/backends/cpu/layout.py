"""Cases and their views, laid out as the compiled loops read them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.backends.cpu.kernel import weigh_loop
from sktime_xrocket.backends.cpu.tiles import ROW, TILE_SIZE
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.backends.cpu.views import N_SPARE, Recipes, view_loop
from sktime_xrocket.core.kernels import KERNEL_ROWS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import recipe

#: Summing a feature's counters costs as much as counting this many points.
LANE_SUM_COST = 40
#: Values of views that are made in one call. A small batch gets many at a time.
VIEW_VALUES = 2**16


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector spans two."""
    size = prod(shape)
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)


def row_stride(size: int) -> int:
    """Return the room for a row: whole tiles, and one of zeros at each end."""
    return (-(-size // ROW) + 2) * ROW


class Signal:
    """Padded cases ``z`` at place 0, and places for some of their views after it.

    ``group`` cases are interleaved in a row. See ``numba_kernel`` for the arrays.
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

    def make(self, recipes: Recipes) -> None:
        """Follow the recipes."""
        if len(recipes.steps):
            view_loop()(self._memory, self.n_channels, self.ends, self.group, *recipes)


def viewer(z: np.ndarray, lengths: np.ndarray) -> Callable[[str, int], np.ndarray]:
    """Return a compiled ``Views.take``, whose result lasts until its next call."""
    signal = cache(partial(Signal, z, lengths, group=1, n_places=1))

    def take(view: str, dilation: int) -> np.ndarray:
        if view == "raw":
            return z
        signal().make(Recipes.of([recipe(view, dilation)], [1]))
        return signal().at(1)[:, 0]

    return take


class _Tables(NamedTuple):
    """A plan as the compiled loops read it, in rounds of views held at once."""

    blocks: np.ndarray
    members: np.ndarray
    rounds: list[tuple[Recipes, range]]


def cell_table(plan: Plan) -> np.ndarray:
    """Return the cells as the compiled loops read them."""
    if "cells" not in plan.cache:
        schedule, blocks = plan.schedule, plan.block_table
        rows = KERNEL_ROWS.take(schedule.cell_kernel, axis=0) * ROW
        first = blocks[:, 2].repeat(blocks[:, 1])
        cells = [rows, schedule.cell_start[:-1] - first, np.diff(schedule.cell_start)]
        order = np.argsort(first << 16 | rows[:, 0], kind="stable")
        plan.cache["cells"] = np.column_stack(cells).take(order, axis=0)
    return np.asarray(plan.cache["cells"])


def _tables(plan: Plan, n_places: int) -> _Tables:
    stages, size = plan.schedule.stages, max(n_places, 1)
    recipes = [recipe(stage.view, stage.dilation) for stage in stages]
    places = [1 + i % size if steps else 0 for i, steps in enumerate(recipes)]
    rounds = [
        (
            Recipes.of(recipes[i : i + size], places[i : i + size]),
            range(stages[i].blocks.start, stages[i : i + size][-1].blocks.stop),
        )
        for i in range(0, len(stages), size)
    ]
    # Each block gets members of its own, which point into its view's place.
    block_places = np.repeat(places, [len(stage.blocks) for stage in stages])
    members = plan.members[plan.schedule.block_combination].astype(np.int64)
    members += block_places[:, None] * len(plan.channels)
    blocks = plan.block_table.copy()
    blocks[:, 4] = np.arange(len(blocks)) * members.shape[1]
    return _Tables(blocks, members.ravel(), rounds)


class Layout:
    """A plan's work on a batch of standardized, padded cases, longest first."""

    def __init__(self, plan: Plan, z: np.ndarray, lengths: np.ndarray) -> None:
        self.plan, stages = plan, plan.schedule.stages
        interleave = lengths[::LANES].sum() * LANES < (lengths + LANE_SUM_COST).sum()
        n_places = 0
        if stages[-1].view != "raw":
            room = VIEW_VALUES // (z.size + 2 * ROW * z.shape[1])
            # A power of two, so that few sets of tables are kept.
            n_places = min(1 << room.bit_length(), len(stages)) if room else 1
        self.signal = Signal(z, lengths, LANES if interleave else 1, n_places)
        if ("numba", n_places) not in plan.cache:
            plan.cache["numba", n_places] = _tables(plan, n_places)
        self._tables: _Tables = plan.cache["numba", n_places]
        self.tile = self.new_tile()

    def new_tile(self) -> np.ndarray:
        """Return working memory for one thread."""
        n_factors = self.plan.members.shape[1] if self.plan.multiply else 1
        return aligned((n_factors * TILE_SIZE,), self.plan.precision)

    def rounds(self) -> Iterator[range]:
        """Make the views a few at a time, and yield the blocks that read those."""
        for recipes, blocks in self._tables.rounds:
            self.signal.make(recipes)
            yield blocks

    def job(self, blocks: range, tile: np.ndarray) -> tuple[Any, ...]:
        """Return the first argument of the compiled loops."""
        plan, signal, tables = self.plan, self.signal, self._tables
        table, cells = tables.blocks[blocks.start : blocks.stop], cell_table(plan)
        work = (table, cells, plan.schedule.threshold, tables.members, plan.multiply)
        return (signal.rows, signal.ends, signal.group, *work, tile)

    def weigh(self, blocks: range, weights: np.ndarray) -> np.ndarray:
        """Return (cases, blocks, time): the summed weights of features above threshold.

        ``weights`` is float32, in the schedule's order.
        """
        signal = self.signal
        size = signal.length * signal.group
        out = np.zeros((len(signal.ends), len(blocks), size + ROW), np.float32)
        weigh_loop()(self.job(blocks, self.tile), weights, out)
        shape = (len(out), len(blocks), signal.length, signal.group)
        by_case = out[..., :size].reshape(shape).transpose(0, 3, 1, 2)
        by_case = np.ascontiguousarray(by_case)
        return by_case.reshape(-1, len(blocks), signal.length)[: signal.n_cases]
