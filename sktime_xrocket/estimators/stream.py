"""A model's predictions along a recording, at once or chunk by chunk."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.spikes import may_have_spikes
from sktime_xrocket.estimators.inputs.recording import (
    SHORTEST_STEP,
    Chunk,
    Cutter,
    Stretch,
    is_count,
    points_of,
)
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.progress import progress
from sktime_xrocket.scan.scores import Scanner
from sktime_xrocket.threads import threads

#: A piece of a chunk has this many strides, within these numbers of values, or this
#: many windows' lengths if those are more.
PIECE_STRIDES, PIECE_VALUES, PIECE_WINDOWS = 2048, (2**16, 2**19), 32
#: The most values in the windows that are computed one by one at a time.
WINDOW_VALUES = 2**22


class Stream:
    """Gives a model's timeline as the recording arrives. ``model.stream()`` makes one.

    It holds the model as it was then, and less than one window of points. It can be
    pickled at any time.

    Parameters
    ----------
    model : fitted XRocketClassifier or XRocketRegressor
    stride : int or duration, optional
        As for ``scan``.

    See Also
    --------
    XRocketClassifier.scan : The same rows for a whole recording.

    Examples
    --------
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import XRocketClassifier
    >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
    >>> model = XRocketClassifier().fit(X, y)
    >>> stream = model.stream(stride=50)
    >>> [len(stream.push(case.T)) for case in X[:3]]
    [1, 2, 2]
    """

    def __init__(self, model: Any, stride: Any = None) -> None:
        self._model, length = model, round(model.familiarity_.length)
        stride = length if stride is None else stride
        plan = model.transformer_.plan
        step = plan.step if plan.dated and plan.step else None
        points = points_of("stride", stride, step or SHORTEST_STEP)
        # Without a step from training, a duration has to wait for the recording's.
        stride = points if step or is_count(stride) else stride
        self._cutter = Cutter(length, stride, wait=length)

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model, "_cutter": self._cutter}

    @cached_property
    def _columns(self) -> pd.Index:
        model = self._model
        if self._labels is not None:
            names = (f"p[{label}]" for label in model.classes_.tolist())
            return pd.Index(["prediction", "unfamiliar", *names])
        n_targets = model._raw_answers(model.transformer_.plan.neutral[None]).shape[1]
        several = [f"prediction[{i}]" for i in range(n_targets)]
        return pd.Index([*(several if n_targets > 1 else ["prediction"]), "unfamiliar"])

    @cached_property
    def _labels(self) -> Any:
        return (
            None if self._model._regression else pd.Series(self._model.classes_).array
        )

    def _table(self, parts: list[np.ndarray], times: pd.Index) -> pd.DataFrame:
        """Label the model's answers, in which a class is its position."""
        answers = _joined(parts) if parts else np.empty((0, len(self._columns)))
        if self._labels is None:
            return pd.DataFrame(answers, times, self._columns, copy=False)
        columns = [self._labels.take(answers[:, 0].astype(np.intp)), *answers.T[1:]]
        timeline = pd.DataFrame(dict(enumerate(columns)), times, copy=False)
        # This is quicker than having pandas read the names for each push.
        timeline.columns = self._columns
        return timeline

    @property
    def length(self) -> int:
        """The points in a window."""
        return self._cutter.length

    def read(self, chunk: Any) -> Chunk:
        """Return a chunk's values, times and channels, as ``push`` reads them.

        Parameters
        ----------
        chunk : as for ``push``

        Returns
        -------
        tuple of ndarray (n_timepoints, n_channels), Index, and tuple or None
        """
        return Chunk.of(chunk, self._cutter.n_seen, self._cutter.channels)

    def push(self, chunk: Any) -> pd.DataFrame:
        """Take the next points, and return the rows of ``scan`` that they complete.

        Parameters
        ----------
        chunk : DataFrame or array (n_timepoints, n_channels)
            Its times must follow those before it. An array's points are numbered on
            from the last chunk's. A chunk that is refused leaves the stream as it was.

        Returns
        -------
        DataFrame
            It has no rows if no window is complete.
        """
        model, cutter = self._model, self._cutter
        plan, given = model.transformer_.plan, self.read(chunk)
        size = self._piece_size()
        times: list[pd.Index] = []

        def stretches() -> Iterator[Stretch]:
            nonlocal cutter
            for piece in given.pieces(size) if len(given.times) else ():
                cutter, complete = cutter.cut(plan, piece)
                times.extend(stretch.ends for stretch in complete)
                yield from complete
                advance(len(piece.times))

        n_threads = Compute.of(model.transformer_).n_threads
        with (
            progress("scan", max(len(given.times), 1), "points") as advance,
            threads(n_threads if len(given.times) > size else 1) as thread_map,
            one_blas_thread(),
        ):
            found = list(thread_map(self._answer, stretches()))
        index, *later = times or [given.times[:0]]
        index = index.append(later) if later else index
        timeline = self._table(found, index)
        if type(cutter.stride) is int:
            timeline.attrs = {"length": cutter.length, "stride": cutter.stride}
        self._cutter = cutter
        return timeline

    def _piece_size(self) -> int:
        length, stride = self._cutter.length, self._cutter.stride
        low, high = (
            n // len(self._model.transformer_.plan.channels) for n in PIECE_VALUES
        )
        wanted = PIECE_STRIDES * (stride if type(stride) is int else length)
        return max(min(max(wanted, low), high), PIECE_WINDOWS * length)

    def _answer(self, stretch: Stretch) -> np.ndarray:
        """Answer a stretch's windows, at once where that is quicker and the same."""
        model, length, head = self._model, self._cutter.length, self._model.estimator_
        values, stride, plan = stretch.values, stretch.stride, model.transformer_.plan
        cases = windows_of(values, length, stride)
        if not isinstance(head, RidgeHead):
            return self._as_cases(cases, np.arange(len(cases)))
        scanner = head.derive(Scanner, length, plan=plan)
        apart = may_have_spikes(values, length, stride, head.largest_jumps_)
        if plan.fill:
            apart |= _with_any(np.isnan(values[plan.used]).any(axis=0), length, stride)
        scores = None
        if scanner.repays(len(cases), stride):
            unusual = scanner.unusual(values)
            alone = apart | _with_any(unusual, length, stride)
            if scanner.repays(len(cases), stride, int(alone.sum())):
                scores, apart = scanner.slide(values, stride, unusual), alone
        if scores is None and apart.any():
            return self._as_cases(cases, np.arange(len(cases)))
        panel = Panel(cases, plan.channels)
        if scores is None:
            scores, compute = (
                np.empty((len(cases), scanner.n_scores)),
                Compute.of(model.transformer_),
            )
            compute = compute.decided(scanner.plan, panel)
            engine.run(scanner.plan, panel, compute, scores, scanner.head.predict)
        found = model._answers(scores, model.familiarity_.scores(panel))
        if apart.any():
            found[apart] = self._as_cases(cases, np.flatnonzero(apart))
        return np.asarray(found)

    def _as_cases(self, cases: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Answer windows as ``predict`` does, each with its own spikes and gaps."""
        plan, step = (
            self._model.transformer_.plan,
            max(WINDOW_VALUES // cases[0].size, 1),
        )
        found = []
        for start in range(0, len(chosen), step):
            own = slice(start, start + step)
            panel = Panel(
                cases[own if len(chosen) == len(cases) else chosen[own]], plan.channels
            )
            found.append(self._model._answers_of(panel.with_gaps(plan.fill)))
        return _joined(found)


def windows_of(values: np.ndarray, length: int, stride: int) -> np.ndarray:
    """Return a stretch (channels, time) as (windows, channels, length), uncopied."""
    if values.shape[1] == length:
        return values[None]
    return sliding_window_view(values, length, axis=1)[:, ::stride].swapaxes(0, 1)


def _with_any(points: np.ndarray, length: int, stride: int) -> np.ndarray:
    """Return which windows hold a marked point."""
    totals = np.append(0, points.cumsum())
    return np.asarray(totals[length:] > totals[:-length])[::stride]


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Use up some tables for one, so that a long timeline is not held twice."""
    if len(parts) == 1:
        return parts[0]
    stop = sum(map(len, parts))
    whole = np.empty((stop, parts[0].shape[1]))
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop -= len(part)
    return whole
