"""Backtests on sktime's bundled series, beside naive forecasts and MiniRocket."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime import datasets
from sktime.forecasting.compose import make_reduction
from sktime.forecasting.naive import NaiveForecaster
from sktime.transformations.difference import Differencer
from sktime.transformations.rocket import MiniRocket
from timing import show

from sktime_xrocket import XRocket, XRocketRegressor

HORIZON, ORIGINS = 6, 8

#: Each series with its season and the window length.
SERIES = {
    "airline": (datasets.load_airline, 12, 24),
    "lynx": (datasets.load_lynx, 10, 24),
    "shampoo sales": (datasets.load_shampoo_sales, 1, 10),
    "PBS": (datasets.load_PBS_dataset, 12, 24),
    "US consumption": (lambda: datasets.load_uschange()[0], 1, 24),
}


def forecasters(season, window):
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 10)))
    regressors = {
        "MiniRocket": MiniRocket(random_state=0) * ridge,
        "XRocket": XRocketRegressor(),
        "XRocket, all views": XRocketRegressor(XRocket(views="all")),
    }
    return {
        "naive": NaiveForecaster(),
        "seasonal naive": NaiveForecaster(sp=season),
    } | {
        name: Differencer() * make_reduction(regressor, window_length=window)
        for name, regressor in regressors.items()
    }


def backtest(forecaster, y):
    """Return the mean absolute error over origins in the last third of the series."""
    errors = []
    for end in np.linspace(2 * len(y) // 3, len(y) - HORIZON, ORIGINS).astype(int):
        forecast = forecaster.fit(y[:end], fh=range(1, HORIZON + 1)).predict()
        errors.append(np.abs(forecast.to_numpy() - y[end : end + HORIZON].to_numpy()))
    return np.mean(errors)


def main():
    warnings.simplefilter("ignore")
    rows, seconds = [], {}
    for name, (load, season, window) in SERIES.items():
        y, errors = load().astype(float).reset_index(drop=True), {}
        for label, forecaster in forecasters(season, window).items():
            forecaster.fit(y, fh=[1]).predict()
            started = time.perf_counter()
            errors[label] = backtest(forecaster, y)
            seconds[label] = seconds.get(label, 0) + time.perf_counter() - started
        rows.append(
            {"series": name} | {k: e / errors["naive"] for k, e in errors.items()}
        )
    print("Mean absolute error, relative to the naive forecast")
    show(pd.DataFrame([*rows, {"series": "seconds in all"} | seconds]), digits=2)


if __name__ == "__main__":
    main()
