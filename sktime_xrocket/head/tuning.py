"""The first fit: the penalty and the features' variances, chosen on held-out cases."""

import numpy as np

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.head.direct import DirectSolver, Trial
from sktime_xrocket.head.emphasis import emphasize
from sktime_xrocket.head.problem import Choice, HeldOut, reciprocal
from sktime_xrocket.progress import progress

#: The penalties, for features whose variances add up to 1, and where the search starts.
PENALTIES = 10.0 ** np.arange(-4, 3)
FIRST_PENALTY = 0.1
#: Beyond this, a classifier only falls back on the most frequent class.
LARGEST_CLASS_PENALTY = 1
#: A classifier's second fit has less noise to hold down, and this share of a penalty.
#: That takes so many features; a pruned model's few are noisier.
SECOND_CLASS_PENALTY, MANY_FEATURES = 1 / 3, 3000
#: The odds of the means' variance against that of the other kinds, if they lead.
LEADING_ODDS = 30
#: The standard errors by which they must then lower the error. Sliding windows need
#: none, since their target mostly follows their last values.
LEADING_MARGIN = 2.5
#: Cases count as sliding windows if they cover at most this share of their lengths.
SLIDING = 0.7
#: From this many times the error, no other penalty is tried for leading means.
HOPELESS = 1.2


def tune(solver: DirectSolver) -> Choice:
    """Choose how to scale the features, and the penalty.

    The emphasis uses every target, so the penalty and the held-out scores are those of
    the fit before it.
    """
    problem = solver.problem
    best = _with_leading_means(solver, _search(solver, solver.trial(FIRST_PENALTY)))
    variance, penalty = solver.variance(best.boost), best.penalty
    if not solver.prior.is_plain and variance.any():
        variance = emphasize(solver, best)
        if not problem.regression and len(variance) >= MANY_FEATURES:
            penalty *= SECOND_CLASS_PENALTY
    errors = best.residuals * reciprocal(np.sqrt(problem.weights))[:, None]
    cases = np.arange(len(errors))
    return Choice(
        variance, penalty, HeldOut(cases, problem.targets - errors, problem.weights)
    )


def _search(solver: DirectSolver, start: Trial) -> Trial:
    """Walk along the penalties for as long as the held-out error falls."""
    penalties = PENALTIES
    if not solver.problem.regression:
        penalties = penalties[penalties <= LARGEST_CLASS_PENALTY]
    with progress("penalty", len(penalties), "trials") as advance:
        best, first = start, start.penalty
        for path in (penalties[penalties < first][::-1], penalties[penalties > first]):
            for penalty in path.tolist():
                other = solver.trial(penalty, start.boost)
                advance(1)
                if other.error >= best.error and np.isfinite(best.error):
                    break
                best = other
            if best is not start and np.isfinite(best.error):
                break
        return best


def _with_leading_means(solver: DirectSolver, even: Trial) -> Trial:
    """Let the means lead if that is clearly better, as for a target that is linear.

    They are a fiftieth of the features, which is too far behind for the emphasis.
    """
    share = solver.variance(1.0)[solver.prior.kind == Kind.MEAN].sum()
    if not 0 < share < 0.5:
        return even
    leading = solver.trial(even.penalty, LEADING_ODDS * (1 - share) / share)
    if leading.error > HOPELESS * even.error:
        return even
    leading = _search(solver, leading)
    gains = (even.residuals**2 - leading.residuals**2).sum(axis=1, dtype=np.float64)
    gains = solver.by_fold(gains)
    cases = solver.problem.cases
    margin = LEADING_MARGIN * (cases.n_independent > SLIDING * len(cases.starts))
    clear = gains.sum() > margin * gains.std() * np.sqrt(len(gains) + 1)
    return leading if clear and leading.error < even.error else even
