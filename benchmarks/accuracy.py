"""Accuracy and time of XRocket beside MiniRocket, on one thread.

Writes accuracy.csv, accuracy.png and accuracy_time.png, and prints a summary.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sets
from aeon.classification import convolution_based as peers
from aeon.regression.convolution_based import MiniRocketRegressor
from matplotlib import pyplot
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sktime.transformations.rocket import MiniRocketMultivariateVariable
from threadpoolctl import threadpool_limits
from timing import show, summarize
from tqdm import tqdm

from sktime_xrocket import XRocket, XRocketClassifier, XRocketRegressor

ALL_VIEWS = "XRocket, all views"
PADDED = "XRocket, raw view with padding"
SIGNED = "XRocket, signed pairs"


class VariableMiniRocket:
    """sktime's MiniRocket for unequal lengths, with the usual head."""

    def __init__(self, seed):
        self.rocket = MiniRocketMultivariateVariable(
            pad_value_short_series=0.0, random_state=seed
        )
        self.head = make_pipeline(
            FunctionTransformer(np.asarray),
            StandardScaler(with_mean=False),
            RidgeClassifierCV(np.logspace(-3, 3, 10)),
        )

    def fit(self, X, y):
        self.head.fit(self.rocket.fit_transform([pd.DataFrame(x.T) for x in X]), y)
        return self

    def predict(self, X):
        return self.head.predict(self.rocket.transform([pd.DataFrame(x.T) for x in X]))


def models(data, seed, larger_peers):
    ours = XRocketRegressor if data.regression else XRocketClassifier
    found = {"XRocket": ours(), ALL_VIEWS: ours(XRocket(views="all"))}
    found[PADDED] = ours(XRocket(views="raw", padding="zero", levels=False))
    if data.kind == "multivariate":
        pairs = {"combination_order": 2, "combination_method": "signed"}
        found[SIGNED] = ours(XRocket(views="all", **pairs))
    if data.regression:
        return found | {"MiniRocket": MiniRocketRegressor(random_state=seed)}
    if isinstance(data.X, list):
        return found | {"MiniRocket": VariableMiniRocket(seed)}
    found["MiniRocket"] = peers.MiniRocketClassifier(random_state=seed)
    if larger_peers and data.kind == "univariate":
        found["MultiRocket"] = peers.MultiRocketClassifier(random_state=seed)
        found["MultiRocket+Hydra"] = peers.MultiRocketHydraClassifier(random_state=seed)
    return found


def evaluate(data, resample, larger_peers=False):
    """Yield one row for each model."""
    X, y, X_test, y_test = data.split(resample)
    for name, model in models(data, resample, larger_peers).items():
        started = time.perf_counter()
        predictions = model.fit(X, y).predict(X_test)
        row = {"set": data.name, "kind": data.kind, "resample": resample, "model": name}
        row["seconds"] = time.perf_counter() - started
        if data.regression:
            row["rmse"] = np.sqrt(np.mean((predictions - y_test) ** 2))
        else:
            row["accuracy"] = 100 * np.mean(predictions == y_test)
            if name.startswith("XRocket"):
                row["confidence"] = 100 * model.predict_proba(X_test).max(axis=1).mean()
        yield row


def run(data_sets, resamples=1, larger_peers=False):
    """Return the results. The larger peers run on the default split only."""
    rows = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        # Compile everything before the clock starts.
        for kind in {(d.kind, type(d.X)) for d in data_sets}:
            alike = [d for d in data_sets if (d.kind, type(d.X)) == kind]
            list(
                evaluate(
                    min(alike, key=lambda d: len(d.y) * d.X[0].size), 0, larger_peers
                )
            )
        jobs = [
            (data, r) for data in data_sets for r in range(data.n_splits(resamples))
        ]
        for data, resample in tqdm(jobs, unit="split"):
            rows += evaluate(data, resample, larger_peers and resample == 0)
    return pd.DataFrame(rows).reindex(
        columns=[
            "set",
            "kind",
            "resample",
            "model",
            "seconds",
            "accuracy",
            "confidence",
            "rmse",
        ]
    )


