"""What time stamps say: the order of the points, their step, and holes among them."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.steps import Calendar, Steps

#: A hole is this many times as long as nine in ten of its case's steps are, at most.
HOLE = 5.5
#: The most values that holes may add to a panel.
MAX_MISSING = 2**27
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_NO_HOLES = np.zeros(0, np.int64)
_DAY = pd.Timedelta(days=1)


class Stamps(NamedTuple):
    """Time stamps as numbers, and the seconds in a unit if they are dates."""

    values: np.ndarray
    seconds: float | None


def plain_times(times: pd.Index) -> pd.Index:
    """Return a time index that sorts by time, or refuse it."""
    if times.dtype.kind in "iumM" and not times.hasnans:
        return times
    if isinstance(times, pd.CategoricalIndex):
        times = pd.Index(np.asarray(times))
    if times.dtype == object:
        kind = times.inferred_type
        times = pd.to_datetime(times) if kind == "date" else times.infer_objects()
    if times.inferred_type in ("string", "mixed", "mixed-integer") or times.hasnans:
        raise TypeError(
            "The time index must hold numbers or dates, with none missing, so that "
            "its order is clear. Convert it, for example with pd.to_datetime. If time "
            "is not the last level of the index, use X.swaplevel()."
        )
    return times


def refuse_repeat(case: Hashable, time: Any) -> NoReturn:
    """Refuse a case that has a time point twice."""
    raise ValueError(
        f"Case {case!r} has the time point {time} more than once. Give each case its "
        "own id, and drop or average repeated readings."
    )


def time_order(times: pd.Index, case: Hashable) -> slice | np.ndarray:
    """Return what sorts a case's plain time index, or refuse a repeated point."""
    if not times.is_unique:
        refuse_repeat(case, times[times.duplicated()][0])
    return slice(None) if times.is_monotonic_increasing else times.argsort()


def stamps(times: pd.Index) -> Stamps:
    """Return a plain time index as numbers. Other labels count in steps of 1."""
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return Stamps(times.asi8, _SECONDS[times.unit])
    if times.dtype.kind in "iuf":
        return Stamps(times.to_numpy("f8" if times.dtype.kind == "f" else "i8"), None)
    return Stamps(times.argsort().argsort(), None)


def steps_of(times: pd.Index) -> tuple[np.ndarray, bool]:
    """Return the steps of a plain time index, and whether they are seconds."""
    values, seconds = stamps(times)
    return (values[1:] - values[:-1]) * (seconds or 1.0), seconds is not None


def find_holes(times: pd.Index, steps: np.ndarray, strict: bool = False) -> np.ndarray:
    """Return the positions of the steps over which readings are missing.

    Weekends are not among them, nor nights that recur at the same hours. ``strict``
    also finds the steps that would be holes in a mere piece of the series.
    """
    if len(steps) < 2 or steps.max() <= HOLE * steps.min():
        return _NO_HOLES
    usual = np.quantile(steps, 0.5 if strict else 0.9, method="lower")
    return holes_beyond(times, steps, usual, strict)


def holes_beyond(
    times: pd.Index, steps: np.ndarray, usual: float, strict: bool
) -> np.ndarray:
    """Return what ``find_holes`` does, given the usual step."""
    holes = np.flatnonzero(steps > HOLE * usual)
    if not isinstance(times, pd.DatetimeIndex) or len(holes) == 0:
        return holes
    stops, starts = (times[at].tz_localize(None) for at in (holes, holes + 1))
    days = np.asarray((starts.normalize() - stops.normalize()) // _DAY)
    weekday = np.asarray(stops.day_of_week)
    # Friday or Thursday to Sunday, Monday or Tuesday, for a holiday next to it.
    weekend = np.isin(weekday, (3, 4)) & np.isin(weekday + days, (6, 7, 8))
    hours = pd.Series(stops.hour * 24 + starts.hour).where((days > 0) & (days < 6))
    nightly = (hours.notna() & hours.duplicated(keep=False)).to_numpy()
    return holes[~(weekend | (nightly & (not strict)))]


def timed(panel: Panel, times: list[Any]) -> Panel:
    """Return the panel with its cases' steps, and with NaN in their holes.

    ``times`` has each case's sorted time index, or None. Cases may share one object.
    """
    if all(index is None for index in times):
        return panel
    cases, n_missing, spaced = None, 0, list(times)
    usual, doubts = np.full((2, len(panel)), np.nan)
    last, dated = None, False
    for i, index in enumerate(times):
        if index is None or len(index) < 2:
            continue
        if index is not last:
            last, (steps, dated) = index, steps_of(index)
            step, doubt, holes = _measure(index, steps)
        usual[i], doubts[i] = step, doubt
        if len(holes):
            missing = np.rint(steps[holes] / step) - 1
            n_missing += missing.sum() * panel.n_channels
            if n_missing > MAX_MISSING:
                raise ValueError(
                    f"Case {panel.case_id(i)!r} has no readings from {index[holes[0]]} "
                    f"to {index[holes[0] + 1]}, and the holes in X are too long to "
                    "fill. Cut the cases at them, as sktime_xrocket.windows does."
                )
            cases = cases or list(panel.cases)
            places = np.repeat(holes + 1, missing.astype(np.int64))
            cases[i] = np.insert(cases[i].astype(np.float64), places, np.nan, axis=1)
            if dated:
                known = np.insert(np.arange(len(index)), places, -1)
                spaced[i] = index.take(known, fill_value=pd.NaT)
    if last is None:
        return panel
    calendar = Calendar(partial(getitem, spaced), np.arange(len(panel)))
    return replace(
        panel, cases=cases or panel.cases, steps=Steps(usual, doubts, dated, calendar)
    )


def _measure(index: pd.Index, steps: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return the usual step, how far off it may be by jitter, and the holes."""
    ordered, last = np.sort(steps), len(steps) - 1
    if ordered[last] <= ordered[0] * (1 + 1e-6):
        return ordered[0], 0.0, _NO_HOLES
    low, step, high = ordered[[last // 4, last // 2, last - last // 4]]
    # The median of n steps is off by about their quartiles' distance over root n. Where
    # single readings drop out, either quartile may be the clock's step.
    doubt = max(5 * (high - low) / len(steps) ** 0.5, step - low, high - step)
    return step, doubt, find_holes(index, steps)
