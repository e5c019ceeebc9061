"""Weighted sums of features, for every window of one long stretch.

Without padding, whether a feature fires at a point does not depend on the window. So a
point's term is computed once. It enters a running sum at the first window that pools
it, and leaves after the last.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from sktime_xrocket.backends.cpu.compiling import (
    Doubles2,
    Longs,
    Singles2,
    Singles3,
    compiled,
)
from sktime_xrocket.backends.cpu.kernel import (
    LaidOut,
    Scratch,
    Tables,
    fill_tiles,
    members_of,
    work_of,
)
from sktime_xrocket.backends.cpu.layout import Layout, aligned
from sktime_xrocket.backends.cpu.tiles import HALF_ROW, ROW, SCORES_AT_ONCE, score_tile
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import runs


class Bundles(NamedTuple):
    """Blocks that pool the same range of a window, and so share their running sum.

    Bundle ``i`` has the ``blocks`` from ``edges[i]`` on, and pools ``first[i]`` to
    ``stop[i]``. Bundles are in the order of their stages.
    """

    blocks: Longs
    edges: Longs
    first: Longs
    stop: Longs


def _bundles(plan: Plan, length: int) -> Bundles:
    first, stop = plan.block_ranges(length)
    sizes = [len(stage.blocks) for stage in plan.schedule.stages]
    stage = np.arange(len(sizes)).repeat(sizes)
    order = np.lexsort([stop, first, stage])
    edges = runs(stage[order], first[order], stop[order])
    leading = order[edges[:-1]]
    return Bundles(order, edges, first[leading], stop[leading])


def _slide(
    tables: Tables,
    cases: LaidOut,
    scratch: Scratch,
    bundles: Bundles,
    weights: Singles3,
    length: int,
    n_windows: int,
    terms: Singles2,
    changes: Doubles2,
) -> None:
    """Add to ``changes[score, length + w]`` how window ``w`` differs from the last."""
    lanes, at_once = scratch.lanes, weights.shape[2]
    for i in range(len(bundles.first)):
        first, stop = bundles.first[i], bundles.stop[i]
        end = stop + n_windows - 1
        for lane in range(LANES):
            lanes.first[lane], lanes.stop[lane] = first, end
        for at in range(first, end, ROW):
            for position in range(bundles.edges[i], bundles.edges[i + 1]):
                b = bundles.blocks[position]
                block, reads = tables.blocks[b], members_of(tables, cases, 0, b)
                n_factors = block.n_members if tables.multiply else 1
                width = fill_tiles(scratch, reads, block, n_factors, 1, at, end)
                work = work_of(tables, block)
                for group in range(len(weights)):
                    for half in range(0, width, HALF_ROW):
                        score_tile(
                            out=terms[group * at_once, half:],
                            weights=weights[group, block.first_feature :],
                            n_scores=at_once,
                            tile=scratch.tile[half:],
                            work=work,
                            width=min(width - half, HALF_ROW),
                            n_factors=n_factors,
                        )
            for k in range(len(changes)):
                own, entering = terms[k], changes[k, length + at - stop + 1 :]
                leaving = changes[k, length + at - first + 1 :]
                for t in range(ROW):
                    entering[t] += own[t]
                for t in range(ROW):
                    leaving[t] -= own[t]
                    own[t] = 0


class Slider:
    """Weighted sums (scores, features) of a plan's features, on windows of one length.

    The plan is sorted, has no padding and no means, and each feature pools something.
    """

    def __init__(self, plan: Plan, weights: np.ndarray, length: int) -> None:
        self.plan, self.length, self.n_scores = plan, length, len(weights)
        self.bundles = _bundles(plan, length)
        at_once = next(
            (n for n in SCORES_AT_ONCE if n >= len(weights)), SCORES_AT_ONCE[-1]
        )
        terms = np.pad(
            weights / plan.n_pooled(length), [(0, -len(weights) % at_once), (0, 0)]
        )
        terms = terms.reshape(-1, at_once, len(plan)).swapaxes(1, 2)
        #: (groups of scores, features, scores in a group)
        self.weights = np.ascontiguousarray(terms, np.float32)

    def __call__(self, batch: Batch) -> np.ndarray:
        """Return (scores, windows) for every window in a batch's one case."""
        layout, length = Layout(self.plan, batch, interleave=False), self.length
        n_windows, bundles = batch.z.shape[2] - length + 1, self.bundles
        changes = np.zeros((self.n_scores, 2 * length + n_windows + ROW))
        terms = aligned((self.weights[:, 0].size, ROW), "float32")
        loop = partial(
            compiled(_slide, (self.plan.precision,)),
            layout.tables,
            layout.cases,
            layout.scratch,
        )
        for blocks in layout.rounds():
            low, high = bundles.edges.searchsorted([blocks.start, blocks.stop]).tolist()
            own = Bundles(
                bundles.blocks,
                bundles.edges[low:],
                bundles.first[low:high],
                bundles.stop[low:],
            )
            loop(own, self.weights, length, n_windows, terms, changes)
        return changes[:, : length + n_windows].cumsum(axis=1)[:, length:]
