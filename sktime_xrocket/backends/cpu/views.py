"""The compiled loop that follows the views' recipes. Nothing is checked here."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import in_both_precisions
from sktime_xrocket.backends.cpu.tiles import ROW, inside_row, real_lanes
from sktime_xrocket.backends.cpu.vector_ir import I32, I64, LANES, Emitter, step
from sktime_xrocket.core.views import Action, Slot, Step

N_SPARE = len(Slot) - Slot.BASE
#: Values that each step advances by before the next one follows, within the L1 cache.
STRETCH = 16 * ROW


class Recipes(NamedTuple):
    """Rows of steps, and for each recipe its first and last row and its place."""

    steps: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, recipes: Sequence[Sequence[Step]], places: Any) -> "Recipes":
        """Lay out recipes whose results go to these places of the signal."""
        rows = [step for steps in recipes for step in steps]
        edges = np.cumsum([0, *map(len, recipes)])
        spans = np.column_stack(
            [edges[:-1], edges[1:], np.resize(places, len(recipes))]
        )
        steps = np.array(rows, np.int64).reshape(-1, len(Step._fields))
        return cls(steps, spans)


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


@register_jitable
def follow(
    memory: np.ndarray, z: int, view: int, ends: np.ndarray, group: int, steps: Any
) -> None:
    """Make row ``view`` of ``memory`` from row ``z``. The last rows are spare.

    The steps move through time together, each as far behind the one before as their
    offsets demand. So a long series passes through the cache once, not once a step.
    """
    stride, spare = memory.shape[1], len(memory) - N_SPARE
    rows, size = (z, view, spare, spare + 1, spare + 2), stride - 2 * ROW
    front = stop = 0
    while len(steps) and stop < size:
        front += STRETCH
        end, behind = front, 0
        for i in range(len(steps)):
            offset = steps[i, 4] * group
            end -= (max(offset, 0) + behind + ROW - 1) // ROW * ROW
            behind = max(-offset, 0)
            start, stop = max(end - STRETCH, 0), min(end, size)
            if start < stop:
                target, first = rows[steps[i, 1]] * stride, rows[steps[i, 2]] * stride
                places = (target, first, rows[steps[i, 3]] * stride)
                what = (steps[i, 0], offset, steps[i, 5])
                _run_step((memory, *places, *what, start, stop, stride, ends))


def _make_views(
    memory: np.ndarray,
    n_channels: int,
    ends: np.ndarray,
    group: int,
    steps: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Follow recipes on each group and channel of a signal, whose rows come first."""
    n_rows = (len(memory) - N_SPARE) // len(ends)
    for g in range(len(ends)):
        for i in range(len(spans)):
            own = steps[spans[i, 0] : spans[i, 1]]
            for z in range(g * n_rows, g * n_rows + n_channels):
                follow(memory, z, z + spans[i, 2] * n_channels, ends[g], group, own)


@cache
def view_loop() -> Callable[..., None]:
    """Return ``_make_views``, compiled."""
    arguments = "{0}[:,::1], i8, i4[:,::1], i8, i8[:,::1], i8[:,::1]"
    return in_both_precisions(_make_views, arguments)
