"""Explicit vector code for numba, as LLVM IR that compiles for any processor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
I32, I64 = ir.IntType(32), ir.IntType(64)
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
        return cgutils.for_range_slice(self.builder, I64(start), stop, I64(step))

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


def step(emit: Callable[..., None]) -> Any:
    """Make IR callable from numba, with its arguments in one tuple.

    Arrays arrive as pointers, all else as int64.
    """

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
            emit(Emitter(builder), *unpacked)
            return context.get_dummy_value()

        return types.void(arguments), generate

    typer.__name__ = emit.__name__
    return intrinsic(typer)
