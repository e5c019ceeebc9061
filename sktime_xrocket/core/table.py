"""The feature table, read from the same arrays as the counting loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.kernels import kernel_span
from sktime_xrocket.core.kinds import ALL_PATTERNS, KINDS, Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import extent
from sktime_xrocket.core.views import VIEWS


def objects(items: Sequence[Any]) -> np.ndarray:
    """Return a 1D array of the items, even where they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


_PATTERNS = objects([tuple(pattern) for pattern in ALL_PATTERNS.tolist()])


def _index(plan: Plan) -> pd.Index:
    return pd.Index(plan.names, dtype=object, copy=False)


def feature_index(plan: Plan) -> pd.Index:
    """Return the feature names as a new index."""
    return plan.derive(_index).copy(deep=True)


def as_table(plan: Plan, features: np.ndarray, ids: Any = None) -> pd.DataFrame:
    """Label feature values, without copying them."""
    return pd.DataFrame(features, index=ids, columns=feature_index(plan), copy=False)


def spans(view: np.ndarray, kind: np.ndarray, dilation: np.ndarray) -> np.ndarray:
    """Return the points from a shape's first tap to its last, or in a view's window."""
    taps = kernel_span(dilation)
    return np.where(kind == Kind.SHAPE, taps, 1 + sum(extent(view, kind, dilation)))


def feature_table(plan: Plan) -> pd.DataFrame:
    """Return one row for each feature, in column order."""
    labels = [tuple(plan.channels[c] for c in row) for row in plan.combinations]
    rows = zip(plan.signs.tolist(), labels, strict=True)
    signs = [tuple(row[: len(channels)]) for row, channels in rows]
    method = "signed" if (plan.signs < 0).any() else "additive"
    methods = objects(["multiplicative" if plan.multiply else method])
    dilation = plan.dilation.astype(np.int64)
    columns = {
        "view": objects(VIEWS)[plan.view],
        "kernel": plan.kernel.astype(np.int64),
        "pattern": _PATTERNS[plan.kernel],
        "dilation": dilation,
        "span": spans(plan.view, plan.kind, dilation),
        "channels": objects(labels)[plan.combination],
        "method": methods.repeat(len(plan)),
        "quantile": plan.quantile.copy(),
        "threshold": plan.threshold.astype(np.float64),
        "kind": objects(KINDS)[plan.kind],
        "signs": objects(signs)[plan.combination],
        "padding": objects([plan.padding]).repeat(len(plan)),
        "start": plan.part / plan.n_parts,
        "stop": (plan.part + 1) / plan.n_parts,
        "neutral": plan.neutral.astype(np.float64),
    }
    # An explicit dtype keeps pandas from inspecting every object, and one index from
    # aligning the columns.
    index = feature_index(plan)
    series = {k: pd.Series(v, index, v.dtype, copy=False) for k, v in columns.items()}
    return pd.DataFrame(series, index, copy=False)
