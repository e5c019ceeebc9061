import re

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sktime.datasets import load_gunpoint
from sktime.transformations.difference import Differencer
from strategies import fitted_models

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.backends import cpu
from sktime_xrocket.estimators.inputs import to_panel

TIMES = np.arange(20)
EVENTS = {
    "burst": 3 * np.sin(2 * np.pi * TIMES / 5),
    "bump": 4 * np.hanning(22)[1:-1] ** 0.5,
    "square": 2.5 * (-1.0) ** (TIMES // 5),
}


def planted(rng, channel=0, event="burst", n_cases=80, n_channels=3):
    X, y = rng.normal(size=(n_cases, n_channels, 150)), np.arange(n_cases) % 2
    truth = np.zeros(X.shape, bool)
    for case in np.flatnonzero(y):
        where = (case, channel, rng.integers(130) + TIMES)
        X[where] += EVENTS[event]
        truth[where] = True
    return X, y, truth


def explainer(X, y, estimator=None, **options):
    return Explainer(XRocketClassifier(XRocket(**options), estimator).fit(X, y), X, y)


def totals(explanation):
    return np.array([v.sum() for v in explanation.values]) + explanation.base_values


def precision(truth, explanation):
    pairs = zip(truth, explanation.values, strict=True)
    return np.mean([average_precision_score(t.ravel(), v.ravel()) for t, v in pairs])


@pytest.fixture(scope="module")
def on_motions(motions):
    X, y = motions[:2]
    model = XRocketClassifier(XRocket(combination_order=2, views=("raw", "trend"))).fit(
        X, y
    )
    groups = {"acc": [0, 1, 2], "gyro": [3, 4]}
    return model, Explainer(model, X, y, sampling_rate=10, channel_groups=groups)


@pytest.mark.parametrize("views", ["raw", "auto", "all"])
@pytest.mark.parametrize(("channel", "event"), list(enumerate(EVENTS)))
def test_planted_events_are_credited_and_located(rng, channel, event, views):
    X, y, _ = planted(rng, channel, event)
    found = explainer(X, y, views=views)
    assert found.importance().importance[channel] >= 0.75
    assert found.top_features(1).channels.item() == (channel,)
    assert (
        explainer(X, rng.permutation(y), views=views).importance().importance[channel]
        < 0.5
    )
    X, y, truth = planted(rng, channel, event, 30)
    assert precision(truth[y == 1], found.explain(X[y == 1], target=1)) >= 0.9


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_a_correlation_is_credited_to_its_pair(rng, method):
    X, y = rng.normal(size=(80, 3, 100)), np.arange(80) % 2
    X[y == 1, 2] = 0.8 * X[y == 1, 0] + 0.6 * X[y == 1, 2]
    options = {"combination_order": 2, "combination_method": method}
    true, shuffled = (
        explainer(X, labels, **options)
        .importance("channels")
        .importance.to_dict()[0, 2]
        for labels in (y, rng.permutation(y))
    )
    assert true >= 0.75
    assert shuffled < 0.35


def test_importance_is_the_share_of_squared_contributions(motions, on_motions):
    (X, y), (model, found) = motions[:2], on_motions
    features = model.transformer_.transform(X).astype(float)
    weights = model.estimator_.coef_[np.searchsorted(model.classes_, y)]
    contributions = ((features - features.mean()) * weights).T
    squares = contributions.groupby(model.transformer_.feature_map_.dilation).sum() ** 2
    table = found.importance("dilation").sort_index()
    assert_allclose(table.importance, squares.sum(axis=1) / squares.sum().sum())
    own = squares.loc[:, y == "running"].sum(axis=1)
    assert_allclose(table["importance[running]"], own / own.sum())
    assert_allclose(
        found.importance("dilation", "running").importance.sort_index(), own / own.sum()
    )
    spans = model.transformer_.feature_map_.groupby("dilation").span.max()
    assert_allclose(table.span_seconds, spans / 10)


@pytest.mark.parametrize(
    ("by", "n_groups"),
    [
        ("channel", 6),
        ("channels", 21),
        ("group", 3),
        ("kernel", 85),
        ("kind", 3),
        ("view", 2),
        (["channels", "view"], 42),
        (["group", "channel"], 6),
    ],
)
def test_importance_tables(on_motions, by, n_groups):
    table = on_motions[1].importance(by)
    assert len(table) == n_groups
    assert_allclose(table.filter(like="importance").sum(), 1)
    assert ((table.low <= table.importance) & (table.importance <= table.high)).all()
    assert table.importance.is_monotonic_decreasing


def test_top_features_tell_the_truth_and_differ(motions, on_motions):
    (X, y), (model, found) = motions[:2], on_motions
    top = found.top_features(8)
    table = model.transformer_.feature_map_
    assert top[table.columns].equals(table.loc[top.index])
    assert set(top["class"]) == set(y)
    values = model.transformer_.transform(X)[top.index].astype(float)
    assert np.abs(values.corr().to_numpy() - np.eye(8)).max() <= 0.9
    for name, row in top.iterrows():
        own, others = values[name][y == row["class"]], values[name][y != row["class"]]
        assert (own.mean() > others.mean()) == (row.direction == "higher")
        assert row.separation > 0.8
        if row.kind != "mean":
            side, said = re.search(
                r"(above|below) \S+ for (\S+)%", row.sentence
            ).groups()
            share = own.mean() if side == "above" else 1 - own.mean()
            assert float(said) == pytest.approx(100 * share, abs=0.51)
            assert f"of the time in class {row['class']}" in row.sentence
        assert (f"{row.span / 10:g} s" in row.sentence) == (row.span > 2)


@settings(max_examples=15)
@given(fitted_models(integers=True))
def test_the_terms_behind_a_map_are_the_oracles(drawn):
    model, cases = drawn
    table = model.feature_map_.sample(frac=1, random_state=0)
    model = model.select(table.groupby("kind").head(20).index)
    cases = sorted(cases, key=lambda case: -case.shape[1])
    plan, weights = model.plan, np.arange(1, len(model.plan) + 1, dtype=np.float32)
    batch = plan.standardized(np, *to_panel(cases).padded(slice(None)))
    tracks = cpu.terms(plan, batch, weights[plan.schedule.order])
    terms = sum(own.sum(axis=1) for _, own in tracks)
    for case, own in zip(cases, terms, strict=True):
        expected = np.zeros(len(own))
        for row, weight in zip(model.feature_map_.itertuples(), weights, strict=True):
            a = naive.activation(model, case, row)
            times = naive.pooled(a * 0 + np.arange(len(a)), row).astype(int)
            values = a[times] if row.kind == "mean" else a[times] > row.threshold
            expected[times] += weight * values / max(len(times), 1)
        assert_allclose(own, expected, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("views", ["raw", "auto", "all"])
@pytest.mark.parametrize("method", ["additive", "multiplicative"])
@pytest.mark.parametrize("padding", ["none", "zero"])
def test_maps_add_up_on_unequal_lengths(rng, method, views, padding):
    X = [rng.normal(size=(2, n)) for n in rng.integers(20, 90, 30)]
    y = np.array(list("abc") * 10)
    options = {"combination_order": 2, "combination_method": method, "views": views}
    model = XRocketClassifier(
        XRocket(4000, padding=padding, levels=padding == "none", **options)
    ).fit(X, y)
    found, background = Explainer(model, X, y), model.decision_function(X)
    new = [rng.normal(size=(2, n)) for n in (1, 2, 8, 50, 51, 300)]
    scores = model.decision_function(new)

    predicted = found.explain(new)
    assert predicted.exact
    assert predicted.targets == list(model.predict(new))
    assert [v.shape for v in predicted.values] == [case.shape for case in new]
    assert_allclose(
        [predicted.scores, totals(predicted)], [scores.max(axis=1)] * 2, atol=1e-9
    )
    overhang = (predicted.scores - predicted.base_values) * (padding == "zero")
    assert_allclose(predicted.edge_scores[:3], overhang[:3])
    assert_allclose(found.explain(new[3:4]).values[0], predicted.values[3], atol=1e-7)

    target = found.explain(new, "b")
    assert_allclose(totals(target), scores[:, 1], atol=1e-9)
    assert_allclose(target.base_values, background[y != "b", 1].mean())
    contrast = found.explain(new, "b", versus="c")
    assert_allclose(totals(contrast), scores[:, 1] - scores[:, 2], atol=1e-9)
    assert_allclose(contrast.base_values, (background @ [0, 1, -1])[y == "c"].mean())


def test_two_classes_have_opposite_scores(rng):
    X, y, _ = planted(rng, n_cases=20)
    model = XRocketClassifier(XRocket(1000)).fit(X, y)
    for target, sign in enumerate([-1, 1]):
        explanation = Explainer(model, X).explain(X, target)
        assert_allclose(
            totals(explanation), sign * model.decision_function(X), atol=1e-9
        )


def test_regression(rng):
    X, y, truth = planted(rng, 1)
    targets = np.column_stack([rng.normal(size=80), 50 + 10 * y])
    model = XRocketRegressor().fit(X, targets)
    found = Explainer(model, X, targets)
    assert_allclose(totals(found.explain(X, target=1)), model.predict(X)[:, 1])
    assert found.importance(target=1).importance[1] >= 0.75
    found = Explainer(XRocketRegressor().fit(X, targets[:, 1]), X, targets[:, 1])
    assert precision(truth[y == 1], found.explain(X[y == 1])) > 0.9
    assert found.top_features(1).separation.item() > 0.8


def test_unused_channels_get_nothing(rng):
    X, y, _ = planted(rng, 2)
    pruned = XRocketClassifier().fit(X, y).prune(X, y)
    X[:, pruned.unused_channels_] = np.nan
    explanation = Explainer(pruned, X, y).explain(X, 1)
    assert pruned.unused_channels_ == [0, 1]
    assert not explanation.values[:, :2].any()
    assert_allclose(totals(explanation), pruned.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    "build",
    [
        lambda t: t * StandardScaler() * RidgeClassifierCV(),
        lambda t: t * make_pipeline(StandardScaler(), RidgeClassifierCV()),
        lambda t: make_pipeline(t, LogisticRegression()),
        lambda t: make_pipeline(
            t,
            VarianceThreshold(1e-3),
            MinMaxScaler(),
            PCA(9, whiten=True),
            RidgeClassifierCV(),
        ),
        lambda t: XRocketClassifier(
            t, make_pipeline(StandardScaler(), LogisticRegression())
        ),
        lambda t: Differencer() * XRocketClassifier(t),
    ],
)
def test_pipelines_are_explained_exactly(motions, build):
    X, y, X_test, _ = motions
    model = build(XRocket(1100)).fit(X, y)
    explanation = Explainer(model, X, y).explain(X_test)
    assert explanation.exact
    assert explanation.targets == list(model.predict(X_test))
    assert_allclose(totals(explanation), explanation.scores, atol=1e-8)
    if hasattr(model, "decision_function"):
        assert_allclose(
            explanation.scores, model.decision_function(X_test).max(axis=1), atol=1e-3
        )
    differenced = "Differencer" in repr(model)
    assert ("as XRocket saw them, after Differencer" in explanation.note) == differenced
    assert_allclose(
        explanation.data[..., 1:], np.diff(X_test) if differenced else X_test[..., 1:]
    )


def test_regression_pipelines_are_exact_only_if_linear(rng):
    X, y, _ = planted(rng, n_cases=20)
    model = (XRocket(500) * RidgeCV()).fit(X, y)
    assert_allclose(totals(Explainer(model, X).explain(X)), model.predict(X), atol=1e-4)
    assert not Explainer(
        make_pipeline(XRocket(500), PoissonRegressor(alpha=0.01)).fit(X, y), X
    ).exact


def test_aeon_models(motions):
    aeon = pytest.importorskip("sktime_xrocket.aeon")
    X, y = motions[:2]
    ours = Explainer(aeon.XRocketClassifier().fit(X, y), X, y).explain(X[:3])
    assert_array_equal(ours.values, explainer(X, y).explain(X[:3]).values)


def test_a_forest_gets_the_same_calls(rng):
    X, y, _ = planted(rng, 1)
    found = explainer(
        X, y, RandomForestClassifier(50, random_state=0), feature_cap=2000
    )
    assert found.importance().importance[1] >= 0.75
    assert found.top_features(1).channels.item() == (1,)
    X, y, truth = planted(rng, 1, n_cases=10)
    explanation = found.explain(X[y == 1], 1)
    assert not explanation.exact
    assert precision(truth[y == 1], explanation) > 0.6
    curves = found.faithfulness(X[y == 1])
    assert (curves.explanation > curves.random).all()


@pytest.mark.parametrize("views", ["raw", "auto", "all"])
def test_maps_are_more_faithful_than_occlusion(views):
    X, y = load_gunpoint("train", return_type="numpy3D")
    curves = explainer(X, y, views=views).faithfulness(load_gunpoint("test")[0][:30])
    gain = curves.loc[0.2] - curves.random[0.2]
    assert gain.explanation > 1.1 * gain.occlusion > 0
    assert curves.random.is_monotonic_increasing


def test_channel_names_and_case_ids_are_kept(rng):
    X, y, _ = planted(rng, 1, n_cases=20)
    long = pd.concat(
        [pd.DataFrame(x.T, columns=list("abc")) for x in X], keys=range(40, 20, -1)
    )
    found = explainer(long, y, feature_cap=1000)
    assert found.importance().index[0] == "b"
    explanation = found.explain(long[["c", "a", "b"]])
    assert (list(explanation.ids), explanation.channels) == (
        list(range(40, 20, -1)),
        ("c", "a", "b"),
    )
    assert_allclose(explanation.values, found.explain(long).values[:, [2, 0, 1]])


def test_errors(motions, on_motions):
    (X, y), (model, found) = motions[:2], on_motions
    for unfitted in (
        XRocketClassifier(),
        make_pipeline(XRocket(), RidgeCV()),
        XRocket() * RidgeCV(),
    ):
        with pytest.raises(NotFittedError):
            Explainer(unfitted, X)
    for call, message in [
        (lambda: Explainer(RidgeClassifierCV().fit(X[:, 0], y), X), "XRocket"),
        (lambda: Explainer(model.transformer_, X), "classifier or regressor"),
        (lambda: Explainer(model, X, y[1:]), "number of cases"),
        (lambda: Explainer(model, X, ["cat"] * 40), "Unknown class 'cat'"),
        (lambda: Explainer(model, X, sampling_rate=0), "sampling_rate"),
        (lambda: Explainer(model, X, channel_groups={"a": [9]}), "Unknown channel 9"),
        (
            lambda: Explainer(model, X, channel_groups={"a": [1], "b": 1}),
            "put it in one",
        ),
        (lambda: Explainer(model, X).importance("group"), "channel_groups"),
        (lambda: found.importance("sensor"), "'channel', 'channels'"),
        (lambda: found.explain(X, "cat"), "Unknown class 'cat'.*'walking'"),
        (lambda: found.explain(X, "walking", "walking"), "versus"),
        (lambda: found.explain(X[:, :2]), "channel"),
        (lambda: found.top_features(0), "n must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
