"""The compiled loops of the CPU core. Nothing is checked here.

They work on vectors of LANES values: successive time points of one case or, for short
series, one time point of ``group`` = LANES interleaved cases. Only the last step,
which sums or transposes the counters, tells the two apart. A *position* is a time
point times ``group``, plus the case's lane.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import (
    Blocks,
    Cells,
    Doubles,
    Ints,
    Longs,
    Longs2,
    Reals,
    Reals3,
    Singles,
    Singles3,
)
from sktime_xrocket.backends.cpu.pooling import (
    add_counters,
    copy_first_lane,
    flush,
    sum_range,
    weigh_mean,
    write_means,
    write_neutral,
)
from sktime_xrocket.backends.cpu.tiles import (
    ROW,
    ROW_STEP,
    TILE_SIZE,
    Lanes,
    Members,
    Work,
    count_tile,
    fill_level_tile,
    fill_tile,
    weigh_tile,
)
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.core.kinds import Kind

SHAPE, MEAN = int(Kind.SHAPE), int(Kind.MEAN)


class Tables(NamedTuple):
    """A plan as the loops read it.

    ``view_rows`` is, for each block, the signal's row for channel 0 of its view.
    """

    blocks: Blocks
    view_rows: Longs
    cells: Cells
    thresholds: Reals
    members: Longs
    signs: Reals
    multiply: bool


class LaidOut(NamedTuple):
    """A batch as the loops read it.

    Attributes
    ----------
    signal : (groups, rows, ROW + group * time + ROW or more)
        A row is one view of one channel, with zeros at both ends.
    first, stop : those of ``Ranges``
    range_rows : (groups, LANES)
        Each lane's row of them.
    """

    signal: Reals3
    group: int
    first: Longs2
    stop: Longs2
    range_rows: Longs2


class Scratch(NamedTuple):
    """One thread's working memory."""

    tile: Reals
    lanes: Lanes
    counters: Ints
    sums: Doubles


class Output(NamedTuple):
    """Where features go: at each lane's offset ``row_at`` in the flat ``features``.

    If ``totals`` is not empty, it gets the one case's counts and sums instead.
    """

    features: Singles
    row_at: Longs2
    neutral: Singles
    noise: Doubles
    totals: Doubles


class Task(NamedTuple):
    """A run of blocks, and the positions to keep to."""

    first_block: int
    stop_block: int
    start: int
    stop: int


@register_jitable(forceinline=True)
def _set_lanes(lanes: Lanes, cases: LaidOut, g: int, b: int, task: Task) -> Any:
    """Give the lanes a block's ranges.

    Return the positions that hold them all, and whether some lane pools nothing.
    """
    low, high, any_empty = task.stop, task.start, False
    shared = len(cases.first) == 1
    for lane in range(1 if shared else LANES):
        row = cases.range_rows[g, lane]
        size = cases.stop[row, b] - cases.first[row, b]
        first = max(cases.first[row, b] * cases.group, task.start)
        stop = max(min(cases.stop[row, b] * cases.group, task.stop), first)
        lanes.first[lane], lanes.stop[lane], lanes.size[lane] = (
            first,
            stop,
            max(size, 1),
        )
        if first < stop:
            low, high = min(low, first), max(high, stop)
        any_empty |= size == 0
    if shared:
        copy_first_lane(lanes)
    return low, high, any_empty


@register_jitable(forceinline=True)
def members_of(tables: Tables, cases: LaidOut, g: int, b: int) -> Members:
    """Return the rows of a group that a block reads."""
    first = tables.blocks[b].first_member
    return Members(
        signal=cases.signal[g, tables.view_rows[b] :],
        stride=cases.signal.shape[2],
        members=tables.members[first:],
        signs=tables.signs[first:],
    )


@register_jitable(forceinline=True)
def work_of(tables: Any, block: Any) -> Work:
    """Return what a sweep over one block's tile reads."""
    cells = tables.cells[block.first_cell :]
    return Work(cells, block.n_cells, tables.thresholds[block.first_feature :])


