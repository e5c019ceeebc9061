import re
from itertools import combinations

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from strategies import fitted_models

from sktime_xrocket import XRocket


@given(fitted_models(most_cases=3))
def test_activations_are_what_is_counted(drawn):
    model, cases = drawn
    table = model.feature_map_.sample(frac=1, random_state=0).groupby("kind").head(8)
    values = model.transform(cases)[table.index].to_numpy()
    activations = model.activations(cases, table.index)
    shares = (table.kind != "mean").to_numpy()
    for case, a, expected in zip(
        map(naive.cleaned, cases), activations, values, strict=True
    ):
        truth = [naive.activation(model, case, row) for row in table.itertuples()]
        assert_allclose(a, truth, atol=1e-3, rtol=1e-5)
        pooled = np.float32(
            list(map(naive.feature, a.astype(float), table.itertuples()))
        )
        assert_array_equal(pooled[shares], expected[shares])
        assert_allclose(pooled, expected, atol=1e-9, rtol=1e-6)


@given(fitted_models(most_cases=1))
def test_names_spell_their_rows(drawn):
    model, cases = drawn
    table = model.feature_map_
    assert table.index.is_unique
    assert list(table.index) == list(model.transform(cases).columns)
    assert list(table.index) == list(model.get_feature_names_out())
    plus = "*" if model.combination_method == "multiplicative" else "+"
    for row in table.itertuples():
        channels, view, dilation, what, *rest = row.Index.split("|")
        terms = zip(row.signs, row.channels, strict=True)
        assert plus + channels == "".join(
            f"{plus if s > 0 else '-'}ch{c}" for s, c in terms
        )
        assert (view, dilation) == (row.view, f"d{row.dilation}")
        if row.kind == "shape":
            assert (what, row.pattern) == (f"k{row.kernel}", naive.KERNELS[row.kernel])
            assert row.span == 8 * row.dilation + 1
        else:
            assert (what, row.kernel, row.pattern) == (
                row.kind,
                -1,
                (0,) * 4 + (1,) + (0,) * 4,
            )
            assert (
                row.span
                == 1
                + np.isnan(naive.view(np.ones(999), view, row.dilation, np.nan)).sum()
            )
        if row.kind != "mean":
            assert float(rest.pop()[1:]) == pytest.approx(row.quantile, abs=5.1e-4)
        part, n_parts = map(int, re.findall(r"\d+", rest[0])) if rest else (1, 1)
        assert (row.start, row.stop) == ((part - 1) / n_parts, part / n_parts)


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
@pytest.mark.parametrize("channel", range(3))
def test_a_channel_changes_only_features_that_name_it(rng, method, channel):
    X = rng.normal(size=(9, 3, 60))
    model = XRocket(combination_order=2, combination_method=method, views="all").fit(X)
    changed = X.copy()
    changed[:, channel] = rng.normal(size=(9, 60))
    moved = (model.transform(X) != model.transform(changed)).any()
    names_it = model.feature_map_.channels.map(lambda channels: channel in channels)
    assert not moved[~names_it].any()
    assert moved[names_it].mean() > 0.98


@pytest.mark.parametrize("cap", [168, 500, 3000])
@pytest.mark.parametrize("kind", ["noise", "ties", "outliers"])
@pytest.mark.parametrize("padding", ["none", "zero"])
def test_thresholds_are_the_stated_quantiles(rng, kind, cap, padding):
    X = rng.standard_t(2 if kind == "outliers" else 30, size=(8, 2, 128))
    X *= rng.random((8, 2, 1)) > (0.4 if kind == "ties" else -1)
    model = XRocket(feature_cap=cap, padding=padding).fit(X)
    for row in model.feature_map_.dropna().iloc[:: cap // 100].itertuples():
        a = [naive.pooled(naive.activation(model, case, row), row) for case in X]
        assert 0 < row.threshold - np.quantile(a, row.quantile) < 3e-4


def test_sample_covers_all_of_a_large_panel(rng):
    X = rng.normal(size=(2048, 1, 64)) * np.linspace(0.1, 5, 2048)[:, None, None]
    X[:, :, ::16] += 10
    model = XRocket(feature_cap=2000).fit(X)
    error = model.transform(X).mean() - (1 - model.feature_map_["quantile"])
    assert error.abs().max() < 0.06


def test_reordering_channels_only_reorders_columns(rng):
    X = [pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc")) for _ in range(20)]
    first = XRocket().fit_transform(X)
    second = XRocket().fit_transform([case[list("cab")] for case in X])
    pd.testing.assert_frame_equal(first, second[first.columns], check_exact=True)


def test_awkward_labels_give_distinct_plain_names(rng):
    labels = ["a b", "a_b", "a[0]", "<script>", '"x",{y}:', 0, "ch0", ("t", 1), "a|b"]
    X = [pd.DataFrame(rng.normal(size=(20, 9)), columns=labels)]
    table = XRocket(combination_order=2).fit(X).feature_map_
    assert table.index.is_unique
    assert not any(re.search(r'[\[\]<>{}":,\s]', name) for name in table.index)
    assert set(table.channels) == {c for k in (1, 2) for c in combinations(labels, k)}


def test_many_thresholds_keep_distinct_names(rng):
    model = XRocket(feature_cap=100_000).fit(rng.normal(size=(3, 1, 9)))
    assert model.feature_map_.index.is_unique


def test_editing_results_leaves_the_model_alone(rng):
    X = rng.normal(size=(3, 1, 30))
    model = XRocket(feature_cap=200).fit(X)
    table, before = model.feature_map_, model.feature_map_
    table.loc[:, "threshold"] = 0
    model.get_feature_names_out()[0] = "other"
    model.channel_center_[0] = 99
    pd.testing.assert_frame_equal(model.feature_map_, before)
    assert model.channel_center_[0] == pytest.approx(X.mean())


def test_a_hyphen_in_a_label_is_never_read_as_a_minus(rng):
    X = [pd.DataFrame(rng.normal(size=(20, 3)), columns=["a", "b", "a-b"])]
    table = (
        XRocket(combination_order=2, combination_method="signed").fit(X).feature_map_
    )
    assert table.index.is_unique
    assert set(table[table.index.str.startswith("a-b|")].channels) == {("a", "b")}
    assert set(zip(table.channels, table.signs, strict=True)) == {
        *(((c,), (1,)) for c in X[0]),
        *((pair, (1, s)) for pair in combinations(X[0], 2) for s in (1, -1)),
    }
