import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from sktime.datasets import load_airline, load_lynx
from sktime.forecasting.base import ForecastingHorizon
from sktime.forecasting.compose import ForecastingPipeline
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter

from sktime_xrocket import XRocket, XRocketForecaster
from sktime_xrocket.forecast import windows

YEAR = range(1, 13)


def seasonal(rng, n, season=12, noise=0.2):
    shape = rng.normal(size=season)
    return pd.Series(10 + np.resize(shape, n) + noise * rng.normal(size=n), name="y")


def driven(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["price", "idle"])
    return (30 + 3 * X.price + 0.1 * rng.normal(size=n)).rename("sales"), X


def backtest(y, n_train, fh, X=None, **options):
    """Return the errors at each later origin, and whether 80% intervals held."""
    part = lambda *ends: None if X is None else X.iloc[slice(*ends)]  # noqa: E731
    model = XRocketForecaster(**options).fit(y.iloc[:n_train], part(n_train), fh)
    errors, covered, size = [], [], max(fh)
    for end in range(n_train, len(y) - size, size):
        future = part(end, end + size)
        forecast = model.predict(X=future)
        low, high = model.predict_interval(X=future, coverage=0.8).to_numpy().T
        errors.append(abs(forecast - y[forecast.index]).mean())
        covered.append(y[forecast.index].between(low, high).mean())
        model.update(y.iloc[end : end + size], future)
    return np.mean(errors), np.mean(covered)


def test_airline_has_half_the_error_of_last_year():
    y = load_airline()
    error, _ = backtest(y, 84, YEAR)
    assert error < 0.55 * abs(y.diff(12)[84:]).mean()


@pytest.mark.parametrize("season", [4, 7, 12, 24, 31])
def test_the_season_is_found_under_a_wandering_level(rng, season):
    y = seasonal(rng, 600, season) + 0.2 * rng.normal(size=600).cumsum()
    assert XRocketForecaster().fit(y).sp_ == season


def test_smooth_cycles_and_no_season_are_told_apart(rng):
    assert XRocketForecaster().fit(load_lynx()).sp_ in (9, 10)
    walks = [pd.Series(rng.normal(size=300).cumsum()) for _ in range(10)]
    assert np.mean([XRocketForecaster().fit(y).sp_ == 1 for y in walks]) >= 0.8


def test_a_long_smooth_season_is_found_in_noise(rng):
    y = np.sin(np.arange(9000) * np.pi / 144) + rng.normal(0, 0.3, 9000)
    assert abs(XRocketForecaster().fit(y).sp_ - 288) <= 4


def test_arrays_take_their_future_inputs_by_position(rng):
    y, X = (own.to_numpy() for own in driven(rng, 103))
    forecast = XRocketForecaster().fit(y[:100], X[:100], [1, 2, 3]).predict(X=X[100:])
    assert abs(forecast.ravel() - y[100:]).max() < 1.5


def test_a_constant_that_starts_to_vary_gets_an_interval(rng):
    model = XRocketForecaster().fit(pd.Series([2.0] * 50), fh=[1])
    later = rng.normal(9, 1, 40)
    model.update(pd.Series(later, range(50, 90)))
    # 80% of a normal distribution lies within 1.28 standard deviations.
    width = 2 * 1.28 * later[-model.window_length_ :].std()
    assert np.ptp(model.predict_interval(coverage=0.8)) == pytest.approx(width, 0.03)


def test_thirty_points_are_enough(rng):
    y = seasonal(rng, 42, noise=0.05)
    forecast = XRocketForecaster().fit(y[:30], fh=YEAR).predict()
    assert abs(forecast - y[30:]).mean() < 0.15


def test_short_walks_are_forecast_about_as_well_as_by_their_last_value(rng):
    errors = []
    for y in rng.normal(size=(40, 56)).cumsum(axis=1):
        forecast = XRocketForecaster().fit(y[:50], fh=range(1, 7)).predict().ravel()
        errors.append([abs(own - y[50:]).mean() for own in (forecast, y[49])])
    ours, naive = np.mean(errors, axis=0)
    assert ours < 1.15 * naive


