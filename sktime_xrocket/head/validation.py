"""Which cases to hold out together, so that none has a near copy in training."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sktime_xrocket.core.sample import pick_evenly

N_FOLDS = 10
#: Overlap with a fold removes at most this share of the rest of a class from training.
MOST_PURGED = 0.75
#: A sample has this many cases of each class, if it has room.
FEWEST_OF_CLASS = 16


class Fold(NamedTuple):
    """The cases that a fold scores, and all that it keeps out of training, as masks."""

    scored: np.ndarray
    removed: np.ndarray


@dataclass(frozen=True, eq=False)
class Cases:
    """How the training cases hang together.

    Attributes
    ----------
    classes, groups : ndarray (cases,)
        Codes from 0, which are all 0 for regression, and without groups.
    starts, lengths : ndarray (cases,)
        Where each case lies on one time axis.
    dependent : bool
        Whether cases are alike if they are in one group, or near on that axis.
    """

    classes: np.ndarray
    groups: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    dependent: bool

    def take(self, some: np.ndarray) -> Self:
        """Return some of the cases."""
        names = ("classes", "groups", "starts", "lengths")
        return replace(self, **{name: getattr(self, name)[some] for name in names})

    def sample(self, size: int) -> np.ndarray:
        """Return about so many evenly spread cases, with some of even a rare class."""
        if size >= len(self.classes):
            return np.arange(len(self.classes))
        counts = np.bincount(self.classes)
        fewest = min(FEWEST_OF_CLASS, max(size // len(counts), 1))
        shares = np.maximum(counts * size // len(self.classes), fewest)
        members = np.split(self._by_class, counts.cumsum()[:-1])
        pairs = zip(members, shares.tolist(), strict=True)
        return np.sort(
            np.concatenate([own[pick_evenly(len(own), n)] for own, n in pairs])
        )

    @cached_property
    def _by_class(self) -> np.ndarray:
        return np.lexsort([self.starts, self.classes])

    def folds(self, n_folds: int) -> list[Fold]:
        """Return folds of whole groups, or else of a stretch of time in each class.

        Independent cases are dealt to the folds in turn.
        """
        numbers = np.empty(len(self.classes), np.int64)
        numbers[self._by_class] = np.arange(len(numbers))
        if self.dependent:
            sizes = np.bincount(self.classes)
            rank = numbers - (sizes.cumsum() - sizes)[self.classes]
            # Classes with fewer cases than folds start at different folds.
            rank = rank + (self.classes * 0.618 + 0.5) % 1
            numbers = (rank * n_folds / sizes[self.classes]).astype(np.int64)
            # A class within one group would be unknown whenever that is held out.
            one = np.zeros(len(sizes), np.int64)
            one[self.classes] = self.groups
            grouped = np.bincount(self.classes, self.groups != one[self.classes]) > 0
            own = grouped[self.classes]
            numbers[own] = _turns(self.groups[own], self.classes[own])
        scored = (numbers % n_folds == number for number in range(n_folds))
        return [Fold(own, own | self._purged(own)) for own in scored if own.any()]

    def _purged(self, scored: np.ndarray) -> np.ndarray:
        """Return the other cases that overlap these; of too many, the worst."""
        if self.n_independent == len(scored):
            return scored
        own = self._by_start[scored[self._by_start]]
        stops = self.starts + self.lengths
        following = self.starts[own].searchsorted(self.starts)
        reach = np.append(0, np.maximum.accumulate(stops[own]))[following]
        onset = np.append(self.starts[own], stops.max())[following]
        shared = np.maximum(reach - self.starts, stops - onset) * ~scored
        purged = shared > 0
        sizes = np.bincount(self.classes, ~scored)
        for code in np.flatnonzero(
            np.bincount(self.classes, purged) > MOST_PURGED * sizes
        ):
            rest = (self.classes == code) & ~scored
            purged[rest] = shared[rest] > np.quantile(shared[rest], 1 - MOST_PURGED)
        return np.asarray(purged)

    @cached_property
    def _by_start(self) -> np.ndarray:
        return self.starts.argsort(kind="stable")

    @cached_property
    def slide_by_one(self) -> bool:
        """Whether the cases are the successive windows of series, as in forecasting."""
        steps = np.diff(self.starts[self._by_start])
        alike = np.ptp(self.lengths) == 0 and self.lengths[0] > 1
        return bool(alike and 2 * np.count_nonzero(steps == 1) > len(steps))

    @cached_property
    def n_independent(self) -> float:
        """How many cases without overlap would cover the same time."""
        lengths = self.lengths[self._by_start]
        stops = np.maximum.accumulate(self.starts[self._by_start] + lengths)
        return float((np.minimum(np.diff(stops, prepend=0), lengths) / lengths).sum())


def _turns(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Number the groups by class, so that dealing them gives each fold every class."""
    groups = np.unique(groups, return_inverse=True)[1]
    typical = np.bincount(groups, classes) / np.bincount(groups)
    return np.asarray(typical.argsort(kind="stable").argsort()[groups])
