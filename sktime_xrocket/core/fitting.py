"""From settings and training data to a plan."""

from collections.abc import Callable

import numpy as np

from sktime_xrocket.core.grid import Grid, build_grid
from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.moments import Moments, merge
from sktime_xrocket.core.names import quantile_digits
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import Sample, ViewMaker
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.core.thresholds import Quantiles, choose_precision, fit_thresholds


def fit_plan(
    settings: Settings,
    panel: Panel,
    quantiles: Quantiles,
    viewer: ViewMaker,
    scan: Callable[[Panel], list[Moments]],
) -> Plan:
    """Fit a plan. ``scan`` is the only step that reads all of the data."""
    grid = build_grid(settings, panel.n_channels, panel.longest)
    moments = merge(scan(panel))
    center, scale = np.zeros(panel.n_channels), np.ones(panel.n_channels)
    if settings.standardize:
        center, scale = moments.mean, np.where(moments.std > 0, moments.std, 1.0)
    peak = np.maximum(moments.high - center, center - moments.low) / scale
    multiply = settings.combination_method == "multiplicative" and len(grid.members) > 1
    if multiply:
        _check_products(peak, len(grid.members))

    sample = Sample(panel, center, scale)
    precision, lift = choose_precision(sample.neighbours(), peak, multiply)
    taps = sample.taps(grid, precision, viewer)
    members = np.full((grid.n_combinations, len(grid.members)), -1)
    start = 0
    for group in grid.members:
        members[start : start + len(group), : group.shape[1]] = group
        start += len(group)
    return Plan(
        channels=panel.labels,
        named=panel.channels is not None,
        center=center,
        scale=scale,
        peak=np.where(peak > 0, peak, 1.0),
        members=members,
        multiply=multiply,
        digits=quantile_digits(max(q.shape[1] for q in grid.levels.values())),
        threshold=fit_thresholds(grid, taps, lift, multiply, quantiles),
        **_describe_columns(grid),
    )


def _check_products(peak: np.ndarray, order: int) -> None:
    exponents = np.log10(peak[peak > 0])
    if len(exponents) and (np.abs(exponents).max() + 3) * order > 280:
        raise ValueError(
            f"Products of {order} channels of this size do not fit in float64. "
            "Use standardize=True or a lower combination_order."
        )


def _describe_columns(grid: Grid) -> dict[str, np.ndarray]:
    """Spell the grid out, one entry for each feature, in the thresholds' order."""
    n_combinations = grid.n_combinations
    counts = np.array([levels.shape[1] for levels in grid.levels.values()])
    per_cell = np.repeat(counts, n_combinations * N_KERNELS)
    key, combination, kernel = np.indices(
        (len(counts), n_combinations, N_KERNELS), dtype=np.int32
    ).reshape(3, -1)
    view, dilation = np.array(list(grid.levels), dtype=np.int32)[key].T
    quantiles = [np.tile(q.ravel(), n_combinations) for q in grid.levels.values()]
    return {
        "view": view.astype(np.int8).repeat(per_cell),
        "dilation": dilation.repeat(per_cell),
        "combination": combination.repeat(per_cell),
        "kernel": kernel.astype(np.int8).repeat(per_cell),
        "quantile": np.concatenate(quantiles),
    }
