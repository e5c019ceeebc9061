import os
import pickle
import time
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from terminal import Terminal, printed

from sktime_xrocket import (
    Explainer,
    XRocket,
    XRocketClassifier,
    XRocketRegressor,
    progress,
)

da = pytest.importorskip("dask.array")

import dask  # noqa: E402
from dask._task_spec import convert_legacy_graph  # noqa: E402
from dask.core import flatten  # noqa: E402
from distributed import Client, LocalCluster  # noqa: E402

from sktime_xrocket import distributed  # noqa: E402
from sktime_xrocket.head import training  # noqa: E402


@pytest.fixture(autouse=True)
def iterate_on_the_full_data(monkeypatch):
    monkeypatch.setattr(training, "DIRECT_CASES", 1000)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 3000)
    X = rng.normal(size=(3000, 2, 60))
    X[:, 0] *= 1 + y[:, None]
    return X + 100, y


@pytest.mark.parametrize("chunks", [-1, (701, 1, 25), ((1, 0, 2000, 999), -1, -1)])
def test_features_equal_local_ones_whatever_the_chunks(data, chunks):
    X = da.from_array(data[0], chunks)
    local = XRocket(700, views=("raw", "smooth")).fit(data[0])
    model = distributed.fit(local.clone(), X)
    assert model.plan == local.plan
    assert_array_equal(
        distributed.transform(model, X).compute(), local.transform(data[0])
    )


@pytest.mark.parametrize("missing", ["raise", "fill"])
def test_nan_is_read_as_in_a_local_fit(data, missing):
    X, y = data[0].copy(), data[1]
    X[1000:2000:7, :, 33:] = np.nan
    if missing == "fill":
        X[::5, 0, 10:14] = X[::9, 1] = np.nan
    local = XRocketClassifier(XRocket(900, missing=missing)).fit(X, y)
    lazy = da.from_array(X, (700, -1, -1))
    model = distributed.fit(local.clone(), lazy, y)
    assert model.transformer_.plan == local.transformer_.plan
    assert_array_equal(
        distributed.transform(model, lazy).compute(), local.transformer_.transform(X)
    )
    assert_allclose(model.decision_function(X), local.decision_function(X), atol=0.01)


def test_a_lazy_result_is_of_the_model_as_it_was(data):
    X, y = data[0][:200].copy(), data[1][:200]
    model, lazy = (
        XRocketClassifier(XRocket(500)).fit(X, y),
        da.from_array(X, (70, -1, -1)),
    )
    expected = model.predict(X), model.transformer_.transform(X)
    results = distributed.predict(model, lazy), distributed.transform(model, lazy)
    X[:] = X[::-1] * 2
    model.fit(X, (y + 1) % 3)
    for result, own in zip(results, expected, strict=True):
        assert_array_equal(result.compute(), own)


def test_several_label_columns(data):
    X, y = data[0][:200], data[1][:200]
    labels = pd.DataFrame({"size": y, "loud": np.where(y == 2, "yes", "no")})
    lazy, local = (
        da.from_array(X, (70, -1, -1)),
        XRocketClassifier(XRocket(500)).fit(X, labels),
    )
    model = distributed.fit(local.clone(), lazy, labels)
    assert_array_equal(distributed.predict(model, lazy).compute(), local.predict(X))
    assert_array_equal(
        distributed.transform(model, lazy).compute(), XRocket(500).fit_transform(X)
    )


def test_fill_values_and_turned_axes_are_refused(data):
    X = data[0].copy()
    X[2500, 1, 7] = 9.97e36
    with pytest.raises(ValueError, match="case 2500, channel 1, time point 7"):
        distributed.fit(XRocket(500), da.from_array(X, (700, -1, -1)))
    with pytest.raises(ValueError, match="transpose"):
        distributed.fit(XRocket(), da.from_array(X).transpose(0, 2, 1))


@pytest.mark.parametrize("n_cases", [200, 3000])
def test_classifier_is_the_local_one(data, n_cases):
    X, y = data[0][:n_cases], data[1][:n_cases]
    local = XRocketClassifier(XRocket(500), class_weight="balanced").fit(X, y)
    lazy = da.from_array(X, (130, -1, -1))
    model = distributed.fit(local.clone(), lazy, da.from_array(y, 77))
    assert b"dask" not in pickle.dumps(model)
    assert_allclose(model.predict_proba(X), local.predict_proba(X), atol=2e-3)
    assert_array_equal(distributed.predict(model, lazy).compute(), model.predict(X))
    assert Explainer(model, X, y).importance().index[0] == 0


@pytest.mark.parametrize("held", [0, 1500, 3000])
def test_groups_and_weights_are_the_local_ones(data, monkeypatch, held):
    monkeypatch.setattr(distributed, "n_held", lambda *_: held)
    X, y = data
    groups, weights = (
        np.arange(len(y)) // 200,
        np.arange(len(y)) % 7 * (1 + 3 * (y == 1)),
    )
    local = XRocketClassifier(XRocket(500)).fit(X, y, groups, weights)
    lazy = da.from_array(X, (700, -1, -1))
    model = distributed.fit(local.clone(), lazy, y, groups, da.from_array(weights))
    assert model.transformer_.plan == local.transformer_.plan
    assert model.familiarity_ == local.familiarity_
    assert_allclose(model.decision_function(X), local.decision_function(X), atol=0.01)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_regressor_is_the_local_one(data, n_targets):
    X, y = data[0], np.column_stack([data[1], -data[1]])[:, :n_targets].squeeze()
    local, lazy = (
        XRocketRegressor(XRocket(500)).fit(X, y),
        da.from_array(X, (900, -1, -1)),
    )
    predictions = distributed.predict(distributed.fit(local.clone(), lazy, y), lazy)
    assert predictions.shape == y.shape
    assert_allclose(predictions.compute(), local.predict(X), atol=2e-3)


