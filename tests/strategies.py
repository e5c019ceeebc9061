"""Random options and panels for the property tests."""

from math import comb

import numpy as np
from hypothesis import strategies as st

from sktime_xrocket import XRocket

VIEWS = ["raw", "slope", "smooth", "envelope", "trend"]


@st.composite
def fitted_models(draw, integers=False, longest=150, most_cases=11):
    """Return a fitted XRocket, perhaps pruned, and cases that it has not seen."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_channels = draw(st.sampled_from([1, 2, 3]))
    order = draw(st.sampled_from([1, 2, 3]))
    views = tuple(
        draw(st.sets(st.sampled_from(VIEWS), min_size=1, max_size=2).map(sorted))
    )
    method = draw(st.sampled_from(["additive", "signed", "multiplicative"]))
    signs = 2 if method == "signed" else 1
    cells = (
        84 * len(views) * sum(comb(n_channels, k + 1) * signs**k for k in range(order))
    )
    missing = draw(st.sampled_from(["raise", "fill"]))

    def cases(lengths):
        found = signals(lengths)
        if missing == "fill":
            found = [case.astype(float) for case in found]
            for case in found:
                # The last point stays, or else the case would be a shorter one.
                case[:, :-1][rng.random(case[:, 1:].shape) < 0.1 * (not integers)] = (
                    np.nan
                )
                case[rng.random(n_channels) < 0.2] = np.nan
        return found

    def signals(lengths):
        shapes = [(n_channels, length) for length in lengths]
        if integers:
            return [rng.integers(-1, 2, shape).cumsum(axis=1) // 2 for shape in shapes]
        return [rng.normal(size=shape).cumsum(axis=1) * 3 + 7 for shape in shapes]

    model = XRocket(
        feature_cap=draw(st.integers(cells, cells + 1500)),
        max_kernel_span=draw(st.none() | st.integers(1, 400)),
        combination_order=order,
        combination_method=method,
        thresholds=draw(st.sampled_from(["weighted", "uniform"])),
        views=draw(st.sampled_from([views, "auto"])),
        standardize=draw(st.booleans()),
        padding=draw(st.sampled_from(["none", "zero"])),
        levels=draw(st.sampled_from([True, True, False])),
        missing=missing,
    ).fit(cases(rng.integers(1, 150, draw(st.sampled_from([12, 3, 1])))))
    if draw(st.booleans()):
        n_features = len(model.feature_map_)
        model = model.select(rng.permutation(n_features)[: 1 + n_features // 3])
    lengths = rng.integers(1, draw(st.sampled_from([longest, 12])), most_cases)
    lengths = lengths[: draw(st.sampled_from([most_cases, 2, 1]))]
    if draw(st.booleans()):
        return model, np.stack(cases([lengths[0]] * len(lengths)))
    return model, cases(lengths)
