"""A score as terms over time, in rows that each read the same points.

A *track* is one block of shapes, or all levels and means of one view of one channel.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import Longs, Reals3, compiled
from sktime_xrocket.backends.cpu.layout import Layout
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.kernels import CENTER
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import BLOCK, record_type, runs, table
from sktime_xrocket.core.views import reach

#: The first block's columns, with the features of all. ``side_taps`` is the number of
#: taps on each side of the centre, ``edge`` how far they overhang a case's ends, and
#: the last three are the view's ``Reach``.
TRACK = record_type(
    np.int64,
    *BLOCK.names or (),
    *("first_block", "side_taps", "edge", "view_before", "view_after", "ends_only"),
)
Tracks = Annotated[np.ndarray, TRACK, 1]
#: Terms that are held at a time.
HELD_TERMS = 2**16


def _tracks(plan: Plan) -> np.ndarray:
    blocks = plan.schedule.blocks
    is_shape = blocks["kind"] == Kind.SHAPE
    keys = [blocks[name] for name in ("view", "dilation", "combination")]
    starts = runs(*keys, is_shape)[:-1]
    columns = {name: blocks[name][starts] for name in BLOCK.names or ()}
    columns["n_features"] = np.add.reduceat(blocks["n_features"], starts)
    own, side_taps = (
        reach(columns["view"], columns["dilation"]),
        CENTER * is_shape[starts],
    )
    return table(
        TRACK,
        **columns,
        first_block=starts,
        side_taps=side_taps,
        edge=side_taps * columns["dilation"] * (plan.padding == "zero"),
        view_before=own.before,
        view_after=own.after,
        ends_only=own.ends_only,
    )


def tracks_of(plan: Plan) -> np.ndarray:
    """Return a plan's tracks, in the order of its schedule."""
    return plan.derive(_tracks)


def terms(
    plan: Plan, batch: Batch, weights: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield some tracks at a time, with their terms as float32 (cases, tracks, time).

    ``weights`` is float32, in the schedule's order. The longest case comes first.
    """
    layout, n_blocks = Layout(plan, batch), len(plan.schedule.blocks)
    edges = np.append(tracks_of(plan)["first_block"], n_blocks)
    step = max(1, HELD_TERMS // (len(batch.z) * batch.z.shape[2]))
    for ready in layout.rounds():
        first, last = edges.searchsorted([ready.start, ready.stop]).tolist()
        for start in range(first, last, step):
            stop = min(start + step, last)
            rows = np.arange(stop - start).repeat(np.diff(edges[start : stop + 1]))
            blocks = range(edges[start], edges[stop])
            yield slice(start, stop), layout.weigh(blocks, weights, rows)


@register_jitable
def warped(t: int, old: int, new: int, edge: int) -> np.uint64:
    """Return the point of a row that ``t`` reads once the row is stretched.

    The ``edge`` points at each end, which the padding shapes, keep their places.
    """
    kept = min(edge, (min(old, new) - 1) // 2)
    middle = min(max((t - kept + 0.5) * (1 / (new - 2 * kept)), 0.0), 1.0)
    return np.uint64(min(int(t + 0.5 + (old - new) * middle), old - 1))


def _add_stretched(
    total: Reals3,
    new: Longs,
    rows: Reals3,
    old: Longs,
    factor: float,
    tracks: Tracks,
    keep_sum: bool,
) -> None:
    for case in range(max(len(total), len(rows))):
        i, k = case % len(total), case % len(rows)
        for row in range(len(tracks)):
            track = tracks[row]
            n_new = new[i] - track.before - track.after
            n_old = old[k] - track.before - track.after
            if min(n_new, n_old) <= 0:
                continue
            target, source = total[i, row, track.before :], rows[k, row, track.before :]
            own = total.dtype.type(factor * n_old / n_new if keep_sum else factor)
            if n_new == n_old:
                for t in range(n_new):
                    target[t] += own * source[t]
            else:
                for t in range(n_new):
                    target[t] += own * source[warped(t, n_old, n_new, track.edge)]


def add_stretched(
    total: np.ndarray,
    new: np.ndarray,
    rows: np.ndarray,
    old: np.ndarray,
    factor: float,
    tracks: np.ndarray | None = None,
) -> None:
    """Add ``rows``, stretched from their ``old`` lengths to ``total``'s ``new`` ones.

    Both are (cases, rows, time), and either may have one case that stands for all.
    With ``tracks`` the rows are terms, which keep their margins and about their sum.
    """
    keep_sum = tracks is not None
    tracks = tracks if keep_sum else np.zeros(rows.shape[1], TRACK)
    compiled(_add_stretched)(total, new, rows, old, factor, tracks, keep_sum)
