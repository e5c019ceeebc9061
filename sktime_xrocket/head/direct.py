"""Ridge regression by a Cholesky factor of the cases' Gram matrix.

Let ``P`` be the inverse of that matrix plus the penalty, and ``dual = P @ targets``.
A fit without the cases ``H`` has the residuals ``inverse(P[H, H]) @ dual[H]`` on them,
so one factor gives every fold. Large products use SciPy's BLAS, since numpy's has
threads of its own.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.head.priors import Prior, Scaling, standardize
from sktime_xrocket.head.problem import Choice, Problem, Solution
from sktime_xrocket.head.validation import N_FOLDS, Fold
from sktime_xrocket.progress import progress

#: Feature values held at a time.
HELD_VALUES = 2**26
#: Multiply-adds in one product, so that Ctrl-C is heard soon.
PRODUCT_WORK = 2**36


class Trial(NamedTuple):
    """A fit in which each mean has ``boost`` times another feature's variance.

    ``residuals`` (cases, scores) are held out, and weighted as the rows are. ``root``
    is the triangle with ``root @ root.T`` as the inverse. It is None if rounding
    outweighed the penalty, and the error is then infinite.
    """

    penalty: float
    boost: float
    error: float
    residuals: np.ndarray
    root: np.ndarray | None


class DirectSolver:
    """For a few thousand cases at most.

    ``read`` returns new float32 features (cases, columns) for a slice of the columns.
    If they do not all fit in ``HELD_VALUES``, they are read again for each pass.
    """

    def __init__(
        self, read: Callable[[slice], np.ndarray], problem: Problem, prior: Prior
    ) -> None:
        self._read, self.problem, self.prior = read, problem, prior
        n_cases, n_features = len(problem.weights), len(prior.kind)
        self._step = max(1, HELD_VALUES // n_cases)
        self._kept: np.ndarray | None = None
        self.scaling = Scaling(*np.empty((3, n_features)))
        centred = problem.targets - np.average(problem.targets, 0, problem.weights)
        self.wanted = (centred * np.sqrt(problem.weights)[:, None]).astype(np.float32)
        folds = problem.cases.folds(N_FOLDS) if problem.cases.dependent else []
        #: Without folds, each case is held out alone.
        self.folds = folds if len(folds) > 1 else []
        # Centring leaves this direction without variance. Giving it some keeps the
        # factor well conditioned; its known share of the inverse is taken out again.
        self._unit = np.sqrt(problem.weights / problem.weights.sum(), dtype="f4")
        self._lift = n_cases**0.5
        self._gram, self._of_means = (self._square() for _ in range(2))
        #: The products of the standardized features with the targets.
        self.moments = np.empty((n_features, self.wanted.shape[1]), np.float32)
        for columns, features in self._slabs():
            _add_gram(self._gram, features)
            means = (prior.kind[columns] == Kind.MEAN) & self.varies[columns]
            _add_gram(self._of_means, features[:, means])
            self.moments[columns] = blas.sgemm(1.0, features.T, self.wanted)

    def _square(self) -> np.ndarray:
        return np.zeros((len(self.wanted),) * 2, np.float32, "F")

    def _slabs(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the standardized features, some columns at a time."""
        n_features = len(self.prior.kind)
        if self._kept is not None:
            yield slice(None), self._kept
            return
        for start in range(0, n_features, self._step):
            columns = slice(start, start + self._step)
            features = self._read(columns)
            found = standardize(
                features, self.problem.weights, self.prior.noise[columns]
            )
            for whole, part in zip(self.scaling, found, strict=True):
                whole[columns] = part
            self._kept = features if self._step >= n_features else None
            yield columns, features

    @property
    def varies(self) -> np.ndarray:
        """Which features the fit can use."""
        return np.asarray(self.scaling.scale > 0)

    def variance(self, boost: float) -> np.ndarray:
        """Return what a trial scales each feature to."""
        variance = np.where(self.prior.kind == Kind.MEAN, boost, 1.0) * self.varies
        return np.asarray(variance / (variance.sum() or 1))

    def columns(self, chosen: np.ndarray) -> np.ndarray:
        """Return some of the standardized features."""
        if self._kept is not None:
            return self._kept.take(chosen, axis=1)
        found = np.empty((len(self.wanted), len(chosen)), np.float32)
        for columns, features in self._slabs():
            own = (chosen >= columns.start) & (chosen < columns.stop)
            found[:, own] = features[:, chosen[own] - columns.start]
        return found

    def trial(self, penalty: float, boost: float = 1.0) -> Trial:
        """Fit, and find the held-out residuals."""
        failed = Trial(penalty, boost, np.inf, self.wanted, None)
        gram = (
            self._gram + np.float32(boost - 1) * self._of_means
            if boost != 1
            else self._gram
        )
        means = (self.prior.kind == Kind.MEAN) & self.varies
        total = self.varies.sum() + (boost - 1) * means.sum()
        factor = self._factor(gram * np.float32(1 / (total or 1)), penalty)
        if factor is None:
            return failed
        dual = lapack.spotrs(factor, self.wanted)[0]
        root = lapack.strtri(factor, overwrite_c=True)[0]
        if self.folds:
            residuals, inverse = np.empty_like(dual), self.inverse(root, penalty)
            for fold in self.folds:
                if (own := without(fold, inverse, dual[fold.removed])) is None:
                    return failed
                residuals[fold.scored] = own[fold.scored[fold.removed]]
        else:
            diagonal = np.einsum("ij,ij->i", root, root)
            diagonal -= self._unit**2 / np.float32(self._lift + penalty)
            residuals = dual / np.maximum(diagonal, 1e-30)[:, None]
        error = float(np.square(residuals, dtype=np.float64).sum())
        return Trial(penalty, boost, error, residuals, root)

    def by_fold(self, values: np.ndarray) -> np.ndarray:
        """Add up rows, one for each case, over the cases that are scored together."""
        sums = [values[fold.scored].sum(axis=0) for fold in self.folds]
        return np.array(sums) if sums else values

    def inverse(self, root: np.ndarray, penalty: float) -> np.ndarray:
        """Return ``P`` in its upper triangle, from a trial's root."""
        share = -1 / (self._lift + penalty)
        inverse = lapack.slauum(root)[0]
        return np.asarray(blas.ssyr(share, self._unit, a=inverse, overwrite_a=1))

    def _factor(self, gram: np.ndarray, penalty: float) -> np.ndarray | None:
        """Use up a Gram matrix for its factor with the penalty, if there is one."""
        gram = blas.ssyr(self._lift, self._unit, a=gram, overwrite_a=1)
        gram[np.diag_indices_from(gram)] += penalty
        factor, failed = lapack.spotrf(gram, overwrite_a=True)
        return None if failed else np.asarray(factor)

    def solve(self, choice: Choice) -> Solution:
        """Return the fit on features scaled as chosen. This is the last call."""
        sizes, gram = np.sqrt(choice.variance, dtype=np.float32), self._gram
        if self.prior.is_plain:
            gram *= choice.variance.max()
            sizes = np.ones_like(sizes)
        else:
            gram[:] = 0
            for columns, features in self._slabs():
                features *= sizes[columns]
                _add_gram(gram, features)
        penalty = choice.penalty
        while (factor := self._factor(gram.copy("F"), penalty)) is None:
            penalty *= 10
        dual = lapack.spotrs(factor, self.wanted)[0]
        weights = np.vstack([blas.sgemm(1.0, own.T, dual) for _, own in self._slabs()])
        # Features that were kept have been scaled once already.
        left = choice.variance if self._kept is None or self.prior.is_plain else sizes
        coef = np.ascontiguousarray(weights.T * (left * self.scaling.scale))
        intercept = -np.einsum("kp,p->k", coef, self.scaling.mean)
        return Solution(coef, intercept, self.scaling.spread, penalty, choice.held_out)


def without(fold: Fold, inverse: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Return ``inverse(P[H, H]) @ rows`` for a fold; None if rounding forbids."""
    own = np.flatnonzero(fold.removed)
    square = inverse.T.take(own, axis=0).take(own, axis=1).T
    _, solved, failed = lapack.sposv(square, rows, overwrite_a=True)
    return None if failed else np.asarray(solved)


def _add_gram(gram: np.ndarray, features: np.ndarray) -> None:
    """Add ``features @ features.T`` to the upper triangle."""
    step = max(1, PRODUCT_WORK // len(gram) ** 2)
    with progress("equations", features.shape[1], "features") as advance:
        for start in range(0, features.shape[1], step):
            some = features[:, start : start + step]
            blas.ssyrk(1.0, some.T, 1.0, gram, trans=1, overwrite_c=True)
            advance(some.shape[1])
