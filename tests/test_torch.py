import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sktime_xrocket import XRocket

torch = pytest.importorskip("torch")

from sktime_xrocket.backends.torch import backend as torch_backend  # noqa: E402
from sktime_xrocket.backends.torch import layers as torch_layers  # noqa: E402
from sktime_xrocket.deploy.tensors import on_device  # noqa: E402
from sktime_xrocket.nn import XRocketEncoder  # noqa: E402

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"


@pytest.fixture(params=DEVICES)
def x(request, rng):
    return torch.tensor(rng.normal(size=(12, 3, 60)), device=request.param).float()


def encoder(**options):
    return XRocketEncoder(3, 60, feature_cap=3000, **options)


def test_encoder_equals_the_transformer(x):
    options = {"combination_order": 2, "views": ("slope", "envelope")}
    X = x.cpu().numpy()
    model = XRocket(3000, **options).fit(X)
    for module in (encoder(**options).fit(x), model.to_torch()):
        features = module.to(x.device)(x)
        assert (features.device, features.dtype) == (x.device, torch.float32)
        assert_array_equal(features.cpu(), model.transform(X))
        assert module.feature_map_.equals(model.feature_map_)
    pruned = model.select([900, 3, 77])
    assert_array_equal(pruned.to_torch()(x).cpu(), pruned.transform(X))


def test_padding_may_hold_anything(x, rng):
    lengths = rng.integers(1, 61, len(x))
    cases = [
        case[:, :n].copy() for case, n in zip(x.cpu().numpy(), lengths, strict=True)
    ]
    for case, n in zip(x, lengths, strict=True):
        case[:, n:] = torch.nan
    features = encoder(views="all").fit(x, lengths)(x, torch.tensor(lengths))
    assert_array_equal(
        features.cpu(), XRocket(3000, 60, views="all").fit_transform(cases)
    )


def test_the_path_for_other_devices_reads_padding_gaps_and_faults(x):
    fitted, lengths = encoder(missing="fill").fit(x), np.arange(49, 61)
    x[2, 1, 7] = x[3, :, 55:] = torch.nan
    assert on_device(fitted.plan, x, lengths).equal(fitted(x, lengths))
    x[4, 2, 9] = torch.inf
    with pytest.raises(ValueError, match="case 4, channel 2, time point 9"):
        on_device(fitted.plan, x, lengths)


def test_trains_a_head(motions):
    x, labels = torch.tensor(motions[0]), np.unique(motions[1], return_inverse=True)[1]
    first = XRocketEncoder(6, 100, feature_cap=1000).fit(x)
    model = torch.nn.Sequential(first, torch.nn.Linear(first.out_features, 4))
    torch.nn.init.zeros_(model[1].weight)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), torch.tensor(labels)).backward()
        optimizer.step()
    assert (model(x).argmax(1).numpy() == labels).mean() > 0.9


def test_state_dict_loads_into_a_new_encoder(x):
    frames = [pd.DataFrame(c.T, columns=["a", 7, ("b", 1)]) for c in x.cpu().numpy()]
    fitted = XRocket(3000).fit(frames).to_torch()
    file = io.BytesIO()
    torch.save(torch.nn.Sequential(fitted).state_dict(), file)
    file.seek(0)
    new = torch.nn.Sequential(encoder())
    new.load_state_dict(torch.load(file, weights_only=True))
    assert new(x).equal(fitted(x))
    assert new[0].feature_map_.equals(fitted.feature_map_)
    assert copy.deepcopy(fitted)(x).equal(fitted(x))
    with pytest.raises(ValueError, match="in_channels=2"):
        XRocketEncoder(2, 60).load_state_dict(fitted.state_dict())


def test_casts_and_autocast_change_nothing(x):
    fitted = encoder(views="all").fit(x)
    expected = fitted(x)
    for dtype in (torch.float16, torch.bfloat16):
        with torch.autocast(x.device.type, dtype):
            assert fitted(x).equal(expected)
        assert fitted(x.to(dtype)).equal(fitted(x.to(dtype).double()))
    assert fitted.half()(x.requires_grad_()).equal(expected)


def test_bad_calls(x):
    with pytest.raises(RuntimeError, match="not fitted"):
        encoder()(x)
    fitted = encoder().fit(x)
    with pytest.raises(ValueError, match="3 channels"):
        fitted(x[:, :2])
    for lengths in ([5], [0] * 12, [61] * 12, [1.5] * 12):
        with pytest.raises(ValueError, match="lengths"):
            fitted(x, lengths)
    x[4, 2, 9] = torch.nan
    with pytest.raises(ValueError, match="case 4, channel 2, time point 9"):
        fitted(x)


def test_chunks_and_batches_change_nothing(x, monkeypatch):
    X = x.cpu().numpy()
    model = XRocket(600, backend="torch", device=x.device).fit(X)
    for kind in ("CPU", "GPU"):
        monkeypatch.setattr(torch_layers, f"{kind}_CHUNK", 84 * 25)
        monkeypatch.setattr(torch_backend, f"{kind}_BATCH", 3000)
    monkeypatch.setattr(torch_backend, "GPU_PIECE", 1)
    expected = XRocket(600).fit_transform(X)
    assert_array_equal(model.transform(X), expected)
    assert_array_equal(on_device(model.plan, x, np.full(12, 60)).cpu(), expected)


def test_global_state_is_left_alone(x):
    before = torch.get_rng_state(), torch.get_num_threads()
    XRocket(600, backend="torch", n_jobs=2).fit_transform(x.cpu().numpy())
    assert torch.get_rng_state().equal(before[0])
    assert torch.get_num_threads() == before[1]


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_missing_device_is_named(rng, device):
    with pytest.raises(ValueError, match=f"device='{device}'"):
        XRocket(device=device).fit(rng.normal(size=(2, 1, 20)))


def test_a_torch_model_runs_without_torch(x, tmp_path, python):
    X = x.cpu().numpy()
    model = XRocket(600, backend="torch", device=x.device).fit(X)
    (tmp_path / "saved").write_bytes(pickle.dumps((model, X, model.transform(X))))
    script = f"""
import pickle, pytest, sys
from sktime_xrocket import XRocket
{WITHOUT_TORCH}
model, X, expected = pickle.load(open({str(tmp_path / "saved")!r}, "rb"))
print(model.transform(X).equals(expected))
for call in (lambda: XRocket(backend="torch").fit(X), model.to_torch):
    with pytest.raises(ImportError, match="'torch' extra"):
        call()
"""
    assert python(script) == "True"
