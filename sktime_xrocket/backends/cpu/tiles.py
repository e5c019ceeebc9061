"""The vector steps of the CPU core, each on one short tile of time.

``fill_tile`` stores the rows of ``core.kernels.partial_sums``. Any activation is then
one row plus another, which ``_sweep`` adds into registers and offers to each threshold.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, product
from math import inf
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from sktime_xrocket.backends.cpu.compiling import Cells, Ints, Longs, Reals
from sktime_xrocket.backends.cpu.vector_ir import (
    COUNTS,
    I32,
    I64,
    LANES,
    WIDE,
    Emitter,
    step,
)
from sktime_xrocket.core.kernels import CENTER, N_TAPS, PAIRS
from sktime_xrocket.core.schedule import CELL

#: Values in a tile's row, which is held in eight registers.
ROW = 8 * LANES
#: A last, shorter tile is a multiple of this many values.
ROW_STEP = 2 * LANES
#: Values that ``flip_tile`` holds of each of its two signals.
FLIP_STEP = 4 * LANES
#: Values that ``score_tile`` takes, and its choices of how many scores at once.
HALF_ROW, SCORES_AT_ONCE = ROW // 2, (1, 3, 6)
TILE_SIZE = (N_TAPS + len(PAIRS)) * ROW

#: Emits what to do with one feature, given its threshold and vectors of activations.
Tally = Callable[[ir.Value, ir.Value, Iterable[ir.Value]], None]


class Lanes(NamedTuple):
    """For each lane, the pooled positions in a signal's row, and the divisor."""

    first: Ints
    stop: Ints
    size: Ints


class Members(NamedTuple):
    """The rows that a block reads: ``members`` of ``signal``, each with its sign."""

    signal: Any
    stride: int
    members: Longs
    signs: Reals


class Work(NamedTuple):
    """A block's cells, and the thresholds from its first feature on."""

    cells: Cells
    n_cells: int
    thresholds: Reals


def inside_row(v: Emitter, position: ir.Value, stride: ir.Value) -> ir.Value:
    """Return where to read a tile of a signal's row, at any position in time."""
    b = v.builder
    place, last = b.add(position, I64(ROW)), b.sub(stride, I64(ROW))
    # Unsigned, a place before the start is also beyond the end, on zeros.
    return b.select(b.icmp_unsigned("<", place, last), place, last)


def lanes_before(v: Emitter, position: ir.Value, ends: ir.Value) -> ir.Value:
    """Return which lanes of the vector at a position come before their ends."""
    b = v.builder
    lanes = b.add(v.splat(b.trunc(position, I32)), COUNTS(list(range(LANES))))
    return b.icmp_signed("<", lanes, ends)


def pooled_lanes(v: Emitter, lanes: Lanes) -> Callable[[ir.Value], ir.Value]:
    """Return a function that says which lanes of a position's vector are pooled."""
    b = v.builder
    first = v.load(lanes.first)
    sizes = b.sub(v.load(lanes.stop), first)
    offsets = b.sub(COUNTS(list(range(LANES))), first)

    def pooled(position: ir.Value) -> ir.Value:
        # Unsigned, a position before the first is also too far from it.
        distance = b.add(v.splat(b.trunc(position, I32)), offsets)
        return b.icmp_unsigned("<", distance, sizes)

    return pooled


def row_of(v: Emitter, reads: Members, member: ir.Value | int) -> ir.Value:
    """Return a pointer to the row of one of a block's members."""
    b = v.builder
    row = b.load(v.at(reads.members, member))
    return v.at(reads.signal, b.mul(row, reads.stride))


@step
def fill_tile(
    v: Emitter,
    tile: ir.Value,
    reads: Members,
    lanes: Lanes,
    first_member: ir.Value,
    n_members: ir.Value,
    start: ir.Value,
    width: ir.Value,
    spacing: ir.Value,
) -> None:
    """Store the rows of the signed sum of some members, from ``start`` on.

    The first of them has the sign 1.
    """
    b = v.builder
    pooled = pooled_lanes(v, lanes)
    places = [
        inside_row(v, b.add(start, b.mul(spacing, I64(j - CENTER))), reads.stride)
        for j in range(N_TAPS)
    ]

    # Points that are not pooled must never count. An infinite total there makes the
    # first factor of every activation -inf, and any others +inf.
    real = tile.type.pointee
    first_factor = b.icmp_signed("==", first_member, I64(0))
    beyond = v.splat(b.select(first_factor, real(inf), real(-inf)))
    leading = row_of(v, reads, first_member)

    with v.loop(0, width, LANES) as (i, _):
        sums = [v.variable(v.load(leading, i, place)) for place in places]
        with v.loop(1, n_members, 1) as (other, _):
            member = b.add(first_member, other)
            row = row_of(v, reads, member)
            sign = v.splat(b.load(v.at(reads.signs, member)))
            for slot, place in zip(sums, places, strict=True):
                b.store(b.fadd(b.load(slot), b.fmul(v.load(row, i, place), sign)), slot)
        taps = [b.load(slot) for slot in sums]
        vector = taps[0].type
        steps = [b.fsub(tap, taps[CENTER]) for tap in taps]
        total = steps[0]
        for j in range(1, N_TAPS):
            total = total if j == CENTER else b.fadd(total, steps[j])
        total = b.select(pooled(b.add(start, i)), total, beyond)
        heavy = [b.fmul(value, vector([3.0] * LANES)) for value in steps]
        heavy[CENTER] = vector(None)
        pairs = [b.fadd(b.fsub(heavy[p], total), heavy[q]) for p, q in PAIRS]
        for row, value in enumerate(heavy + pairs):
            if row != CENTER:
                v.store(value, tile, i, row * ROW)


