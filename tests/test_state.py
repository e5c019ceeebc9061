"""Extreme values, state that changes under a result, and unusual heads and labels."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from layouts import classifier, frames, long, regressor, waves
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sktime.transformations.exponent import ExponentTransformer
from threadpoolctl import ThreadpoolController

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, blas, memory

X, y = waves()


@pytest.mark.parametrize("value", [1e20, 9.97e36, -3.4e38, 1e12])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_fill_value_in_training_is_located(value, standardize):
    spoiled = X.copy()
    spoiled[17, 1, 5] = value
    with pytest.raises(ValueError, match=r"case 17, channel 1, time point 5.*NaN"):
        classifier(standardize=standardize).fit(spoiled, y)


@pytest.mark.parametrize("value", [-9999, 1e6, 2**31 - 1, 1e10])
def test_a_smaller_fill_value_does_no_harm(value):
    spoiled = X.copy()
    spoiled[17, 0, 5] = value
    assert classifier().fit(spoiled, y).score(*waves(100, seed=1)) == 1


def test_each_target_has_its_own_scale(rng):
    cases = (
        rng.normal(size=(160, 2, 40))
        * (size := rng.uniform(0.5, 3, (160, 2)))[..., None]
    )
    targets = np.column_stack([size[:, 0], rng.normal(size=160), np.full(160, 0.1)])
    units = np.array([1, 1e4, 1e9])
    plain, scaled = (
        regressor().fit(cases[:120], own[:120]) for own in (targets, targets * units)
    )
    assert_allclose(scaled.predict(cases) / units, plain.predict(cases), atol=1e-3)
    assert r2_score(size[120:, 0], scaled.predict(cases[120:])[:, 0]) > 0.75
    kept = [
        m.prune(cases, own).transformer_.feature_map_.index
        for m, own in [(plain, targets), (scaled, targets * units)]
    ]
    assert kept[0].isin(kept[1]).mean() > 0.9


@pytest.mark.parametrize(
    "new", [classifier, lambda: make_pipeline(XRocket(900), LogisticRegression())]
)
def test_an_explainer_keeps_the_state_that_it_was_built_on(new):
    cases, labels = X.copy(), y.copy()
    model = new().fit(cases, labels)
    explainer, expected = (
        Explainer(model, cases, labels),
        Explainer(model, X, y).explain(X),
    )
    cases[:], labels[:] = waves(seed=5)
    model.fit(cases[..., ::2], labels)
    assert_array_equal(explainer.explain(X).values, expected.values)
    assert_array_equal(
        pickle.loads(pickle.dumps(explainer)).explain(X).values, expected.values
    )


@pytest.mark.parametrize("given", [True, False])
def test_the_background_keeps_a_rare_class(given):
    cases, labels = waves(20_000, 1, 20)
    rare = [5, 7000, 7001, 15_000]
    cases[rare], labels[rare] = cases[rare] * 0.01 + 9, 2
    model = XRocketClassifier(XRocket(420), class_weight="balanced").fit(cases, labels)
    explainer, scores = (
        Explainer(model, cases, labels if given else None),
        model.decision_function(cases),
    )
    explained = explainer.explain(cases[:3], target=0, versus=2)
    assert_allclose(explained.base_values, (scores[rare, 0] - scores[rare, 2]).mean())
    assert_allclose(
        explained.values.sum(axis=(1, 2)) + explained.base_values, explained.scores
    )
    assert_allclose(
        explainer.explain(cases[:1], 0).base_values,
        scores[labels != 0, 0].mean(),
        atol=0.02,
    )


class PerThreadBlas:
    """Stands in for MKL, whose limit is each thread's own."""

    user_api, internal_api, filepath, prefix = "blas", "mkl", "mkl.so", "mkl"
    local = threading.local()

    @property
    def num_threads(self):
        return getattr(self.local, "limit", 8)

    def set_num_threads(self, limit):
        self.local.limit = limit

    def info(self, *_, **__):
        names = ["user_api", "internal_api", "filepath", "prefix", "num_threads"]
        return {name: getattr(self, name) for name in names}


def test_overlapping_fits_leave_each_threads_blas_limit_as_found(monkeypatch):
    controller, mkl, seen = ThreadpoolController(), PerThreadBlas(), []
    controller.lib_controllers.append(mkl)
    before = controller.info()
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    entered, left = threading.Event(), threading.Event()

    def second():
        with blas.one_blas_thread():
            entered.set()
            left.wait(60)
            seen.append(mkl.num_threads)
        seen.append(mkl.num_threads)

    with blas.one_blas_thread():
        (thread := threading.Thread(target=second)).start()
        entered.wait(60)
    left.set()
    thread.join()
    assert seen == [1, 8]
    assert controller.info() == before


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ["memory.max", "memory.current", "inactive_file"]),
        ("0::/", "", ["memory.max", "memory.current", "inactive_file"]),
        (
            "4:memory:/docker/abc",
            "memory",
            ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
        ),
    ],
)
def test_a_containers_memory_limit_is_kept(tmp_path, monkeypatch, line, folder, files):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / files[0]).write_text("500000000\n")
    (group / files[1]).write_text("400000000\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]} 200000000\n")
    (tmp_path / "own").write_text(f"7:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(ValueError, match=r"only 0\.3 GB of memory is free"):
        XRocket(900).fit(X).transform(np.broadcast_to(X[0], (200_000, 2, 40)))


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7]])
def test_xgboost_takes_any_labels(labels):
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5)
    labels = np.array(labels)[y]
    for head in (booster, make_pipeline(StandardScaler(), booster)):
        model = classifier(head).fit(X, labels)
        assert_array_equal(model.predict(X), labels)
        assert Explainer(model, X, labels).explain(X[:2]).targets == labels[:2].tolist()