def test_transform_is_lazy_and_errors_give_the_global_position(data):
    X = data[0].copy()
    X[2777, 1, 4] = np.nan
    lazy = da.from_array(X, (500, -1, -1))
    model = XRocket(500).fit(data[0])
    features = distributed.transform(model, lazy)
    for call in (features.compute, lambda: distributed.fit(XRocket(), lazy)):
        with pytest.raises(ValueError, match="case 2777, channel 1, time point 4"):
            call()
    with pytest.raises(ValueError, match="channel"):
        distributed.transform(model, lazy[:, :1])
    with pytest.raises(TypeError, match="Dask array"):
        distributed.transform(model, X)


def test_losing_a_worker_changes_nothing(data, tmp_path, monkeypatch):
    def die_once_when_armed(chunk, block_id=None):
        if block_id[0] == 4 and (tmp_path / "armed").exists():
            (tmp_path / "armed").rename(tmp_path / "fired")
            os._exit(1)
        return chunk

    X = da.from_array(data[0], (400, -1, -1))
    X = X.map_blocks(die_once_when_armed, meta=X._meta)
    expected = distributed.fit(XRocketClassifier(XRocket(500)), X, data[1])

    passes = distributed._DaskSource.passes
    monkeypatch.setattr(
        distributed._DaskSource,
        "passes",
        lambda *a, **k: (tmp_path / "armed").touch() or passes(*a, **k),
    )
    model = distributed.fit(expected.clone(), X, data[1])
    (tmp_path / "fired").rename(tmp_path / "armed")
    assert_array_equal(model.estimator_.coef_, expected.estimator_.coef_)
    features = distributed.transform(model, X).compute()
    assert (tmp_path / "fired").exists()
    assert_array_equal(features, model.transformer_.transform(data[0]))


@pytest.mark.parametrize("scheduler", ["cluster", "threads"])
def test_each_pass_of_a_fit_has_a_bar(data, monkeypatch, scheduler):
    X, finished = da.from_array(data[0], (375, -1, -1)), []
    monkeypatch.setattr(progress._Bar, "close", lambda bar: finished.append(bar))
    model = XRocketClassifier(XRocket(500))
    with (
        nullcontext()
        if scheduler == "cluster"
        else dask.config.set(scheduler=scheduler)
    ):
        text = printed(
            monkeypatch, Terminal(), lambda: distributed.fit(model, X, data[1])
        )
    assert "chunks" in text
    passes = [bar for bar in finished if bar.options["unit"] == " chunks"]
    steps = [bar.options["desc"].split()[1] for bar in passes]
    assert steps == [
        *("lengths", "fit", "sample", "survey", "sample", "transform", "extremes")
    ]
    assert any(bar.options["unit"] == " passes" and bar.done > 3 for bar in finished)
    assert all(bar.done == bar.options["total"] for bar in passes)


def test_ctrl_c_frees_the_cluster(data, client, monkeypatch):
    def interrupt(bar, units, note=""):
        raise KeyboardInterrupt

    X = da.ones((12_000, 2, 60), chunks=(1000, -1, -1))
    monkeypatch.setattr(progress._Bar, "advance", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        printed(monkeypatch, Terminal(), lambda: distributed.fit(XRocket(), X))
    for _ in range(600):
        if not (left := [k for k in client.cluster.scheduler.tasks if "measure" in k]):
            break
        time.sleep(0.05)
    assert caught.traceback
    assert not left


def test_a_fit_leaves_persisted_data_in_place(data, client):
    X = da.from_array(data[0][:12], (4, -1, -1)).persist()
    distributed.fit(XRocketClassifier(XRocket(500)), X, data[1][:12])
    assert not any(future.cancelled() for future in client.futures_of(X))
    assert_array_equal(X.compute(), data[0][:12])


@pytest.mark.parametrize("chunks", [(100, -1, -1), (500, 1, 30)])
def test_every_pass_of_a_fit_defines_a_task_alike(data, chunks):
    # The scheduler may still hold the last pass's tasks, and can deadlock on a clash.
    needs = {}

    def run(graph, keys, **options):
        results = set(flatten(keys))
        for key, task in convert_legacy_graph(graph.__dask_graph__()).items():
            if key not in results:
                assert needs.setdefault(key, task.dependencies) == task.dependencies
        return dask.get(graph, keys)

    X = (da.from_array(data[0], (1500, -1, -1)) + 1)[:2000].rechunk(chunks)
    with dask.config.set(scheduler=run):
        distributed.fit(XRocketClassifier(XRocket(500)), X, data[1][:2000])
    assert needs
