"""The fitted default head."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sktime_xrocket.core.saved import Saved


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
        The ridge penalty on the scaled features.
    temperature_ : float
        Probabilities are the softmax of the scores divided by this.
    """

    coef_: np.ndarray
    intercept_: np.ndarray
    spread_: np.ndarray
    alpha_: float
    temperature_: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the scores (n_cases, n_scores)."""
        return np.asarray(features, dtype=np.float64) @ self.coef_.T + self.intercept_


def class_targets(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return 1 for a case's class and -1 for the others; one column for two classes."""
    columns = np.arange(n_classes == 2, n_classes)
    return np.where(codes[:, None] == columns, np.float32(1), np.float32(-1))


def fit_temperature(scores: np.ndarray, codes: np.ndarray) -> float:
    """Return the temperature that makes leave-one-out class scores most likely."""
    n_cases, n_classes = scores.shape
    # As in Platt's method, a little doubt in each label keeps a small training set
    # without errors from giving certainty.
    doubt = 1 / (n_cases + 2)
    wanted = np.full(scores.shape, doubt / max(n_classes - 1, 1))
    wanted[np.arange(n_cases), codes] = 1 - doubt

    def loss(log_temperature: float) -> float:
        logits = scores / np.exp(log_temperature)
        return float(-(wanted * log_softmax(logits, axis=1)).sum())

    best = minimize_scalar(loss, bounds=(-7, 5), options={"xatol": 0.02})
    return float(np.exp(best.x))
