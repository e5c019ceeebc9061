import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge, RidgeClassifier

from sktime_xrocket import (
    Explainer,
    XRocket,
    XRocketClassifier,
    XRocketRegressor,
    events,
)
from sktime_xrocket.scan.scores import Scanner

LENGTH = 64
CLASSES = np.array(["rest", "$slow", "_fast", *"abcde"])


def recording(n, seed=0, n_classes=3):
    """Two channels at 10 Hz whose wave changes every 400 points, and its labels."""
    rng, t = np.random.default_rng(seed), np.arange(n)
    code = t // 400 % n_classes
    values = rng.normal(0, 0.3, (n, 2)) + np.c_[np.sin(t * code / 3), 5 + code % 2]
    times = pd.date_range("2025-03-01", periods=n, freq="100ms")
    return pd.DataFrame(values, times, ["flow", "heat"]), CLASSES[code]


def fitted(model, n_classes=3, targets=None):
    frame, labels = recording(400 * n_classes * 2, 1, n_classes)
    starts = range(0, len(frame) - LENGTH, 40)
    X = [frame[start : start + LENGTH] for start in starts]
    return model.fit(
        X, labels[starts] if targets is None else [targets(x) for x in X]
    ), X


@pytest.fixture(scope="module")
def model():
    return fitted(XRocketClassifier(XRocket(2500)))[0]


