"""Time and peak memory of large jobs, each in its own process, and Dask's scaling."""

import argparse
import time

import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from timing import run_alone, show

from sktime_xrocket import XRocket, XRocketClassifier, distributed

SETUP = """
import time
import numpy as np
from sktime_xrocket import XRocket, XRocketClassifier
X = np.random.default_rng(0).standard_normal(({}, 1, {}), dtype=np.float32)
y = np.arange(len(X)) % 3
X *= (1 + y / 4).astype(np.float32)[:, None, None]
started = time.perf_counter()
"""
TRAIN = """
model = XRocketClassifier(XRocket({})).fit(X, y)
seconds = time.perf_counter() - started
assert model.score(X, y) > 0.6
print(seconds)
"""
TRANSFORM = """
XRocket(views={!r}).fit_transform(X)
print(time.perf_counter() - started)
"""

JOBS = {
    "transform 1 x 20,000,000 points": SETUP.format(1, 20_000_000)
    + TRANSFORM.format("auto"),
    "the same, all views": SETUP.format(1, 20_000_000) + TRANSFORM.format("all"),
    "fit 200,000 cases x 100 points, 2,000 features": SETUP.format(200_000, 100)
    + TRAIN.format(2000),
    **{
        f"fit {n_cases:,} x 128, {label}": SETUP.format(n_cases, 128)
        + TRAIN.format(option)
        for n_cases, label, option in [
            (22_500, "default", ""),
            (45_000, "default", ""),
            (90_000, "default", ""),
            (45_000, "all views", "views='all'"),
            (53_000, "50,000 features", "50_000"),
        ]
    },
}
MILLION = {
    "fit 1,000,000 x 100, 10,000 features": SETUP.format(10**6, 100)
    + TRAIN.format(10_000)
}


def on_workers(n_workers):
    """Return the seconds to fit and to predict on a local cluster."""
    X = da.random.default_rng(0).standard_normal(
        (200_000, 1, 500), chunks=(12_500, -1, -1), dtype=np.float32
    )
    y = np.arange(len(X)) % 3
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
    }
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
        model = XRocketClassifier(XRocket(2000))
        # Lets each worker import the package and load the compiled loops.
        distributed.fit(model, X[:4000].rechunk({0: 500}), y[:4000])
        X = X.persist()
        X.sum().compute()
        started = time.perf_counter()
        distributed.fit(model, X, y)
        fitted = time.perf_counter()
        distributed.predict(model, X).compute()
        return {
            "workers": n_workers,
            "fit s": fitted - started,
            "predict s": time.perf_counter() - fitted,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--million", action="store_true", help="run only the largest fit"
    )
    million = parser.parse_args().million
    rows = []
    for name, script in (MILLION if million else JOBS).items():
        seconds, peak = run_alone(script)
        rows.append({"job": name, "seconds": float(seconds), "peak GB": peak / 1e9})
    show(pd.DataFrame(rows), digits=2)
    if not million:
        turns = pd.DataFrame(map(on_workers, (1, 2, 1, 2)))
        show(turns.groupby("workers", as_index=False).min())


if __name__ == "__main__":
    main()
