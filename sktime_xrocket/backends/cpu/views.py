"""The compiled loop that follows the views' recipes. Nothing is checked here."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import Ints2, Longs, Reals2
from sktime_xrocket.backends.cpu.tiles import ROW, inside_row, lanes_before
from sktime_xrocket.backends.cpu.vector_ir import I32, I64, LANES, Emitter, step
from sktime_xrocket.core.schedule import record_type
from sktime_xrocket.core.views import Action, Slot, Step

N_SPARE = len(Slot) - Slot.BASE
#: Values that each step advances by before the next one follows, within the L1 cache.
STRETCH = 16 * ROW

STEP = record_type(np.int64, *Step._fields)
Steps = Annotated[np.ndarray, STEP, 1]


class Recipes(NamedTuple):
    """The steps of several views. Recipe ``i`` has those from ``edges[i]`` on."""

    steps: Steps
    edges: Longs


def lay_out(recipes: Sequence[Sequence[Step]]) -> Recipes:
    """Return recipes as the compiled loops read them."""
    steps = np.array([tuple(step) for steps in recipes for step in steps], STEP)
    return Recipes(steps, np.cumsum([0, *map(len, recipes)]))


@step
def _run_step(
    v: Emitter,
    memory: ir.Value,
    stride: ir.Value,
    ends: ir.Value,
    target: ir.Value,
    first: ir.Value,
    second: ir.Value,
    action: ir.Value,
    offset: ir.Value,
    width: ir.Value,
    start: ir.Value,
    stop: ir.Value,
) -> None:
    """Run one step on whole tiles of three rows, from ``start`` to ``stop``."""
    b = v.builder
    target, first, second = (b.mul(row, stride) for row in (target, first, second))
    real, lane_ends = memory.type.pointee, v.load(ends)
    zero = ir.VectorType(real, LANES)(None)
    double = ir.DoubleType()
    factor = v.splat(b.fptrunc(b.fdiv(double(1), b.sitofp(width, double)), real))

    def compute(kind: Action, one: Any, other: Any, position: Any) -> ir.Value:
        if kind == Action.ADD:
            return b.fadd(one, other)
        if kind == Action.ABS:
            return b.select(b.fcmp_ordered("<", one, zero), b.fneg(one), one)
        kept = lanes_before(v, position, lane_ends)
        if kind == Action.MEAN:
            return b.select(kept, b.fmul(one, factor), zero)
        leading = lanes_before(v, position, v.splat(b.trunc(b.neg(offset), I32)))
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
    row_of, size = (z, view, spare, spare + 1, spare + 2), stride - 2 * ROW
    front = stop = 0
    while len(steps) and stop < size:
        front += STRETCH
        end, behind = front, 0
        for i in range(len(steps)):
            own = steps[i]
            offset = own.offset * group
            end -= (max(offset, 0) + behind + ROW - 1) // ROW * ROW
            behind = max(-offset, 0)
            start, stop = max(end - STRETCH, 0), min(end, size)
            if start < stop:
                _run_step(
                    memory,
                    stride,
                    ends,
                    target=row_of[own.target],
                    first=row_of[own.first],
                    second=row_of[own.second],
                    action=own.action,
                    offset=offset,
                    width=own.width,
                    start=start,
                    stop=stop,
                )


def make_views(
    memory: Reals2,
    n_channels: int,
    ends: Ints2,
    group: int,
    recipes: Recipes,
    places: Longs,
) -> None:
    """Follow recipes on each group and channel of a signal, whose rows come first."""
    n_rows = (len(memory) - N_SPARE) // len(ends)
    for g in range(len(ends)):
        for i in range(len(places)):
            steps = recipes.steps[recipes.edges[i] : recipes.edges[i + 1]]
            for z in range(g * n_rows, g * n_rows + n_channels):
                follow(memory, z, z + places[i] * n_channels, ends[g], group, steps)
