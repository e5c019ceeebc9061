"""Every back end answers to the oracle. test_triton.py reruns this, interpreted."""

import copy
import os
from importlib.util import find_spec

import naive
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal
from strategies import fitted_models

from sktime_xrocket import XRocket

BACKENDS = {"numba": ("numba", None)}
if find_spec("torch"):
    import torch

    from sktime_xrocket.backends.torch.backend import find_device, is_fused
    from sktime_xrocket.backends.torch.counter import Counter

    BACKENDS["torch"] = ("torch", "cpu")
    if torch.cuda.is_available():
        BACKENDS["cuda"] = ("torch", "cuda")

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
SIZE = {"most_cases": 3 if INTERPRETED else 11}
#: Lengths of three tiles and of two. The fused kernel's have at most 512 points.
MANY_TILES = (1027, 650) if INTERPRETED else (4099, 2600)

pytestmark = pytest.mark.parametrize("backend", BACKENDS)


def run(model, cases, backend):
    other = copy.deepcopy(model)
    other.backend, other.device = BACKENDS[backend]
    features = other.transform(cases)
    if backend != "numba":
        device = find_device(other.device)
        fused = INTERPRETED or (backend == "cuda" and bool(find_spec("triton")))
        assert is_fused(device) == fused
        assert (other.plan.derive(Counter, device, fused).kernel is not None) == fused
    return features


@given(fitted_models(**SIZE))
def test_oracle_recomputes_every_column(backend, drawn):
    model, cases = drawn
    features = run(model, cases, backend)
    naive.assert_true_names(model, cases, features)
    assert features.equals(model.transform(cases))


@given(fitted_models(integers=True, **SIZE))
def test_integer_data_is_exact(backend, drawn):
    model, cases = drawn
    naive.assert_exact(model, cases, run(model, cases, backend))


@pytest.mark.parametrize("method", ["signed", "multiplicative"])
def test_series_of_many_tiles(backend, rng, method):
    cases = [rng.normal(size=(2, n)) for n in MANY_TILES]
    model = XRocket(2200, combination_order=2, combination_method=method).fit(cases)
    features = run(model, cases, backend)
    naive.assert_true_names(model, cases, features)
    assert features.equals(model.transform(cases))


def test_cases_far_outside_the_training_range(backend, rng):
    X = rng.normal(size=(5, 2, 80))
    model = XRocket(600, views=("raw", "smooth")).fit(X)
    X[1, 0] += 1e7
    X[3] *= 1e60
    features = run(model, X, backend)
    naive.assert_true_names(model, X, features)
    assert_array_equal(features, np.vstack([model.transform([case]) for case in X]))
    shares = model.feature_map_.query("kind != 'mean'")
    for a, own in zip(
        model.activations(X, shares.index),
        features[shares.index].to_numpy(),
        strict=True,
    ):
        assert_array_equal(
            own, np.float32(list(map(naive.feature, a, shares.itertuples())))
        )
