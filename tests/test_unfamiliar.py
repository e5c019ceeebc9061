"""Broken sensors are flagged, and take the confidence away."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestClassifier
from sktime.datasets import load_gunpoint

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.backends.cpu import find_traits

FAULTS = {
    "stuck": lambda x, rng: x[:, :1],
    "stuck halfway": lambda x, rng: x[:, np.minimum(np.arange(100), 50)],
    "silent": lambda x, rng: 0,
    "in thousandths": lambda x, rng: x * 1000,
    "in thousands": lambda x, rng: x / 1000,
    "noise": lambda x, rng: rng.normal(x.mean(), x.std(), x.shape),
    "offset": lambda x, rng: x + 20 * x.std(),
}


def machines(rng, n_cases, length=100):
    """Three channels of coloured noise, which are all ten times as loud in class 1."""
    y = np.arange(n_cases) % 2
    X = lfilter([1], [1, -0.7], rng.normal(size=(n_cases, 3, length + 20)))[..., 20:]
    return X * 10.0 ** y[:, None, None] + [[0], [5e4], [-3]], y


@pytest.fixture(scope="module")
def model():
    return XRocketClassifier(XRocket(2000)).fit(
        *machines(np.random.default_rng(1), 600)
    )


def test_traits_are_what_they_say(rng):
    X, lengths = rng.integers(0, 3, (3, 2, 40)).astype(float), np.array([40, 17, 3])
    for case, n, traits in zip(X, lengths, find_traits(X, lengths), strict=True):
        x, own = case[1, :n], traits[1]
        steps = [
            abs(x[k:] - x[:-k]).mean() if k < n else np.nan for k in (1, 2, 3, 4, 8, 16)
        ]
        edges = np.flatnonzero(np.diff(x, prepend=-1, append=-1))
        assert_allclose(own["steps"], steps)
        assert_allclose(own["level"], x.mean())
        assert_allclose(own["spread"], abs(x - x.mean()).mean())
        assert_allclose(own["bend"], abs(np.diff(x, 2)).mean())
        assert_allclose(own["still"], (np.diff(edges).max() - 1) / (n - 1))


@pytest.mark.parametrize("n_cases", [20, 100, 3000])
def test_about_one_sound_case_in_a_hundred_is_flagged(rng, n_cases):
    shares = []
    for _ in range(1 if n_cases > 100 else 8):
        fitted = XRocketClassifier(XRocket(400)).fit(*machines(rng, n_cases))
        shares.append(
            (fitted.unfamiliar(machines(rng, 2000)[0]) > 1).any(axis=1).mean()
        )
    assert (0.002 if n_cases > 100 else 0) <= np.mean(shares) < 0.025


@pytest.mark.parametrize("channel", range(3))
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_flagged_in_its_channel(rng, model, fault, channel):
    X, _y = machines(rng, 100)
    X[:, channel] = FAULTS[fault](X[:, channel], rng)
    flagged = (model.unfamiliar(X) > 1).mean()
    assert flagged.pop(channel) > 0.9
    assert flagged.max() < 0.1
    probabilities = model.predict_proba(X)
    assert probabilities.max(axis=1).mean() < 0.6
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


def test_a_channel_is_judged_beside_the_others(rng, model):
    X = machines(rng, 200)[0]
    X[::2, 0] *= 10
    assert model.unfamiliar(X[::2])[0].median() > 1


def test_sound_cases_keep_their_probabilities(rng, model):
    X, y = machines(rng, 300)
    plain = pickle.loads(pickle.dumps(model))
    del plain.familiarity_
    familiar = (model.unfamiliar(X) <= 1).all(axis=1)
    assert_allclose(model.predict_proba(X)[familiar], plain.predict_proba(X)[familiar])
    assert model.predict_proba(X)[np.arange(300), y].mean() > 0.98


def test_a_score_is_of_its_case_alone_at_any_length(rng, model):
    cases = [machines(rng, 1, length)[0][0] for length in (1, 2, 5, 100, 400, 100)]
    together = model.unfamiliar(cases)
    assert np.isfinite(together.to_numpy()).all()
    assert together[3:].to_numpy().max() < 1
    alone = [model.unfamiliar([case]).iloc[0] for case in cases]
    assert_allclose(together, alone, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(rng, scale):
    (X, y), new = machines(rng, 60), machines(rng, 10)[0] * [[1], [1], [7]]
    found = [
        XRocketRegressor(XRocket(400)).fit(X * own, y).unfamiliar(new * own)
        for own in (1, scale)
    ]
    assert_allclose(*found, rtol=1e-3)


def test_the_table_has_the_ids_and_the_channels(rng):
    X, y = machines(rng, 40)
    frames = [pd.DataFrame(case.T, columns=["a", "b", "c"]) for case in X]
    long = pd.concat(frames, keys=[f"run {i}" for i in range(40)])
    forest = RandomForestClassifier(5, random_state=0)
    fitted = XRocketClassifier(XRocket(400), forest).fit(long, np.column_stack([y, y]))
    scores = fitted.unfamiliar(long.assign(b=0)[["c", "b", "a"]])
    assert list(scores) == ["a", "b", "c"]
    assert list(scores.index) == list(long.index.unique(0))
    assert (scores.idxmax(axis=1) == "b").all()


def test_a_constant_channel_is_familiar_until_it_moves(rng):
    X, y = machines(rng, 40)
    X[:, 1], X[:, 2] = 0.1, 0
    fitted = XRocketClassifier(XRocket(400)).fit(X, y)
    assert fitted.unfamiliar(X[..., :77])[[1, 2]].to_numpy().max() < 1
    assert (fitted.unfamiliar(X + rng.normal(size=X.shape))[[1, 2]] > 1).all(axis=None)


def test_missing_and_unused_channels_score_nothing(rng):
    X, y = machines(rng, 100)
    X[:, 1:] = rng.normal(size=(100, 2, 100))
    fitted = XRocketClassifier(XRocket(2000, missing="fill")).fit(X, y)
    pruned, new = fitted.prune(X, y), X.copy()
    assert pruned.unused_channels_ == [1, 2]
    new[:, 1] = np.nan
    assert not fitted.unfamiliar(new)[1].any()
    assert fitted.predict_proba(new).max(axis=1).mean() > 0.9
    new[:, 2] = np.inf
    assert not pruned.unfamiliar(new)[[1, 2]].any(axis=None)
    assert pruned.predict_proba(new).max(axis=1).mean() > 0.9


@pytest.mark.parametrize("n_channels", [1, 60])
def test_the_record_of_training_is_small(rng, n_channels):
    X = rng.normal(size=(1200, n_channels, 12))
    fitted = XRocketClassifier(XRocket(100 * n_channels)).fit(X, np.arange(1200) % 2)
    assert len(pickle.dumps(fitted.familiarity_)) < 300_000


def test_a_spike_that_the_head_cuts_down_leaves_the_confidence():
    train, (X, _) = (load_gunpoint(s, return_type="numpy3D") for s in ("train", "test"))
    fitted = XRocketClassifier().fit(*train)
    X[:, 0, 20] += 100
    assert fitted.predict_proba(X).max(axis=1).mean() > 0.9
