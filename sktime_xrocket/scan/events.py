"""From a timeline of windows to runs of one class."""

import heapq
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.schedule import runs
from sktime_xrocket.core.settings import MAX_LENGTH, check_count

#: Without a record of the window's length, a run needs this many rows.
FEWEST_ROWS = 3
#: Rows that lie this many usual steps apart have a hole between them.
HOLE_STEPS = 1.9


def events(timeline: pd.DataFrame, min_windows: int | None = None) -> pd.DataFrame:
    """Turn a classifier's timeline into runs of one class, ignoring flickers.

    A *flicker* is a run of too few windows. Shortest first, each joins the longer of
    its neighbours. No run crosses a hole as long as the stride.

    Parameters
    ----------
    timeline : DataFrame
        What ``scan`` returns, or the rows of a stream joined by ``pd.concat``.
    min_windows : int, optional
        The fewest windows in a run. By default 3, or those that end within half of a
        window's length if they are more. Use 1 to keep every change.

    Returns
    -------
    DataFrame, with a row for each run
        ``start`` and ``stop`` are the times of its first and last row in the timeline,
        so they lag the real event by about half a window. ``confidence`` is the mean
        probability of its ``label`` over its rows, flickers included.

    See Also
    --------
    XRocketClassifier.scan : It makes the timeline.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_xrocket import events
    >>> timeline = pd.DataFrame({"prediction": list("aaaabaaaabbbb")})
    >>> events(timeline)[["start", "stop", "label"]]
       start  stop label
    0      0     8     a
    1      9    12     b
    """
    if "prediction" not in getattr(timeline, "columns", ()):
        raise ValueError("events needs a classifier's timeline, as scan returns it.")
    has_classes = any(str(name).startswith("p[") for name in timeline.columns)
    if timeline["prediction"].dtype.kind == "f" and not has_classes:
        raise ValueError(
            "This timeline has a regressor's values, and events needs classes. Cut "
            "them into some first, as with pd.cut."
        )
    if not timeline.index.is_monotonic_increasing:
        raise ValueError("The timeline must be of one recording, in order of time.")
    if min_windows is None:
        overlap = timeline.attrs.get("length", 0) // timeline.attrs.get("stride", 1)
        min_windows = max(FEWEST_ROWS, overlap // 2)
    check_count("min_windows", min_windows, MAX_LENGTH)
    codes, labels = pd.factorize(timeline["prediction"], use_na_sentinel=False)
    stretch = _stretches(timeline.index, timeline.attrs)
    joined = _without_flickers(codes, stretch, min_windows)
    edges = runs(joined, stretch) if len(codes) else np.zeros(1, np.int64)
    support = (codes == joined).astype(float)
    for code, label in enumerate(labels if has_classes else ()):
        support[joined == code] = timeline[f"p[{label}]"].to_numpy()[joined == code]
    firsts = edges[:-1]
    return pd.DataFrame(
        {
            "start": timeline.index[firsts],
            "stop": timeline.index[edges[1:] - 1],
            "label": labels[joined[firsts]],
            "confidence": np.add.reduceat(support, firsts) / np.diff(edges),
        }
    )


def _stretches(times: pd.Index, attrs: dict[Any, Any]) -> np.ndarray:
    """Number the rows by the unbroken stretch that they are in."""
    steps = np.diff(getattr(times, "asi8", times))
    if len(steps) == 0:
        return np.zeros(len(times), np.int64)
    # After a hole, a whole window passes before the next row.
    factor = max(attrs.get("length", 0) / attrs.get("stride", 1), HOLE_STEPS)
    return np.append(
        0, steps > factor * np.quantile(steps, 0.5, method="lower")
    ).cumsum()


def _without_flickers(
    codes: np.ndarray, stretch: np.ndarray, fewest: int
) -> np.ndarray:
    """Return each row's class once the short runs have joined their neighbours."""
    if len(codes) == 0:
        return codes
    edges = runs(codes, stretch)
    label, part = codes[edges[:-1]].tolist(), stretch[edges[:-1]].tolist()
    size, n_runs = np.diff(edges).tolist(), len(label)
    before, after = list(range(-1, n_runs - 1)), list(range(1, n_runs + 1))
    queue = [(rows, run) for run, rows in enumerate(size) if rows < fewest]
    heapq.heapify(queue)
    while queue:
        rows, run = heapq.heappop(queue)
        near = [
            n
            for n in (before[run], after[run])
            if 0 <= n < n_runs and part[n] == part[run]
        ]
        if rows != size[run] or not near:
            continue
        host = max(near, key=size.__getitem__)
        for other in [run, *(n for n in near if n != host and label[n] == label[host])]:
            size[host], size[other] = size[host] + size[other], 0
            if before[other] >= 0:
                after[before[other]] = after[other]
            if after[other] < n_runs:
                before[after[other]] = before[other]
        if size[host] < fewest:
            heapq.heappush(queue, (size[host], host))
    return np.repeat(label, size)
