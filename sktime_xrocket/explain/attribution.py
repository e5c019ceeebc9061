"""Exact attributions over channels and time, for a linear head.

A feature is a mean over time, so the score is a sum over blocks and time points of the
weights of the features that fire there. Each such term, less its mean in the contrast
cases, is shared among the points that its window read. Points get more the further they
lie from the contrast cases' mean signal. Every step keeps the sum.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sktime_xrocket.backends.numba_layout import Layout
from sktime_xrocket.core.kernels import CENTER
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import Stage
from sktime_xrocket.core.views import blank, reach
from sktime_xrocket.explain.background import (
    Background,
    Question,
    stratified,
    stretched,
)

#: The contrast cases that give a baseline its shape over time: about this many for
#: all classes together, and at least the fewest for each unless they are long.
PROFILE_CASES, FEWEST_PROFILE_CASES = 128, 16
#: The most values in a baseline; a longer one is kept at a lower resolution.
PROFILE_VALUES = 2**21
#: Values of one array that are worked on at a time.
BATCH_VALUES = 2**16
#: A map is smoothed over this many points on each side, and over fewer if short.
SMOOTHING, POINTS_PER_SMOOTHING = 4, 20
#: Smooth cases count as at least this well aligned.
UNALIGNED = 0.16


class _Run(NamedTuple):
    """Blocks of one view and dilation on a batch, and their terms."""

    stage: Stage
    dilation: int
    blocks: range
    terms: np.ndarray


class Attributor:
    """Answers one question about any cases."""

    def __init__(self, background: Background, question: Question) -> None:
        assert background.weights is not None
        self.plan = plan = background.plan
        self.weights = question.ask(background.weights.T)
        self.sorted_weights = self._sorted(self.weights).astype(np.float32)
        cases = background.contrast(question)
        self.mean = np.mean(background.features[cases], axis=0, dtype=np.float64)

        size = max(PROFILE_CASES // len(background.columns), FEWEST_PROFILE_CASES)
        size = min(size, max(4, 2**18 // background.panel.longest))
        some = background.panel.take(stratified(background.labels, cases, size))
        most = max(64, PROFILE_VALUES // len(plan.block_table))
        self.length = min(int(np.median(some.lengths)), most)
        self.term_profile = np.zeros((len(plan.block_table), self.length), np.float32)
        self.mean_signal = np.zeros((len(plan.channels), self.length))
        for batch in batches(plan, some):
            self._add_to_profiles(*some.padded(batch), 1 / len(some))
        self.smoothing = min(SMOOTHING, self.length // POINTS_PER_SMOOTHING)
        self.sharpness = _sharpness(plan, some, self.length)

    def _sorted(self, rows: np.ndarray) -> np.ndarray:
        columns = self.plan.schedule.columns
        return rows if columns is None else rows[..., np.argsort(columns)]

    def _runs(
        self, z: np.ndarray, inside: np.ndarray | None, lengths: np.ndarray
    ) -> Iterator[_Run]:
        plan = self.plan
        layout = Layout(plan, z, lengths)
        step = max(1, BATCH_VALUES // (len(z) * z.shape[2]))
        stages = plan.schedule.stages
        for stage in (s for r in layout.rounds() for s in stages if s.blocks[0] in r):
            for dilation, group in groupby(
                stage.blocks, plan.schedule.block_dilation.item
            ):
                same = list(group)
                for first in same[::step]:
                    blocks = range(first, min(first + step, same[-1] + 1))
                    terms = layout.weigh(blocks, self.sorted_weights)
                    yield _Run(stage, dilation, blocks, terms)

    def _add_to_profiles(
        self, values: np.ndarray, lengths: np.ndarray, share: float
    ) -> None:
        own = np.full(len(lengths), self.length)
        z, inside = self.plan.standardized(np, values, lengths)
        for run in self._runs(z, inside, lengths):
            terms = _warp(run.terms, lengths, own, CENTER * run.dilation)
            self.term_profile[run.blocks.start : run.blocks.stop] += (
                terms.sum(0) * share
            )
        self.mean_signal += _warp(z, lengths, own, 0).sum(axis=0) * share

    def attribute(
        self, values: np.ndarray, lengths: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the map of padded cases, and the score from windows on the padding."""
        plan = self.plan
        own = np.full(len(lengths), self.length)
        contributions = self._sorted((features - self.mean) * self.weights)
        by_block = np.add.reduceat(contributions, plan.block_table[:, 2], axis=1)
        z, inside = plan.standardized(np, values, lengths)
        times, ends = np.arange(z.shape[2]), lengths[:, None, None]
        mean_signal = _warp(self.mean_signal[None], own, lengths, 0)
        distance = blank(np, _distance(z - mean_signal, plan), inside)
        # The floor keeps the running sums of _spread accurate.
        floor = 1e-3 * distance.sum(axis=2, keepdims=True) / ends
        pull = blank(np, distance + floor, inside)
        result, on_edges = np.zeros(z.shape), np.zeros(len(z))
        for stage, runs in groupby(
            self._runs(z, inside, lengths), lambda run: run.stage
        ):
            credit = np.zeros(z.shape)
            for run in runs:
                blocks = slice(run.blocks.start, run.blocks.stop)
                half = CENTER * run.dilation
                usual = _warp(self.term_profile[None, blocks], own, lengths, half)
                terms = blank(np, np.subtract(run.terms, usual, dtype=float), inside)
                # The profile gives the baseline's shape, all contrast cases its level.
                terms += (
                    by_block[:, blocks, None] - terms.sum(axis=2, keepdims=True) / ends
                )
                terms = blank(np, terms / ends, inside)
                before, after = reach(stage.view, run.dilation)
                padded = (times < half + before) | (times >= ends - half - after)
                on_edges += (terms.sum(axis=1) * padded[:, 0]).sum(axis=1)
                members = plan.members[plan.schedule.block_combination[blocks]]
                _share_among_taps(terms, members, run.dilation, distance, credit)
            result += _spread(
                credit * distance, *reach(stage.view, stage.dilation), pull
            )
        evenly = (times < ends).astype(float)
        smooth = _spread(result, self.smoothing, self.smoothing, evenly)
        return self.sharpness * result + (1 - self.sharpness) * smooth, on_edges


