"""Fitting and reading a head that the user supplies."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline


def with_class_scores(head: Any) -> Any:
    """Make an SVC in the head score each class, not each pair. It predicts alike."""
    params = head.get_params() if hasattr(head, "get_params") else {}
    keys = [key for key in params if key.endswith("decision_function_shape")]
    return head.set_params(**dict.fromkeys(keys, "ovr")) if keys else head


def needs_codes(head: Any) -> bool:
    """Return whether the head takes classes only as 0, 1, 2, ..., as XGBoost does."""
    parts = [head, *head.get_params().values()]
    return any(type(part).__module__.startswith("xgboost") for part in parts)


def fit_head(
    estimator: Any, features: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> Any:
    """Return a fitted clone of the estimator."""
    head = last = with_class_scores(clone(estimator))
    prefix = ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    options = {f"{prefix}sample_weight": weights} if (weights != 1).any() else {}
    # Routing would need the user to request weights that they never passed.
    with config_context(enable_metadata_routing=False) if options else nullcontext():
        return head.fit(features, y[:, 0] if y.shape[1:] == (1,) else y, **options)
