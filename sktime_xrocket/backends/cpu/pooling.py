"""The vector steps that end a block: adding up a mean, and writing counters out."""

from collections.abc import Callable
from functools import partial

from llvmlite import ir
from numba.core import cgutils

from sktime_xrocket.backends.cpu.tiles import ROW, Lanes, Members, pooled_lanes, row_of
from sktime_xrocket.backends.cpu.vector_ir import (
    COUNTS,
    F32,
    I32,
    I64,
    LANES,
    RUNS,
    Emitter,
    step,
)
from sktime_xrocket.core.ranges import LARGEST_MEAN

#: A larger value gets no term of its own, which float32 might not hold.
LARGEST_TERM = 2.0**64
#: A block's last features are mostly no more than this, and get shorter code.
FEW_FEATURES = 4


@step
def copy_first_lane(v: Emitter, lanes: Lanes) -> None:
    """Give all lanes the first one's range."""
    for column in lanes:
        v.store(v.splat(v.builder.load(column)), column)


@step
def sum_range(
    v: Emitter,
    sums: ir.Value,
    reads: Members,
    lanes: Lanes,
    start: ir.Value,
    stop: ir.Value,
    group: ir.Value,
) -> None:
    """Store, in each lane, the float64 sum of its case's pooled values."""
    b = v.builder
    pooled, row = pooled_lanes(v, lanes), row_of(v, reads, 0)
    wide = ir.VectorType(ir.DoubleType(), LANES)
    total = v.variable(wide(None))
    with v.loop(start, stop, LANES) as (at, _):
        values = v.load(row, at, ROW)
        values = b.select(pooled(at), values, values.type(None))
        b.store(b.fadd(b.load(total), b.fpext(values, wide)), total)
    with b.if_then(b.icmp_signed("==", group, I64(1))):
        for by in RUNS:
            own = b.load(total)
            b.store(
                b.fadd(own, v.shuffle(own, own, [i ^ by for i in range(LANES)])), total
            )
    v.store(b.load(total), sums)


@step
def write_means(
    v: Emitter,
    out: ir.Value,
    row_at: ir.Value,
    sums: ir.Value,
    lanes: Lanes,
    noise: ir.Value,
) -> None:
    """Write each lane's mean to its row of ``out``, as ``core.ranges.pool`` does."""
    b = v.builder
    totals = v.load(sums)
    means = b.fdiv(totals, b.sitofp(v.load(lanes.size), totals.type))
    largest, small = totals.type([LARGEST_MEAN] * LANES), v.splat(b.load(noise))
    means = b.select(b.fcmp_ordered(">", means, largest), largest, means)
    means = b.select(
        b.fcmp_ordered("<", means, b.fneg(largest)), b.fneg(largest), means
    )
    kept = b.or_(
        b.fcmp_ordered(">", means, small), b.fcmp_ordered("<", means, b.fneg(small))
    )
    means = b.fptrunc(
        b.select(kept, means, totals.type(None)), ir.VectorType(F32, LANES)
    )
    for lane in range(LANES):
        b.store(
            b.extract_element(means, I64(lane)), v.at(out, b.load(v.at(row_at, lane)))
        )


@step
def write_neutral(
    v: Emitter,
    out: ir.Value,
    row_at: ir.Value,
    neutral: ir.Value,
    n_features: ir.Value,
    lanes: Lanes,
) -> None:
    """Write a block's neutral values to the rows of the lanes that pool nothing."""
    b = v.builder
    with v.repeat(I64(0), I64(LANES)) as lane:
        first, stop = (b.load(v.at(ends, lane)) for ends in (lanes.first, lanes.stop))
        with b.if_then(b.icmp_signed("==", first, stop)):
            cgutils.memcpy(
                b, v.at(out, b.load(v.at(row_at, lane))), neutral, n_features
            )


@step
def add_counters(
    v: Emitter, totals: ir.Value, counters: ir.Value, n_features: ir.Value
) -> None:
    """Add the counters of one case to float64 totals, and reset them."""
    b = v.builder
    with v.repeat(I64(0), b.mul(n_features, I64(LANES))) as i:
        total, counter = v.at(totals, b.udiv(i, I64(LANES))), v.at(counters, i)
        b.store(
            b.fadd(b.load(total), b.sitofp(b.load(counter), total.type.pointee)), total
        )
        b.store(I32(0), counter)


@step
def weigh_mean(
    v: Emitter,
    out: ir.Value,
    weight: ir.Value,
    lanes: Lanes,
    tile: ir.Value,
    width: ir.Value,
) -> None:
    """Add each time point's term of a mean, from a tile that holds the view."""
    b = v.builder
    singles = ir.VectorType(F32, LANES)
    factors = b.fdiv(v.splat(b.load(weight)), b.sitofp(v.load(lanes.size), singles))
    with v.repeat(I64(0), width, LANES) as i:
        values = v.load(tile, i)
        # This leaves out the points that are not pooled, as they are infinite.
        low, high = (v.splat(tile.type.pointee(s * LARGEST_TERM)) for s in (-1, 1))
        kept = b.and_(
            b.fcmp_ordered(">", values, low), b.fcmp_ordered("<", values, high)
        )
        values = b.fptrunc(b.select(kept, values, values.type(None)), singles)
        v.store(b.fadd(v.load(out, i), b.fmul(values, factors)), out, i)


@step
def flush(
    v: Emitter,
    out: ir.Value,
    row_at: ir.Value,
    counters: ir.Value,
    n_features: ir.Value,
    lanes: Lanes,
    group: ir.Value,
) -> None:
    """Write a block's counters to each lane's row of ``out`` as shares, and reset them.

    Each feature has one counter for each lane, so those of LANES features are a square
    with a row for each feature. Where the lanes are time points of one case, each row
    is summed, which gives one vector of features. Where each lane is a case, the square
    is transposed, which gives one such vector for each case. Either way the output is
    written in whole vectors, and never one value at a time.
    """
    b = v.builder
    sizes = b.sitofp(v.load(lanes.size), ir.VectorType(F32, LANES))

    def shares(counts: ir.Value) -> ir.Value:
        return b.fdiv(b.sitofp(counts, sizes.type), sizes)

    def emit(done: ir.Value, n_rows: int, store: Callable[..., None]) -> None:
        own = v.at(counters, b.mul(done, I64(LANES)))
        square = [v.load(own, k * LANES) for k in range(n_rows)]
        for k in range(n_rows):
            v.store(COUNTS(None), own, k * LANES)
        with b.if_else(b.icmp_signed("==", group, I64(1))) as (one_case, many_cases):
            with one_case:
                totals = v.row_sums(square + [COUNTS(None)] * (LANES - n_rows))
                store(shares(totals), v.at(out, b.load(row_at), done))
            with many_cases:
                rows = [
                    *map(shares, square),
                    *[sizes.type(ir.Undefined)] * (LANES - n_rows),
                ]
                for lane, values in enumerate(v.transpose(rows)):
                    store(values, v.at(out, b.load(v.at(row_at, lane)), done))

    whole = b.and_(n_features, I64(-LANES))
    with v.loop(0, whole, LANES) as (done, _):
        emit(done, LANES, v.store)
    # The rest goes a few at a time, which most blocks of levels are too.
    with v.loop(whole, n_features, FEW_FEATURES) as (done, _):
        left = b.sub(n_features, done)
        n = b.select(v.exceeds(left, FEW_FEATURES), I64(FEW_FEATURES), left)
        emit(done, FEW_FEATURES, partial(v.store_first, FEW_FEATURES, n))