@step
def fill_level_tile(
    v: Emitter,
    tile: ir.Value,
    reads: Members,
    lanes: Lanes,
    start: ir.Value,
    width: ir.Value,
) -> None:
    """Store the view itself as row 0, which is all that a level's cell reads."""
    b = v.builder
    pooled, row = pooled_lanes(v, lanes), row_of(v, reads, 0)
    never = v.splat(tile.type.pointee(-inf))
    with v.repeat(I64(0), width, LANES) as i:
        at = b.add(start, i)
        v.store(b.select(pooled(at), v.load(row, at, ROW), never), tile, i)


def _sweep(
    v: Emitter,
    tile: ir.Value,
    work: Work,
    width: ir.Value,
    n_factors: ir.Value,
    tally: Tally,
    widest: int = ROW,
) -> None:
    """Compare a tile's activations with the thresholds of one block.

    For each cell, it adds the cell's pair row and last tap's row into registers, and
    hands those vectors to ``tally`` once for each of the cell's thresholds. Cells that
    share a pair row stand together, so that row is loaded once for them all. In a
    product, each further factor has a tile of its own, ``TILE_SIZE`` values on.

    This function runs while compiling: its Python loops unroll the code, and
    ``v.repeat`` and ``v.loop`` are the loops that remain at run time.
    """
    b = v.builder

    def compare(feature: ir.Value, activations: Iterable[ir.Value]) -> None:
        tally(feature, v.splat(b.load(v.at(work.thresholds, feature))), activations)

    def emit(places: range, multiply: bool) -> None:
        held = v.variable(I64(-1))
        row = {i: v.variable(v.load(tile, i)) for i in places}
        # Only AVX-512 has the registers to keep activations beside their first row.
        kept = {i: v.variable(v.load(tile, i)) for i in places} if WIDE else row
        with v.repeat(I64(0), work.n_cells) as position:
            cell = v.record(work.cells, CELL, position)
            pair, tap = (b.mul(r, I64(ROW)) for r in (cell.pair_row, cell.last_tap))
            with b.if_then(b.icmp_signed("!=", pair, b.load(held))):
                b.store(pair, held)
                for i, slot in row.items():
                    b.store(v.load(tile, pair, i), slot)

            def activations() -> Iterator[ir.Value]:
                for i, slot in row.items():
                    yield b.fadd(b.load(slot), v.load(tile, tap, i))

            reused = cgutils.true_bit if multiply else v.exceeds(cell.n_features, 1)
            with b.if_else(reused) as (keep, use_once):
                # Activations that are compared once leave the first row in place.
                with use_once:
                    compare(cell.offset, activations())
                with keep:
                    if kept is row:
                        b.store(I64(-1), held)
                    for slot, value in zip(kept.values(), activations(), strict=True):
                        b.store(value, slot)
                    end = b.mul(n_factors, I64(TILE_SIZE)) if multiply else I64(0)
                    with v.loop(TILE_SIZE, end, TILE_SIZE) as (at, _):
                        for i, slot in kept.items():
                            terms = (v.load(tile, at, r, i) for r in (pair, tap))
                            b.store(b.fmul(b.load(slot), b.fadd(*terms)), slot)
                    stop = b.add(cell.offset, cell.n_features)
                    with v.repeat(cell.offset, stop) as each:
                        compare(each, map(b.load, kept.values()))

    # Each width has its own straight-line code, which keeps activations in registers.
    done = b.append_basic_block()
    # Products always fill whole tiles, which keeps compiling short; 0 stands for them.
    switch = b.switch(b.select(v.exceeds(n_factors, 1), I64(0), width), done)
    for size in range(0, widest + 1, ROW_STEP):
        case = b.append_basic_block()
        switch.add_case(I64(size), case)
        b.position_at_end(case)
        emit(range(0, size or widest, LANES), multiply=size == 0)
        b.branch(done)
    b.position_at_end(done)


@step
def count_tile(
    v: Emitter,
    counters: ir.Value,
    tile: ir.Value,
    work: Work,
    width: ir.Value,
    n_factors: ir.Value,
) -> None:
    """Add to each feature's counters, one to a lane: a sum over time."""
    b = v.builder

    def tally(feature: ir.Value, limit: ir.Value, values: Iterable[ir.Value]) -> None:
        counter = v.at(counters, b.mul(feature, I64(LANES)))
        v.store(v.count_above(v.load(counter), values, limit), counter)

    _sweep(v, tile, work, width, n_factors, tally)


