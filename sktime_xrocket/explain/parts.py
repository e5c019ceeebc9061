"""A fitted model taken apart: the steps before XRocket, XRocket, and its head."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from sktime.base import BasePanelMixin
from sktime.datatypes import convert_to
from sktime.transformations.adapt import TabularToSeriesAdaptor

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.table import as_table
from sktime_xrocket.head.foreign import with_class_scores
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.head.scores import class_scores, head_scores

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)


@dataclass(frozen=True)
class Parts:
    """A model's fitted steps, in order."""

    model: Any
    before: list[Any]
    transformer: Any
    after: list[Any]
    head: Any
    classes: np.ndarray | None

    @property
    def plan(self) -> Plan:
        """The transformer's plan."""
        return self.transformer.plan

    def panel(self, X: Any) -> Panel:
        """Return X as XRocket sees it."""
        return self.admit(self.unmatched_panel(X))

    def admit(self, panel: Panel) -> Panel:
        """Check and match a panel, and cut down its spikes if the head does."""
        panel = engine.conform(self.plan, panel)
        return self.head.admit(panel) if isinstance(self.head, RidgeHead) else panel

    def within_bounds(self, features: np.ndarray) -> np.ndarray:
        """Return the features as the head counts them."""
        bounded = isinstance(self.head, RidgeHead)
        return self.head.within_bounds(features) if bounded else features

    def unmatched_panel(self, X: Any) -> Panel:
        """Return what reaches XRocket, with the channels still in X's order."""
        if hasattr(self.model, "_read"):
            X = self.model._read(X)
        elif isinstance(self.model, BasePanelMixin):
            # As the sktime pipeline does itself.
            X = X[:, None] if isinstance(X, np.ndarray) and X.ndim == 2 else X
            X = convert_to(X, "pd-multiindex", "Panel") if self.before else X
        for step in self.before:
            X = step.transform(X)
        return self.transformer._to_panel(X, self.plan)

    def features(self, panel: Panel) -> np.ndarray:
        """Return the features of a panel."""
        return engine.transform(self.plan, panel, Compute.of(self.transformer))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return one column for each class or regression target."""
        table: Any = features
        if hasattr([*self.after, self.head][0], "feature_names_in_"):
            table = as_table(self.plan, features)
        for step in self.after:
            table = step.transform(table)
        return self._by_class(head_scores(self.head, table))

    def panel_scores(self, panel: Panel) -> np.ndarray:
        """Return the scores of a panel, in bounded memory."""
        compute, n_cases = Compute.of(self.transformer), 2**23 // len(self.plan)
        batches = engine.transform_in_batches(self.plan, panel, compute, n_cases)
        return np.concatenate([self.scores(features) for features in batches])

    def _by_class(self, scores: np.ndarray) -> np.ndarray:
        return class_scores(scores, None if self.classes is None else len(self.classes))

    def linear_form(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return weights (scores, features) and intercepts, if scores are linear.

        The form is checked on ``features``, since ``coef_`` alone does not prove it.
        """
        if not hasattr(self.head, "coef_"):
            return None
        weights = np.atleast_2d(np.asarray(self.head.coef_, dtype=np.float64))
        for step in reversed(self.after):
            if isinstance(step, _SCALERS):
                scale = 1.0 if step.scale_ is None else step.scale_
                multiplies = isinstance(step, preprocessing.MinMaxScaler)
                weights = weights * scale if multiplies else weights / scale
            elif isinstance(step, SelectorMixin):
                weights = step.inverse_transform(weights)
            elif isinstance(step, PCA):
                size = np.sqrt(step.explained_variance_) if step.whiten else 1.0
                weights = weights / size @ step.components_
            else:
                return None
            if getattr(step, "clip", False):
                return None
        weights = np.ascontiguousarray(self._by_class(weights.T).T)
        some = self.within_bounds(features[:: 1 + len(features) // 64]).astype(
            np.float64
        )
        scores = self.scores(some)
        if scores.shape[1] != len(weights):
            return None
        rest = scores - some @ weights.T
        if np.ptp(rest, axis=0).max() > 1e-4 * np.abs(scores).max():
            return None
        return weights, rest.mean(axis=0)


def take_apart(model: Any) -> dict[Any, Parts]:
    """Return the parts of a copy of a fitted model, for each of its label columns.

    A model with one is under None. The copy keeps a later ``fit`` from changing them.
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"Explainer needs a fitted model, got {type(model).__name__}.")
    if hasattr(model, "is_fitted"):
        if not model.is_fitted:
            raise NotFittedError(
                "The model is not fitted yet; call fit before Explainer."
            )
    else:
        check_is_fitted(model)
    model = deepcopy(getattr(model, "best_estimator_", model))
    outputs = model._outputs() if hasattr(model, "_outputs") else {None: model}
    return {name: _parts(own) for name, own in outputs.items()}


def _parts(model: Any) -> Parts:
    """Find the XRocket in a fitted model or pipeline."""
    steps = list(_flatten(model))
    found = [i for i, step in enumerate(steps) if _is_xrocket(step)]
    if not found:
        raise TypeError(
            "Explainer needs a model with an XRocket among its successive steps, not "
            f"inside a union or ensemble; {type(model).__name__} has none."
        )
    at, head = found[-1], steps[-1]
    if not hasattr(head, "predict"):
        raise TypeError(
            "Explainer needs a model that ends in a classifier or regressor, such as "
            "XRocketClassifier or XRocket() * RidgeClassifierCV()."
        )

    after = [
        inner
        for step in steps[at + 1 : -1]
        for inner in _flatten(
            step.transformer_ if isinstance(step, TabularToSeriesAdaptor) else step
        )
    ]
    return Parts(
        model,
        steps[:at],
        steps[at],
        after,
        with_class_scores(head),
        getattr(model, "classes_", None),
    )


def _is_xrocket(step: Any) -> bool:
    return hasattr(type(step), "feature_map_")


def _flatten(model: Any) -> Iterator[Any]:
    """Yield the fitted steps of nested pipelines."""
    if isinstance(model, Pipeline):
        inner = [step for _, step in model.steps if step not in (None, "passthrough")]
    elif hasattr(model, "best_estimator_"):
        inner = [model.best_estimator_]
    elif hasattr(getattr(model, "transformers_", None), "steps_"):
        last = "classifier_" if hasattr(model, "classifier_") else "regressor_"
        inner = [model.transformers_, getattr(model, last)]
    # Last of the sktime pipelines, since the others keep unfitted steps here.
    elif hasattr(model, "steps_"):
        inner = [step for _, step in model.steps_]
    elif _is_xrocket(getattr(model, "transformer_", None)):
        inner = [model.transformer_, model.estimator_]
    else:
        yield model
        return
    for step in inner:
        yield from _flatten(step)