@pytest.mark.parametrize("level", [0.0, 0.1, -7e11])
def test_a_constant_stays(level):
    model = XRocketForecaster().fit(pd.Series([level] * 40), fh=[1, 5])
    assert (model.predict() == level).all()
    assert (model.predict_interval() == level).all(axis=None)


@pytest.mark.parametrize("slope", [3.0, -2.0])
def test_a_trend_goes_on(slope):
    y = pd.Series(101 + slope * np.arange(62))
    assert_allclose(
        XRocketForecaster().fit(y[:50], fh=YEAR).predict(), y[50:], atol=0.01
    )


def test_intermittent_demand_is_never_negative(rng):
    y = pd.Series(rng.poisson(4, 300) * (rng.random(300) < 0.1))
    model = XRocketForecaster().fit(y, fh=YEAR)
    assert model.predict().between(0, 2).all()
    assert (model.predict_quantiles(alpha=[0.01, 0.99]) >= 0).all(axis=None)


def test_shapes_beat_a_linear_forecast():
    y = [0.3]
    for _ in range(900):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    error, _ = backtest(pd.Series(y), 800, [1], window_length=12)
    assert error < 0.4 * np.std(y)


def test_one_jump_does_not_decide_the_fit(rng):
    y = seasonal(rng, 400)
    y[100:103] += 300
    assert backtest(y, 300, YEAR, sp=12)[0] < 0.25


def test_future_inputs_are_used_at_full_strength(rng):
    y, X = driven(rng, 560)
    assert backtest(y, 500, range(1, 7), X)[0] < 0.2


def test_an_input_may_act_in_a_curve_and_with_a_delay(rng):
    X = pd.DataFrame({"heat": rng.normal(size=1600)})
    y = X.heat.abs() + X.heat.shift(5, fill_value=0)
    assert backtest(y, 1500, range(1, 4), X)[0] < 0.2


@pytest.mark.parametrize("growth", [1, 1.003])
def test_intervals_are_calibrated(rng, growth):
    y = seasonal(rng, 2400) * growth ** np.arange(2400)
    assert 0.75 < backtest(y, 1500, YEAR)[1] < 0.85


@given(st.sampled_from([1e-30, 1e-3, 1e9, 1e200]), st.floats(-1e3, 1e3))
def test_units_do_not_matter(scale, offset):
    y = load_airline()[:60]
    plain, other = (
        XRocketForecaster().fit(own, fh=[1, 6]).predict()
        for own in (y, (y + offset) * scale)
    )
    assert_allclose(other / scale - offset, plain, rtol=5e-3)


def test_update_follows_the_level_without_training(rng):
    y = seasonal(rng, 300)
    model = XRocketForecaster().fit(y[:200], fh=YEAR)
    plan = model.transformer_.plan
    at_once = pickle.loads(pickle.dumps(model)).update(y[200:] + 50).predict()
    for piece in (y[200:250], y[240:251], y[251:]):
        model.update(piece + 50)
    assert model.predict().equals(at_once)
    assert at_once.index[0] == 300 and at_once.between(55, 65).all()
    assert model.outlook().model.plan is plan


def test_one_model_serves_a_hierarchy_of_any_sizes_and_ends(rng):
    shape = np.resize(rng.normal(size=12), 200)
    series = {
        (shop, item): pd.Series(10.0**item * (5 + shape[:n] + rng.normal(0, 0.05, n)))
        for shop, n in [("b", 90), ("a", 75)]
        for item in range(4)
    }
    y = pd.concat(series, names=["shop", "item", "month"]).to_frame("sales")
    past = y.groupby(level=[0, 1]).head(-3)
    model = XRocketForecaster().fit(past, fh=[1, 2, 3])
    forecast = model.predict()
    assert not hasattr(model, "forecasters_")
    assert forecast.index.equals(y.index.difference(past.index, sort=False))
    assert forecast.index.names == y.index.names
    assert_allclose(forecast, y.loc[forecast.index], rtol=0.06)
    assert model.predict_quantiles().index.equals(forecast.index)


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2001-01", periods=63, freq="M"),
        pd.DatetimeIndex(pd.date_range("2001-01-01", periods=63, freq="MS").values),
        pd.DatetimeIndex(pd.bdate_range("2001-01-01", periods=63).values),
        pd.date_range("2021-01-27", periods=63, freq="D", tz="Europe/Paris"),
        pd.Index(np.arange(1990, 2053)),
    ],
)
def test_any_regular_index_gives_the_same_forecast(rng, index):
    y, options = seasonal(rng, 63), {"sp": 12, "window_length": 14}
    expected = XRocketForecaster(**options).fit(y[:60], fh=[1, 3]).predict()
    wanted = index[[60, 62]]
    model = XRocketForecaster(**options).fit(y.set_axis(index).iloc[:60])
    absolute = ForecastingHorizon(wanted, is_relative=False, freq=model.cutoff)
    for fh in ([1, 3], absolute):
        assert_allclose(model.predict(fh), expected)
        assert model.predict(fh).index.equals(wanted)


