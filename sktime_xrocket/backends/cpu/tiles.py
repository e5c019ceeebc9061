"""The vector steps of the CPU core, each on one short tile of time.

``fill_tile`` stores the rows of ``core.kernels.partial_sums``. Any activation is then
one row plus another, which ``_sweep`` adds into registers and offers to each threshold.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import product
from math import inf

from llvmlite import ir
from numba.core import cgutils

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

#: Values in a tile's row, which is held in eight registers.
ROW = 8 * LANES
#: A last, shorter tile is a multiple of this many values.
ROW_STEP = 2 * LANES
#: Values that ``flip_tile`` holds of each of its two signals.
FLIP_STEP = 4 * LANES
TILE_SIZE = (N_TAPS + len(PAIRS)) * ROW

#: Emits what to do with one feature, given its threshold and vectors of activations.
Tally = Callable[[ir.Value, ir.Value, Iterable[ir.Value]], None]


def inside_row(v: Emitter, position: ir.Value, stride: ir.Value) -> ir.Value:
    """Return where to read a tile of a signal's row, at any position in time."""
    b = v.builder
    place, last = b.add(position, I64(ROW)), b.sub(stride, I64(ROW))
    # Unsigned, a place before the start is also beyond the end, on zeros.
    return b.select(b.icmp_unsigned("<", place, last), place, last)


def real_lanes(v: Emitter, position: ir.Value, ends: ir.Value) -> ir.Value:
    """Return which lanes of the vector at a position come before their ends."""
    b = v.builder
    lanes = b.add(v.splat(b.trunc(position, I32)), COUNTS(list(range(LANES))))
    return b.icmp_signed("<", lanes, ends)


@step
def fill_tile(v: Emitter, *arguments: ir.Value) -> None:
    """Store the rows of the sum of some channels, from ``start`` on."""
    tile, tile_at, signal, signal_at, stride, members, first, size = arguments[:8]
    start, width, spacing, ends, factor = arguments[8:]
    b = v.builder
    lane_ends = v.load(ends)
    places = [
        inside_row(v, b.add(start, b.mul(spacing, I64(j - CENTER))), stride)
        for j in range(N_TAPS)
    ]

    # Time points after a case's end must never count. An infinite total there makes
    # the first factor of every activation -inf, and any others +inf.
    real = tile.type.pointee
    first_factor = b.icmp_signed("==", factor, I64(0))
    beyond = v.splat(b.select(first_factor, real(inf), real(-inf)))

    with v.loop(0, width, LANES) as (i, _):
        position = b.add(start, i)

        def read(member: ir.Value) -> list[ir.Value]:
            row = b.mul(b.load(v.at(members, first, member)), stride)
            return [v.load(signal, signal_at, row, i, place) for place in places]

        sums = [v.variable(tap) for tap in read(I64(0))]
        with v.loop(1, size, 1) as (member, _):
            for slot, tap in zip(sums, read(member), strict=True):
                b.store(b.fadd(b.load(slot), tap), slot)
        taps = [b.load(slot) for slot in sums]
        vector = taps[0].type
        steps = [b.fsub(tap, taps[CENTER]) for tap in taps]
        total = steps[0]
        for j in range(1, N_TAPS):
            total = total if j == CENTER else b.fadd(total, steps[j])
        total = b.select(real_lanes(v, position, lane_ends), total, beyond)
        heavy = [b.fmul(value, vector([3.0] * LANES)) for value in steps]
        heavy[CENTER] = vector(None)
        pairs = [b.fadd(b.fsub(heavy[p], total), heavy[q]) for p, q in PAIRS]
        for row, value in enumerate(heavy + pairs):
            if row != CENTER:
                v.store(value, tile, tile_at, i, row * ROW)


def _sweep(v: Emitter, arguments: tuple[ir.Value, ...], tally: Tally) -> None:
    """Compare a tile's activations with the thresholds of one block.

    A row of ``cells`` is the kernel's two rows, the cell's first feature within its
    block and its number of features. Cells that share a first row stand together.
    """
    tile, width, n_factors, cells, first, n_cells, thresholds, column = arguments
    b = v.builder
    cells = v.at(cells, b.mul(first, I64(4)))

    def compare(feature: ir.Value, activations: Iterable[ir.Value]) -> None:
        tally(feature, v.splat(b.load(v.at(thresholds, column, feature))), activations)

    def emit(places: range, multiply: bool) -> None:
        held = v.variable(I64(-1))
        row = {i: v.variable(v.load(tile, i)) for i in places}
        # Only AVX-512 has the registers to keep activations beside their first row.
        kept = {i: v.variable(v.load(tile, i)) for i in places} if WIDE else row
        with v.loop(0, b.mul(n_cells, I64(4)), 4) as (cell, _):
            pair, tap, feature, n = (b.load(v.at(cells, cell, k)) for k in range(4))
            with b.if_then(b.icmp_signed("!=", pair, b.load(held))):
                b.store(pair, held)
                for i, slot in row.items():
                    b.store(v.load(tile, pair, i), slot)

            def activations() -> Iterator[ir.Value]:
                for i, slot in row.items():
                    yield b.fadd(b.load(slot), v.load(tile, tap, i))

            reused = cgutils.true_bit if multiply else v.exceeds(n, 1)
            with b.if_else(reused) as (keep, use_once):
                # Activations that are compared once leave the first row in place.
                with use_once:
                    compare(feature, activations())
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
                    with v.repeat(feature, b.add(feature, n)) as each:
                        compare(each, map(b.load, kept.values()))

    # Each width has its own straight-line code, which keeps activations in registers.
    done = b.append_basic_block()
    switch = b.switch(b.add(width, b.zext(v.exceeds(n_factors, 1), I64)), done)
    sizes = range(ROW_STEP, ROW + 1, ROW_STEP)
    for size, multiply in [(s, m) for s in sizes for m in (False, True)]:
        case = b.append_basic_block()
        switch.add_case(I64(size + multiply), case)
        b.position_at_end(case)
        emit(range(0, size, LANES), multiply)
        b.branch(done)
    b.position_at_end(done)


