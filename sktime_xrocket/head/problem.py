"""What a ridge solver is given, and what it returns."""

from typing import NamedTuple, Protocol

import numpy as np

from sktime_xrocket.head.validation import Cases


class Problem(NamedTuple):
    """Targets (cases, scores), case weights, and whether they are not classes."""

    targets: np.ndarray
    weights: np.ndarray
    regression: bool
    cases: Cases

    def take(self, some: np.ndarray) -> "Problem":
        """Return the problem of a sample, in which each class keeps its weight."""
        cases, classes = self.cases.take(some), self.cases.classes
        rates = (
            np.bincount(cases.classes)[cases.classes]
            / np.bincount(classes)[cases.classes]
        )
        weights = self.weights[some] / rates
        weights = weights / (weights.mean() or 1)
        return self._replace(targets=self.targets[some], weights=weights, cases=cases)

    def normalized(self) -> tuple["Problem", np.ndarray, np.ndarray]:
        """Return targets that suit float32, and the offsets and sizes that undo that.

        Regression targets get equal spreads, so that their units do not matter. The
        weights get an average of 1, which the penalties assume.
        """
        weights = self.weights / self.weights.max()
        weights /= weights.mean()
        offset = np.average(self.targets, axis=0, weights=weights)
        centred, size = self.targets - offset, np.ones(len(offset))
        if self.regression:
            # What varies only by the rounding of its mean is constant.
            centred = centred * (np.ptp(self.targets, axis=0) > 0)
            size = np.abs(centred).max(axis=0)
            squares = np.square(centred * reciprocal(size))
            size = size * np.sqrt(np.average(squares, axis=0, weights=weights))
            size = np.where(size > 0, size, 1.0)
        targets = (centred / size).astype(np.float32)
        return self._replace(targets=targets, weights=weights), offset, size


class HeldOut(NamedTuple):
    """Some cases' scores, from fits that saw neither them nor their near copies."""

    cases: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


class Choice(NamedTuple):
    """What the first fit settles.

    Attributes
    ----------
    variance : ndarray (features,)
        What each feature is scaled to. They add up to 1, or are all 0.
    penalty : float
    held_out : HeldOut
    """

    variance: np.ndarray
    penalty: float
    held_out: HeldOut


class Solution(NamedTuple):
    """A fit, with ``coef`` (scores, features) in the features' own units."""

    coef: np.ndarray
    intercept: np.ndarray
    spread: np.ndarray
    penalty: float
    held_out: HeldOut


class Solver(Protocol):
    """Fits ridge regression to all cases of a normalized problem."""

    def solve(self, choice: Choice) -> Solution:
        """Return the fit on features that are scaled as chosen."""


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
