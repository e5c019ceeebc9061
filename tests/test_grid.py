from math import comb

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sktime_xrocket import XRocket

GOLDEN = (1 + 5**0.5) / 2


def table(shape, **options):
    X = np.random.default_rng(0).normal(size=shape)
    return XRocket(**options).fit(X).feature_map_


def padded(shape, **options):
    return table(
        shape, **{"views": "raw", "padding": "zero", "levels": False} | options
    )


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
    assert sorted(set(padded((1, 1, 30), max_kernel_span=span).dilation)) == dilations
    assert sorted(set(padded((1, 1, span)).dilation)) == dilations


def test_uniform_levels_start_afresh_in_each_cell():
    rows = padded((2, 3, 100), thresholds="uniform")
    assert len(rows) == 12 * 3 * 84 * 3
    levels = rows["quantile"].to_numpy().reshape(-1, 3)
    assert_allclose(levels, np.tile(np.arange(1, 4) * GOLDEN % 1, (len(levels), 1)))


def test_weighted_levels_run_on_and_are_shared_by_combinations():
    rows = padded((2, 2, 100), combination_order=2)
    for _, group in rows.groupby("channels"):
        assert_allclose(group["quantile"], np.arange(1, len(group) + 1) * GOLDEN % 1)
    exponents = np.floor(2 ** np.linspace(0, np.log2(99 / 8), 32))
    weights = np.unique(exponents, return_counts=True)[1] / 32
    extra = rows.groupby("dilation").size() / (3 * 84) - 1
    assert np.abs(extra - weights * extra.sum()).max() < 1


@given(st.integers(252, 12_000), st.sampled_from(["weighted", "uniform"]))
def test_cap_is_kept_and_every_cell_has_a_threshold(cap, thresholds):
    rows = padded((1, 3, 300), feature_cap=cap, thresholds=thresholds)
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
    assert len(padded(shape, views=views)) == n_features


def test_the_article_is_a_set_of_options():
    options = {"views": "raw", "padding": "zero", "levels": False, "standardize": False}
    expected = XRocket(500, thresholds="uniform", **options).get_params()
    assert XRocket.article(feature_cap=500).get_params() == expected
    assert XRocket.article(views="slope").views == "slope"


@pytest.mark.parametrize("n_channels", [1, 2, 6, 12, 13, 24])
@pytest.mark.parametrize("length", [24, 1500])
def test_the_default_has_all_views_and_kinds_within_its_cap(n_channels, length):
    rows = table((2, n_channels, length))
    assert 8000 < len(rows) <= (10_000 if n_channels <= 12 else 20_000)
    assert set(rows.kind) == {"shape", "level", "mean"}
    assert rows[rows.kind == "shape"].view.nunique() == 5


@settings(max_examples=150)
@given(
    st.tuples(st.just(2), st.integers(1, 4), st.integers(1, 45) | st.integers(1, 1500)),
    st.integers(0, 100) | st.integers(0, 6000),
    st.sampled_from(["auto", "auto", "raw", "trend", ("slope", "envelope"), "all"]),
    st.sampled_from([1, 2]),
    st.sampled_from(["none", "zero"]),
    st.sampled_from(["weighted", "uniform"]),
)
def test_any_cap_that_holds_the_views_is_kept(
    shape, spare, views, order, padding, thresholds
):
    n_views = 5 if views == "all" else 2 if len(views) == 2 else 1
    cap = spare + 84 * n_views * sum(comb(shape[1], k + 1) for k in range(order))
    options = {"views": views, "padding": padding, "thresholds": thresholds}
    rows = table(shape, feature_cap=cap, combination_order=order, **options)
    assert 0 < len(rows) <= cap
    assert rows.index.is_unique
    assert rows["quantile"].dropna().between(0, 1, "neither").all()
    blocks = rows[rows.kind == "shape"].groupby(["view", "dilation", "channels"])
    assert (blocks.kernel.nunique() == 84).all()
    # Every channel is treated alike.
    singles = rows[rows.channels.map(len) == 1]
    names = singles.index.str.partition("|").to_frame(index=False).groupby(0)[2]
    assert names.ngroups == shape[1]
    assert len({tuple(own) for _, own in names}) == 1


@pytest.mark.parametrize("length", [1, 2, 8, 23, 40])
def test_short_series_have_levels_of_single_points(length):
    rows = table((3, 1, length)).query("view == 'raw'")
    for kind in ("level", "mean"):
        points = np.isclose(rows.stop - rows.start, 1 / length) & (rows.kind == kind)
        assert rows[points].start.nunique() == length


def test_very_many_channels_still_get_levels():
    assert set(table((1, 1500, 20)).kind) == {"shape", "level", "mean"}


def test_views_take_turns_along_the_dilations():
    shapes = table((2, 1, 800)).query("kind == 'shape'")
    dilations = shapes.groupby("view").dilation
    assert shapes.dilation.nunique() > 3 * dilations.nunique().max()
    assert shapes.groupby(["view", "dilation", "kernel"]).size().mean() > 3
    assert 0.5 * 800 < shapes.span.max() <= 0.85 * 800


def test_pairs_leave_single_channels_half_of_the_shapes():
    rows = table(
        (2, 9, 144), views="all", combination_order=2, combination_method="signed"
    )
    sizes = rows[rows.kind == "shape"].channels.map(len)
    assert (sizes == 1).mean() >= 0.5
    assert len(rows) < 2 * len(table((2, 9, 144), views="all"))


def test_no_room_for_anything_is_said():
    with pytest.warns(UserWarning, match="8 points have no room"):
        table((3, 1, 8), levels=False)


@pytest.mark.parametrize("length", [9, 10, 11, 17, 30, 64, 300])
@pytest.mark.parametrize("span", [None, 25, 10**6])
def test_every_feature_has_points_to_pool_in_training(rng, length, span):
    case = rng.normal(size=(1, length))
    model = XRocket(4000, span).fit([case])
    rows = model.feature_map_.drop_duplicates(
        ["view", "dilation", "kind", "start", "stop"]
    )
    for row in rows.itertuples():
        assert len(naive.pooled(naive.activation(model, case, row), row))
        assert row.kind != "shape" or row.span <= (span or length)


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
        ({"levels": 3}, "True or False"),
        ({"padding": "same"}, "'none', 'zero'"),
        ({"missing": "drop"}, "'raise', 'fill'"),
        ({"backend": "gpu"}, "'auto', 'numba', 'torch'"),
        ({"backend": "numba", "device": "cuda"}, "needs backend='torch'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_name_the_valid_values(options, message):
    with pytest.raises(ValueError, match=message):
        table((1, 200, 10), **options)
