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
    cells = 84 * len(views) * sum(comb(n_channels, k + 1) for k in range(order))

    def cases(lengths):
        shapes = [(n_channels, length) for length in lengths]
        if integers:
            return [rng.integers(-1, 2, shape).cumsum(axis=1) // 2 for shape in shapes]
        return [rng.normal(size=shape).cumsum(axis=1) * 3 + 7 for shape in shapes]

    model = XRocket(
        feature_cap=draw(st.integers(cells, cells + 1500)),
        max_kernel_span=draw(st.none() | st.integers(1, 400)),
        combination_order=order,
        combination_method=draw(st.sampled_from(["additive", "multiplicative"])),
        thresholds=draw(st.sampled_from(["weighted", "uniform"])),
        views=views,
        standardize=draw(st.booleans()),
    ).fit(cases(rng.integers(1, 150, draw(st.sampled_from([12, 3, 1])))))
    if draw(st.booleans()):
        n_features = len(model.feature_map_)
        model = model.select(rng.permutation(n_features)[: n_features // 3])
    lengths = rng.integers(1, draw(st.sampled_from([longest, 12])), most_cases)
    lengths = lengths[: draw(st.sampled_from([most_cases, 2, 1]))]
    if draw(st.booleans()):
        return model, np.stack(cases([lengths[0]] * len(lengths)))
    return model, cases(lengths)
