"""Models in torch's compilers and in onnxruntime."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_scan import LENGTH, recording

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor, events, windows

torch = pytest.importorskip("torch")

from sktime_xrocket.nn import XRocketEncoder  # noqa: E402


@pytest.fixture
def data(rng):
    X, y = rng.normal(size=(30, 2, 70)).astype(np.float32), np.arange(30) % 3
    X[:, 0] += y[:, None]
    return X, y


def run_onnx(path, X):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    return session.run(None, {"x": X})[0]


def to_onnx(model, path, *length):
    pytest.importorskip("onnxscript")
    return model.to_onnx(path / "model.onnx", *length)


def exported(module, x):
    batch = [{0: torch.export.Dim("n_cases")}]
    file = io.BytesIO()
    torch.export.save(torch.export.export(module, (x,), dynamic_shapes=batch), file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


@pytest.mark.parametrize(
    "convert",
    [
        lambda module, x: torch.compile(module, fullgraph=True, backend="aot_eager"),
        exported,
        torch.jit.trace,
    ],
    ids=["compile", "export", "trace"],
)
def test_compiled_modules_take_any_number_of_cases(data, convert):
    model, x = XRocketRegressor(XRocket(900)).fit(*data), torch.tensor(data[0])
    for module in (model.transformer_.to_torch(), model.to_torch()):
        converted = convert(module, x[:4])
        for n_cases in (4, 1, 9):
            torch.testing.assert_close(converted(x[-n_cases:]), module(x[-n_cases:]))


def test_cpu_tensors_go_to_numba(data, monkeypatch):
    monkeypatch.setattr("sktime_xrocket.deploy.tensors.on_device", None)
    model = XRocket(900).fit(data[0])
    assert_array_equal(
        model.to_torch()(torch.tensor(data[0])), model.transform(data[0])
    )
    assert model.to_torch()(torch.zeros(0, 2, 70)).shape == (0, len(model.plan))


def test_double_halved_checkpoints_and_a_default_device(data):
    x = torch.tensor(data[0])
    first = XRocketEncoder(2, 70, feature_cap=900).fit(x)
    expected, second = first(x), XRocketEncoder(2, 70)
    for dtype in (torch.float16, torch.bfloat16):
        second.load_state_dict({k: v.to(dtype) for k, v in first.state_dict().items()})
        assert second(x).equal(expected)
    with torch.device("meta"):
        other = XRocketEncoder(2, 70, feature_cap=900).fit(x, [70] * 30)
        assert other(x).equal(expected) and other(data[0]).equal(expected)
        layers = XRocket(900, 70, backend="torch", device="cpu")
        assert_array_equal(layers.fit_transform(data[0]), expected)
    net = torch.nn.Sequential(first, torch.nn.Linear(first.out_features, 2)).double()
    assert net(x.double()).dtype == torch.float64
    assert first(x).equal(expected.double())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "head", [None, make_pipeline(StandardScaler(), LogisticRegression())]
)
def test_to_torch_gives_the_scores_even_with_a_spike(data, head, n_classes):
    X, y = data
    model = XRocketClassifier(XRocket(900), head).fit(X, y % n_classes)
    X[0, 0, 0] = X[1, 1, 30] = 90
    before = torch.get_rng_state()
    assert_allclose(
        model.to_torch()(torch.tensor(X)), model.decision_function(X), atol=1e-4
    )
    assert torch.get_rng_state().equal(before)


def test_onnx_has_every_kind_and_view_and_the_heads_guards(data, tmp_path):
    X, y = data
    model = XRocketRegressor().fit(X, np.c_[y, X[:, 1].std(axis=1)])
    table = model.transformer_.feature_map_
    assert table.groupby(["kind", "view"]).ngroups == 15
    path = to_onnx(model, tmp_path)
    # Batches repay their overhead, and the 30 cases below take two.
    constants = pytest.importorskip("onnx").load(path).graph.initializer
    [batch] = (own.raw_data for own in constants if own.name == "batch_size")
    assert 16 <= int.from_bytes(batch, "little") < 30
    X[0, 0, -1] = X[1, 1, 30] = 90
    X[2, 0] += 9
    for n_cases in (1, 30):
        assert_allclose(
            run_onnx(path, X[:n_cases]), model.predict(X[:n_cases]), atol=1e-6
        )
    assert run_onnx(path, X[:0]).shape == (0, 2)
    X[1, 1, 5] = np.nan
    assert np.isnan(run_onnx(path, X[:3])).all(axis=1).tolist() == [False, True, False]
    assert b"site-packages" not in path.read_bytes()


@pytest.mark.parametrize(
    ("options", "offset", "length"),
    [
        ({"combination_method": "signed"}, 1e9, 20),
        ({"combination_method": "multiplicative", "padding": "zero"}, 0, 90),
    ],
)
def test_onnx_with_combinations_offsets_and_other_lengths(
    data, rng, tmp_path, options, offset, length
):
    transformer = XRocket(1200, combination_order=2, views=("raw", "trend"), **options)
    model = XRocketClassifier(transformer).fit(
        data[0] + np.float64(offset), data[1] % 2
    )
    X = rng.normal(offset, 1, (5, 2, length)).astype(float if offset else np.float32)
    found = run_onnx(to_onnx(model, tmp_path, length), X)
    assert_allclose(found, model.decision_function(X), atol=1e-6)


def test_what_cannot_be_exported_says_why(data, tmp_path):
    X, y = data
    forest = XRocketClassifier(XRocket(900), RandomForestClassifier(3)).fit(X, y)
    counts = XRocketRegressor(XRocket(900), PoissonRegressor(alpha=0.01)).fit(X, y)
    for model in (forest, counts):
        with pytest.raises(TypeError, match="linear head"):
            model.to_torch()
    several = XRocketClassifier(XRocket(900)).fit(X, pd.DataFrame({"a": y, "b": y % 2}))
    with pytest.raises(ValueError, match="each label column"):
        several.to_torch()
    with pytest.raises(ValueError, match="shorter length"):
        to_onnx(several.classifiers_.iloc[0, 0], tmp_path, 10**8)


def test_from_a_labelled_recording_to_events_a_stream_and_onnx(tmp_path):
    X, y, groups = windows(*recording(4800, seed=1), "6.4s", "3.2s")
    model = XRocketClassifier().fit(X, y, groups).prune(X, y, 0.1, groups)
    new, labels = recording(1200)
    timeline = model.scan(new, "0.2s")
    assert events(timeline).label.tolist() == labels[::400].tolist()

    stream = model.stream("0.2s")
    live = pd.concat(stream.push(new[i : i + 50]) for i in range(0, len(new), 50))
    pd.testing.assert_frame_equal(events(live), events(timeline), atol=1e-5)

    path = to_onnx(model, tmp_path)
    assert path.stat().st_size < 10**6
    about = {
        p.key: json.loads(p.value)
        for p in pytest.importorskip("onnx").load(path).metadata_props
    }
    cases = np.lib.stride_tricks.sliding_window_view(new[about["channels"]], LENGTH, 0)
    scores = run_onnx(path, cases[::2].astype(np.float32))
    assert_array_equal(
        np.array(about["classes"])[scores.argmax(axis=1)], live.prediction
    )
