"""The sktime classifier and regressor."""

import warnings
from dataclasses import replace
from numbers import Integral
from operator import eq
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sktime.classification.base import BaseClassifier
from sktime.regression.base import BaseRegressor

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.targets import checked_targets, label_columns, with_sampling
from sktime_xrocket.estimators.classification import ClassifierMethods
from sktime_xrocket.estimators.compat import ScikitLearnMixin
from sktime_xrocket.estimators.features import shallow_copy
from sktime_xrocket.estimators.folds import held_out
from sktime_xrocket.estimators.inputs import to_panel
from sktime_xrocket.estimators.models import RegressorMethods
from sktime_xrocket.estimators.transformer import XRocket

_TAGS = {
    "authors": "sktime-xrocket developers",
    "maintainers": "sktime-xrocket developers",
    "X_inner_mtype": ["df-list", "numpy3D", "nested_univ", "pd-multiindex"],
    "capability:multivariate": True,
    "capability:unequal_length": True,
    "capability:categorical_in_X": False,
}


def _without_index(panel: Panel) -> Panel:
    return (
        replace(panel, ids=panel.ids.tolist())
        if isinstance(panel.ids, pd.Index)
        else panel
    )


class _OwnInput(ScikitLearnMixin):
    """Passes a ``Panel`` through the base class's checks and conversions.

    Unlike transformers, classifiers and regressors have no setting that turns them off.
    """

    _default_transformer: ClassVar[Any] = XRocket

    def _to_panel(self, X: Any, plan: Plan | None = None) -> Panel:
        return to_panel(X, rows_are_cases=True, plan=plan)

    @property
    def _has_outputs(self) -> bool:
        """Whether sktime has fitted a clone for each of several label columns."""
        return hasattr(self, "classifiers_")

    def _require_fit(self: Any) -> None:
        self.check_is_fitted()

    def fit(
        self: Any, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Any:
        """Fit the features and the head.

        Parameters
        ----------
        X : panel, as for ``XRocket``; a 2D array is (n_cases, n_timepoints)
        y : one label or target for each case
            If X and y are indexed by the same ids, they are paired by id.
        groups : array-like (n_cases,), optional
            Each case's person, machine or run. The default head is then tuned and
            calibrated on whole groups that it holds out, so its probabilities hold on
            new ones. Overlapping and repeated cases are found without this.
        sample_weight : array-like (n_cases,), optional
            How much each case counts, relative to the others. A case of weight 0 is
            left out.

        Returns
        -------
        self
        """
        panel = with_sampling(self._to_panel(X), groups, sample_weight)
        y = checked_targets(y, panel, self._regression)
        # y is paired by now, so sktime's clones for label columns must not pair again.
        several = np.ndim(y) == 2 and not self._regression
        super().fit(_without_index(panel) if several else panel, y)  # type: ignore[misc]
        if self._has_outputs:
            # pandas's own text type would need pyarrow to load.
            self.classifiers_.columns = self.classifiers_.columns.astype(object)
        # The base class skips _fit for one class; the features should exist anyway.
        if not self._has_outputs and not hasattr(self, "transformer_"):
            warnings.warn(
                "only single label seen in y; it is all the model can predict",
                stacklevel=2,
            )
            self._fit(panel, np.asarray(y))
        return self

    def __rmul__(self, other: Any) -> Any:
        """Put a transformer before this model, as ``*`` does in sktime."""
        # Imported late: sktime's pipelines add to every start-up otherwise.
        from sktime_xrocket.estimators.pipeline import pairing

        return pairing(super().__rmul__(other))  # type: ignore[misc]

    def _check_input(self, X: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if not isinstance(X, Panel):
            return super()._check_input(X, *args, **kwargs)  # type: ignore[misc]
        return {
            "mtype": None,
            "n_instances": len(X),
            "has_nans": False,
            "is_univariate": X.n_channels == 1,
            "is_equal_length": X.equal_lengths,
        }

    def _convert_X(self, X: Any, X_mtype: Any) -> Panel:
        return self._to_panel(X)

    def _check_convert_X_for_predict(self: Any, X: Any) -> Panel:
        return self._read(X)  # type: ignore[no-any-return]

    def score(self: Any, X: Any, y: Any, *args: Any, **kwargs: Any) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        Parameters
        ----------
        X, y : as for ``fit``

        Returns
        -------
        float
        """
        self._require_fit()
        panel = self._read(X)
        y = checked_targets(y, panel, self._regression)
        if self._has_outputs:
            # scikit-learn scores no table of labels. A case needs all of them right.
            wanted = label_columns(y, outputs := self._outputs())
            found = (model.predict(panel) for model in outputs.values())
            return float(np.all(list(map(eq, found, wanted)), axis=0).mean())
        return float(super().score(panel, y, *args, **kwargs))  # type: ignore[misc]

    def _fit(self: Any, X: Panel, y: np.ndarray) -> Any:
        self._fit_model(X, y)
        return self


class XRocketClassifier(ClassifierMethods, _OwnInput, BaseClassifier):
    """X-ROCKET features and a classifier, in place of MiniRocket's.

    Parameters
    ----------
    transformer : XRocket, optional
        By default ``XRocket()``.
    estimator : scikit-learn classifier, optional
        It gets the unscaled features. The default head is ridge regression on scaled
        features. It chooses its penalty on held-out cases, leaving out their groups and
        their near copies with them. It then fits again with an *emphasis*: more weight
        on the kinds, views and time scales that lower the held-out error, and on
        features that follow the classes. Its probabilities are calibrated on held-out
        cases, and flatten for ``unfamiliar`` ones. It cuts down lone spikes.
    class_weight : "balanced" or dict of class to weight, optional

    Attributes
    ----------
    transformer_ : XRocket
    estimator_ : the fitted head
    familiarity_ : what ``unfamiliar`` compares new cases with
    classes_ : ndarray

    See Also
    --------
    XRocket : The features.
    Explainer : What a fitted model goes by.
    windows : Cases from labelled recordings.

    Notes
    -----
    ``X`` is an array or tensor (n_cases, n_channels, n_timepoints), a list of data
    frames (n_timepoints, n_channels) or of arrays (n_channels, n_timepoints), a nested
    data frame, or a data frame whose last index level is time. Cases may differ in
    length. A flat table is (n_cases, n_timepoints), unless a fitted model has those
    channels.

    References
    ----------
    .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
       describes the method.
    .. [2] A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: A very fast (almost)
       deterministic transform for time series classification", KDD 2021.

    Examples
    --------
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import XRocketClassifier
    >>> model = XRocketClassifier().fit(*load_basic_motions(split="train"))
    >>> model.score(*load_basic_motions(split="test"))
    1.0
    """

    _tags: ClassVar = _TAGS | {
        "capability:predict_proba": True,
        "capability:class_weight": True,
    }

    def _outputs(self) -> dict[Any, Any]:
        if not self._has_outputs:
            return {None: self}
        return dict(self.classifiers_.iloc[0].items())

    def decision_function(self, X: Any) -> Any:
        """Return each case's score for each class.

        A head without scores of its own, such as a forest, gives probabilities, or
        their difference.

        Parameters
        ----------
        X : panel, as for ``fit``

        Returns
        -------
        ndarray (n_cases, n_classes), or (n_cases,) for two classes
            A single score is positive for the second class. For several label columns,
            it is a data frame with each one's scores under its name.
        """
        self._require_fit()
        if not self._has_outputs:
            return super().decision_function(X)
        panel = self._read(X)
        scores = {
            k: pd.DataFrame(m.decision_function(panel))
            for k, m in self._outputs().items()
        }
        return pd.concat(scores, axis=1)

    def _pruned(self, panel: Panel, y: Any, keep: float) -> Self:
        if not self._has_outputs:
            return super()._pruned(panel, y, keep)
        outputs = self._outputs()
        pruned: Self = shallow_copy(self)
        pruned.classifiers_ = self.classifiers_.copy()
        for i, (model, own) in enumerate(
            zip(outputs.values(), label_columns(y, outputs), strict=True)
        ):
            pruned.classifiers_.iat[0, i] = model.prune(panel, own, keep)
        return pruned

    def fit_predict(
        self, X: Any, y: Any, cv: Any = None, change_state: bool = True
    ) -> Any:
        """Fit, and return a label for each training case.

        Parameters
        ----------
        X, y : as for ``fit``
        cv : int or scikit-learn splitter, optional
            With it, each label comes from a model that was fitted without that case. An
            integer is a number of shuffled folds.
        change_state : bool, default=True
            Whether this model ends up fitted, on all cases.

        Returns
        -------
        ndarray (n_cases,)
        """
        return self._fit_and("predict", X, y, cv, change_state)

    def fit_predict_proba(
        self, X: Any, y: Any, cv: Any = None, change_state: bool = True
    ) -> Any:
        """Fit, and return the probabilities of each training case.

        Parameters
        ----------
        X, y, cv, change_state : as for ``fit_predict``

        Returns
        -------
        ndarray (n_cases, n_classes)
        """
        return self._fit_and("predict_proba", X, y, cv, change_state)

    def _fit_and(self, method: str, X: Any, y: Any, cv: Any, change_state: bool) -> Any:
        panel = self._to_panel(X)
        y = checked_targets(y, panel, regression=False)
        labelled = _without_index(panel) if isinstance(y, pd.DataFrame) else panel
        if change_state or cv is None:
            model = (self if change_state else self.clone()).fit(labelled, y)
        if cv is None:
            return getattr(model, method)(panel)
        cv = KFold(cv, shuffle=True, random_state=0) if isinstance(cv, Integral) else cv
        return held_out(self, panel, y, cv, method)

    def _single_class_y_pred(self, X: Any, method: str = "predict") -> np.ndarray:
        return self._predict(X) if method == "predict" else self._predict_proba(X)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's checks use."""
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(random_state=0)
        return [
            {"transformer": XRocket(840), "class_weight": "balanced"},
            {"transformer": XRocket(2000, views=("raw", "slope")), "estimator": tree},
        ]


class XRocketRegressor(RegressorMethods, _OwnInput, BaseRegressor):
    """X-ROCKET features and a regressor, for one target or several.

    Parameters
    ----------
    transformer : XRocket, optional
        By default ``XRocket()``.
    estimator : scikit-learn regressor, optional
        It gets the unscaled features. The default head is ridge regression on scaled
        features and targets. It chooses its penalty, and whether the means lead, on
        held-out cases, leaving out their groups and their near copies with them. It
        then fits again with an *emphasis*: more weight on the kinds, views and time
        scales that lower the held-out error, and on features that follow the targets.
        It cuts down lone spikes in new cases, and keeps means within bounds.

    Attributes
    ----------
    transformer_ : XRocket
    estimator_ : the fitted head
    familiarity_ : what ``unfamiliar`` compares new cases with

    See Also
    --------
    XRocket : The features.
    XRocketForecaster : A forecaster with the same head.
    Explainer : What a fitted model goes by.

    Notes
    -----
    ``X`` is an array or tensor (n_cases, n_channels, n_timepoints), a list of data
    frames (n_timepoints, n_channels) or of arrays (n_channels, n_timepoints), a nested
    data frame, or a data frame whose last index level is time. Cases may differ in
    length. A flat table is (n_cases, n_timepoints), unless a fitted model has those
    channels.

    If the cases are the successive windows of a series, as in ``make_reduction``, each
    of their points becomes a mean too. Those are fitted first and without bounds, so a
    forecast follows a trend, and the other features correct them.

    References
    ----------
    .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
       describes the method.
    .. [2] A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: A very fast (almost)
       deterministic transform for time series classification", KDD 2021.

    Examples
    --------
    >>> from sktime.datasets import load_tecator
    >>> from sktime_xrocket import XRocketRegressor
    >>> model = XRocketRegressor().fit(*load_tecator(split="train"))
    >>> model.score(*load_tecator(split="test")) > 0.9
    True
    """

    _tags: ClassVar = _TAGS | {
        "capability:multioutput": True,
        "y_inner_mtype": ["numpy2D", "numpy1D"],
    }

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's checks use."""
        from sklearn.tree import DecisionTreeRegressor

        tree = DecisionTreeRegressor(random_state=0)
        return [
            {"transformer": XRocket(840)},
            {"transformer": XRocket(2000, views=("raw", "slope")), "estimator": tree},
        ]
