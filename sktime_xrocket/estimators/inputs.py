"""Every accepted input type, unpacked to a ``Panel``.

sktime's own checks and conversions take longer than the transform, and some lose ids or
scramble rows, so the estimators turn them off and call ``to_panel`` instead.
"""

import warnings
from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel

_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


def to_panel(X: Any, rows_are_cases: bool = False) -> Panel:
    """Unpack a panel or a single series.

    To a transformer a 2D array is one series (time, channels). With ``rows_are_cases``
    it is (cases, time), as to a classifier or regressor.
    """
    if isinstance(X, Panel):
        return X
    if isinstance(X, np.ndarray):
        return Panel(_array_cases(X, rows_are_cases))
    if isinstance(X, list | tuple):
        return _from_list(X)
    if isinstance(X, pd.Series) and X.dtype == object and _is_nested(X.to_frame()):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame) and _is_nested(X):
        return _from_nested(X)
    if isinstance(X, pd.DataFrame | pd.Series):
        if isinstance(X.index, pd.MultiIndex):
            return _from_long(X)
        if rows_are_cases and X.ndim == 2:
            return Panel(numbers(X)[:, None], ids=X.index)
        return _from_list([X])
    raise TypeError(
        "X must be an array (cases, channels, time), a pandas series or panel, or a "
        f"list of series, got {type(X).__name__}. Dask arrays go to "
        "sktime_xrocket.distributed."
    )


def _array_cases(X: np.ndarray, rows_are_cases: bool) -> np.ndarray:
    X = numbers(X)
    if X.ndim == 3:
        return X
    if X.ndim == 1:
        return X[None, None]
    if X.ndim != 2:
        raise ValueError(
            f"X must have the shape (cases, channels, time), got {X.shape}."
        )
    if rows_are_cases:
        return X[:, None]
    warnings.warn(
        f"A 2D array of shape {X.shape} is read as one series with {X.shape[0]} time "
        f"points and {X.shape[1]} channel(s). For {X.shape[0]} cases, pass "
        f"X[:, None, :], of shape {(X.shape[0], 1, X.shape[1])}.",
        stacklevel=6,
    )
    return X.T[None]


def numbers(data: Any) -> np.ndarray:
    """Return real numbers as an array, without a copy where they already are one."""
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
        "in the index."
    )


def _labels(X: pd.DataFrame | pd.Series) -> tuple[Hashable, ...] | None:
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


def _is_nested(X: pd.DataFrame) -> bool:
    return len(X) > 0 and any(
        dtype == np.dtype(object)
        and isinstance(X.iat[0, i], pd.Series | np.ndarray | list)
        for i, dtype in enumerate(X.dtypes)
    )


def _in_time_order(series: Any, case: Hashable) -> np.ndarray:
    """Return the values of one case or one cell, sorted by its time index."""
    values = numbers(series)
    index = getattr(series, "index", None)
    if not isinstance(index, pd.Index):
        return values
    if isinstance(index, pd.RangeIndex) and index.step > 0:
        return values
    _check_time_type(index)
    if not index.is_unique:
        _refuse_repeat(case, index[index.duplicated()][0])
    return values if index.is_monotonic_increasing else values[index.argsort()]


def _check_time_type(times: pd.Index) -> None:
    if times.inferred_type in ("string", "mixed", "mixed-integer") or times.hasnans:
        raise TypeError(
            "The time index must hold numbers or dates, with none missing, so that "
            "its order is clear. Convert it, for example with pd.to_datetime."
        )


def _refuse_repeat(case: Hashable, time: Any) -> NoReturn:
    raise ValueError(
        f"Case {case!r} has the time point {time} more than once. Give each case its "
        "own id, and drop or average repeated readings."
    )


def _from_list(X: list[Any] | tuple[Any, ...]) -> Panel:
    """Unpack data frames (time, channels) or, as in aeon, arrays (channels, time)."""
    cases: list[np.ndarray] = []
    first: Any = X[0] if X else None
    channels = _labels(first) if isinstance(first, pd.DataFrame | pd.Series) else None
    for position, item in enumerate(X):
        case = _in_time_order(item, position)
        if case.ndim not in (1, 2) or isinstance(item, pd.DataFrame) != isinstance(
            first, pd.DataFrame
        ):
            raise TypeError(
                "A list must hold one data frame (time, channels) or one array "
                f"(channels, time) for each case; case {position} does not fit."
            )
        if isinstance(item, pd.DataFrame):
            case = case.T
            if not item.columns.equals(first.columns):
                if sorted(map(repr, item.columns)) != sorted(map(repr, first.columns)):
                    raise ValueError(
                        f"Case {position} has the channels {list(item.columns)}, but "
                        f"case 0 has {list(first.columns)}. All cases need the same."
                    )
                case = case[item.columns.get_indexer(first.columns)]
        cases.append(np.atleast_2d(case))
        if len(cases[-1]) != len(cases[0]):
            raise ValueError(
                f"Case {position} has {len(cases[-1])} channel(s), but case 0 has "
                f"{len(cases[0])}. Arrays in a list are (channels, time)."
            )
    # The names of a list of series are more likely the cases' than a channel's.
    if isinstance(first, pd.Series) and len(X) > 1:
        channels = None
    return Panel(cases, channels)


def _from_nested(X: pd.DataFrame) -> Panel:
    cases = []
    channels = _labels(X)
    for case, cells in zip(X.index, X.to_numpy(), strict=True):
        rows = [_in_time_order(cell, case) for cell in cells]
        if any(row.ndim != 1 or len(row) != len(rows[0]) for row in rows):
            sizes = {c: row.size for c, row in zip(X.columns, rows, strict=True)}
            raise ValueError(
                f"The channels of case {case!r} must be series of one length, but "
                f"have the lengths {sizes}. Resample them to shared time points."
            )
        cases.append(np.array(rows))
    return Panel(cases, channels, X.index)


def _from_long(X: pd.DataFrame | pd.Series) -> Panel:
    """Unpack rows indexed by one or more case levels and then time, in any order."""
    index = X.index
    assert isinstance(index, pd.MultiIndex)
    if index.nlevels == 1:
        return _from_list([X.set_axis(index.get_level_values(0))])
    if len(X) == 0:
        return Panel([])
    values = numbers(X).reshape(len(X), -1)
    case = np.zeros(len(X), dtype=np.int64)
    for codes, level in zip(index.codes[:-1], index.levels, strict=False):
        case = pd.factorize(case * (len(level) + 1) + codes + 1)[0]
    times = index.levels[-1]
    _check_time_type(times if index.codes[-1].min() >= 0 else pd.Index([np.nan]))
    key = case * len(times) + times.argsort().argsort()[index.codes[-1]]

    rows = np.arange(len(X))
    if not (key[1:] > key[:-1]).all():
        rows = np.argsort(key, kind="stable")
        repeats = rows[1:][np.diff(key[rows]) == 0]
        if len(repeats):
            *ids, time = index[repeats[:1]].tolist()[0]
            _refuse_repeat(ids[0] if len(ids) == 1 else tuple(ids), time)
        values = values[rows]
    lengths = np.bincount(case)
    starts = np.cumsum(lengths) - lengths
    case_ids = index[rows[starts]].droplevel(-1)
    if lengths.min() == lengths.max():
        cases = values.reshape(len(lengths), lengths[0], -1).transpose(0, 2, 1)
        return Panel(cases, _labels(X), case_ids)
    return Panel(np.split(values.T, starts[1:], axis=1), _labels(X), case_ids)
