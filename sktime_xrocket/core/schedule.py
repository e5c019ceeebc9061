"""Features grouped by the work they share, as every back end walks them.

A *cell* is the features of one activation. A *block* is the cells that read the same
taps: one view, dilation and combination. A *stage* is the blocks that read one signal.
"""

from collections.abc import Iterator
from itertools import groupby
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import Array
from sktime_xrocket.core.views import VIEWS, Views, window


class Stage(NamedTuple):
    """A view, a dilation that gives its window, and the blocks that read it."""

    view: str
    dilation: int
    blocks: range


class Schedule(NamedTuple):
    """Sorted features, with the boundaries of their cells, blocks and stages.

    ``cell_start`` holds feature positions and ``block_start`` cell positions, each
    with a closing entry. ``columns[i]`` is the sorted position of the plan's feature
    ``i``; it is None where the plan is already sorted.
    """

    threshold: np.ndarray
    cell_start: np.ndarray
    cell_kernel: np.ndarray
    block_start: np.ndarray
    block_dilation: np.ndarray
    block_combination: np.ndarray
    stages: list[Stage]
    columns: np.ndarray | None

    def features(self, blocks: range) -> slice:
        """Return the sorted features of a run of blocks."""
        first, stop = self.cell_start[self.block_start[[blocks.start, blocks.stop]]]
        return slice(int(first), int(stop))


def build_schedule(
    view: np.ndarray,
    dilation: np.ndarray,
    combination: np.ndarray,
    kernel: np.ndarray,
    threshold: np.ndarray,
) -> Schedule:
    """Group any set of features, in any order."""
    block_key = view.astype(np.int64) << 50 | dilation.astype(np.int64) << 20
    block_key |= combination
    cell_key = block_key << 7 | kernel
    order = np.argsort(cell_key, kind="stable")
    cell_start = _runs(cell_key[order])
    cells = order[cell_start[:-1]]
    block_start = _runs(block_key[cells])
    blocks = cells[block_start[:-1]]

    stages: list[Stage] = []
    names = [VIEWS[code] for code in view[blocks]]
    rows = zip(names, dilation[blocks].tolist(), strict=True)
    for _, group in groupby(rows, key=lambda row: (row[0], window(*row))):
        run = list(group)
        first = stages[-1].blocks.stop if stages else 0
        stages.append(Stage(*run[0], range(first, first + len(run))))
    return Schedule(
        # Adding zero makes a negative zero positive, for loops that count sign bits.
        threshold=threshold[order] + 0,
        cell_start=cell_start,
        cell_kernel=kernel[cells].astype(np.int64),
        block_start=block_start,
        block_dilation=dilation[blocks].astype(np.int64),
        block_combination=combination[blocks].astype(np.int64),
        stages=stages,
        columns=None if (np.diff(order) > 0).all() else np.argsort(order),
    )


def stage_views(
    xp: ModuleType, schedule: Schedule, z: Array, inside: Array | None
) -> Iterator[tuple[Stage, Array]]:
    """Yield each stage with the signal that it reads."""
    views = Views(xp, z, inside)
    for stage in schedule.stages:
        yield stage, views.take(stage.view, stage.dilation)


def _runs(keys: np.ndarray) -> np.ndarray:
    """Return where each run of equal keys starts, and the end of the last."""
    return np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