@step
def count_tile(v: Emitter, counters: ir.Value, *arguments: ir.Value) -> None:
    """Add to each feature's counters, one to a lane: a sum over time."""
    b = v.builder

    def tally(feature: ir.Value, limit: ir.Value, values: Iterable[ir.Value]) -> None:
        counter = v.at(counters, b.mul(feature, I64(LANES)))
        v.store(v.count_above(v.load(counter), values, limit), counter)

    _sweep(v, arguments, tally)


@step
def weigh_tile(
    v: Emitter, out: ir.Value, weights: ir.Value, *arguments: ir.Value
) -> None:
    """Store the weight of the features above threshold: a sum for each time point."""
    b = v.builder
    zero = ir.VectorType(weights.type.pointee, LANES)(None)
    totals = [v.variable(zero) for _ in range(ROW // LANES)]

    def tally(feature: ir.Value, limit: ir.Value, values: Iterable[ir.Value]) -> None:
        weight = v.splat(b.load(v.at(weights, feature)))
        for total, value in zip(totals, values, strict=False):
            mask = b.fcmp_ordered(">", value, limit)
            b.store(b.fadd(b.load(total), b.select(mask, weight, zero)), total)

    _sweep(v, arguments, tally)
    for i, total in enumerate(totals):
        v.store(b.load(total), out, i * LANES)


@step
def flip_tile(v: Emitter, *arguments: ir.Value) -> None:
    """Store each tap's gain: over features that differ between two successive tiles,
    the sum of the feature's weight times the tap's.

    Weights gather in ``sums``, in the two rows that each activation is made of.
    """
    gains, start, stride, sums, tiles, width, cells, first, n_cells = arguments[:9]
    thresholds, weights, column = arguments[9:]
    b = v.builder
    cells, places = v.at(cells, b.mul(first, I64(4))), range(0, FLIP_STEP, LANES)
    vector = ir.VectorType(weights.type.pointee, LANES)
    zero = vector(None)
    with v.repeat(I64(0), width, FLIP_STEP) as at:
        for row, i in product(range(0, TILE_SIZE, ROW), places):
            v.store(zero, sums, row + i)
        with v.loop(0, b.mul(n_cells, I64(4)), 4) as (cell, _):
            *rows, feature, n = (b.load(v.at(cells, cell, k)) for k in range(4))
            both = [
                [
                    b.fadd(*(v.load(tiles, side + i, at, row) for row in rows))
                    for side in (0, TILE_SIZE)
                ]
                for i in places
            ]
            totals = [v.variable(zero) for _ in places]
            with v.repeat(feature, b.add(feature, n)) as each:
                limit = v.splat(b.load(v.at(thresholds, column, each)))
                weight = v.splat(b.load(v.at(weights, column, each)))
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
                v.store(gain, gains, start, at, i, b.mul(stride, I64(tap)))


@step
def flush(v: Emitter, *arguments: ir.Value) -> None:
    """Write ``n`` counters, at least LANES, as shares, and reset them."""
    counters, n, group, out, row_at, column, divisors = arguments
    b = v.builder

    def write(counts: ir.Value, lane: int, i: ir.Value) -> None:
        divisor = v.splat(b.load(v.at(divisors, lane)))
        share = b.fdiv(b.sitofp(counts, divisor.type), divisor)
        v.store(share, out, b.load(v.at(row_at, lane)), column, i)

    with v.loop(0, n, LANES) as (done, _):
        # The last features come first, as they overlap some that are not yet reset.
        is_first = b.icmp_signed("==", done, I64(0))
        i = b.select(is_first, b.sub(n, I64(LANES)), b.sub(done, I64(LANES)))
        own = b.select(is_first, b.and_(b.sub(n, I64(1)), I64(-LANES)), i)
        read, reset = (v.at(counters, b.mul(at, I64(LANES))) for at in (i, own))
        square = [v.load(read, k * LANES) for k in range(LANES)]
        for k in range(LANES):
            v.store(COUNTS(None), reset, k * LANES)
        with b.if_else(b.icmp_signed("==", group, I64(1))) as (one_case, many_cases):
            with one_case:
                write(v.row_sums(square), 0, i)
            with many_cases:
                for lane, counts in enumerate(v.transpose(square)):
                    write(counts, lane, i)
