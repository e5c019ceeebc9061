"""The definition of a feature, slow and obvious, in float64.

It imports nothing from the package, and reads only the public feature table.
"""

from functools import cache, partial, reduce
from itertools import combinations

import numpy as np

KERNELS = [
    tuple(2 if j in heavy else -1 for j in range(9))
    for heavy in combinations(range(9), 3)
]


def read(series, times, outside):
    inside = (times >= 0) & (times < len(series))
    return np.where(inside, series[np.clip(times, 0, len(series) - 1)], outside)


def view(z, name, dilation, outside=0.0):
    """With ``outside`` NaN, a value that reads beyond the case is NaN."""
    if name == "raw":
        return z
    if name == "slope":
        return np.diff(z, prepend=z[0] + outside)
    slope = view(z, "slope", dilation, outside)
    base = {"smooth": z, "envelope": np.abs(slope), "trend": slope}[name]
    width = dilation + 1
    window = np.arange(width) - width // 2
    return read(base, np.arange(len(z))[:, None] + window, outside).sum(axis=1) / width


def cleaned(case):
    """Cut off the padding, and interpolate gaps."""
    case = np.array(case, dtype=float)
    known = np.flatnonzero(~np.isnan(case).all(axis=0))
    case = case[:, : known[-1] + 1] if len(known) else case
    for series in case:
        if len(known := np.flatnonzero(~np.isnan(series))):
            series[:] = np.interp(np.arange(len(series)), known, series[known])
    return case


def tapped(model, case, label, name, dilation, padding):
    """Return (9, time): what each tap reads in one view of one channel."""
    outside = {"zero": 0.0, "none": np.nan}[padding]
    c = model.channel_names_.index(label)
    z = (case[c].astype(float) - model.channel_center_[c]) / model.channel_scale_[c]
    times = np.arange(len(z)) + np.arange(-4, 5)[:, None] * dilation
    seen = read(view(z, name, dilation, outside), times, outside)
    return seen * np.nan if np.isnan(z).all() else seen


def activation(model, case, row):
    """Return a(t) for one row of ``feature_map_`` on one case (channels, time)."""
    return mixed(partial(tapped, model, case), row)


def mixed(taps_of, row):
    pattern = np.array(row.pattern)
    parts = []
    for label, sign in zip(row.channels, row.signs, strict=True):
        seen = taps_of(label, row.view, row.dilation, row.padding)
        parts.append(sign * np.dot(pattern[pattern != 0], seen[pattern != 0]))
    return reduce(np.multiply if row.method == "multiplicative" else np.add, parts)


def pooled(a, row):
    """Return the activations that a row pools."""
    middles = (np.arange(len(a)) + 0.5) / len(a)
    return a[(row.start <= middles) & (middles < row.stop) & ~np.isnan(a)]


def feature(a, row):
    """Return a row's value, given its activation."""
    return value(pooled(a, row), row)


def value(a, row, slack=0.0):
    if len(a) == 0:
        return row.neutral
    if row.kind == "mean":
        mean = a.mean() - slack * (1 + np.abs(a).max()) / 10
        return np.clip(mean, -np.finfo("f4").max, np.finfo("f4").max)
    return np.count_nonzero(a > row.threshold + slack) / len(a)


def features(model, cases, slacks=(0.0,)):
    """Return every column, with each threshold moved by each of ``slacks``."""
    rows = list(model.feature_map_.itertuples())
    result = np.empty((len(slacks), len(cases), len(rows)), dtype=np.float32)
    for i, case in enumerate(map(cleaned, cases)):
        cell, taps_of = None, cache(partial(tapped, model, case))
        for j, row in enumerate(rows):
            key = (row.view, row.dilation, row.channels, row.signs, row.pattern)
            if cell != (cell := (*key, row.start, row.stop)):
                a = pooled(mixed(taps_of, row), row)
            result[:, i, j] = [value(a, row, slack) for slack in slacks]
    return result


def assert_true_names(model, cases, values):
    """Only activations within float32 rounding of a threshold may count either way."""
    low, high = features(model, cases, (2e-5, -2e-5))
    assert (np.asarray(values) >= low).all()
    assert (np.asarray(values) <= high).all()


def assert_exact(model, cases, values):
    """Shares must be exact, and means right up to rounding."""
    low, exact, high = features(model, cases, (2e-5, 0, -2e-5))
    values, means = np.asarray(values), (model.feature_map_.kind == "mean").to_numpy()
    np.testing.assert_array_equal(values[:, ~means], exact[:, ~means])
    assert ((low <= values) & (values <= high))[:, means].all()
