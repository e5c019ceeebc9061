import naive
import numpy as np
import pandas as pd
import pytest
from numba.core import event
from numpy.testing import assert_allclose, assert_array_equal
from sktime.transformations.impute import Imputer

from sktime_xrocket import XRocket

NAMES = ["x", "y"]
IDS = ["m", "c", "z", "a", "k", "b"]


def frames(cases):
    return [pd.DataFrame(case.T, columns=NAMES) for case in cases]


def long(cases):
    return pd.concat(frames(cases), keys=IDS, names=["case", "time"])


def nested(cases):
    cells = {n: [pd.Series(case[c]) for case in cases] for c, n in enumerate(NAMES)}
    return pd.DataFrame(cells, index=IDS)


def hierarchical(cases):
    keys = [("north" if i % 2 else "south", case) for i, case in enumerate(IDS)]
    return pd.concat(frames(cases), keys=keys)


FORMATS = {
    "df-list": frames,
    "nested_univ": nested,
    "pd-multiindex": long,
    "hierarchical": hierarchical,
    "sorted by time": lambda c: long(c).sort_values("time", kind="stable"),
    "newest first": lambda c: [frame[::-1] for frame in frames(c)],
    "mixed column order": lambda c: [
        *frames(c[:1]),
        *(f[NAMES[::-1]] for f in frames(c[1:])),
    ],
}


def small(X=None, **options):
    model = XRocket(feature_cap=840, **options)
    return model if X is None else model.fit(X)


@pytest.fixture
def X(rng):
    return rng.normal(size=(6, 2, 50))


@pytest.mark.parametrize("equal", [True, False])
@pytest.mark.parametrize("form", FORMATS)
def test_formats_agree(rng, form, equal):
    lengths = [300] * 6 if equal else [300, 7, 1, 420, 300, 55]
    cases = [rng.normal(size=(2, n)) for n in lengths]
    expected = small().fit_transform(np.stack(cases) if equal else cases)
    data = FORMATS[form](cases)
    model = small(data)
    features = model.transform(data)
    assert_array_equal(features, expected)
    assert set(features.dtypes) == {np.dtype("float32")}
    assert model.channel_names_ == NAMES
    assert features.columns[0].startswith("x|")
    ids = range(6) if isinstance(data, list) else IDS
    assert list(features.index.get_level_values(-1)) == list(ids)
    assert features.index.nlevels == 1 + (form == "hierarchical")


def test_shuffled_rows_and_dates(X):
    data = long(X).rename(
        lambda t: pd.Timestamp("2020") + pd.Timedelta(hours=t), level=1
    )
    shuffled = data.sample(frac=1, random_state=0)
    model = small(data)
    features = model.transform(shuffled)
    assert list(features.index) == list(shuffled.index.unique("case"))
    assert_array_equal(features.loc[IDS], model.transform(X))


def test_single_series(X):
    expected = small().fit_transform(X[:1])
    assert_array_equal(small().fit_transform(frames(X)[0]), expected)
    with pytest.warns(UserWarning, match=r"one series.*\(50, 1, 2\)"):
        assert_array_equal(small().fit_transform(X[0].T), expected)
    for series in (X[0, 0], pd.Series(X[0, 0])):
        assert_array_equal(
            small().fit_transform(series), small().fit_transform(X[:1, :1])
        )


@pytest.mark.parametrize("length", range(1, 10))
def test_very_short_series(rng, length):
    X = rng.normal(size=(1, 1, length))
    naive.assert_exact(small(X), X, small().fit_transform(X))


def test_no_row_depends_on_its_batch_mates(rng, X):
    model = small(X, views=("raw", "envelope"))
    cases = [rng.normal(size=(2, n)) for n in rng.integers(1, 200, 40)]
    alone = [model.transform([case]).to_numpy()[0] for case in cases]
    assert_array_equal(model.transform(cases), alone)


def test_storage_does_not_matter(rng, tmp_path):
    X = rng.integers(0, 2, (6, 2, 50)).astype(float)
    small().fit_transform(rng.normal(size=(6, 2, 300)))
    np.save(tmp_path / "X.npy", X)
    variants = [
        X.astype(t) for t in ("?", "u1", "i2", "i8", "f2", "f4", ">f8", "g", "O")
    ]
    variants += [np.asfortranarray(X), X.repeat(2, axis=2)[..., ::2]]
    variants += [np.load(tmp_path / "X.npy", mmap_mode="r"), np.ma.array(X)]
    for dtype in ("Int64", "Float32", "boolean", "int32[pyarrow]", "double[pyarrow]"):
        variants += [long(X).astype(dtype), [f.astype(dtype) for f in frames(X)]]
    variants.append(long(X).astype({"x": bool}))
    with event.install_recorder("numba:compile") as compilations:
        expected = small().fit_transform(X)
        for variant in variants:
            assert_array_equal(small().fit_transform(variant), expected)
    assert not compilations.buffer


def test_input_is_untouched(X):
    for data in (X.copy(), X[:1, :1].copy()):
        data.flags.writeable = False
        small().fit_transform(data)
        assert_array_equal(data, X[: len(data), : data.shape[1]])
    data = long(X)[::-1]
    small().fit_transform(data)
    pd.testing.assert_frame_equal(data, long(X)[::-1])


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 1e9), (1e-30, 0), (1e30, 0), (1e-200, 0), (1e200, 0)]
)
def test_units_and_offsets_do_not_matter(rng, scale, offset):
    # On a grid that survives the offset, so that both inputs hold the same signal.
    X = np.round(rng.normal(size=(8, 2, 100)) * 2**16) / 2**16
    found, expected = (
        small().fit_transform(X * scale + offset),
        small().fit_transform(X),
    )
    shares = ~expected.columns.str.contains("mean")
    assert_array_equal(found.loc[:, shares], expected.loc[:, shares])
    # A mean feels the rounding of the centre, which is 1e-7 beside an offset of 1e9.
    assert_allclose(found, expected, rtol=0, atol=3e-7)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["offset", "levels", "spike", "tiny", "huge"])
