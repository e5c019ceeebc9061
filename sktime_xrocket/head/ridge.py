"""Ridge regression on scaled features, with its penalty chosen by leave-one-out.

There are two forms of one problem: over cases where those are fewer, and over features
otherwise. Both need one Cholesky factor for each penalty tried, which costs far less
than scikit-learn's eigendecomposition, and both compute the exact leave-one-out
prediction of the same *probe* cases. All products use scipy's BLAS, since numpy's has
its own threads, which would compete.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from sktime_xrocket.core.sample import spread

#: Up to this many cases, all are probes.
PROBE_CASES = 2048
#: Penalties for each feature that varies, and where the search among them starts.
PENALTIES = np.logspace(-4, 2, 7)
FIRST_PENALTY = 3
#: Beyond these, a classifier only falls back on the most frequent class.
CLASS_PENALTIES = PENALTIES[:5]
#: Rows in one BLAS call on a large matrix, so that Ctrl-C is heard between calls.
PANEL = 1024


class Problem(NamedTuple):
    """Targets (cases, scores), each case's weight, and the penalties to choose from."""

    targets: np.ndarray
    weights: np.ndarray
    penalties: np.ndarray

    def normalized(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return targets that suit float32, and the offset and size that undo that."""
        offset = np.average(self.targets, axis=0, weights=self.weights)
        centred = self.targets - offset
        size = float(np.abs(centred).max()) or 1.0
        return (centred / size).astype(np.float32), offset, size


class Solution(NamedTuple):
    """A fit in the features' own units, and the probes' leave-one-out predictions."""

    coef: np.ndarray
    intercept: np.ndarray
    spread: np.ndarray
    alpha: float
    left_out: np.ndarray


class _Trial(NamedTuple):
    error: float
    alpha: float
    solution: np.ndarray
    residuals: np.ndarray


def probe_cases(n_cases: int) -> np.ndarray:
    """Return the cases whose leave-one-out error chooses the penalty."""
    return spread(n_cases, PROBE_CASES)


def solve_over_cases(
    blocks: Callable[[], Iterable[np.ndarray]], problem: Problem
) -> Solution:
    """Fit from the cases x cases Gram matrix.

    ``blocks`` yields float32 features (cases, some columns), which are overwritten.
    It is called a second time unless it yields all columns at once.
    """
    weights = problem.weights
    n_cases, root = len(weights), np.sqrt(weights)
    gram = np.zeros((n_cases, n_cases), np.float32, order="F")
    scalings = []
    for block in blocks():
        scalings.append(_scale(block, weights))
        gram = blas.ssyrk(1.0, block.T, 1.0, gram, trans=1, overwrite_c=True)
    mean, spreads = np.concatenate(scalings, axis=1)
    n_varying = max(1, np.count_nonzero(spreads))

    # Centring leaves this direction without variance. Giving it some keeps the factor
    # well conditioned, and its known share of the inverse is taken out below.
    unit = root / np.sqrt(weights.sum())
    lift = n_varying * n_cases**0.5
    gram = blas.ssyr(lift, unit, a=gram, overwrite_a=True)
    wanted = problem.normalized()[0] * root[:, None]
    probes = probe_cases(n_cases)
    # With the probes last, their part of the inverse needs only the factor's end.
    order = np.concatenate([np.delete(np.arange(n_cases), probes), probes])
    if len(probes) < n_cases:
        gram += np.triu(gram, 1).T
        gram = np.tril(gram.T[np.ix_(order, order)]).T
    last = slice(n_cases - len(probes), None)

    def attempt(factor: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        dual = lapack.spotrs(factor, wanted[order])[0]
        inverse = lapack.strtri(factor[last, last], overwrite_c=True)[0]
        diagonal = np.einsum("ij,ij->i", inverse, inverse)
        diagonal = diagonal - unit[probes] ** 2 / (lift + alpha)
        return dual, dual[last] / np.maximum(diagonal, 1e-30)[:, None]

    best = _search(gram, problem.penalties * n_varying, attempt)
    dual = best.solution[np.argsort(order)]

    def weigh(scaled: np.ndarray) -> np.ndarray:
        return blas.sgemm(1.0, scaled.T, dual)

    if len(scalings) == 1:
        coef = weigh(block)
    else:
        parts = []
        for block in blocks():
            _scale(block, weights)
            parts.append(weigh(block))
        coef = np.concatenate(parts)
    return _solution(problem, best._replace(solution=coef), mean, spreads)


def _scale(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centre, scale and weight features in place; return their means and spreads."""
    # From the first case, a constant feature is exactly zero.
    first = features[0].astype(np.float64)
    features -= features[0].copy()
    mean = blas.sgemv(1 / len(features), features.T, np.ones(len(features)))
    features -= mean
    spreads = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    if np.ptp(weights) > 0:
        shift = blas.sgemv(1 / weights.sum(), features.T, weights)
        features -= shift
        mean += shift
    if (weights != 1).any():
        features *= np.sqrt(weights, dtype=np.float32)[:, None]
    features *= _reciprocal(spreads)
    return np.stack([first + mean, spreads])


@dataclass
class Sums:
    """The normal equations of some cases, for features less a fixed shift."""

    #: Weighted products of [features, 1, targets]; only the upper triangle is set.
    products: np.ndarray
    #: Unweighted sums of the features and of their squares.
    plain: np.ndarray

    @classmethod
    def of(
        cls,
        batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
        shift: np.ndarray,
    ) -> Self:
        """Add up batches of features, targets and weights."""
        total = None
        for features, targets, weights in batches:
            n_features = features.shape[1]
            width = n_features + 1 + targets.shape[1]
            if total is None:
                total = cls(
                    np.zeros((width, width), order="F"), np.zeros((2, n_features))
                )
                part = np.zeros((width, width), np.float32, order="F")
            rows = np.empty((len(features), width), np.float32)
            shifted = np.subtract(features, shift, out=rows[:, :n_features])
            rows[:, n_features], rows[:, n_features + 1 :] = 1, targets
            total.plain += shifted.sum(axis=0), np.einsum("ij,ij->j", shifted, shifted)
            if (weights != 1).any():
                rows *= np.sqrt(weights, dtype=np.float32)[:, None]
            total.products += blas.ssyrk(1.0, rows.T, 0.0, part, overwrite_c=True)
        assert total is not None
        return total

    def __add__(self, other: Self) -> Self:
        return type(self)(self.products + other.products, self.plain + other.plain)


def solve_over_features(
    probe_features: np.ndarray,
    add_up: Callable[[np.ndarray, np.ndarray], Sums],
    problem: Problem,
) -> Solution:
    """Fit from the normal equations, never holding all features.

    ``add_up(shift, targets)`` returns the ``Sums`` of all cases.
    """
    targets, weights = problem.normalized()[0], problem.weights
    n_cases, p = len(targets), probe_features.shape[1]
    # A typical value of each feature: sums of squares lose nothing around it, and a
    # constant feature becomes exactly zero.
    shift = np.quantile(probe_features[::8], 0.5, axis=0, method="lower")
    sums = add_up(shift, targets)
    moments = sums.plain / n_cases
    spreads = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))
    scale = _reciprocal(spreads)
    total = sums.products[p, p]
    mean = sums.products[:p, p] / total
    gram = np.empty((p, p), np.float32, order="F")
    for start in range(0, p, PANEL):
        columns = slice(start, min(start + PANEL, p))
        centred = sums.products[:p, columns] - np.outer(mean * total, mean[columns])
        gram[:, columns] = centred * scale[:, None] * scale[columns]
    moment = sums.products[:p, p + 1 :] - np.outer(mean, sums.products[p, p + 1 :])
    moment *= scale[:, None]
    del sums

    probes, root = probe_cases(n_cases), np.sqrt(weights)
    rows = (probe_features - shift - mean.astype(np.float32)) * scale.astype(np.float32)
    rows *= root[probes, None]
    wanted = targets[probes] * root[probes, None]

    def attempt(factor: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        coef = lapack.spotrs(factor, moment)[0]
        leverage = weights[probes] / total
        for start in range(0, len(rows), PANEL // 2):
            some = slice(start, start + PANEL // 2)
            solved = blas.strsm(1.0, factor, rows[some].T, trans_a=1)
            leverage[some] += np.einsum("ij,ij->j", solved, solved)
        residuals = wanted - blas.sgemm(1.0, rows.T, coef, trans_a=1)
        return coef, residuals / np.maximum(1 - leverage, 1e-6)[:, None]

    penalties = problem.penalties * max(1, np.count_nonzero(spreads))
    return _solution(problem, _search(gram, penalties, attempt), shift + mean, spreads)


def _reciprocal(spreads: np.ndarray) -> np.ndarray:
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)


def _solution(
    problem: Problem, best: _Trial, mean: np.ndarray, spreads: np.ndarray
) -> Solution:
    """Undo the scaling of features, targets and cases."""
    _, offset, size = problem.normalized()
    probes = probe_cases(len(problem.targets))
    coef = np.ascontiguousarray(best.solution.T * _reciprocal(spreads) * size)
    intercept = offset - np.einsum("kp,p->k", coef, mean)
    scale = size * _reciprocal(np.sqrt(problem.weights[probes, None]))
    left_out = problem.targets[probes] - best.residuals * scale
    return Solution(coef, intercept, spreads, best.alpha, left_out)


def _search(
    gram: np.ndarray,
    penalties: np.ndarray,
    attempt: Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray]],
) -> _Trial:
    """Walk along the penalties for as long as the leave-one-out error falls."""
    work = np.empty_like(gram)

    def trial(position: int) -> _Trial:
        alpha = float(penalties[position])
        work[:] = gram
        work[np.diag_indices_from(work)] += alpha
        # Rounding can outweigh a small penalty.
        if not _cholesky(work):
            return _Trial(np.inf, alpha, work, work)
        solution, residuals = attempt(work, alpha)
        error = float(np.square(residuals, dtype=np.float64).sum())
        return _Trial(error, alpha, solution, residuals)

    best = first = trial(FIRST_PENALTY)
    for path in (
        range(FIRST_PENALTY - 1, -1, -1),
        range(FIRST_PENALTY + 1, len(penalties)),
    ):
        for position in path:
            other = trial(position)
            if other.error >= best.error and np.isfinite(best.error):
                break
            best = other
        if best is not first and np.isfinite(best.error):
            break
    return best


def _cholesky(a: np.ndarray) -> bool:
    """Overwrite the upper triangle with its factor; return whether there is one."""
    if len(a) <= 4 * PANEL:
        return bool(lapack.spotrf(a, overwrite_a=True, clean=False)[1] == 0)
    for start in range(0, len(a), PANEL):
        here = slice(start, start + PANEL)
        above = np.asfortranarray(a[:start, here])
        for column in range(start, len(a), PANEL):
            there = slice(column, column + PANEL)
            block = a[here, there]
            if start:
                block = blas.sgemm(-1.0, above, a[:start, there], 1.0, block, trans_a=1)
            if column == start:
                corner, failed = lapack.spotrf(block)
                if failed:
                    return False
            a[here, there] = (
                corner if column == start else blas.strsm(1.0, corner, block, trans_a=1)
            )
    return True
