"""The private names of other libraries that the package leans on.

docs/development.md lists them. A failure here means that a library has changed one.
"""

import inspect

import numba
import numpy as np
import pytest
from layouts import classifier, regressor, waves
from numba.core import cgutils
from numba.core.registry import cpu_target
from sklearn.pipeline import make_pipeline
from sktime.classification.base import BaseClassifier
from sktime.regression.base import BaseRegressor

from sktime_xrocket import XRocket, XRocketForecaster
from sktime_xrocket.backends.cpu.vector_ir import step

X, y = waves()


def assert_called(monkeypatch, model, base, name, parameters, action):
    """Check that the base class has a hook, and still calls the model's own version."""
    assert hasattr(base, name), f"{base.__name__} no longer has {name}"
    found = list(inspect.signature(getattr(base, name)).parameters)[1:]
    assert found[: len(parameters)] == parameters, f"{name} now takes {found}"
    own, calls = getattr(type(model), name), []

    def spy(*arguments, **options):
        calls.append(name)
        return own(*arguments, **options)

    monkeypatch.setattr(type(model), name, spy)
    action()
    assert calls, f"{base.__name__} no longer calls {name}"


@pytest.mark.parametrize(
    ("new", "base"), [(classifier, BaseClassifier), (regressor, BaseRegressor)]
)
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("_check_input", ["X", "y"]),
        ("_convert_X", ["X", "X_mtype"]),
        ("_check_convert_X_for_predict", ["X"]),
    ],
)
def test_sktimes_input_hooks(monkeypatch, new, base, name, parameters):
    model = new()
    assert_called(
        monkeypatch, model, base, name, parameters, lambda: model.fit(X, y).predict(X)
    )


def test_what_a_forecaster_reads_of_its_base_class():
    model = XRocketForecaster().fit(np.arange(20.0), fh=[2])
    assert model._check_X(None)[0] is None and not model._is_vectorized
    assert list(model._fh) == [2] and len(model._get_columns()) == 1


def test_sktimes_hook_for_one_class(monkeypatch):
    with pytest.warns(UserWarning, match="single label"):
        model = classifier().fit(X, 0 * y)
    hook = ("_single_class_y_pred", ["X", "method"])
    assert_called(monkeypatch, model, BaseClassifier, *hook, lambda: model.predict(X))


@pytest.mark.parametrize("kind", ["XRocketClassifier", "XRocketRegressor"])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("_fit_setup", ["X", "y"]),
        ("_preprocess_collection", ["X", "store_metadata"]),
        ("_check_shape", ["X"]),
        ("_check_is_fitted", []),
    ],
)
def test_aeons_hooks(monkeypatch, kind, name, parameters):
    aeon = pytest.importorskip("sktime_xrocket.aeon")
    model = getattr(aeon, kind)(aeon.XRocket(900))
    base, own = type(model).__bases__[-1], y + 0.5 if "Regressor" in kind else y
    assert_called(
        monkeypatch, model, base, name, parameters, lambda: model.fit(X, own).predict(X)
    )


def test_scikit_learn_sets_no_attribute_that_sktimes_reset_would_delete():
    before, seen = set(vars(XRocket())), set()

    class Watched(XRocket):
        def fit_transform(self, X, y=None):
            seen.update(vars(self))
            return X[:, 0]

    make_pipeline(Watched(), "passthrough").fit(X)
    added = seen - before
    assert added <= {"_parent_callback_ctx"}, f"Pipeline now sets {added} during fit"


def test_numbas_code_generation_helpers():
    names = ["alloca_once", "for_range_slice", "get_or_insert_function", "memcpy"]
    lost = [n for n in [*names, "true_bit", "unpack_tuple"] if not hasattr(cgutils, n)]
    assert not lost, f"numba.core.cgutils no longer has {lost}"


def test_numba_names_the_processors_features():
    *_, features = described = cpu_target.target_context.codegen().magic_tuple()
    assert len(described) == 3, f"magic_tuple now gives {described}"
    assert all(feature[0] in "+-" for feature in features.split(",") if feature)


def test_numba_can_compile_without_reference_counting():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(_nrt=False)(lambda: np.zeros(3)[0])()


def test_numba_passes_named_arguments_to_a_step():
    @step
    def store(v, out, value):
        v.builder.store(value, out)

    def caller(out):
        store(value=7, out=out)

    numba.njit(caller)(out := np.zeros(1, np.int64))
    assert out[0] == 7, "numba no longer reads an intrinsic's __signature__"
