"""Models saved by each released format version must keep opening.

A file in tests/saved is never made again: a new format version adds its own.
"""

import io
import pickle
import pickletools
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sktime.base import load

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
    table = pd.DataFrame.from_dict(saved["table"], "index")
    assert (
        transformer.feature_map_[table.columns]
        .astype(str)
        .equals(table.astype(str).set_axis(transformer.feature_map_.index))
    )
    assert list(table.index) == list(transformer.feature_map_.index)
    naive.assert_true_names(transformer, saved["X"], saved["features"])
    assert_allclose(saved["classifier"].predict_proba(X), saved["probabilities"])
    assert_array_equal(saved["classifier"].predict(X), saved["labels"])
    assert_allclose(saved["regressor"].predict(X), saved["predictions"])
    assert Explainer(saved["classifier"], X).exact


def test_older_models_have_no_unfamiliar_and_keep_their_probabilities():
    for version in (1, 2):
        saved = pickle.loads((SAVED / f"format_{version}.pickle").read_bytes())
        model, silent = saved["classifier"], np.zeros_like(saved["X"])
        scores = model.decision_function(silent) / model.estimator_.temperature_
        assert_allclose(model.predict_proba(silent), softmax(scores, axis=1))
        with pytest.raises(ValueError, match="Fit it again"):
            model.unfamiliar(silent)


def test_format_3_keeps_its_scores_of_unfamiliarity():
    saved = pickle.loads((SAVED / "format_3.pickle").read_bytes())
    found = saved["classifier"].unfamiliar(saved["broken"])
    assert_allclose(found, saved["unfamiliar"], rtol=1e-3, atol=0.01)


def test_a_format_3_forecaster_and_stream_go_on():
    saved = pickle.loads((SAVED / "format_3_running.pickle").read_bytes())
    forecaster, stream = saved["forecaster"], saved["stream"]
    assert_allclose(forecaster.predict(), saved["forecast"], rtol=1e-6)
    assert_allclose(forecaster.predict_interval(), saved["interval"], rtol=1e-6)
    assert len(forecaster.update(pd.Series([1.0], [60])).predict([9])) == 1
    assert_allclose(stream.push(saved["chunk"]), saved["rows"], rtol=1e-3, atol=1e-3)


@pytest.fixture(scope="module")
def files():
    """Format 1 in its other containers, and what that release made of them."""
    return pickle.loads((SAVED / "format_1_files.pickle").read_bytes())


def test_a_format_1_save_file_opens(files, tmp_path):
    (tmp_path / "model.zip").write_bytes(files["save"])
    model, X = load(tmp_path / "model.zip"), files["X"]
    assert_allclose(model.predict_proba(X), files["probabilities"])
    assert model.get_params()["transformer__padding"] == "zero"
    assert len(model.prune(X, np.arange(8) % 2, 0.5).predict(X)) == 8


def test_format_1_encoders_open(files):
    torch = pytest.importorskip("torch")
    from sktime_xrocket.nn import XRocketEncoder

    x, new = torch.tensor(files["X"]), XRocketEncoder(2, 30)
    new.load_state_dict(torch.load(io.BytesIO(files["state_dict"]), weights_only=True))
    pickled = pickle.loads(files["encoder"])
    assert_array_equal(new(x), files["encoded"])
    assert_array_equal(pickled(x), files["encoded"])
    assert_array_equal(pickled.fit(x)(x), files["encoded"])


def test_a_format_1_aeon_model_opens(files):
    pytest.importorskip("aeon")
    model = pickle.loads(files["aeon"])
    assert_allclose(model.predict(files["X"]), files["predictions"])
    assert model.transformer_.get_params()["levels"] is False


def test_the_options_in_the_changelog_restore_format_1_features(files):
    X, options = files["X"], {"views": "raw", "padding": "zero", "levels": False}
    for model in (XRocket(400, None, 2, **options), pickle.loads(files["unfitted"])):
        assert_array_equal(model.fit_transform(X), files["features"])
    long = np.tile(np.sin(np.arange(1500) ** 2 % 17), (2, 1))
    model = XRocket(700, **options).fit([X[0], X[1, :, :11], long])
    assert_array_equal(model.transform(X), files["long_features"])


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
