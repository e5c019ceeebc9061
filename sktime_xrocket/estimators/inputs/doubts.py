"""Layouts that are more likely a mistake than what they would be read as.

Each error shows the way out for both readings.
"""

import calendar
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from sktime_xrocket.core.kernels import N_TAPS
from sktime_xrocket.core.panel import Panel

_ID_NAME = re.compile(
    r"(.*[_ ])?(id|ids|case|cases|instance|instances|subject)|level_0|series|machine",
    re.I,
)
_TIME_NAME = re.compile(
    r"t|ts|level_1|.*(time|step|date|hour|minute|second|sample|frame|cycle|day|lag).*",
    re.I,
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_CALENDAR = {name.lower() for name in (*calendar.day_abbr, *calendar.month_abbr[1:])}
#: The rows that are looked at.
HEAD = 20_000


def _is(pattern: re.Pattern[str], name: object) -> bool:
    return isinstance(name, str) and pattern.fullmatch(name) is not None


def _roughness(values: np.ndarray, axis: int, lag: int = 1) -> float:
    """Return the typical size of the change over ``lag`` entries of an axis."""
    values = np.moveaxis(np.asarray(values, np.float64), axis, 0)
    changes = np.abs(values[lag:] - values[:-lag])
    changes = changes[np.isfinite(changes)]
    return float(changes.mean()) if len(changes) else np.inf


def check_axes(panel: Panel) -> None:
    """Refuse unnamed training cases that look like (time, channels)."""
    n_channels, length = panel.n_channels, panel.longest
    if n_channels < max(16, 2 * length) or length > 16:
        return
    if any(isinstance(label, str) for label in panel.labels):
        return
    if length >= N_TAPS or n_channels < 8 * length:
        some = np.stack(
            [np.asarray(panel.cases[i])[:, :length] for i in _longest(panel)]
        )
        some = some - some.mean(axis=1, keepdims=True)
        if not _roughness(some, 1) < 0.6 * _roughness(some, 2):
            return
    raise ValueError(
        f"X has {n_channels} channels of {length} time point(s), which looks like "
        "(cases, time, channels). Pass (cases, channels, time): X.transpose(0, 2, 1), "
        "or [case.T for case in X]. If there are that many channels, name them: "
        "[pd.DataFrame(case.T).add_prefix('ch') for case in X]."
    )


def _longest(panel: Panel) -> Iterable[int]:
    return np.flatnonzero(panel.lengths[:HEAD] == panel.lengths[:HEAD].max())[
        :16
    ].tolist()


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or not (column.iloc[:HEAD] % 1).any()


def _has_few_values(column: pd.Series) -> bool:
    return bool(1 < column.nunique() <= len(column) // 2)


def _is_grid(X: pd.DataFrame) -> bool:
    """Return whether the first two columns are as ``reset_index`` leaves a panel's."""
    if len(X) < 32 or all(dtype.kind == "f" for dtype in X.dtypes.to_numpy()[:2]):
        return False
    pair = X.iloc[:, :2]
    if pair.iloc[:HEAD].duplicated().any():
        return False
    sizes = pair.nunique()
    return bool(
        sizes.min() > 1 and sizes.max() <= len(X) // 2 and sizes.prod() <= 4 * len(X)
    )


def check_no_id_column(X: pd.DataFrame) -> None:
    """Refuse a flat frame that holds many cases, with their ids in a column."""
    found, names = None, X.columns.tolist()
    if len(X) < 4 or not X.columns.is_unique:
        return
    for name in (name for name in names if _is(_ID_NAME, name)):
        if _has_few_values(X[name]) and _is_whole(X[name]):
            times = [other for other in names if _is(_TIME_NAME, other)]
            found = [name, *(times or ["<time column>"])[:1]]
    if found is None and len(names) > 2 and _is_grid(X):
        found = names[1::-1] if _is(_TIME_NAME, names[0]) else names[:2]
    if found is not None:
        raise ValueError(
            f"The column {found[0]!r} looks like the id of each row's case, not like a "
            f"channel or a time point. Use X.set_index({found}). If X is one case, "
            "pass [X]; if each row is a case, leave that column out."
        )


def _numbers_in(columns: pd.Index) -> list[tuple[float, ...]] | None:
    """Return the numbers that tell columns apart, as in t1, t2, ..., or else None."""
    if columns.dtype.kind in "iufmM":
        return [(value,) for value in columns.argsort().argsort()]
    texts = [str(label) for label in columns]
    if len({_NUMBER.sub("#", text) for text in texts}) > 1:
        return None
    return [tuple(map(float, _NUMBER.findall(text))) for text in texts]


def check_rows_are_cases(X: pd.DataFrame | np.ndarray, values: np.ndarray) -> None:
    """Refuse a training table whose columns are not time points in order."""
    n_rows, width = values.shape
    table = False
    if isinstance(X, pd.DataFrame) and width > 1:
        numbers = _numbers_in(X.columns)
        if numbers is None:
            named = not all(str(label)[:3].lower() in _CALENDAR for label in X.columns)
            counted = np.mean([bool(_NUMBER.search(str(c))) for c in X.columns]) > 0.9
            table = named and n_rows > width and not (counted and width >= N_TAPS)
        elif _sorted_as_text(X.columns, numbers):
            raise ValueError(
                f"The columns of X are time points, but are sorted as text: "
                f"{X.columns[:3].tolist()}, .... Put them in order of time: "
                "X[sorted(X, key=lambda name: (len(name), name))]."
            )
        else:
            table = width < N_TAPS and X.index.dtype.kind in "mM" and n_rows > width
    if table or (n_rows >= max(10 * width, 100) and _is_recording(values[:HEAD])):
        raise ValueError(
            f"X looks like one recording of {n_rows:,} time points and {width} "
            f"channel(s), but would be read as {n_rows:,} cases of {width} time "
            "point(s). Cut it into cases: X, y, groups = sktime_xrocket.windows(X, y, "
            "length). If each row is a case, pass np.asarray(X)[:, None, :]."
        )


def _sorted_as_text(columns: pd.Index, numbers: list[tuple[float, ...]]) -> bool:
    in_order = sorted(numbers) in (numbers, numbers[::-1])
    return (
        not in_order
        and columns.inferred_type == "string"
        and list(columns) == sorted(columns)
    )


def _is_recording(values: np.ndarray) -> bool:
    """Return whether the columns are channels, by their units or their smoothness."""
    with np.errstate(all="ignore"):
        spreads = values.std(axis=0, dtype=np.float64)
        z = (values - values.mean(axis=0, dtype=np.float64)) / (spreads + 1e-300)
    sizes = spreads[spreads > 0]
    if 1 < len(sizes) <= values.shape[1] < N_TAPS and sizes.max() / 100 > sizes.min():
        return True
    down = _roughness(z, 0)
    return values.shape[1] > 1 and down < 0.7 * min(
        _roughness(z, 0, 5), _roughness(z, 1)
    )


def check_time_is_last(index: pd.MultiIndex, values: np.ndarray) -> None:
    """Refuse an index such as (date, id)."""
    *outer, last = index.names
    if _is(_TIME_NAME, last) or index.levels[-1].dtype.kind in "mM":
        return
    dated = [
        level.dtype.kind in "mM" or isinstance(level, pd.PeriodIndex)
        for level in index.levels
    ]
    if dated[-1]:
        return
    suspects = [
        i
        for i, name in enumerate(outer)
        if dated[i] or (_is(_TIME_NAME, name) and not _is(_ID_NAME, name))
    ]
    if not _is(_ID_NAME, last):
        if not suspects or len(index.levels[suspects[-1]]) == 1:
            return
        series = pd.Series(
            values[:HEAD, 0].astype(np.float64), index[:HEAD]
        ).sort_index()
        along, across = (
            series.groupby(level=[i for i in range(index.nlevels) if i != level])
            .diff()
            .abs()
            .mean()
            for level in (index.nlevels - 1, suspects[-1])
        )
        if not along >= 0.8 * across:
            return
    elif not suspects:
        return
    raise ValueError(
        f"The last level of X's index is read as time, but level {suspects[-1]} looks "
        f"like time and the last like an id. Use X.swaplevel({suspects[-1]}, -1). If "
        f"the last level is time, say so: X.rename_axis({[*outer, 'time']})."
    )
