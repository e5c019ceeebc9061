"""Activations over time, bit for bit those that the back ends count."""

import numpy as np

from sktime_xrocket.core.kernels import KERNEL_ROWS, mix, partial_sums, read_taps
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import stage_views
from sktime_xrocket.progress import progress


def _block_activations(
    plan: Plan, block: int, signal: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Return ``a(t)`` of a block's cells as (cells, cases, stop - start)."""
    schedule = plan.schedule
    cells = slice(*schedule.block_start[block : block + 2])
    first, second = KERNEL_ROWS[schedule.cell_kernel[cells]].T
    dilation = int(schedule.block_dilation[block])
    channels = plan.combinations[schedule.block_combination[block]]
    taps = [read_taps(np, signal[:, c], dilation, start, stop) for c in channels]

    def convolve(taps: np.ndarray) -> np.ndarray:
        rows = partial_sums(np, taps)
        activation = rows.take(first, axis=0)
        activation += rows.take(second, axis=0)
        return activation

    if plan.multiply:
        return mix(map(convolve, taps), multiply=True)
    return convolve(mix(taps, multiply=False))


def activations(plan: Plan, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return ``a(t)`` of every feature as (cases, features, time)."""
    return np.asarray(plan.evaluate(np, values, lengths, _activations))


def _activations(
    plan: Plan, z: np.ndarray, inside: np.ndarray | None, lengths: np.ndarray
) -> np.ndarray:
    schedule = plan.schedule
    n_cases, _, length = z.shape
    result = np.empty((n_cases, len(plan), length), dtype=plan.precision)
    step = max(256, 2**16 // n_cases)
    views = stage_views(np, schedule, z, inside)
    with progress("kernels", len(plan.block_table), "blocks") as advance:
        for block, signal in ((b, view) for stage, view in views for b in stage.blocks):
            first, last = schedule.block_start[block : block + 2]
            repeats = np.diff(schedule.cell_start[first : last + 1])
            own = result[:, schedule.features(range(block, block + 1))]
            for start in range(0, length, step):
                stop = min(start + step, length)
                cells = _block_activations(plan, block, signal, start, stop)
                own[..., start:stop] = cells.repeat(repeats, 0).swapaxes(0, 1)
            advance(1)
    return result if schedule.columns is None else result[:, schedule.columns]
