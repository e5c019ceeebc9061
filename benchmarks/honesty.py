"""The default head on overlapping windows, new people and broken sensors."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import recorded
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from timing import seconds, show, walks

from sktime_xrocket import XRocketClassifier, XRocketRegressor

N_SEEDS = 5


def noise():
    """Return the confidence on new noise, after training on runs of labelled noise."""
    rows = []
    for seed in range(N_SEEDS):
        rng = np.random.default_rng(seed)
        signal, y = rng.normal(size=(1, 40_100)), np.arange(400) // 20 % 2
        windows = sliding_window_view(signal, 100, axis=1).transpose(1, 0, 2)
        shuffled = rng.permutation(400)
        inputs = {
            "independent": (windows[::100][:400], y),
            "half overlap": (windows[::50][:400], y),
            "the same, shuffled": (windows[::50][shuffled], y[shuffled]),
            "a stride of a tenth, shuffled": (windows[::10][shuffled], y[shuffled]),
            "each case four times": (windows[::100][shuffled // 4], y[shuffled]),
        }
        new = rng.normal(size=(300, 1, 100))
        for name, data in inputs.items():
            sure = XRocketClassifier().fit(*data).predict_proba(new).max(axis=1).mean()
            rows.append({"noise": name, "confidence": sure})
    table = pd.DataFrame(rows).groupby("noise", sort=False).confidence
    return table.agg(["mean", "max"]).reset_index()


def sliding():
    """Return R² one step ahead on AR(1) series, beside that of ridge on the lags."""
    rows = []
    for memory, n_cases, length in [
        (0.9, 300, 12),
        (0.9, 1000, 24),
        (0.9, 2000, 100),
        (0.9, 6000, 50),
        (0.5, 300, 48),
        (-0.7, 1000, 64),
    ]:
        for seed in range(N_SEEDS):
            shocks = np.random.default_rng(seed).normal(
                size=n_cases + 2 * length + 2000
            )
            windows = sliding_window_view(
                lfilter([1], [1, -memory], shocks), length + 1
            )
            train, test = windows[:n_cases], windows[n_cases + length :]
            models = {
                "XRocket": XRocketRegressor(),
                "ridge": RidgeCV(np.logspace(-2, 4, 7)),
            }
            row = {"series": f"{memory}, {n_cases} x {length}"}
            for name, model in models.items():
                model.fit(train[:, :-1], train[:, -1])
                row[name] = model.score(test[:, :-1], test[:, -1])
            rows.append(row | {"gain": row["XRocket"] - row["ridge"]})
    table = pd.DataFrame(rows).groupby("series", sort=False)
    return table.mean().assign(worst=table.gain.min()).reset_index()


def faults(X, X_test):
    """Yield test cases in each of which one channel is broken, and that channel."""
    cases = np.arange(len(X_test))
    channels = cases % X.shape[1]
    own = X_test[cases, channels]
    white = np.random.default_rng(0).normal(size=own.shape)
    level, size = (f(X, axis=(0, 2))[channels, None] for f in (np.mean, np.std))
    for name, values in {
        "stuck": own[:, :1],
        "silent": 0,
        "x 1000": own * 1000,
        "/ 1000": own / 1000,
        "x 9.81": own * 9.81,
        "noise": level + size * white,
    }.items():
        broken = X_test.copy()
        broken[cases, channels] = values
        yield name, broken, channels


def held_out(data, with_groups):
    """Yield rows for the sound and the broken cases of new people or machines."""
    for fold in range(recorded.N_FOLDS):
        X, y, X_test, y_test = data.split(fold)
        groups = data.groups[~np.isin(data.groups, data.held_out(fold))]
        model = XRocketClassifier().fit(X, y, groups if with_groups else None)
        for name, cases, channels in [("sound", X_test, None), *faults(X, X_test)]:
            scores = model.unfamiliar(cases).to_numpy()
            named = True if channels is None else scores.argmax(axis=1) == channels
            yield {
                "set": data.name,
                "groups": with_groups,
                "cases": name,
                "flagged": 100 * np.mean((scores.max(axis=1) > 1) & named),
                "accuracy": 100 * model.score(cases, y_test),
                "confidence": 100 * model.predict_proba(cases).max(axis=1).mean(),
            }


def many_windows(folder):
    """Yield the time, accuracy and confidence on hapt's windows at a stride of 4."""
    data = recorded.hapt(folder, stride=4)
    for fold in range(recorded.N_FOLDS):
        X, y, X_test, y_test = data.split(fold)
        started = time.perf_counter()
        model = XRocketClassifier().fit(X, y)
        yield {
            "windows": len(X),
            "seconds": time.perf_counter() - started,
            "accuracy": 100 * model.score(X_test, y_test),
            "confidence": 100 * model.predict_proba(X_test).max(axis=1).mean(),
        }


def cost():
    """Return what the flattening adds to a model and to its predictions."""
    rows = []
    for shape in [(500, 1, 24), (500, 1, 500), (500, 6, 128), (500, 24, 50)]:
        X = walks(*shape)
        model = XRocketClassifier().fit(X, np.arange(len(X)) % 4)
        plain = XRocketClassifier().fit(X, np.arange(len(X)) % 4)
        del plain.familiarity_
        row = {"shape": shape, "MB": model.familiarity_.known.nbytes / 1e6}
        for name, cases in {"time, one case": X[:1], "time, all": X}.items():
            calls = (lambda m=m, x=cases: m.predict_proba(x) for m in (model, plain))
            row[name] = np.divide(*seconds(*calls, most=200))
        rows.append(row)
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder of recordings")
    folder = parser.parse_args().recordings
    show(cost(), digits=2)
    sets = [recorded.hapt(folder), recorded.skab(folder), recorded.cwru(folder)]
    rows = [
        r for data in sets for given in (True, False) for r in held_out(data, given)
    ]
    table = pd.DataFrame(rows).groupby(["set", "groups", "cases"], sort=False)
    show(table.mean().reset_index())
    show(pd.DataFrame(many_windows(folder)))
    show(noise(), digits=2)
    show(sliding(), digits=3)


if __name__ == "__main__":
    main()
