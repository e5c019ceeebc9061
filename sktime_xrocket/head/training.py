"""Training the default head on a panel, in bounded memory."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.ridge import (
    Problem,
    Solution,
    Sums,
    probe_cases,
    solve_over_cases,
    solve_over_features,
)
from sktime_xrocket.progress import progress

#: The head solves a system of this size at most: the fewer of cases and features.
MAX_SYSTEM = 25_000
#: Feature values held at a time.
HELD_VALUES = 2**26
#: Multiply-adds in one update of a Gram matrix: about a second on one core.
GRAM_WORK = 2**36
#: Multiply-adds from which BLAS's threads gain more than they cost.
THREADED_WORK = 2**33


@dataclass(frozen=True)
class Source:
    """Where features come from. Dask's source overrides both methods."""

    panel: Panel
    compute: engine.Compute

    def features(self, plan: Plan, cases: np.ndarray | None = None) -> np.ndarray:
        """Return the features of some cases, or of all."""
        panel = self.panel if cases is None else self.panel.take(cases)
        return engine.transform(plan, panel, self.compute)

    def sums(
        self, plan: Plan, shift: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Sums:
        """Return the normal equations of all cases."""
        step = int(np.clip(2 * GRAM_WORK // len(plan) ** 2, 512, 4096))

        batches = engine.transform_in_batches(
            plan, self.panel, self.compute, step, "fit"
        )
        cuts = range(step, len(targets), step)
        rows = zip(
            batches, np.split(targets, cuts), np.split(weights, cuts), strict=True
        )
        return Sums.of(rows, shift)


@singledispatch
def source_of(panel: Panel, compute: engine.Compute) -> Source:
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
    engine.check_memory(13 * size**2, "The head's equations", way_out)


def train(plan: Plan, source: Source, problem: Problem) -> Solution:
    """Fit ridge regression on the plan's features."""
    n_cases, n_features = len(problem.targets), len(plan)
    check_size(n_cases, n_features)
    small = n_cases * n_features * min(n_cases, n_features) < THREADED_WORK
    with one_blas_thread() if small else nullcontext():
        return _solve(plan, source, problem)


def _solve(plan: Plan, source: Source, problem: Problem) -> Solution:
    n_cases, n_features = len(problem.targets), len(plan)
    if n_cases > n_features:
        return solve_over_features(
            source.features(plan, probe_cases(n_cases)),
            lambda shift, scaled: source.sums(plan, shift, scaled, problem.weights),
            problem,
        )
    step = min(HELD_VALUES // n_cases, max(512, 2 * GRAM_WORK // n_cases**2))

    def blocks() -> Iterator[np.ndarray]:
        if n_features <= step:
            yield source.features(plan)
            return
        with progress("XRocket head", n_features, "features") as advance:
            for columns in np.array_split(
                np.arange(n_features), -(-n_features // step)
            ):
                yield source.features(plan.take(columns))
                advance(len(columns))

    return solve_over_cases(blocks, problem)
