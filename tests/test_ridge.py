"""The head's two solvers against scikit-learn's ridge."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sktime.datasets import load_acsf1

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor, memory
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.head import direct, emphasis, iterative, table, training, tuning
from sktime_xrocket.head.priors import Prior
from sktime_xrocket.head.problem import Problem
from sktime_xrocket.head.validation import Cases


def make_data(n_cases, n_features, weighted=False, noise=0.5):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n_cases, 5))
    features = hidden @ rng.normal(size=(5, n_features))
    features += rng.normal(size=features.shape)
    features = 0.5 + features * rng.uniform(0.001, 0.1, n_features)
    features[:, 3] = 0.3
    targets = hidden[:, :2] + noise * rng.normal(size=(n_cases, 2))
    weights = rng.uniform(0.2, 3, n_cases) if weighted else np.ones(n_cases)
    none, lengths = np.zeros(n_cases, int), np.full(n_cases, 4)
    cases = Cases(none, none, 4 * np.arange(n_cases), lengths, dependent=False)
    problem = Problem(targets, weights, True, cases).normalized()[0]
    return features.astype(np.float32), problem


def new_solver(features, problem, views=None):
    none = np.zeros(features.shape[1], int)
    views = none if views is None else views
    prior = Prior(noise=none, kind=none, view=views, band=views)
    return direct.DirectSolver(lambda some: features[:, some].copy(), problem, prior)


def scaled(features, weights, variance):
    centred = features - np.average(features, 0, weights)
    spreads = np.sqrt(np.average(centred**2, 0, weights))
    return centred / np.maximum(spreads, 1e-6) * np.sqrt(variance)


def held_out_scores(rows, problem, penalty, folds):
    scores = np.empty(problem.targets.shape)
    for scored, removed in folds:
        kept = (own[~removed] for own in (rows, problem.targets, problem.weights))
        scores[scored] = Ridge(penalty).fit(*kept).predict(rows[scored])
    return scores


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(40, 300), (150, 60)])
@pytest.mark.parametrize("cases", ["independent", "overlapping", "grouped"])
@pytest.mark.parametrize("n_views", [1, 2])
def test_the_fit_and_its_held_out_scores(
    monkeypatch, n_views, cases, shape, weighted, in_blocks
):
    if in_blocks:
        monkeypatch.setattr(direct, "HELD_VALUES", 25 * shape[0])
        monkeypatch.setattr(direct, "PRODUCT_WORK", 7 * shape[0] ** 2)
    features, problem = make_data(*shape, weighted)
    positions = np.arange(shape[0])
    folds = [(positions == i,) * 2 for i in positions]
    if cases != "independent":
        change = (
            {"starts": positions}
            if cases == "overlapping"
            else {"groups": positions % 4}
        )
        problem = problem._replace(
            cases=replace(problem.cases, dependent=True, **change)
        )
        folds = problem.cases.folds(10)
    solver = new_solver(features, problem, np.arange(shape[1]) % n_views)
    choice = tuning.tune(solver)
    fit = solver.solve(choice)

    assert not fit.coef[:, 3].any()
    rows = scaled(features, problem.weights, choice.variance)
    library = Ridge(fit.penalty).fit(rows, problem.targets, problem.weights)
    assert_allclose(
        features @ fit.coef.T + fit.intercept, library.predict(rows), atol=2e-3
    )
    rows = scaled(features, problem.weights, solver.variance(1))
    expected = held_out_scores(rows, problem, fit.penalty, folds)
    assert_allclose(fit.held_out.scores, expected, atol=2e-3)


@pytest.mark.parametrize("noise", [0.01, 0.5, 5])
def test_the_penalty_is_scikit_learns(noise):
    features, problem = make_data(120, 100, noise=noise)
    solver = new_solver(features, problem)
    rows = scaled(features, problem.weights, solver.variance(1))
    library = RidgeCV(tuning.PENALTIES).fit(rows, problem.targets)
    assert tuning.tune(solver).penalty == pytest.approx(library.alpha_)


def test_relevance_is_the_share_that_the_targets_explain():
    features, problem = make_data(120, 20)
    targets = problem.targets
    expected = [
        LinearRegression().fit(targets, f).score(targets, f) for f in features.T
    ]
    found = emphasis.relevance(new_solver(features, problem)) - emphasis.LEAST_RELEVANCE
    assert_allclose(np.delete(found, 3), np.delete(expected, 3), atol=1e-4)


@pytest.mark.parametrize("dependent", [False, True])
def test_a_bands_slopes_are_those_of_the_held_out_scores(dependent):
    features, problem = make_data(60, 40)
    cases = replace(problem.cases, dependent=dependent, starts=np.arange(60))
    solver = new_solver(features, problem := problem._replace(cases=cases))
    folds = solver.folds or [(row, row) for row in np.eye(60, dtype=bool)]
    bands = [np.arange(25, 40), np.arange(4, 25)]
    found = emphasis.band_slopes(solver, solver.trial(0.5), bands)
    for band, slopes in zip(bands, found, strict=True):
        variance, scores = solver.variance(1), []
        for _ in range(2):
            rows = scaled(features.astype(float), problem.weights, variance)
            scores.append(held_out_scores(rows, problem, 0.5, folds))
            variance[band] *= np.exp(1e-4)
        assert_allclose(slopes, (scores[1] - scores[0]) / 1e-4, atol=2e-3)


def test_bands_are_weighed_by_other_groups_and_not_by_their_own():
    """View 1 only tells the groups apart, which looks useful within them."""
    rng, groups = np.random.default_rng(0), np.arange(240) // 12
    signal, own = rng.normal(size=(240, 1)), rng.normal(size=(20, 1))[groups]
    features = np.hstack(
        [signal + rng.normal(size=(240, 40)), rng.normal(size=(20, 40))[groups]]
    )
    problem = make_data(240, 4)[1]._replace(targets=np.float32(signal + 2 * own))
    ratios = []
    for dependent in (False, True):
        cases = replace(problem.cases, groups=groups, dependent=dependent)
        solver = new_solver(
            np.float32(features), problem._replace(cases=cases), np.arange(80) // 40
        )
        factors = emphasis.band_factors(solver, solver.trial(10.0))
        ratios.append(factors[-1] / factors[0])
    assert ratios[0] > 1.5
    assert ratios[1] < 1 / 1.5


def test_relevance_lowers_the_error(rng, monkeypatch):
    size = rng.uniform(0.5, 2, 500)
    X = rng.normal(size=(500, 6, 100))
    X[:, 0] += size[:, None] * np.cos(
        np.arange(100) * 2.5 + rng.uniform(0, 7, (500, 1))
    )

    def error():
        return 1 - XRocketRegressor().fit(X[:150], size[:150]).score(
            X[150:], size[150:]
        )

    with_it = error()
    monkeypatch.setattr(emphasis, "relevance", lambda *_: 1)
    assert with_it < 0.95 * error()


def test_band_factors_lower_the_error(monkeypatch):
    train, (X, y) = (load_acsf1(s, return_type="numpy3D") for s in ("train", "test"))

    def error():
        model = XRocketClassifier().fit(*train)
        wanted = np.where(y[:, None] == model.classes_, 1, -1)
        return np.square(model.decision_function(X) - wanted).mean()

    with_them = error()
    monkeypatch.setattr(emphasis, "band_factors", lambda *_: 1)
    assert with_them < 0.95 * error()


def tones(rng, n_cases, n_classes=3):
    y = rng.integers(0, n_classes, n_cases)
    phases = np.arange(40) * (0.7 + 0.1 * y[:, None]) + rng.uniform(0, 7, (n_cases, 1))
    return (np.sin(phases) + rng.normal(size=phases.shape))[:, None], y


@pytest.mark.parametrize("held", [0, 700, 2000])
@pytest.mark.parametrize("kind", [XRocketClassifier, XRocketRegressor])
@pytest.mark.parametrize("missing", ["raise", "fill"])
def test_iterations_reach_the_ridge_solution(rng, monkeypatch, missing, kind, held):
    monkeypatch.setattr(training, "DIRECT_CASES", 600)
    monkeypatch.setattr(iterative, "LAST_STEPS", 40)
    for name, value in [
        ("HELD_CASES", held),
        ("BYTES_PER_VALUE", 0),
        ("SLAB_VALUES", 2**17),
        ("CACHED_VALUES", 2**14),
    ]:
        monkeypatch.setattr(table, name, value)
    choices = []
    monkeypatch.setattr(
        training, "tune", lambda s: choices.append(tuning.tune(s)) or choices[0]
    )
    (X, y), weights = tones(rng, 1500, 2), rng.uniform(0.5, 2, 1500)
    model = kind(XRocket(600, missing=missing)).fit(X, y, sample_weight=weights)

    head, features = model.estimator_, model.transformer_.transform(X).to_numpy(float)
    variance = choices[0].variance * np.count_nonzero(choices[0].variance)
    rows = features * np.sqrt(variance) / np.maximum(head.spread_, 1e-9)
    targets = 2 * y - 1 if kind is XRocketClassifier else y
    library = Ridge(head.alpha_).fit(rows, targets, weights / weights.mean())
    assert_allclose(head.predict(features)[:, 0], library.predict(rows), atol=2e-3)


@pytest.mark.parametrize("groups", [None, np.arange(3000) > 2])
def test_a_few_passes_are_as_good_as_the_direct_solver(rng, monkeypatch, groups):
    (X, y), test = tones(rng, 3000), tones(rng, 3000)
    model = XRocketClassifier(XRocket(1000))
    expected = model.fit(X, y).score(*test)
    monkeypatch.setattr(training, "DIRECT_CASES", 600)
    found = model.fit(X, y, groups).score(*test)
    assert found > expected - (0.01 if groups is None else 0.05)
    if groups is None:
        assert model.predict_proba(test[0]).max(axis=1).mean() == pytest.approx(
            found, abs=0.05
        )


def test_the_penalty_grows_with_cases_that_repeat_each_other(rng, monkeypatch):
    monkeypatch.setattr(training, "DIRECT_CASES", 600)
    X, y = tones(rng, 300)
    few, many = (
        XRocketClassifier(XRocket(500))
        .fit(X.repeat(n, 0), y.repeat(n))
        .estimator_.alpha_
        for n in (3, 30)
    )
    assert many > 4 * few


def test_a_rare_class_is_learned_among_many_cases(rng, monkeypatch):
    monkeypatch.setattr(training, "DIRECT_CASES", 300)
    X, y = rng.normal(size=(6040, 1, 40)), np.zeros(6040, int)
    for rare in (rng.choice(6000, 12, replace=False), np.arange(6000, 6020)):
        X[rare, 0] += 2 * np.sin(np.arange(40))
        y[rare] = 1
    model = XRocketClassifier(XRocket(500), class_weight="balanced")
    assert model.fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) == 1


def test_many_cases_and_many_features_need_no_square_matrix(rng, monkeypatch):
    monkeypatch.setattr(training, "DIRECT_CASES", 256)
    X, y = tones(rng, 26_000)
    model = XRocketClassifier(XRocket(26_000)).fit(X[..., :24], y)
    assert len(model.transformer_.plan) > 25_000
    assert model.score(X[:500, :, :24], y[:500]) > 0.45


def test_long_cases_are_held_beyond_the_usual_number():
    plan, none = XRocket(2000).fit(np.arange(500.0)).plan, np.zeros(0, int)
    short, long = (
        table.n_held(plan, Panel(np.broadcast_to(0.0, (400_000, 1, length))), none)
        for length in (100, 600)
    )
    assert short == 200_000
    assert long >= 400_000


def test_a_head_beyond_the_free_memory_is_refused(rng, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(ValueError, match=r"2,500 classes.*XRocketRegressor"):
        XRocketClassifier().fit(rng.normal(size=(5000, 1, 20)), np.arange(5000) // 2)


@pytest.mark.parametrize("many", [False, True])
def test_degenerate_problems(rng, monkeypatch, many):
    monkeypatch.setattr(training, "DIRECT_CASES", 100 if many else 4096)
    X, y = tones(rng, 400)
    classifier, regressor = (
        XRocketClassifier(XRocket(500)),
        XRocketRegressor(XRocket(500)),
    )
    assert (classifier.fit(0 * X, y).predict(X) == np.bincount(y).argmax()).all()
    assert np.isfinite(classifier.predict_proba(X)).all()
    assert_allclose(regressor.fit(0 * X, y).predict(X), y.mean(), atol=1e-4)
    assert_allclose(regressor.fit(X, np.full(400, 0.1)).predict(X), 0.1)
    assert regressor.fit(X, X.mean(axis=2)).score(X[..., ::-1], X.mean(axis=2)) > 0.999
    assert (
        classifier.fit(X[:3].repeat(140, 0), np.arange(420) // 140).score(
            X[:3], range(3)
        )
        == 1
    )
    ragged = [case[:, : 20 + i % 21] for i, case in enumerate(X)]
    assert classifier.fit(ragged, y).score(ragged, y) > 0.5
    heavy = np.where(np.arange(400) % 50, 1e-3, 1)
    assert classifier.fit(X, y, sample_weight=heavy).score(X[::50], y[::50]) > 0.7
    classifier.set_params(class_weight={0: 0, 1: 0})
    assert (classifier.fit(X, y).predict(X) == 2).all()
    assert np.isfinite(classifier.predict_proba(X)).all()


@pytest.mark.parametrize(("cap", "share"), [(1000, 1), (4000, 1 / 3)])
def test_a_classifier_of_many_features_eases_its_second_penalty(rng, cap, share):
    head = XRocketClassifier(XRocket(cap)).fit(*tones(rng, 60)).estimator_
    penalty = head.alpha_ / head.coef_.any(axis=0).sum() / share
    assert np.isclose(penalty, tuning.PENALTIES).any()
