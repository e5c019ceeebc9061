"""The unit in which features are laid out and their thresholds fitted."""

from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.kinds import Kind

GOLDEN_RATIO = (1 + 5**0.5) / 2
#: The time points that thresholds come from, unless they lie in the tails.
SAMPLE_POINTS = 1024


class Family(NamedTuple):
    """Features of one view, dilation and kind that come from one sample.

    Attributes
    ----------
    view, dilation : int
    kind : Kind
    combinations : range
        Rows of the grid's ``members``, which all get the same quantiles.
    quantiles : ndarray (cells, thresholds)
        A shape's cells are the 84 kernels. Those of a level or mean are the parts.
    splits : tuple of int
        The numbers of equal parts that a level or mean is pooled over.
    n_points : int
        The most time points to sample.
    """

    view: int
    dilation: int
    kind: Kind
    combinations: range
    quantiles: np.ndarray
    splits: tuple[int, ...] = (1,)
    n_points: int = SAMPLE_POINTS

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's part, and the number of parts that it is one of."""
        if self.kind == Kind.SHAPE:
            return np.zeros(N_KERNELS, np.int64), np.ones(N_KERNELS, np.int64)
        part = np.array([part for n in self.splits for part in range(n)])
        return part, np.repeat(self.splits, self.splits)

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.combinations) * self.quantiles.size


def golden(positions: np.ndarray) -> np.ndarray:
    """Return terms of a sequence of which any run covers 0 to 1 evenly."""
    return positions * GOLDEN_RATIO % 1


def apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Split ``total`` in proportion to integer weights, by largest remainder."""
    shares, remainders = np.divmod(total * weights, weights.sum())
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares
