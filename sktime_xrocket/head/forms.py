"""The two forms of one ridge problem: over cases, and over features.

Both scale the features, and give the exact leave-one-out residuals of the same *probe*
cases, so they choose the same penalty. Each has:

- ``gram``, to be factored with a penalty on its diagonal;
- ``mean`` and ``spreads`` of the features, and the ``scale`` that multiplies them;
- ``moment``: the products of the scaled features with the targets;
- ``solution``, from a factor, and then the probes' ``residuals``;
- ``coefficients`` of the scaled features, from a solution;
- ``freedom``: the degrees of freedom that the fit spends on each of some features;
- ``emphasize``, which multiplies the scaled features for a last solution.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from sktime_xrocket.core.sample import spread
from sktime_xrocket.head.linalg import PANEL, add_gram, inverse_forms, reciprocal
from sktime_xrocket.progress import progress

#: Up to this many cases, all are probes.
PROBE_CASES = 2048


def probe_cases(n_cases: int) -> np.ndarray:
    """Return the cases whose leave-one-out error chooses the penalty."""
    return spread(n_cases, PROBE_CASES)


class Prior(NamedTuple):
    """What is known of each feature before any target is seen.

    Attributes
    ----------
    size : ndarray (features,)
        The standard deviation that the feature is scaled to.
    noise : ndarray (features,)
        Variation this small is rounding error, and is not scaled up.
    """

    size: np.ndarray
    noise: np.ndarray

    def scale(self, spreads: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """Return the factors of some features; 0 for those that do not vary."""
        return self.size[some] * reciprocal(spreads) * (spreads > self.noise[some])


class OverCases:
    """The form with a cases x cases Gram matrix.

    ``read`` returns new float32 features (cases, columns) for each of ``blocks``. One
    block is read once and kept; several are read again for each pass.
    """

    def __init__(
        self,
        read: Callable[[slice], np.ndarray],
        blocks: list[slice],
        targets: np.ndarray,
        weights: np.ndarray,
        prior: Prior,
    ) -> None:
        self._read, self._blocks, self._weights = read, blocks, weights
        n_cases, n_features = len(weights), blocks[-1].stop
        self.mean, self.spreads, self.scale = np.empty((3, n_features))
        self._prior = prior
        self._kept: np.ndarray | None = None
        self._probes = probe_cases(n_cases)
        # With the probes last, their part of the inverse needs only the factor's end.
        self._order = np.append(
            np.delete(np.arange(n_cases), self._probes), self._probes
        )
        self._wanted = (targets * np.sqrt(weights)[:, None])[self._order]
        # Centring leaves this direction without variance. Giving it some keeps the
        # factor well conditioned; its known share of the inverse is taken out again.
        self._unit = np.sqrt(weights / weights.sum())[self._order]
        self.gram = np.empty((n_cases, n_cases), np.float32, order="F")
        self.moment = np.empty((n_features, targets.shape[1]), np.float32)
        self._fill_gram()

    def _scaled(self, block: slice) -> np.ndarray:
        if self._kept is not None:
            return self._kept
        features = self._read(block)
        self.mean[block], self.spreads[block] = _scale(features, self._weights)
        self.scale[block] = self._prior.scale(self.spreads[block], block)
        features *= self.scale[block].astype(np.float32)
        if len(self._probes) < len(features):
            features = features[self._order]
        if len(self._blocks) == 1:
            self._kept = features
        return features

    def _fill_gram(self) -> None:
        self.gram[:] = 0
        for block in self._blocks:
            features = self._scaled(block)
            add_gram(self.gram, features)
            self.moment[block] = blas.sgemm(1.0, features.T, self._wanted)
        self._lift = (1 + np.count_nonzero(self.scale)) * len(self.gram) ** 0.5
        blas.ssyr(self._lift, self._unit, a=self.gram, overwrite_a=1)

    def solution(self, factor: np.ndarray) -> np.ndarray:
        return np.asarray(lapack.spotrs(factor, self._wanted)[0])

    def residuals(
        self, factor: np.ndarray, alpha: float, dual: np.ndarray
    ) -> np.ndarray:
        last = slice(-len(self._probes), None)
        inverse = lapack.strtri(factor[last, last], overwrite_c=True)[0]
        diagonal = np.einsum("ij,ij->i", inverse, inverse)
        diagonal = diagonal - self._unit[last] ** 2 / (self._lift + alpha)
        return dual[last] / np.maximum(diagonal, 1e-30)[:, None]

    def coefficients(self, solution: np.ndarray) -> np.ndarray:
        parts = [blas.sgemm(1.0, self._scaled(b).T, solution) for b in self._blocks]
        return np.concatenate(parts)

    def freedom(
        self, factor: np.ndarray, alpha: float, chosen: np.ndarray
    ) -> np.ndarray:
        parts = []
        for block in self._blocks:
            own = chosen[(chosen >= block.start) & (chosen < block.stop)] - block.start
            parts.append(inverse_forms(factor, self._scaled(block)[:, own]))
        return np.concatenate(parts)

    def emphasize(self, emphasis: np.ndarray) -> None:
        self._prior = self._prior._replace(size=self._prior.size * emphasis)
        self.scale *= emphasis
        if self._kept is not None:
            self._kept *= emphasis
        self._fill_gram()


def _scale(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centre and weight features in place; return their means and spreads."""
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
            rows = np.empty((len(features), width), np.float32)
            shifted = np.subtract(features, shift, out=rows[:, :n_features])
            rows[:, n_features], rows[:, n_features + 1 :] = 1, targets
            total.plain += shifted.sum(axis=0), np.einsum("ij,ij->j", shifted, shifted)
            if (weights != 1).any():
                rows *= np.sqrt(weights, dtype=np.float32)[:, None]
            add_gram(total.products, rows.T)
        assert total is not None
        return total

    def __add__(self, other: Self) -> Self:
        return type(self)(self.products + other.products, self.plain + other.plain)


