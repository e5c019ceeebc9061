"""The regressor on the successive windows of a series."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sktime.forecasting.compose import make_reduction

from sktime_xrocket import Explainer, XRocket, XRocketRegressor


def slide(y, window):
    rows = np.lib.stride_tricks.sliding_window_view(y, window + 1)
    return rows[:, :-1], rows[:, -1]


def error_ratio(y, window):
    X, target = slide(y, window)
    found = [
        m.fit(X[:-150], target[:-150]).predict(X[-150:])
        for m in (XRocketRegressor(), RidgeCV())
    ]
    ours, ridge = abs(np.array(found) - target[-150:]).mean(axis=1)
    return ours / ridge


@pytest.mark.parametrize("window", [10, 100])
@pytest.mark.parametrize("kind", ["trend", "growth", "walk", "season"])
def test_no_worse_than_ridge_on_the_lags(rng, kind, window):
    t, noise = np.arange(700), rng.normal(size=700)
    y = {
        "trend": 2 * t + noise,
        "growth": 1.005**t * (10 + np.sin(t / 2) + noise / 10),
        "walk": noise.cumsum(),
        "season": np.resize(rng.normal(size=97), 700) + noise / 4,
    }[kind]
    assert error_ratio(y, window) < 1.07


def test_better_where_there_is_a_shape():
    y = [0.3]
    for _ in range(700):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    assert error_ratio(np.array(y), 10) < 0.3


@pytest.mark.parametrize("strategy", ["recursive", "direct", "multioutput"])
def test_a_trend_needs_no_differencing(rng, strategy):
    y = pd.Series(
        np.arange(212.0) + 5 * np.sin(np.arange(212)) + rng.normal(0, 0.1, 212)
    )
    model = make_reduction(XRocketRegressor(), strategy, 12)
    assert abs(model.fit(y[:200], fh=[1, 12]).predict() - y).max() < 1


def test_a_target_that_is_no_forecast_is_still_learnt(rng):
    loudness = np.exp(np.sin(np.arange(2500) / 50))
    X, _ = slide(rng.normal(size=2500) * loudness, 50)
    y = abs(np.diff(X)).mean(axis=1)
    assert XRocketRegressor().fit(X[:1800], y[:1800]).score(X[1900:], y[1900:]) > 0.98


def test_the_lags_are_named_explained_and_kept_by_pruning(rng):
    X, y = slide(rng.normal(size=500).cumsum(), 60)
    model, last = XRocketRegressor().fit(X, y), "ch0|raw|d1|mean|part60of60"
    assert model.transformer_.feature_map_.loc[last, "kind"] == "mean"
    assert Explainer(model, X, y).importance("kind").index[0] == "mean"
    pruned = model.prune(X, y, keep=0.02)
    assert last in pruned.transformer_.feature_map_.index
    assert pruned.score(X, y) > model.score(X, y) - 0.01
    assert len(XRocketRegressor(XRocket(500)).fit(X, y).transformer_.plan) <= 500
