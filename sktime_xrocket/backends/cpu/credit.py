"""Compiled loops that move credit from a track's terms to the points behind them.

Nothing is checked here. Rows are cut to a case's length, and every step keeps the sum.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import (
    Doubles,
    Doubles2,
    Doubles3,
    Flags2,
    Longs,
    Longs2,
    Singles2,
    Singles3,
    compiled,
)
from sktime_xrocket.backends.cpu.tracks import Tracks, tracks_of
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.plan import Plan

#: Rows of working memory that the loops need.
SPARE_ROWS = 5


class Canvas(NamedTuple):
    """Maps (cases, channels, time), and what attracts credit to their points.

    Attributes
    ----------
    on_edges : (cases,)
        The credit from windows that reach into the zero padding.
    distance
        By this, taps and channels share a term.
    pull, pull_sums
        By this, the points of a view's window share its credit; and its running sums.
    """

    maps: Doubles3
    on_edges: Doubles
    lengths: Longs
    absent: Flags2
    members: Longs2
    distance: Doubles3
    pull: Doubles3
    pull_sums: Doubles3
    spare: Doubles2


class Score(NamedTuple):
    """A linear score in the schedule's order, and each track's part of its base."""

    features: Singles2
    weights: Doubles
    base_values: Doubles


def new_canvas(plan: Plan, batch: Batch, distance: np.ndarray) -> Canvas:
    """Return empty maps, on which each point attracts credit by its ``distance``."""
    # The floor keeps the running sums accurate.
    floor = distance.sum(axis=2, keepdims=True) * (1e-3 / batch.lengths[:, None, None])
    pull = distance + floor
    n_cases, n_channels, length = pull.shape
    sums = np.zeros((n_cases, n_channels, length + 1))
    np.cumsum(pull, axis=2, out=sums[..., 1:])
    none = np.zeros((n_cases, n_channels), bool)
    return Canvas(
        maps=np.zeros(pull.shape),
        on_edges=np.zeros(n_cases),
        lengths=batch.lengths,
        absent=none if batch.absent is None else batch.absent,
        members=plan.members.astype(np.int64),
        distance=distance,
        pull=pull,
        pull_sums=sums,
        spare=np.empty((SPARE_ROWS, length + 1)),
    )


@register_jitable
def n_pooled(track: Any, canvas: Canvas, case: int) -> int:
    """Return the number of a case's time points at which a track has terms."""
    size = canvas.lengths[case] - track.before - track.after
    for channel in canvas.members[track.combination, : track.n_members]:
        size *= not canvas.absent[case, channel]
    return int(max(size, 0))


@register_jitable
def overlap(n: int, offset: int) -> tuple[int, int]:
    """Return the range of ``t`` in a row where ``t + offset`` is in it too."""
    return min(max(-offset, 0), n), max(min(n - offset, n), 0)


@register_jitable
def fill(row: np.ndarray, value: float) -> None:
    for t in range(len(row)):
        row[t] = value


@register_jitable
def add_taps(total: np.ndarray, values: np.ndarray, track: Any) -> None:
    """Add the sum over a track's taps."""
    for tap in range(-track.side_taps, track.side_taps + 1):
        offset = tap * track.dilation
        low, high = overlap(len(total), offset)
        target, source = total[low:high], values[low + offset :]
        for t in range(len(target)):
            target[t] += source[t]


@register_jitable
def draw(
    credit: np.ndarray, track: Any, canvas: Canvas, case: int, channel: int
) -> None:
    """Share a view's credit, which is used up, among the points that made it.

    The raw view keeps it, and a slope splits it between its two ends. An average shares
    it by ``pull``, with running sums, so the cost does not grow with its width.
    """
    pull, sums = canvas.pull[case, channel], canvas.pull_sums[case, channel]
    row = canvas.maps[case, channel]
    n, before, after = len(credit), track.view_before, track.view_after
    # Unsigned positions spare numba its test for negative ones.
    at = np.uint64
    if before == 0:
        for t in range(n):
            row[t] += credit[t]
    elif track.ends_only:
        for t in range(n):
            low, high = at(max(t - before, 0)), at(min(t + after, n - 1))
            share = credit[t] / (pull[low] + pull[high])
            row[low] += share * pull[low]
            row[high] += share * pull[high]
    else:
        total = 0.0
        for t in range(n):
            window = sums[at(min(t + after + 1, n))] - sums[at(max(t - before, 0))]
            total += credit[t] / window
            credit[t] = total
        for t in range(n):
            earlier = credit[at(t - after - 1)] if t > after else 0.0
            row[t] += pull[t] * (credit[at(min(t + before, n - 1))] - earlier)


@register_jitable(fastmath={"reassoc"})
def _dot(values: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * weights[i]
    return total


@register_jitable(fastmath={"reassoc"})
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


def _share(terms: Singles3, tracks: Tracks, score: Score, canvas: Canvas) -> None:
    """Move each track's terms to the maps, in three steps.

    1. The terms are shifted evenly, so that their float32 sum becomes the exact one.
    2. A term is divided by the summed distance at its taps, on all of its channels.
       Adding those quotients over the same taps, which are symmetric, and multiplying
       by a point's own distance, then gives that point its share of every term.
    3. ``draw`` passes the shares from the view's points to the signal's.
    """
    for case in range(len(terms)):
        n, spare = canvas.lengths[case], canvas.spare
        shares, totals, credit = spare[0, :n], spare[1, :n], spare[2, :n]
        for i in range(len(tracks)):
            track, own = tracks[i], terms[case, i, :n]
            first, members = (
                track.first_feature,
                canvas.members[track.combination, : track.n_members],
            )
            values = score.features[case, first : first + track.n_features]
            exact = _dot(values, score.weights[first:]) - score.base_values[i]
            size = n_pooled(track, canvas, case)
            if size == 0:
                # Neutral values come from no point, and differ little from the base.
                for channel in members:
                    for t in range(n):
                        canvas.maps[case, channel, t] += exact / (n * len(members))
                continue
            rest = (exact - _sum(own)) / size
            fill(shares, 0.0)
            target, source = shares[track.before :], own[track.before :]
            for t in range(size):
                target[t] = source[t] + rest
            taps = track.side_taps * track.dilation
            start = min(taps + track.view_before, n)
            stop = max(n - taps - track.view_after, start)
            canvas.on_edges[case] += _sum(shares[:start]) + _sum(shares[stop:])

            fill(totals, 0.0)
            for channel in members:
                add_taps(totals, canvas.distance[case, channel], track)
            for t in range(n):
                shares[t] /= totals[t]
            fill(totals, 0.0)
            add_taps(totals, shares, track)
            for channel in members:
                far = canvas.distance[case, channel]
                for t in range(n):
                    credit[t] = totals[t] * far[t]
                draw(credit, track, canvas, case, channel)


def share(
    plan: Plan, tracks: slice, terms: np.ndarray, score: Score, canvas: Canvas
) -> None:
    """Share terms (cases, tracks, time) among their taps and channels by distance.

    They are first shifted so that they add up to the track's exact contribution.
    """
    score = score._replace(base_values=score.base_values[tracks])
    compiled(_share, ("float64",))(terms, tracks_of(plan)[tracks], score, canvas)