@step
def weigh_tile(
    v: Emitter,
    out: ir.Value,
    weights: ir.Value,
    lanes: Lanes,
    tile: ir.Value,
    work: Work,
    width: ir.Value,
    n_factors: ir.Value,
) -> None:
    """Add each time point's term: the weight above threshold, over the divisor."""
    b = v.builder
    zero = ir.VectorType(weights.type.pointee, LANES)(None)
    totals = [v.variable(zero) for _ in range(ROW // LANES)]

    def tally(feature: ir.Value, limit: ir.Value, values: Iterable[ir.Value]) -> None:
        weight = v.splat(b.load(v.at(weights, feature)))
        for total, value in zip(totals, values, strict=False):
            mask = b.fcmp_ordered(">", value, limit)
            b.store(b.fadd(b.load(total), b.select(mask, weight, zero)), total)

    _sweep(v, tile, work, width, n_factors, tally)
    sizes = b.sitofp(v.load(lanes.size), zero.type)
    for i, total in zip(range(0, ROW, LANES), totals, strict=True):
        v.store(b.fadd(v.load(out, i), b.fdiv(b.load(total), sizes)), out, i)


@step
def score_tile(
    v: Emitter,
    out: ir.Value,
    weights: ir.Value,
    n_scores: ir.Value,
    tile: ir.Value,
    work: Work,
    width: ir.Value,
    n_factors: ir.Value,
) -> None:
    """Add to each score's row of ``out`` the weights (features, scores) that fire.

    The scores share each comparison. Their sums fit the registers for half of a tile.
    """
    b = v.builder
    zero = ir.VectorType(weights.type.pointee, LANES)(None)

    def emit(size: int) -> None:
        places = [range(k * ROW, k * ROW + HALF_ROW, LANES) for k in range(size)]
        totals = [[v.variable(zero) for _ in row] for row in places]

        def tally(
            feature: ir.Value, limit: ir.Value, values: Iterable[ir.Value]
        ) -> None:
            masks = [b.fcmp_ordered(">", value, limit) for value in values]
            for k, row in enumerate(totals):
                weight = v.splat(b.load(v.at(weights, b.mul(feature, I64(size)), k)))
                for total, mask in zip(row, masks, strict=False):
                    b.store(v.add_where(mask, b.load(total), weight), total)

        _sweep(v, tile, work, width, n_factors, tally, HALF_ROW)
        for i, total in zip(chain(*places), chain(*totals), strict=True):
            v.store(b.fadd(v.load(out, i), b.load(total)), out, i)

    for size in SCORES_AT_ONCE:
        with b.if_then(b.icmp_signed("==", n_scores, I64(size))):
            emit(size)


@step
def flip_tile(
    v: Emitter,
    gains: ir.Value,
    stride: ir.Value,
    sums: ir.Value,
    tiles: ir.Value,
    work: Work,
    weights: ir.Value,
    width: ir.Value,
) -> None:
    """Store each tap's gain: over features that differ between two successive tiles,
    the sum of the feature's weight times the tap's.

    Weights gather in ``sums``, in the two rows that each activation is made of.
    """
    b = v.builder
    places = range(0, FLIP_STEP, LANES)
    vector = ir.VectorType(weights.type.pointee, LANES)
    zero = vector(None)
    with v.repeat(I64(0), width, FLIP_STEP) as at:
        for row, i in product(range(0, TILE_SIZE, ROW), places):
            v.store(zero, sums, row + i)
        with v.repeat(I64(0), work.n_cells) as position:
            cell = v.record(work.cells, CELL, position)
            rows = [b.mul(r, I64(ROW)) for r in (cell.pair_row, cell.last_tap)]
            both = [
                [
                    b.fadd(*(v.load(tiles, side + i, at, row) for row in rows))
                    for side in (0, TILE_SIZE)
                ]
                for i in places
            ]
            totals = [v.variable(zero) for _ in places]
            with v.repeat(cell.offset, b.add(cell.offset, cell.n_features)) as each:
                limit = v.splat(b.load(v.at(work.thresholds, each)))
                weight = v.splat(b.load(v.at(weights, each)))
                for total, pair in zip(totals, both, strict=True):
                    flipped = b.xor(*(b.fcmp_ordered(">", a, limit) for a in pair))
                    b.store(
                        b.fadd(b.load(total), b.select(flipped, weight, zero)), total
                    )
            for row, (i, total) in product(rows, zip(places, totals, strict=True)):
                v.store(b.fadd(v.load(sums, row, i), b.load(total)), sums, row, i)
        with v.repeat(I64(0), I64(FLIP_STEP), LANES) as i:
            heavy = [v.load(sums, i, tap * ROW) for tap in range(N_TAPS)]
            everything = reduce(b.fadd, heavy)
            for row, pair in enumerate(PAIRS.tolist(), N_TAPS):
                for tap in pair:
                    heavy[tap] = b.fadd(heavy[tap], v.load(sums, i, row * ROW))
            for tap, value in enumerate(heavy):
                gain = b.fsub(b.fmul(value, vector([3.0] * LANES)), everything)
                v.store(gain, gains, at, i, b.mul(stride, I64(tap)))
