"""The features of many cases, for passes that multiply them with a few vectors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import blas_threads, one_blas_thread
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.memory import free_memory
from sktime_xrocket.threads import threads

#: Between passes, at most this many bytes are held for each feature, and in all.
HELD_CASES, HELD_BYTES = 200_000, 3 * 10**9
#: Or this many for each value of the input, since long cases are slow to compute again.
BYTES_PER_VALUE = 8
#: Feature values in a thread's task, and in the part that it keeps in the CPU's cache.
SLAB_VALUES, CACHED_VALUES = 2**23, 2**20
#: More threads would only wait for memory.
MOST_THREADS = 8


def n_held(plan: Plan, panel: Panel, exact: np.ndarray) -> int:
    """Return the number of cases whose features are held. Others are computed anew."""
    room = min(HELD_CASES * len(plan), HELD_BYTES)
    room = max(room, BYTES_PER_VALUE * panel.n_points * panel.n_channels)
    room = min(room, free_memory() // 2)
    return room // (len(plan) * _divisors(plan, panel).itemsize + 4 * len(exact))


def _divisors(plan: Plan, panel: Panel) -> np.ndarray:
    """Return what turns each share into an integer, in a type that holds that.

    On short cases of one length, a share is a count that fits a byte.
    """
    if panel.longest < 256 and panel.equal_lengths and not plan.fill:
        return plan.n_pooled(panel.longest).clip(1).astype(np.uint8)
    return np.full(len(plan), 2**16 - 1, np.uint16)


class Slab(NamedTuple):
    """The features of a run of cases, as ``low + step * values``.

    In the ``exact`` columns, ``unrounded`` stands in for ``values``.
    """

    cases: slice
    values: np.ndarray
    low: np.ndarray
    step: np.ndarray
    exact: np.ndarray = np.zeros(0, np.int64)
    unrounded: np.ndarray = np.zeros((0, 0), np.float32)

    def packed(self, divisors: np.ndarray, exact: np.ndarray) -> "Slab":
        """Turn fresh features, which are used up, into small integers."""
        values, least = self.values, self.values.min(axis=0)
        values -= least
        unrounded, step = values.take(exact, axis=1), np.float32(1) / divisors
        values *= divisors.astype(np.float32)
        step[exact] = 1
        # Means do not fit, but they are either exact or without weight.
        with np.errstate(invalid="ignore"):
            whole = np.rint(values, out=values).astype(divisors.dtype)
        return Slab(self.cases, whole, self.low + least, step, exact, unrounded)

    def parts(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield a few rows at a time, with their values in float32."""
        n_cases, n_features = self.values.shape
        size = max(16, CACHED_VALUES // n_features)
        places = (np.arange(size)[:, None] * n_features + self.exact).ravel()
        for start in range(0, n_cases, size):
            rows = slice(start, start + size)
            values = np.asarray(self.values[rows], np.float32)
            unrounded = self.unrounded[rows].ravel()
            values.ravel()[places[: len(unrounded)]] = unrounded
            yield rows, values


class Fresh(NamedTuple):
    """Features that are computed for each pass."""

    plan: Plan
    panel: Panel
    compute: Compute

    def slabs(self) -> Iterator[Slab]:
        """Yield slabs that are measured from their first case, so sums stay small."""
        size = max(16, SLAB_VALUES // len(self.plan) // 16 * 16)
        step = np.ones(len(self.plan), np.float32)
        found = engine.transform_in_batches(self.plan, self.panel, self.compute, size)
        with closing(found):
            for number, features in enumerate(found):
                first = features[0].copy()
                features -= first
                yield Slab(
                    slice(number * size, (number + 1) * size), features, first, step
                )


class Held(NamedTuple):
    """Features that are computed once, and packed."""

    packed: list[Slab]

    @classmethod
    def of(cls, fresh: Fresh, exact: np.ndarray) -> Self:
        """Compute the features, and pack all but the ``exact`` ones."""
        pack = partial(
            Slab.packed, divisors=_divisors(fresh.plan, fresh.panel), exact=exact
        )
        return cls(list(_each(pack, fresh.slabs())))

    def slabs(self) -> Iterator[Slab]:
        """Yield the slabs."""
        return iter(self.packed)


class Labels(NamedTuple):
    """Targets (cases, scores), weights, and the cases that validating leaves out."""

    targets: np.ndarray
    weights: np.ndarray
    removed: np.ndarray

    def take(self, some: slice) -> "Labels":
        """Return those of a run of cases."""
        return Labels(*(column[some] for column in self))


class Request(NamedTuple):
    """Asks for ``X.T @ W @ (X @ vectors - targets)``, the squared error's gradient.

    ``X`` is the features less ``mean``, and then a column of ones. ``W`` holds weights.

    Attributes
    ----------
    mean : ndarray (features,)
    vectors : ndarray (fits, scores, features + 1)
    validating : bool
        Whether the removed cases are left out.
    with_targets : bool
        If not, the targets count as zero.
    """

    mean: np.ndarray
    vectors: np.ndarray
    validating: bool
    with_targets: bool

    def answer(self, table: Fresh | Held, labels: Labels) -> np.ndarray:
        """Return some cases' share of the sum, in the shape of ``vectors``."""
        shares = _each(partial(self._share, labels), table.slabs())
        return np.reshape(sum(shares), self.vectors.shape)

    def _share(self, labels: Labels, slab: Slab) -> np.ndarray:
        labels, shift = labels.take(slab.cases), slab.low - self.mean
        vectors = self.vectors.reshape(-1, self.vectors.shape[2])
        coef = vectors[:, :-1] * slab.step
        errors = np.tile(
            labels.targets * -np.float32(self.with_targets), len(self.vectors)
        )
        errors += vectors[:, :-1] @ shift + vectors[:, -1]
        weights = labels.weights * ~(labels.removed & self.validating)
        products = np.zeros_like(coef)
        for rows, values in slab.parts():
            errors[rows] = (errors[rows] + values @ coef.T) * weights[rows, None]
            products += errors[rows].T @ values
        sums = errors.sum(axis=0)[:, None]
        return np.hstack([products * slab.step + sums * shift, sums])


def _each(function: Callable[[Slab], Any], slabs: Iterable[Slab]) -> Iterator[Any]:
    """Map on as many threads as BLAS has, which it would waste on thin products."""
    with threads(min(blas_threads(), MOST_THREADS)) as thread_map, one_blas_thread():
        yield from thread_map(function, slabs)
