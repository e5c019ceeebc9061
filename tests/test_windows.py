import numpy as np
import pandas as pd
import pytest
from layouts import classifier
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score

from sktime_xrocket import XRocket, windows


def recording(n=100):
    times = pd.date_range("2020", periods=n, freq="100ms")
    return pd.DataFrame({"a": np.arange(n) * 1.0, "b": 0.0}, times)


def starts(cases):
    return [int(case.a.iloc[0]) for case in cases]


@pytest.mark.parametrize(
    ("length", "stride"), [(20, 10), ("2s", "1s"), (pd.Timedelta(seconds=2), 10)]
)
def test_windows_keep_to_one_label_and_one_stretch_of_time(length, stride):
    frame = recording(160).drop(recording(160).index[110:130])
    labels = ["x"] * 35 + [None] * 25 + ["y"] * 80
    X, y, groups = windows(frame, labels, length, stride)
    assert starts(X) == [0, 10, 60, 70, 80, 90, 130, 140]
    assert "".join(y) == "xxyyyyyy"
    assert groups.tolist() == [0, 0, 1, 1, 1, 1, 2, 2]
    assert X[2].equals(frame[60:80])
    assert np.shares_memory(X[0].a.to_numpy(), X[1].a.to_numpy())


@pytest.mark.parametrize("kind", ["uneven", "nights"])
def test_no_window_is_refused_for_a_hole_of_its_own(rng, kind):
    steps = np.where(np.arange(600) < 200, rng.choice([1, 2], 600), 1)
    steps[450] = 8
    times = pd.to_datetime(steps.cumsum(), unit="s")
    if kind == "nights":
        hours = pd.date_range("2020-01-06", periods=2000, freq="10min")
        times = hours[(hours.hour > 8) & (hours.hour < 17)][:600]
    X = windows(recording(600).set_axis(times), np.zeros(600), 40, 7)[0]
    assert len(XRocket(900).fit_transform(X)) == len(X)


def test_rows_and_labels_in_any_order():
    frame = recording()
    labels = pd.Series(np.arange(100) // 40, frame.index)
    X, y, _ = windows(frame.sample(frac=1, random_state=0), labels[::-1], 20)
    assert (starts(X), y.tolist()) == ([0, 20, 40, 60, 80], [0, 0, 1, 1, 2])


def test_a_target_is_that_of_the_last_point():
    targets = np.arange(100) + 0.5
    targets[45] = np.nan
    assert_array_equal(windows(recording(), targets, 20)[1], [19.5, 39.5, 65.5, 85.5])


def test_recordings_are_groups(rng):
    labels = np.arange(400) // 200
    recordings = [
        rng.normal(size=(400, 2)) * (1 + 2 * labels[:, None]) for _ in range(3)
    ]
    X, y, groups = windows(recordings, [labels] * 3, 40)
    assert groups.tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert (
        cross_val_score(classifier(), X, y, groups=groups, cv=GroupKFold(3)).min()
        > 0.85
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((recording(), [0] * 99, 10), "needs that many"),
        (([recording()] * 2, [[0] * 100], 10), "one for each recording"),
        ((recording(), [0] * 100, 101), "shorter length"),
        ((recording(), [0] * 100, 0), "at least one"),
        ((recording(), [0] * 100, 10, "1ms"), "at least one"),
        ((recording(), [0] * 100, 2.5), "integer or a duration"),
        ((recording().to_numpy(), [0] * 100, "2s"), "no dates"),
        ((np.zeros(3_000_000), np.zeros(3_000_000), 1), "longer stride"),
    ],
)
def test_bad_calls(arguments, message):
    with pytest.raises(ValueError, match=message):
        windows(*arguments)
