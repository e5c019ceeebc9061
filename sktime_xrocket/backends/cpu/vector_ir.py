"""Explicit vector code for numba, as LLVM IR that compiles for any processor."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

# numba keys its cache by these too, so cached code always has the lanes found here.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
#: AVX-512 from Ice Lake and Zen 4 on. Earlier processors slow their clock for it.
WIDE = {"+avx512vbmi2", "+avx512vpopcntdq"} <= set(_FEATURES)
LANES = 16 if WIDE else 8
RUNS = [1 << bit for bit in range(LANES.bit_length() - 1)]
I32, I64, F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
COUNTS = ir.VectorType(I32, LANES)


class Emitter:
    """Shorthand for vector IR."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def at(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        for offset in offsets:
            index = I64(offset) if isinstance(offset, int) else offset
            pointer = self.builder.gep(pointer, [index], inbounds=True)
        return pointer

    def _as_vector(self, pointer: ir.Value) -> ir.Value:
        vector = ir.VectorType(pointer.type.pointee, LANES)
        return self.builder.bitcast(pointer, vector.as_pointer())

    def load(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        return self.builder.load(self._as_vector(self.at(pointer, *offsets)), align=4)

    def store(self, value: ir.Value, pointer: ir.Value, *offsets: Any) -> None:
        self.builder.store(value, self._as_vector(self.at(pointer, *offsets)), align=4)

    def store_first(
        self, most: int, n: ir.Value, value: ir.Value, pointer: ir.Value
    ) -> None:
        """Store only the first ``n`` lanes, which are at most ``most``."""
        b, lanes = self.builder, ir.VectorType(I32, most)(list(range(most)))
        value, limit = (
            b.shuffle_vector(x, x, lanes) for x in (value, self.splat(b.trunc(n, I32)))
        )
        pointer = b.bitcast(pointer, value.type.as_pointer())
        arguments = [value, pointer, I32(4), b.icmp_signed("<", lanes, limit)]
        kind = ir.FunctionType(ir.VoidType(), [a.type for a in arguments])
        name = f"llvm.masked.store.v{most}f32.p0"
        b.call(cgutils.get_or_insert_function(b.module, kind, name), arguments)

    def record(self, table: ir.Value, dtype: np.dtype, row: ir.Value) -> Any:
        """Return a row of a table of integers, with its fields as int64 attributes."""
        b, names = self.builder, dtype.names or ()
        field = ir.IntType(8 * dtype[0].itemsize)
        start = b.bitcast(self.at(table, row), field.as_pointer())
        values = (b.sext(b.load(self.at(start, i)), I64) for i in range(len(names)))
        return SimpleNamespace(**dict(zip(names, values, strict=True)))

    def shuffle(self, a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(a, b, COUNTS(list(lanes)))

    def splat(self, scalar: ir.Value) -> ir.Value:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        single = self.builder.insert_element(empty, scalar, I32(0))
        return self.shuffle(single, empty, [0] * LANES)

    def variable(self, value: ir.Value) -> ir.Value:
        slot = cgutils.alloca_once(self.builder, value.type)
        self.builder.store(value, slot)
        return slot

    def loop(self, start: Any, stop: ir.Value, step: int) -> Any:
        start = I64(start) if isinstance(start, int) else start
        return cgutils.for_range_slice(self.builder, start, stop, I64(step))

    @contextmanager
    def repeat(self, start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[Any]:
        """Emit a loop that runs at least once and that LLVM does not unroll."""
        b = self.builder
        index = self.variable(start)
        body, after = b.append_basic_block(), b.append_basic_block()
        b.branch(body)
        b.position_at_end(body)
        yield b.load(index)
        b.store(b.add(b.load(index), I64(step)), index)
        branch = b.cbranch(b.icmp_signed("<", b.load(index), stop), body, after)
        hint = b.module.add_metadata(["llvm.loop.unroll.disable"])
        loop = b.module.add_metadata([f"loop{len(b.module.metadata)}", hint])
        # LLVM recognizes a loop's hints by a first entry that is the node itself.
        loop.operands = (loop, hint)
        branch.set_metadata("llvm.loop", loop)
        b.position_at_end(after)

    def exceeds(self, value: ir.Value, bound: int) -> ir.Value:
        return self.builder.icmp_signed(">", value, I64(bound))

    def count_above(
        self, counts: ir.Value, values: Iterable[ir.Value], limit: ir.Value
    ) -> ir.Value:
        """Return ``counts`` plus how many of up to 32 vectors are above the limit.

        No value may be NaN, and the limit may not be a negative zero.
        """
        b = self.builder
        if not WIDE:
            masks = (b.fcmp_ordered(">", value, limit) for value in values)
            return reduce(b.sub, (b.sext(mask, COUNTS) for mask in masks), counts)
        # AVX-512 compares into mask registers, which is slower than collecting signs.
        bits = ir.VectorType(I32 if limit.type.element == F32 else I64, LANES)
        signs, one = bits(None), bits([1] * LANES)
        for value in values:
            gap = b.bitcast(b.fsub(limit, value), bits)
            signs = self._call("fshl", signs, gap, one)
        return b.add(counts, b.trunc(self._call("ctpop", signs), COUNTS))

    def add_where(self, mask: ir.Value, total: ir.Value, value: ir.Value) -> ir.Value:
        """Return ``total``, plus ``value`` in the lanes of the mask."""
        b = self.builder
        if WIDE:
            return b.select(mask, b.fadd(total, value), total)
        return b.fadd(total, b.select(mask, value, value.type(None)))

    def _call(self, name: str, *arguments: ir.Value) -> ir.Value:
        """Call an LLVM intrinsic whose arguments and result are of one vector type."""
        vector = arguments[0].type
        kind = ir.FunctionType(vector, [vector] * len(arguments))
        name = f"llvm.{name}.v{LANES}{vector.element}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def _exchange(self, a: ir.Value, b: ir.Value, size: int) -> list[ir.Value]:
        """Swap the odd runs of ``size`` lanes in ``a`` for the even ones in ``b``."""
        first = [i if not i & size else LANES + i - size for i in range(LANES)]
        return [self.shuffle(a, b, [i + by for i in first]) for by in (0, size)]

    def transpose(self, rows: list[ir.Value]) -> list[ir.Value]:
        rows = list(rows)
        for size, i in product(RUNS, range(LANES)):
            if not i & size:
                rows[i], rows[i + size] = self._exchange(rows[i], rows[i + size], size)
        return rows

    def row_sums(self, rows: list[ir.Value]) -> ir.Value:
        for size in RUNS:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [self.builder.add(*self._exchange(*pair, size)) for pair in pairs]
        return rows[0]


def _unpack(context: Any, builder: Any, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return kind.instance_class(*(_unpack(context, builder, *f) for f in fields))
    return context.cast(builder, value, kind, types.int64)


def step(emit: Callable[..., None]) -> Any:
    """Make IR callable from numba, with the arguments that follow its ``Emitter``.

    Arrays arrive as pointers, named tuples field by field, and all else as int64.
    """
    _, *parameters = inspect.signature(emit).parameters.values()
    signature = inspect.Signature(parameters)

    def typer(typing_context: Any, *positional: Any, **named: Any) -> Any:
        kinds = signature.bind(*positional, **named).args

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            pairs = zip(kinds, values, strict=True)
            emit(Emitter(builder), *(_unpack(context, builder, *p) for p in pairs))
            return context.get_dummy_value()

        return types.void(*kinds), generate

    typer.__name__ = emit.__name__
    # numba reads the names of the arguments from this, after its own first one.
    typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
    return intrinsic(typer)
