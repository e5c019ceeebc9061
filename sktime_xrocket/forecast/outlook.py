"""What a forecaster knows, and the forecast that follows from it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.forecast.model import Lengths, Model
from sktime_xrocket.forecast.seasons import FEWEST_WINDOWS, find_window
from sktime_xrocket.forecast.series import ONLY, Series
from sktime_xrocket.forecast.windows import Windows, usual_spread

MAX_HORIZON, MAX_WINDOW = 2000, 10_000
#: The models for other horizons that are kept.
KEPT_MODELS = 4


@dataclass(frozen=True, eq=False)
class Training(Saved):
    """The training series and the options, from which any horizon's model follows.

    ``window`` is None where the horizon and the series decide it.
    """

    series: tuple[Series, ...]
    channels: tuple[Hashable, ...]
    season: int
    window: int | None
    settings: Settings
    compute: Compute

    def lengths(self, horizon: int) -> Lengths:
        """Return the lengths for a horizon, or refuse series that are too short."""
        if horizon > MAX_HORIZON:
            raise ValueError(
                f"fh reaches {horizon:,} steps ahead, beyond the limit of "
                f"{MAX_HORIZON:,}. Resample the series to longer steps."
            )
        window = self.window or find_window(self.series, self.season, horizon)
        longest, needed = (
            max(self.series, key=len),
            window + horizon + FEWEST_WINDOWS - 1,
        )
        if len(longest) < needed:
            raise ValueError(
                f"y is too short: {longest.name} has {len(longest)} points, but a "
                f"window of {window} and a horizon of {horizon} need {needed}. Use a "
                "shorter fh or window_length, or a longer series."
            )
        check_length(min(self.series, key=len), window)
        return Lengths(window, horizon, self.season)

    @cached_property
    def model(self) -> Callable[[int], Model]:
        """A function from a horizon to its model, which it trains on first use."""
        return lru_cache(KEPT_MODELS)(self._fit)

    def _fit(self, horizon: int) -> Model:
        lengths = self.lengths(horizon)
        return Model.fit(
            self.series, self.channels, lengths, self.settings, self.compute
        )


def check_length(series: Series, window: int) -> None:
    """Refuse a series that cannot fill one window."""
    if len(series) < window:
        raise ValueError(
            f"y is too short: {series.name} has {len(series)} points, but a forecast "
            f"reads the last {window}. Leave it out, or pass a shorter window_length."
        )


class Outlook(NamedTuple):
    """A request for some steps of each series, with all that answers it.

    ``steps`` (series, wanted) count from 1, and ``names`` are those of y's index.
    """

    model: Model
    training: Training
    series: list[Series]
    windows: Windows
    steps: np.ndarray
    names: list[Hashable]

    @classmethod
    def of_known(
        cls,
        model: Model,
        training: Training,
        series: Series,
        steps: np.ndarray,
        names: list[Hashable],
    ) -> Self:
        """Return the outlook from one horizon before the end of a series."""
        end = len(series) - model.horizon
        past = replace(series, times=series.times[:end], values=series.values[:, :end])
        inputs = pd.DataFrame(series.values[1:, end:].T, series.times[end:])
        windows = last_windows(model, [past], {past.key: inputs})
        return cls(model, training, [past], windows, steps, names)

    def first(self) -> Self:
        """Return the outlook of the first series alone."""
        windows = Windows(*(own[:1] for own in self.windows))
        return self._replace(
            series=self.series[:1], windows=windows, steps=self.steps[:1]
        )

    @property
    def index(self) -> pd.Index:
        """The labels of the wanted steps, one series after another."""
        pairs = zip(self.series, self.steps - 1, strict=True)
        first, *others = (own.future(self.model.horizon)[steps] for own, steps in pairs)
        if self.series[0].key == ONLY:
            return first.rename(self.names[0])
        keys = pd.MultiIndex.from_tuples([own.key for own in self.series])
        keys = keys.repeat(self.steps.shape[1])
        levels = map(keys.get_level_values, range(keys.nlevels))
        return pd.MultiIndex.from_arrays(
            [*levels, first.append(others)], names=self.names
        )

    def wanted(self, values: np.ndarray) -> np.ndarray:
        """Turn (series, steps, ...) into a row for each wanted step."""
        values = values[np.arange(len(values))[:, None], self.steps - 1]
        return values.reshape(-1, *values.shape[2:])

    @property
    def floors(self) -> np.ndarray:
        """(series, 1): 0 for counts that rest at zero but never go below, else -inf."""
        targets = (own.values[0] for own in self.series)
        resting = [y.min() == 0 and np.count_nonzero(y == 0) > 1 for y in targets]
        return np.where(resting, 0.0, -np.inf)[:, None]

    def forecast(self) -> np.ndarray:
        """Return the forecast of each wanted step."""
        values = self.model.predict(self.windows, self.training.compute)
        return self.wanted(np.maximum(values, self.floors))

    def quantiles(self, levels: list[float]) -> np.ndarray:
        """Return (wanted steps, levels)."""
        values = self.model.predict(self.windows, self.training.compute)[..., None]
        values = values + self.model.margins(self.windows, levels)
        return self.wanted(np.maximum(values, self.floors[..., None]))


def last_windows(
    model: Model, series: list[Series], inputs: Mapping[Any, pd.DataFrame]
) -> Windows:
    """Return each series' last window, given its future inputs if it has any."""
    window, n_channels = model.window, len(model.plan.channels)
    values = np.zeros((len(series), n_channels, window + model.horizon))
    for row, own in zip(values, series, strict=True):
        check_length(own, window)
        row[:, :window] = own.values[:, -window:]
        if n_channels > 1:
            row[1:, window:] = own.inputs_at(own.future(model.horizon), inputs[own.key])
    usual = [model.usual.get(own.key) or usual_spread(own, window) for own in series]
    return Windows(values[:, 0, :window], values[:, 1:], np.array(usual))
