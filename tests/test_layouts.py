"""Layouts are read as they were meant, or refused with a way out that works."""

import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
from layouts import classifier, frames, long, nested, waves
from numpy.testing import assert_allclose, assert_array_equal
from sktime.datatypes import convert_to

from sktime_xrocket import Explainer, XRocket, windows

X, y = waves()
NAMES = [f"t{i}" for i in range(1, 41)]


def small(**options):
    return XRocket(900, **options)


@pytest.mark.parametrize("n_channels", [1, 2])
@pytest.mark.parametrize("form", [frames, long, nested, np.array])
def test_one_frame_is_one_case_to_a_model_of_channels(form, n_channels):
    model = classifier().fit(form(X[:, :n_channels]), y)
    case = waves(2, n_channels, 2048)[0][:1]
    [frame] = frames(case)
    assert_array_equal(model.predict_proba(frame), model.predict_proba(case))
    assert len(Explainer(model, X[:, :n_channels]).explain(frame)) == 1
    with pytest.warns(UserWarning, match="one series"):
        assert_array_equal(model.predict(case[0].T), model.predict(case))
    with pytest.raises(ValueError, match="channel"):
        model.predict(frame.assign(other=1.0))


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_a_table_of_cases_stays_one(form):
    model = classifier().fit(frames(X[:, :1]), y)
    assert_array_equal(model.predict(form(X[:, 0])), y)
    points = form(y[:, None] + 0.1)
    assert_array_equal(classifier().fit(points, y).predict(points), y)


@pytest.mark.parametrize(
    "table",
    [
        lambda values: pd.DataFrame(values, columns=["x", "y", "z"]),
        lambda values: pd.DataFrame(
            values, pd.date_range("2020", periods=2000, freq="s")
        ),
        lambda values: pd.DataFrame(values.cumsum(axis=0)).add_prefix("ch"),
        lambda values: values.cumsum(axis=0),
        lambda values: values * [0.01, 1, 230],
    ],
)
def test_a_recording_with_a_label_for_each_row_points_to_windows(rng, table):
    labels = np.arange(2000) // 500 % 2
    recording = table(rng.normal(size=(2000, 3)) * (1 + 3 * labels[:, None]))
    with pytest.raises(ValueError, match=r"windows\(X, y, length\)"):
        classifier().fit(recording, labels)
    cases, own, _ = windows(recording, labels, 50)
    assert classifier().fit(cases, own).score(cases, own) == 1
    assert classifier().fit(np.asarray(recording)[:, None, :], labels).is_fitted


