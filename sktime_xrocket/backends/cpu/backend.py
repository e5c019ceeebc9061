"""The CPU back end: runs the compiled loop on a batch, or on pieces of a long case."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import call

import numpy as np

from sktime_xrocket.backends.cpu import kernel
from sktime_xrocket.backends.cpu.compiling import compiled
from sktime_xrocket.backends.cpu.kernel import Output, Task
from sktime_xrocket.backends.cpu.layout import Layout
from sktime_xrocket.backends.cpu.tiles import ROW
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import pool

#: Comparisons in one call, some 30 ms: short enough for Ctrl-C and to share out.
CALL_WORK = 2**30
#: A smaller piece of a long case would be mostly overhead.
PIECE_WORK = 2**26
#: Values in one batch, so that its float64 copy stays in the cache.
BATCH_VALUES = 2**16
#: Feature values in one batch, which bounds any copy of them.
BATCH_FEATURES = 2**21


class NumbaBackend:
    """Counts with numba, on any number of threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.loop = compiled(kernel.count)
        call_points = CALL_WORK // max(len(plan), 1024)
        self.batch_cases = max(BATCH_FEATURES // len(plan), LANES)
        self.batch_points = min(
            call_points, max(BATCH_VALUES // len(plan.channels), 64 * LANES)
        )

    def count(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        thread_map: Callable[..., Iterable[np.ndarray]],
    ) -> None:
        """Write the sorted features of padded cases, longest first, to ``out``.

        ``out`` is contiguous float32. A single long case is cut into pieces of time,
        which ``thread_map`` may map over threads.
        """

        def compute(plan: Plan, batch: Batch) -> np.ndarray:
            n_cases = len(batch.z)
            own = out if n_cases == len(out) else np.empty_like(out[:n_cases])
            self._count(
                Layout(plan, batch, ahead=batch.z.shape[2] > self.batch_points),
                own,
                thread_map,
            )
            return own

        self.plan.evaluate(np, values, lengths, compute)

    def _count(
        self,
        layout: Layout,
        out: np.ndarray,
        thread_map: Callable[..., Iterable[np.ndarray]],
    ) -> None:
        plan, length = self.plan, layout.signal.length
        output = Output(
            features=out.reshape(-1),
            row_at=layout.signal.lanes * out.shape[1],
            neutral=plan.schedule.neutral,
            noise=plan.noise,
            totals=np.empty(0),
        )
        if length <= self.batch_points:
            for blocks in layout.rounds():
                task = layout.task(blocks)
                self.loop(layout.tables, layout.cases, layout.scratch, task, output)
            return
        totals, rounds = np.zeros(len(plan)), layout.all_rounds
        layout.signal.make(rounds[0].recipes, rounds[0].places)
        for i, (*_, blocks) in enumerate(rounds):
            # Whole tiles, in a number of pieces that shares out evenly.
            features = plan.schedule.features(blocks)
            work = length * (features.stop - features.start)
            n_pieces = min(-(-work // PIECE_WORK), -(-work // (8 * CALL_WORK)) * 8)
            size = -(-length // (n_pieces * ROW)) * ROW
            count = partial(self._count_piece, layout, output, blocks, size)
            # One thread makes the next view while the others count.
            make = [
                partial(layout.signal.make, r.recipes, r.places)
                for r in rounds[i + 1 : i + 2]
            ]
            jobs = [*make, *(partial(count, start) for start in range(0, length, size))]
            totals += sum(part for part in thread_map(call, jobs) if part is not None)
        n_features = plan.schedule.blocks["n_features"]
        sizes = layout.ranges.sizes().repeat(n_features, axis=1)
        out[:] = pool(np, totals, sizes, plan.noise.repeat(n_features), output.neutral)

    def _count_piece(
        self, layout: Layout, output: Output, blocks: range, size: int, start: int
    ) -> np.ndarray:
        output = output._replace(totals=np.zeros(len(self.plan)))
        task = Task(blocks.start, blocks.stop, start, start + size)
        self.loop(layout.tables, layout.cases, layout.new_scratch(), task, output)
        return output.totals
