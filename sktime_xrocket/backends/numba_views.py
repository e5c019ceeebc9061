"""The compiled loop that follows the views' recipes. Nothing is checked here."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from sktime_xrocket.backends.compiling import in_both_precisions
from sktime_xrocket.backends.numba_tiles import ROW, inside_row, real_lanes
from sktime_xrocket.backends.vector_ir import I32, I64, LANES, Emitter, step
from sktime_xrocket.core.views import Action, Slot, Step

N_SPARE = len(Slot) - Slot.BASE
#: Values that each step advances by before the next one follows, within the L1 cache.
STRETCH = 16 * ROW


class Recipes(NamedTuple):
    """Rows of steps, and for each recipe its first and last row and its place."""

    steps: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, recipes: Sequence[Sequence[Step]], places: Sequence[int]) -> "Recipes":
        """Lay out recipes whose results go to these places of the signal."""
        rows = [step for steps in recipes for step in steps]
        edges = np.cumsum([0, *map(len, recipes)])
        spans = np.column_stack([edges[:-1], edges[1:], places])
        steps = np.array(rows, np.int64).reshape(-1, len(Step._fields))
        return cls(steps, spans[edges[:-1] < edges[1:]])


@step
def _run_step(v: Emitter, *arguments: ir.Value) -> None:
    """Run one step on whole tiles, from ``start`` to ``stop``."""
    memory, target, first, second, action, offset, width = arguments[:7]
    start, stop, stride, ends = arguments[7:]
    b = v.builder
    real, lane_ends = memory.type.pointee, v.load(ends)
    zero = ir.VectorType(real, LANES)(None)
    double = ir.DoubleType()
    factor = v.splat(b.fptrunc(b.fdiv(double(1), b.sitofp(width, double)), real))

    def compute(kind: Action, one: Any, other: Any, position: Any) -> ir.Value:
        if kind == Action.ADD:
            return b.fadd(one, other)
        if kind == Action.ABS:
            return b.select(b.fcmp_ordered("<", one, zero), b.fneg(one), one)
        kept = real_lanes(v, position, lane_ends)
        if kind == Action.MEAN:
            return b.select(kept, b.fmul(one, factor), zero)
        leading = real_lanes(v, position, v.splat(b.trunc(b.neg(offset), I32)))
        return b.select(b.and_(kept, b.not_(leading)), b.fsub(one, other), zero)

    for kind in Action:
        with (
            b.if_then(b.icmp_signed("==", action, I64(int(kind)))),
            v.repeat(start, stop, ROW) as at,
        ):
            shifted = inside_row(v, b.add(at, offset), stride)
            for i in range(0, ROW, LANES):
                one = v.load(memory, first, at, ROW + i)
                other = v.load(memory, second, shifted, i)
                result = compute(kind, one, other, b.add(at, I64(i)))
                v.store(result, memory, target, at, ROW + i)


def _follow(
    memory: np.ndarray,
    n_channels: int,
    ends: np.ndarray,
    group: int,
    steps: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Make views in ``memory``: the signal's rows, then ``N_SPARE`` more.

    The steps move through time together, each as far behind the one before as their
    offsets demand. So a long series passes through the cache once, not once a step.
    """
    stride = memory.shape[1]
    size, spare = stride - 2 * ROW, len(memory) - N_SPARE
    for g in range(len(ends)):
        for span in range(len(spans)):
            for channel in range(n_channels):
                z = g * (spare // len(ends)) + channel
                view = z + spans[span, 2] * n_channels
                rows = (z, view, spare, spare + 1, spare + 2)
                front = stop = 0
                while stop < size:
                    front += STRETCH
                    end, behind = front, 0
                    for s in range(spans[span, 0], spans[span, 1]):
                        offset = steps[s, 4] * group
                        end -= (max(offset, 0) + behind + ROW - 1) // ROW * ROW
                        behind = max(-offset, 0)
                        start, stop = max(end - STRETCH, 0), min(end, size)
                        if start < stop:
                            places = (
                                rows[steps[s, 1]] * stride,
                                rows[steps[s, 2]] * stride,
                                rows[steps[s, 3]] * stride,
                            )
                            what = (steps[s, 0], offset, steps[s, 5])
                            where = (start, stop, stride, ends[g])
                            _run_step((memory, *places, *what, *where))


@cache
def view_loop() -> Callable[..., None]:
    """Return ``_follow``, compiled."""
    arguments = "{0}[:,::1], i8, i4[:,::1], i8, i8[:,::1], i8[:,::1]"
    return in_both_precisions(_follow, arguments)
