"""A forecast as a sum over past dates and inputs, in the target's units.

A lag's share is its weight times its distance from the window's mean, or for an input
from its mean in training. A shape or level shares its own evenly among the points that
it reads.
"""

from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sktime_xrocket import engine
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.parts import Parts
from sktime_xrocket.forecast.features import points_read
from sktime_xrocket.forecast.outlook import Outlook
from sktime_xrocket.forecast.windows import Examples, Scaled, Windows
from sktime_xrocket.memory import check_memory

#: The training windows that features are compared with, and that a report describes.
BACKGROUND_WINDOWS, REPORT_WINDOWS = 1000, 64
NOTE = (
    "Each step's shares add up exactly to its forecast, less the base value, which is "
    "the window's mean plus the model's usual change from it."
)


class Findings(NamedTuple):
    """What a forecaster's report shows.

    Attributes
    ----------
    explanation : Explanation
        Of the next steps of one series, or of its last ones if ``known``.
    interval : ndarray (steps, 2)
    truth : ndarray (steps,), with NaN where it is unknown
    effects : ndarray (channels, time)
        Each point's mean share in size, over steps and training windows.
    errors : dict of str to float
        The mean absolute error on test data, and that of the naive forecast.
    """

    explanation: Explanation
    known: bool
    interval: np.ndarray
    truth: np.ndarray
    effects: np.ndarray
    errors: dict[str, float]
    season: int
    n_series: int


class _Features(NamedTuple):
    """Stands for the transformer in ``Parts``."""

    plan: Plan
    backend: str
    device: Any
    n_jobs: int | None

    def _to_panel(self, panel: Panel, plan: Plan) -> Panel:
        return panel


class ForecastExplainer:
    """Explains a copy of a forecaster, whose inputs first pass through ``steps``."""

    def __init__(self, forecaster: Any, steps: list[Any], X: Any) -> None:
        self.forecaster, self.steps, self.X = forecaster, steps, X

    @classmethod
    def of(cls, model: Any, X: Any) -> Self | None:
        """Find the forecaster in a search or a pipeline; None for other models."""
        if not hasattr(model, "update_predict"):
            return None
        model.check_is_fitted()
        model, steps = deepcopy(getattr(model, "best_forecaster_", model)), []
        if type(model).__name__ == "ForecastingPipeline":
            *steps, model = (step for _, step in model.steps_)
        if not hasattr(model, "outlook"):
            raise TypeError(
                "Explainer needs an XRocketForecaster, alone or in a search or a "
                f"ForecastingPipeline, got {type(model).__name__}. If steps change "
                "y, explain the pipeline's forecaster_, in the units that it sees. "
                "For a reduction, explain its estimator_ on windows."
            )
        return cls(model, steps, X)

    def _outlook(self, fh: Any, X: Any) -> Outlook:
        X = self.X if X is None else X
        for step in self.steps if X is not None else ():
            X = step.transform(X)
        return self.forecaster.outlook(fh, X)  # type: ignore[no-any-return]

    def as_regression(self) -> tuple[dict[Any, Parts], Panel, np.ndarray]:
        """Return the model on scaled windows, with some of them and what followed."""
        outlook = self.forecaster.outlook(known=True)
        model, compute = outlook.model, outlook.training.compute
        examples = _examples(outlook, BACKGROUND_WINDOWS)
        scaled = model.scaled(examples.windows)
        features = _Features(
            model.plan, compute.backend, compute.device, compute.n_jobs
        )
        parts = Parts(None, [], features, None, [], model.head, None)
        return {None: parts}, scaled.panel, scaled.scaled_like(examples.later)

    def explain(self, fh: Any, X: Any) -> Explanation:
        """Return the explanation of a forecast."""
        return _explained(self._outlook(fh, X), self.steps)

    def findings(self, X: Any, y: Any) -> Findings:
        """Return what the report shows: without future inputs, a past forecast."""
        outlook = self.forecaster.outlook(known=True)
        needs_inputs = len(outlook.model.plan.channels) > 1
        has_future = self.X is not None and (
            self.X.index.get_level_values(-1).max() > self.forecaster.cutoff[0]
        )
        known = needs_inputs and X is None and y is None and not has_future
        errors = {}
        if known:
            whole = max(outlook.training.series, key=len)
            truth = pd.Series(whole.values[0], whole.times)
            truth = truth.reindex(outlook.index.get_level_values(-1)).to_numpy()
        else:
            outlook = self._outlook(None, X)
            truth = np.full(outlook.steps.size, np.nan)
        if y is not None:
            truth = pd.DataFrame(y).iloc[:, 0].reindex(outlook.index).to_numpy(float)
            errors = _errors(outlook, truth)
        n_series, outlook = len(outlook.training.series), outlook.first()
        typical = _examples(outlook, REPORT_WINDOWS).windows
        steps = (
            pick_evenly(outlook.model.horizon, 24)[None].repeat(len(typical.past), 0)
            + 1
        )
        return Findings(
            explanation=_explained(outlook, self.steps),
            known=known,
            interval=outlook.quantiles([0.1, 0.9]),
            truth=truth[: outlook.steps.size],
            effects=np.abs(_shares(outlook, typical, steps)).mean(axis=(0, 1)),
            errors=errors,
            season=outlook.training.season,
            n_series=n_series,
        )