@pytest.mark.parametrize(
    "table",
    [
        lambda v: pd.DataFrame(
            v[:, :7], columns=["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
        ),
        lambda v: pd.DataFrame(v[:, :4], columns=["t-3", "t-2", "t-1", "t-0"]),
        lambda v: pd.DataFrame(v[:, :24], pd.date_range("2020", periods=len(v))),
        lambda v: pd.DataFrame(v[:, :12], columns=[f"{h:02}:00" for h in range(12)]),
        lambda v: v[:, :3],
        lambda v: np.lib.stride_tricks.sliding_window_view(v.ravel().cumsum(), 5)[:300],
    ],
)
def test_short_cases_in_a_table_are_still_accepted(table):
    cases, labels = waves(300, 1)
    order = labels.argsort()
    assert (
        len(
            classifier()
            .fit(data := table(cases[order, 0]), labels[order])
            .predict(data)
        )
        == 300
    )


def test_time_points_in_columns_are_matched_by_name():
    table = pd.DataFrame(X[:, 0], columns=NAMES)
    model, scrambled = classifier().fit(table, y), table.sort_index(axis=1)
    assert_array_equal(model.predict_proba(scrambled), model.predict_proba(table))
    assert_array_equal(
        model.predict_proba(scrambled.drop(columns="t40")),
        model.predict_proba(X[..., :-1][:, :1]),
    )
    with pytest.raises(ValueError, match="'t41' is new"):
        model.predict(scrambled.assign(t41=0))
    with pytest.raises(ValueError, match="sorted as text"):
        classifier().fit(scrambled, y)
    ordered = scrambled[sorted(scrambled, key=lambda name: (len(name), name))]
    assert classifier().fit(ordered, y).estimator_ == model.estimator_


@pytest.mark.parametrize("form", [np.array, list])
@pytest.mark.parametrize("shape", [(1, 150), (3, 128), (1, 24), (9, 128), (6, 40)])
def test_channels_last_is_refused(form, shape):
    cases = waves(30, *shape)[0].cumsum(axis=2)
    turned = form(cases.transpose(0, 2, 1))
    for call in (
        small().fit,
        lambda X: classifier().fit(X, y),
        small().fit(cases).transform,
    ):
        with pytest.raises(ValueError, match=r"X\.transpose\(0, 2, 1\)"):
            call(turned)
    assert (
        small(views="raw", padding="zero")
        .set_params(feature_cap=None)
        .fit([pd.DataFrame(case.T).add_prefix("ch") for case in turned])
        .is_fitted
    )


@pytest.mark.parametrize("shape", [(24, 10), (30, 5), (12, 1), (100, 20)])
def test_many_short_channels_are_still_accepted(shape):
    assert len(XRocket().fit(waves(6, *shape)[0]).channel_names_) == shape[0]


def test_other_libraries_frames_are_read_as_pandas_frames():
    expected = classifier().fit(frames(X), y)
    listed = [
        pl.DataFrame({name: frame[name].to_numpy() for name in frame})
        for frame in frames(X)
    ]
    panel = convert_to(long(X), "polars_panel", "Panel")
    for data in (listed, [frame.lazy() for frame in listed], panel):
        model = classifier().fit(data, pl.Series(y))
        assert model.transformer_.channel_names_ == ["s0", "s1"]
        assert_array_equal(model.predict_proba(data), expected.predict_proba(X))
    assert_array_equal(expected.predict(listed[0]), y[:1])


def test_tensors_are_read_as_arrays():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X).bfloat16()
    expected = classifier().fit(x.float().numpy(), y)
    for data in (x, list(x), x.float().requires_grad_()):
        assert classifier().fit(data, torch.tensor(y)).estimator_ == expected.estimator_


DATES = pd.date_range("2020", periods=40)


@pytest.mark.parametrize(
    ("times", "names"),
    [
        (DATES, ["id", "date"]),
        (DATES, [None, None]),
        (None, ["case", "time"]),
        (None, [None, "t"]),
    ],
)
def test_time_before_id_is_refused(times, names):
    data = long(X.cumsum(axis=2), times=times).rename_axis(names)
    swapped = data.swaplevel().sort_index()
    with pytest.raises(ValueError, match=r"X\.swaplevel\(0, -1\)"):
        small().fit(swapped)
    assert (
        small()
        .fit_transform(swapped.swaplevel(0, -1))
        .equals(small().fit_transform(data))
    )
    assert len(small().fit_transform(swapped.rename_axis([names[1], "time"]))) == 40


@pytest.mark.parametrize("names", [["date", "hour"], [None, None]])
def test_days_as_cases_are_still_accepted(names):
    data = long(X.cumsum(axis=2), DATES[:30]).rename_axis(names)
    assert len(small().fit_transform(data)) == 30


@pytest.mark.parametrize("names", [[None, None], ["id", "time"], ["engine", "cycle"]])
@pytest.mark.parametrize("times", [None, DATES, np.arange(40) / 10])
def test_ids_in_a_column_point_to_set_index(names, times):
    flat = long(X, times=times).rename_axis(names).reset_index()
    columns = flat.columns[:2].tolist()
    fitted = classifier().fit(X, y)
    for call in (small().fit, lambda X: classifier().fit(X, y), fitted.predict):
        with pytest.raises(ValueError, match="set_index") as error:
            call(flat)
        assert f"X.set_index({columns})" in str(error.value)
    assert_array_equal(fitted.predict(flat.set_index(columns)), y)


@pytest.mark.parametrize("form", [frames, long, nested])
def test_categorical_times_are_read_as_their_values(form):
    with pytest.raises(TypeError, match="time index"):
        small().fit(form(X, times=pd.CategoricalIndex(NAMES)))
    backwards = pd.CategoricalIndex(range(40), categories=range(40)[::-1])
    assert_array_equal(
        small().fit_transform(form(X, times=backwards)), small().fit_transform(X)
    )


def clock(step, length=40):
    if isinstance(step, str):
        return pd.date_range("2020", periods=length, freq=step)
    return pd.Index(np.arange(length) * step)


