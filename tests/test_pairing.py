"""Labels reach the cases that they belong to, through every method that takes them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import classifier, frames, long, nested, regressor, waves
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.transformations.exponent import ExponentTransformer

from sktime_xrocket import Explainer, XRocket

X, y = waves()
N = len(y)
TEXT = [f"run {i}" for i in range(N)]
ORDER = np.random.default_rng(1).permutation(N)
IDS = {
    "text": TEXT,
    "integers": list(range(100, 100 + 7 * N, 7)),
    "floats": list(np.arange(N) / 4 + 1),
    "dates": list(pd.date_range("2020", periods=N)),
    "pairs": [("north" if i % 2 else "south", i // 2) for i in range(N)],
}


@given(
    st.sampled_from(["long", "shuffled rows", "by time", "nested", "wide"]),
    st.sampled_from(list(IDS)),
    st.sampled_from([None, "dates", "floats", "tens"]),
    st.sampled_from([classifier, regressor]),
    st.integers(0, 99),
)
def test_any_layout_row_order_and_id_type_gives_the_same_model(
    layout, kind, clock, new, seed
):
    # Few enough points for all to be in the thresholds' sample, in whatever order.
    X, y = waves(N, 1 if layout == "wide" else 2, 32, seed)
    rng, ids = np.random.default_rng(seed), pd.Index(IDS[kind])
    times = {
        None: None,
        "dates": pd.date_range("2021", periods=32, freq="10ms"),
        "floats": np.arange(32) / 50,
        "tens": np.arange(32) * 10,
    }[clock]
    data = long(X, ids, times)
    data = data.rename_axis([*[None] * ids.nlevels, "time"])
    data = {
        "long": lambda: data,
        "shuffled rows": lambda: data.sample(frac=1, random_state=seed),
        "by time": lambda: data.sort_values("time", kind="stable"),
        "nested": lambda: nested(X, ids, times).iloc[rng.permutation(N)],
        "wide": lambda: pd.DataFrame(X[:, 0], ids, times).iloc[rng.permutation(N)],
    }[layout]()
    model, expected = (
        new().fit(data, pd.Series(y, ids).iloc[rng.permutation(N)]),
        new().fit(X, y),
    )
    assert_allclose(
        model.transformer_.plan.threshold,
        expected.transformer_.plan.threshold,
        atol=1e-5,
    )
    assert_allclose(
        model.estimator_.coef_,
        expected.estimator_.coef_,
        atol=1e-3 * np.abs(expected.estimator_.coef_).max(),
    )
    assert model.score(data, pd.Series(y, ids).sort_index()) == pytest.approx(
        expected.score(X, y), abs=1e-3
    )


@pytest.fixture(params=["sktime", "aeon"])
def new(request):
    if request.param == "sktime":
        return classifier
    aeon = pytest.importorskip("sktime_xrocket.aeon")
    return lambda: aeon.XRocketClassifier(aeon.XRocket(900))


def test_every_method_pairs_as_fit_does(new):
    data, labels = long(X, TEXT), pd.Series(y, TEXT).sort_index()
    model, expected = new().fit(data, labels), new().fit(X, y)
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    assert model.score(data, labels) == model.score(data, labels.to_frame()) == 1
    assert_array_equal(model.prune(data, labels).predict(X), y)
    assert_allclose(
        *(
            Explainer(model, *given).importance().importance
            for given in [(data, labels), (X, y)]
        )
    )
    folds = {"cv": 3} if new is classifier else {"cv_size": 3}
    assert_array_equal(new().fit_predict(data, labels, **folds), y)
    assert_array_equal(new().fit_predict_proba(data, labels, **folds).argmax(axis=1), y)


def test_regressors_pair_in_the_same_way():
    aeon = pytest.importorskip("sktime_xrocket.aeon")
    data, targets = long(X, TEXT), pd.Series(y + 0.5, TEXT).sort_index()
    for model in (regressor(), aeon.XRocketRegressor(aeon.XRocket(900))):
        assert model.fit(data, targets).score(data, targets) > 0.95
    assert_allclose(model.fit_predict(data, targets), y + 0.5, atol=0.4)


@pytest.mark.parametrize("shuffled", ["X", "y"])
def test_positions_that_may_be_ids_are_an_error_with_both_ways_out(new, shuffled):
    data, labels = long(X), pd.Series(y)
    data, labels = (
        (data.loc[ORDER], labels) if shuffled == "X" else (data, labels[ORDER])
    )
    with pytest.raises(
        ValueError, match=r"y\.loc\[X\.index\.unique\(0\)\].*y\.to_numpy\(\)"
    ):
        new().fit(data, labels)
    assert new().fit(data, labels.loc[data.index.unique(0)]).score(X, y) == 1
    assert (
        new().fit(data.rename_axis(["id", "t"]), labels.rename_axis("id")).score(X, y)
        == 1
    )


@pytest.mark.parametrize(
    ("ids", "own", "message"),
    [
        (range(1, N + 1), [str(i + 1) for i in ORDER], "one type"),
        (range(N), [f"{i:03}" for i in ORDER], "one type"),
        (TEXT, [text.upper() for text in TEXT], "one type"),
        (TEXT, [*TEXT[:-1], "other"], "no entry for case 'run 29'"),
        (TEXT, [*TEXT[:-1], TEXT[0]], "only in part"),
        (range(1, N + 1), range(11, N + 11), "only in part"),
    ],
)
def test_ids_that_nearly_agree_are_refused(new, ids, own, message):
    with pytest.raises(ValueError, match=message):
        new().fit(long(X, ids), pd.Series(y, own))


@pytest.mark.parametrize(
    ("data", "index"),
    [
        (long(X, TEXT), None),
        (long(X, range(1, N + 1)), None),
        (long(X, TEXT), ORDER),
        (long(X), ORDER * 3),
        (frames(X), ORDER),
        (nested(X, ORDER % 7), ORDER % 7),
    ],
)
def test_without_shared_ids_labels_go_by_position(data, index):
    assert classifier().fit(data, pd.Series(y, index)).score(X, y) == 1


def test_one_level_of_the_ids_is_enough():
    data = long(X, [("site", text) for text in TEXT])
    assert classifier().fit(data, pd.Series(y, TEXT).sort_index()).score(X, y) == 1


def test_a_pipeline_cannot_pair_by_position_against_the_ids():
    data, labels = long(X, TEXT), pd.Series(y, TEXT).sort_index()
    pipeline = make_pipeline(XRocket(900), RidgeClassifier())
    with pytest.raises(ValueError, match="another order"):
        pipeline.fit(data, labels)
    assert_array_equal(
        pipeline.fit(data, labels.loc[data.index.unique(0)]).predict(data), y
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: XRocket(900) * RidgeClassifier(),
        lambda: XRocket(900) * StandardScaler() * Ridge(),
        lambda: ExponentTransformer(1) * (XRocket(900) * RidgeClassifier()),
        lambda: ExponentTransformer(1) * classifier(),
        lambda: ExponentTransformer(1) * ExponentTransformer(1) * regressor(),
    ],
)
def test_star_pipelines_pair_by_id(build):
    data, labels = long(X, TEXT), pd.Series(y, TEXT).sort_index()
    model = pickle.loads(pickle.dumps(build().clone().fit(data, labels)))
    assert_array_equal(model.predict(data), build().fit(data, y).predict(data))
    assert model.score(data, labels) > 0.9


@pytest.mark.parametrize("new", [classifier, regressor])
def test_masked_targets_are_missing(new):
    with pytest.raises(ValueError, match=r"missing.*case 4"):
        new().fit(X, np.ma.array(y, mask=np.arange(N) == 4))
    assert new().fit(X, np.ma.array(y)).score(X, y) > 0.95


def test_a_mask_goes_by_its_index():
    model = XRocket(900).fit(X)
    table = model.feature_map_
    for rows in (table, table.reset_index()):
        mask = rows.sort_values("threshold").kernel == 5
        assert model.select(mask).feature_map_.equals(table[table.kernel == 5])
    with pytest.raises(ValueError, match="index"):
        model.select((table.kernel == 5).add_prefix("x"))


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        list,
        frames,
        nested,
        lambda X: X[:, 0],
        lambda X: pd.DataFrame(X[:, 0]),
        lambda X: [case[:, : 20 + i] for i, case in enumerate(X)],
        lambda X: long(X, IDS["pairs"]),
    ],
)
@pytest.mark.parametrize("cv", [3, StratifiedKFold(3)])
def test_fit_predict_takes_what_fit_takes(form, cv):
    labels = np.array(["no", "yes"])[y]
    model = classifier()
    assert_array_equal(
        model.fit_predict(form(X), labels.tolist(), cv, change_state=False), labels
    )
    assert not model.is_fitted


def test_a_fold_that_lacks_a_class_gives_it_no_chance():
    labels = np.where(np.arange(N) == 0, -5, y)
    model = classifier()
    proba = model.fit_predict_proba(X, labels, KFold(3))
    assert model.is_fitted
    assert not proba[:10, 0].any()
    assert_array_equal(model.classes_[proba.argmax(axis=1)][1:], y[1:])
