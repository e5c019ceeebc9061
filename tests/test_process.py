"""Threads, forks, memory, signals and caches."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktime_xrocket import XRocket

SETUP = """
import numpy as np
from sktime_xrocket import XRocket
X = np.random.default_rng(0).normal(size=(40, 2, 90))
"""
DIGEST = "print(XRocket(n_jobs=-1).fit_transform(X).to_numpy().sum(dtype=float))"

# Leaves numba only a locator that never finds a folder for a plain module.
PLAIN = {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator", "NUMBA_CPU_NAME": "generic"}


def digest():
    X = np.random.default_rng(0).normal(size=(40, 2, 90))
    return str(XRocket().fit_transform(X).to_numpy().sum(dtype=float))


@pytest.mark.parametrize("lengths", [[60] * 203, [150_000], [70_000, 5, 900, 40, 41]])
def test_threads_change_nothing(rng, lengths):
    X = [rng.normal(size=(1, n)) for n in lengths]
    serial, threaded = (XRocket(views=("raw", "smooth"), n_jobs=n) for n in (1, 3))
    assert threaded.fit_transform(X).equals(serial.fit_transform(X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_callers_may_be_threads_forks_and_workers(rng):
    X = rng.normal(size=(50, 2, 80))
    model = XRocket(n_jobs=-1).fit(X)
    expected = model.transform(X)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(model.transform, [X] * 4))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results.append(pool.apply_async(model.transform, [X]).get(60))
    results += joblib.Parallel(2)(joblib.delayed(model.transform)(X) for _ in range(2))
    assert all(result.equals(expected) for result in results)


def test_import_is_light_and_calls_leave_global_state_alone(python):
    script = f"""
import sys, numba, numpy as np
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    import sktime_xrocket
assert not compilations.buffer
state = lambda: (np.random.get_state()[1].tolist(), numba.get_num_threads())
before = state()
{SETUP}
{DIGEST}
assert state() == before
assert not {{"torch", "matplotlib", "aeon"}} & set(sys.modules)
"""
    assert python(script, NUMBA_NUM_THREADS="1") == digest()


def test_no_writable_cache_and_no_vector_extensions(python):
    assert python(SETUP + DIGEST, **PLAIN) == digest()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_series(python, n_jobs):
    script = f"""
import signal
from sktime_xrocket.backends.cpu.backend import NumbaBackend
{SETUP}
model = XRocket(200_000, n_jobs={n_jobs}, backend="numba").fit(X[:, :1])
calls, run = [], NumbaBackend._count_piece
def spy(*arguments):
    own = model.plan.schedule.features(arguments[3])
    calls.append(arguments[4] * (own.stop - own.start))
    if len(calls) == 3:
        signal.raise_signal(signal.SIGINT)
    return run(*arguments)
NumbaBackend._count_piece = spy
try:
    model.transform(np.zeros((1, 1, 10**7)))
except KeyboardInterrupt:
    print(sum(calls))
"""
    # Comparisons made in all: well under a second's worth, of 2e12.
    assert int(python(script)) < 1e10


def test_counts_are_exact_beyond_float32_integers():
    period = np.array([0, 3, 1, 4, 1, 5, 9, 2, 6, 5], dtype=np.int8)
    model = XRocket.article(feature_cap=168, max_kernel_span=9).fit(np.tile(period, 30))
    counts = [
        np.rint(model.transform(np.tile(period, n)).to_numpy(float) * 10 * n)
        for n in (2, 3)
    ]
    n = 2_000_001
    expected = (counts[0] + (n - 2) * (counts[1] - counts[0])) / (10 * n)
    assert_array_equal(model.transform(np.tile(period, n)), expected.astype(np.float32))


def test_working_memory_does_not_grow_with_cases(rng):
    def extra(n_cases):
        X = rng.random((n_cases, 2, 100), dtype=np.float32)
        tracemalloc.start()
        features = XRocket(feature_cap=336).fit_transform(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - features.to_numpy().nbytes

    extra(10)
    assert extra(40_000) < extra(4_000) + 500_000


@pytest.mark.parametrize("cpu", ["skylake-avx512", "x86-64"])
def test_kernel_compiles_for_other_processors(python, cpu):
    if not llvm.get_process_triple().startswith("x86_64"):
        pytest.skip("llvmlite holds only this machine's architecture")
    script = f"""
import llvmlite.binding as llvm
from sktime_xrocket.backends.cpu.compiling import compiled
from sktime_xrocket.backends.cpu.kernel import count
ir = compiled(count).inspect_llvm(compiled(count).signatures[0])
assert "llvm.x86" not in ir
machine = llvm.Target.from_default_triple().create_target_machine(cpu="{cpu}")
print("cmpltps" in machine.emit_assembly(llvm.parse_assembly(ir)))
"""
    assert python(script, **PLAIN) == "True"