def test_a_shorter_horizon_is_part_of_the_fitted_one(rng):
    y, X = driven(rng, 112)
    model = XRocketForecaster().fit(y[:100], X, YEAR)
    assert model.predict([2, 3]).equals(model.predict(YEAR)[1:3])
    model = XRocketForecaster().fit(y[:100], X[:100], YEAR)
    assert abs(model.predict([1, 2], X[100:102]) - y[100:102]).max() < 1.5


def test_faults_are_named(rng):
    y, X = driven(rng, 66)
    days = pd.date_range("2020-01-01", periods=66)
    model = XRocketForecaster().fit(y[:60], X[:60], [1, 2])
    before = model.predict(X=X[60:])
    panel = pd.concat({"long": y, "new": y[:3]}).to_frame()
    fit = XRocketForecaster().fit
    for message, call in {
        "gap.*11 stands where 10": lambda: fit(y.drop(10)),
        "gap.*2020-01-12": lambda: fit(y.set_axis(days).drop(days[10])),
        "gap.*62 stands where 60": lambda: model.update(y[62:], X[62:]),
        "missing": lambda: fit(y.mask(y.index == 4)),
        "infinite": lambda: fit(y.mask(y.index == 4, np.inf)),
        "future time 60": model.predict,
        "future time 61": lambda: model.predict(X=X[60:61]),
        "lacks the columns": lambda: model.predict(X=X[60:][["idle"]]),
        "too short: the series has 14": lambda: fit(y[:14], fh=YEAR),
        "too short: series 'new'": lambda: fit(panel, fh=[1]),
        "limit of 2,000": lambda: fit(y, fh=[10**6]),
        "window_length must": lambda: XRocketForecaster(0).fit(y),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert model.predict(X=X[60:]).equals(before)


def test_pipelines_backtests_and_searches(rng):
    y, X = driven(rng, 130)
    pipeline = ForecastingPipeline([StandardScaler(), XRocketForecaster()])
    splitter = ExpandingWindowSplitter([1, 2], 110, 8)
    for strategy in ("refit", "update"):
        scores = evaluate(pipeline, splitter, y, X, strategy, error_score="raise")
        assert scores.iloc[:, 0].max() < 0.1
    grid = {"window_length": [3, 12], "transformer__feature_cap": [900]}
    search = ForecastingGridSearchCV(XRocketForecaster(), splitter, grid)
    assert search.fit(seasonal(rng, 130)).best_params_["window_length"] == 12


@pytest.mark.parametrize(
    "transformer",
    [
        XRocket.article(),
        XRocket(2000, combination_order=2, combination_method="signed"),
    ],
)
def test_any_transformer_gets_named_lags(rng, transformer):
    y, X = driven(rng, 203)
    model = XRocketForecaster(20, 1, transformer).fit(y[:200], X[:200], [1, 2, 3])
    assert "price|raw|d1|mean|part23of23" in model.transformer_.feature_map_.index
    assert abs(model.predict(X=X[200:]) - y[200:]).max() < 1.5


def test_the_number_of_windows_is_bounded(rng, monkeypatch):
    sizes = []
    scaled = windows.Windows.scaled
    spy = lambda own, *rest: sizes.append(len(own.past)) or scaled(own, *rest)  # noqa: E731
    monkeypatch.setattr(windows.Windows, "scaled", spy)
    XRocketForecaster(8, 1, XRocket(100)).fit(seasonal(rng, 200_000), fh=[1])
    assert sizes == [windows.MOST_WINDOWS]