@register_jitable(forceinline=True)
def fill_tiles(
    scratch: Scratch,
    reads: Members,
    block: Any,
    n_factors: int,
    group: int,
    start: int,
    stop: int,
) -> int:
    """Fill the tile that begins at ``start``, and return its width."""
    width = min(ROW, (stop - start + ROW_STEP - 1) // ROW_STEP * ROW_STEP)
    width = ROW if n_factors > 1 else width
    if block.kind != SHAPE:
        fill_level_tile(scratch.tile, reads, scratch.lanes, start, width)
        return width
    for factor in range(n_factors):
        fill_tile(
            scratch.tile[factor * TILE_SIZE :],
            reads,
            scratch.lanes,
            first_member=factor,
            n_members=block.n_members - n_factors + 1,
            start=start,
            width=width,
            spacing=block.dilation * group,
        )
    return width


@register_jitable
def _write(
    out: Output,
    g: int,
    b: int,
    block: Any,
    counters: Ints,
    sums: Doubles,
    lanes: Lanes,
    group: int,
    any_empty: bool,
) -> None:
    """Write a block's result. It has no precision, so it is compiled only once."""
    column, n_features = block.first_feature, block.n_features
    features, row_at = out.features[column:], out.row_at[g]
    if len(out.totals):
        add_counters(out.totals[column:], counters, n_features)
        if block.kind == MEAN:
            out.totals[column] = sums[0]
    elif block.kind == MEAN:
        write_means(features, row_at, sums, lanes, out.noise[b:])
    else:
        flush(features, row_at, counters, n_features, lanes, group)
    if any_empty:
        write_neutral(features, row_at, out.neutral[column:], n_features, lanes)


def count(
    tables: Tables, cases: LaidOut, scratch: Scratch, task: Task, out: Output
) -> None:
    """Write the features of a task's blocks."""
    lanes, group, counters, sums = (
        scratch.lanes,
        cases.group,
        scratch.counters,
        scratch.sums,
    )
    for g in range(len(cases.signal)):
        for b in range(task.first_block, task.stop_block):
            block, reads = tables.blocks[b], members_of(tables, cases, g, b)
            start, stop, any_empty = _set_lanes(lanes, cases, g, b, task)
            if block.kind == MEAN:
                sum_range(sums, reads, lanes, start, stop, group)
            else:
                n_factors = block.n_members if tables.multiply else 1
                for at in range(start, stop, ROW):
                    width = fill_tiles(
                        scratch, reads, block, n_factors, group, at, stop
                    )
                    work = work_of(tables, block)
                    count_tile(counters, scratch.tile, work, width, n_factors)

            _write(out, g, b, block, counters, sums, lanes, group, any_empty)


def weigh(
    tables: Tables,
    cases: LaidOut,
    scratch: Scratch,
    task: Task,
    weights: Singles,
    out_rows: Longs,
    out: Singles3,
) -> None:
    """Add each block's terms to its row of ``out`` (groups, rows, positions).

    A block's terms add up over time to the weighted sum of its features.
    """
    lanes, group = scratch.lanes, cases.group
    for g in range(len(cases.signal)):
        for b in range(task.first_block, task.stop_block):
            block, reads = tables.blocks[b], members_of(tables, cases, g, b)
            start, stop, _ = _set_lanes(lanes, cases, g, b, task)
            terms = out[g, out_rows[b - task.first_block]]
            own = weights[block.first_feature :]
            n_factors = block.n_members if tables.multiply else 1
            for at in range(start, stop, ROW):
                width = fill_tiles(scratch, reads, block, n_factors, group, at, stop)
                if block.kind != MEAN:
                    work, tile = work_of(tables, block), scratch.tile
                    weigh_tile(terms[at:], own, lanes, tile, work, width, n_factors)
                else:
                    weigh_mean(terms[at:], own, lanes, scratch.tile, width)
