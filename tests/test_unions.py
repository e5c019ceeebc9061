"""An XRocket beside other features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM
from sktime.transformations.summarize import SummaryTransformer

from sktime_xrocket import Explainer, XRocket


def first_points(X):
    return pd.DataFrame({"start": X[:, 0, 0], "end": X[:, 0, -1]})


def flat(X):
    return X.reshape(len(X), -1)


def as_panel(table):
    return np.asarray(table)[:, None]


@pytest.fixture
def data(rng):
    X, y = rng.normal(size=(60, 2, 50)), np.arange(60) % 3
    X[:, 1] *= 1 + y[:, None]
    return X, y


def assert_exact(model, X, y):
    found = pickle.loads(pickle.dumps(Explainer(model, X, y)))
    explanation = found.explain(X)
    assert explanation.exact
    assert explanation.targets == list(model.predict(X))
    totals = explanation.values.sum(axis=(1, 2)) + explanation.base_values
    assert_allclose(totals, explanation.scores, atol=1e-8)
    return found, explanation


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("scaled_inside", [False, True])
def test_a_feature_union(data, position, scaled_inside):
    branches = [
        ("ends", FunctionTransformer(first_points)),
        ("all points", FunctionTransformer(flat)),
    ]
    own = (
        make_pipeline(XRocket(900), StandardScaler()) if scaled_inside else XRocket(900)
    )
    branches.insert(position, ("rocket", own))
    weights = {"rocket": 0.5, "ends": 3}
    union = FeatureUnion([*branches, ("unused", "drop")], transformer_weights=weights)
    steps = [] if scaled_inside else [StandardScaler()]
    model = make_pipeline(union, *steps, RidgeClassifier()).fit(*data)
    found, explanation = assert_exact(model, *data)
    assert_allclose(
        explanation.scores, model.decision_function(data[0]).max(axis=1), atol=1e-4
    )
    assert explanation.channels == (0, 1, "start", "end", "all points")
    assert set(found.importance().index) == set(explanation.channels)
    assert found.importance().index[0] == 1
    for by in ("kind", "channels", ["view", "dilation"]):
        assert found.importance(by).importance.sum() == pytest.approx(1)
    assert "other inputs" in found.importance("kind").index
    assert found.faithfulness(data[0][:2]).shape == (5, 3)


def test_an_sktime_union(data):
    model = (XRocket(900) + SummaryTransformer(["std"], None)) * RidgeClassifier()
    explanation = assert_exact(model.fit(*data), *data)[1]
    assert len(explanation.inputs) == 2
    assert all("std" in name for name in explanation.inputs)


@pytest.mark.parametrize(
    "head", [RidgeCV(), RandomForestClassifier(30, max_features=0.5, random_state=0)]
)
def test_a_column_transformer_credits_the_input_that_matters(rng, head, tmp_path):
    points = [f"t{i}" for i in range(30)]
    X = pd.DataFrame(rng.normal(size=(300, 30)), columns=points)
    X = X.assign(age=rng.uniform(20, 80, 300), site=rng.choice(["a", "b"], 300))
    y = X.age.to_numpy() if isinstance(head, RidgeCV) else (X.age > 50).to_numpy()
    series = make_pipeline(FunctionTransformer(as_panel), XRocket(200))
    union = ColumnTransformer(
        [("site", OneHotEncoder(), ["site"]), ("series", series, points)],
        remainder="passthrough",
    )
    model = make_pipeline(union, head).fit(X, y)
    found = Explainer(model, X, y)
    assert found.importance().importance["age"] > 0.8
    explanation = found.explain(X[:20])
    assert explanation.channels == (0, "site_a", "site_b", "age")
    by_row = explanation.values.sum(axis=2)
    assert abs(by_row).mean(axis=0).argmax() == 3
    if found.exact:
        assert_allclose(by_row[:, 3], (X.age[:20] - X.age.mean()) * head.coef_[-1])
        assert_allclose(
            by_row.sum(axis=1) + explanation.base_values,
            model.predict(X[:20]),
            atol=1e-4,
        )
    pytest.importorskip("matplotlib")
    assert "relies most on age" in found.report(tmp_path / "page.html", X, y).read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    "head", [IsolationForest(), OneClassSVM(kernel="linear"), KMeans(2)]
)
def test_a_model_that_neither_classifies_nor_regresses_is_refused(data, head):
    with pytest.raises(TypeError, match=f"{type(head).__name__} is neither"):
        Explainer(make_pipeline(XRocket(200), head).fit(data[0]), data[0])