def test_the_default_transformer_can_be_searched_over():
    search = GridSearchCV(
        XRocketClassifier(),
        {"transformer__views": ["slope"]},
        cv=2,
        error_score="raise",
    )
    assert set(search.fit(X, y).best_estimator_.transformer_.feature_map_.view) == {
        "slope"
    }
    assert search.estimator.transformer is None


@pytest.mark.parametrize("n_classes", [3, 4])
def test_an_svc_that_scores_pairs_gives_a_score_for_each_class(rng, n_classes):
    labels = np.arange(40) % n_classes
    cases = rng.normal(size=(40, 1, 40)) + 3 * labels[:, None, None]
    head = SVC(decision_function_shape="ovo")
    model = classifier(head).fit(cases, labels)
    assert_array_equal(model.predict_proba(cases).argmax(axis=1), labels)
    pipeline = make_pipeline(XRocket(900), head).fit(cases, labels)
    assert Explainer(pipeline, cases).explain(cases[:4]).targets == labels[:4].tolist()
    assert head.decision_function_shape == "ovo"


def test_class_weights_reach_a_pipeline_under_metadata_routing():
    head = make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))
    model = classifier(head).set_params(class_weight={0: 50})
    expected = model.fit(X, y).predict_proba(X)
    with config_context(enable_metadata_routing=True):
        assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert np.abs(expected - classifier(head).fit(X, y).predict_proba(X)).max() > 1e-4


def test_sktimes_input_conversion_changes_nothing():
    transformer = XRocket(900).set_config(input_conversion="on")
    assert_array_equal(
        transformer.fit_transform(frames(X)), XRocket(900).fit_transform(X)
    )
    assert XRocketClassifier(transformer).fit(X, y).score(X, y) == 1


def test_the_step_that_an_error_suggests_works():
    with pytest.raises(
        TypeError, match=r"ExponentTransformer\(\) \* XRocketClassifier"
    ):
        XRocketClassifier(ExponentTransformer()).fit(X, y)
    assert_array_equal(
        (ExponentTransformer() * classifier()).fit(X, y).predict(X[:7]), y[:7]
    )


def test_saved_models_open_without_pyarrow(python, tmp_path):
    ids = [f"run {i}" for i in range(len(y))]
    table = pd.DataFrame({"size": y + 0.5, "other": -1.0 * y}, ids)
    labels = pd.DataFrame(
        {"a": np.array(["no", "yes"])[y], "b": np.array(["p", "q"])[y]}, ids
    )
    models = [
        regressor().fit(long(X, ids), own)
        for own in (table, table["size"], table[["size"]])
    ]
    models += [classifier().fit(long(X, ids), own) for own in (labels, labels.a)]
    (tmp_path / "saved").write_bytes(pickle.dumps((X, models)))
    script = f"""
import pickle, sys
sys.modules["pyarrow"] = None
X, models = pickle.load(open({str(tmp_path / "saved")!r}, "rb"))
print([model.predict(X).shape for model in models])
"""
    assert python(script) == "[(30, 2), (30,), (30,), (30, 2), (30,)]"


def test_several_label_columns():
    ids, cases = [f"run {i}" for i in range(len(y))], X.copy()
    other = np.arange(len(y)) % 3
    cases[:, 1] += 5 * other[:, None]
    labels = pd.DataFrame(
        {"wave": np.array(["no", "yes"])[y], "level": np.array(list("abc"))[other]}, ids
    )
    data, shuffled = long(cases, ids), labels.sort_index()
    model, alone = (
        classifier().fit(data, shuffled),
        classifier().fit(cases, labels.level.to_numpy()),
    )
    assert_array_equal(model.predict(data), labels)
    assert model.score(data, shuffled[["level", "wave"]]) == 1
    assert_array_equal(
        model.decision_function(data)["level"], alone.decision_function(cases)
    )
    pruned = model.prune(data, shuffled[["level", "wave"]], 0.2)
    assert_array_equal(pruned.predict(data), labels)
    assert pruned.unused_channels_ == model.unused_channels_ == []
    assert_array_equal(classifier().fit_predict(data, shuffled, cv=3), labels)
    assert model.fit_predict_proba(data, shuffled, cv=3).columns.equals(
        model.predict_proba(data).columns
    )
    explainer = Explainer(model, data, shuffled)
    assert [explainer.importance(target=t).index[0] for t in (None, "level")] == [
        "s0",
        "s1",
    ]
    explained = explainer.explain(data, ("level", "b"))
    assert_allclose(explained.scores, alone.decision_function(cases)[:, 1])
    with pytest.raises(ValueError, match="label columns"):
        explainer.explain(data, "b")
