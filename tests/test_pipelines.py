import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sktime.datasets import load_airline, load_basic_motions, load_longley
from sktime.forecasting.compose import ForecastingPipeline, make_reduction
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter
from sktime.transformations.compose import FeatureUnion, FitInTransform
from sktime.transformations.difference import Differencer
from sktime.transformations.impute import Imputer
from sktime.transformations.summarize import SummaryTransformer

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor

HORIZON = list(range(1, 7))


def small():
    return XRocket(feature_cap=1100)


@pytest.mark.parametrize("string_ids", [False, True])
@pytest.mark.parametrize("steps", [[], [PCA(20)]])
def test_star_pipeline_after_a_shuffled_split(string_ids, steps):
    X, y = load_basic_motions()
    X.index = [f"case {i}" if string_ids else i for i in range(len(X))]
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    pipeline = small() * StandardScaler()
    for step in [*steps, RidgeClassifierCV()]:
        pipeline *= step
    assert pipeline.fit(X, y).score(X_test, y_test) > 0.9


def test_feature_union_aligns_rows(motions):
    ids = np.random.default_rng(0).permutation(40)
    X = pd.concat([pd.DataFrame({"x": case[0]}) for case in motions[0]], keys=ids)
    table = FeatureUnion([small(), SummaryTransformer()]).fit_transform(X).loc[ids]
    assert_array_equal(table.filter(like="XRocket"), small().fit_transform(X))
    assert_allclose(
        table.filter(regex="^Summary.*mean").iloc[:, 0], motions[0][:, 0].mean(axis=1)
    )


@pytest.mark.parametrize(
    "imputer", [Imputer(method="ffill"), FitInTransform(Imputer())]
)
def test_imputers_take_new_cases(motions, imputer):
    X, y, X_test, y_test = (a[::2].copy() for a in motions)
    X[3, 1, 5:9] = X_test[0, 2, 50] = np.nan
    assert (imputer * small()).fit(X).transform(X_test[:3]).shape == (
        3,
        len(small().fit(X_test[1:]).plan),
    )
    assert (imputer * XRocketClassifier(small())).fit(X, y).score(
        X_test[:7], y_test[:7]
    ) > 0.8


def test_scikit_learn_model_selection(motions):
    X, y = motions[:2]
    pipeline = make_pipeline(small(), StandardScaler(), RidgeClassifierCV())
    assert list(pipeline.fit(X, y)[:-1].get_feature_names_out()) == list(
        pipeline[0].feature_map_.index
    )
    assert clone(pipeline).set_output(transform="pandas").fit(X, y)[
        -1
    ].feature_names_in_.size == len(pipeline[0].feature_map_)
    for model, prefix in [
        (pipeline, "xrocket"),
        (XRocketClassifier(small()), "transformer"),
    ]:
        assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.85
        grid = {f"{prefix}__views": ["raw", "slope"]}
        assert (
            GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y).best_score_
            > 0.85
        )
    size = X[:, 0].std(axis=1)
    scores = cross_val_score(
        XRocketRegressor(small()), X, size, cv=[(range(0, 40, 2), range(1, 40, 2))]
    )
    assert scores[0] > 0.9


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_accept_the_names(library):
    module = pytest.importorskip(library)
    X, y = load_basic_motions()
    X.columns = ["acc [x]", "acc <y>", 'acc "z"', "gyro: x", "gyro, y", "{gyro z}"]
    table, codes = small().fit_transform(X), pd.factorize(y)[0]
    if library == "xgboost":
        booster = module.XGBClassifier(n_estimators=5)
    else:
        booster = module.LGBMClassifier(n_estimators=5, min_child_samples=3, verbose=-1)
    assert booster.fit(table, codes).score(table, codes) > 0.9
    assert list(booster.feature_names_in_) == list(table.columns)


def reduction(**options):
    return make_reduction(XRocketRegressor(small()), **{"window_length": 24} | options)


def error(forecast, truth):
    return np.abs(np.ravel(forecast) / np.ravel(truth) - 1).mean()


@pytest.mark.parametrize("strategy", ["recursive", "direct", "multioutput"])
def test_forecasts_beat_the_naive_one(strategy):
    y = load_airline()
    forecaster = Differencer() * reduction(strategy=strategy)
    forecast = forecaster.fit(y[:-6], fh=HORIZON).predict()
    assert error(forecast, y[-6:]) < error(y.iloc[-7], y[-6:])


def test_exogenous_columns_are_channels():
    y, X = load_longley()
    steps = [("scale", StandardScaler()), ("forecast", reduction(window_length=4))]
    pipeline = ForecastingPipeline(steps).fit(y[:-2], X[:-2], fh=[1, 2])
    assert error(pipeline.predict(X=X[-2:]), y[-2:]) < 0.1
    assert len(pipeline.forecaster_.estimator_.transformer_.channel_names_) == 6


def test_forecasting_grid_search():
    y = load_airline().diff().dropna()
    grid = {"window_length": [3, 24], "estimator__transformer__views": ["raw", "slope"]}
    splitter = ExpandingWindowSplitter(HORIZON, initial_window=120, step_length=12)
    search = ForecastingGridSearchCV(reduction(), splitter, grid, error_score="raise")
    assert search.fit(y).best_params_["window_length"] == 24


def lags_to_panel(lags):
    return np.asarray(lags)[:, None, ::-1]


def test_global_pooling_recipe():
    airline = load_airline()
    y = pd.concat(
        {"a": airline, "b": 2 * airline}, names=["series", "month"]
    ).to_frame()
    past = y.index.get_level_values("month") < airline.index[-6]
    regressor = make_pipeline(
        FunctionTransformer(lags_to_panel), XRocketRegressor(small())
    )
    forecaster = Differencer() * make_reduction(
        regressor, window_length=24, pooling="global", scitype="tabular-regressor"
    )
    assert error(forecaster.fit(y[past], fh=HORIZON).predict(), y[~past]) < 0.08
