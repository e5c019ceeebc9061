"""backend="auto" with a stand-in GPU: the torch layers on the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktime_xrocket import XRocket, XRocketClassifier
from sktime_xrocket.backends import choice

torch = pytest.importorskip("torch")

from sktime_xrocket.backends.torch import backend  # noqa: E402
from sktime_xrocket.backends.torch.counter import Counter  # noqa: E402

X = np.random.default_rng(0).normal(size=(40, 2, 50))


@pytest.fixture
def gpu(monkeypatch):
    """Return the sizes of the batches that reach the GPU, and the faults to come."""
    sizes, faults, count = [], {}, backend.TorchBackend.count

    def spy(self, values, lengths, out, thread_map):
        sizes.append(len(values))
        count(self, values, lengths, out, thread_map)
        faults.get(len(sizes), lambda out: None)(out)

    monkeypatch.setattr(choice, "_gpu_failed", False)
    monkeypatch.setattr(choice, "_gpu_repays", lambda work: not choice._gpu_failed)
    monkeypatch.setattr(backend, "is_fused", lambda device: True)
    monkeypatch.setattr(
        backend, "Counter", lambda plan, device, fused: Counter(plan, device, False)
    )
    monkeypatch.setattr(backend.TorchBackend, "count", spy)
    for name in ("CPU_BATCH", "GPU_BATCH"):
        monkeypatch.setattr(backend, name, 16 * 500)
    return sizes, faults


def assert_right(**options):
    expected = XRocket(900, backend="numba").fit_transform(X)
    assert_array_equal(XRocket(900, **options).fit_transform(X), expected)


def out_of_memory(out):
    out[:] = np.nan
    raise torch.OutOfMemoryError


def one_count_off(out):
    out[-1, 3] += 1 / 42


def test_a_small_batch_comes_first(gpu):
    assert_right()
    assert gpu[0] == [4, 16, 16, 8]


def test_only_the_fused_kernel_is_worth_a_gpu(gpu, monkeypatch):
    monkeypatch.setattr(backend, "is_fused", lambda device: False)
    assert_right()
    assert gpu[0] == []


@pytest.mark.parametrize(
    ("call", "fault"), [(1, one_count_off), (1, out_of_memory), (3, out_of_memory)]
)
def test_numba_finishes_after_any_failure(gpu, caplog, call, fault):
    gpu[1][call] = fault
    assert_right()
    assert_right()
    assert len(gpu[0]) == call
    assert caplog.text.count("goes on with numba") == 1


def test_a_prediction_survives_a_failure(gpu):
    y = np.arange(40) % 2
    model = XRocketClassifier(XRocket(900)).fit(X, y)
    expected = model.predict_proba(X)
    gpu[1][len(gpu[0]) + 3] = out_of_memory
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert choice._gpu_failed


def test_an_explicit_torch_still_raises(gpu):
    gpu[1][1] = out_of_memory
    with pytest.raises(torch.OutOfMemoryError):
        assert_right(backend="torch")


def test_a_gpu_that_is_seen_but_cannot_start_is_left(monkeypatch):
    # As in a forked child.
    def refuse(*_):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")

    monkeypatch.setattr(choice, "_gpu_failed", False)
    monkeypatch.setattr(choice, "_gpu_repays", lambda work: True)
    monkeypatch.setattr(backend, "find_device", refuse)
    assert_right()
    assert choice._gpu_failed


def test_only_large_jobs_repay_a_gpu(monkeypatch):
    pytest.importorskip("triton")
    for available in (False, True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda seen=available: seen)
        assert [choice._gpu_repays(work) for work in (10**8, 10**12)] == [
            False,
            available,
        ]