def test_names_stay_true_where_float32_is_too_coarse(rng, kind, standardize):
    X = np.round(rng.normal(size=(8, 1, 100)) * 2**16) / 2**16
    if kind == "spike":
        X[3, 0, 50] = 1e8
    X = X * {"tiny": 1e-60, "huge": 1e60}.get(kind, 1)
    X += {"offset": 1e9, "levels": 1e6 * np.arange(8)[:, None, None]}.get(kind, 0)
    model = small(X, standardize=standardize)
    naive.assert_exact(model, X, model.transform(X))
    assert (
        model.transform(X).mean() - 1 + model.feature_map_["quantile"]
    ).abs().max() < 0.02


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
@pytest.mark.parametrize("kind", ["zero", "flat", "dead", "steps"])
def test_ties_count_as_not_above(rng, kind, method):
    X = rng.integers(0, 5, (5, 2, 10)).repeat(8, axis=2) * 0.1
    if kind != "steps":
        X[:, : 1 if kind == "dead" else 2] = 0 if kind == "zero" else 0.7
    model = XRocket(3000, combination_order=2, combination_method=method, views="all")
    naive.assert_exact(model, X, model.fit_transform(X))
    if kind != "steps":
        assert model.channel_scale_[0] == 1


def test_a_flat_stretch_far_from_training_is_exactly_zero(X):
    model = small(X)
    a = model.activations(
        np.full((1, 2, 200), 12345.678), range(len(model.feature_map_))
    )
    shapes = a[0][model.feature_map_.kind == "shape"]
    assert set(np.unique(shapes[~np.isnan(shapes)])) == {0}


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("form", [np.array, long, nested])
def test_bad_values_are_located(X, form, value):
    model = small(form(X))
    X[3, 1, 17] = value
    place = "case 3, channel 1" if form is np.array else "case 'a', channel 'y'"
    for call in (model.transform, small().fit):
        with pytest.raises(ValueError, match=f"{place}, time point 17") as error:
            call(form(X))
        assert ('XRocket(missing="fill")' in str(error.value)) == np.isnan(value)


def test_other_spellings_of_missing(X):
    data = long(X).astype("Float64")
    data.iloc[55, 0] = pd.NA
    for missing in (data, np.ma.masked_equal(X, X[1, 0, 5])):
        with pytest.raises(ValueError, match=r"missing value.*time point 5"):
            small(missing)


def test_values_that_would_overflow_are_refused(X):
    with pytest.raises(ValueError, match="too large"):
        small(X).transform(X * 1e307)


def test_imputer_fills_the_gaps(X):
    X[3, 1, 17] = np.nan
    features = (Imputer() * small()).fit_transform(X)
    assert_array_equal(features, small().fit_transform(Imputer().fit_transform(X)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: long(X).assign(y="1.5"), "Channel 'y' holds"),
        (lambda X: long(X).assign(y=pd.Timestamp("2020")), "Channel 'y' holds"),
        (lambda X: long(X).assign(y=pd.Categorical([1, 2] * 150)), "categorical"),
        (lambda X: X.astype(str), "real numbers"),
        (lambda X: X.astype(complex), "real numbers"),
        (lambda X: X[:0], "no cases"),
        (lambda X: [], "no cases"),
        (lambda X: long(X)[:0], "no cases"),
        (lambda X: X[:, :0], "no channels"),
        (lambda X: X[..., :0], "empty series"),
        (lambda X: frames([X[0], X[1, :, :0]]), "Case 1 is an empty series"),
        (lambda X: nested([[x[0], x[1, 1:]] for x in X]), "case 'm'.*one length"),
        (lambda X: [X[0], X[1, :1]], "Case 1 has 1 channel"),
        (lambda X: [frames(X)[0], frames(X)[1][["x"]]], "Case 1 has the channels"),
        (lambda X: pd.concat([long(X), long(X)[3:4]]), "'m' has the time point 3"),
        (lambda X: long(X).rename(str, level=1), "time index"),
        (lambda X: long(X).set_axis(["x", "x"], axis=1), "distinct"),
        (lambda X: X[None], "shape"),
        (lambda X: None, "X"),
    ],
)
def test_malformed_input(X, spoil, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small().fit(spoil(X))


@pytest.mark.parametrize("columns", [["x"], ["x", "y", "z"], ["x", "z"]])
def test_other_channels_are_refused(X, columns):
    with pytest.raises(ValueError, match="channel") as error:
        small(long(X)).transform(long(X).assign(z=0)[columns])
    assert str(columns) in str(error.value)
    assert str(NAMES) in str(error.value)


def test_channels_are_matched_by_name(X):
    model = small(long(X))
    for form in (long, nested):
        assert_array_equal(model.transform(form(X)[["y", "x"]]), model.transform(X))


def test_windows_wider_than_the_series_round_alike_in_any_batch(rng):
    cases = [rng.normal(size=(2, n)) for n in (30, 21, 26)]
    model = small(cases, views="smooth", max_kernel_span=10**9, padding="zero")
    together = model.activations(cases, model.feature_map_.index)
    assert_array_equal(
        together[1], model.activations(cases[1:2], model.feature_map_.index)[0]
    )
