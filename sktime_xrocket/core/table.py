"""The feature table, read from the same arrays as the counting loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.kernels import N_TAPS, PATTERNS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import VIEWS


def objects(items: Sequence[Any]) -> np.ndarray:
    """Return a 1D array of the items, even where they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


_PATTERNS = objects([tuple(pattern) for pattern in PATTERNS.tolist()])


def feature_index(plan: Plan) -> pd.Index:
    """Return the feature names as a new index."""
    return pd.Index(plan.names, dtype=object, copy=True)


def as_table(plan: Plan, features: np.ndarray, ids: Any = None) -> pd.DataFrame:
    """Label feature values, without copying them."""
    return pd.DataFrame(features, index=ids, columns=feature_index(plan), copy=False)


def feature_table(plan: Plan) -> pd.DataFrame:
    """Return one row for each feature, in column order."""
    labels = [tuple(plan.channels[c] for c in row) for row in plan.combinations]
    methods = objects(["multiplicative" if plan.multiply else "additive"])
    dilation = plan.dilation.astype(np.int64)
    columns = {
        "view": objects(VIEWS)[plan.view],
        "kernel": plan.kernel.astype(np.int64),
        "pattern": _PATTERNS[plan.kernel],
        "dilation": dilation,
        "span": (N_TAPS - 1) * dilation + 1,
        "channels": objects(labels)[plan.combination],
        "method": methods.repeat(len(plan)),
        "quantile": plan.quantile.copy(),
        "threshold": plan.threshold.astype(np.float64),
    }
    # An explicit dtype keeps pandas from inspecting every object.
    series = {k: pd.Series(v, dtype=v.dtype, copy=False) for k, v in columns.items()}
    table = pd.DataFrame(series, copy=False)
    table.index = feature_index(plan)
    return table
