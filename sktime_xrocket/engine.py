"""Fit a plan, and transform a panel with it in bounded batches on a back end."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.backends.cpu import LANES, find_quantiles, reader
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.fitting import Tools, fit_plan
from sktime_xrocket.core.moments import Moments, measure
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.memory import check_memory
from sktime_xrocket.progress import one_job, progress
from sktime_xrocket.threads import threads


@singledispatch
def measure_spans(panel: Panel) -> list[Moments]:
    """Measure each of the panel's spans."""
    parts = []
    with progress("fit", panel.n_points, "points") as advance:
        for span in panel.spans():
            parts.append(measure(panel, span))
            advance(int(panel.lengths[span].sum()))
    return parts


def fit(settings: Settings, panel: Panel) -> Plan:
    """Fit a plan. It is the same whichever back end will run it."""
    tools = Tools(
        measure_spans, reader, find_quantiles, partial(transform, compute=Compute())
    )
    with one_job(), one_blas_thread():
        return fit_plan(settings, panel, tools)


def conform(plan: Plan, panel: Panel) -> Panel:
    """Return the panel with the plan's channels, after checking all of its values."""
    panel = panel.matched(plan.channels, plan.named, plan.used).with_gaps(plan.fill)
    panel.check_step(plan.step, plan.dated, "the training cases")
    panel.check_values(plan.limits)
    return panel


def check_table(n_cases: int, n_features: int) -> None:
    """Refuse a feature table that does not fit in memory."""
    check_memory(
        4 * n_cases * n_features,
        f"The table of {n_cases:,} cases x {n_features:,} features",
        "Transform the cases in batches, or let transform_into(X, out) write the "
        "batches to an array on disk, such as a numpy memmap.",
    )


def transform(
    plan: Plan,
    panel: Panel,
    compute: Compute,
    out: Any = None,
    reduce: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Return the features of a panel as float32 (cases, features).

    With ``out``, they are written to it a batch of rows at a time, after ``reduce``.
    """
    if out is None:
        check_table(len(panel), len(plan))
        out = np.empty((len(panel), len(plan)), dtype=np.float32)
    panel = conform(plan, panel)
    return run(plan, panel, compute.decided(plan, panel), out, reduce)


def run(
    plan: Plan,
    panel: Panel,
    compute: Compute,
    out: Any,
    reduce: Callable[[np.ndarray], np.ndarray] | None,
) -> Any:
    """Do the work of ``transform`` on a checked panel, with the back end decided."""
    if compute.tentative:
        with compute.trying_gpu():
            return run(plan, panel, Compute("torch"), out, reduce)
        compute = compute.on_numba()
    backend, n_threads = compute.build(plan), compute.n_threads
    most = backend.batch_cases
    if n_threads > 1:
        most = min(most, -(-len(panel) // (4 * n_threads * LANES)) * LANES)
    direct = (
        plan.schedule.is_sorted
        and reduce is None
        and type(out) is np.ndarray
        and out.dtype == np.float32
        and out.flags.c_contiguous
    )

    def count(batch: slice | np.ndarray, thread_map: Callable[..., Any] = map) -> int:
        values, lengths = panel.padded(batch)
        if direct and isinstance(batch, slice):
            backend.count(values, lengths, out[batch], thread_map)
        else:
            features = np.empty((len(lengths), len(plan)), dtype=np.float32)
            backend.count(values, lengths, features, thread_map)
            features = plan.schedule.unsorted(features, axis=1)
            features = features if reduce is None else reduce(features)
            if isinstance(batch, slice):
                out[batch] = features
            else:
                for row, row_features in zip(batch, features, strict=True):
                    out[row] = row_features
        return int(lengths.sum())

    def is_long(batch: slice | np.ndarray) -> bool:
        return panel.lengths[batch][0] > backend.batch_points

    batches = partial(panel.batches, backend.batch_points, most, LANES)
    with (
        progress("transform", panel.n_points, "points") as advance,
        threads(n_threads) as thread_map,
    ):
        # Threads share a long case's time, and otherwise take a batch each.
        for batch in filter(is_long, batches()):
            count(
                batch,
                partial(_reporting, thread_map, advance, plan, panel.lengths[batch]),
            )
        for n_points in thread_map(count, (b for b in batches() if not is_long(b))):
            advance(n_points)
    return out


def transform_in_batches(
    plan: Plan, panel: Panel, compute: Compute, n_cases: int, label: str = "transform"
) -> Generator[np.ndarray, None, None]:
    """Yield the features of ``n_cases`` cases at a time, in order."""
    panel = conform(plan, panel)
    compute = compute.decided(plan, panel)
    with progress(label, len(panel), "cases") as advance:
        for start in range(0, len(panel), n_cases):
            batch = panel.take(slice(start, start + n_cases))
            yield transform(plan, batch, compute)
            advance(len(batch))


def _reporting(
    thread_map: Callable[..., Iterator[Any]],
    advance: Callable[[int], None],
    plan: Plan,
    lengths: np.ndarray,
    function: Callable[[Any], Any],
    pieces: Sequence[Any],
) -> Iterator[Any]:
    """Map over a long case's pieces for one stage, and report each."""
    share = int(lengths[0]) // (len(pieces) * len(plan.schedule.stages))
    for result in thread_map(function, pieces):
        advance(share)
        yield result
