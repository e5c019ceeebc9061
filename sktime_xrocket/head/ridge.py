"""Ridge regression on scaled features, with its penalty chosen by leave-one-out.

Each penalty tried takes one Cholesky factor, and a few of those cost far less than
scikit-learn's eigendecomposition.
"""

from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.sample import spread
from sktime_xrocket.head.forms import OverCases, OverFeatures, probe_cases
from sktime_xrocket.head.linalg import reciprocal, shifted_factor
from sktime_xrocket.progress import progress

#: Penalties for each feature that varies, and where the search among them starts.
PENALTIES = np.logspace(-4, 2, 7)
FIRST_PENALTY = 3
#: Beyond these, a classifier only falls back on the most frequent class.
CLASS_PENALTIES = PENALTIES[:5]
#: The features of each group whose degrees of freedom stand for the group's.
GROUP_SAMPLE = 128

Form = OverCases | OverFeatures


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


def solve(form: Form, problem: Problem, groups: np.ndarray | None = None) -> Solution:
    """Fit a form that was built on ``problem.normalized()`` targets.

    With ``groups``, a number for each feature, a second fit leans on the groups that
    served the first one best.
    """
    penalties = problem.penalties * max(1, np.count_nonzero(form.spreads))
    best = _search(form, penalties)
    scale = reciprocal(form.spreads)
    if groups is not None:
        emphasis = _emphasis(form, best, groups)
        form.emphasize(emphasis)
        best, scale = _search(form, penalties), scale * emphasis

    _, offset, size = problem.normalized()
    coef = np.ascontiguousarray(form.coefficients(best.solution).T * scale * size)
    intercept = offset - np.einsum("kp,p->k", coef, form.mean)
    probes = probe_cases(len(problem.targets))
    root = np.sqrt(problem.weights[probes, None])
    left_out = problem.targets[probes] - best.residuals * size * reciprocal(root)
    return Solution(coef, intercept, form.spreads, best.alpha, left_out)


def _emphasis(form: Form, fit: _Trial, groups: np.ndarray) -> np.ndarray:
    """Return each feature's factor: its group's squared weight per degree of freedom.

    That ratio is MacKay's estimate of a group's prior variance. As a factor on the
    features it counts twice, which stands in for further rounds of estimating.
    """
    varies = form.spreads > 0
    members = [
        np.flatnonzero(varies & (groups == g)) for g in np.unique(groups[varies])
    ]
    squares = np.square(form.coefficients(fit.solution), dtype=np.float64).sum(axis=1)
    emphasis = np.ones(len(groups))
    if not squares.any():
        return emphasis.astype(np.float32)
    samples = [own[spread(len(own), GROUP_SAMPLE)] for own in members]
    chosen = np.sort(np.concatenate(samples))
    factor, freedom = np.zeros(form.gram.shape, np.float32, "F"), np.zeros(len(groups))
    shifted_factor(form.gram, fit.alpha, factor)
    freedom[chosen] = form.freedom(factor, fit.alpha, chosen)
    for own, sample in zip(members, samples, strict=True):
        emphasis[own] = squares[own].mean() / max(freedom[sample].mean(), 1e-7)
    # The same total variance as before keeps the penalties' meaning.
    emphasis[varies] /= np.sqrt(np.mean(emphasis[varies] ** 2))
    return emphasis.astype(np.float32)


def _search(form: Form, penalties: np.ndarray) -> _Trial:
    """Walk along the penalties for as long as the leave-one-out error falls."""
    work = np.zeros(form.gram.shape, np.float32, "F")

    def trial(position: int) -> _Trial:
        alpha = float(penalties[position])
        # Rounding can outweigh a small penalty.
        if not shifted_factor(form.gram, alpha, work):
            return _Trial(np.inf, alpha, work, work)
        solution, residuals = form.attempt(work, alpha)
        advance(1)
        error = float(np.square(residuals, dtype=np.float64).sum())
        return _Trial(error, alpha, solution, residuals)

    with progress("penalty", len(penalties), "trials") as advance:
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
