"""The estimators on Dask arrays (cases, channels, time), chunked in any way.

Each task runs the local engine on a chunk of cases, so features equal the local ones.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import groupby, pairwise
from operator import add
from typing import Any

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.gaps import unpadded_lengths
from sktime_xrocket.core.moments import Moments, measure
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.estimators.features import FeatureMethods
from sktime_xrocket.estimators.inputs import check_axes, numbers
from sktime_xrocket.estimators.models import ModelMethods
from sktime_xrocket.extras import require
from sktime_xrocket.head.source import Source, T, source_of
from sktime_xrocket.head.table import Fresh, Held, Labels, Request, n_held
from sktime_xrocket.progress import progress

require("dask")

import dask
import dask.array as da
from dask.callbacks import Callback
from dask.core import flatten
from distributed import as_completed, futures_of

#: Feature values in one chunk of ``transform``'s result: 512 MB.
CHUNK_FEATURES = 2**27
#: Training cases in one task, where there are enough for this many tasks. Each pass
#: sends a few vectors to each task and back, so small ones would mostly move data.
TASK_CASES, FEWEST_TASKS = 50_000, 8


def fit(
    model: Any,
    X: da.Array,
    y: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> Any:
    """Fit an XRocket, XRocketClassifier or XRocketRegressor in place, and return it.

    Parameters
    ----------
    model : XRocket, XRocketClassifier or XRocketRegressor
    X : Dask array (n_cases, n_channels, n_timepoints)
    y, groups, sample_weight : array or Dask array, for a classifier or regressor
        As for its ``fit``. They are brought into this process's memory.

    Returns
    -------
    model

    See Also
    --------
    transform, predict : Lazy results of the fitted model.

    Examples
    --------
    >>> import dask.array as da
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import XRocketClassifier, distributed
    >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
    >>> cases = da.from_array(X, chunks=(10, 6, 100))
    >>> model = distributed.fit(XRocketClassifier(), cases, y)
    >>> distributed.predict(model, cases).compute().shape
    (40,)
    """
    if not isinstance(model, FeatureMethods | ModelMethods):
        raise TypeError(
            "model must be an XRocket, XRocketClassifier or XRocketRegressor, got "
            f"{type(model).__name__}."
        )
    # Once for all passes: optimizing each would give one key different tasks, on which
    # the scheduler can deadlock.
    panel = _DaskPanel(*dask.optimize(_by_cases(X)))
    check_axes(panel)
    estimator: Any = model
    if isinstance(model, FeatureMethods):
        return estimator.fit(panel)
    return estimator.fit(panel, *dask.compute(y, groups, sample_weight, traverse=False))


def transform(model: Any, X: da.Array) -> da.Array:
    """Return the features of a transformer, or of a model's, lazily.

    Parameters
    ----------
    model : a fitted estimator of this package
    X : Dask array (n_cases, n_channels, n_timepoints)

    Returns
    -------
    Dask array (n_cases, n_features)
    """
    model._require_fit()
    if isinstance(model, ModelMethods):
        model, *others = (own.transformer_ for own in model._outputs().values())
        if any(other.plan != model.plan for other in others):
            raise ValueError(
                "Each label column of this pruned model has features of its own. Pass "
                "one of the models in model.classifiers_."
            )
    return _features(model.plan, _by_cases(X), Compute.of(model))


def predict(model: Any, X: da.Array) -> da.Array:
    """Return the lazy predictions of a fitted classifier or regressor.

    Parameters
    ----------
    model : a fitted estimator of this package
    X : Dask array (n_cases, n_channels, n_timepoints)

    Returns
    -------
    Dask array, with a row for each case
    """
    if not isinstance(model, ModelMethods):
        raise TypeError("predict needs an XRocketClassifier or XRocketRegressor.")
    model._require_fit()
    # A copy, since the model may be fitted again before the result is computed.
    model, X = deepcopy(model), _by_cases(X)
    plan = next(iter(model._outputs().values())).transformer_.plan
    _check_channels(plan, X)
    # One made-up case shows the result's shape and type.
    example = _predict(model, Panel(plan.center[None, :, None]))
    return _map_cases(_predict, model, X, example)


def _predict(model: Any, panel: Panel) -> np.ndarray:
    columns = [own._predict(panel) for own in model._outputs().values()]
    if len(columns) == 1:
        return np.asarray(columns[0])
    kinds = {column.dtype.kind for column in columns}
    return np.stack(columns, axis=1, dtype=None if len(kinds) == 1 else object)


def _features(plan: Plan, X: da.Array, compute: Compute) -> da.Array:
    _check_channels(plan, X)
    most = max(1, CHUNK_FEATURES // len(plan))
    sizes = [
        min(most, size - start)
        for size in X.chunks[0]
        for start in range(0, size, most)
    ]
    function = partial(engine.transform, compute=compute)
    example = np.empty((0, len(plan)), np.float32)
    return _map_cases(function, plan, X.rechunk({0: tuple(sizes)}), example)


def _check_channels(plan: Plan, X: da.Array) -> None:
    Panel(X).matched(plan.channels, plan.named, plan.used)


def _by_cases(X: da.Array) -> da.Array:
    """Return X with whole cases in each chunk."""
    if not isinstance(X, da.Array) or X.ndim != 3:
        raise TypeError("X must be a Dask array of shape (cases, channels, time).")
    if np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size; call X.compute_chunk_sizes().")
    numbers(np.empty(0, X.dtype))
    Panel(X)
    whole = X.numblocks[1:] == (1, 1)
    return X.rechunk((tuple(filter(None, X.chunks[0])) if whole else "auto", -1, -1))


def _panel(chunk: np.ndarray, start: int) -> Panel:
    """Wrap a chunk, so that errors give a case's position in all of X."""
    return Panel(numbers(chunk), ids=range(start, start + len(chunk)))


