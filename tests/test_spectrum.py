"""The spectrum peaks where a frequency was planted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor
from sktime_xrocket.core.kernels import PATTERNS
from sktime_xrocket.core.views import VIEWS, Views
from sktime_xrocket.explain.spectrum import responses


def wave(rng, frequency, n_cases=80, length=600):
    return np.sin(
        2 * np.pi * frequency * np.arange(length) + rng.uniform(0, 7, (n_cases, 1))
    )


def toned(rng, frequency, n_channels=1):
    X, y = rng.normal(size=(80, n_channels, 600)), np.arange(80) % 2
    X[:, -1] += 0.7 * y[:, None] * wave(rng, frequency)
    return X, y


def explained(X, y, head=None, **options):
    return Explainer(XRocketClassifier(estimator=head).fit(X, y), X, y, **options)


@pytest.mark.parametrize("view", ["raw", "slope", "smooth", "trend"])
@pytest.mark.parametrize("dilation", [1, 4, 7])
def test_a_response_is_what_the_filter_does_to_a_tone(view, dilation):
    tone = np.sin(2 * np.pi * 0.0625 * np.arange(1200))[None, None]
    signal = Views(np, tone, None).take(view, dilation)[0, 0]
    taps = np.stack([signal[100 + j * dilation :][:800] for j in range(9)])
    expected = 2 * (PATTERNS @ taps).var(axis=1)
    found = responses(VIEWS.index(view), dilation, np.array([0.0625]))
    assert_allclose(found[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("frequency", [0.01, 0.033, 0.12, 0.2, 0.33, 0.4])
def test_a_planted_tone_is_found(rng, frequency):
    table = explained(*toned(rng, frequency), sampling_rate=1000).spectrum()
    assert table.signal.idxmax() == pytest.approx(1000 * frequency, rel=0.1)
    assert table.signal.max() > 2 * table.modulation.max()
    assert table.to_numpy().sum() == pytest.approx(1)
    assert table.to_numpy().min() >= 0


@pytest.mark.parametrize("frequency", [0.01, 0.03, 0.08])
def test_a_planted_modulation_is_found(rng, frequency):
    X, y = rng.normal(size=(80, 1, 600)), np.arange(80) % 2
    X[y == 1, 0] *= (1 + 0.8 * wave(rng, frequency, 40)) / np.sqrt(1.32)
    table = explained(X, y).spectrum()
    assert table.modulation.idxmax() == pytest.approx(frequency, rel=0.1)
    assert table.modulation.max() > table.signal.max()


@pytest.mark.parametrize("memory", [0, 1])
def test_no_band_stands_out_with_shuffled_labels(rng, memory):
    X, y = toned(rng, 0.12)
    table = explained(X + memory * X.cumsum(axis=2), rng.permutation(y)).spectrum()
    assert (table.max() < 2 * table.median()).all()


def test_classes_and_channels_have_their_own(rng):
    X, y = rng.normal(size=(90, 2, 600)), np.arange(90) % 3
    X[y == 1, 0] += wave(rng, 0.05, 30)
    X[y == 2, 1] += wave(rng, 0.3, 30)
    found = explained(X, y)
    for options, frequency in [
        ({"target": 1}, 0.05),
        ({"target": 2}, 0.3),
        ({"channel": 0}, 0.05),
        ({"channel": 1}, 0.3),
    ]:
        assert found.spectrum(**options).signal.idxmax() == pytest.approx(
            frequency, rel=0.1
        )
    with pytest.raises(ValueError, match="Unknown channel 'x'"):
        found.spectrum(channel="x")


def test_a_frequency_that_the_model_cannot_hear_is_not_shown(rng):
    X, y = toned(rng, 0.3, 2)
    X[:, 0] += 2 * y[:, None] * wave(rng, 0.05)
    model = XRocketClassifier().fit(X * [[0], [1]], y)
    table = Explainer(model, X, y).spectrum()
    assert table.signal[:0.1].max() < 0.05 * table.signal.max()


def test_regression_forests_and_unequal_lengths(rng):
    X, y = toned(rng, 0.12)
    size = rng.random(80)
    loud = rng.normal(size=X.shape) + (size[:, None] * wave(rng, 0.12))[:, None]
    ragged = [case[:, : 2 + 7 * i] for i, case in enumerate(X)]
    for found in (
        Explainer(XRocketRegressor().fit(loud, size), loud, size),
        explained(X, y, RandomForestClassifier(30, random_state=0)),
        explained(ragged, y),
    ):
        assert found.spectrum().signal.idxmax() == pytest.approx(0.12, rel=0.1)


@pytest.mark.parametrize("length", [1, 3, 8])
def test_a_model_without_shapes_has_an_empty_spectrum(rng, length):
    assert (
        not explained(rng.normal(size=(20, 1, length)), np.arange(20) % 2)
        .spectrum()
        .any(axis=None)
    )


def test_the_sampling_rate_comes_from_the_time_index(rng):
    X, y = toned(rng, 0.12)
    times = pd.date_range("2025-01-01", periods=600, freq="4ms")
    frames = [pd.DataFrame(case.T, times) for case in X]
    model = XRocketClassifier(XRocket(3000)).fit(frames, y)
    for found in (Explainer(model, frames, y), Explainer(model, X, y)):
        assert found.sampling_rate == pytest.approx(250)
        assert found.spectrum().signal.idxmax() == pytest.approx(30, rel=0.1)
    assert Explainer(model, frames, y, sampling_rate=7).sampling_rate == 7
