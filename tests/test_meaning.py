"""Features mean what they say, on data as sensors give it."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor


def waves(rng, n_cases, length, size=1.0):
    """Return noisy waves whose period is the class, each at its own level."""
    y = np.arange(n_cases) % 2
    phases = np.arange(length) / (2 + y[:, None]) + rng.uniform(0, 7, (n_cases, 1))
    X = size * np.sin(phases) + rng.normal(size=(n_cases, length)) / 3
    return (X + rng.normal(size=(n_cases, 1)))[:, None], y


@pytest.mark.parametrize("offset", [3, -40, 1e6])
def test_an_offset_changes_no_shape(rng, offset):
    X = rng.integers(-9, 10, (12, 2, 90))
    model = XRocket(combination_order=2, combination_method="signed").fit(X)
    same = (model.transform(X + np.array([[offset], [0]])) == model.transform(X)).all()
    kinds = model.feature_map_.kind
    assert same[kinds == "shape"].all()
    assert not same[kinds == "level"].all()


def test_a_model_holds_on_longer_cases(rng):
    def recordings(length):
        X, y = waves(rng, 90, length)
        flat = np.arange(90) % 3
        X[flat > 0] = (rng.normal(size=X.shape) / 20 - flat[:, None, None] * 2)[
            flat > 0
        ]
        return X, np.where(flat > 0, flat + 1, y)

    model = XRocketClassifier().fit(*recordings(128))
    assert min(model.score(*recordings(n)) for n in (128, 256, 512)) > 0.95


def test_a_level_is_told_as_a_level_in_its_own_units(rng):
    y = np.arange(40) % 2
    X = 500 + 20 * (rng.normal(size=(40, 1, 64)) + y[:, None, None])
    model = XRocketClassifier().fit(X, y)
    explainer = Explainer(model, X, y)
    assert explainer.importance("kind").importance["level"] > 0.7
    for name, row in explainer.top_features(4).iterrows():
        assert (row.kind, row["view"] in ("raw", "smooth")) == ("level", True), name
        threshold = row.threshold * model.transformer_.channel_scale_[0] + X.mean()
        said = float(re.search(r"(?:above|below) (\S+)", row.sentence)[1])
        assert said == pytest.approx(threshold, abs=0.06)


def test_a_rounded_threshold_leaves_the_sentence_true(rng):
    y = np.arange(60) % 2
    X = np.where(rng.random((60, 1, 50)) < 0.2 + 0.6 * y[:, None, None], 31.997, 32.0)
    X[::7, 0, 10:20] = rng.uniform(0, 120, (9, 10))
    model = XRocketClassifier(XRocket(views="raw")).fit(X, y)
    top = Explainer(model, X, y).top_features(30).query("kind == 'level'")
    assert len(top) > 5
    for _, row in top.iterrows():
        said = re.search(r"is ([a-z ]+) (\S+) for (\S+)%", row.sentence)
        middles = (np.arange(50) + 0.5) / 50
        pooled = X[y == row["class"], 0][
            :, (row.start <= middles) & (middles < row.stop)
        ]
        test = {"above": np.greater, "below": np.less}.get(said[1], np.less_equal)
        share = 100 * test(pooled, float(said[2])).mean()
        assert share == pytest.approx(float(said[3]), abs=0.9)


def test_a_mean_is_told_in_its_own_units(rng):
    X = 500 + 20 * rng.normal(size=(60, 1, 24))
    y = X[:, 0, 12:].mean(axis=1)
    model = XRocketRegressor(XRocket(views="raw")).fit(X, y)
    sentence = Explainer(model, X, y).top_features(1).sentence.item()
    high, low = np.sort(y)[-20:].mean(), np.sort(y)[:20].mean()
    assert sentence == (
        f"Channel 0 in the second half of a case averages {high:.4g} in the third of "
        f"cases with the highest target, against {low:.4g} in the lowest third."
    )


def test_a_rare_burst_in_a_long_series_is_seen(rng):
    def bursts(n_cases):
        X, y = rng.normal(size=(n_cases, 1, 8000)), np.arange(n_cases) % 2
        for case in np.flatnonzero(y):
            X[case, 0, rng.integers(7980) + np.arange(20)] += 3 * np.sin(
                np.arange(20) * 1.3
            )
        return X, y

    model = XRocketClassifier().fit(*bursts(100))
    assert model.score(*bursts(100)) >= 0.9
    table = model.transformer_.feature_map_
    tails = table[(table["quantile"] - 0.5).abs() > 0.499]
    shares = model.transformer_.select(tails.index).transform(
        rng.normal(size=(20, 1, 8000))
    )
    beyond = np.minimum(shares.mean(), 1 - shares.mean())
    assert np.median(beyond) == pytest.approx(0.0004, rel=0.3)


def test_one_very_long_case_does_not_shape_the_features(rng):
    X, y = waves(rng, 60, 100, 0.3)
    model = XRocketClassifier().fit([*X, np.zeros((1, 300_000))], [*y, 0])
    assert model.transformer_.feature_map_.span.max() <= 100
    test = waves(rng, 300, 100, 0.3)
    assert model.score(*test) > XRocketClassifier().fit(X, y).score(*test) - 0.03


def slow_cases(rng, n_cases):
    X, _ = waves(rng, n_cases, 48)
    return X, X[:, 0, 24:].mean(axis=1)


@pytest.mark.parametrize("size", [30, -1e3, 1e30])
@pytest.mark.parametrize("time", [0, 1, 30, 47])
def test_one_spike_in_a_new_case_does_no_harm(size, time):
    rng = np.random.default_rng(0)
    train, (X, y) = slow_cases(rng, 100), slow_cases(rng, 50)
    model = XRocketRegressor(XRocket(2000)).fit(*train)
    X[:, 0, time] += size
    before = X.copy()
    assert model.score(X, y) > 0.97
    explained = Explainer(model, *train).explain(X)
    totals = explained.values.sum(axis=(1, 2)) + explained.base_values
    assert_allclose(totals, model.predict(X), atol=1e-9)
    assert_array_equal(X, before)


def test_a_spike_larger_than_any_in_training_is_still_a_spike(rng):
    def spiky(size):
        X, y = waves(rng, 60, 100)[0], np.arange(60) // 30
        X[np.flatnonzero(y), 0, rng.integers(0, 100, 30)] += size
        return X, y

    assert XRocketClassifier().fit(*spiky(8)).score(*spiky(500)) > 0.95


def test_ordinary_and_louder_cases_reach_the_head_as_they_are(rng):
    model, X = (
        XRocketClassifier(XRocket(2000)).fit(*waves(rng, 30, 60)),
        waves(rng, 200, 60)[0],
    )
    head = model.estimator_
    for cases in (X, 100 * X):
        features = model.transformer_.transform(cases).to_numpy(float)
        assert_allclose(
            model.decision_function(cases),
            features @ head.coef_[0] + head.intercept_,
            atol=1e-9,
        )


def test_a_long_glitch_cannot_carry_a_prediction_far(rng):
    (X, y), new = slow_cases(rng, 100), slow_cases(rng, 20)[0]
    model = XRocketRegressor(XRocket(2000)).fit(X, y)
    new[:, 0, 30:35] = 1e9
    assert np.abs(model.predict(new)).max() < 3 * np.ptp(y)
    explained = Explainer(model, X, y).explain(new)
    assert_allclose(explained.scores, model.predict(new))


def test_a_classifier_ignores_means(rng):
    X, y = waves(rng, 30, 60)
    model = XRocketClassifier().fit(X, y)
    kinds = model.transformer_.feature_map_.kind
    assert not model.estimator_.coef_[:, kinds == "mean"].any()


def test_rounding_error_in_a_mean_gets_no_weight(rng):
    X = waves(rng, 40, 50)[0].astype(np.float32)
    X -= X.mean(axis=2, keepdims=True)
    model = XRocketRegressor().fit(X, rng.normal(size=40))
    [position] = model.transformer_.plan.find(["ch0|raw|d1|mean"])
    assert model.estimator_.spread_[position] > 0 == model.estimator_.coef_[0, position]
