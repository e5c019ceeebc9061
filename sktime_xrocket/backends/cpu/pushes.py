"""Which taps pushed an activation across its threshold.

Where a feature fires in a case and not in a contrast case, or the reverse, some taps'
differences drove the activation that way and the others held it back. Credit moves
from the second kind to the first, so each window's sum stays as it was.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import compile_now
from sktime_xrocket.backends.cpu.credit import (
    CANVAS,
    DILATION,
    FIRST_CELL,
    FIRST_FEATURE,
    MEMBERS,
    N_CELLS,
    N_MEMBERS,
    add_taps,
    block_rows,
    draw,
    fill,
    overlap,
    warped,
)
from sktime_xrocket.backends.cpu.layout import aligned, cell_table, row_stride
from sktime_xrocket.backends.cpu.tiles import (
    FLIP_STEP,
    ROW,
    TILE_SIZE,
    fill_tile,
    flip_tile,
)
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.backends.cpu.views import N_SPARE, Recipes, follow
from sktime_xrocket.core.grid import GOLDEN_RATIO
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import recipe
from sktime_xrocket.progress import progress

#: Comparisons of one block with one contrast case, for each block of the plan.
TRIALS_PER_BLOCK = 0.6
#: Time points of all trials in one call: short enough for Ctrl-C.
CALL_POINTS = 2**22


class Pushes:
    """A fixed sample of trials, each of one block against one contrast case.

    Trying every pair would take dozens of predictions. Blocks get trials in proportion
    to their ``influence`` (features,), and each trial counts for what it stands for.
    """

    def __init__(
        self,
        plan: Plan,
        weights: np.ndarray,
        influence: np.ndarray,
        contrast: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.weights, self.contrast = weights, contrast
        blocks = block_rows(plan)
        chances = np.add.reduceat(influence, blocks[:, FIRST_FEATURE])
        if plan.multiply:
            # In a product, a tap's direction also depends on the other channels.
            chances[blocks[:, N_MEMBERS] > 1] = 0
        n_trials = int(np.ceil(TRIALS_PER_BLOCK * np.count_nonzero(chances)))
        chances *= n_trials / (chances.sum() or 1)
        trials = np.arange(n_trials)
        chosen = chances.cumsum().searchsorted(trials + 0.5)
        self.factors, self.blocks = 1 / chances[chosen], blocks[chosen]
        self.steps, spans = _block_recipes(plan)
        rivals = (trials * GOLDEN_RATIO % 1 * len(contrast[1])).astype(np.int64)
        self.trials = np.column_stack([spans[chosen], rivals])

    def add_to(self, canvas: tuple[np.ndarray, ...], plan: Plan, z: np.ndarray) -> None:
        """Move credit on the maps of standardized, padded cases."""
        order, stride = plan.members.shape[1], row_stride(z.shape[2])
        memory = (
            aligned((4 * order + N_SPARE, stride), z.dtype),
            np.arange(4 * order),
            np.zeros(LANES, np.int32),
            aligned((2 * TILE_SIZE,), z.dtype),
            aligned((TILE_SIZE,), np.float32),
            np.empty((N_TAPS, stride), np.float32),
            np.empty((order, z.shape[2])),
        )
        model = (self.steps, cell_table(plan), plan.schedule.threshold, self.weights)
        loop = _push_loop(plan.precision)
        step = max(1, CALL_POINTS // (len(z) * z.shape[2]))
        with progress("pushes", len(self.trials), "trials") as advance:
            for start in range(0, len(self.trials), step):
                some = slice(start, start + step)
                trials = (self.trials[some], self.blocks[some], self.factors[some])
                loop(z, *self.contrast, *trials, model, memory, canvas)
                advance(len(trials[0]))


def _block_recipes(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps of all views, and each block's range of them."""
    if "block recipes" not in plan.cache:
        stages = plan.schedule.stages
        steps, spans = Recipes.of([recipe(s.view, s.dilation) for s in stages], 0)
        repeats = [len(stage.blocks) for stage in stages]
        plan.cache["block recipes"] = steps, spans[:, :2].repeat(repeats, axis=0)
    steps, spans = plan.cache["block recipes"]
    return steps, spans