def _once(value: Any) -> Any:
    """Make a value one task of the graph, which each worker fetches once."""
    return dask.delayed(value, traverse=False)


def _map_cases(
    function: Callable[[Any, Panel], np.ndarray],
    shared: Any,
    X: da.Array,
    example: np.ndarray,
) -> da.Array:
    def run(chunk: np.ndarray, shared: Any, block_info: Any = None) -> np.ndarray:
        return function(shared, _panel(chunk, block_info[0]["array-location"][0][0]))

    chunks = (X.chunks[0], *((size,) for size in example.shape[1:]))
    dropped = [1, 2][example.ndim - 1 :]
    return da.map_blocks(
        run,
        X,
        _once(shared),
        chunks=chunks,
        drop_axis=dropped,
        meta=example[:0],
        dtype=example.dtype,
    )


def _chunks(X: da.Array) -> list[tuple[Any, int]]:
    """Return each delayed chunk with the position of its first case."""
    starts = np.cumsum([0, *X.chunks[0][:-1]]).tolist()
    chunks = X.to_delayed(optimize_graph=False).ravel()
    return list(zip(chunks, starts, strict=True))


def _compute(label: str, results: list[Any], milestones: Sequence[Any] = ()) -> Any:
    """Compute results, with a bar over their chunks and over any small milestones."""
    jobs = [*results, *milestones]
    keys = set(flatten([job.__dask_keys__() for job in jobs]))
    with progress(label, len(keys), "chunks") as advance:
        # Dask's own threads work and call back here; a cluster returns futures.
        with Callback(posttask=lambda key, *_: advance(int(key in keys))):
            jobs = dask.persist(*jobs, optimize_graph=False)
        futures = futures_of(jobs)
        try:
            finished = futures and as_completed(futures, futures[0].client.loop)
            for future in finished:
                if future.status == "error":
                    future.result()
                advance(1)
            return dask.compute(*jobs[: len(results)])
        finally:
            # After Ctrl-C or an error, the traceback would keep the work going.
            for future in futures:
                future.release()


@dataclass(frozen=True, eq=False)
class _DaskPanel(Panel):
    """A Dask array of cases. ``ends`` has their lengths if NaN pads some of them."""

    ends: np.ndarray | None = None
    #: Whether ``ends`` is known, which takes a pass over the data.
    measured: bool = False

    @property
    def ragged(self) -> bool:
        return self.ends is not None

    @cached_property
    def lengths(self) -> np.ndarray:
        return super().lengths if self.ends is None else self.ends

    def with_gaps(self, fill: bool) -> "_DaskPanel":
        if self.measured:
            return replace(self, fill=fill)
        tasks = [dask.delayed(_lengths)(chunk) for chunk, _ in _chunks(self.cases)]
        parts = _compute("lengths", tasks)
        if all(part is None for part in parts):
            return replace(self, fill=fill, measured=True)
        sizes = zip(parts, self.cases.chunks[0], strict=True)
        parts = [
            [self.cases.shape[2]] * n if part is None else part for part, n in sizes
        ]
        return replace(self, fill=fill, ends=np.concatenate(parts), measured=True)

    def take(self, positions: slice | np.ndarray) -> "_DaskPanel":
        [cases] = dask.optimize(_by_cases(self.cases[positions]))
        return _DaskPanel(cases, sampling=self.sampling.take(positions))

    def check_values(self, limits: np.ndarray) -> None:
        chunks = _chunks(self.cases)
        _compute(
            "checks", [dask.delayed(_check)(*c, self.fill, limits) for c in chunks]
        )

    def gather(self, cases: np.ndarray) -> Panel:
        """Fetch some cases in one pass over the chunks that hold them."""
        [values] = _compute("sample", [self.cases[cases]])
        return Panel(numbers(values)).with_gaps(self.fill)


