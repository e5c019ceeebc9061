"""What ``*`` builds from an XRocket, or from one of its models."""

from typing import Any

import pandas as pd
from sktime.classification.compose import ClassifierPipeline, SklearnClassifierPipeline
from sktime.regression.compose import RegressorPipeline, SklearnRegressorPipeline
from sktime.transformations.adapt import TabularToSeriesAdaptor
from sktime.transformations.compose import TransformerPipeline
from sktime.utils.sklearn import is_sklearn_transformer

from sktime_xrocket.core.pairing import in_case_order


class _Pairing:
    """Pairs ``y`` with the cases by id, before sktime drops its index."""

    def fit(self, X: Any, y: Any) -> Any:
        """Fit the steps in turn."""
        return super().fit(X, _in_order(X, y))  # type: ignore[misc]

    def score(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the accuracy or R²."""
        return super().score(X, _in_order(X, y), *args, **kwargs)  # type: ignore[misc]

    def __rmul__(self, other: Any) -> Any:
        """Put a step first."""
        return pairing(super().__rmul__(other))  # type: ignore[misc]


def _in_order(X: Any, y: Any) -> Any:
    if not isinstance(X, pd.DataFrame) or not isinstance(y, pd.Series | pd.DataFrame):
        return y
    ids = X.index.droplevel(-1).unique() if X.index.nlevels > 1 else X.index
    return in_case_order(y, ids) if len(ids) == len(y) else y


class PairedClassifierPipeline(_Pairing, ClassifierPipeline):
    """sktime's pipeline, with labels paired by id."""


class PairedRegressorPipeline(_Pairing, RegressorPipeline):
    """sktime's pipeline, with targets paired by id."""


class PairedSklearnClassifierPipeline(_Pairing, SklearnClassifierPipeline):
    """sktime's pipeline, with labels paired by id."""


class PairedSklearnRegressorPipeline(_Pairing, SklearnRegressorPipeline):
    """sktime's pipeline, with targets paired by id."""


_PAIRED = {own.__bases__[-1]: own for own in _Pairing.__subclasses__()}


def pairing(built: Any) -> Any:
    """Return what ``*`` has built; if it ends in a model, as one that pairs by id."""
    own = _PAIRED.get(type(built))
    return built if own is None else own(**built.get_params(deep=False))


class FeaturePipeline(TransformerPipeline):
    """A pipeline whose scikit-learn steps take a table of cases with any ids."""

    def __mul__(self, other: Any) -> Any:
        """Append a step."""
        if not is_sklearn_transformer(other) or hasattr(other, "predict"):
            return pairing(super().__mul__(other))
        # The adaptor would check the table as a time series, and refuse unsorted ids.
        step = TabularToSeriesAdaptor(other).set_config(input_conversion="off")
        return FeaturePipeline(super().__mul__(step).steps)
