"""What the head holds out is independent of what it trains on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_validate

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.head import calibration, training
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.survey import survey
from sktime_xrocket.head.validation import Cases


def cut(signal, length, stride):
    windows = sliding_window_view(np.atleast_2d(signal), length, axis=1)
    return windows[:, ::stride].transpose(1, 0, 2)


def standardized(X):
    centred = X - X.mean(axis=2, keepdims=True)
    return np.float32(centred / X.std(axis=2, keepdims=True))


def surveyed(X, y=None, regression=False):
    y = np.zeros(len(X), int) if y is None else y
    return survey(Source(Panel(X), Compute()), y, regression).cases


def classifier(**options):
    return XRocketClassifier(XRocket(2000), **options)


@pytest.mark.parametrize("prepare", [np.array, standardized])
@pytest.mark.parametrize(("length", "stride"), [(12, 1), (60, 1), (60, 7), (200, 50)])
def test_shuffled_windows_are_put_back_in_time(rng, length, stride, prepare):
    X = cut(rng.normal(size=(2, 99 * stride + length)).cumsum(axis=1), length, stride)
    order = rng.permutation(len(X))
    starts = surveyed(prepare(X[order])).starts
    assert_array_equal(abs(starts - starts[order.argmin()]), order * stride)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(400, 1, 12)),
        lambda rng: rng.normal(size=(400, 3, 80)).cumsum(axis=2),
        lambda rng: rng.poisson(2, (1500, 1, 16)),
        lambda rng: rng.integers(0, 2, (800, 1, 40)),
        lambda rng: np.pad(rng.normal(size=(200, 1, 20)), [(0, 0), (0, 0), (30, 30)]),
    ],
)
def test_independent_cases_are_taken_as_such(rng, draw):
    X = draw(rng)
    y = np.arange(len(X)) * 4 // len(X)
    assert not surveyed(X).dependent
    assert not surveyed(X * (1 + y[:, None, None]), y).dependent
    size = np.linspace(1, 9, len(X))[:, None]
    assert not surveyed(X * size[:, None], size, regression=True).dependent


@given(st.integers(0, 999), st.integers(2, 200), st.integers(1, 12), st.integers(1, 5))
def test_folds_score_each_case_once_and_leave_some_of_each_class(seed, n, stride, k):
    rng = np.random.default_rng(seed)
    classes, starts = rng.integers(0, k, n), rng.permutation(n) * stride
    groups = rng.integers(0, rng.integers(1, 30), n)
    cases = Cases(classes, groups, starts, np.full(n, 10), dependent=True)
    folds = cases.folds(10)
    assert_array_equal(sum(fold.scored for fold in folds), 1)
    for scored, removed in folds:
        near = (abs(starts[:, None] - starts[scored]) < 10).any(axis=1)
        assert (scored <= removed).all()
        assert (removed <= near).all()
        for code in np.unique(classes[~scored]):
            rest = (classes == code) & ~scored
            assert (~removed[rest]).mean() >= 0.2
            assert near[rest].mean() > 0.75 or removed[rest & near].all()
        spread_out = [c for c in range(k) if len(set(groups[classes == c])) > 1]
        own = np.isin(classes, spread_out)
        assert not set(groups[own & scored]) & set(groups[own & ~scored])


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize(
    "form", ["in order", "shuffled", "scaled", "dense", "repeated"]
)
def test_noise_gives_no_confidence(rng, monkeypatch, form, many):
    monkeypatch.setattr(training, "DIRECT_CASES", 200 if many else 4096)
    X = cut(rng.normal(size=12_100), 60, 5 if form == "dense" else 30)[:400]
    y, new = np.arange(400) // 20 % 2, rng.normal(size=(200, 1, 60))
    if form == "repeated":
        X, y = np.tile(X[::4], (4, 1, 1)), np.tile(y[::4], 4)
    if form == "scaled":
        X, new = standardized(X), standardized(new)
    order = np.arange(400) if form == "in order" else rng.permutation(400)
    model = classifier().fit(X[order], y[order])
    assert model.predict_proba(new).max(axis=1).mean() < 0.6


def test_luck_on_few_cases_gives_no_confidence(monkeypatch):
    def surest():
        found = []
        for seed in range(12):
            rng = np.random.default_rng(seed)
            model = classifier().fit(
                cut(rng.normal(size=1830), 60, 30), np.arange(60) // 10 % 2
            )
            found.append(
                model.predict_proba(rng.normal(size=(100, 1, 60))).max(1).mean()
            )
        return max(found)

    assert surest() < 0.6
    monkeypatch.setattr(calibration, "OVERLAP_LUCK", -50)
    assert surest() > 0.6


def people(rng, n_people, n_each=12):
    """Each person has one class, and a tone that only roughly follows it."""
    groups = np.arange(n_people).repeat(n_each)
    y = groups % 2
    pitch = 1 + 0.3 * y + 0.3 * rng.normal(size=n_people)[groups]
    size = np.exp(rng.normal(size=n_people) / 2)[groups]
    waves = np.sin(pitch[:, None] * np.arange(60) + rng.uniform(0, 7, (len(y), 1)))
    return (
        (size[:, None] * (waves + rng.normal(size=waves.shape) / 5))[:, None],
        y,
        groups,
    )


@pytest.mark.parametrize("told", ["groups", "order", "nothing"])
def test_confidence_holds_on_new_people(rng, told):
    (X, y, groups), (X_new, y_new, _) = people(rng, 60), people(rng, 400, 1)
    order = np.arange(len(y)) if told == "order" else rng.permutation(len(y))
    model = classifier().fit(
        X[order], y[order], groups[order] if told == "groups" else None
    )
    excess = model.predict_proba(X_new).max(axis=1).mean() - model.score(X_new, y_new)
    assert excess > 0.15 if told == "nothing" else excess < 0.08


def test_a_class_within_one_group_is_still_learned(rng):
    y = np.arange(90) // 30
    X = rng.normal(size=(90, 1, 60)) * 3.0 ** y[:, None, None]
    for groups in (y, np.where(y == 2, 9, np.arange(90) % 3), np.zeros(90)):
        model = classifier().fit(X, y, groups)
        assert model.predict_proba(X)[np.arange(90), y].mean() > 0.9


@pytest.mark.parametrize(("n_cases", "length"), [(300, 12), (600, 60)])
@pytest.mark.parametrize("shuffled", [False, True])
def test_sliding_windows_are_as_good_as_ridge_on_the_lags(
    rng, n_cases, length, shuffled
):
    windows = cut(lfilter([1], [1, -0.9], rng.normal(size=2500)), length + 1, 1)[:, 0]
    train, test = windows[:n_cases], windows[n_cases + length :]
    train = rng.permutation(train) if shuffled else train
    ours, ridge = (
        model.fit(train[:, :-1], train[:, -1]).score(test[:, :-1], test[:, -1])
        for model in (XRocketRegressor(), RidgeCV())
    )
    assert ours > ridge - 0.03


def test_groups_and_weights_are_paired_by_id(rng):
    X, y, groups = people(rng, 8, 5)
    ids, weights = [f"run {i}" for i in range(40)], rng.random(40)
    long = pd.concat([pd.DataFrame(case.T) for case in X], keys=ids)
    named = (pd.Series(own, ids).sort_index() for own in (groups.astype(str), weights))
    assert_allclose(
        classifier().fit(long, y, *named).predict_proba(X),
        classifier().fit(X, y, list(groups), weights[:, None]).predict_proba(X),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("groups", [1, 2], "X has 4 cases, but groups has 2"),
        ("groups", ["a", None, "b", "b"], "groups is missing for case 1"),
        ("groups", "abcd", "one entry for each case"),
        ("sample_weight", np.ones((4, 2)), "one entry for each case"),
        ("sample_weight", [1, 1, -1, 1], "0 or more"),
        ("sample_weight", [1, 1, np.inf, 1], "finite"),
        ("sample_weight", [0, 0, 0, 0], "not all 0"),
        ("sample_weight", list("abcd"), "numbers"),
    ],
)
def test_bad_groups_and_weights(rng, name, values, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(rng.normal(size=(4, 1, 20)), [0, 1, 0, 1], **{name: values})


@pytest.mark.parametrize("kind", [XRocketClassifier, XRocketRegressor])
def test_a_case_of_no_weight_is_left_out(rng, kind):
    X, y, _ = people(rng, 40, 1)
    weights = rng.random(40) * (np.arange(40) % 5 > 0)
    kept = weights > 0
    X[~kept] *= 1000
    found, expected = (
        kind(XRocket(1000))
        .fit(*data, sample_weight=own)
        .prune(*data, 0.5, sample_weight=own)
        for *data, own in [(X, y, 1e9 * weights), (X[kept], y[kept], weights[kept])]
    )
    assert found.transformer_.plan == expected.transformer_.plan
    assert_allclose(found.estimator_.coef_, expected.estimator_.coef_, atol=1e-4)
    assert found.familiarity_ == expected.familiarity_


@pytest.mark.parametrize("head", [None, LogisticRegression(C=0.1)])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_the_heavier_of_two_labellings_wins(rng, head, n_columns):
    loud = np.arange(80) % 2
    X = rng.normal(size=(80, 1, 60)) * (1 + 2 * loud[:, None, None])
    first = np.arange(80) < 40
    y = np.column_stack([np.where(first, loud, 1 - loud)] * n_columns).squeeze()
    new = rng.normal(size=(10, 1, 60)) * 3
    for heavy, expected in [(first, 1), (~first, 0)]:
        weights = np.where(heavy, 1, 0.01)
        model = classifier(estimator=head).fit(X, y, sample_weight=weights)
        assert_array_equal(model.predict(new), expected)
        assert_array_equal(
            model.prune(X, y, sample_weight=weights).predict(new), expected
        )


def test_each_target_has_its_own_scale(rng):
    size = rng.uniform(0.5, 3, (80, 2))
    X, model = (
        rng.normal(size=(80, 2, 60)) * size[..., None],
        XRocketRegressor(XRocket(1000)),
    )
    expected = model.fit(X, size).predict(X)
    assert_allclose(
        model.fit(X, size * [1e9, 1e-9]).predict(X) * [1e-9, 1e9], expected, atol=1e-3
    )


def test_scikit_learn_passes_groups_on(rng):
    X, y, groups = people(rng, 12, 5)
    train, test = np.flatnonzero(groups > 3), np.flatnonzero(groups <= 3)
    train = rng.permutation(train)
    options = {"cv": [(train, test)], "params": {"groups": groups}}
    [model] = cross_validate(classifier(), X, y, return_estimator=True, **options)[
        "estimator"
    ]
    assert (
        model.estimator_
        == classifier().fit(X[train], y[train], groups[train]).estimator_
    )
    assert model.estimator_ != classifier().fit(X[train], y[train]).estimator_
