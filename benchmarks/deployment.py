"""From hapt's recordings to events, a stream and an ONNX file, on people held out.

deployment.py RECORDINGS [--long]
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket
from numpy.lib.stride_tricks import sliding_window_view
from timing import run_alone, seconds, show

from sktime_xrocket import XRocketClassifier, events, windows

LENGTH, RATE = 128, 50
DAY = """
import pickle, time, numpy as np
model, started = pickle.load(open("{0}/model", "rb")), time.perf_counter()
model.scan(np.load("{0}/day.npy", mmap_mode="r"), {1})
print(time.perf_counter() - started)
"""


def load(folder):
    """Return the channels' names, and the recordings of two thirds of the people."""
    frame = pd.read_parquet(Path(folder, "hapt.parquet"))
    recordings = [
        own.set_axis(pd.timedelta_range(0, periods=len(own), freq="20ms"))
        for _, own in frame.groupby("recording")
    ]
    new = frame.subject.unique()[::3]
    sides = [[r for r in recordings if (r.subject.iloc[0] in new) == s] for s in (0, 1)]
    return list(frame.columns[:6]), *sides


def cases_of(frame, stride):
    return sliding_window_view(frame.to_numpy(), LENGTH, axis=0)[::stride].copy()


def agreement(model, session, recording, channels):
    """Return how the timeline fares against the labels, the stream and the file."""
    frame, stream = recording[channels], model.stream(8)
    timeline = model.scan(frame, 8)
    runs = events(timeline)
    live = pd.concat(
        stream.push(frame[i : i + RATE]) for i in range(0, len(frame), RATE)
    )
    scores = session.run(None, {"x": cases_of(frame, 8).astype(np.float32)})[0]
    first, last = (recording.label.shift(n)[timeline.index] for n in (LENGTH - 1, 0))
    smoothed = runs.set_index("start").label.reindex(timeline.index, method="ffill")
    return {
        "windows right": (timeline.prediction == last)[first == last].mean(),
        "right as events": (smoothed == last)[first == last].mean(),
        "stream agrees": (live.prediction == timeline.prediction).mean(),
        "ONNX agrees": (model.classes_[scores.argmax(1)] == timeline.prediction).mean(),
    }


def scan_speed(model, peer, frame):
    for stride in (2, 8, 32, 128):
        cases = cases_of(frame, stride)
        some = cases[:300]
        ours, plain, rocket = seconds(
            partial(model.scan, frame, stride),
            partial(model.predict_proba, cases),
            partial(peer.predict_proba, some),
            budget=1.5,
        )
        yield {
            "stride": stride,
            "µs a window": ours / len(cases) * 1e6,
            "x predict_proba": plain / ours,
            "x MiniRocketClassifier": rocket / len(some) * len(cases) / ours,
        }


def push_speed(model, frame):
    window = cases_of(frame, 10**6)
    rocket = partial(MiniRocket().fit(window).transform, window)
    for name, data in {"array": frame.to_numpy(), "frame": frame}.items():
        stream = model.stream(8)
        stream.push(data[:LENGTH])
        chunks = iter([data[i : i + 8] for i in range(LENGTH, 4000, 8)])
        ours, peer = seconds(
            lambda s=stream, c=chunks: s.push(next(c)), rocket, most=300
        )
        yield {"chunks": name, "µs a push": ours * 1e6, "MiniRocket µs": peer * 1e6}


def exported(model, path, cases):
    started, options = time.perf_counter(), onnxruntime.SessionOptions()
    size = model.to_onnx(path).stat().st_size
    row = {"export s": time.perf_counter() - started, "MB": size / 1e6}
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    calls = (
        partial(session.run, None, {"x": cases[:n].astype("f4")}) for n in (1, 100)
    )
    one, many = seconds(*calls) * 1e3
    return session, row | {"ms for one case": one, "ms for 100": many}


def long_runs(model, frame, folder):
    """Scan a day from a memmap, and stream one recording for 100 million points."""
    values = frame.to_numpy(float)
    np.save(folder / "day.npy", np.resize(values, (86_400 * RATE, 6)))
    pd.to_pickle(model, folder / "model")
    for stride in (2, 128):
        took, peak = run_alone(DAY.format(folder, stride))
        print(f"A day at stride {stride}: {float(took):.1f} s, {peak / 1e9:.2f} GB")
    values, stream = values[: len(values) // 16 * 16], model.stream(16)
    stream.push(values)
    first = stream.push(values)
    for _ in range(10**8 // len(values)):
        last = stream.push(values)
    print(
        "Drift:", abs(last.iloc[:, 1:].to_numpy() - first.iloc[:, 1:].to_numpy()).max()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--long", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    channels, known, new = load(options.folder)
    X, y, groups = windows(
        [r[channels] for r in known], [r.label for r in known], LENGTH
    )
    people = np.array([r.subject.iloc[0] for r in known])[groups]
    model = XRocketClassifier().fit(X, y, people)
    frame = pd.concat([r[channels] for r in new[:4]], ignore_index=True)
    frame.index = pd.timedelta_range(0, periods=len(frame), freq="20ms")
    with tempfile.TemporaryDirectory() as name:
        if options.long:
            return long_runs(model, frame, Path(name))
        peer = MiniRocketClassifier().fit(np.stack([x.T for x in X[::4]]), y[::4])
        show(pd.DataFrame(scan_speed(model, peer, frame)))
        show(pd.DataFrame(push_speed(model, frame)), digits=0)
        rows = []
        for label, own in {
            "default": model,
            "pruned": model.prune(X, y, 0.1, people),
        }.items():
            session, row = exported(own, Path(name, label), cases_of(frame, 8))
            found = pd.DataFrame(agreement(own, session, r, channels) for r in new)
            rows.append({"model": label, **found.mean() * 100, **row})
        show(pd.DataFrame(rows), digits=2)


if __name__ == "__main__":
    main()
