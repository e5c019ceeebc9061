"""One reading of each layout, for the transformer, the models and their explainer."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.containers import native
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.steps import Calendar, Steps
from sktime_xrocket.estimators.inputs import doubts
from sktime_xrocket.estimators.inputs.times import (
    plain_times,
    refuse_repeat,
    stamps,
    time_order,
    timed,
)
from sktime_xrocket.estimators.inputs.values import channel_labels, numbers


def to_panel(X: Any, rows_are_cases: bool = False, plan: Plan | None = None) -> Panel:
    """Unpack a panel or a single series, for training or for a fitted ``plan``.

    To a transformer a table is one series (time, channels). With ``rows_are_cases`` it
    is (cases, time), as to a model, unless it has the plan's channels.
    """
    if isinstance(X, Panel):
        return X
    X = native(X)
    if isinstance(X, pd.Series) and X.dtype == object and _is_nested(X.to_frame()):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame) and _is_nested(X):
        return _from_nested(X)
    if isinstance(X, pd.DataFrame | pd.Series) and X.index.nlevels > 1:
        return _from_long(X)
    if isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2:
        return _from_table(X, rows_are_cases, plan)
    if isinstance(X, pd.Series):
        return _from_list([X])
    if isinstance(X, list | tuple):
        panel = _from_list(X)
    elif not isinstance(X, np.ndarray):
        raise TypeError(
            "X must be an array (cases, channels, time), a series or data frame, or a "
            f"list of them, got {type(X).__name__}. Dask arrays go to "
            "sktime_xrocket.distributed."
        )
    elif X.ndim in (1, 3):
        panel = Panel(numbers(X if X.ndim == 3 else X[None, None]))
    else:
        raise ValueError(
            f"X must have the shape (cases, channels, time), got {X.shape}."
        )
    if plan is None:
        doubts.check_axes(panel)
    return panel


def _from_table(X: Any, rows_are_cases: bool, plan: Plan | None) -> Panel:
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame and not (plan is not None and set(X.columns) <= {*plan.channels}):
        doubts.check_no_id_column(X)
    if not rows_are_cases or (plan is not None and _has_channels(X, plan)):
        if is_frame:
            return _from_list([X])
        warnings.warn(
            f"A 2D array of shape {X.shape} is read as one series with {X.shape[0]} "
            f"time points and {X.shape[1]} channel(s). For {X.shape[0]} cases, pass "
            f"X[:, None, :], of shape {(X.shape[0], 1, X.shape[1])}.",
            stacklevel=6,
        )
        return Panel(numbers(X).T[None])
    dated = is_frame and X.columns.dtype.kind in "mM" and X.columns.is_unique
    if is_frame and not dated and plan is not None and plan.time_labels:
        X = _in_fitted_order(X, plan.time_labels)
    values = numbers(X)
    panel = Panel(values[:, None], ids=X.index if is_frame else None)
    if dated:
        times = plain_times(X.columns)
        order = time_order(times, None)
        panel = timed(
            replace(panel, cases=panel.cases[..., order]), [times[order]] * len(X)
        )
    if plan is None or (is_frame and not plan.time_labels):
        doubts.check_rows_are_cases(X, values)
    if plan is not None:
        return panel
    labels = _time_labels(X) if is_frame else ("",) * (X.shape[1] == 1)
    return replace(panel, time_labels=labels)


def _time_labels(X: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, X.columns.tolist()))


def _has_channels(X: Any, plan: Plan) -> bool:
    """Return whether a table's columns are a fitted model's channels, and not time."""
    if len(plan.time_labels) == 1:
        return False
    if len(plan.channels) > 1 or X.shape[1] == 1:
        return True
    return (
        plan.named
        and isinstance(plan.channels[0], str)
        and plan.channels[0] in getattr(X, "columns", ())
    )


def _in_fitted_order(X: pd.DataFrame, fitted: tuple[str, ...]) -> pd.DataFrame:
    """Order the time points of a table by name, where they are those of training."""
    labels = _time_labels(X)
    if labels == fitted or len(set(fitted)) < len(fitted):
        return X
    positions = pd.Index(fitted, dtype=object).get_indexer(labels)
    known = positions[positions >= 0]
    if len(known) == len(labels):
        return X.iloc[:, positions.argsort()]
    if (np.diff(known) < 0).any():
        raise ValueError(
            "The columns of X are time points, but only some are those of training, "
            f"and in another order; {labels[positions.argmin()]!r} is new. Put them in "
            "order of time and pass X.to_numpy()."
        )
    return X


def _is_nested(X: pd.DataFrame) -> bool:
    return len(X) > 0 and any(
        dtype == np.dtype(object)
        and isinstance(X.iat[0, i], pd.Series | np.ndarray | list)
        for i, dtype in enumerate(X.dtypes)
    )


def in_time_order(series: Any, case: Hashable) -> tuple[np.ndarray, pd.Index | None]:
    """Return the values of one case or one cell by time, and any time stamps."""
    values = numbers(series)
    index: Any = getattr(series, "index", None)
    if (type(index) is pd.RangeIndex and index.step == 1) or not isinstance(
        index, pd.Index
    ):
        return values, None
    if isinstance(index, pd.MultiIndex):
        if index.nlevels > 1 and len(index.droplevel(-1).unique()) > 1:
            raise ValueError(
                f"Case {case!r} has several ids in its index. Join such frames into "
                "one panel, as with pd.concat(X, keys=range(len(X)))."
            )
        index = index.get_level_values(-1)
    index = plain_times(index)
    order = time_order(index, case)
    if isinstance(order, slice):
        # Cases that share an index object have its steps measured once.
        return values, index
    return values[order], index[order]


def _from_list(X: list[Any] | tuple[Any, ...]) -> Panel:
    """Unpack data frames (time, channels) or, as in aeon, arrays (channels, time)."""
    cases: list[np.ndarray] = []
    X, times = [native(item) for item in X], []
    first: Any = X[0] if X else None
    channels = (
        channel_labels(first) if isinstance(first, pd.DataFrame | pd.Series) else None
    )
    for position, item in enumerate(X):
        case, index = in_time_order(item, position)
        times.append(index)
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
    return timed(Panel(cases, channels), times)


def _from_nested(X: pd.DataFrame) -> Panel:
    cases, times = [], []
    channels = channel_labels(X)
    for case, cells in zip(X.index, X.to_numpy(), strict=True):
        rows, indexes = zip(*(in_time_order(cell, case) for cell in cells), strict=True)
        times.append(indexes[0])
        if any(row.ndim != 1 or len(row) != len(rows[0]) for row in rows):
            sizes = {c: row.size for c, row in zip(X.columns, rows, strict=True)}
            raise ValueError(
                f"The channels of case {case!r} must be series of one length, but "
                f"have the lengths {sizes}. Resample them to shared time points."
            )
        cases.append(np.array(rows))
    return timed(Panel(cases, channels, X.index), times)


def _from_long(X: pd.DataFrame | pd.Series) -> Panel:
    """Unpack rows indexed by one or more case levels and then time, in any order."""
    index = X.index
    assert isinstance(index, pd.MultiIndex)
    if len(X) == 0:
        return Panel([])
    values = numbers(X).reshape(len(X), -1)
    doubts.check_time_is_last(index, values)
    case = np.zeros(len(X), dtype=np.int64)
    for own, level in zip(index.codes[:-1], index.levels, strict=False):
        case = pd.factorize(case * (len(level) + 1) + own + 1)[0]
    has_all = index.codes[-1].min() >= 0
    times = plain_times(index.levels[-1] if has_all else pd.Index([np.nan]))
    key = case * len(times) + times.argsort().argsort()[index.codes[-1]]

    rows, codes = np.arange(len(X)), index.codes[-1]
    if not (key[1:] > key[:-1]).all():
        rows = np.argsort(key, kind="stable")
        repeats = rows[1:][np.diff(key[rows]) == 0]
        if len(repeats):
            *ids, time = index[repeats[:1]].tolist()[0]
            refuse_repeat(ids[0] if len(ids) == 1 else tuple(ids), time)
        values, codes = values[rows], codes[rows]
    lengths = np.bincount(case)
    starts = np.cumsum(lengths) - lengths
    case_ids = index[rows[starts]].droplevel(-1)
    cases: Any = values.T
    if lengths.min() == lengths.max():
        cases = values.reshape(len(lengths), lengths[0], -1).transpose(0, 2, 1)
    else:
        cases = np.split(cases, starts[1:], axis=1)
    channels = channel_labels(X)

    # Mostly all steps are the same, which is quicker to see for all cases at once.
    ticks, seconds = stamps(times)
    ticks = ticks.take(codes)
    steps = ticks[1:] - ticks[:-1]
    steps[starts[1:] - 1] = steps[:1] if lengths[0] > 1 else 0
    if len(steps) and 0 < steps.max() <= steps.min() * (1 + 1e-6):
        usual = np.full(len(lengths), steps[0] * (seconds or 1.0))
        calendar = Calendar(partial(_times_from, times, codes, lengths.max()), starts)
        known = Steps(usual, 0 * usual, seconds is not None, calendar)
        return Panel(cases, channels, case_ids, steps=known)
    indexes = [times[own] for own in np.split(codes, starts[1:])]
    return timed(Panel(cases, channels, case_ids), indexes)


def _times_from(times: pd.Index, codes: np.ndarray, most: int, start: int) -> pd.Index:
    return times[codes[start : start + most]]
