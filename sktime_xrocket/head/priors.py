"""What the head takes from the plan: which features it uses, and their bands."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.problem import reciprocal

#: A mean that varies less than this share of its channel's peak is taken as constant.
CONSTANT_MEAN = 1e-5


class Prior(NamedTuple):
    """What is known of each feature before any target is seen.

    Attributes
    ----------
    noise : ndarray
        A feature that varies no more than this is left out.
    kind, view, band : ndarray
        Codes, each finer than the last. Shapes of one view have a band for each factor
        of four in their dilation, and other kinds have one for each view.
    """

    noise: np.ndarray
    kind: np.ndarray
    view: np.ndarray
    band: np.ndarray

    @classmethod
    def of(cls, plan: Plan, regression: bool) -> Self:
        """Read a plan. Means add nothing to a classifier that has other features."""
        is_mean = plan.kind == Kind.MEAN
        noise = CONSTANT_MEAN * plan.peak[plan.members[plan.combination, 0]]
        noise = noise if regression or is_mean.all() else np.inf
        view = plan.kind * np.int64(8) + plan.view
        scale = np.log2(plan.dilation).astype(np.int64) // 2 * (plan.kind == Kind.SHAPE)
        return cls(np.where(is_mean, noise, 0), plan.kind, view, view * 32 + scale)

    @property
    def is_plain(self) -> bool:
        """Whether all features are shapes of one view, which get no second fit."""
        return bool(np.ptp(self.view) == 0 and self.kind[0] == Kind.SHAPE)


class Scaling(NamedTuple):
    """Each feature's weighted mean and spread, and its factor, or 0 if left out."""

    mean: np.ndarray
    spread: np.ndarray
    scale: np.ndarray


def standardize(
    features: np.ndarray, weights: np.ndarray, noise: np.ndarray
) -> Scaling:
    """Centre, scale and weight float32 features (cases, features) in place."""
    # From a case that counts, a constant feature is exactly zero.
    first = features[weights.argmax()].copy()
    features -= first
    mean = blas.sgemv(1 / weights.sum(), features.T, weights)
    features -= mean
    if (weights != 1).any():
        features *= np.sqrt(weights, dtype=np.float32)[:, None]
    spread = np.sqrt(
        np.einsum("ij,ij->j", features, features) / weights.sum(), dtype=float
    )
    scale = reciprocal(spread) * (spread > noise)
    features *= scale.astype(np.float32)
    return Scaling(first + mean.astype(float), spread, scale)
