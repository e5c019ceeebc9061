"""One series to forecast: its values, its inputs and its evenly spaced times."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.schedule import runs

#: The series' key where there is only one.
ONLY = ()
#: The most times that are tried in a row for a frequency.
FREQUENCY_TIMES = 64


def split(frame: pd.DataFrame) -> Iterator[tuple[tuple[Hashable, ...], pd.DataFrame]]:
    """Yield the key and the rows of each series in a frame, sorted by time."""
    index = frame.index
    if index.nlevels == 1:
        yield ONLY, frame.sort_index()
        return
    codes, keys = index.droplevel(-1).factorize()
    times = index.get_level_values(-1)
    order = times.argsort(kind="stable")
    order = order[codes[order].argsort(kind="stable")]
    frame, edges = frame.set_axis(times).iloc[order], runs(codes[order])
    for key, first, stop in zip(keys, edges, edges[1:], strict=False):
        yield key if index.nlevels > 2 else (key,), frame.iloc[first:stop]


def frequency_of(times: pd.Index) -> Any:
    """Return the step of dates or durations, even beside a gap; None for others."""
    if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return None
    found = times.freq or times.inferred_freq
    # Business days look like days over a short stretch, so long ones come first.
    for size in (FREQUENCY_TIMES, 12, 3):
        for start in range(0, min(len(times) - size, 4 * FREQUENCY_TIMES) + 1, size):
            found = found or times[start : start + size].inferred_freq
    if found is None and len(times) > 1:
        found = (times[1:] - times[:-1]).min()
    return pd.tseries.frequencies.to_offset(found)


@lru_cache(256, typed=True)
def _times_from(first: Any, zone: str, n_times: int, frequency: Any) -> pd.Index:
    if isinstance(first, pd.Period):
        return pd.period_range(first, periods=n_times)
    if isinstance(first, pd.Timestamp | pd.Timedelta):
        make = pd.date_range if isinstance(first, pd.Timestamp) else pd.timedelta_range
        return make(first, periods=n_times, freq=frequency, unit=first.unit)
    return pd.RangeIndex(first, first + n_times)


def times_from(first: Any, n_times: int, frequency: Any) -> pd.Index:
    """Return evenly spaced times. The series of a panel mostly share them."""
    # One instant in two zones or units is one key to a cache.
    zone = f"{getattr(first, 'tz', '')} {getattr(first, 'unit', '')}"
    return _times_from(first, zone, n_times, frequency)


@dataclass(frozen=True, eq=False)
class Series(Saved):
    """A series without gaps.

    Attributes
    ----------
    key : tuple
        Its labels in a panel or hierarchy.
    times : Index
    frequency : DateOffset or None
    values : ndarray (1 + inputs, times)
        The target and then each input.
    ahead : DataFrame or None
        Inputs that are known after the last time.
    """

    key: tuple[Hashable, ...]
    times: pd.Index
    frequency: Any
    values: np.ndarray
    ahead: pd.DataFrame | None

    @classmethod
    def of(
        cls, key: tuple[Hashable, ...], y: pd.DataFrame, X: Any, frequency: Any
    ) -> Self:
        """Check a target and its inputs, which are sorted frames of floats."""
        series = cls(key, y.index, frequency, y.to_numpy().T.copy(), None)
        series._check_times()
        series._check_known("y", y)
        if X is None:
            return series
        values = np.vstack([series.values, series.inputs_at(y.index, X)])
        return replace(series, values=values, ahead=X[X.index > y.index[-1]])

    def __len__(self) -> int:
        return len(self.times)

    @property
    def name(self) -> str:
        """What an error calls it."""
        label = self.key[0] if len(self.key) == 1 else self.key
        return "the series" if self.key == ONLY else f"series {label!r}"

    def _check_times(self) -> None:
        expected = times_from(self.times[0], len(self), self.frequency)
        if not self.times.equals(expected):
            at = int(np.argmax(self.times != expected))
            raise ValueError(
                f"The times of {self.name} have a gap or an uneven step: "
                f"{self.times[at]} stands where {expected[at]} should. Give it one row "
                "for each step, as with y.asfreq(step) or y.reindex, and fill the "
                "missing values, as with Imputer() * XRocketForecaster()."
            )

    def _check_known(self, name: str, frame: pd.DataFrame) -> None:
        known = np.isfinite(frame.to_numpy())
        if not known.all():
            row, column = np.argwhere(~known)[0]
            raise ValueError(
                f"{name} has a missing or infinite value for {self.name}, at "
                f"{frame.index[row]} in column {frame.columns[column]!r}. Fill the "
                "gap first, as with sktime's Imputer."
            )

    def inputs_at(self, times: pd.Index, X: pd.DataFrame) -> np.ndarray:
        """Return the inputs (inputs, times), or say which time X lacks."""
        rows = X.index.get_indexer(times)
        if (rows < 0).any():
            lacking = times[rows.argmin()]
            raise ValueError(
                f"X is missing the {'future ' * (lacking > self.times[-1])}time "
                f"{lacking} of {self.name}. The forecaster was fitted with X, so it "
                "needs X at every time of y, and at every step up to the last one "
                "that it predicts."
            )
        self._check_known("X", own := X.iloc[rows])
        return np.asarray(own.to_numpy().T)

    def future(self, n_steps: int) -> pd.Index:
        """Return the times that follow the last one."""
        return times_from(self.times[-1], n_steps + 1, self.frequency)[1:]

    def steps_to(self, times: pd.Index, most: int) -> np.ndarray:
        """Return how many steps after the last time each of these lies."""
        steps = self.future(most).get_indexer(times) + 1
        if not steps.all():
            raise ValueError(
                f"fh has the time {times[steps.argmin()]}, which is not among the "
                f"{most:,} steps after {self.times[-1]}, the end of {self.name}."
            )
        return np.asarray(steps)

    def followed_by(self, new: Self) -> Self:
        """Return the series up to the end of new values, which replace known ones."""
        kept = self.times.searchsorted(new.times[0])
        times = self.times[:kept].append(new.times)
        replace(self, times=times[max(kept - 1, 0) : kept + 1])._check_times()
        values = np.hstack([self.values[:, :kept], new.values])
        return replace(new, times=times, values=values)
