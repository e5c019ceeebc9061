"""From settings and training data to a plan."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.core.batch import Batch, standardize
from sktime_xrocket.core.grid import Grid, build_grid
from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.kinds import NO_KERNEL, Kind
from sktime_xrocket.core.moments import Moments, merge
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.rows import Rows
from sktime_xrocket.core.sample import Reader, Sample, pick_evenly
from sktime_xrocket.core.settings import Settings
from sktime_xrocket.core.thresholds import Quantiles, choose_precision, fit_thresholds

#: Neutral values are means over at most so many cases, and about so many time points.
NEUTRAL_CASES, NEUTRAL_POINTS = 32, 2**17
#: Of a longer case, they use only this many points.
NEUTRAL_LENGTH = 2**17
#: Unstandardized data beyond these sizes gets no means, as float32 cannot square them.
MEAN_SIZES = (1e-12, 1e12)
#: A training value above the first size is taken for a fill value if it is also the
#: second times its channel's usual step.
FILL_VALUE, RESOLUTION = 1e9, 2.0**34

_KERNELS = np.arange(N_KERNELS)[:, None]
_DTYPES: dict[str, Any] = {
    **dict.fromkeys(["view", "kind", "kernel"], np.int8),
    **dict.fromkeys(["part", "n_parts"], np.int16),
    **dict.fromkeys(["dilation", "combination"], np.int32),
    "quantile": np.float64,
    "neutral": np.float32,
}


class Tools(NamedTuple):
    """The steps of a fit that are compiled, or that Dask does in its own way."""

    #: The only step that reads all of the data.
    measure_spans: Callable[[Panel], list[Moments]]
    reader: Callable[[Batch], Reader]
    quantiles: Quantiles
    transform: Callable[[Plan, Panel], np.ndarray]


def fit_plan(settings: Settings, panel: Panel, tools: Tools) -> Plan:
    """Fit a plan."""
    step, dated = _time_step(panel)
    panel = panel.with_gaps(settings.missing == "fill")
    lengths = panel.lengths if panel.ragged else panel.lengths[:1]
    grid = build_grid(settings, panel.n_channels, lengths)
    moments = merge(tools.measure_spans(panel))
    center, scale = np.zeros(panel.n_channels), np.ones(panel.n_channels)
    if settings.standardize:
        center, scale = moments.mean, np.where(moments.std > 0, moments.std, 1.0)
    peak = np.maximum(moments.high - center, center - moments.low) / scale
    order = grid.members.shape[1]
    multiply = settings.combination_method == "multiplicative" and order > 1
    if multiply:
        _check_products(peak, order)

    if (
        not MEAN_SIZES[0]
        < peak[peak > 0].min(initial=1)
        <= peak.max(initial=1)
        < MEAN_SIZES[1]
    ):
        grid = grid._replace(families=[f for f in grid.families if f.kind != Kind.MEAN])

    sample = Sample(panel, grid.families, settings.padding)
    pairs = sample.neighbours()
    _check_resolution(panel, pairs, moments)
    z = standardize(np, pairs, np.full(len(pairs), 2), center, scale, "float64").z
    precision, lift = choose_precision(z, peak, multiply)
    taps = sample.taps(center, scale, precision, tools.reader)
    thresholds = fit_thresholds(grid, sample, taps, lift, multiply, tools.quantiles)
    rows = _spell_out(grid, thresholds.astype(precision))
    plan = Plan(
        channels=panel.labels,
        named=panel.channels is not None,
        center=center,
        scale=scale,
        peak=np.where(peak > 0, peak, 1.0),
        members=grid.members,
        signs=grid.signs,
        multiply=multiply,
        padding=settings.padding,
        fill=panel.fill,
        step=step,
        dated=dated,
        time_labels=panel.time_labels,
        digits=grid.digits,
        **rows.take(rows.sorting())._asdict(),
    )
    # In place, as nobody else holds the plan yet and its tables take time to build.
    plan.neutral[:] = plan.schedule.neutral[:] = _neutral(plan, sample.panel, tools)
    return plan


def _time_step(panel: Panel) -> tuple[float, bool]:
    if (steps := panel.steps) is None:
        return 0.0, False
    step = steps.common()
    # Numbers that differ in step may be shares of each case's length, and not times.
    if not steps.dated and step and steps.first_other(step) is not None:
        return 0.0, False
    panel.check_step(step, steps.dated, "most cases")
    return step, steps.dated


def _check_resolution(panel: Panel, pairs: np.ndarray, moments: Moments) -> None:
    """Refuse a value beside which rounding would swallow the rest of its channel."""
    sizes = np.maximum(-moments.low, moments.high)
    limits = np.full(len(sizes), np.inf)
    for channel in np.flatnonzero(sizes > FILL_VALUE):
        steps = np.abs(np.diff(pairs[:, channel]))
        steps = steps[steps > 0]
        spread_out = moments.high[channel] - moments.low[channel]
        if len(steps) and spread_out / RESOLUTION > np.median(steps):
            limits[channel] = sizes[channel] / 2
    if np.isfinite(limits).any():
        panel.check_values(limits)


def _neutral(plan: Plan, panel: Panel, tools: Tools) -> np.ndarray:
    """Return each feature's mean over the cases that give it something to pool."""
    room = NEUTRAL_POINTS * len(panel) // panel.n_points
    chosen = pick_evenly(len(panel), int(np.clip(room, 4, NEUTRAL_CASES)))
    cases = [panel.case(i)[:, :NEUTRAL_LENGTH] for i in chosen]
    values = tools.transform(plan, replace(panel, cases=cases, ids=None, steps=None))
    known = values == values
    counts = len(values) if known.all() else known.sum(axis=0)
    totals = values.sum(axis=0, dtype=np.float64, where=known)
    expected = np.nan_to_num(1 - plan.quantile)
    return np.divide(totals, counts, out=expected, where=counts > 0)


def _check_products(peak: np.ndarray, order: int) -> None:
    exponents = np.log10(peak[peak > 0])
    if len(exponents) and (np.abs(exponents).max() + 3) * order > 280:
        raise ValueError(
            f"Products of {order} channels of this size do not fit in float64. "
            "Use standardize=True or a lower combination_order."
        )


def _spell_out(grid: Grid, thresholds: np.ndarray) -> Rows:
    """Return the features of one family after another, with NaN as their neutral."""
    n_features = len(thresholds)
    dtypes = _DTYPES | {"threshold": thresholds.dtype}
    rows = Rows(**{name: np.empty(n_features, dtype) for name, dtype in dtypes.items()})
    start = 0
    for family in grid.families:
        shape = (len(family.combinations), *family.quantiles.shape)
        own = Rows(*(c[start : start + family.size].reshape(shape) for c in rows))
        own.view[:], own.dilation[:], own.kind[:] = (
            family.view,
            family.dilation,
            family.kind,
        )
        own.combination[:] = np.array(family.combinations)[:, None, None]
        own.part[:], own.n_parts[:] = (column[:, None] for column in family.parts())
        own.kernel[:] = _KERNELS if family.kind == Kind.SHAPE else NO_KERNEL
        own.quantile[:] = family.quantiles
        start += family.size
    rows.threshold[:], rows.neutral[:] = thresholds, np.nan
    return rows