def summary(results):
    """Return mean accuracies, and the paired gain on MiniRocket with its error."""
    rows = []
    for kind, part in results[results.kind != "regression"].groupby("kind"):
        by_set = part.pivot_table("accuracy", "set", "model")
        for model in by_set.columns.intersection(
            ["MiniRocket", PADDED, "XRocket", ALL_VIEWS, SIGNED]
        ):
            gain = by_set[model] - by_set["MiniRocket"]
            rows.append(
                {"sets": f"{len(by_set)} {kind}", "model": model}
                | {
                    "accuracy": by_set[model].mean(),
                    "gain": gain.mean(),
                    "error": gain.sem(),
                    "gain on padded": (by_set[model] - by_set[PADDED]).mean(),
                    "its error": (by_set[model] - by_set[PADDED]).sem(),
                    "seconds": part[part.model == model].seconds.sum(),
                }
                | {"confidence": part[part.model == model].confidence.mean()}
            )
    return pd.DataFrame(rows)


def scatter(results):
    by_set = results.pivot_table("accuracy", ["kind", "set"], "model")
    figure, axes = pyplot.subplots(1, 2, figsize=(8.4, 4.2), layout="constrained")
    for ax, model in zip(axes, ("XRocket", ALL_VIEWS), strict=True):
        ax.axline((100, 100), slope=1, color="grey", linewidth=0.8)
        for kind, part in by_set.groupby("kind"):
            ax.scatter(part["MiniRocket"], part[model], s=16, label=kind)
        ax.set(xlabel="MiniRocket accuracy (%)", ylabel=f"{model} (%)", aspect=1)
    axes[0].legend(frameon=False)
    return figure


def against_time(results):
    """Plot mean accuracy against total time, on the splits that every model ran."""
    table = (
        results[~results.model.isin([PADDED, SIGNED])]
        .pivot(
            index=["set", "resample"], columns="model", values=["accuracy", "seconds"]
        )
        .dropna()
    )
    figure, ax = pyplot.subplots(figsize=(6, 3.8), layout="constrained")
    for model in table["seconds"]:
        point = table["seconds"][model].sum(), table["accuracy"][model].mean()
        ax.scatter(*point, color="#c4402f" if model.startswith("XRocket") else "grey")
        ax.annotate(model, point, (0, 7), textcoords="offset points", ha="center")
        print(f"{model}: {point[1]:.2f}% in {point[0]:.0f} s on {len(table)} splits")
    ax.set(
        xscale="log",
        xlabel="fit and predict, seconds in all",
        ylabel="mean accuracy (%)",
    )
    ax.margins(0.2)
    if "MultiRocket+Hydra" in table["seconds"]:
        ratios = table["seconds"]["MultiRocket+Hydra"] / table["seconds"][ALL_VIEWS]
        summarize("All views against MultiRocket+Hydra", ratios)
    return figure


def against_published(results, index):
    published = pd.read_csv(index, index_col="name")[
        ["MiniRocket", "MultiRocket+Hydra", "HIVE-COTE 2"]
    ].dropna()
    ours = results[results["resample"] == 0].pivot(
        index="set", columns="model", values="accuracy"
    )
    table = (
        (100 * published)
        .add_suffix(", published")
        .join(ours[["XRocket", ALL_VIEWS]], how="inner")
    )
    print(
        f"Default splits of {len(table)} sets:\n{table.mean().round(2).to_string()}\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="*",
        help="folders of .npz files or of recordings, or archive names",
    )
    parser.add_argument("--resamples", type=int, default=1)
    parser.add_argument(
        "--larger-peers", action="store_true", help="add MultiRocket and Hydra"
    )
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    results = run(sets.load(options.data), options.resamples, options.larger_peers)
    options.out.mkdir(parents=True, exist_ok=True)
    results.to_csv(options.out / "accuracy.csv", index=False, float_format="%.5g")
    if results.rmse.notna().any():
        show(results.pivot_table("rmse", "set", "model").reset_index(), digits=4)
    if results.accuracy.notna().any():
        show(summary(results), digits=2)
        by_recording = results[results.kind == "recorded"]
        show(by_recording.pivot_table("accuracy", "set", "model").reset_index())
        scatter(results).savefig(options.out / "accuracy.png", dpi=130)
        against_time(results).savefig(options.out / "accuracy_time.png", dpi=130)
    for index in (Path(source, "index.csv") for source in options.data):
        if index.exists():
            against_published(results, index)


if __name__ == "__main__":
    main()
