"""The sktime forecaster."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.utils.validation.forecasting import check_fh

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.settings import Settings, check_count
from sktime_xrocket.estimators.features import with_transformer
from sktime_xrocket.estimators.inputs.values import channel_labels, numbers
from sktime_xrocket.estimators.transformer import XRocket
from sktime_xrocket.forecast.model import Model
from sktime_xrocket.forecast.outlook import (
    MAX_HORIZON,
    MAX_WINDOW,
    Outlook,
    Training,
    last_windows,
)
from sktime_xrocket.forecast.seasons import find_season
from sktime_xrocket.forecast.series import Series, frequency_of, split

#: The default transformer's cap for each channel, and in all unless there are many.
CAP_PER_CHANNEL, USUAL_CAP, LEAST_PER_CHANNEL = 2000, 10_000, 400
_FRAMES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]


class XRocketForecaster(BaseForecaster):
    """Forecasts all steps at once from X-ROCKET features of the last window.

    Each window is scaled by its own mean and spread, so one model serves a whole panel
    or hierarchy, and follows a trend. The features are the lags, and the shapes and
    levels of the window's end and of the inputs. The head is that of
    ``XRocketRegressor``. It corrects a blend of naive, seasonal and drift forecasts.

    ``y`` is a series, panel or hierarchy with even time steps and no missing values.
    ``X`` holds numeric inputs, which are needed at every time of ``y`` and at every
    step up to the last one that is predicted. ``update`` moves the window on and never
    trains.

    Parameters
    ----------
    window_length : int, optional
        The past points that a forecast reads. By default about seven seasons, or a
        third of a short series.
    sp : int, optional
        The points in a season, or 1 for none. By default it is found in the data.
    transformer : XRocket, optional
        Its options decide the shapes and levels, and where they are computed. By
        default it has 2,000 features for each channel.

    Attributes
    ----------
    sp_, window_length_ : int
        The season and the window in use.
    transformer_ : XRocket
        The features of the scaled windows. It exists if ``fit`` was given ``fh``.

    See Also
    --------
    Explainer.explain_forecast : Which dates and inputs each step comes from.
    XRocketRegressor : The model for sktime's ``make_reduction``.

    Notes
    -----
    The forecaster keeps its training series. Given a horizon that ``fit`` did not
    cover, ``predict`` trains a model for it on those.

    References
    ----------
    .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
       describes the method.
    .. [2] A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: A very fast (almost)
       deterministic transform for time series classification", KDD 2021.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from sktime_xrocket import XRocketForecaster
    >>> forecaster = XRocketForecaster().fit(load_airline(), fh=range(1, 13))
    >>> forecaster.sp_
    12
    >>> print(forecaster.predict().idxmax())
    1961-07
    >>> forecaster.predict_interval(coverage=0.8).shape
    (12, 2)
    """

    _tags: ClassVar = {
        "authors": "sktime-xrocket developers",
        "maintainers": "sktime-xrocket developers",
        "y_inner_mtype": _FRAMES,
        "X_inner_mtype": _FRAMES,
        "requires-fh-in-fit": False,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:non_contiguous_X": False,
        "capability:update": True,
        "property:randomness": "deterministic",
    }

    def __init__(
        self,
        window_length: int | None = None,
        sp: int | None = None,
        transformer: Any = None,
    ) -> None:
        self.window_length = window_length
        self.sp = sp
        self.transformer = transformer
        super().__init__()

    def set_params(self, **params: Any) -> Self:
        """Set parameters, also those of a ``transformer`` left at its default."""
        return super().set_params(**with_transformer(self, params, XRocket))  # type: ignore[no-any-return]

    def _fit(self, y: pd.DataFrame, X: Any, fh: Any) -> Self:
        for name in ("window_length", "sp"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), MAX_WINDOW)
        self._inputs = [] if X is None else list(channel_labels(X) or ())
        self._names = list(y.index.names)
        self._series: dict[Hashable, Series] = {}
        self._frequency = frequency_of(max((own for _, own in split(y)), key=len).index)
        self._update(y, X)
        series, transformer = tuple(self._series.values()), self._new_transformer()
        # A copy has its device as text, which can be loaded where there is no torch.
        compute = Compute.of(copy(transformer))
        compute.check_available()
        self.sp_ = self.sp or find_season(series)
        self._training = Training(
            series=series,
            channels=(_target_name(y, self._inputs), *self._inputs),
            season=self.sp_,
            window=self.window_length,
            settings=Settings.of(transformer),
            compute=compute,
        )
        horizon = 1 if fh is None else int(self._steps(fh).max())
        self.window_length_ = self._training.lengths(horizon).window
        self._model = None if fh is None else self._training.model(horizon)
        if self._model is not None:
            transformer._plan, transformer._is_fitted = self._model.plan, True
            self.transformer_ = transformer
        return self

    def _new_transformer(self) -> XRocket:
        if self.transformer is None:
            n_channels = 1 + len(self._inputs)
            most = max(USUAL_CAP, LEAST_PER_CHANNEL * n_channels)
            return XRocket(min(CAP_PER_CHANNEL * n_channels, most))
        if not isinstance(self.transformer, XRocket):
            raise TypeError(
                f"transformer must be an XRocket, got {self.transformer!r}. Put other "
                "steps before the forecaster, as in LogTransformer() * "
                "XRocketForecaster()."
            )
        return clone(self.transformer)  # type: ignore[no-any-return]

    def _update(
        self, y: pd.DataFrame, X: Any = None, update_params: bool = True
    ) -> Self:
        inputs, series = self._inputs_of(X), dict(self._series)
        for key, own in split(_floats(y)):
            new = Series.of(key, own, inputs(key), self._frequency)
            series[key] = series[key].followed_by(new) if key in series else new
        self._series = series
        return self

    def _inputs_of(self, X: Any) -> Callable[[Hashable], Any]:
        """Return a function from a series' key to all inputs that are known for it."""
        if not self._inputs:
            return lambda key: None
        none = pd.DataFrame(columns=self._inputs, dtype=float)
        if X is not None and (lacking := [c for c in self._inputs if c not in X]):
            raise ValueError(f"X lacks the columns {lacking}, which it had in fit.")
        given: dict[Hashable, Any] = (
            {} if X is None else dict(split(_floats(X[self._inputs])))
        )

        def known(key: Hashable) -> Any:
            ahead = getattr(self._series.get(key), "ahead", none)
            own = given.get(key, ahead)
            return own if own is ahead or ahead.empty else own.combine_first(ahead)

        return known

    def _steps(self, fh: ForecastingHorizon) -> np.ndarray:
        """Return the wanted steps of each series, which each has its own end."""
        if fh.is_relative and fh.to_pandas().dtype.kind in "iu":
            return np.tile(fh.to_numpy(), (len(self._series), 1))
        if fh.is_relative:
            return self._steps(fh.to_absolute(self.cutoff))
        times = fh.to_pandas()
        return np.array([s.steps_to(times, MAX_HORIZON) for s in self._series.values()])

    def _model_for(self, horizon: int) -> Model:
        if self._model is not None and self._model.horizon >= horizon:
            return self._model
        return self._training.model(horizon)

    def _outlook(self, fh: ForecastingHorizon, X: Any) -> Outlook:
        steps, series = self._steps(fh), list(self._series.values())
        if (
            X is not None
            and X.index.equals(pd.RangeIndex(steps.max()))
            and X.columns.dtype.kind == "i"
        ):
            # An array has no times, so its rows can only be the steps.
            X = X.set_axis(series[0].future(len(X)))
        inputs = dict(
            zip(self._series, map(self._inputs_of(X), self._series), strict=True)
        )
        horizon = int(steps.max())
        if self._inputs:
            # This names a missing input before any time is spent on training.
            series[0].inputs_at(series[0].future(horizon), inputs[series[0].key])
        if not _covers(model := self._model_for(horizon), series, inputs):
            model = self._training.model(horizon)
        windows = last_windows(model, series, inputs)
        return Outlook(model, self._training, series, windows, steps, self._names)

    def outlook(self, fh: Any = None, X: Any = None, known: bool = False) -> Outlook:
        """Return the model and the windows behind a forecast, for ``Explainer``.

        Parameters
        ----------
        fh, X : as for ``predict``
            If no ``fh`` has been given yet, it is one season.
        known : bool, default=False
            Whether to forecast the last known values, which needs no future inputs.

        Returns
        -------
        Outlook
        """
        self.check_is_fitted()
        if self._is_vectorized:
            raise ValueError(
                "This forecaster has a model for each column of y. Explain one, "
                "such as forecaster.forecasters_.iloc[0, 0]."
            )
        fh = next(
            own for own in (fh, self._fh, range(1, self.sp_ + 1)) if own is not None
        )
        fh = check_fh(fh, freq=self.cutoff)
        if not fh.is_all_out_of_sample(self.cutoff):
            raise ValueError("fh must lie after the end of y.")
        if not known:
            return self._outlook(fh, self._check_X(X)[0])
        steps = self._steps(fh)[:1]
        model = self._model_for(int(steps.max()))
        series = max(self._series.values(), key=len)
        return Outlook.of_known(model, self._training, series, steps, self._names)

    def _predict(self, fh: ForecastingHorizon, X: Any = None) -> pd.DataFrame:
        outlook = self._outlook(fh, X)
        return pd.DataFrame(outlook.forecast(), outlook.index, self._get_columns())

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: Any, alpha: list[float]
    ) -> pd.DataFrame:
        outlook = self._outlook(fh, X)
        columns = self._get_columns("predict_quantiles", alpha=alpha)
        return pd.DataFrame(outlook.quantiles(alpha), outlook.index, columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's checks use."""
        return [{}, {"window_length": 4, "sp": 2, "transformer": XRocket(840)}]


def _floats(frame: pd.DataFrame) -> pd.DataFrame:
    if not frame.index.is_unique:
        repeated = frame.index[frame.index.duplicated()][0]
        raise ValueError(f"The time {repeated} occurs twice; drop or average its rows.")
    return pd.DataFrame(numbers(frame).astype(float), frame.index, frame.columns)


def _target_name(y: pd.DataFrame, inputs: list[Hashable]) -> Hashable:
    name = y.columns[0] if isinstance(y.columns[0], str) else "y"
    return f"{name} (target)" if name in inputs else name


def _covers(model: Model, series: list[Series], inputs: dict[Hashable, Any]) -> bool:
    """Return whether inputs, if there are any, reach the end of a model's horizon."""
    return len(model.plan.channels) == 1 or all(
        own.future(model.horizon)[-1] in inputs[own.key].index for own in series
    )
