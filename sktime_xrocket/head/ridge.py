"""Ridge regression on scaled features, with its penalty chosen by leave-one-out.

Each penalty tried takes one Cholesky factor, and a few of those cost far less than
scikit-learn's eigendecomposition.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import pinvh

from sktime_xrocket.core.sample import spread
from sktime_xrocket.head.forms import OverCases, OverFeatures, probe_cases
from sktime_xrocket.head.linalg import reciprocal, shifted_factor
from sktime_xrocket.progress import progress

#: Penalties for each unit of the features' variance, and where the search starts.
PENALTIES = np.logspace(-4, 2, 7)
FIRST_PENALTY = 3
#: Beyond these, a classifier only falls back on the most frequent class.
CLASS_PENALTIES = PENALTIES[:5]
#: The features of each group whose degrees of freedom stand for the group's.
GROUP_SAMPLE = 128
#: Added to a squared correlation, since a feature may help only beside others.
LEAST_RELEVANCE = 0.02
#: A restrained group counts as at most this many times as useful as the median other.
RESTRAINT = 1.5
#: A classifier's second fit has less noise to hold down, and this share of a penalty.
SECOND_CLASS_PENALTY = 1 / 3

Form = OverCases | OverFeatures


class Problem(NamedTuple):
    """Targets (cases, scores), case weights, and whether they are not classes."""

    targets: np.ndarray
    weights: np.ndarray
    regression: bool

    def normalized(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return targets that suit float32, and the offsets and sizes that undo that.

        Regression targets get equal spreads, so that their units do not matter.
        """
        offset = np.average(self.targets, axis=0, weights=self.weights)
        centred = self.targets - offset
        size = np.abs(centred).max(axis=0 if self.regression else None, keepdims=True)[
            0
        ]
        if self.regression:
            # What varies only by the rounding of its mean is constant.
            centred = centred * (np.ptp(self.targets, axis=0) > 0)
            size = size * np.sqrt(np.square(centred * reciprocal(size)).mean(axis=0))
        size = np.where(size > 0, size, 1.0)
        return (centred / size).astype(np.float32), offset, size


class Solution(NamedTuple):
    """A fit in the features' own units, and the probes' leave-one-out predictions."""

    coef: np.ndarray
    intercept: np.ndarray
    spread: np.ndarray
    alpha: float
    left_out: np.ndarray


class Groups(NamedTuple):
    """Each feature's group, and whether the second fit leans on it with restraint."""

    numbers: np.ndarray
    restrained: np.ndarray


class _Trial(NamedTuple):
    error: float
    alpha: float
    solution: np.ndarray
    residuals: np.ndarray


def solve(form: Form, problem: Problem, groups: Groups | None = None) -> Solution:
    """Fit a form that was built on ``problem.normalized()`` targets.

    With ``groups``, a second fit leans on the groups that
    served the first one best, and on features that follow the targets. That uses every
    target, so the penalty and the leave-one-out predictions stay the first fit's.
    """
    sizes = form.scale * form.spreads
    penalties = PENALTIES if problem.regression else CLASS_PENALTIES
    penalties = penalties * (np.square(sizes).sum() or 1)
    best = _search(form, penalties)
    if groups is not None and sizes.any():
        factor = np.zeros(form.gram.shape, np.float32, "F")
        emphasis = _usefulness(form, best, groups, factor) * _relevance(form, problem)
        # The same total variance as before keeps the penalty's meaning.
        emphasis /= np.linalg.norm(emphasis * sizes) / np.linalg.norm(sizes)
        form.emphasize(emphasis.astype(np.float32))
        alpha = best.alpha * (1 if problem.regression else SECOND_CLASS_PENALTY)
        while not shifted_factor(form.gram, alpha, factor):
            alpha *= 10
        best = best._replace(alpha=alpha, solution=form.solution(factor))

    _, offset, size = problem.normalized()
    coef = np.ascontiguousarray(
        form.coefficients(best.solution).T * form.scale * size[:, None]
    )
    intercept = offset - np.einsum("kp,p->k", coef, form.mean)
    probes = probe_cases(len(problem.targets))
    root = np.sqrt(problem.weights[probes, None])
    left_out = problem.targets[probes] - best.residuals * size * reciprocal(root)
    return Solution(coef, intercept, form.spreads, best.alpha, left_out)


def _usefulness(
    form: Form, fit: _Trial, groups: Groups, factor: np.ndarray
) -> np.ndarray:
    """Return each feature's factor: its group's squared weight per degree of freedom.

    That ratio is MacKay's estimate of a group's prior variance. As a factor on the
    features it counts twice, which stands in for further rounds of estimating.
    """
    varies, numbers = form.scale > 0, groups.numbers
    members = [
        np.flatnonzero(varies & (numbers == g)) for g in np.unique(numbers[varies])
    ]
    squares = np.square(form.coefficients(fit.solution), dtype=np.float64).sum(axis=1)
    if not squares.any():
        return np.ones(len(numbers))
    samples = [own[spread(len(own), GROUP_SAMPLE)] for own in members]
    chosen = np.sort(np.concatenate(samples))
    usefulness, freedom = np.zeros((2, len(numbers)))
    shifted_factor(form.gram, fit.alpha, factor)
    freedom[chosen] = form.freedom(factor, fit.alpha, chosen)
    for own, sample in zip(members, samples, strict=True):
        usefulness[own] = squares[own].mean() / max(freedom[sample].mean(), 1e-7)
    if len(others := usefulness[varies & ~groups.restrained]) and others.any():
        limit = RESTRAINT * np.median(others[others > 0])
        np.minimum(usefulness, limit, out=usefulness, where=groups.restrained)
    return usefulness


def _relevance(form: Form, problem: Problem) -> np.ndarray:
    """Return each feature's multiple correlation with the targets, kept off zero."""
    targets = problem.normalized()[0] * np.sqrt(problem.weights)[:, None]
    inverse = pinvh(targets.T @ targets, rtol=1e-9)
    moment = form.moment * reciprocal(form.scale * form.spreads)[:, None]
    explained = (moment @ inverse * moment).sum(axis=1) / len(targets)
    return np.asarray(np.sqrt(explained.clip(0, 1) + LEAST_RELEVANCE))


def _search(form: Form, penalties: np.ndarray) -> _Trial:
    """Walk along the penalties for as long as the leave-one-out error falls."""
    work = np.zeros(form.gram.shape, np.float32, "F")

    def trial(position: int) -> _Trial:
        alpha = float(penalties[position])
        # Rounding can outweigh a small penalty.
        if not shifted_factor(form.gram, alpha, work):
            return _Trial(np.inf, alpha, work, work)
        solution = form.solution(work)
        residuals = form.residuals(work, alpha, solution)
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
