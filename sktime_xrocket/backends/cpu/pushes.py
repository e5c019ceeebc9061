"""Which taps pushed an activation across its threshold.

Where a feature fires in a case and not in a contrast case, or the reverse, some taps'
differences drove the activation that way and the others held it back. Credit moves
from the second kind to the first, so each window's sum stays as it was.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import (
    Cells,
    Doubles,
    Doubles2,
    Doubles3,
    Longs,
    Reals,
    Reals2,
    Reals3,
    Singles,
    Singles2,
    compiled,
)
from sktime_xrocket.backends.cpu.credit import (
    SPARE_ROWS,
    Canvas,
    add_taps,
    draw,
    fill,
    n_pooled,
    overlap,
)
from sktime_xrocket.backends.cpu.kernel import work_of
from sktime_xrocket.backends.cpu.layout import aligned, new_lanes, row_stride
from sktime_xrocket.backends.cpu.tiles import (
    FLIP_STEP,
    ROW,
    TILE_SIZE,
    Lanes,
    Members,
    fill_tile,
    flip_tile,
)
from sktime_xrocket.backends.cpu.tracks import Tracks, tracks_of, warped
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.backends.cpu.views import N_SPARE, Recipes, follow, lay_out
from sktime_xrocket.core.family import golden
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import recipe
from sktime_xrocket.progress import progress

#: Comparisons of one track with one contrast case, for each track of shapes.
TRIALS_PER_TRACK = 0.6
#: Time points of all trials in one call: short enough for Ctrl-C.
CALL_POINTS = 2**22


class Trials(NamedTuple):
    """For each trial: a track, its stage, a contrast case, and what it counts for."""

    tracks: Tracks
    stages: Longs
    rivals: Longs
    factors: Doubles


class Rivals(NamedTuple):
    """Standardized, padded contrast cases."""

    z: Doubles3
    lengths: Longs


class _Model(NamedTuple):
    recipes: Recipes
    cells: Cells
    thresholds: Reals
    signs: Reals
    weights: Singles


class _Memory(NamedTuple):
    """``rows`` holds a track's channels in a case and its rival, then their views."""

    rows: Reals2
    row_numbers: Longs
    lanes: Lanes
    tiles: Reals
    sums: Singles
    gains: Singles2
    differences: Doubles2