def _check(chunk: np.ndarray, start: int, fill: bool, limits: np.ndarray) -> None:
    _panel(chunk, start).with_gaps(fill).check_values(limits)


def _lengths(chunk: np.ndarray) -> np.ndarray | None:
    return unpadded_lengths(numbers(chunk))


@engine.measure_spans.register
def _measure_spans(panel: _DaskPanel) -> list[Moments]:
    """Measure the very spans that a local fit would, so that it rounds alike."""
    starts = np.cumsum([0, *panel.cases.chunks[0]])
    tasks = [
        list(spans)
        for _, spans in groupby(
            panel.spans(), lambda s: starts.searchsorted(s.start, "right")
        )
    ]
    X = panel.cases.rechunk(
        {0: tuple(spans[-1].stop - spans[0].start for spans in tasks)}
    )
    parts = [
        dask.delayed(_measure)(
            chunk, start, np.array([span.stop for span in spans]), panel.fill
        )
        for (chunk, start), spans in zip(_chunks(X), tasks, strict=True)
    ]
    return [moments for part in _compute("fit", parts) for moments in part]


def _measure(
    chunk: np.ndarray, start: int, stops: np.ndarray, fill: bool
) -> list[Moments]:
    panel, edges = _panel(chunk, start).with_gaps(fill), [0, *(stops - start).tolist()]
    return [measure(panel, slice(*span)) for span in pairwise(edges)]


@dataclass(frozen=True)
class _DaskSource(Source):
    def features(self, plan: Plan, cases: np.ndarray | None = None) -> np.ndarray:
        X = self.panel.cases if cases is None else self.panel.cases[cases]
        engine.check_table(len(X), len(plan))
        [features] = _compute("transform", [_features(plan, X, self.compute)])
        return np.array(features, order="C")

    def map(self, label: str, function: Callable[[Panel], T]) -> list[T]:
        shared, fill = _once(function), self.panel.fill
        chunks = _chunks(self.panel.cases)
        tasks = [dask.delayed(_apply)(shared, *chunk, fill) for chunk in chunks]
        return list(_compute(label, tasks))

    def passes(
        self, plan: Plan, exact: np.ndarray, labels: Labels
    ) -> Callable[[Request], np.ndarray]:
        X = self.panel.cases
        size = min(TASK_CASES, -(-len(X) // FEWEST_TASKS))
        if max(X.chunks[0]) < size // 2:
            X = X.rechunk({0: ("auto" if size * X[0].nbytes > 2**28 else size)})
        fresh = _once(partial(Fresh, plan, compute=self.compute))
        tables = [dask.delayed(_apply)(fresh, *c, plan.fill) for c in _chunks(X)]
        stops = np.cumsum(X.chunks[0])
        first = int(stops.searchsorted(n_held(plan, self.panel, exact), "right"))
        runs = [_once(labels.take(slice(*ends))) for ends in pairwise([0, *stops])]
        held = [dask.delayed(Held.of)(table, exact) for table in tables[:first]]
        kept = dask.persist(*held, *runs, optimize_graph=False)
        pairs = list(zip([*kept[:first], *tables[first:]], kept[first:], strict=True))

        def ask(request: Request) -> np.ndarray:
            shared = _once(request)
            parts = [dask.delayed(Request.answer)(shared, *pair) for pair in pairs]
            milestones = [dask.delayed(len)(part) for part in parts]
            while len(parts) > 1:
                parts = [reduce(add, parts[i : i + 2]) for i in range(0, len(parts), 2)]
            return np.asarray(_compute("fit", parts, milestones)[0])

        return ask


def _apply(
    function: Callable[[Panel], T], chunk: np.ndarray, start: int, fill: bool
) -> T:
    return function(_panel(chunk, start).with_gaps(fill))


source_of.register(_DaskPanel, _DaskSource)
