"""The compiled steps of a map, against their formulas written out with matrices."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import VIEWS, fitted_models

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.backends import cpu


def one_track(rng, view, dilation, channels, padding):
    options = {"views": view, "padding": "zero", "levels": False}
    model = XRocket(9000, 60, 2, "signed", **options).fit(
        rng.integers(-3, 4, (6, 2, 60))
    )
    model._plan = replace(model.plan, padding=padding)
    table, signs = model.feature_map_, (1, -1)[: len(channels)]
    same = (table.channels == channels) & (table.signs == signs)
    return model.select((table.dilation == dilation) & same)


def existing(model, n):
    """Return the times at which the model's one track has activations."""
    row = next(model.feature_map_.itertuples())
    return ~np.isnan(naive.activation(model, np.ones((2, n)), row))


def taps(n, dilation):
    """Return (9, time, points): the point that each tap reads at each time."""
    return np.stack([np.eye(n, k=(j - 4) * dilation) for j in range(9)])


def onto_points(credit, view, dilation, pull):
    """Share a view's credit among the points that its value depends on."""
    n = len(credit)
    moved = np.stack([naive.view(unit, view, dilation) for unit in np.eye(n)], axis=1)
    reads = (np.abs(moved) > 1e-9) | np.diag(~moved.any(axis=1))
    return credit @ (reads * pull / (reads @ pull)[:, None])


blocks = pytest.mark.parametrize(
    ("dilation", "channels", "n"), [(1, (0,), 12), (3, (1,), 33), (7, (0, 1), 150)]
)


@blocks
@pytest.mark.parametrize("padding", ["none", "zero"])
@pytest.mark.parametrize("view", VIEWS)
def test_terms_are_shared_by_distance(rng, view, dilation, channels, n, padding):
    model = one_track(rng, view, dilation, channels, padding)
    plan, exists = model.plan, existing(model, n)
    terms = rng.normal(size=(1, 1, n)).astype(np.float32) * exists
    distance, features = rng.random((1, 2, n)), np.ones((1, len(plan)), np.float32)
    weights, base = rng.normal(size=len(plan)), np.array([0.25])
    batch = plan.standardized(np, distance, np.array([n]))
    canvas = cpu.new_canvas(plan, batch, distance)
    cpu.share(plan, slice(1), terms, cpu.Score(features, weights, base), canvas)

    own = terms[0, 0].astype(float)
    own += exists * (weights.sum() - base - own.sum()) / exists.sum()
    window = taps(n, dilation).sum(axis=0)
    shares = own / (window @ distance[0, list(channels)].sum(axis=0)) @ window
    expected = np.zeros((2, n))
    for c in channels:
        credit = shares * distance[0, c]
        expected[c] = onto_points(credit, view, dilation, canvas.pull[0, c])
    assert_allclose(canvas.maps[0], expected, atol=1e-10)


@blocks
@pytest.mark.parametrize("padding", ["none", "zero"])
@pytest.mark.parametrize("view", VIEWS)
def test_credit_moves_to_the_taps_that_pushed(
    rng, view, dilation, channels, n, padding
):
    model = one_track(rng, view, dilation, channels, padding)
    plan, cases, lengths = model.plan, rng.normal(size=(2, 2, n)) * 2, np.array([n])
    z = plan.standardized(np, cases, lengths.repeat(2)).z
    weights = rng.normal(size=len(plan)).astype(np.float32)
    canvas = cpu.new_canvas(
        plan, plan.standardized(np, cases[:1], lengths), rng.random((1, 2, n))
    )
    pushes = cpu.Pushes(plan, weights, np.ones(len(plan)), cpu.Rivals(z[1:], lengths))
    pushes.add_to(canvas, plan, z[:1])

    gains = np.zeros((9, n))
    for row, weight in zip(model.feature_map_.itertuples(), weights, strict=True):
        own, other = (naive.activation(model, x, row) > row.threshold for x in cases)
        gains += np.outer(row.pattern, weight * (own != other))
    views = [
        [
            s * naive.view(x[c], view, dilation)
            for c, s in zip(channels, row.signs, strict=True)
        ]
        for x in z
    ]
    differences = np.einsum("jtp,cp->cjt", taps(n, dilation), np.subtract(*views))
    sizes = np.abs(differences).sum(axis=(0, 1))
    moved = differences * gains / sizes
    moved -= np.abs(differences) / sizes * moved.sum(axis=(0, 1))
    expected = np.zeros((2, n))
    for c, by_tap in zip(channels, moved, strict=True):
        credit = (
            np.einsum("jtp,jt->p", taps(n, dilation), by_tap) / existing(model, n).sum()
        )
        expected[c] = onto_points(credit, view, dilation, canvas.pull[0, c])
    assert np.abs(expected).max() > 0.01
    assert_allclose(canvas.maps[0], expected, atol=1e-5)
    assert abs(canvas.maps.sum()) < 1e-12


@pytest.mark.parametrize("factor", [1e3, 1e45, 1e200])
def test_maps_of_far_cases_add_up(rng, factor):
    X, y = rng.normal(size=(12, 2, 70)), np.arange(12) % 3
    model = XRocketClassifier(XRocket(3000, views="all")).fit(X, y)
    X[1] *= factor
    X[2, 0, 30] *= factor
    found = Explainer(model, X, y)
    explained = found.explain(X)
    totals = explained.values.sum(axis=(1, 2)) + explained.base_values
    assert_allclose(totals, model.decision_function(X).max(axis=1), atol=1e-8)
    assert_allclose(found.explain(X[3:4]).values[0], explained.values[3], atol=1e-7)


@settings(max_examples=25)
@given(fitted_models(), st.sampled_from([1, 0.2]), st.sampled_from("CF"))
def test_any_models_maps_add_up_and_ignore_their_batch(drawn, keep, order):
    transformer, cases = drawn
    rng, n_channels = np.random.default_rng(0), len(cases[0])
    X = [rng.normal(7, 9, (n_channels, n)) for n in (40, 3, 77, 40, 1, 130)]
    y = np.arange(6.0)
    model = XRocketRegressor(transformer).fit(X, y).prune(X, y, keep)
    cases = cases if isinstance(cases, list) else np.asarray(cases, order=order)
    found = Explainer(model, X, y)
    explained = found.explain(cases)
    totals = [values.sum() for values in explained.values] + explained.base_values
    assert_allclose(totals, model.predict(cases), atol=1e-9)
    assert_allclose(
        found.explain(cases[-1:]).values[0], explained.values[-1], atol=1e-7
    )
