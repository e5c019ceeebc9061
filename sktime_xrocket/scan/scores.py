"""The default head's scores on overlapping windows, at the cost of their points."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sktime_xrocket.backends import cpu
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import FAR, Plan
from sktime_xrocket.core.ranges import pool
from sktime_xrocket.core.schedule import stage_views
from sktime_xrocket.head.linear import RidgeHead

#: What a point costs, in points of a window that is computed alone: once, and for each
#: score. A call costs as much as so many points.
POINT_COST, SCORE_COST, CALL_COST = 1.4, 0.5, 1000


class Scanner:
    """The default head on windows of one length, with only the features that it weighs.

    Attributes
    ----------
    plan, head
        They give the scores of windows one by one.
    """

    def __init__(self, head: RidgeHead, length: int, plan: Plan) -> None:
        self.plan, self.head = plan, head = head.only_weighed(plan)
        self.length, self.n_scores = length, len(head.coef_)
        empty, is_mean = plan.n_pooled(length) == 0, plan.kind == Kind.MEAN
        self._constant = head.intercept_ + head.coef_ @ (
            head.within_bounds(plan.neutral[None])[0] * empty
        )
        shares, means = (
            np.flatnonzero(~is_mean & ~empty),
            np.flatnonzero(is_mean & ~empty),
        )
        self._slider = self._means = None
        if plan.padding == "none" and len(shares):
            self._slider = cpu.Slider(plan.take(shares), head.coef_[:, shares], length)
        if plan.padding == "none" and len(means):
            self._means = plan.take(means), head.take(means)

    def repays(self, n_windows: int, stride: int, n_apart: int = 0) -> bool:
        """Return whether this is quicker, though some windows must be done alone."""
        n_points = (n_windows - 1) * stride + self.length
        cost = n_points * (POINT_COST + SCORE_COST * self.n_scores) + CALL_COST
        able = self.plan.padding == "none" and self.length > 4
        return able and cost < (n_windows - n_apart) * self.length

    def unusual(self, values: np.ndarray) -> np.ndarray:
        """Return which points are missing, or so far out that they need float64."""
        plan = self.plan
        bounds = (FAR * plan.peak * plan.scale * (1 - 1e-6))[plan.used, None]
        distances = np.abs(values[plan.used] - plan.center[plan.used, None])
        return np.asarray(~(distances <= bounds).all(axis=0))

    def slide(self, values: np.ndarray, stride: int, unusual: np.ndarray) -> np.ndarray:
        """Return (windows, scores). Those with an ``unusual`` point are meaningless."""
        usable = self.plan.used[:, None] & ~unusual
        values = np.where(usable, values, self.plan.center[:, None])[None]
        batch = self.plan.standardized(np, values, np.array([values.shape[2]]))
        scores = np.tile(
            self._constant[:, None], (values.shape[2] - self.length) // stride + 1
        )
        if self._slider is not None:
            scores += self._slider(batch)[:, ::stride]
        if self._means is not None:
            scores += self._of_means(*self._means, batch, stride)
        return scores.T

    def _of_means(
        self, plan: Plan, head: RidgeHead, batch: Batch, stride: int
    ) -> np.ndarray:
        """Means are apart, since they are bounded. Each is a block of its own."""
        scores = np.zeros(
            (self.n_scores, (batch.z.shape[2] - self.length) // stride + 1)
        )
        bounds = head.all_bounds()[..., None]
        first, stop = (ends[:, None] for ends in plan.block_ranges(self.length))
        channel = plan.members[plan.combination, 0]
        for stage, view in stage_views(np, plan.schedule, batch.z, None):
            own = slice(stage.blocks.start, stage.blocks.stop)
            sums = np.pad(view[0].cumsum(axis=1, dtype=np.float64), [(0, 0), (1, 0)])
            sums = sliding_window_view(sums, self.length + 1, axis=1)[:, ::stride]
            totals = (
                sums[channel[own], :, stop[own, 0]]
                - sums[channel[own], :, first[own, 0]]
            )
            means = pool(
                np, totals, (stop - first)[own], plan.noise[own, None], np.float32(0)
            )
            scores += head.coef_[:, own] @ means.clip(*bounds[:, own])
        return scores
