"""Features grouped by the work they share, as every back end walks them.

A *cell* is the features of one activation. A *block* is the cells that read the same
taps over the same range of time: one view, dilation, combination, kind and part. A
*stage* is the blocks that read one signal.
"""

from collections.abc import Iterator
from itertools import pairwise
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import CENTER, KERNEL_ROWS, TAP_ORDER, Array
from sktime_xrocket.core.ranges import margins
from sktime_xrocket.core.rows import Rows
from sktime_xrocket.core.views import VIEWS, Views, view_width


def record_type(kind: type, *names: str) -> np.dtype:
    """Return the dtype of a table whose columns are all of one kind."""
    return np.dtype([(name, kind) for name in names], align=True)


#: ``first_member`` is a position in the plan's flat ``members`` and ``signs``.
#: ``before`` and ``after`` are the points at a case's ends that have no activation.
BLOCK = record_type(
    np.int64,
    *("view", "dilation", "combination", "kind", "part", "n_parts", "before", "after"),
    *("first_cell", "n_cells", "first_feature", "n_features"),
    *("first_member", "n_members"),
)
#: The heavy taps are in the order of addition. ``pair_row`` is the row of
#: ``partial_sums`` that holds the first two. ``offset`` is the first feature's position
#: within its block. In a block, cells of one pair row stand together.
CELL = record_type(
    np.int32,
    *("kernel", "first_tap", "second_tap", "last_tap", "pair_row"),
    *("offset", "n_features"),
)
# Without a kernel, the activation is row 0 plus the centre's row, which is zero.
_TAPS = np.vstack([TAP_ORDER, [CENTER] * 3]).astype(np.int32)
_PAIR_ROWS = np.append(KERNEL_ROWS[:, 0], 0)


class Stage(NamedTuple):
    """A view, a dilation that gives its width, and the blocks that read it."""

    view: str
    dilation: int
    blocks: range


class Schedule(NamedTuple):
    """The features in sorted order, with tables of their blocks and cells.

    ``order`` holds the plan's position of each sorted feature, and ``columns`` is its
    inverse. Both are ``slice(None)`` where the plan is already sorted.
    """

    threshold: np.ndarray
    neutral: np.ndarray
    blocks: np.ndarray
    cells: np.ndarray
    stages: list[Stage]
    order: Any
    columns: Any

    @property
    def is_sorted(self) -> bool:
        """Whether the plan's columns are in the schedule's order."""
        return isinstance(self.order, slice)

    def unsorted(self, values: Array, axis: int = 0) -> Array:
        """Put an axis that has an entry for each sorted feature in the plan's order."""
        return values[(slice(None),) * axis + (self.columns,)]

    def features(self, blocks: range) -> slice:
        """Return the sorted features of a run of blocks."""
        first, last = self.blocks[blocks.start], self.blocks[blocks.stop - 1]
        stop = last["first_feature"] + last["n_features"]
        return slice(int(first["first_feature"]), int(stop))

    def cells_of(self, block: int) -> np.ndarray:
        """Return a block's cells in the order of their features."""
        first, n_cells = self.blocks[["first_cell", "n_cells"]][block].item()
        cells = self.cells[first : first + n_cells]
        return cells[cells["offset"].argsort()]


def table(dtype: np.dtype, **columns: np.ndarray) -> np.ndarray:
    """Return records from a column for each field."""
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for name in dtype.names or ():
        records[name] = columns[name]
    return records


def build_schedule(rows: Rows, members: np.ndarray, padding: str) -> Schedule:
    """Group any set of features, in any order."""
    order = rows.sorting()
    columns = order if isinstance(order, slice) else np.argsort(order)
    rows = rows.take(order)
    block_start = runs(*rows.block_keys())
    cell_start = runs(*rows.block_keys(), rows.kernel)
    first_cell = cell_start.searchsorted(block_start)

    head = rows.take(block_start[:-1])
    dilation, combination = head.dilation.astype(np.int64), head.combination
    blocks = table(
        BLOCK,
        **head._asdict(),
        **margins(head.view, head.kind, dilation, padding)._asdict(),
        first_cell=first_cell[:-1],
        n_cells=np.diff(first_cell),
        first_feature=block_start[:-1],
        n_features=np.diff(block_start),
        first_member=combination * members.shape[1],
        n_members=(members[combination] >= 0).sum(axis=1),
    )

    block_first = blocks["first_feature"].repeat(blocks["n_cells"])
    kernel = rows.kernel[cell_start[:-1]]
    by_pair = np.argsort(block_first << 8 | _PAIR_ROWS[kernel], kind="stable")
    kernel = kernel[by_pair]
    first_tap, second_tap, last_tap = _TAPS.take(kernel, axis=0).T
    cells = table(
        CELL,
        kernel=kernel,
        first_tap=first_tap,
        second_tap=second_tap,
        last_tap=last_tap,
        pair_row=_PAIR_ROWS[kernel],
        offset=cell_start[by_pair] - block_first,
        n_features=np.diff(cell_start)[by_pair],
    )

    edges = runs(head.view, view_width(head.view, dilation)).tolist()
    stages = [
        Stage(VIEWS[head.view[first]], int(dilation[first]), range(first, stop))
        for first, stop in pairwise(edges)
    ]
    # Adding zero makes a negative zero positive, for loops that count sign bits.
    threshold, neutral = rows.threshold + 0, rows.neutral.copy()
    return Schedule(threshold, neutral, blocks, cells, stages, order, columns)


def stage_views(
    xp: ModuleType, schedule: Schedule, z: Array, inside: Array | None
) -> Iterator[tuple[Stage, Array]]:
    """Yield each stage with the signal that it reads."""
    views = Views(xp, z, inside)
    for stage in schedule.stages:
        yield stage, views.take(stage.view, stage.dilation)


def runs(*keys: np.ndarray) -> np.ndarray:
    """Return where each run of equal keys starts, and the end of the last."""
    changes = np.ones(len(keys[0]) + 1, bool)
    changes[1:-1] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(changes)
