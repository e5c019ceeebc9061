"""The default on data as sensors give it, beside the raw view with zero padding."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import recorded
import sets
from threadpoolctl import threadpool_limits
from timing import show

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor

OPTIONS = {
    "default": {},
    "padded": {"views": "raw", "padding": "zero", "levels": False},
}
SPIKED = [
    "ArrowHead",
    "BasicMotions",
    "ECG200",
    "GunPoint",
    "OSULeaf",
    "SwedishLeaf",
    "Tecator",
]
GAPPY = ["ArticularyWordRecognition", "BasicMotions", "ERing", "Libras", "NATOPS"]


def lengths(folder, options):
    """Train on hapt's windows of 128 points, and test on new people's longer ones."""
    data = {length: recorded.hapt(folder, length) for length in (128, 256, 512)}
    scores = np.zeros(len(data))
    for fold in range(recorded.N_FOLDS):
        model = XRocketClassifier(XRocket(**options)).fit(*data[128].split(fold)[:2])
        scores += [model.score(*own.split(fold)[2:]) for own in data.values()]
    return {
        f"hapt, {n} points": s / recorded.N_FOLDS
        for n, s in zip(data, scores, strict=True)
    }


def bursts(options, length=8000, width=20):
    """Find a burst of three standard deviations in noise, from 100 training cases."""
    rng = np.random.default_rng(0)
    events = {
        "a tone": lambda noise: noise + 3 * np.sin(np.arange(width) * 2 * np.pi / 5),
        "louder noise": lambda noise: 3 * noise,
    }

    def cases(n_cases, event):
        X, y = rng.normal(size=(n_cases, 1, length)), np.arange(n_cases) % 2
        for case in np.flatnonzero(y):
            where = (case, 0, rng.integers(length - width) + np.arange(width))
            X[where] = event(X[where])
        return X, y

    model = XRocketClassifier(XRocket(**options))
    return {
        f"burst of {name}": np.mean(
            [model.fit(*cases(100, event)).score(*cases(200, event)) for _ in range(3)]
        )
        for name, event in events.items()
    }


def spikes(folder, options):
    """Add 100 standard deviations to one point of each test case."""
    rows = []
    for data in sets.load([Path(folder, f"{name}.npz") for name in SPIKED]):
        X, y, X_test, y_test = data.split()
        kind = XRocketRegressor if data.regression else XRocketClassifier
        model, spiked = kind(XRocket(**options)).fit(X, y), X_test.copy()
        times = np.random.default_rng(0).integers(0, X.shape[2], len(X_test))
        spiked[np.arange(len(X_test)), 0, times] += 100 * X[:, 0].std()
        name = "Tecator R²" if data.regression else "six sets"
        rows.append(
            {
                f"{name}, clean": model.score(X_test, y_test),
                f"{name}, one spike": model.score(spiked, y_test),
            }
        )
    return pd.DataFrame(rows).mean().to_dict()


def gaps(folder, options):
    """Remove values from the test cases of multivariate sets."""
    rows = []
    for data in sets.load([Path(folder, f"{name}.npz") for name in GAPPY]):
        X, y, X_test, y_test = data.split()
        model = XRocketClassifier(XRocket(missing="fill", **options)).fit(X, y)
        rng, (n_cases, n_channels, _) = np.random.default_rng(0), X_test.shape
        lost = {
            "five sets, clean": np.zeros(X_test.shape, bool),
            "five sets, a tenth missing": rng.random(X_test.shape) < 0.1,
            "five sets, a dead channel": np.arange(n_channels)[:, None]
            == rng.integers(0, n_channels, (n_cases, 1, 1)),
        }
        rows.append(
            {
                name: model.score(np.where(mask, np.nan, X_test), y_test)
                for name, mask in lost.items()
            }
        )
    return pd.DataFrame(rows).mean().to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the sets, with recordings/ among them")
    folder = parser.parse_args().data
    table = {
        name: lengths(folder / "recordings", options)
        | bursts(options)
        | spikes(folder, options)
        | gaps(folder, options)
        for name, options in OPTIONS.items()
    }
    show((100 * pd.DataFrame(table)).reset_index())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
