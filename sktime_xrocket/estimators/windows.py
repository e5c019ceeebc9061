"""From labelled recordings to cases."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.containers import native
from sktime_xrocket.core.pairing import in_case_order
from sktime_xrocket.core.schedule import runs
from sktime_xrocket.estimators.inputs.recording import (
    SHORTEST_STEP,
    check_time_alone,
    points_of,
)
from sktime_xrocket.estimators.inputs.times import (
    find_holes,
    plain_times,
    steps_of,
    time_order,
)

#: Each window is a small object, so there is a limit to their number.
MAX_WINDOWS = 2_000_000


def windows(
    recordings: Any, labels: Any, length: Any, stride: Any = None
) -> tuple[list[pd.DataFrame], np.ndarray, np.ndarray]:
    """Cut recordings into windows, to train and validate a model on.

    No window crosses a hole in the time stamps, a change of class or a point without a
    label. Windows are views of the recordings, so overlap copies no data.

    Parameters
    ----------
    recordings : DataFrame (n_timepoints, n_channels), or a list of them
        A series or an array may stand for a frame.
    labels : array-like (n_timepoints,), or a list with one for each recording
        Each time point's class or target, and NaN or None where it has none. Floats
        are taken as targets if any has a fraction, and all else as classes.
    length : int or duration
        The points in a window. A duration, such as "2s", needs a time index.
    stride : int or duration, optional
        From the start of one window to that of the next. By default ``length``.

    Returns
    -------
    X : list of DataFrame (length, n_channels)
        They keep the channels' names and the time stamps.
    y : ndarray (n_windows,)
        Each window's class, or the target at its last point.
    groups : ndarray (n_windows,)
        For scikit-learn's group splitters: the position of each window's recording.
        For a single recording, that of its unbroken stretch of one class.

    See Also
    --------
    XRocketClassifier.scan : Predictions for the windows of a new recording.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sktime_xrocket import windows
    >>> times = pd.date_range("2025-01-01", periods=100, freq="100ms")
    >>> recording = pd.DataFrame({"flow": np.arange(100.0)}, times)
    >>> X, y, groups = windows(recording, ["open"] * 60 + ["shut"] * 40, "3s")
    >>> X[0].shape, y.tolist(), groups.tolist()
    ((30, 1), ['open', 'open', 'shut'], [0, 0, 1])
    """
    if not isinstance(recordings, list | tuple):
        recordings, labels = [recordings], [labels]
    if len(labels) != len(recordings):
        raise ValueError(
            f"There are {len(recordings)} recordings but {len(labels)} sets of labels. "
            "Pass a list with one for each recording."
        )
    pairs = [
        _in_order(*pair, i)
        for i, pair in enumerate(zip(recordings, labels, strict=True))
    ]
    are_targets = any(_has_fractions(own) for _, own in pairs)
    X: list[pd.DataFrame] = []
    y, groups = [], []
    for position, (frame, own) in enumerate(pairs):
        size = _points("length", length, frame.index)
        step = size if stride is None else _points("stride", stride, frame.index)
        for stretch, (first, stop) in enumerate(
            _stretches(frame.index, own, are_targets)
        ):
            starts = range(first, stop - size + 1, step)
            if len(X) + len(starts) > MAX_WINDOWS:
                raise ValueError(
                    f"That would be over {MAX_WINDOWS:,} windows; use a longer stride."
                )
            X += [frame.iloc[start : start + size] for start in starts]
            y += own.iloc[np.array(starts, np.int64) + size - 1].tolist()
            groups += [position if len(pairs) > 1 else stretch] * len(starts)
    if not X:
        raise ValueError(
            f"No labelled stretch without a hole or a change of class is as long as "
            f"length={length!r}. Use a shorter length. If the labels are targets, and "
            "not classes, give them as floats with fractions, as with labels + 1e-9."
        )
    return X, np.array(y), np.array(groups)


def _in_order(
    recording: Any, labels: Any, position: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Return a recording and its labels, sorted by time."""
    frame, labels = pd.DataFrame(native(recording), copy=False), native(labels)
    if np.ndim(labels) != 1 or len(labels) != len(frame):
        raise ValueError(
            f"Recording {position} has {len(frame)} time points, so it needs that many "
            f"labels, but got the shape {np.shape(labels)}."
        )
    if isinstance(labels, pd.Series):
        labels = in_case_order(labels, frame.index)
    check_time_alone(frame.index)
    order = time_order(plain_times(frame.index), position)
    return frame.iloc[order], pd.Series(labels).iloc[order]


def _has_fractions(labels: pd.Series) -> bool:
    return labels.dtype.kind == "f" and bool((labels.dropna() % 1).any())


def _points(name: str, value: Any, times: pd.Index) -> int:
    """Return a number of points, given that or a duration."""
    steps, dated = steps_of(plain_times(times))
    # A recording without a step is too short for any window.
    step = float(np.median(steps)) if len(steps) else SHORTEST_STEP
    return points_of(name, value, step if dated else None)


def _stretches(
    times: pd.Index, labels: pd.Series, are_targets: bool
) -> Iterator[tuple[int, int]]:
    """Yield the unbroken, labelled runs of points."""
    if len(times) == 0:
        return
    codes = labels.notna().to_numpy() - 1 if are_targets else pd.factorize(labels)[0]
    times = plain_times(times)
    edges = np.union1d(
        runs(codes), find_holes(times, steps_of(times)[0], strict=True) + 1
    )
    yield from (run for run in pairwise(edges.tolist()) if codes[run[0]] >= 0)
