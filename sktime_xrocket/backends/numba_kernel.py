"""The compiled counting loop.

It works on vectors of eight values. These are eight successive time points of one case
or, for short series, one time point of eight interleaved cases; only the last step,
which sums or transposes the counters, tells the two apart.

For a short tile of time, ``_fill_tile`` stores 9 heavy taps and 16 partial sums. Any
activation is then one row plus another: ``_count_tile`` adds them into registers and
compares those with each of the cell's thresholds.

The vector steps are LLVM IR on generic vector types, so they compile for any processor.
They share this file with their caller because numba's cache watches only one file.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sktime_xrocket.backends.compiling import compile_now
from sktime_xrocket.core.kernels import CENTER, N_TAPS, PAIRS

LANES = 8
#: Vectors in a tile's row, which is held in half of AVX2's sixteen registers.
TILE = 8
#: A last, shorter tile is a multiple of this many vectors.
TILE_STEP = 2

ROW = TILE * LANES
_TILE_SIZE = (N_TAPS + len(PAIRS)) * ROW

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_TRUE = cgutils.true_bit
_COUNTS = ir.VectorType(_I32, LANES)


class _Emitter:
    """Shorthand for vector IR."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def at(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        for offset in offsets:
            index = _I64(offset) if isinstance(offset, int) else offset
            pointer = self.builder.gep(pointer, [index], inbounds=True)
        return pointer

    def _as_vector(self, pointer: ir.Value) -> ir.Value:
        vector = ir.VectorType(pointer.type.pointee, LANES)
        return self.builder.bitcast(pointer, vector.as_pointer())

    def load(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        return self.builder.load(self._as_vector(self.at(pointer, *offsets)), align=4)

    def store(self, value: ir.Value, pointer: ir.Value, *offsets: Any) -> None:
        self.builder.store(value, self._as_vector(self.at(pointer, *offsets)), align=4)

    def shuffle(self, a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(a, b, _COUNTS(list(lanes)))

    def splat(self, scalar: ir.Value) -> ir.Value:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        single = self.builder.insert_element(empty, scalar, _I32(0))
        return self.shuffle(single, empty, [0] * LANES)

    def variable(self, value: ir.Value) -> ir.Value:
        slot = cgutils.alloca_once(self.builder, value.type)
        self.builder.store(value, slot)
        return slot

    def loop(self, start: Any, stop: ir.Value, step: int) -> Any:
        return cgutils.for_range_slice(self.builder, _I64(start), stop, _I64(step))

    @contextmanager
    def repeat(self, start: ir.Value, stop: ir.Value) -> Iterator[ir.Value]:
        """Emit a loop that runs at least once and that LLVM does not unroll."""
        b = self.builder
        index = self.variable(start)
        body, after = b.append_basic_block(), b.append_basic_block()
        b.branch(body)
        b.position_at_end(body)
        yield b.load(index)
        b.store(b.add(b.load(index), _I64(1)), index)
        branch = b.cbranch(b.icmp_signed("<", b.load(index), stop), body, after)
        hint = b.module.add_metadata(["llvm.loop.unroll.disable"])
        loop = b.module.add_metadata([f"loop{len(b.module.metadata)}", hint])
        # LLVM recognizes a loop's hints by a first entry that is the node itself.
        loop.operands = (loop, hint)
        branch.set_metadata("llvm.loop", loop)
        b.position_at_end(after)

    def exceeds(self, value: ir.Value, bound: int) -> ir.Value:
        return self.builder.icmp_signed(">", value, _I64(bound))

    def transpose(self, rows: list[ir.Value]) -> list[ir.Value]:
        for size in (1, 2, 4):
            first = [i if not i & size else LANES + i - size for i in range(LANES)]
            second = [i + size for i in first]
            rows = [
                self.shuffle(rows[i - size], rows[i], second)
                if i & size
                else self.shuffle(rows[i], rows[i + size], first)
                for i in range(LANES)
            ]
        return rows


def _step(emit: Callable[..., None]) -> Any:
    """Make IR callable from numba. Arrays arrive as pointers, all else as int64."""

    def typer(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in zip(
                    arguments, cgutils.unpack_tuple(builder, values[0]), strict=True
                )
            ]
            emit(_Emitter(builder), *unpacked)
            return context.get_dummy_value()

        return types.void(arguments), generate

    typer.__name__ = emit.__name__
    return intrinsic(typer)


@_step
def _fill_tile(v: _Emitter, *arguments: ir.Value) -> None:
    """Store the rows of the sum of some channels, from ``start`` on."""
    tile, tile_at, signal, signal_at, stride, members, first, size = arguments[:8]
    start, width, spacing, ends = arguments[8:]
    b = v.builder
    last = b.sub(stride, _I64(ROW))
    lane_ends = v.load(ends)
    places = []
    for j in range(N_TAPS):
        place = b.add(b.add(start, _I64(ROW)), b.mul(spacing, _I64(j - CENTER)))
        # Unsigned, a place before the start is also beyond the end, on zeros.
        places.append(b.select(b.icmp_unsigned("<", place, last), place, last))

    with v.loop(0, width, LANES) as (i, _):
        position = b.add(start, i)

        def read(member: ir.Value) -> list[ir.Value]:
            row = b.mul(b.load(v.at(members, first, member)), stride)
            return [v.load(signal, signal_at, row, i, place) for place in places]

        sums = [v.variable(tap) for tap in read(_I64(0))]
        with v.loop(1, size, 1) as (member, _):
            for slot, tap in zip(sums, read(member), strict=True):
                b.store(b.fadd(b.load(slot), tap), slot)
        taps = [b.load(slot) for slot in sums]
        vector = taps[0].type
        steps = [b.fsub(tap, taps[CENTER]) for tap in taps]
        total = steps[0]
        for j in range(1, N_TAPS):
            total = total if j == CENTER else b.fadd(total, steps[j])
        # NaN is above no threshold, so time points after a case's end never count.
        lanes = b.add(v.splat(b.trunc(position, _I32)), _COUNTS(list(range(LANES))))
        real = b.icmp_signed("<", lanes, lane_ends)
        total = b.select(real, total, vector([float("nan")] * LANES))
        heavy = [b.fmul(step, vector([3.0] * LANES)) for step in steps]
        heavy[CENTER] = vector(None)
        pairs = [b.fadd(b.fsub(heavy[p], total), heavy[q]) for p, q in PAIRS]
        for row, value in enumerate(heavy + pairs):
            if row != CENTER:
                v.store(value, tile, tile_at, i, row * ROW)


@_step
def _count_tile(v: _Emitter, *arguments: ir.Value) -> None:
    """Add one tile's counts to the counters of ``n_cells`` cells.

    A row of ``cells`` is the kernel's two rows, the cell's first feature within its
    block and its number of features. Cells that share a first row stand together.
    """
    tile, width, n_factors, cells, first, n_cells, thresholds, column = arguments[:8]
    counters = arguments[8]
    b = v.builder
    cells = v.at(cells, b.mul(first, _I64(4)))

    def tally(feature: ir.Value, activations: Iterable[ir.Value]) -> None:
        limit = v.splat(b.load(v.at(thresholds, column, feature)))
        counter = v.at(counters, b.mul(feature, _I64(LANES)))
        count = v.load(counter)
        for activation in activations:
            above = b.fcmp_ordered(">", activation, limit)
            count = b.sub(count, b.sext(above, _COUNTS))
        v.store(count, counter)

    def sweep(places: range, multiply: bool) -> None:
        held = v.variable(_I64(-1))
        row = [v.variable(v.load(tile, i)) for i in places]
        with v.loop(0, b.mul(n_cells, _I64(4)), 4) as (cell, _):
            pair, tap, feature, n = (b.load(v.at(cells, cell, k)) for k in range(4))
            with b.if_then(b.icmp_signed("!=", pair, b.load(held))):
                b.store(pair, held)
                for slot, i in zip(row, places, strict=True):
                    b.store(v.load(tile, pair, i), slot)

            def activations() -> Iterator[ir.Value]:
                for slot, i in zip(row, places, strict=True):
                    yield b.fadd(b.load(slot), v.load(tile, tap, i))

            with b.if_else(_TRUE if multiply else v.exceeds(n, 1)) as (keep, use_once):
                # Activations that are compared once leave the first row in place.
                with use_once:
                    tally(feature, activations())
                with keep:
                    b.store(_I64(-1), held)
                    for slot, activation in zip(row, activations(), strict=True):
                        b.store(activation, slot)
                    end = b.mul(n_factors, _I64(_TILE_SIZE)) if multiply else _I64(0)
                    with v.loop(_TILE_SIZE, end, _TILE_SIZE) as (at, _):
                        for slot, i in zip(row, places, strict=True):
                            terms = (v.load(tile, at, r, i) for r in (pair, tap))
                            b.store(b.fmul(b.load(slot), b.fadd(*terms)), slot)
                    with v.repeat(feature, b.add(feature, n)) as each:
                        tally(each, (b.load(slot) for slot in row))

    # Each width has its own straight-line code, which keeps activations in registers.
    done = b.append_basic_block()
    switch = b.switch(b.add(width, b.zext(v.exceeds(n_factors, 1), _I64)), done)
    for size in range(TILE_STEP * LANES, ROW + 1, TILE_STEP * LANES):
        for multiply in (False, True):
            case = b.append_basic_block()
            switch.add_case(_I64(size + multiply), case)
            b.position_at_end(case)
            sweep(range(0, size, LANES), multiply)
            b.branch(done)
    b.position_at_end(done)


@_step
def _flush(v: _Emitter, *arguments: ir.Value) -> None:
    """Write ``n`` counters, a multiple of LANES, as shares, and reset them."""
    counters, n, group, out, row_at, column, divisors = arguments
    b = v.builder

    def write(counts: ir.Value, lane: int, i: ir.Value) -> None:
        divisor = v.splat(b.load(v.at(divisors, lane)))
        share = b.fdiv(b.sitofp(counts, divisor.type), divisor)
        v.store(share, out, b.load(v.at(row_at, lane)), column, i)

    with v.loop(0, n, LANES) as (i, _):
        square = v.at(counters, b.mul(i, _I64(LANES)))
        lanes = v.transpose([v.load(square, k * LANES) for k in range(LANES)])
        for k in range(LANES):
            v.store(_COUNTS(None), square, k * LANES)
        with b.if_else(b.icmp_signed("==", group, _I64(1))) as (one_case, many_cases):
            with one_case:
                total = lanes[0]
                for counts in lanes[1:]:
                    total = b.add(total, counts)
                write(total, 0, i)
            with many_cases:
                for lane, counts in enumerate(lanes):
                    write(counts, lane, i)


def _count(
    signal: np.ndarray,
    ends: np.ndarray,
    divisors: np.ndarray,
    row_at: np.ndarray,
    group: int,
    start: int,
    stop: int,
    blocks: np.ndarray,
    cells: np.ndarray,
    thresholds: np.ndarray,
    members: np.ndarray,
    multiply: bool,
    tile: np.ndarray,
    counters: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the shares above threshold of some blocks, over ``start <= i < stop``.

    ``signal`` is (groups, channels, ROW + group * time + ROW), with zeros at both
    ends. ``ends``, ``divisors`` and ``row_at`` hold, for each group and lane, the
    case's end in the signal, the count's divisor and the row's offset in ``out``.
    ``blocks`` is rows of ``Plan.block_table``. Nothing is checked here.
    """
    stride = signal.shape[2]
    step = TILE_STEP * LANES
    for g in range(signal.shape[0]):
        source = (signal, g * signal.shape[1] * stride, stride, members)
        lane_ends, lane_divisors, lane_rows = ends[g], divisors[g], row_at[g]
        # The first case of a group is its longest.
        end = min(stop, lane_ends[0])
        for block in range(blocks.shape[0]):
            cell, n_cells = blocks[block, 0], blocks[block, 1]
            column, n_features = blocks[block, 2], blocks[block, 3]
            first, size = blocks[block, 4], blocks[block, 5]
            spacing = blocks[block, 6] * group
            n_factors, n_summed = (size, 1) if multiply else (1, size)
            for at in range(start, end, ROW):
                width = min(ROW, (end - at + step - 1) // step * step)
                for factor in range(n_factors):
                    rows = (tile, factor * _TILE_SIZE)
                    place = (at, width, spacing, lane_ends)
                    _fill_tile((*rows, *source, first + factor, n_summed, *place))
                work = (cells, cell, n_cells, thresholds, column, counters)
                _count_tile((tile, width, n_factors, *work))

            whole = n_features // LANES * LANES
            _flush((counters, whole, group, out, lane_rows, column, lane_divisors))
            for feature in range(whole, n_features):
                total = 0
                for lane in range(LANES):
                    total = counters[feature * LANES + lane] + (
                        total if group == 1 else 0
                    )
                    counters[feature * LANES + lane] = 0
                    share = np.float32(total) / lane_divisors[lane]
                    out[lane_rows[lane] + column + feature] = share


def scratch(precision: str, n_factors: int, n_features: int) -> list[np.ndarray]:
    """Return a zeroed tile and counters, aligned so that no vector spans two lines."""
    buffers = []
    sizes = (n_factors * _TILE_SIZE, n_features * LANES)
    for size, dtype in zip(sizes, (precision, "int32"), strict=True):
        spare = np.zeros(size + 16, dtype)
        skip = -spare.ctypes.data % 64 // spare.itemsize
        buffers.append(spare[skip : skip + size])
    return buffers


@cache
def compiled() -> Callable[..., None]:
    """Return the loop in both precisions, so that no later input waits to compile."""
    signature = (
        "void({0}[:,:,::1], i4[:,::1], f4[:,::1], i8[:,::1], i8, i8, i8, i8[:,::1], "
        "i8[:,::1], {0}[::1], i8[::1], b1, {0}[::1], i4[::1], f4[::1])"
    )
    return compile_now(_count, [signature.format(real) for real in ("f4", "f8")])