@pytest.mark.parametrize("form", [frames, long, nested])
@pytest.mark.parametrize(
    ("step", "other"),
    [("10ms", "20ms"), ("20ms", "16ms"), (0.01, 0.02), (10, 20), ("D", "W")],
)
def test_another_time_step_is_refused(form, step, other):
    model = classifier().fit(form(X, times=clock(step)), y)
    mixed = [*frames(X[:3], clock(step)), *frames(X[3:4], clock(other))]
    for data, case in [(form(X, times=clock(other)), 0), (mixed, 3)]:
        for call in (
            model.predict,
            model.transformer_.transform,
            Explainer(model, X).explain,
        ):
            with pytest.raises(ValueError, match=f"Case {case} has a time step"):
                call(data)
    assert_array_equal(
        model.predict([case.reset_index(drop=True) for case in mixed]), y[:4]
    )
    if isinstance(step, str):
        assert_array_equal(
            model.predict(form(X, times=clock(step).as_unit("ms").tz_localize("UTC"))),
            y,
        )
        assert (
            len(
                model.predict(
                    [case.resample(step).mean().interpolate() for case in mixed]
                )
            )
            == 4
        )
        with pytest.raises(ValueError, match="Case 3 has a time step"):
            small().fit(mixed)


@pytest.mark.parametrize("form", [frames, long, nested])
@pytest.mark.parametrize(
    ("step", "n_missing"), [("s", 21_600), ("s", 6), ("D", 30), (1, 50), (0.1, 50)]
)
def test_a_hole_in_the_time_stamps_is_missing_values(form, step, n_missing):
    times = clock(step, 40 + n_missing).delete(slice(25, 25 + n_missing))
    data, gappy = (
        form(X[:4], times=times),
        np.insert(X[:4], [25] * n_missing, np.nan, axis=2),
    )
    with pytest.raises(
        ValueError, match=r'hole in its time stamps.*point 25.*missing="fill"'
    ):
        small().fit(X).transform(data)
    model = small(missing="fill").fit(X)
    assert_array_equal(
        model.transform(data), model.transform(list(map(naive.cleaned, gappy)))
    )


def test_dated_columns_are_time_stamps_too():
    table = pd.DataFrame(X[:, 0], columns=clock("10ms"))
    model = classifier().fit(table.sample(frac=1, axis=1, random_state=0), y)
    assert_array_equal(
        model.predict_proba(table), classifier().fit(X[:, 0], y).predict_proba(X[:, 0])
    )
    with pytest.raises(ValueError, match="time step"):
        model.predict(table.set_axis(clock("20ms"), axis=1))


def test_a_hole_too_long_to_fill_is_refused_at_once():
    times = clock("ms").where(np.arange(40) < 20, clock("ms") + pd.Timedelta(days=400))
    with pytest.raises(ValueError, match="too long to fill"):
        small(missing="fill").fit(frames(X, times))


def office_hours():
    hours = pd.date_range("2020-01-02", periods=400, freq="h")
    return hours[(hours.day_of_week < 5) & (hours.hour > 5) & (hours.hour < 20)][:40]


@pytest.mark.parametrize(
    "times",
    [
        lambda rng: clock("s") + pd.to_timedelta(rng.uniform(-0.4, 0.4, 40), "s"),
        lambda rng: clock("B"),
        lambda rng: clock("MS") + pd.DateOffset(months=int(rng.integers(12))),
        lambda rng: pd.period_range("2020", periods=40, freq="M"),
        lambda rng: pd.date_range("2020-03-10", periods=40, tz="Europe/Paris"),
        lambda rng: clock("D").date,
        lambda rng: office_hours(),
        lambda rng: pd.date_range("2020-01-03 04:00", periods=88, freq="h").delete(
            slice(20, 68)
        ),
        lambda rng: rng.exponential(size=40).cumsum(),
        lambda rng: np.linspace(0, rng.uniform(1, 9), 40),
    ],
)
def test_jitter_weekends_and_months_pass(rng, times):
    data = [frames([case], times(rng))[0] for case in X]
    for form in (data, pd.concat(data, keys=range(len(X)))):
        assert_allclose(small().fit_transform(form), small().fit_transform(X))
