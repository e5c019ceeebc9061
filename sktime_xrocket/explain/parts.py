"""A fitted model taken apart: the steps before XRocket, XRocket, and its head."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted
from sktime.base import BasePanelMixin
from sktime.datatypes import convert_to
from sktime.transformations.adapt import TabularToSeriesAdaptor

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.family import golden
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.explain.union import Inputs, Union, branches_of
from sktime_xrocket.head.foreign import with_class_scores
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.head.scores import class_scores, head_scores

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)


class Linear(NamedTuple):
    """Weights (scores, columns) on the features and on other inputs, and intercepts."""

    weights: np.ndarray
    of_inputs: np.ndarray
    intercepts: np.ndarray


@dataclass(frozen=True)
class Parts:
    """A model's fitted steps, in order."""

    model: Any
    before: list[Any]
    transformer: Any
    union: Union | None
    after: list[Any]
    head: Any
    classes: np.ndarray | None

    @property
    def plan(self) -> Plan:
        """The transformer's plan."""
        return self.transformer.plan

    def admit(self, panel: Panel) -> Panel:
        """Check and match a panel, and cut down its spikes if the head does."""
        panel = engine.conform(self.plan, panel)
        return self.head.admit(panel) if isinstance(self.head, RidgeHead) else panel

    def within_bounds(self, features: np.ndarray) -> np.ndarray:
        """Return the features as the head counts them."""
        bounded = isinstance(self.head, RidgeHead)
        return self.head.within_bounds(features) if bounded else features

    def read(self, X: Any) -> tuple[Panel, Inputs]:
        """Return what reaches XRocket, in X's order of channels, and other inputs."""
        if hasattr(self.model, "_read"):
            X = self.model._read(X)
        elif isinstance(self.model, BasePanelMixin):
            # As the sktime pipeline does itself.
            X = X[:, None] if isinstance(X, np.ndarray) and X.ndim == 2 else X
            X = (
                convert_to(X, "pd-multiindex", "Panel")
                if self.before or self.union
                else X
            )
        X, union = _through(self.before, X), self.union
        own = X if union is None else _through(union.before, union.own.select(X))
        panel = self.transformer._to_panel(own, self.plan)
        if union is None:
            return panel, Inputs(np.zeros((len(panel), 0)))
        return panel, union.inputs(X, len(panel), self.plan.channels)

    @property
    def steps_before(self) -> tuple[str, ...]:
        """The names of the steps that change the series before XRocket."""
        steps = [*self.before, *(self.union.before if self.union else ())]
        return tuple(type(step).__name__ for step in steps)

    def features(self, panel: Panel) -> np.ndarray:
        """Return the features of a panel."""
        return engine.transform(self.plan, panel, Compute.of(self.transformer))

    def scores(self, features: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Return one column for each class or regression target."""
        table: Any = features
        if self.union is not None:
            own = _through(self.union.after, _named_for(self.union.after, table))
            table = inputs.around(np.asarray(own) * self.union.own.factor)
        table = _through(self.after, _named_for([*self.after, self.head], table))
        return self._by_class(head_scores(self.head, table))

    def panel_scores(self, panel: Panel, inputs: Inputs) -> np.ndarray:
        """Return the scores of a panel, in bounded memory."""
        compute, n_cases = Compute.of(self.transformer), 2**23 // len(self.plan)
        batches = engine.transform_in_batches(self.plan, panel, compute, n_cases)
        return np.concatenate(
            [
                self.scores(
                    features, inputs.take(slice(i * n_cases, (i + 1) * n_cases))
                )
                for i, features in enumerate(batches)
            ]
        )

    def _by_class(self, scores: np.ndarray) -> np.ndarray:
        return class_scores(scores, None if self.classes is None else len(self.classes))

    def linear_form(self, features: np.ndarray, inputs: Inputs) -> Linear | None:
        """Return the scores as a linear function, if they are one.

        The form is checked on these cases, since ``coef_`` alone does not prove it.
        """
        if not hasattr(self.head, "coef_"):
            return None
        coef = np.atleast_2d(np.asarray(self.head.coef_, dtype=np.float64))
        if (weights := _weights_before(self.after, self._by_class(coef.T).T)) is None:
            return None
        stop = weights.shape[1] - len(inputs.labels) + inputs.n_before
        of_inputs = np.delete(weights, slice(inputs.n_before, stop), 1) * inputs.factors
        if self.union is not None:
            own = weights[:, inputs.n_before : stop] * self.union.own.factor
            if (weights := _weights_before(self.union.after, own)) is None:
                return None
        cases = slice(None, None, 1 + len(features) // 64)
        some, inputs = features[cases].astype(np.float64), inputs.take(cases)
        scores = self.scores(some, inputs)
        if scores.shape[1] != len(weights):
            return None
        rest = scores - some @ weights.T - inputs.values @ of_inputs.T
        if not np.ptp(rest, axis=0).max() <= 1e-4 * np.abs(scores).max():
            return None
        return Linear(np.ascontiguousarray(weights), of_inputs, rest.mean(axis=0))

    def as_ridge_head(self) -> RidgeHead:
        """Return a head of the user's as plain weights, or refuse it if not linear."""
        probes = golden(np.arange(8 * len(self.plan))).reshape(8, -1) / 10
        form = self.linear_form(self.plan.neutral + probes, Inputs(np.zeros((8, 0))))
        if form is None:
            raise TypeError(
                f"Only a linear head can be exported, and {type(self.head).__name__} "
                "is not one, or follows a step that is not linear. Use the default "
                "head, or take the features alone with transformer_.to_torch()."
            )
        # Two classes share one score, which is the second one's.
        own = slice(int(self.classes is not None and len(self.classes) == 2), None)
        spreads = np.zeros(len(self.plan))
        return RidgeHead.unguarded(
            form.weights[own], form.intercepts[own], spreads, 0.0
        )


def _through(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def _named_for(steps: list[Any], table: np.ndarray) -> Any:
    """Give a table the column names that the first step was fitted with, if any."""
    names = getattr(steps[0], "feature_names_in_", None) if steps else None
    return table if names is None else pd.DataFrame(table, columns=names, copy=False)


def _weights_before(steps: list[Any], weights: np.ndarray) -> np.ndarray | None:
    """Turn weights on the output of linear steps into weights on their input."""
    for step in reversed(steps):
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
    return weights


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
    found = [i for i, step in enumerate(steps) if _is_xrocket(step) or _union(step)]
    if not found:
        raise TypeError(
            "Explainer needs a model with an XRocket among its successive steps, or in "
            f"one union among them, and not in an ensemble; {type(model).__name__} has "
            "none."
        )
    at, head = found[-1], steps[-1]
    kind = get_tags(head).estimator_type if isinstance(head, BaseEstimator) else None
    if not hasattr(head, "predict") or kind not in (None, "classifier", "regressor"):
        raise TypeError(
            "Explainer needs a model that ends in a classifier or regressor, such as "
            "XRocketClassifier or XRocket() * RidgeClassifierCV(). "
            f"{type(head).__name__} is neither, so it has no score for a class or "
            "target to explain."
        )
    transformer, union = _union(steps[at]) or (steps[at], None)
    return Parts(
        model=model,
        before=steps[:at],
        transformer=transformer,
        union=union,
        after=_tabular(steps[at + 1 : -1]),
        head=with_class_scores(head),
        classes=getattr(model, "classes_", None),
    )


def _union(step: Any) -> tuple[Any, Union] | None:
    """Return the first XRocket in a union, and the union; None for other steps."""
    branches = branches_of(step)
    for position, branch in enumerate(branches):
        steps = list(_flatten(branch.step))
        for at in (i for i, own in enumerate(steps) if _is_xrocket(own)):
            return steps[at], Union(
                branches, position, steps[:at], _tabular(steps[at + 1 :])
            )
    return None


def _tabular(steps: list[Any]) -> list[Any]:
    """Return the steps after XRocket, out of sktime's wrappers."""
    inner = (
        s.transformer_ if isinstance(s, TabularToSeriesAdaptor) else s for s in steps
    )
    return [own for step in inner for own in _flatten(step)]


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
