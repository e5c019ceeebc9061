"""Check XRocket against feature values from the article's own encoder."""

import sys

import numpy as np
import pandas as pd

from sktime_xrocket import XRocket


def worst_difference(data, prefix):
    """Return the largest difference in time points, and the share of equal values."""
    X = data[prefix + "X"]
    model = XRocket.article(feature_cap=10_000)
    table = model.fit(data[prefix + "X_fit"]).feature_map_
    ours = [table.dilation, table.kernel, table.channels.str[0]]
    ours = pd.MultiIndex.from_arrays([*ours, table["quantile"].round(5)])
    theirs = [data[prefix + key] for key in ("dilation", "kernel", "channel")]
    theirs = pd.MultiIndex.from_arrays([*theirs, data[prefix + "quantile"].round(5)])
    assert set(ours) == set(theirs)
    values = model.transform(X).to_numpy()[:, ours.get_indexer(theirs)]
    points = np.rint(np.abs(values - data[prefix + "values"]) * X.shape[2])
    return int(points.max()), (points == 0).mean()


if __name__ == "__main__":
    with np.load(sys.argv[1]) as data:
        results = {p: worst_difference(data, p) for p in ("uni_", "multi_")}
    for prefix, (worst, equal) in results.items():
        print(f"{prefix}: {equal:.2%} equal, at most {worst} time point(s) apart")
    sys.exit(any(worst > 1 for worst, _ in results.values()))
