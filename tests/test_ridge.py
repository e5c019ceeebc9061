"""The head's two forms against scikit-learn's ridge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV

from sktime_xrocket.head import ridge


def make_data(n_cases, n_features, weighted, noise=0.5):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n_cases, 5))
    features = hidden @ rng.normal(size=(5, n_features))
    features += rng.normal(size=features.shape)
    features = 0.5 + features * rng.uniform(0.001, 0.1, n_features)
    features[:, 3] = 0.3
    targets = hidden[:, :2] * 40 + 1000 + 40 * noise * rng.normal(size=(n_cases, 2))
    weights = rng.uniform(0.2, 3, n_cases) if weighted else np.ones(n_cases)
    return features.astype(np.float32), targets, weights


def solve(form, features, targets, weights):
    problem = ridge.Problem(targets, weights, ridge.PENALTIES)
    if form == "features":

        def add_up(shift, scaled):
            batches = zip(
                *(np.array_split(a, 3) for a in (features, scaled, weights)),
                strict=True,
            )
            first, *rest = batches
            return ridge.Sums.of([first], shift) + ridge.Sums.of(rest, shift)

        probes = features[ridge.probe_cases(len(features))]
        return ridge.solve_over_features(probes, add_up, problem)
    n_blocks = 3 if form == "cases in blocks" else 1

    def blocks():
        return (block.copy() for block in np.array_split(features, n_blocks, axis=1))

    return ridge.solve_over_cases(blocks, problem)


@pytest.mark.parametrize("small_limits", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(40, 300), (150, 60)])
@pytest.mark.parametrize("form", ["cases", "cases in blocks", "features"])
def test_fit_and_leave_one_out(monkeypatch, form, shape, weighted, small_limits):
    if small_limits:
        monkeypatch.setattr(ridge, "PANEL", 8)
        monkeypatch.setattr(ridge, "PROBE_CASES", 25)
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
        zip(ridge.probe_cases(shape[0]), fit.left_out, strict=True)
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
