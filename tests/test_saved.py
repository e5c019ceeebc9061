"""Models saved by each released format version must keep opening.

A file in tests/saved is never made again: a new format version adds its own.
"""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktime_xrocket import Explainer, XRocket
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.saved import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_models_open_whole(version):
    saved = pickle.loads((SAVED / f"format_{version}.pickle").read_bytes())
    X = [pd.DataFrame(case.T, columns=["x", "y"]) for case in saved["X"]]
    transformer = saved["transformer"]
    assert_array_equal(transformer.transform(X), saved["features"])
    assert transformer.feature_map_.to_dict("index") == saved["table"]
    assert_allclose(saved["classifier"].predict_proba(X), saved["probabilities"])
    assert_array_equal(saved["classifier"].predict(X), saved["labels"])
    assert_allclose(saved["regressor"].predict(X), saved["predictions"])
    assert Explainer(saved["classifier"], X).exact


def test_a_pickle_holds_plain_arrays_and_no_caches(rng):
    X = [pd.DataFrame(rng.normal(size=(30, 2)), columns=["x", "y"])]
    model = XRocket(500).fit(X)
    fresh = pickle.dumps(model)
    model.transform(X)
    assert pickle.dumps(model) == fresh
    words = {word for _, word, _ in pickletools.genops(fresh) if isinstance(word, str)}
    assert "format_version" in words
    assert not [
        word for word in words if word.startswith(("pandas", "numba.", "torch"))
    ]


def test_a_newer_format_is_refused():
    state = XRocket(84).fit(np.arange(20)).plan.__getstate__()
    with pytest.raises(ValueError, match="Upgrade"):
        Plan.__new__(Plan).__setstate__(state | {"format_version": FORMAT_VERSION + 1})
