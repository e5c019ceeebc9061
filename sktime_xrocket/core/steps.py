"""The time between a case's points, which a model must meet as it was in training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

#: Steps that differ by less than this factor are the same, as months are.
TOLERANCE = 1.12


class Calendar(NamedTuple):
    """The cases' time stamps, which are read only for a plot.

    ``read`` takes one of ``keys``, and returns an index with NaT in any hole, or None.
    """

    read: Callable[[Any], pd.Index | None]
    keys: np.ndarray

    def dates(self, case: int) -> pd.DatetimeIndex | None:
        """Return a case's time stamps, if they are dates."""
        index = self.read(self.keys[case])
        index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        return index if isinstance(index, pd.DatetimeIndex) else None


class Steps(NamedTuple):
    """Each case's usual step, NaN if unknown, and how far off jitter may have put it.

    They are in seconds if ``dated``, and otherwise in the units of the time index.
    """

    usual: np.ndarray
    doubt: np.ndarray
    dated: bool
    calendar: Calendar

    def take(self, positions: Any) -> "Steps":
        """Return the steps of some cases."""
        calendar = self.calendar._replace(keys=self.calendar.keys[positions])
        return Steps(self.usual[positions], self.doubt[positions], self.dated, calendar)

    def common(self) -> float:
        """Return the median step, or 0 if it says nothing, as of positions 0, 1, ..."""
        known = self.usual[~np.isnan(self.usual)]
        step = float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0
        return step if self.dated or step != 1 else 0.0

    def first_other(self, step: float) -> int | None:
        """Return the first case whose step is not this one."""
        low, high = self.usual - self.doubt, self.usual + self.doubt
        other = (low > step * TOLERANCE) | (high < step / TOLERANCE)
        other &= self.dated | (self.usual != 1)
        return int(other.argmax()) if other.any() else None

    def words(self, step: float) -> str:
        """Give a step as a duration or a number."""
        return (
            str(pd.Timedelta(seconds=step))
            if self.dated and step >= 60
            else f"{step:g}" + " s" * self.dated
        )
