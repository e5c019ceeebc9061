"""Ridge regression by conjugate gradients, in time that is linear in the table's size.

Each iteration is one pass over the features. A *pilot* of some two thousand cases gives
the first guess, and the preconditioner that lets a few passes do. A fit is an array
(scores, features + 1), of the scaled features' weights and then the intercept.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, cg

from sktime_xrocket.head.priors import Prior, standardize
from sktime_xrocket.head.problem import Choice, HeldOut, Problem, Solution, reciprocal
from sktime_xrocket.head.table import Request
from sktime_xrocket.progress import progress

#: The iterations that compare penalties, and those that then take in all cases.
TRIAL_STEPS, LAST_STEPS = 4, 5
#: The best penalty stays near the pilot's if cases are independent, and grows with
#: their number if they repeat each other. The search goes this many times beyond both.
PENALTY_MARGIN = 1.7


class Sampled(NamedTuple):
    """Evenly spread cases with their features, and the positions of two parts of them.

    ``scored`` are in the validation fold, and the ``pilot`` is independent of that.
    """

    cases: np.ndarray
    features: np.ndarray
    pilot: np.ndarray
    scored: np.ndarray


class Pilot:
    """The pilot's scaled features, as a stand-in for the equations of all cases."""

    def __init__(self, rows: np.ndarray, penalty: float, n_cases: int) -> None:
        self._rows, self._n_cases = rows, n_cases
        gram = blas.ssyrk(1.0, rows.T, trans=1)
        self._factor = _factored(gram, penalty)
        # What the other cases leave unexplained of one more. The pilot overrates its
        # own directions by about this much, and misses the rest.
        last = self._factor.diagonal()[-len(rows) // 8 :]
        self._shift = float(np.square(last).mean())
        self._root = lapack.strtri(_factored(gram, self._shift), overwrite_c=True)[0]

    def fit(self, wanted: np.ndarray) -> np.ndarray:
        """Return the pilot's own fit to weighted targets."""
        dual = lapack.spotrs(self._factor, wanted)[0]
        return np.pad(dual.T @ self._rows, [(0, 0), (0, 1)])

    def precondition(self, flat: np.ndarray) -> np.ndarray:
        """Solve the pilot's equations for flattened fits, by Woodbury's identity."""
        vectors = flat.reshape(-1, self._rows.shape[1] + 1) / np.float32(self._n_cases)
        own = vectors[:, :-1]
        own -= own @ self._rows.T @ self._root @ self._root.T @ self._rows
        own *= len(self._rows) / self._shift
        return np.asarray(vectors.ravel())


class Equations(NamedTuple):
    """The normal equations of all cases, which are never formed.

    ``ask`` makes a pass, which ``advance`` reports. ``scale`` ends in a 1.
    """

    ask: Callable[[Request], np.ndarray]
    advance: Callable[[int], None]
    mean: np.ndarray
    scale: np.ndarray
    pilot: Pilot

    def improve(
        self, start: np.ndarray, penalties: np.ndarray, validating: bool, n_steps: int
    ) -> np.ndarray:
        """Return a fit for each penalty. They share their start, and every pass."""
        shrinking = np.zeros((len(penalties), 1, len(self.scale)), np.float32)
        shrinking[..., :-1] = penalties[:, None, None]

        def gradient(flat: np.ndarray, with_targets: bool = False) -> np.ndarray:
            fits = flat.reshape(-1, *start.shape)
            asked = Request(self.mean, fits * self.scale, validating, with_targets)
            found = self.ask(asked) * self.scale + shrinking * fits
            self.advance(1)
            return np.asarray(found.ravel())

        slope = gradient(start, with_targets=True)
        operator = partial(LinearOperator, (len(slope),) * 2, dtype=np.float32)
        # A few strong directions make up the residual's norm, so it cannot tell when to
        # stop, short of rounding.
        step, _ = cg(
            operator(gradient),
            slope,
            rtol=1e-7,
            maxiter=n_steps,
            M=operator(self.pilot.precondition),
        )
        return np.asarray(start - step.reshape(-1, *start.shape))


class IterativeSolver:
    """For any number of cases. It uses up the sample's features."""

    def __init__(
        self,
        ask: Callable[[Request], np.ndarray],
        problem: Problem,
        prior: Prior,
        sample: Sampled,
    ) -> None:
        self._ask, self._sample, self._n_cases = ask, sample, len(problem.weights)
        self._sampled = problem.take(sample.cases)
        self._scaling = standardize(sample.features, self._sampled.weights, prior.noise)

    def solve(self, choice: Choice) -> Solution:
        """Return the fit on features scaled as chosen. This is the last call.

        The validation fold chooses the penalty anew, and gives the held-out scores.
        """
        sample, sampled = self._sample, self._sampled
        sizes = np.sqrt(choice.variance, dtype=np.float32)
        rows = np.multiply(sample.features, sizes, out=sample.features)
        pilot = Pilot(rows[sample.pilot], choice.penalty, self._n_cases)
        root = np.sqrt(sampled.weights)[:, None]
        guess = pilot.fit((sampled.targets * root)[sample.pilot])
        growth = self._n_cases / len(sample.pilot)
        steps = np.geomspace(1 / PENALTY_MARGIN, PENALTY_MARGIN * growth, 3)
        penalties, scored = choice.penalty * steps, sample.scored
        mean = self._scaling.mean.astype(np.float32)
        scale = np.append(self._scaling.scale * sizes, 1).astype(np.float32)

        with progress("fit", TRIAL_STEPS + LAST_STEPS + 2, "passes") as advance:
            equations = Equations(self._ask, advance, mean, scale, pilot)
            trials = equations.improve(guess, penalties, True, TRIAL_STEPS)
            scores = np.tensordot(trials[..., :-1], rows[scored], (2, 1))
            scores = scores.mT * reciprocal(root[scored]) + trials[:, None, :, -1]
            misses = (scores - sampled.targets[scored]) * root[scored]
            errors = np.square(misses).sum(axis=(1, 2))
            best, penalty = errors.argmin(), _lowest(penalties, errors)
            [fit] = equations.improve(trials[best], penalty, False, LAST_STEPS)
        coef = np.multiply(fit[:, :-1], scale[:-1], dtype=np.float64)
        return Solution(
            coef=coef,
            intercept=fit[:, -1] - np.einsum("kp,p->k", coef, mean),
            spread=self._scaling.spread,
            penalty=penalty.item(),
            held_out=HeldOut(
                sample.cases[scored], scores[best], sampled.weights[scored]
            ),
        )


def _lowest(penalties: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the best penalty in their range as (1,), by a parabola through them."""
    logs = np.log(penalties)
    between = np.linspace(logs[0], logs[-1], 13)
    curve = np.polyval(np.polyfit(logs, errors, 2), between)
    return np.asarray(np.exp(between[[curve.argmin()]]))


def _factored(gram: np.ndarray, shift: float) -> np.ndarray:
    """Return the Cholesky factor with this on the diagonal, or more if need be."""
    shifted = gram.copy("F")
    shifted[np.diag_indices_from(gram)] += shift
    factor, failed = lapack.spotrf(shifted, overwrite_a=True)
    return _factored(gram, 10 * shift) if failed else np.asarray(factor)
