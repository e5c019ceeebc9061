"""The three estimators for aeon. Their options and values are the sktime ones'."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.containers import native
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.targets import checked_targets, with_sampling
from sktime_xrocket.estimators.classification import ClassifierMethods
from sktime_xrocket.estimators.features import FeatureMethods
from sktime_xrocket.estimators.folds import held_out
from sktime_xrocket.estimators.inputs import to_panel
from sktime_xrocket.estimators.models import RegressorMethods
from sktime_xrocket.extras import require

require("aeon")

from aeon.classification import BaseClassifier
from aeon.regression import BaseRegressor
from aeon.transformations.collection import BaseCollectionTransformer

#: The folds of ``fit_predict``, as in aeon.
N_FOLDS = 10
_TAGS = {
    "X_inner_type": ["numpy3D", "np-list"],
    "algorithm_type": "convolution",
    "capability:multivariate": True,
    "capability:unequal_length": True,
}


class _OwnInput:
    """Unpacks aeon's collections directly, which keeps channel names and is faster."""

    metadata_: dict[str, Any]

    def _to_panel(self, X: Any, plan: Plan | None = None) -> Panel:
        X = list(map(native, X)) if isinstance(X, list) else X
        if isinstance(X, list) and X and isinstance(X[0], pd.DataFrame):
            # aeon's frames are (channels, time), the transpose of sktime's.
            X = [frame.T for frame in X]
        return to_panel(X, rows_are_cases=True, plan=plan)

    def _preprocess_collection(self, X: Any, store_metadata: bool = True) -> Any:
        if store_metadata:
            panel = self._to_panel(X)
            equal = panel.equal_lengths
            self.metadata_ = {
                "multivariate": panel.n_channels > 1,
                "missing_values": False,
                "unequal_length": not equal,
                "n_cases": len(panel),
                "n_channels": panel.n_channels,
                "n_timepoints": panel.longest if equal else None,
            }
        return X

    def _check_shape(self, X: Any) -> None:
        """Leave it to the engine, which also matches channels by name."""

    def _require_fit(self: Any) -> None:
        self._check_is_fitted()


class XRocket(FeatureMethods, _OwnInput, BaseCollectionTransformer):
    """``sktime_xrocket.XRocket`` for aeon. ``transform`` returns an array."""

    _tags: ClassVar = _TAGS | {
        "output_data_type": "Tabular",
        "capability:multithreading": True,
    }

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._n_jobs = Compute.of(self).n_threads
        self._fit_plan(X, y)
        return self

    def _transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self._features(self._to_panel(X, self.plan))

    def _fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        panel = self._to_panel(X)
        self._fit(panel, y).is_fitted = True
        return self._features(panel)

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"feature_cap": 840}


class _Model(_OwnInput):
    _default_transformer: ClassVar[Any] = XRocket

    def fit(
        self: Any, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Any:
        """Fit the features and the head.

        Parameters
        ----------
        X, y : a collection, and a label or target for each case
        groups, sample_weight : array-like (n_cases,), optional
            As for ``sktime_xrocket.XRocketClassifier.fit``.

        Returns
        -------
        self
        """
        return super().fit(with_sampling(self._to_panel(X), groups, sample_weight), y)  # type: ignore[misc]

    def _fit_setup(self: Any, X: Any, y: Any) -> Any:
        panel = self._to_panel(X)
        return super()._fit_setup(panel, self._paired(y, panel))  # type: ignore[misc]

    def _paired(self: Any, y: Any, panel: Panel) -> Any:
        checked = checked_targets(y, panel, self._regression)
        return np.asarray(checked)[:, 0] if np.shape(checked)[1:] == (1,) else checked

    def _fit(self: Any, X: Any, y: np.ndarray) -> Any:
        self._fit_model(self._to_panel(X), y)
        return self

    def score(self: Any, X: Any, y: Any, *args: Any, **kwargs: Any) -> float:
        """Return aeon's score, with ``y`` paired with the cases as in ``fit``."""
        self._require_fit()
        panel = self._read(X)
        return float(super().score(panel, self._paired(y, panel), *args, **kwargs))  # type: ignore[misc]

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"transformer": XRocket(840)}


class XRocketClassifier(ClassifierMethods, _Model, BaseClassifier):
    """``sktime_xrocket.XRocketClassifier`` for aeon."""

    _tags: ClassVar = _TAGS

    def _fit_predict(
        self, X: Panel, y: np.ndarray, cv_size: int = N_FOLDS, **_: Any
    ) -> Any:
        return self._held_out(X, y, cv_size, "predict")

    def _fit_predict_proba(
        self, X: Panel, y: np.ndarray, cv_size: int = N_FOLDS, **_: Any
    ) -> Any:
        return self._held_out(X, y, cv_size, "predict_proba")

    def _held_out(self, X: Panel, y: np.ndarray, cv_size: int, method: str) -> Any:
        fewest = np.unique(y, return_counts=True)[1].min()
        if min(fewest, cv_size) < 2:
            raise ValueError(
                "Cross-validation needs cv_size and each class to be at least 2."
            )
        return held_out(
            self._fit(X, y), X, y, StratifiedKFold(min(fewest, cv_size)), method
        )


class XRocketRegressor(RegressorMethods, _Model, BaseRegressor):
    """``sktime_xrocket.XRocketRegressor`` for aeon, which allows one target."""

    _tags: ClassVar = _TAGS

    def _fit_predict(self, X: Panel, y: np.ndarray) -> Any:
        return held_out(self._fit(X, y), X, y, KFold(N_FOLDS), "predict")
