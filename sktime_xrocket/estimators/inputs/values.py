"""The values of a series or frame as numbers, and the names of its channels."""

from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from sktime_xrocket.containers import native

_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


def numbers(data: Any) -> np.ndarray:
    """Return real numbers as an array, without a copy where they already are one."""
    data = native(data)
    if isinstance(data, np.ma.MaskedArray):
        data = numbers(data.data) + np.where(data.mask, np.nan, 0.0)
    values = data.to_numpy() if hasattr(data, "to_numpy") else np.asarray(data)
    if values.dtype.kind in "biuf":
        return values
    if isinstance(data, pd.DataFrame):
        return np.column_stack([numbers(column) for _, column in data.items()])
    if values.dtype == object:
        missing = pd.isna(values)
        kind = pd.api.types.infer_dtype(values[~missing])
        if kind in _NUMERIC or all(map(pd.api.types.is_number, values[~missing])):
            return np.where(missing, np.nan, values).astype(np.float64)
    _refuse_type(getattr(data, "name", None), getattr(data, "dtype", values.dtype))


def _refuse_type(name: Hashable, dtype: object) -> NoReturn:
    where = "X" if name is None else f"Channel {name!r}"
    raise TypeError(
        f"{where} holds {dtype} values, but XRocket takes real numbers only, not text, "
        "dates or categorical data. Drop or encode it; time stamps and case ids belong "
        "in the index, as with X.set_index([id_column, time_column])."
    )


def channel_labels(X: pd.DataFrame | pd.Series) -> tuple[Hashable, ...] | None:
    """Return the channels' names, if they have any, after checking the columns."""
    for name, dtype in X.dtypes.items() if X.ndim == 2 else [(X.name, X.dtype)]:
        if isinstance(dtype, pd.CategoricalDtype):
            _refuse_type(name, "categorical")
    if isinstance(X, pd.Series):
        return None if X.name is None else tuple(pd.Index([X.name]).tolist())
    if not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()].tolist()
        raise ValueError(f"Channel names must be distinct; rename {repeated}.")
    return tuple(X.columns.tolist())
