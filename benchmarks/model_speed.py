"""The classifier beside aeon's, with n_jobs=1 and BLAS as installed."""

from functools import partial

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import (
    MiniRocketClassifier,
    MultiRocketHydraClassifier,
)
from speed import minirockets
from timing import seconds, show, summarize, walks

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor

SHAPES = [
    (50, 1, 24),
    (50, 1, 500),
    (100, 6, 100),
    (200, 1, 150),
    (500, 1, 50),
    (500, 1, 500),
]
SHAPES += [(1000, 1, 80), (1000, 3, 200), (2000, 1, 30), (2000, 1, 300)]


def fit_and_predict(ours, peer, shape):
    y = np.arange(shape[0]) % 4
    X, X_test = (walks(*shape, seed) * (1 + y / 10)[:, None, None] for seed in (0, 1))
    mine, theirs = seconds(
        *(lambda m=m: m.fit(X, y).predict(X_test) for m in (ours, peer))
    )
    return {
        "shape": shape,
        "ms": mine * 1e3,
        "peer ms": theirs * 1e3,
        "ratio": theirs / mine,
    }


def against_transform(call, X):
    """Return a call's speed against the fastest default MiniRocket's transform."""
    peers = minirockets(X.shape[1], 10_000).values()
    calls = [partial(peer.fit(X).transform, X) for peer in peers]
    mine, *theirs = seconds(partial(call, X), *calls, most=50)
    return min(theirs) / mine


def main():
    for label, ours, peer, shapes in [
        ("MiniRocket", XRocketClassifier(), MiniRocketClassifier(), SHAPES),
        (
            "MultiRocket+Hydra",
            XRocketClassifier(XRocket(views="all")),
            MultiRocketHydraClassifier(),
            SHAPES[:7],
        ),
    ]:
        table = pd.DataFrame(fit_and_predict(ours, peer, shape) for shape in shapes)
        show(table)
        summarize(f"Fit and predict against {label}", table.ratio)
    small_calls()


def small_calls():
    rows = []
    for shape in [
        (200, 1, 24),
        (200, 1, 150),
        (50, 1, 1000),
        (100, 6, 100),
        (200, 12, 25),
    ]:
        X = walks(*shape)
        predict = XRocketRegressor().fit(X, X[:, 0, -1]).predict
        views = XRocket(views="all").fit(X).transform
        rows.append(
            {"shape": shape}
            | {
                "transform one case": against_transform(
                    XRocket().fit(X).transform, X[:1]
                )
            }
            | {"predict one case": against_transform(predict, X[:1])}
            | {"transform, all views": against_transform(views, X)}
            | {"one case, all views": against_transform(views, X[:1])}
        )
    print("\nSpeed against MiniRocket's transform of the same cases")
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
