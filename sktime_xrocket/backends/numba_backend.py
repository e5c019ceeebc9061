"""The CPU back end: lays cases out for the compiled loop and runs it."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from sktime_xrocket.backends.numba_kernel import (
    LANES,
    ROW,
    compiled,
    scratch,
)
from sktime_xrocket.core.kernels import KERNEL_ROWS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import take_view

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


class NumbaBackend:
    """Counts with numba. One instance serves one call, on any number of threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.kernel = compiled()
        if "numba" not in plan.cache:
            plan.cache["numba"] = _cell_table(plan)
        self.blocks, self.cells = plan.block_table, plan.cache["numba"]
        self.members = plan.members.astype(np.int64).ravel()
        self.widest = int(self.blocks[:, 3].max())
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
        spread: Callable[..., Iterable[np.ndarray]] = map,
    ) -> None:
        """Write the sorted features of padded cases, longest first, to ``out``.

        ``out`` is contiguous float32. A single long case is cut into pieces of time,
        which ``spread`` may map over threads.
        """
        schedule = self.plan.schedule
        n_cases, _, length = values.shape
        interleave = lengths[::LANES].sum() * LANES < (lengths + LANE_SUM_COST).sum()
        group = LANES if interleave and length <= self.call_points else 1
        # Spare lanes repeat the last case, and so write its row again.
        cases = np.minimum(np.arange(-(-n_cases // group) * group), n_cases - 1)
        lanes = cases.reshape(-1, group).repeat(LANES // group, axis=1)
        ends = (lengths[lanes] * group).astype(np.int32)
        row_at = lanes * out.shape[1]
        divisors = lengths[lanes].astype(np.float32)

        z, inside = self.plan.standardized(np, values, lengths)
        signal = np.zeros(
            (len(lanes), z.shape[1], length * group + 2 * ROW), dtype=z.dtype
        )
        body = signal[..., ROW:-ROW].reshape(len(lanes), -1, length, group)
        buffers = self._scratch()
        for stage in schedule.stages:
            view = take_view(np, z, inside, stage.view, stage.dilation)
            view = view if len(cases) == n_cases else view[cases]
            body[:] = view.reshape(len(lanes), group, -1, length).transpose(0, 2, 3, 1)
            run = partial(self._run, signal, ends, row_at, group, stage.blocks)
            if n_cases > 1 or length <= self.batch_points:
                run(divisors, 0, length * group, buffers, out)
                continue
            features = schedule.features(stage.blocks)
            totals = np.zeros(out.shape[1])
            piece = partial(self._count_piece, run, self._piece_length(length))
            for counts in spread(piece, range(0, length, piece.args[1])):
                totals[features] += counts[features]
            out[0, features] = totals[features] / length

    def _piece_length(self, length: int) -> int:
        """Return a length that is whole tiles and shares out evenly."""
        n_pieces = -(-length // (8 * self.call_points)) * 8
        return -(-length // (n_pieces * ROW)) * ROW

    def _count_piece(
        self, run: Callable[..., None], size: int, start: int
    ) -> np.ndarray:
        # A piece is under 2**24 points, so float32 holds its counts exactly.
        counts = np.empty(len(self.plan), dtype=np.float32)
        ones = np.ones((1, LANES), dtype=np.float32)
        run(ones, start, start + size, self._scratch(), counts)
        return counts

    def _scratch(self) -> list[np.ndarray]:
        n_factors = self.plan.members.shape[1] if self.plan.multiply else 1
        return scratch(self.plan.precision, n_factors, self.widest)

    def _run(
        self,
        signal: np.ndarray,
        ends: np.ndarray,
        row_at: np.ndarray,
        group: int,
        blocks: range,
        divisors: np.ndarray,
        start: int,
        stop: int,
        buffers: list[np.ndarray],
        out: np.ndarray,
    ) -> None:
        schedule = self.plan.schedule
        self.kernel(
            signal,
            ends,
            divisors,
            row_at,
            group,
            start,
            stop,
            self.blocks[blocks.start : blocks.stop],
            self.cells,
            schedule.threshold,
            self.members,
            self.plan.multiply,
            *buffers,
            out.reshape(-1),
        )
