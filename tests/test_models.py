import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.datasets import load_italy_power_demand

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.head import direct, table, training


def classifier(cap=840, **options):
    return XRocketClassifier(XRocket(cap), **options)


def waves(rng, n_cases, strength=1.0, share=0.5, length=40):
    """Noise, with a wave in channel 0 of class 1."""
    y = (rng.random(n_cases) < share).astype(int)
    X = rng.normal(size=(n_cases, 2, length))
    X[:, 0] += (
        strength * y[:, None] * np.sin(np.arange(length) + 6 * rng.random((n_cases, 1)))
    )
    return X, y


@pytest.mark.parametrize("n_train", [200, 1500])
def test_probabilities_are_calibrated_and_agree_with_predict(rng, n_train):
    model = classifier().fit(*waves(rng, n_train, 0.8))
    X, y = waves(rng, 3000, 0.8)
    proba, scores = model.predict_proba(X), model.decision_function(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(proba.argmax(axis=1), model.predict(X))
    assert_array_equal(scores > 0, model.predict(X))
    assert 0.65 < model.score(X, y) < 0.95
    assert proba.max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.05)


def test_real_data():
    model = XRocketClassifier().fit(
        *load_italy_power_demand("train", return_type="numpy2D")
    )
    assert model.score(*load_italy_power_demand("test", return_type="numpy2D")) > 0.95


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a"]),
        np.array([True, False]),
        np.array([2.5, -1.0]),
        np.array([7, 3], dtype=object),
        np.array(["2020-01-02", "2020-01-01"], dtype="datetime64[D]"),
        pd.Categorical(["b", "a"], ["z", "b", "a"]),
        pd.array(["b", "a"], "string"),
        pd.array([7, 3], "Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
@pytest.mark.parametrize("container", [list, pd.Series, lambda y: y])
def test_labels_of_any_type(rng, labels, container):
    X, y = waves(rng, 30, 4)
    assert_array_equal(classifier().fit(X, container(labels[y])).predict(X), labels[y])


def test_a_class_of_one_case_and_constant_features(rng):
    X, y = waves(rng, 30, 4)
    X[:, 1], y[0] = 5, 2
    assert np.isfinite(classifier().fit(X, y).predict_proba(X)).all()
    for views in ("raw", "all"):
        flat = XRocketClassifier(XRocket(views=views)).fit(np.ones_like(X), y)
        assert_array_equal(flat.predict(X), np.bincount(y).argmax())
    assert_allclose(XRocketRegressor().fit(X[:1], [3.5]).predict(X), 3.5)
    assert_allclose(XRocketRegressor().fit(X, np.full(30, 0.1)).predict(X), 0.1)


def test_a_single_class(rng):
    X, _ = waves(rng, 5)
    with pytest.warns(UserWarning, match="single label"):
        model = classifier().fit(X, ["a"] * 5)
    assert list(model.predict(X)) == ["a"] * 5
    assert_array_equal(model.predict_proba(X), np.ones((5, 1)))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (XRocketClassifier, [0, 1], "X has 4, but y has 2"),
        (XRocketClassifier, None, "one label"),
        (XRocketClassifier, ["a", "b", np.nan, "a"], "missing.*case 2"),
        (
            XRocketClassifier,
            pd.Series([0, None, 1, 1], dtype="Int64"),
            "missing.*case 1",
        ),
        (XRocketClassifier, ["a", 1, "a", 1], "mixes"),
        (XRocketRegressor, [0, 1, 2, np.inf], "infinite.*case 3"),
        (XRocketRegressor, np.array([[0, 1]] * 3 + [[0, np.nan]]), "missing.*case 3"),
        (XRocketRegressor, list("abcd"), "numbers"),
    ],
)
def test_bad_targets(rng, model, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model().fit(waves(rng, 4)[0], y)


def test_labels_follow_case_ids(rng):
    X, y = waves(rng, 30, 4)
    ids = [f"run {i}" for i in range(30)]
    long = pd.concat([pd.DataFrame(case.T) for case in X], keys=ids)
    model = classifier().fit(long, pd.Series(y, ids).sort_index())
    assert_array_equal(
        model.decision_function(X), classifier().fit(X, y).decision_function(X)
    )


@pytest.mark.parametrize(
    "head", [None, make_pipeline(StandardScaler(), RidgeClassifier(1e4))]
)
def test_class_weights_favour_the_rare_class(rng, head):
    train, (X, _) = waves(rng, 300, 0.5, share=0.15), waves(rng, 500, 0.5, share=1)
    recall = [
        classifier(estimator=head, class_weight=weight).fit(*train).predict(X).mean()
        for weight in (None, "balanced", {1: 8})
    ]
    assert min(recall[1:]) > recall[0] + 0.1
    with pytest.raises(ValueError, match="class_weight"):
        classifier(class_weight={"cat": 2}).fit(*train)


@pytest.mark.parametrize(
    "head",
    [
        LogisticRegression(),
        RidgeClassifier(),
        RandomForestClassifier(30, random_state=0),
    ],
)
def test_other_classifiers(motions, head):
    X, y, X_test, y_test = motions
    model = classifier(2000, estimator=head).fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    for scores in (model.predict_proba(X_test), model.decision_function(X_test)):
        assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X_test))


