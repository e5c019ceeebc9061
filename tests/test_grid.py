import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sktime_xrocket import XRocket

GOLDEN = (1 + 5**0.5) / 2


def table(shape, **options):
    X = np.random.default_rng(0).normal(size=shape)
    return XRocket(**options).fit(X).feature_map_


@pytest.mark.parametrize(
    ("span", "dilations"),
    [
        (1, [1]),
        (16, [1]),
        (17, [1, 2]),
        (41, [1, 2, 3, 4, 5]),
        (150, [*range(1, 13), 14, 15, 16, 18]),
    ],
)
def test_dilations(span, dilations):
    assert sorted(set(table((1, 1, 30), max_kernel_span=span).dilation)) == dilations
    assert sorted(set(table((1, 1, span)).dilation)) == dilations


def test_uniform_levels_start_afresh_in_each_cell():
    rows = table((2, 3, 100), thresholds="uniform")
    assert len(rows) == 12 * 3 * 84 * 3
    levels = rows["quantile"].to_numpy().reshape(-1, 3)
    assert_allclose(levels, np.tile(np.arange(1, 4) * GOLDEN % 1, (len(levels), 1)))


def test_weighted_levels_run_on_and_are_shared_by_combinations():
    rows = table((2, 2, 100), combination_order=2)
    for _, group in rows.groupby("channels"):
        assert_allclose(group["quantile"], np.arange(1, len(group) + 1) * GOLDEN % 1)
    exponents = np.floor(2 ** np.linspace(0, np.log2(99 / 8), 32))
    weights = np.unique(exponents, return_counts=True)[1] / 32
    extra = rows.groupby("dilation").size() / (3 * 84) - 1
    assert np.abs(extra - weights * extra.sum()).max() < 1


@given(st.integers(252, 12_000), st.sampled_from(["weighted", "uniform"]))
def test_cap_is_kept_and_every_cell_has_a_threshold(cap, thresholds):
    rows = table((1, 3, 300), feature_cap=cap, thresholds=thresholds)
    assert cap / 2 < len(rows) <= cap
    cells = rows.groupby(["dilation", "channels", "kernel"])
    assert cells.ngroups == rows.dilation.nunique() * 3 * 84


@pytest.mark.parametrize(
    ("shape", "views", "n_features"),
    [
        ((2, 1, 100), "raw", 9996),
        ((2, 1, 100), "all", 59 * 5 * 84),
        ((2, 24, 100), "raw", 24 * 12 * 84),
        ((2, 128, 100), "raw", 128 * 9 * 84),
        ((2, 1000, 100), "raw", 84_000),
        ((1, 1500, 20), "raw", 126_000),
    ],
)
def test_default_cap(rng, shape, views, n_features):
    features = XRocket(views=views).fit_transform(rng.normal(size=shape))
    assert features.shape == (shape[0], n_features)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_cap": 5}, "smallest cap that can is 16800"),
        ({"feature_cap": 1e4}, "feature_cap must be an integer"),
        ({"feature_cap": 10**9}, "from 1 to 2,000,000"),
        ({"combination_order": 0}, "combination_order must be an integer from 1"),
        ({"combination_order": 4}, "limit of 2,000,000 features"),
        ({"combination_method": "add"}, "'additive', 'multiplicative'"),
        ({"thresholds": "even"}, "'weighted', 'uniform'"),
        ({"views": "smoth"}, "'raw', 'slope', 'smooth', 'envelope'"),
        ({"views": ()}, "views must be"),
        ({"max_dilations": 0}, "max_dilations"),
        ({"max_kernel_span": -1}, "max_kernel_span"),
        ({"standardize": "no"}, "True or False"),
        ({"backend": "gpu"}, "'auto', 'numba', 'torch'"),
        ({"backend": "numba", "device": "cuda"}, "needs backend='torch'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_name_the_valid_values(options, message):
    with pytest.raises(ValueError, match=message):
        table((1, 200, 10), **options)