def assert_as_predicted(model, frame, timeline):
    assert len(timeline)
    X = [
        frame[end + 1 - LENGTH : end + 1]
        for end in frame.index.get_indexer(timeline.index)
    ]
    assert_allclose(timeline.unfamiliar, model.unfamiliar(X).max(axis=1), rtol=1e-6)
    if hasattr(model, "classes_"):
        assert_array_equal(timeline.prediction, model.predict(X))
        names = [f"p[{label}]" for label in model.classes_]
        assert_allclose(timeline[names], model.predict_proba(X), atol=1e-5)
    else:
        assert_allclose(np.squeeze(timeline.iloc[:, :-1]), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("stride", [1, 7, LENGTH, 150])
def test_scan_is_predict_on_each_window(model, stride):
    frame, _ = recording(1500)
    timeline = model.scan(frame, stride)
    assert timeline.index.equals(frame.index[LENGTH - 1 :: stride])
    assert_as_predicted(model, frame, timeline)


@pytest.mark.parametrize(
    ("options", "n_classes"),
    [
        ({"combination_order": 2, "combination_method": "signed"}, 2),
        ({"combination_order": 2, "combination_method": "multiplicative"}, 8),
        ({"padding": "zero"}, 3),
    ],
)
def test_any_features_and_any_number_of_classes(options, n_classes):
    model, _ = fitted(XRocketClassifier(XRocket(2500, **options)), n_classes)
    frame, _ = recording(900)
    assert_as_predicted(model, frame, model.scan(frame, 2))


@pytest.mark.parametrize(
    "other",
    [
        XRocketClassifier(XRocket(900), RidgeClassifier()),
        XRocketClassifier(XRocket(900), RandomForestClassifier(5, random_state=0)),
        XRocketRegressor(XRocket(900), Ridge()),
    ],
)
def test_other_heads(other):
    regression = isinstance(other, XRocketRegressor)
    other, _ = fitted(other, targets=(lambda x: x.flow.std()) if regression else None)
    frame, _ = recording(300)
    assert_as_predicted(other, frame, other.scan(frame, 5))
    assert other.scan(frame[:9]).columns.equals(other.scan(frame).columns)


def test_spikes_gaps_far_values_and_bounded_means():
    targets = lambda x: [x.heat.mean(), x.flow.std()]  # noqa: E731
    model, _ = fitted(XRocketRegressor(XRocket(2500, missing="fill")), targets=targets)
    frame, _ = recording(4000)
    frame.iloc[300, 0] += 6
    frame.iloc[700:705, 1] = np.nan
    frame.iloc[1000:1003] = np.nan
    frame.iloc[1400:1500, 0] *= 1e40
    frame.iloc[2000:2400, 1] += 4
    frame.iloc[3000:3100, 0] += 7
    timeline = model.scan(frame, 1)
    assert list(timeline) == ["prediction[0]", "prediction[1]", "unfamiliar"]
    assert_as_predicted(model, frame, timeline)


def test_overlapping_windows_share_their_work(model, monkeypatch):
    monkeypatch.setattr("sktime_xrocket.engine.run", None)
    assert len(model.scan(recording(2000)[0], 1)) == 2001 - LENGTH


def test_windows_apart_do_not_pay_for_every_point(model, monkeypatch):
    monkeypatch.setattr(Scanner, "slide", None)
    assert len(model.scan(recording(2000)[0])) == 2000 // LENGTH


def test_a_pruned_model_ignores_a_channel_that_it_does_not_read():
    model, X = fitted(XRocketRegressor(XRocket(2500)), targets=lambda x: x.flow.std())
    pruned = model.prune(X, [x.flow.std() for x in X])
    frame, _ = recording(900)
    assert pruned.unused_channels_ == ["heat"]
    for other in (frame.assign(heat=np.nan), frame[["flow"]]):
        assert_allclose(pruned.scan(other, 2), pruned.scan(frame, 2))


def test_windows_start_anew_after_a_hole(model):
    frame = recording(700)[0]
    parts = frame[:205], frame[300:330], frame[400:]
    expected = pd.concat([model.scan(part, "1s") for part in parts])
    pd.testing.assert_frame_equal(model.scan(pd.concat(parts), 10), expected, atol=1e-5)


def test_arrays_memmaps_and_any_order_of_rows_and_columns(model, tmp_path):
    frame = recording(500)[0]
    expected = model.scan(frame, 9)
    assert model.scan(frame.iloc[::-1, ::-1], 9).equals(expected)
    np.save(tmp_path / "x.npy", frame)
    found = model.scan(np.load(tmp_path / "x.npy", mmap_mode="r"), 9)
    assert found.set_axis(frame.index[found.index]).equals(expected)


@given(
    st.lists(st.integers(0, 860), max_size=8),
    st.sampled_from([1, 5, 100]),
    st.booleans(),
)
def test_any_chunking_gives_the_rows_of_scan(model, cuts, stride, dated):
    frame = recording(900)[0]
    frame = (
        frame.drop(frame.index[np.r_[20:40, 500:520]]) if dated else frame.to_numpy()
    )
    stream, edges, rows = model.stream(stride), [0, *sorted(cuts), None], []
    for first, stop in pairwise(edges):
        rows.append(stream.push(frame[first:stop]))
        stream = pickle.loads(pickle.dumps(stream))
    assert pd.concat(rows).attrs == {"length": LENGTH, "stride": stride}
    pd.testing.assert_frame_equal(
        pd.concat(rows), model.scan(frame, stride), atol=1e-5, check_freq=False
    )


def test_long_recordings_go_in_pieces_on_threads(monkeypatch):
    model, _ = fitted(XRocketClassifier(XRocket(900, n_jobs=2)))
    frame = recording(3000)[0]
    expected = model.scan(frame, 3)
    monkeypatch.setattr("sktime_xrocket.estimators.stream.PIECE_VALUES", (1, 1))
    monkeypatch.setattr("sktime_xrocket.estimators.stream.PIECE_WINDOWS", 5)
    pd.testing.assert_frame_equal(
        model.scan(frame, 3), expected, atol=1e-5, check_freq=False
    )


def test_the_state_is_bounded_and_owns_its_points(model):
    values, stream, sizes = recording(2000)[0].to_numpy(), model.stream(50), []
    first = stream.push(values)
    for _ in range(20):
        buffer = values.copy()
        last = stream.push(buffer)
        buffer[:] = 0
        sizes.append(len(pickle.dumps(stream)))
    assert np.ptp(sizes) < 16
    assert_allclose(last.iloc[-len(first) :, 1:], first.iloc[:, 1:], atol=1e-5)


def test_a_refused_chunk_leaves_the_stream_as_it_was(model):
    frame = recording(600)[0]
    stream, rest = model.stream(4), frame[200:]
    rows = stream.push(frame[:200])
    slower = rest.set_axis(pd.date_range(rest.index[0], periods=400, freq="200ms"))
    for message, chunk in {
        "backwards": frame[190:],
        "more than once": pd.concat([rest, rest[-1:]]),
        "fitted on the 2 channel": rest.rename(columns={"heat": "cold"}),
        r"missing value.*00:00:59\.9.*'flow'": rest.mask(rest == rest.iloc[-1, 0]),
        "infinite": rest * np.inf,
        "time step of 0.2 s": slower,
        "one kind of index": rest.to_numpy(),
        r"is \(time, channels\)": rest.to_numpy().T,
    }.items():
        with pytest.raises(ValueError, match=message):
            stream.push(chunk)
    found = pd.concat([rows, stream.push(rest)])
    pd.testing.assert_frame_equal(
        found, model.scan(frame, 4), atol=1e-5, check_freq=False
    )


@pytest.mark.parametrize("stride", [0, -1, 1.5, True, "1ms"])
def test_a_bad_stride_is_named(model, stride):
    with pytest.raises(ValueError, match="stride"):
        model.scan(recording(100)[0], stride)


def test_a_stream_keeps_its_model_through_a_new_fit():
    model, X = fitted(XRocketClassifier(XRocket(900)))
    frame = recording(200)[0]
    stream, expected = model.stream(), model.scan(frame)
    model.fit(X, np.arange(len(X)) % 2)
    assert stream.push(frame).equals(expected)


def test_events_are_the_runs_without_flickers_and_end_at_holes(model):
    frame, _ = recording(1600)
    timeline = model.scan(frame.drop(frame.index[1300:1400]), 4)
    timeline.iloc[30:33, 0] = "_fast"
    runs = events(timeline)
    assert runs.label.tolist() == ["rest", "$slow", "_fast", "rest", "rest"]
    lags = frame.index.get_indexer(runs.start[1:4]) - [400, 800, 1200]
    assert ((lags > 0) & (lags < LENGTH)).all()
    assert runs.confidence.between(0.7, 1).all()
    assert len(events(timeline, min_windows=1)) >= 7
    assert events(timeline[:0]).empty


@given(st.lists(st.sampled_from("ab c"), min_size=1, max_size=60), st.integers(1, 6))
def test_events_cover_the_timeline_and_keep_long_runs(labels, fewest):
    timeline = pd.DataFrame({"prediction": labels})
    runs = events(timeline, fewest)
    sizes = runs.stop - runs.start + 1
    assert sizes.sum() == len(labels) and (len(runs) == 1 or sizes.min() >= fewest)
    assert (runs.label != runs.label.shift()).all()
    own = timeline.prediction
    long = own.groupby((own != own.shift()).cumsum()).transform("size") >= fewest
    assert_array_equal(runs.label.repeat(sizes)[long.to_numpy()], own[long])


def test_events_refuses_a_regressors_timeline():
    with pytest.raises(ValueError, match="needs classes"):
        events(pd.DataFrame({"prediction": [0.5], "unfamiliar": [0.1]}))


@pytest.mark.parametrize("regression", [False, True])
def test_plot_scan_shows_classes_doubts_and_evidence(regression):
    pytest.importorskip("matplotlib")
    kind = XRocketRegressor if regression else XRocketClassifier
    model, X = fitted(
        kind(XRocket(900)), targets=(lambda x: x.flow.std()) if regression else None
    )
    frame, _ = recording(1500)
    frame.iloc[900:1100, 0] = 0
    ax = Explainer(model, X).plot_scan(frame[["heat", "flow"]])
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["heat", "flow"]
    heat, flow = abs(ax.images[0].get_array()).sum(axis=1)
    assert flow > heat
    above = next(own for own in ax.figure.axes if own.get_legend())
    listed = {label.get_text().strip() for label in above.get_legend().get_texts()}
    assert listed == {
        "unfamiliar",
        *(() if regression else ["rest", r"\$slow", "_fast"]),
    }
    spans = [path.get_extents() for path in above.collections[0].get_paths()]
    assert any(span.x0 < 1000 < span.x1 for span in spans)
