"""The CPU back end: lays cases out for the compiled loop and runs it."""

from collections.abc import Callable, Iterable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from sktime_xrocket.backends.numba_kernel import count_loop, weigh_loop
from sktime_xrocket.backends.numba_tiles import ROW, TILE_SIZE
from sktime_xrocket.backends.vector_ir import LANES
from sktime_xrocket.core.kernels import KERNEL_ROWS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import stage_views

#: Comparisons in one call, some 30 ms: short enough for Ctrl-C and to share out.
CALL_WORK = 2**30
#: Values in one batch, so that its float64 copy stays in the cache.
BATCH_VALUES = 2**16
#: Feature values in one batch, which bounds any copy of them.
BATCH_FEATURES = 2**21
#: Summing a feature's eight counters costs as much as counting this many points.
LANE_SUM_COST = 40


def _cell_table(plan: Plan) -> np.ndarray:
    """Return the cells as the compiled loop reads them."""
    schedule, blocks = plan.schedule, plan.block_table
    rows = KERNEL_ROWS.take(schedule.cell_kernel, axis=0) * ROW
    block_first = blocks[:, 2].repeat(blocks[:, 1])
    cells = [rows, schedule.cell_start[:-1] - block_first, np.diff(schedule.cell_start)]
    order = np.argsort(block_first << 16 | rows[:, 0], kind="stable")
    return np.column_stack(cells).take(order, axis=0)


def _aligned(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector spans two."""
    size = prod(shape)
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)


class Layout:
    """A batch of padded cases, longest first, as the compiled loops read it."""

    def __init__(self, plan: Plan, lengths: np.ndarray, length: int) -> None:
        self.plan, self.length, self.n_cases = plan, length, len(lengths)
        interleave = lengths[::LANES].sum() * LANES < (lengths + LANE_SUM_COST).sum()
        self.group = group = LANES if interleave else 1
        # Spare lanes repeat the last case, and so write its row again.
        n_groups = -(-len(lengths) // group)
        self.cases = np.minimum(np.arange(n_groups * group), len(lengths) - 1)
        self.lanes = self.cases.reshape(-1, group).repeat(LANES // group, axis=1)
        self.ends = (lengths[self.lanes] * group).astype(np.int32)
        shape = (n_groups, len(plan.channels), length * group + 2 * ROW)
        self.signal = _aligned(shape, plan.precision)
        if "numba" not in plan.cache:
            plan.cache["numba"] = (
                _cell_table(plan),
                plan.members.astype(np.int64).ravel(),
            )
        self.tile = self.new_tile()

    def new_tile(self) -> np.ndarray:
        """Return working memory for one thread."""
        n_factors = self.plan.members.shape[1] if self.plan.multiply else 1
        return _aligned((n_factors * TILE_SIZE,), self.plan.precision)

    def load(self, view: np.ndarray) -> None:
        """Take a view (cases, channels, time) as the signal."""
        view = view if len(self.cases) == self.n_cases else view[self.cases]
        shape = (len(self.ends), self.group, -1, self.length)
        view = view.reshape(shape).transpose(0, 2, 3, 1)
        self.signal[..., ROW:-ROW].reshape(view.shape)[:] = view

    def job(self, blocks: range, tile: np.ndarray) -> tuple[Any, ...]:
        """Return the first argument of the compiled loops."""
        plan = self.plan
        cells, members = plan.cache["numba"]
        table = plan.block_table[blocks.start : blocks.stop]
        tables = (table, cells, plan.schedule.threshold, members, plan.multiply)
        return (self.signal, self.ends, self.group, *tables, tile)

    def weigh(self, blocks: range, weights: np.ndarray) -> np.ndarray:
        """Return (cases, blocks, time): the summed weights of features above threshold.

        ``weights`` is float32, in the schedule's order.
        """
        size = self.length * self.group
        out = np.zeros((len(self.ends), len(blocks), size + ROW), np.float32)
        weigh_loop()(self.job(blocks, self.tile), weights, out)
        shape = (len(out), len(blocks), self.length, self.group)
        by_case = out[..., :size].reshape(shape).transpose(0, 3, 1, 2)
        return by_case.reshape(-1, len(blocks), self.length)[: self.n_cases]


class NumbaBackend:
    """Counts with numba, on any number of threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.loop = count_loop()
        self.counter_shape = (int(plan.block_table[:, 3].max()) * LANES,)
        self.call_points = CALL_WORK // max(len(plan), 1024)
        self.batch_cases = max(BATCH_FEATURES // len(plan), LANES)
        self.batch_points = min(
            self.call_points, max(BATCH_VALUES // len(plan.channels), 64 * LANES)
        )

    def count(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        spread: Callable[..., Iterable[np.ndarray]],
    ) -> None:
        """Write the sorted features of padded cases, longest first, to ``out``.

        ``out`` is contiguous float32. A single long case is cut into pieces of time,
        which ``spread`` may map over threads.
        """

        def compute(plan: Plan, z: np.ndarray, inside: Any, lengths: np.ndarray) -> Any:
            own = out if len(z) == len(out) else np.empty_like(out[: len(z)])
            self._count(plan, z, inside, lengths, own, spread)
            return own

        self.plan.evaluate(np, values, lengths, compute)

    def _count(
        self,
        plan: Plan,
        z: np.ndarray,
        inside: np.ndarray | None,
        lengths: np.ndarray,
        out: np.ndarray,
        spread: Callable[..., Iterable[np.ndarray]],
    ) -> None:
        length = z.shape[2]
        layout = Layout(plan, lengths, length)
        rows = (
            _aligned(self.counter_shape, "int32"),
            lengths[layout.lanes].astype(np.float32),
            layout.lanes * out.shape[1],
            out.reshape(-1),
        )
        for stage, view in stage_views(np, self.plan.schedule, z, inside):
            layout.load(view)
            if length <= self.batch_points:
                job = layout.job(stage.blocks, layout.tile)
                self.loop(job, 0, length * layout.group, *rows)
                continue
            # Whole tiles, in a number of pieces that shares out evenly.
            n_pieces = -(-length // (8 * self.call_points)) * 8
            size = -(-length // (n_pieces * ROW)) * ROW
            piece = partial(self._count_piece, layout, stage.blocks, size)
            totals = sum(spread(piece, range(0, length, size)))
            out[0, self.plan.schedule.features(stage.blocks)] = totals / length

    def _count_piece(
        self, layout: Layout, blocks: range, size: int, start: int
    ) -> np.ndarray:
        # A piece is under 2**24 points, so float32 holds its counts exactly.
        counts = np.empty(len(self.plan), dtype=np.float32)
        rows = (np.ones((1, LANES), np.float32), np.zeros((1, LANES), np.int64), counts)
        job = layout.job(blocks, layout.new_tile())
        self.loop(
            job, start, start + size, _aligned(self.counter_shape, "int32"), *rows
        )
        return counts[self.plan.schedule.features(blocks)].astype(np.float64)
