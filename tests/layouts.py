"""The same cases in each accepted layout."""

import numpy as np
import pandas as pd

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor


def frames(X, times=None):
    return [pd.DataFrame(case.T, times).add_prefix("s") for case in X]


def long(X, ids=None, times=None):
    return pd.concat(frames(X, times), keys=range(len(X)) if ids is None else ids)


def nested(X, ids=None, times=None):
    cells = [[pd.Series(row, times) for row in case] for case in X]
    return pd.DataFrame(cells, ids).add_prefix("s")


def waves(n_cases=30, n_channels=2, length=40, seed=0):
    """Return noise with a clear wave in class 1, and labels in no order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_cases) % 2
    X = rng.normal(size=(n_cases, n_channels, length))
    X[:, 0] += 3 * y[:, None] * np.sin(np.arange(length))
    return X, y


def classifier(estimator=None, **options):
    return XRocketClassifier(XRocket(900, **options), estimator)


def regressor(**options):
    return XRocketRegressor(XRocket(900, **options))
