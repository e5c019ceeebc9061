import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sktime_xrocket

pytest.importorskip("aeon")

from aeon.testing.estimator_checking import parametrize_with_checks

from sktime_xrocket.aeon import XRocket, XRocketClassifier, XRocketRegressor


@parametrize_with_checks([XRocket, XRocketClassifier, XRocketRegressor])
def test_aeon_check(check):
    check()


def test_every_collection_type_gives_sktimes_values(motions):
    X, y = motions[:2]
    expected = sktime_xrocket.XRocket().fit_transform(X)
    frames = [pd.DataFrame(case, index=list("abcdef")) for case in X]
    for data in (X, list(X), frames, pd.concat([f.T for f in frames], keys=range(40))):
        model = XRocket()
        assert_array_equal(model.fit_transform(data), expected)
        assert_array_equal(model.transform(data, y), expected)
    assert model.channel_names_ == list("abcdef")
    assert_array_equal(model.select([5, 1]).transform(X), expected.iloc[:, [5, 1]])
    assert_array_equal(
        XRocket().fit_transform(X[:, 0]), XRocket().fit_transform(X[:, :1])
    )


def test_models_give_sktimes_values(motions):
    X, y, X_test, _ = motions
    X = [case[:, : 60 + i] for i, case in enumerate(X)]
    ours, theirs = (
        XRocketClassifier().fit(X, y),
        sktime_xrocket.XRocketClassifier().fit(X, y),
    )
    assert_array_equal(ours.predict_proba(X_test), theirs.predict_proba(X_test))
    assert_array_equal(
        ours.prune(X, y).predict(X_test), theirs.prune(X, y).predict(X_test)
    )
    level = np.array([case.std() for case in X])
    assert_array_equal(
        XRocketRegressor().fit(X, level).predict(X_test),
        sktime_xrocket.XRocketRegressor().fit(X, level).predict(X_test),
    )


@pytest.mark.parametrize("name", ["XRocketClassifier", "XRocketRegressor"])
def test_groups_weights_and_unfamiliar_are_the_sktime_ones(rng, name):
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 2, 30)) * (1 + y[:, None, None])
    y = y + rng.random(40) if name == "XRocketRegressor" else y
    options = {"groups": np.arange(40) // 8, "sample_weight": np.arange(40) % 3}
    ours, theirs = (
        getattr(module, name)(module.XRocket(500)).fit(X, y, **options)
        for module in (sktime_xrocket, sktime_xrocket.aeon)
    )
    assert ours.estimator_ == theirs.estimator_
    assert ours.unfamiliar(3 * X).equals(theirs.unfamiliar(3 * X))
