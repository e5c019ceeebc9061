"""Training the default head on a panel, in bounded memory."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.levels import ENVELOPE, RAW
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.head.calibration import fit_temperature
from sktime_xrocket.head.direct import DirectSolver
from sktime_xrocket.head.extremes import Extremes
from sktime_xrocket.head.iterative import IterativeSolver, Sampled
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.head.priors import Prior
from sktime_xrocket.head.problem import Choice, Problem, Solution, Solver, reciprocal
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.table import Labels
from sktime_xrocket.head.tuning import tune
from sktime_xrocket.memory import check_memory

#: Up to this many cases, the direct solver is the faster one.
DIRECT_CASES = 4096
#: The iterative solver's sample has as many, or fewer if they would have more values.
SAMPLE_VALUES = 2**28
#: It validates on one of so many folds.
VALIDATION_FOLDS = 3
#: It holds about this many arrays of the size of the weights.
HELD_FITS = 50
#: Windows repeat each other, so a correction's sample is at most this share of them,
#: and so many for each value of a window, unless that is under the fewest.
DIRECT_SHARE, DIRECT_PER_VALUE, FEWEST_DIRECT = 0.75, 64, 1024
#: With this many independent windows, half of a correction is taken.
HALF_TRUST = 20
#: Multiply-adds from which BLAS's threads gain more than they cost.
THREADED_WORK = 2**33


def train_head(plan: Plan, source: Source, problem: Problem) -> RidgeHead:
    """Fit the default head, with its temperature and its guards against glitches."""
    is_lag = lag_path(plan, problem)
    fit = (
        _train_after_lags(plan, source, problem, is_lag)
        if is_lag.any()
        else train(plan, source, problem)
    )
    # A bound on the lags would keep a forecast from following a trend.
    means = np.flatnonzero((plan.kind == Kind.MEAN) & ~is_lag & fit.coef.any(axis=0))
    measure = partial(Extremes.of, plan, means, source.compute)
    extremes = reduce(Extremes.merged, source.map("extremes", measure))
    return RidgeHead(
        coef_=fit.coef,
        intercept_=fit.intercept,
        spread_=fit.spread,
        alpha_=fit.penalty,
        temperature_=1.0
        if problem.regression
        else fit_temperature(fit.held_out, problem.cases),
        bounded_=means,
        bounds_=extremes.bounds(),
        largest_jumps_=extremes.jumps,
    )


def lag_path(plan: Plan, problem: Problem) -> np.ndarray:
    """Return which features are fitted first: in windows of a series, its raw means."""
    of_series = problem.regression and problem.cases.slide_by_one
    return np.asarray((plan.kind == Kind.MEAN) & (plan.view == RAW) & of_series)


def _train_after_lags(
    plan: Plan, source: Source, problem: Problem, is_lag: np.ndarray
) -> Solution:
    """Fit the lags, and then the other features to what those leave.

    Together they would share the series' level, and shares of time cannot follow it
    beyond the training range.
    """
    of_lags = plan.take(np.flatnonzero(is_lag))
    # A few lags cannot memorize a window, so its neighbours may stay in training.
    apart = replace(problem.cases, lengths=np.ones_like(problem.cases.lengths))
    first = train(of_lags, source, problem._replace(cases=apart))
    coef, spreads = np.zeros((len(first.coef), len(plan))), np.zeros(len(plan))
    coef[:, is_lag], spreads[is_lag], intercept = (
        first.coef,
        first.spread,
        first.intercept,
    )
    # The means of other views are sums of lags again, but for the envelope's.
    if (others := (plan.kind != Kind.MEAN) | (plan.view == ENVELOPE)).any():
        head = RidgeHead.unguarded(first.coef, intercept, first.spread, first.penalty)
        scores = source.map("lags", partial(_scores, of_lags, head, source.compute))
        rest = problem._replace(targets=problem.targets - np.concatenate(scores))
        second = train_correction(plan.take(np.flatnonzero(others)), source, rest)
        coef[:, others], spreads[others] = second.coef, second.spread
        intercept = intercept + second.intercept
    return first._replace(coef=coef, intercept=intercept, spread=spreads)


def _scores(plan: Plan, head: RidgeHead, compute: Compute, panel: Panel) -> np.ndarray:
    out = np.empty((len(panel), len(head.coef_)))
    return engine.transform(plan, panel, compute, out, head.predict)


def train_correction(plan: Plan, source: Source, problem: Problem) -> Solution:
    """Fit what a simpler model leaves, and take only as much as the windows vouch for.

    A few windows overlap so much that held-out ones flatter the fit, unless it explains
    nearly all that is left, as when an input drives the series.
    """
    n_values = source.panel.n_channels * source.panel.longest
    n_direct = min(
        int(DIRECT_SHARE * len(problem.targets)), DIRECT_PER_VALUE * n_values
    )
    fit = train(plan, source, problem, max(n_direct, FEWEST_DIRECT))
    wanted, held_out = problem.targets[fit.held_out.cases], fit.held_out
    squares = np.square([wanted - held_out.scores, wanted]).sum(axis=1)
    left = np.minimum(squares[0] * reciprocal(squares[1]), 1).mean()
    n_cases = problem.cases.n_independent
    trust = n_cases / (n_cases + HALF_TRUST * left**2)
    return fit._replace(
        coef=trust * fit.coef,
        intercept=trust * fit.intercept,
        held_out=held_out._replace(scores=trust * held_out.scores),
    )


def train(
    plan: Plan, source: Source, problem: Problem, n_direct: int | None = None
) -> Solution:
    """Fit ridge regression on the plan's features.

    ``n_direct`` stands in for ``DIRECT_CASES``. The result's penalty is for features
    whose variances have an average of 1.
    """

    def read(columns: slice) -> np.ndarray:
        some = np.arange(len(plan))[columns]
        return source.features(plan if len(some) == len(plan) else plan.take(some))

    n_direct = min(n_direct or DIRECT_CASES, DIRECT_CASES)
    if len(problem.targets) <= n_direct:
        return _train(plan, problem, partial(_start_direct, read))
    return _train(plan, problem, partial(_start_iterative, plan, source, n_direct))


def train_on_table(plan: Plan, features: np.ndarray, problem: Problem) -> Solution:
    """Return what ``train`` does, for a few thousand cases whose features are known."""
    start = partial(_start_direct, lambda columns: features[:, columns].copy())
    return _train(plan, problem, start)


def _train(
    plan: Plan,
    problem: Problem,
    start: Callable[[Problem, Prior], tuple[Solver, Choice]],
) -> Solution:
    n_cases, prior = len(problem.targets), Prior.of(plan, problem.regression)
    problem, offset, size = problem.normalized()
    small = n_cases**2 * (len(plan) + n_cases) < THREADED_WORK
    with one_blas_thread() if small else nullcontext():
        solver, choice = start(problem, prior)
        fit = solver.solve(choice)
    return fit._replace(
        coef=fit.coef * size[:, None],
        intercept=fit.intercept * size + offset,
        penalty=fit.penalty * max(int(np.count_nonzero(choice.variance)), 1),
        held_out=fit.held_out._replace(scores=fit.held_out.scores * size + offset),
    )


def _start_direct(
    read: Callable[[slice], np.ndarray], problem: Problem, prior: Prior
) -> tuple[Solver, Choice]:
    solver = DirectSolver(read, problem, prior)
    return solver, tune(solver)


def _start_iterative(
    plan: Plan, source: Source, n_direct: int, problem: Problem, prior: Prior
) -> tuple[Solver, Choice]:
    """Tune on a pilot: half of a sample, and none of it near the validation fold."""
    n_scores = problem.targets.shape[1]
    check_memory(
        4 * len(plan) * n_scores * HELD_FITS,
        f"The head for {len(plan):,} features and {n_scores:,} classes or targets",
        "Lower feature_cap. If y holds measurements, use XRocketRegressor.",
    )
    folds, n_cases = problem.cases.folds(VALIDATION_FOLDS), len(problem.weights)
    fold = min(folds, key=lambda own: abs(own.scored.mean() - 1 / VALIDATION_FOLDS))
    cases = problem.cases.sample(min(n_direct, SAMPLE_VALUES // len(plan)))
    # A group may be so small that the sample misses it.
    for side in map(np.flatnonzero, (fold.scored, ~fold.removed)):
        if len(side) < n_cases // 32:
            cases = np.union1d(cases, side[pick_evenly(len(side), len(cases) // 32)])
    features = source.features(plan, cases)
    free = np.flatnonzero(~fold.removed[cases])
    pilot = free[problem.cases.take(cases[free]).sample(len(cases) // 2)]
    small = problem.take(cases[pilot])
    choice = tune(
        DirectSolver(
            lambda columns: features[:, columns].take(pilot, axis=0), small, prior
        )
    )
    weights = problem.weights.astype(np.float32)
    exact = np.flatnonzero((plan.kind == Kind.MEAN) & (choice.variance > 0))
    ask = source.passes(plan, exact, Labels(problem.targets, weights, fold.removed))
    sample = Sampled(cases, features, pilot, np.flatnonzero(fold.scored[cases]))
    return IterativeSolver(ask, problem, prior, sample), choice
