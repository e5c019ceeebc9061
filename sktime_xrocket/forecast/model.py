"""The fitted forecast of all steps up to one horizon."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.forecast.anchor import fit_anchor
from sktime_xrocket.forecast.features import recent_features
from sktime_xrocket.forecast.series import Series
from sktime_xrocket.forecast.windows import Examples, Scaled, Windows, usual_spread
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.head.problem import Problem, reciprocal
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.training import train_correction
from sktime_xrocket.progress import one_job

#: Few windows underrate the errors, which are raised by this over their number.
FEW_ERRORS = 1.0
#: The held-out errors that are kept for quantiles.
KEPT_ERRORS = 4096
_NORMAL = ndtri(np.linspace(0.005, 0.995, 100))[:, None]


class Lengths(NamedTuple):
    """The lengths of a forecast, in points."""

    window: int
    horizon: int
    season: int


@dataclass(frozen=True, eq=False)
class Model(Saved):
    """Maps a scaled window to the steps that follow it.

    Attributes
    ----------
    window : int
    plan : Plan
    head : RidgeHead
        It has a score for each step. Its weights on the lags include the anchor's.
    following : float
        The power of a window's spread in its scale.
    usual : dict
        The usual spread of each training series, by its key.
    step_errors : ndarray (steps,)
        The mean size of the scaled errors on held-out windows.
    errors : ndarray
        A sorted sample of those errors, each over its step's.
    """

    window: int
    plan: Plan
    head: RidgeHead
    following: float
    usual: dict[Hashable, float]
    step_errors: np.ndarray
    errors: np.ndarray

    @classmethod
    @one_job()
    def fit(
        cls,
        series: Sequence[Series],
        channels: tuple[Hashable, ...],
        lengths: Lengths,
        settings: Settings,
        compute: Compute,
    ) -> Self:
        """Train on the windows of all series."""
        window, horizon, season = lengths
        usual: dict[Hashable, float] = {
            own.key: usual_spread(own, window) for own in series
        }
        examples = Examples.of(series, usual, window, horizon)
        following, cases = examples.following(), examples.cases
        scaled = examples.windows.scaled(following, channels)
        targets, panel = scaled.scaled_like(examples.later), scaled.panel
        anchor, weights = fit_anchor(scaled.z, targets, season)
        rest = targets - scaled.z @ anchor.T

        plan = recent_features(engine.fit(settings, panel), window, panel.longest)
        problem = Problem(rest, weights, True, cases)
        fit = train_correction(plan, Source(panel, compute), problem)
        coef, intercept = fit.coef, fit.intercept
        # The lags are standardized once more, like any channel.
        coef[:, _target_lags(plan, panel.longest)] += anchor * plan.scale[0]
        intercept += anchor.sum(axis=1) * plan.center[0]
        head = RidgeHead.unguarded(coef, intercept, fit.spread, fit.penalty)

        errors = rest[fit.held_out.cases] - fit.held_out.scores
        # A constant series says nothing of errors. Without others, a scale is one
        # error.
        varies = scaled.scale[fit.held_out.cases, 0] > 0
        errors = errors[varies] if varies.any() else np.tile(_NORMAL, horizon)
        sizes = np.abs(errors).mean(axis=0)
        errors = np.sort(errors * reciprocal(sizes), axis=None)
        sizes *= 1 + FEW_ERRORS / cases.n_independent
        errors = errors[pick_evenly(len(errors), KEPT_ERRORS)]
        return cls(window, plan, head, following, usual, sizes, errors)

    @property
    def horizon(self) -> int:
        """The number of steps."""
        return len(self.step_errors)

    def scaled(self, windows: Windows) -> Scaled:
        """Return windows as the model meets them."""
        return windows.scaled(self.following, self.plan.channels)

    def predict(self, windows: Windows, compute: Compute) -> np.ndarray:
        """Return (windows, steps) in the target's units."""
        scaled, scores = (
            self.scaled(windows),
            np.empty((len(windows.past), self.horizon)),
        )
        engine.transform(self.plan, scaled.panel, compute, scores, self.head.predict)
        return np.asarray(scaled.center + scaled.scale * scores)

    def margins(self, windows: Windows, levels: Sequence[float]) -> np.ndarray:
        """Return (windows, steps, levels): each quantile less the forecast."""
        sizes = self.scaled(windows).scale * self.step_errors
        return np.asarray(sizes[..., None] * np.quantile(self.errors, levels))


def _target_lags(plan: Plan, length: int) -> np.ndarray:
    """Return the features that are the target's single points, oldest first."""
    single = (plan.kind == Kind.MEAN) & (plan.n_parts == length)
    return np.flatnonzero(single & (plan.combination == 0))
