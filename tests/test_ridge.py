"""The head's two forms against scikit-learn's ridge."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV

from sktime_xrocket.head import forms, linalg, ridge


def make_data(n_cases, n_features, weighted, noise=0.5):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n_cases, 5))
    features = hidden @ rng.normal(size=(5, n_features))
    features += rng.normal(size=features.shape)
    features = 0.5 + features * rng.uniform(0.001, 0.1, n_features)
    features[:, 3] = 0.3
    targets = hidden[:, :2] * 40 + 1000 + 40 * noise * rng.normal(size=(n_cases, 2))
    targets = 1000 + 40 * (targets - targets.mean(axis=0)) / targets.std(axis=0)
    weights = rng.uniform(0.2, 3, n_cases) if weighted else np.ones(n_cases)
    return features.astype(np.float32), targets, weights


def solve(form, features, targets, weights, groups=None, regression=True):
    problem = ridge.Problem(targets, weights, regression)
    prior = forms.Prior(np.ones(features.shape[1]), np.zeros(features.shape[1]))
    rest = problem.normalized()[0], weights, prior
    if form == "features":

        def add_up(shift, scaled):
            parts = (np.array_split(a, 3) for a in (features, scaled, weights))
            first, *others = zip(*parts, strict=True)
            return forms.Sums.of([first], shift) + forms.Sums.of(others, shift)

        probes = features[forms.probe_cases(len(features))]
        return ridge.solve(forms.OverFeatures(probes, add_up, *rest), problem, groups)
    edges = [0, *([20, 45] if form == "cases in blocks" else []), features.shape[1]]
    blocks = [slice(*ends) for ends in pairwise(edges)]
    built = forms.OverCases(lambda block: features[:, block].copy(), blocks, *rest)
    return ridge.solve(built, problem, groups)


@pytest.mark.parametrize("small_limits", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(40, 300), (150, 60)])
@pytest.mark.parametrize("form", ["cases", "cases in blocks", "features"])
def test_fit_and_leave_one_out(monkeypatch, form, shape, weighted, small_limits):
    if small_limits:
        monkeypatch.setattr(linalg, "PANEL", 8)
        monkeypatch.setattr(forms, "PROBE_CASES", 25)
    features, targets, weights = make_data(*shape, weighted)
    fit = solve(form, features, targets, weights)

    scaled = np.delete(features, 3, axis=1).astype(float)
    scaled /= scaled.std(axis=0)
    library = Ridge(fit.alpha).fit(scaled, targets, weights)
    assert_allclose(
        features @ fit.coef.T + fit.intercept, library.predict(scaled), atol=0.02
    )
    assert not fit.coef[:, 3].any()
    for probe, left_out in list(
        zip(forms.probe_cases(shape[0]), fit.left_out, strict=True)
    )[::5]:
        rest = np.arange(shape[0]) != probe
        library.fit(scaled[rest], targets[rest], weights[rest])
        assert_allclose(left_out, library.predict(scaled[[probe]])[0], atol=0.05)


@pytest.mark.parametrize("noise", [0.01, 0.5, 5])
@pytest.mark.parametrize("form", ["cases", "features"])
def test_penalty_is_scikit_learns(form, noise):
    features, targets, weights = make_data(120, 100, False, noise)
    scaled = np.delete(features, 3, axis=1).astype(float)
    scaled /= scaled.std(axis=0)
    library = RidgeCV(ridge.PENALTIES * scaled.shape[1]).fit(scaled, targets)
    assert solve(form, features, targets, weights).alpha == pytest.approx(
        library.alpha_, 1e-4
    )


@pytest.mark.parametrize("form", ["cases", "cases in blocks", "features"])
@pytest.mark.parametrize("regression", [True, False])
def test_second_fit_leans_on_the_useful_group(form, regression):
    """For classes, the useful group is restrained and the penalty is a third."""
    features, targets, weights = make_data(120, 100, False)
    features[:, 50:] = np.random.default_rng(1).random((120, 50))
    groups = np.arange(100) // 50
    fit = solve(
        form,
        features,
        targets,
        weights,
        ridge.Groups(groups, (groups == 0) & (not regression)),
        regression,
    )

    scaled = np.delete(features, 3, axis=1).astype(float)
    scaled, groups = (
        (scaled - scaled.mean(axis=0)) / scaled.std(axis=0),
        np.delete(groups, 3),
    )
    first = RidgeCV(ridge.PENALTIES * 99).fit(scaled, targets)
    gram = scaled.T @ scaled
    freedom = np.diag(np.linalg.solve(gram + first.alpha_ * np.eye(99), gram))
    ratio = np.bincount(groups, (first.coef_**2).sum(axis=0)) / np.bincount(
        groups, freedom
    )
    assert ratio[0] > 2 * ratio[1]
    ratio[0] = ratio[0] if regression else 1.5 * ratio[1]
    explained = [LinearRegression().fit(targets, f).score(targets, f) for f in scaled.T]
    emphasis = ratio[groups] * np.sqrt(np.add(explained, 0.02))
    scaled *= emphasis / np.sqrt(np.mean(emphasis**2))
    expected = (
        Ridge(first.alpha_ / (1 if regression else 3))
        .fit(scaled, targets)
        .predict(scaled)
    )
    plain = solve(form, features, targets, weights, regression=regression)
    assert_allclose(fit.left_out, plain.left_out)
    assert_allclose(features @ fit.coef.T + fit.intercept, expected, atol=0.02)