def batches(plan: Plan, panel: Panel) -> Iterator[slice | np.ndarray]:
    """Group cases so that a batch's arrays stay in the cache."""
    points = max(1, BATCH_VALUES // len(plan.channels))
    return panel.batches(points, max(8, 2**20 // len(plan)), 8)


def _sharpness(plan: Plan, cases: Panel, length: int) -> np.ndarray:
    """Return, as (channels, 1), how far single points can be trusted.

    That is near 1 where the cases are aligned and differ smoothly from their mean. In
    noise, or where events move, single points mislead and the map needs smoothing.
    """
    values = np.stack([stretched(case, length) for case in cases.cases])
    z = plan.standardized(np, values, np.array([length]))[0]
    z = np.where(plan.used[:, None], z, 0.0)
    z -= z.mean(axis=2, keepdims=True)
    rest = z - z.mean(axis=0)
    total, unexplained, steps = (
        np.square(a, dtype=np.float64).sum(axis=(0, 2)) + 1e-300
        for a in (z, rest, np.diff(rest))
    )
    aligned = (1 - unexplained / total).clip(0, 1)
    smooth = (1 - steps / (2 * unexplained)).clip(0, 1)
    return np.sqrt(smooth * np.maximum(aligned, UNALIGNED * smooth))[:, None]


def _distance(differences: np.ndarray, plan: Plan) -> np.ndarray:
    """Return squared differences, with a floor so that every window has some."""
    squares = np.square(differences, dtype=np.float64)
    squares[:, ~plan.used] = 0
    return squares + 1e-12


def _share_among_taps(
    terms: np.ndarray,
    members: np.ndarray,
    dilation: int,
    distance: np.ndarray,
    credit: np.ndarray,
) -> None:
    """Add to ``credit`` each point's share of the terms, over its ``distance``."""
    totals = distance[:, members[:, 0]]
    for column in members.T[1:]:
        totals[:, column >= 0] += distance[:, column[column >= 0]]
    totals = _over_taps(totals, dilation)
    shares = _over_taps(terms / np.maximum(totals, 1e-300), dilation)
    for block, row in enumerate(members.tolist()):
        for channel in row:
            if channel >= 0:
                credit[:, channel] += shares[:, block]


def _over_taps(values: np.ndarray, dilation: int) -> np.ndarray:
    """Sum over the nine taps, as three sums of three."""
    length = values.shape[-1]
    step = min(dilation, length)
    wide = np.zeros((*values.shape[:-1], length + 2 * step))
    for start in (0, step, 2 * step):
        wide[..., start : start + length] += values
    result = wide[..., step:-step].copy()
    overlap = length - 2 * step
    if overlap > 0:
        result[..., :overlap] += wide[..., 4 * step :]
        result[..., -overlap:] += wide[..., :overlap]
    return result


def _spread(
    values: np.ndarray, before: int, after: int, pull: np.ndarray
) -> np.ndarray:
    """Share each point's value over a window around it, in proportion to ``pull``."""
    if before == after == 0:
        return values
    totals = np.maximum(_window_sums(pull, before, after), 1e-300)
    return pull * _window_sums(values / totals, after, before)


def _window_sums(values: np.ndarray, before: int, after: int) -> np.ndarray:
    length = values.shape[2]
    times, sums = np.arange(length), np.zeros((*values.shape[:2], length + 1))
    np.cumsum(values, axis=2, out=sums[..., 1:])
    high, low = np.minimum(times + after + 1, length), np.maximum(times - before, 0)
    return sums.take(high, axis=2) - sums.take(low, axis=2)


def _warp(rows: np.ndarray, old: np.ndarray, new: np.ndarray, edge: int) -> np.ndarray:
    """Stretch (cases or 1, rows, time) from each case's old length to its new one.

    The ``edge`` points at each end, which the padding shapes, keep their places.
    """
    if (old == new).all() and rows.shape[2] == new.max():
        return rows
    old, new = old[:, None], new[:, None]
    kept = np.minimum(edge, (np.minimum(old, new) - 1) // 2)
    times = np.arange(new.max())
    middle = np.clip((times - kept + 0.5) / (new - 2 * kept), 0, 1)
    places = np.minimum(
        times + np.floor((old - new) * middle + 0.5).astype(int), old - 1
    )
    places = np.maximum(places, 0)
    if len(rows) == 1:
        return rows[0].take(places, axis=1).swapaxes(0, 1)
    return np.take_along_axis(rows, places[:, None], axis=2)
