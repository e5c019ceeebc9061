"""How true, how faithful and how fast the explanations are, and what pruning costs."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import sets
from scipy.stats import gmean
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits
from timing import seconds, show, walks

from sktime_xrocket import Explainer, XRocket, XRocketClassifier

EVENTS = {
    "burst": lambda t: 2.5 * np.sin(2 * np.pi * t / 5),
    "bump": lambda t: 3.5 * np.sin(np.pi * (t + 1) / (len(t) + 1)),
    "square wave": lambda t: 2.0 * np.where(t // 5 % 2, -1, 1),
}


def planted(event, n_channels, channel, n_cases=120, length=200, width=20, seed=0):
    """Return noise with an event at a random time in class 1, labels and the truth."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_cases, n_channels, length)), np.arange(n_cases) % 2
    truth = np.zeros(X.shape, bool)
    for case in np.flatnonzero(y):
        start = rng.integers(length - width)
        X[case, channel, start : start + width] += EVENTS[event](np.arange(width))
        truth[case, channel, start : start + width] = True
    return X, y, truth


def explainer(X, y, **options):
    return Explainer(XRocketClassifier(XRocket(**options)).fit(X, y), X, y)


def planted_figures(views):
    figures = {}
    for event in EVENTS:
        precisions, shares = [], []
        for n_channels, channel in [(1, 0), (3, 0), (3, 1), (3, 2)]:
            X, y, _ = planted(event, n_channels, channel, seed=channel)
            found = explainer(X, y, views=views)
            shares.append(found.importance()["importance"][channel])
            X, y, truth = planted(event, n_channels, channel, 40, seed=9)
            maps = zip(truth[y == 1], found.explain(X[y == 1], 1).values, strict=True)
            precisions += [
                average_precision_score(t.ravel(), m.ravel()) for t, m in maps
            ]
        figures[f"{event}: average precision"] = np.mean(precisions)
        figures[f"{event}: least share of its channel, of 3"] = min(shares)

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 4, 200)), np.arange(120) % 2
    X[y == 1, 2] = 0.8 * X[y == 1, 0] + 0.6 * X[y == 1, 2]
    for method in ("additive", "multiplicative"):
        options = {"views": views, "combination_order": 2, "combination_method": method}
        for label, labels in {"": y, ", shuffled labels": rng.permutation(y)}.items():
            table = explainer(X, labels, **options).importance("channels")
            figures[f"correlated pair, {method}{label}"] = table[
                "importance"
            ].to_dict()[0, 2]
    return figures


def real_figures(data, views, n_explained):
    X, y, X_test, y_test = data.split()
    model = XRocketClassifier(XRocket(views=views)).fit(X, y)
    found, pruned = Explainer(model, X, y), model.prune(X, y)
    some = [
        X_test[i]
        for i in np.random.default_rng(0).permutation(len(X_test))[:n_explained]
    ]
    gain = found.faithfulness(some).loc[0.2]
    gain -= gain["random"]
    calls = (model.predict, found.explain, pruned.predict)
    predict, explain, small = seconds(
        *(partial(call, X_test) for call in calls), budget=0.1
    )
    return {
        "set": data.name,
        "deletion gain / occlusion's": gain["explanation"] / gain["occlusion"],
        "explain / predict": explain / predict,
        "pruned: points lost": 100
        * (model.score(X_test, y_test) - pruned.score(X_test, y_test)),
        "pruned: speed-up": predict / small,
    }


def cost_by_length(views):
    for shape in [
        (1, 1, 100),
        (40, 1, 1000),
        (8, 1, 10_000),
        (4, 1, 100_000),
        (40, 24, 100),
    ]:
        X = walks(max(shape[0], 4), *shape[1:])
        model = XRocketClassifier(XRocket(views=views)).fit(X, np.arange(len(X)) % 2)
        calls = (model.predict, Explainer(model, X).explain)
        predict, explain = seconds(*(partial(call, X[: shape[0]]) for call in calls))
        yield {
            "shape": shape,
            "explain ms": explain * 1e3,
            "explain / predict": explain / predict,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="as for accuracy.py")
    parser.add_argument("--views", default="auto")
    parser.add_argument(
        "--cases", type=int, default=30, help="for each set's deletion test"
    )
    options = parser.parse_args()
    show(pd.Series(planted_figures(options.views), name="value").reset_index(), 2)
    show(pd.DataFrame(cost_by_length(options.views)))
    data_sets = [data for data in sets.load(options.data) if not data.regression]
    table = pd.DataFrame(
        real_figures(d, options.views, options.cases) for d in data_sets
    )
    show(table, 2)
    overall = table.set_index("set").agg(["mean", "median", "min", "max"])
    show(overall.reset_index(), 2)
    print(f"Pruned speed-up, geometric mean: {gmean(table['pruned: speed-up']):.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