@register_jitable
def _find_gains(block: Any, first_row: int, n: int, model: Any, memory: Any) -> None:
    """Compare the case's activations with its rival's, a tile at a time."""
    rows, positions, ends, tiles, sums, gains, differences = memory
    stride, size, dilation = rows.shape[1], block[N_MEMBERS], block[DILATION]
    for at in range(0, n, ROW):
        width = min(ROW, (n - at + FLIP_STEP - 1) // FLIP_STEP * FLIP_STEP)
        for side in range(2):
            source = (rows, 0, stride, positions, first_row + side * len(differences))
            where = (at, width, dilation, ends, 0)
            fill_tile((tiles, side * TILE_SIZE, *source, size, *where))
        cells = (model[1], block[FIRST_CELL], block[N_CELLS])
        features = (model[2], model[3], block[FIRST_FEATURE])
        flip_tile((gains, at, stride, sums, tiles, width, *cells, *features))


@register_jitable
def _add_products(total: np.ndarray, gains: np.ndarray, values: np.ndarray) -> None:
    for t in range(len(total)):
        total[t] += gains[t] * values[t]


@register_jitable
def _move_credit(
    block: Any, factor: float, memory: Any, canvas: Any, case: int
) -> None:
    """Give each tap its difference times its gain, less its share of their sum."""
    gains, differences = memory[5], memory[6]
    n, spare, dilation = canvas[0][case], canvas[3], block[DILATION]
    scale, net, credit, owed = spare[0, :n], spare[1, :n], spare[2, :n], spare[3, :n]
    earned = spare[4, :n]
    for row in range(5):
        fill(spare[row, :n], 0.0)
    for member in range(block[N_MEMBERS]):
        own = differences[member]
        for t in range(n):
            credit[t] = abs(own[t])
        add_taps(scale, credit, dilation)
        for tap in range(N_TAPS):
            offset = (tap - CENTER) * dilation
            low, high = overlap(n, offset)
            _add_products(net[low:high], gains[tap, low:], own[low + offset :])
    for t in range(n):
        inverse = 1 / scale[t] if scale[t] > 1e-290 else 0.0
        scale[t] = inverse * (factor / n)
        net[t] = net[t] * inverse * scale[t]
    add_taps(owed, net, dilation)
    for tap in range(N_TAPS):
        offset = (tap - CENTER) * dilation
        low, high = overlap(n, offset)
        _add_products(
            earned[low + offset : high + offset], gains[tap, low:], scale[low:]
        )
    for member in range(block[N_MEMBERS]):
        own = differences[member]
        for t in range(n):
            credit[t] = own[t] * earned[t] - abs(own[t]) * owed[t]
        draw(credit, block, canvas, case, block[MEMBERS + member])


def _push(
    z: np.ndarray,
    rivals: np.ndarray,
    rival_lengths: np.ndarray,
    trials: np.ndarray,
    blocks: np.ndarray,
    factors: np.ndarray,
    model: Any,
    memory: Any,
    canvas: Any,
) -> None:
    """Run trials: rows of a recipe's first and last step, and a contrast case.

    ``rows`` holds the block's channels of the case and of its rival, then their views.
    """
    rows, ends, differences = memory[0], memory[2], memory[6]
    order = len(differences)
    for case in range(len(z)):
        n = canvas[0][case]
        for lane in range(LANES):
            ends[lane] = n
        for i in range(len(trials)):
            block, first, last, rival = (
                blocks[i],
                trials[i, 0],
                trials[i, 1],
                trials[i, 2],
            )
            seen, n_rival = 2 * order * (first < last), rival_lengths[rival]
            for member in range(block[N_MEMBERS]):
                channel = block[MEMBERS + member]
                own, other = rows[member, ROW:], rows[order + member, ROW:]
                given, against = z[case, channel], rivals[rival, channel]
                for t in range(len(given)):
                    own[t], other[t] = given[t], 0
                if n == n_rival:
                    for t in range(n):
                        other[t] = against[t]
                else:
                    for t in range(n):
                        other[t] = against[warped(t, n_rival, n, 0)]
                for row in range(member, 2 * order, order):
                    follow(rows, row, seen + row, ends, 1, model[0][first:last])
                own, other = (
                    rows[seen + member, ROW:],
                    rows[seen + order + member, ROW:],
                )
                difference = differences[member]
                for t in range(n):
                    difference[t] = own[t] - other[t]
            _find_gains(block, seen, n, model, memory)
            _move_credit(block, factors[i], memory, canvas, case)


@cache
def _push_loop(precision: str) -> Callable[..., None]:
    """Return ``_push``, compiled in one precision, as each takes seconds."""
    cases = "{0}[:,:,::1], f8[:,:,::1], i8[::1]"
    trials = "i8[:,::1], i8[:,::1], f8[::1]"
    model = "Tuple((i8[:,::1], i8[:,::1], {0}[::1], f4[::1]))"
    memory = (
        "Tuple(({0}[:,::1], i8[::1], i4[::1], {0}[::1], f4[::1], f4[:,::1], f8[:,::1]))"
    )
    signature = f"void({cases}, {trials}, {model}, {memory}, {CANVAS})"
    return compile_now(_push, [signature.format(precision)])
