"""The three estimators for aeon. Their options and values are the sktime ones'."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.estimators.features import FeatureMethods
from sktime_xrocket.estimators.inputs import to_panel
from sktime_xrocket.estimators.models import ClassifierMethods, RegressorMethods
from sktime_xrocket.extras import require

require("aeon")

from aeon.classification import BaseClassifier
from aeon.regression import BaseRegressor
from aeon.transformations.collection import BaseCollectionTransformer

_TAGS = {
    "X_inner_type": ["numpy3D", "np-list"],
    "algorithm_type": "convolution",
    "capability:multivariate": True,
    "capability:unequal_length": True,
}


class _OwnInput:
    """Unpacks aeon's collections directly, which keeps channel names and is faster."""

    metadata_: dict[str, Any]

    def _to_panel(self, X: Any) -> Panel:
        if isinstance(X, list) and X and isinstance(X[0], pd.DataFrame):
            # aeon's frames are (channels, time), the transpose of sktime's.
            X = [frame.T for frame in X]
        return to_panel(X, rows_are_cases=True)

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
        self._fit_plan(X)
        return self

    def _transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self._features(self._to_panel(X))

    def _fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        panel = self._to_panel(X)
        self._fit(panel).is_fitted = True
        return self._features(panel)

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"feature_cap": 840}


class _Model(_OwnInput):
    _default_transformer: ClassVar[Any] = XRocket

    def _fit(self: Any, X: Any, y: np.ndarray) -> Any:
        self._fit_model(self._to_panel(X), y)
        return self

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"transformer": XRocket(840)}


class XRocketClassifier(ClassifierMethods, _Model, BaseClassifier):
    """``sktime_xrocket.XRocketClassifier`` for aeon."""

    _tags: ClassVar = _TAGS


class XRocketRegressor(RegressorMethods, _Model, BaseRegressor):
    """``sktime_xrocket.XRocketRegressor`` for aeon, which allows one target."""

    _tags: ClassVar = _TAGS
