"""The compiled loops of the CPU core. Nothing is checked here.

They work on vectors of LANES values: successive time points of one case or, for short
series, one time point of ``group`` = LANES interleaved cases. Only the last step,
which sums or transposes the counters, tells the two apart.

``signal`` is (groups, rows, ROW + group * time + ROW or more), with zeros at both ends.
A row is one view of one channel.
``ends`` (groups, LANES) holds each lane's end; a group's first case is its longest.
``blocks`` is rows of ``Plan.block_table``.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import in_both_precisions
from sktime_xrocket.backends.cpu.tiles import (
    ROW,
    ROW_STEP,
    TILE_SIZE,
    count_tile,
    fill_tile,
    flush,
    weigh_tile,
)
from sktime_xrocket.backends.cpu.vector_ir import LANES

#: signal, ends, group, blocks, cells, thresholds, members, multiply, tile
_JOB = (
    "Tuple(({0}[:,:,::1], i4[:,::1], i8, i8[:,::1], i8[:,::1], {0}[::1], i8[::1], b1, "
    "{0}[::1]))"
)


@register_jitable(inline="always")
def _next_tile(job: Any, g: int, block: int, at: int, end: int) -> Any:
    """Fill the tile that starts at ``at``; return the arguments of a sweep over it."""
    signal, ends, group, blocks, cells, thresholds, members, multiply, tile = job
    stride = signal.shape[2]
    first, size, spacing = blocks[block, 4], blocks[block, 5], blocks[block, 6] * group
    n_factors, n_summed = (size, 1) if multiply else (1, size)
    width = min(ROW, (end - at + ROW_STEP - 1) // ROW_STEP * ROW_STEP)
    for factor in range(n_factors):
        source = (signal, g * signal.shape[1] * stride, stride, members, first + factor)
        where = (at, width, spacing, ends[g], factor)
        fill_tile((tile, factor * TILE_SIZE, *source, n_summed, *where))
    work = (cells, blocks[block, 0], blocks[block, 1], thresholds, blocks[block, 2])
    return (tile, width, n_factors, *work)


def _count(
    job: Any,
    start: int,
    stop: int,
    counters: np.ndarray,
    divisors: np.ndarray,
    row_at: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the counts over ``start <= i < stop``, divided by ``divisors``.

    ``divisors`` and ``row_at``, a row's offset in the flat ``out``, are like ``ends``.
    """
    ends, group, blocks = job[1], job[2], job[3]
    for g in range(len(ends)):
        end = min(stop, ends[g, 0])
        for block in range(len(blocks)):
            for at in range(start, end, ROW):
                count_tile((counters, *_next_tile(job, g, block, at, end)))
            column, n_features = blocks[block, 2], blocks[block, 3]
            if n_features >= LANES:
                place = (out, row_at[g], column, divisors[g])
                flush((counters, n_features, group, *place))
                continue
            for feature in range(n_features):
                total = 0
                for lane in range(LANES):
                    total = counters[feature * LANES + lane] + total * (group == 1)
                    counters[feature * LANES + lane] = 0
                    share = np.float32(total) / divisors[g, lane]
                    out[row_at[g, lane] + column + feature] = share


def _weigh(job: Any, weights: np.ndarray, out: np.ndarray) -> None:
    """Write each block's weight above threshold to ``out`` (groups, blocks, time)."""
    ends, blocks = job[1], job[3]
    for g in range(len(ends)):
        for block in range(len(blocks)):
            for at in range(0, ends[g, 0], ROW):
                sweep = _next_tile(job, g, block, at, ends[g, 0])
                weigh_tile((out[g, block, at:], weights[blocks[block, 2] :], *sweep))


@cache
def count_loop() -> Callable[..., None]:
    """Return ``_count``, compiled."""
    rest = "i8, i8, i4[::1], f4[:,::1], i8[:,::1], f4[::1]"
    return in_both_precisions(_count, f"{_JOB}, {rest}")


@cache
def weigh_loop() -> Callable[..., None]:
    """Return ``_weigh``, compiled."""
    return in_both_precisions(_weigh, f"{_JOB}, f4[::1], f4[:,:,::1]")