def _examples(outlook: Outlook, most: int) -> Examples:
    model, series = outlook.model, outlook.training.series
    return Examples.of(series, model.usual, model.window, model.horizon, most)


def _errors(outlook: Outlook, truth: np.ndarray) -> dict[str, float]:
    if np.isnan(truth).all():
        raise ValueError("y_test has none of the times that the forecaster predicts.")
    season = min(outlook.training.season, outlook.model.window)
    repeated = outlook.windows.past[
        :, np.arange(outlook.model.horizon) % season - season
    ]
    forecasts = {"model": outlook.forecast(), "naive": outlook.wanted(repeated)}
    return {k: float(np.nanmean(abs(own - truth))) for k, own in forecasts.items()}


def _features(outlook: Outlook, scaled: Scaled) -> np.ndarray:
    return engine.transform(outlook.model.plan, scaled.panel, outlook.training.compute)


def _shares(outlook: Outlook, windows: Windows, steps: np.ndarray) -> np.ndarray:
    """Return (windows, wanted steps, channels, time) on the scale of the windows."""
    model, plan = outlook.model, outlook.model.plan
    cases = model.scaled(windows).panel.cases
    _, n_channels, length = cases.shape
    check_memory(32 * steps.size * cases[0].size, "The shares", "Explain fewer steps.")
    usual = _features(
        outlook, model.scaled(_examples(outlook, BACKGROUND_WINDOWS).windows)
    )
    changes = _features(outlook, model.scaled(windows)) - usual.mean(
        axis=0, dtype=float
    )
    # The target's zero is already its window's mean.
    z = (cases - np.append(0, plan.center[1:])[:, None]) / plan.scale[:, None]
    shares = np.zeros((*steps.shape, n_channels, length))
    first, stop = points_read(plan, length)
    for block in range(len(plan.schedule.blocks)):
        own = plan.schedule.features(range(block, block + 1))
        channels = list(plan.combinations[plan.combination[own.start]])
        points = slice(first[own.start], stop[own.start])
        weights = (
            model.head.coef_[:, own] / len(channels) / (points.stop - points.start)
        )
        if plan.kind[own.start] == Kind.MEAN:
            found = weights[steps - 1, :, None] * z[:, None, channels, points]
        else:
            found = np.take_along_axis(changes[:, own] @ weights.T, steps - 1, 1)
            found = found[..., None, None]
        shares[:, :, channels, points] += found
    # In a case, the target ends where the inputs do. In time, it ends a horizon
    # earlier.
    shares[:, :, 0] = np.roll(shares[:, :, 0], model.window - length, axis=2)
    return shares


def _explained(outlook: Outlook, steps_before: list[Any]) -> Explanation:
    model, windows, n_steps = outlook.model, outlook.windows, outlook.steps.shape[1]
    values = _shares(outlook, windows, outlook.steps)
    values *= model.scaled(windows).scale[..., None, None]
    values = values.reshape(-1, *values.shape[2:])
    totals, forecasts = values.sum(axis=(1, 2)), outlook.forecast()
    bases = outlook.wanted(model.predict(windows, outlook.training.compute)) - totals
    # Where a forecast or its base is held at zero, all shares shrink alike.
    floors = outlook.floors.repeat(n_steps)
    held = (np.minimum(bases, bases + totals) < floors) & (totals != 0)
    bases = np.maximum(bases, floors)
    values[held] *= ((forecasts - bases)[held] / totals[held])[:, None, None]

    n_future = values.shape[2] - model.window
    past = np.pad(windows.past, [(0, 0), (0, n_future)], constant_values=np.nan)
    data = np.concatenate([past[:, None], windows.inputs[..., : past.shape[1]]], axis=1)
    dates = [
        own.times[-model.window :].append(own.future(n_future))
        for own in outlook.series
    ]
    return Explanation(
        values=values,
        base_values=bases,
        scores=forecasts,
        exact=True,
        edge_scores=np.full(len(values), 0 if model.plan.padding == "none" else np.nan),
        targets=outlook.steps.ravel().tolist(),
        versus=None,
        data=data.repeat(n_steps, axis=0),
        filled=np.zeros(values.shape, bool),
        dates=[own for own in dates for _ in range(n_steps)],
        ids=outlook.index,
        channels=model.plan.channels,
        inputs=(),
        sampling_rate=None,
        regression=True,
        steps_before=tuple(type(step).__name__ for step in steps_before),
        note=NOTE,
        window_length=model.window,
    )
