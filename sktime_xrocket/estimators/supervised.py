"""The sktime classifier and regressor."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sktime.classification.base import BaseClassifier
from sktime.regression.base import BaseRegressor

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.targets import checked_targets
from sktime_xrocket.estimators.compat import ScikitLearnMixin
from sktime_xrocket.estimators.inputs import to_panel
from sktime_xrocket.estimators.models import ClassifierMethods, RegressorMethods
from sktime_xrocket.estimators.transformer import XRocket

_TAGS = {
    "authors": "sktime-xrocket developers",
    "maintainers": "sktime-xrocket developers",
    "X_inner_mtype": ["df-list", "numpy3D", "nested_univ", "pd-multiindex"],
    "capability:multivariate": True,
    "capability:unequal_length": True,
    "capability:categorical_in_X": False,
}


class _OwnInput(ScikitLearnMixin):
    """Passes a ``Panel`` through the base class's checks and conversions.

    Unlike transformers, classifiers and regressors have no setting that turns them off.
    """

    _default_transformer: ClassVar[Any] = XRocket

    def _to_panel(self, X: Any) -> Panel:
        return to_panel(X, rows_are_cases=True)

    def _require_fit(self: Any) -> None:
        self.check_is_fitted()

    def fit(self: Any, X: Any, y: Any) -> Any:
        """Fit the features and the head.

        Parameters
        ----------
        X : panel, as for ``XRocket``; a 2D array is (n_cases, n_timepoints)
        y : one label or target for each case
        """
        panel = self._to_panel(X)
        y = checked_targets(y, panel, self._regression)
        super().fit(panel, y)  # type: ignore[misc]
        # The base class skips _fit for one class; the features should exist anyway.
        if not self._is_vectorized and not hasattr(self, "transformer_"):
            warnings.warn(
                "only single label seen in y; it is all the model can predict",
                stacklevel=2,
            )
            self._fit(panel, np.asarray(y))
        return self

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

    def _check_convert_X_for_predict(self, X: Any) -> Panel:
        return self._to_panel(X)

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
        It gets the unscaled features. The default head scales them, fits ridge
        regression with the penalty of least leave-one-out error, and calibrates its
        probabilities.
    class_weight : "balanced" or dict of class to weight, optional

    Attributes
    ----------
    transformer_ : XRocket
    estimator_ : the fitted head
    classes_ : ndarray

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
        It gets the unscaled features. The default head scales them and fits ridge
        regression with the penalty of least leave-one-out error.

    Attributes
    ----------
    transformer_ : XRocket
    estimator_ : the fitted head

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