@pytest.mark.parametrize("head", [None, RandomForestRegressor(20, random_state=0)])
def test_one_target_or_several(rng, head):
    size = rng.uniform(0.5, 3, (200, 2))
    X = rng.normal(size=(200, 2, 60)) * size[..., None]
    model = XRocketRegressor(XRocket(500), head)
    assert model.fit(X[:150], size[:150]).score(X[150:], size[150:]) > 0.8
    assert model.fit(X, size[:, 0]).predict(X[:1]).shape == (1,)
    assert list(model.fit(X, pd.DataFrame(size, columns=["a", "b"])).predict(X)) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_targets_unit_does_not_matter(rng, scale):
    X, y = waves(rng, 60)
    model = XRocketRegressor(XRocket(500))
    assert_allclose(
        model.fit(X, y * scale).predict(X) / scale,
        model.fit(X, y).predict(X),
        atol=1e-4,
    )


def test_features_in_blocks_give_the_same_head(rng, monkeypatch):
    X, y = waves(rng, 100)
    expected = classifier().fit(X, y).predict_proba(X)
    monkeypatch.setattr(direct, "HELD_VALUES", 20_000)
    assert_allclose(classifier().fit(X, y).predict_proba(X), expected, atol=1e-4)


def test_many_cases_train_and_predict_in_bounded_memory(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "HELD_CASES", 10_000)
    monkeypatch.setattr(table, "SLAB_VALUES", 2**20)
    monkeypatch.setattr(training, "DIRECT_CASES", 1024)
    X, y = waves(rng, 50_000, 2, length=20)
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    score = classifier(1008).fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.9
    assert peak < 0.5 * len(X) * 1008 * 4


def test_prune_keeps_accuracy_and_frees_channels(rng):
    (X, y), (X_test, y_test) = waves(rng, 200, 2), waves(rng, 200, 2)
    model = classifier(5000).fit(X, y)
    before = model.decision_function(X_test)
    pruned = model.prune(X, y, keep=0.05)
    table = pruned.transformer_.feature_map_
    assert len(table) == len(model.transformer_.feature_map_) // 20
    assert table.equals(model.transformer_.feature_map_.loc[table.index])
    assert pruned.score(X_test, y_test) >= model.score(X_test, y_test) - 0.02
    assert_array_equal(model.decision_function(X_test), before)
    assert pruned.unused_channels_ == [1]

    expected = pruned.decision_function(X_test)
    X_test[:, 1] = np.nan
    assert_array_equal(
        pickle.loads(pickle.dumps(pruned)).decision_function(X_test), expected
    )
    assert_allclose(
        pruned.decision_function([pd.DataFrame({0: x[0]}) for x in X_test]), expected
    )
    with pytest.raises(ValueError, match="keep"):
        model.prune(X, y, keep=0)


def test_prune_other_models(rng):
    X, y = waves(rng, 80, 3)
    assert XRocketRegressor(XRocket(840)).fit(X, y).prune(X, y).score(X, y) > 0.8
    pruned = classifier(estimator=LogisticRegression()).fit(X, y).prune(X, y)
    assert pruned.estimator_.coef_.shape == (1, 84)


def test_only_the_ratios_of_class_weights_matter(rng):
    X, y = waves(rng, 60)
    small, large = (
        classifier(class_weight={0: unit, 1: 3 * unit}).fit(X, y).predict_proba(X)
        for unit in (1e-6, 1e6)
    )
    assert_allclose(small, large, atol=1e-4)
