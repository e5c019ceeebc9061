import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sktime.base import load
from sktime.exceptions import NotFittedError

from sktime_xrocket import XRocket


@pytest.fixture
def fitted(rng):
    X = rng.normal(size=(9, 3, 70))
    return XRocket(combination_order=2).fit(X), X


def test_copies_give_the_same_output(fitted, tmp_path):
    model, X = fitted
    model.save(tmp_path / "model").close()
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    copies += [load(tmp_path / "model.zip"), clone(model).fit(X), model.clone().fit(X)]
    for other in copies:
        assert other.transform(X).equals(model.transform(X))


def test_refit_forgets_the_first_fit(fitted):
    model, X = fitted
    assert model.fit(X[:, :1]).feature_map_.equals(
        clone(model).fit(X[:, :1]).feature_map_
    )


def test_select_computes_those_columns_in_that_order(fitted):
    model, X = fitted
    table, full = model.feature_map_, model.transform(X)
    names = table.sample(300, random_state=0).index
    assert model.select(names).transform(X).equals(full[names])
    assert model.select(names).feature_map_.equals(table.loc[names])
    assert model.select(names).select([5, 2]).transform(X).equals(full[names[[5, 2]]])
    assert model.select(table.channels == (1,)).unused_channels_ == [0, 2]
    assert model.transform(X).equals(full)


@pytest.mark.parametrize(
    ("features", "message"),
    [(["x"], "Unknown"), ([10**6], "Unknown"), ([], "empty"), ([1, 1], "twice")],
)
def test_select_refuses(fitted, features, message):
    with pytest.raises(ValueError, match=message):
        fitted[0].select(features)


def test_unfitted_use_is_an_error(fitted):
    with pytest.raises(NotFittedError):
        XRocket().get_feature_names_out()
    with pytest.raises(NotFittedError):
        XRocket().activations(fitted[1], [0])
    assert not hasattr(XRocket(), "feature_map_")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_transform_into_a_memmap(fitted, tmp_path, dtype):
    model, X = fitted
    expected = model.transform(X)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", dtype, expected.shape)
    model.transform_into(X, out).flush()
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
    with pytest.raises(ValueError, match="shape"):
        model.transform_into(X, out[1:])


def test_an_output_larger_than_memory_is_refused(fitted):
    model, X = fitted
    with pytest.raises(ValueError, match=r"GB.*transform_into"):
        model.transform(np.broadcast_to(X[0], (10**9, 3, 70)))


def test_named_index_is_kept(rng):
    index = pd.MultiIndex.from_product([[7, 3], range(20)], names=["engine", "t"])
    features = XRocket(200).fit_transform(pd.Series(rng.normal(size=40), index))
    pd.testing.assert_index_equal(features.index, pd.Index([7, 3], name="engine"))
