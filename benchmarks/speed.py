"""XRocket beside the fastest MiniRocket, through the public ``fit`` and ``transform``.

One thread each, and MiniRocket is asked for as many features as XRocket makes.
``--seed N`` draws other shapes in place of the fixed ones.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
from aeon.transformations.collection.convolution_based import MiniRocket as AeonRocket
from sktime.transformations import rocket
from threadpoolctl import threadpool_limits
from timing import seconds, show, summarize, walks

from sktime_xrocket import XRocket

ONE = [(1, length) for length in (20, 50, 150, 500, 2000, 20_000)]
SEVERAL = [(2, 45), (2, 640), (3, 200), (6, 100), (6, 500), (9, 144), (12, 25)]
SEVERAL += [(24, 51), (24, 1000)]

FIRST_RESULT = """
import numpy as np
from {} as Rocket
Rocket().fit_transform(np.random.default_rng(0).normal(size=(20, 1, 100)))
"""


def minirockets(n_channels, n_features):
    numba = rocket.MiniRocket if n_channels == 1 else rocket.MiniRocketMultivariate
    return {
        "sktime": numba(num_kernels=n_features),
        "Cython": rocket.MiniRocketMultivariateCython(num_kernels=n_features),
        "aeon": AeonRocket(n_kernels=n_features),
    }


def compare(n_channels, length):
    n_cases = int(np.clip(40_000 // length, 4, 500))
    X = walks(n_cases, n_channels, length)
    ours = XRocket(backend="numba").fit(X)
    n_features = len(ours.feature_map_)
    peers = minirockets(n_channels, n_features)
    fits = [partial(peer.fit, X) for peer in peers.values()]
    fit, *peer_fit = seconds(lambda: ours.fit(X).feature_map_, *fits, budget=0.2)
    models = [ours, *peers.values()]
    run, *peer_run = seconds(*(partial(model.transform, X) for model in models))
    return {
        "cases x channels x length": f"{n_cases} x {n_channels} x {length}",
        "features": n_features,
        "µs a case": run / n_cases * 1e6,
        "MiniRocket µs": min(peer_run) / n_cases * 1e6,
        "fastest": list(peers)[np.argmin(peer_run)],
        "transform ratio": min(peer_run) / run,
        "fit ms": fit * 1e3,
        "fit ratio": min(peer_fit) / fit,
    }


def threads():
    for shape in [(2000, 1, 300), (500, 6, 200), (1, 1, 1_000_000)]:
        X = walks(*shape)
        one, two = (XRocket(n_jobs=n, backend="numba").fit(X) for n in (1, 2))
        assert one.transform(X).equals(two.transform(X))
        times = seconds(partial(one.transform, X), partial(two.transform, X), budget=2)
        print(f"Two threads on {shape}: {times[0] / times[1]:.2f}x, identical output")


def first_result(source):
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        command = [sys.executable, "-c", FIRST_RESULT.format(source)]
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int)
    seed = parser.parse_args().seed
    groups = {"one channel": ONE, "several channels": SEVERAL}
    if seed is not None:
        rng = np.random.default_rng(seed)

        def draw(low, high):
            return round(np.exp(rng.uniform(np.log(low), np.log(high))))

        groups["one channel"] = [(1, draw(20, 20_000)) for _ in range(8)]
        groups["several channels"] = [(draw(2, 24), draw(20, 2000)) for _ in range(12)]
    for label, shapes in groups.items():
        with threadpool_limits(1):
            table = pd.DataFrame([compare(*shape) for shape in sorted(shapes)])
        show(table)
        summarize(f"transform, {label}", table["transform ratio"])
        summarize(f"fit, {label}", table["fit ratio"])
        print()
    if seed is None:
        threads()
        ours = first_result("sktime_xrocket import XRocket")
        peer = first_result("sktime.transformations.rocket import MiniRocket")
        print(f"First result, empty cache: {ours:.1f} s, sktime's {peer:.1f} s")


if __name__ == "__main__":
    main()
