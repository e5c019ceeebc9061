"""Training the default head on a panel, in bounded memory."""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial, singledispatch

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.extremes import Extremes
from sktime_xrocket.head.forms import OverCases, OverFeatures, Sums, probe_cases
from sktime_xrocket.head.priors import feature_groups, feature_prior
from sktime_xrocket.head.ridge import Form, Problem, Solution, solve
from sktime_xrocket.memory import check_memory
from sktime_xrocket.progress import progress

#: The head solves a system of this size at most: the fewer of cases and features.
MAX_SYSTEM = 25_000
#: Feature values held at a time.
HELD_VALUES = 2**26
#: Cases whose products are summed in float32 before they join the float64 total.
SUMMED_CASES = 4096
#: Multiply-adds from which BLAS's threads gain more than they cost.
THREADED_WORK = 2**33


@dataclass(frozen=True)
class Source:
    """Where features come from. Dask's source overrides the methods."""

    panel: Panel
    compute: Compute

    def features(self, plan: Plan, cases: np.ndarray | None = None) -> np.ndarray:
        """Return the features of some cases, or of all."""
        panel = self.panel if cases is None else self.panel.take(cases)
        return engine.transform(plan, panel, self.compute)

    def extremes(self, plan: Plan, features: np.ndarray) -> Extremes:
        """Return the extremes of all cases."""
        return Extremes.of(plan, features, self.panel, self.compute)

    def sums(
        self, plan: Plan, shift: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Sums:
        """Return the normal equations of all cases."""
        step = min(SUMMED_CASES, HELD_VALUES // 2 // len(plan))
        batches = engine.transform_in_batches(
            plan, self.panel, self.compute, step, "fit"
        )
        cuts = range(step, len(targets), step)
        rows = zip(
            batches, np.split(targets, cuts), np.split(weights, cuts), strict=True
        )
        with closing(batches):
            return Sums.of(rows, shift)


@singledispatch
def source_of(panel: Panel, compute: Compute) -> Source:
    """Return the source for a kind of panel."""
    return Source(panel, compute)


def check_size(n_cases: int, n_features: int) -> None:
    """Refuse a problem that neither form of the ridge can solve."""
    size = min(n_cases, n_features)
    way_out = (
        "Lower feature_cap (or combination_order, or the number of views), or train "
        "on fewer cases."
    )
    if size > MAX_SYSTEM:
        raise ValueError(
            f"The default head needs at most {MAX_SYSTEM:,} cases or at most "
            f"{MAX_SYSTEM:,} features, but has {n_cases:,} cases and {n_features:,} "
            f"features. {way_out}"
        )
    check_memory(13 * size**2, "The head's equations", way_out)


def train(plan: Plan, source: Source, problem: Problem) -> Solution:
    """Fit ridge regression on the plan's features."""
    n_cases, n_features = len(problem.targets), len(plan)
    check_size(n_cases, n_features)
    # The penalties assume an average weight of 1.
    problem = problem._replace(weights=problem.weights / problem.weights.mean())
    small = n_cases * n_features * min(n_cases, n_features) < THREADED_WORK
    with one_blas_thread() if small else nullcontext(), ExitStack() as stack:
        form = _form(plan, source, problem, stack)
        return solve(form, problem, feature_groups(plan, problem.regression))


def _form(plan: Plan, source: Source, problem: Problem, stack: ExitStack) -> Form:
    targets, weights = problem.normalized()[0], problem.weights
    n_cases, n_features = len(targets), len(plan)
    prior = feature_prior(plan, problem.regression)
    if n_cases > n_features:
        add_up = partial(source.sums, plan, weights=weights)
        probes = source.features(plan, probe_cases(n_cases))
        return OverFeatures(probes, add_up, targets, weights, prior)
    step = HELD_VALUES // n_cases
    blocks = [slice(i, min(i + step, n_features)) for i in range(0, n_features, step)]
    if len(blocks) == 1:
        return OverCases(
            lambda _: source.features(plan), blocks, targets, weights, prior
        )
    passes = 2 if feature_groups(plan, problem.regression) is None else 5
    advance = stack.enter_context(progress("fit", passes * n_features, "features"))

    def read(block: slice) -> np.ndarray:
        advance(block.stop - block.start)
        return source.features(plan.take(np.arange(block.start, block.stop)))

    return OverCases(read, blocks, targets, weights, prior)
