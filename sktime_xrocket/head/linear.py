"""The fitted default head."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.spikes import without_spikes


@dataclass(frozen=True, eq=False)
class RidgeHead(Saved):
    """Scores that are linear in the unscaled features.

    Attributes
    ----------
    coef_ : ndarray (n_scores, n_features)
    intercept_ : ndarray (n_scores,)
        Two classes share one score, which is positive for the second.
    spread_ : ndarray (n_features,)
        Each feature's standard deviation in training.
    alpha_ : float
        The ridge penalty, on features that are scaled to an average variance of 1.
    temperature_ : float
        Probabilities are the softmax of the scores divided by this.
    bounded_ : ndarray (n_bounded,)
    bounds_ : ndarray (2, n_bounded)
        The positions of the means that have a weight, and the lowest and highest
        value that each counts as. These lie well outside its training range.
    largest_jumps_ : ndarray (n_channels,)
        How far a point lay beyond both of its neighbours in training, at most. The
        model cuts spikes in new cases down to that, before it makes their features.
    """

    coef_: np.ndarray
    intercept_: np.ndarray
    spread_: np.ndarray
    alpha_: float
    temperature_: float
    bounded_: np.ndarray
    bounds_: np.ndarray
    largest_jumps_: np.ndarray

    @classmethod
    def unguarded(
        cls, coef: np.ndarray, intercept: np.ndarray, spread: np.ndarray, alpha: float
    ) -> Self:
        """Return a regressor that bounds no mean and cuts no spike."""
        return cls(coef, intercept, spread, alpha, 1.0, **_no_guards())

    @staticmethod
    def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
        return state | _no_guards()

    def take(self, features: np.ndarray) -> Self:
        """Return the head of some features, as if the others had no weight."""
        position = np.full(self.coef_.shape[1], -1)
        position[features] = np.arange(len(features))
        bounded = position[self.bounded_]
        return replace(
            self,
            coef_=self.coef_.take(features, axis=1),
            spread_=self.spread_[features],
            bounded_=bounded[bounded >= 0],
            bounds_=self.bounds_[:, bounded >= 0],
        )

    def only_weighed(self, plan: Plan) -> tuple[Plan, Self]:
        """Return the plan and the head of the features that have a weight, sorted."""
        order = np.arange(len(plan))[plan.schedule.order]
        kept = order[np.asarray(self.coef_.any(axis=0))[order]]
        # A plan needs a feature, even if the head is a constant.
        kept = kept if len(kept) else order[:1]
        return plan.take(kept), self.take(kept)

    def all_bounds(self) -> np.ndarray:
        """Return (2, features): ``bounds_``, and infinite ones for other features."""
        bounds = np.full((2, self.coef_.shape[1]), [[-np.inf], [np.inf]], np.float32)
        bounds[:, self.bounded_] = self.bounds_
        return bounds

    def admit(self, panel: Panel) -> Panel:
        """Return checked cases with their spikes cut down."""
        return without_spikes(panel, self.largest_jumps_)

    def within_bounds(self, features: np.ndarray) -> np.ndarray:
        """Return the features that the scores are linear in; a copy if any differ."""
        means = features[:, self.bounded_]
        kept = means.clip(*self.bounds_)
        if (kept != means).any():
            features = features.copy()
            features[:, self.bounded_] = kept
        return features

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the scores (n_cases, n_scores)."""
        features = self.within_bounds(np.asarray(features))
        return features.astype(np.float64) @ self.coef_.T + self.intercept_


def _no_guards() -> dict[str, np.ndarray]:
    return {
        "bounded_": np.zeros(0, np.int64),
        "bounds_": np.zeros((2, 0), np.float32),
        "largest_jumps_": np.array([np.inf]),
    }


def class_targets(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return 1 for a case's class and -1 for the others; one column for two classes."""
    columns = np.arange(n_classes == 2, n_classes)
    return np.where(codes[:, None] == columns, np.float32(1), np.float32(-1))