class OverFeatures:
    """The form with the normal equations, which never holds all features.

    ``add_up(shift, targets)`` returns the ``Sums`` of all cases.
    """

    def __init__(
        self,
        probe_features: np.ndarray,
        add_up: Callable[[np.ndarray, np.ndarray], Sums],
        targets: np.ndarray,
        weights: np.ndarray,
        prior: Prior,
    ) -> None:
        n_cases, p = len(targets), probe_features.shape[1]
        # A typical value of each feature: sums of squares lose nothing around it, and
        # a constant feature becomes exactly zero.
        shift = np.quantile(probe_features[::8], 0.5, axis=0, method="lower")
        sums = add_up(shift, targets)
        moments = sums.plain / n_cases
        self.spreads = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))
        self.scale = scale = prior.scale(self.spreads)
        total = sums.products[p, p]
        mean = sums.products[:p, p] / total
        self.mean = shift + mean
        self.gram = np.zeros((p, p), np.float32, order="F")
        with progress("scaling", p, "features") as advance:
            for start in range(0, p, PANEL):
                some = slice(start, stop := min(start + PANEL, p))
                # Transposed, the part of the upper triangle is in numpy's own order.
                centred = sums.products[:stop, some].T
                centred = centred - np.outer(mean[some], mean[:stop] * total)
                self.gram[:stop, some] = (centred * scale[:stop] * scale[some, None]).T
                advance(stop - start)
        moment = sums.products[:p, p + 1 :] - np.outer(mean, sums.products[p, p + 1 :])
        self.moment = moment * scale[:, None]

        probes = probe_cases(n_cases)
        root = np.sqrt(weights[probes, None])
        self._rows = ((probe_features - self.mean) * scale * root).astype(np.float32)
        self._wanted = targets[probes] * root
        self._intercept_leverage = weights[probes] / total

    def solution(self, factor: np.ndarray) -> np.ndarray:
        return np.asarray(lapack.spotrs(factor, self.moment)[0])

    def residuals(
        self, factor: np.ndarray, alpha: float, coef: np.ndarray
    ) -> np.ndarray:
        leverage = self._intercept_leverage + inverse_forms(factor, self._rows.T)
        residuals = self._wanted - blas.sgemm(1.0, self._rows.T, coef, trans_a=1)
        return residuals / np.maximum(1 - leverage, 1e-6)[:, None]

    def coefficients(self, solution: np.ndarray) -> np.ndarray:
        return solution

    def freedom(
        self, factor: np.ndarray, alpha: float, chosen: np.ndarray
    ) -> np.ndarray:
        units = np.zeros((len(factor), len(chosen)), np.float32, order="F")
        units[chosen, np.arange(len(chosen))] = 1
        return 1 - alpha * inverse_forms(factor, units)

    def emphasize(self, emphasis: np.ndarray) -> None:
        self.scale *= emphasis
        self.gram *= emphasis
        self.gram *= emphasis[:, None]
        self.moment *= emphasis[:, None]
