"""What differs from one feature to the next."""

from typing import Any, NamedTuple

import numpy as np


class Rows(NamedTuple):
    """One entry of each array for each feature.

    Attributes
    ----------
    view, kind : ndarray
        Positions in ``VIEWS`` and in ``KINDS``.
    dilation, kernel : ndarray
    combination : ndarray
        A row of the plan's ``members`` and ``signs``.
    part, n_parts : ndarray
        The feature pools this one, counted from 0, of so many equal parts of a case.
    quantile, threshold : ndarray
        NaN for means. The dtype of ``threshold`` is the precision of the arithmetic.
    neutral : ndarray of float32
        The value where there is nothing to pool.
    """

    view: np.ndarray
    dilation: np.ndarray
    combination: np.ndarray
    kind: np.ndarray
    n_parts: np.ndarray
    part: np.ndarray
    kernel: np.ndarray
    quantile: np.ndarray
    threshold: np.ndarray
    neutral: np.ndarray

    def take(self, positions: Any) -> "Rows":
        """Return some of the features."""
        return Rows(*(column[positions] for column in self))

    def block_keys(self) -> tuple[np.ndarray, ...]:
        """Return what the features of a block have in common, outermost first."""
        outer = (self.view, self.dilation, self.combination)
        return (*outer, self.kind, self.n_parts, self.part)

    def sorting(self) -> Any:
        """Return the order by block and kernel, or ``slice(None)`` if they have it."""
        # Two packed keys sort several times as fast as seven.
        outer = self.view.astype(np.int64) << 52 | self.dilation.astype(np.int64) << 21
        inner = self.kind.astype(np.int64) << 40 | self.n_parts.astype(np.int64) << 24
        inner |= self.part.astype(np.int64) << 8 | (self.kernel + 1)
        order = np.lexsort([inner, outer | self.combination])
        return slice(None) if (np.diff(order) > 0).all() else order
