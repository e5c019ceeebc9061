"""The definition of a feature, slow and obvious, in float64.

It imports nothing from the package, and reads only the public feature table.
"""

from itertools import combinations

import numpy as np

KERNELS = [
    tuple(2 if j in heavy else -1 for j in range(9))
    for heavy in combinations(range(9), 3)
]


def read(series, times):
    inside = (times >= 0) & (times < len(series))
    return np.where(inside, series[np.clip(times, 0, len(series) - 1)], 0.0)


def view(z, name, dilation):
    if name == "raw":
        return z
    if name == "slope":
        return np.diff(z, prepend=z[0])
    slope = view(z, "slope", dilation)
    base = {"smooth": z, "envelope": np.abs(slope), "trend": slope}[name]
    width = dilation + 1
    window = np.arange(width) - width // 2
    return read(base, np.arange(len(z))[:, None] + window).sum(axis=1) / width


def activation(model, case, row):
    """Return a(t) for one row of ``feature_map_`` on one case (channels, time)."""
    times = np.arange(case.shape[1]) + (np.arange(9)[:, None] - 4) * row.dilation
    parts = []
    for label in row.channels:
        c = model.channel_names_.index(label)
        z = (case[c].astype(float) - model.channel_center_[c]) / model.channel_scale_[c]
        parts.append(np.dot(row.pattern, read(view(z, row.view, row.dilation), times)))
    multiply = model.combination_method == "multiplicative"
    return np.prod(parts, axis=0) if multiply else np.sum(parts, axis=0)


def features(model, cases, slack=0.0):
    """Return every column, with each threshold moved by ``slack``."""
    rows = list(model.feature_map_.itertuples())
    result = np.empty((len(cases), len(rows)), dtype=np.float32)
    for i, case in enumerate(cases):
        cell = None
        for j, row in enumerate(rows):
            if cell != (cell := (row.view, row.dilation, row.channels, row.pattern)):
                a = activation(model, case, row)
            result[i, j] = np.count_nonzero(a > row.threshold + slack) / len(a)
    return result


def assert_true_names(model, cases, values):
    """Only activations within float32 rounding of a threshold may count either way."""
    assert (np.asarray(values) >= features(model, cases, slack=2e-5)).all()
    assert (np.asarray(values) <= features(model, cases, slack=-2e-5)).all()
