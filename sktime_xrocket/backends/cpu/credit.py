"""Compiled loops that move credit from a block's terms to the points behind them.

Nothing is checked here. Rows are cut to a case's length, and every step keeps the sum.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import compile_now, in_both_precisions
from sktime_xrocket.core.kernels import CENTER
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import reach

#: What the loops draw on: lengths, pull, its running sums, spare rows and the maps.
CANVAS = "Tuple((i8[::1], f8[:,:,::1], f8[:,:,::1], f8[:,::1], f8[:,:,::1]))"
#: Columns of ``block_rows``, after those of ``Plan.block_table``.
FIRST_CELL, N_CELLS, FIRST_FEATURE, N_FEATURES, _, N_MEMBERS, DILATION = range(7)
BEFORE, AFTER, ENDS_ONLY, MEMBERS = range(7, 11)


def block_rows(plan: Plan) -> np.ndarray:
    """Return each block with the reach of its view and its channels."""
    if "block rows" not in plan.cache:
        stages = plan.schedule.stages
        reaches = [reach(s.view, s.dilation) for s in stages for _ in s.blocks]
        members = plan.members[plan.schedule.block_combination]
        plan.cache["block rows"] = np.column_stack([plan.block_table, reaches, members])
    return np.asarray(plan.cache["block rows"])


def new_canvas(distance: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return empty maps, on which each point attracts credit by its ``distance``."""
    # The floor keeps the running sums accurate.
    floor = distance.sum(axis=2, keepdims=True) * (1e-3 / lengths[:, None, None])
    pull = distance + floor
    n_cases, n_channels, length = pull.shape
    sums = np.zeros((n_cases, n_channels, length + 1))
    np.cumsum(pull, axis=2, out=sums[..., 1:])
    return lengths, pull, sums, np.empty((5, length + 1)), np.zeros(pull.shape)


@register_jitable
def overlap(n: int, offset: int) -> tuple[int, int]:
    """Return the range of ``t`` in a row where ``t + offset`` is in it too."""
    return min(max(-offset, 0), n), max(min(n - offset, n), 0)


@register_jitable
def fill(row: np.ndarray, value: float) -> None:
    for t in range(len(row)):
        row[t] = value


@register_jitable
def add_taps(total: np.ndarray, values: np.ndarray, dilation: int) -> None:
    """Add the sum over the nine taps."""
    for offset in range(-CENTER * dilation, CENTER * dilation + 1, dilation):
        low, high = overlap(len(total), offset)
        target, source = total[low:high], values[low + offset :]
        for t in range(len(target)):
            target[t] += source[t]


@register_jitable
def draw(credit: np.ndarray, block: Any, canvas: Any, case: int, channel: int) -> None:
    """Share a view's credit, which is used up, among the points that made it."""
    pull, sums, row = (
        canvas[1][case, channel],
        canvas[2][case, channel],
        canvas[4][case, channel],
    )
    n, before, after = len(credit), block[BEFORE], block[AFTER]
    # Unsigned positions spare numba its test for negative ones.
    at = np.uint64
    if before == 0:
        for t in range(n):
            row[t] += credit[t]
    elif block[ENDS_ONLY]:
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


def _share(
    terms: np.ndarray,
    blocks: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    base_values: np.ndarray,
    distance: np.ndarray,
    canvas: Any,
    on_edges: np.ndarray,
) -> None:
    """Share terms (cases, blocks, time) among their taps and channels by ``distance``.

    Their level is first set so that they add up to the block's exact contribution.
    """
    lengths, spare = canvas[0], canvas[3]
    for case in range(len(terms)):
        n = lengths[case]
        shares, totals, credit = spare[0, :n], spare[1, :n], spare[2, :n]
        for b in range(len(blocks)):
            block, own = blocks[b], terms[case, b, :n]
            first, dilation = block[FIRST_FEATURE], block[DILATION]
            values = features[case, first : first + block[N_FEATURES]]
            level = _dot(values, weights[first:]) - base_values[b] - _sum(own) / n
            for t in range(n):
                shares[t] = (own[t] + level) * (1 / n)
            start = min(CENTER * dilation + block[BEFORE], n)
            stop = max(n - CENTER * dilation - block[AFTER], start)
            on_edges[case] += _sum(shares[:start]) + _sum(shares[stop:])

            members = block[MEMBERS : MEMBERS + block[N_MEMBERS]]
            fill(totals, 0.0)
            for channel in members:
                add_taps(totals, distance[case, channel], dilation)
            for t in range(n):
                shares[t] /= totals[t]
            fill(totals, 0.0)
            add_taps(totals, shares, dilation)
            for channel in members:
                far = distance[case, channel]
                for t in range(n):
                    credit[t] = totals[t] * far[t]
                draw(credit, block, canvas, case, channel)


@register_jitable
def warped(t: int, old: int, new: int, edge: int) -> Any:
    """Return the point of a row that ``t`` reads once the row is stretched.

    The ``edge`` points at each end, which the padding shapes, keep their places.
    """
    kept = min(edge, (min(old, new) - 1) // 2)
    middle = min(max((t - kept + 0.5) * (1 / (new - 2 * kept)), 0.0), 1.0)
    return np.uint64(min(int(t + 0.5 + (old - new) * middle), old - 1))


def _add_warped(
    total: np.ndarray,
    new: np.ndarray,
    rows: np.ndarray,
    old: np.ndarray,
    edges: np.ndarray,
    factor: float,
) -> None:
    """Add ``rows``, stretched from their ``old`` lengths to ``total``'s ``new`` ones.

    Both are (cases, rows, time), and either may have one case that stands for all.
    """
    for case in range(max(len(total), len(rows))):
        i, k = case % len(total), case % len(rows)
        n_new, n_old = new[i], old[k]
        for row in range(len(edges)):
            target, source, edge = total[i, row], rows[k, row], edges[row]
            if n_new == n_old:
                for t in range(n_new):
                    target[t] += factor * source[t]
            else:
                for t in range(n_new):
                    target[t] += factor * source[warped(t, n_old, n_new, edge)]


@cache
def share_loop() -> Callable[..., None]:
    """Return ``_share``, compiled."""
    given = "f4[:,:,::1], i8[:,::1], f4[:,::1], f8[::1], f8[::1], f8[:,:,::1]"
    return compile_now(_share, [f"void({given}, {CANVAS}, f8[::1])"])


@cache
def warp_loop() -> Callable[..., None]:
    """Return ``_add_warped``, compiled."""
    arguments = "{0}[:,:,::1], i8[::1], {0}[:,:,::1], i8[::1], i8[::1], {0}"
    return in_both_precisions(_add_warped, arguments)
