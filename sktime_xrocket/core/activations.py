"""Activations over time, bit for bit those that the back ends count."""

import numpy as np

from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.kernels import mix, partial_sums, read_taps
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import Margins, pooled_range
from sktime_xrocket.core.schedule import stage_views
from sktime_xrocket.progress import progress


def _block_activations(
    plan: Plan, position: int, signal: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Return ``a(t)`` of a block's features as (cases, features, stop - start)."""
    block, cells = plan.schedule.blocks[position], plan.schedule.cells_of(position)
    channels = plan.combinations[block["combination"]]
    if block["kind"] != Kind.SHAPE:
        return signal[:, channels[0], None, start:stop]
    dilation, signs = int(block["dilation"]), plan.signs[block["combination"]]
    taps = [
        read_taps(np, signal[:, c], dilation, start, stop) * sign
        for c, sign in zip(channels, signs, strict=False)
    ]

    def convolve(taps: np.ndarray) -> np.ndarray:
        rows = partial_sums(np, taps)
        activation = rows.take(cells["pair_row"], axis=1)
        activation += rows.take(cells["last_tap"], axis=1)
        return activation

    if plan.multiply:
        by_cell = mix(map(convolve, taps), multiply=True)
    else:
        by_cell = convolve(mix(taps, multiply=False))
    return np.asarray(by_cell.repeat(cells["n_features"], axis=1))


def activations(plan: Plan, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return ``a(t)`` as (cases, features, time), with NaN where it does not exist."""
    return np.asarray(plan.evaluate(np, values, lengths, _activations))


def _activations(plan: Plan, batch: Batch) -> np.ndarray:
    schedule = plan.schedule
    n_cases, _, length = batch.z.shape
    result = np.empty((n_cases, len(plan), length), dtype=plan.precision)
    step = max(256, 2**16 // n_cases)
    views = stage_views(np, schedule, batch.z, batch.inside)
    with progress("kernels", len(schedule.blocks), "blocks") as advance:
        for b, signal in ((b, view) for stage, view in views for b in stage.blocks):
            block, own = (
                schedule.blocks[b],
                result[:, schedule.features(range(b, b + 1))],
            )
            for start in range(0, length, step):
                stop = min(start + step, length)
                values = _block_activations(plan, b, signal, start, stop)
                own[..., start:stop] = values
            margin = Margins(block["before"], block["after"])
            first, last = pooled_range(margin, 0, 1, batch.lengths[:, None, None])
            times = np.arange(length)
            np.copyto(own, np.nan, where=(times < first) | (times >= last))
            if batch.absent is not None:
                channels = list(plan.combinations[block["combination"]])
                own[batch.absent[:, channels].any(axis=1)] = np.nan
            advance(1)
    return np.asarray(schedule.unsorted(result, axis=1))
