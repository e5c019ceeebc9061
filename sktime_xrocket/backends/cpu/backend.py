"""The CPU back end: runs the compiled loop on a batch, or on pieces of a long case."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from sktime_xrocket.backends.cpu.kernel import count_loop
from sktime_xrocket.backends.cpu.layout import Layout, aligned
from sktime_xrocket.backends.cpu.tiles import ROW
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.core.plan import Plan

#: Comparisons in one call, some 30 ms: short enough for Ctrl-C and to share out.
CALL_WORK = 2**30
#: Values in one batch, so that its float64 copy stays in the cache.
BATCH_VALUES = 2**16
#: Feature values in one batch, which bounds any copy of them.
BATCH_FEATURES = 2**21


class NumbaBackend:
    """Counts with numba, on any number of threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.loop = count_loop()
        # Counters are reset in whole squares.
        self.counter_shape = ((int(plan.block_table[:, 3].max()) + LANES) * LANES,)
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
            self._count(plan, z, lengths, own, spread)
            return own

        self.plan.evaluate(np, values, lengths, compute)

    def _count(
        self,
        plan: Plan,
        z: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        spread: Callable[..., Iterable[np.ndarray]],
    ) -> None:
        length = z.shape[2]
        layout = Layout(plan, z, lengths)
        lanes = layout.signal.lanes
        rows = (
            aligned(self.counter_shape, "int32"),
            lengths[lanes].astype(np.float32),
            lanes * out.shape[1],
            out.reshape(-1),
        )
        for blocks in layout.rounds():
            if length <= self.batch_points:
                job = layout.job(blocks, layout.tile)
                self.loop(job, 0, length * layout.signal.group, *rows)
                continue
            # Whole tiles, in a number of pieces that shares out evenly.
            n_pieces = -(-length // (8 * self.call_points)) * 8
            size = -(-length // (n_pieces * ROW)) * ROW
            piece = partial(self._count_piece, layout, blocks, size)
            totals = sum(spread(piece, range(0, length, size)))
            out[0, self.plan.schedule.features(blocks)] = totals / length

    def _count_piece(
        self, layout: Layout, blocks: range, size: int, start: int
    ) -> np.ndarray:
        # A piece is under 2**24 points, so float32 holds its counts exactly.
        counts = np.empty(len(self.plan), dtype=np.float32)
        rows = (np.ones((1, LANES), np.float32), np.zeros((1, LANES), np.int64), counts)
        job = layout.job(blocks, layout.new_tile())
        self.loop(job, start, start + size, aligned(self.counter_shape, "int32"), *rows)
        return counts[self.plan.schedule.features(blocks)].astype(np.float64)
