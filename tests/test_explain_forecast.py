import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from sktime.datasets import load_airline
from sktime.forecasting.compose import ForecastingPipeline
from sktime.forecasting.naive import NaiveForecaster

from sktime_xrocket import Explainer, XRocketForecaster


def adds_up(explanation, forecast):
    total = explanation.values.sum(axis=(1, 2)) + explanation.base_values
    assert_allclose(total, np.ravel(forecast), atol=1e-9)
    assert_allclose(explanation.scores, np.ravel(forecast))
    assert explanation.ids.equals(forecast.index)


@pytest.fixture(scope="module")
def shop():
    """Sales that follow the price of two days before, with an idle input."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=604)
    X = pd.DataFrame(rng.normal(size=(604, 2)), days, ["<b>$price$", "idle"])
    X.iloc[601, 0] = 2
    y = 500 - 30 * X.iloc[:, 0].shift(2, fill_value=0) + rng.normal(size=604)
    model = XRocketForecaster().fit(y[:600].rename("sales"), X[:600], [1, 2, 3, 4])
    return model, y, X


def test_a_season_comes_from_the_same_month_a_year_ago():
    model = XRocketForecaster().fit(load_airline(), fh=range(1, 13))
    found = Explainer(model).explain_forecast()
    adds_up(found, model.predict())
    assert str(found.dates[6][found.values[6, 0].argmax()]) == "1960-07"
    assert_allclose(found.data[0, 0], load_airline()[found.dates[0]])


def test_an_input_is_named_with_its_date_and_in_the_targets_units(shop):
    model, _, X = shop
    found = Explainer(model).explain_forecast(X=X[600:])
    adds_up(found, model.predict(X=X[600:]))
    assert found.channels == ("sales", *X.columns)
    channel, time = np.unravel_index(found.values[3].argmin(), found.values[3].shape)
    assert (channel, found.dates[3][time]) == (1, X.index[601])
    assert found.values[3, 1].sum() == pytest.approx(-60, abs=8)
    assert abs(found.values[3, 2]).sum() < 8
    assert not found.values[:, 0, found.window_length :].any()


def test_panels_other_horizons_and_floors_add_up(rng):
    values = rng.poisson(3, (3, 80)) * (rng.random((3, 80)) < 0.3)
    values[2] = 4
    y = pd.DataFrame(values).stack().to_frame("units")
    model = XRocketForecaster().fit(y, fh=[1])
    for fh in ([1], [2, 9]):
        adds_up(Explainer(model).explain_forecast(fh), model.predict(fh))


def test_a_pipeline_is_explained_and_other_forecasters_are_refused(shop):
    model, y, X = shop
    pipeline = ForecastingPipeline([StandardScaler(), XRocketForecaster(10)])
    pipeline.fit(y[:600], X[:600], [1, 2])
    found = Explainer(pipeline).explain_forecast(X=X[600:])
    adds_up(found, pipeline.predict(X=X[600:]))
    with pytest.raises(TypeError, match="got NaiveForecaster"):
        Explainer(NaiveForecaster().fit(y))
    with pytest.raises(TypeError, match="scaled windows"):
        Explainer(model).top_features()
    with pytest.raises(ValueError, match="future time"):
        Explainer(model).explain_forecast()


def test_importance_finds_the_input(shop):
    assert Explainer(shop[0]).importance(target=3).index[0] == "<b>$price$"


def test_the_plot_and_the_report_keep_users_text(shop, tmp_path):
    pytest.importorskip("matplotlib")
    model, y, X = shop
    ax = Explainer(model).explain_forecast(X=X[600:]).plot(-1)
    assert "sales is forecast at 4" in ax.get_title("left")
    ax.figure.canvas.draw()
    for explainer in (Explainer(model), Explainer(model, X[:600])):
        page = explainer.report(tmp_path / "past.html").read_text()
        assert "No future inputs" in page and "<b>" not in page
        assert "It relies on &lt;b&gt;$price$" in page
    page = Explainer(model).report(tmp_path / "next.html", X[600:], y[600:]).read_text()
    assert "On the test data it is off by" in page


def test_a_constant_series_gets_a_report(tmp_path):
    pytest.importorskip("matplotlib")
    model = XRocketForecaster().fit(pd.Series([3.0] * 40))
    assert "does not vary" in Explainer(model).report(tmp_path / "r.html").read_text()