class Pushes:
    """A fixed sample of trials, each of one track against one contrast case.

    Trying every pair would take dozens of predictions. Tracks get trials in proportion
    to their ``influence`` (features,), and each trial counts for what it stands for.
    """

    def __init__(
        self, plan: Plan, weights: np.ndarray, influence: np.ndarray, rivals: Rivals
    ) -> None:
        self.weights, self.rivals = weights, rivals
        tracks = tracks_of(plan)
        chances = np.add.reduceat(influence, tracks["first_feature"])
        # A level has one tap, so there is nothing to move.
        chances[tracks["kind"] != Kind.SHAPE] = 0
        if plan.multiply:
            # In a product, a tap's direction also depends on the other channels.
            chances[tracks["n_members"] > 1] = 0
        n_trials = int(np.ceil(TRIALS_PER_TRACK * np.count_nonzero(chances)))
        chances *= n_trials / (chances.sum() or 1)
        each = np.arange(n_trials)
        chosen = chances.cumsum().searchsorted(each + 0.5)
        stops = [stage.blocks.stop for stage in plan.schedule.stages]
        self.trials = Trials(
            tracks=tracks[chosen],
            stages=np.searchsorted(stops, tracks["first_block"][chosen], "right"),
            rivals=(golden(each) * len(rivals.lengths)).astype(np.int64),
            factors=1 / chances[chosen],
        )

    def add_to(self, canvas: Canvas, plan: Plan, z: np.ndarray) -> None:
        """Move credit on the maps of standardized, padded cases."""
        order, stride = plan.members.shape[1], row_stride(z.shape[2])
        memory = _Memory(
            rows=aligned((4 * order + N_SPARE, stride), z.dtype),
            row_numbers=np.arange(4 * order),
            lanes=new_lanes(),
            tiles=aligned((2 * TILE_SIZE,), z.dtype),
            sums=aligned((TILE_SIZE,), np.float32),
            gains=np.empty((N_TAPS, stride), np.float32),
            differences=np.empty((order, z.shape[2])),
        )
        model = _Model(
            recipes=plan.derive(_stage_recipes),
            cells=plan.schedule.cells,
            thresholds=plan.schedule.threshold,
            signs=plan.signs.astype(z.dtype).ravel(),
            weights=self.weights,
        )
        # One precision at a time, as each takes seconds.
        loop, n_trials = compiled(_push, (plan.precision,)), len(self.trials.tracks)
        step = max(1, CALL_POINTS // (len(z) * z.shape[2]))
        with progress("pushes", n_trials, "trials") as advance:
            for start in range(0, n_trials, step):
                some = Trials(*(column[start : start + step] for column in self.trials))
                loop(z, self.rivals, some, model, memory, canvas)
                advance(len(some.tracks))


def _stage_recipes(plan: Plan) -> Recipes:
    return lay_out([recipe(s.view, s.dilation) for s in plan.schedule.stages])


@register_jitable
def _find_gains(
    track: Any, first_row: int, n: int, model: _Model, memory: _Memory
) -> None:
    """Compare the case's activations with its rival's, a tile at a time."""
    lanes, stride, order = memory.lanes, memory.rows.shape[1], len(memory.differences)
    for lane in range(LANES):
        lanes.first[lane], lanes.stop[lane] = track.before, n - track.after
    for at in range(track.before, n - track.after, ROW):
        left = n - track.after - at
        width = min(ROW, (left + FLIP_STEP - 1) // FLIP_STEP * FLIP_STEP)
        for side in range(2):
            rows = memory.row_numbers[first_row + side * order :]
            fill_tile(
                memory.tiles[side * TILE_SIZE :],
                Members(memory.rows, stride, rows, model.signs[track.first_member :]),
                lanes,
                first_member=0,
                n_members=track.n_members,
                start=at,
                width=width,
                spacing=track.dilation,
            )
        flip_tile(
            gains=memory.gains[0, at:],
            stride=stride,
            sums=memory.sums,
            tiles=memory.tiles,
            work=work_of(model, track),
            weights=model.weights[track.first_feature :],
            width=width,
        )


@register_jitable
def _add_products(total: np.ndarray, gains: np.ndarray, values: np.ndarray) -> None:
    for t in range(len(total)):
        total[t] += gains[t] * values[t]


@register_jitable
def _pooled_overlap(track: Any, n: int, offset: int) -> tuple[int, int]:
    """Return the range of pooled ``t`` where ``t + offset`` is inside the case."""
    low, high = overlap(n, offset)
    return max(low, track.before), min(high, n - track.after)


@register_jitable
def _move_credit(
    track: Any, factor: float, memory: _Memory, canvas: Canvas, case: int
) -> None:
    """Give each tap its difference times its gain, less its share of their sum.

    ``scale`` is one over the size of all differences that an activation reads, and
    ``net`` is their sum with the gains. A point has ``earned`` the gains of the
    activations that read it, and ``owed`` their nets. Over all points the two cancel.
    """
    gains, differences = memory.gains, memory.differences
    n, spare = canvas.lengths[case], canvas.spare
    scale, net, credit, owed = spare[0, :n], spare[1, :n], spare[2, :n], spare[3, :n]
    earned = spare[4, :n]
    for row in range(SPARE_ROWS):
        fill(spare[row, :n], 0.0)
    for member in range(track.n_members):
        own = differences[member]
        for t in range(n):
            credit[t] = abs(own[t])
        add_taps(scale, credit, track)
        for tap in range(N_TAPS):
            offset = (tap - CENTER) * track.dilation
            low, high = _pooled_overlap(track, n, offset)
            _add_products(net[low:high], gains[tap, low:], own[low + offset :])
    for t in range(n):
        inverse = 1 / scale[t] if scale[t] > 1e-290 else 0.0
        scale[t] = inverse * factor
        net[t] = net[t] * inverse * scale[t]
    add_taps(owed, net, track)
    for tap in range(N_TAPS):
        offset = (tap - CENTER) * track.dilation
        low, high = _pooled_overlap(track, n, offset)
        _add_products(
            earned[low + offset : high + offset], gains[tap, low:], scale[low:]
        )
    for member in range(track.n_members):
        own = differences[member]
        for t in range(n):
            credit[t] = own[t] * earned[t] - abs(own[t]) * owed[t]
        draw(credit, track, canvas, case, canvas.members[track.combination, member])


def _push(
    z: Reals3,
    rivals: Rivals,
    trials: Trials,
    model: _Model,
    memory: _Memory,
    canvas: Canvas,
) -> None:
    """Run each trial on each case.

    It copies the track's channels of the case and of the rival, which is stretched to
    the same length, and makes both views. ``_find_gains`` then finds the features that
    fire in only one of them, and ``_move_credit`` settles up.
    """
    rows, ends, order = memory.rows, memory.lanes.size, len(memory.differences)
    for case in range(len(z)):
        n = canvas.lengths[case]
        for lane in range(LANES):
            ends[lane] = n
        for i in range(len(trials.tracks)):
            track, rival = trials.tracks[i], trials.rivals[i]
            size, n_rival = n_pooled(track, canvas, case), rivals.lengths[rival]
            if size == 0:
                continue
            edges = model.recipes.edges[trials.stages[i] :]
            steps = model.recipes.steps[edges[0] : edges[1]]
            seen = 2 * order * (len(steps) > 0)
            for member in range(track.n_members):
                channel = canvas.members[track.combination, member]
                own, other = rows[member, ROW:], rows[order + member, ROW:]
                given, against = z[case, channel], rivals.z[rival, channel]
                for t in range(len(given)):
                    own[t], other[t] = given[t], 0
                if n == n_rival:
                    for t in range(n):
                        other[t] = against[t]
                else:
                    for t in range(n):
                        other[t] = against[warped(t, n_rival, n, 0)]
                for row in range(member, 2 * order, order):
                    follow(rows, row, seen + row, ends, 1, steps)
                own = rows[seen + member, ROW:]
                other = rows[seen + order + member, ROW:]
                difference = memory.differences[member]
                sign = model.signs[track.first_member + member]
                for t in range(n):
                    difference[t] = sign * (own[t] - other[t])
            _find_gains(track, seen, n, model, memory)
            _move_credit(track, trials.factors[i] / size, memory, canvas, case)
