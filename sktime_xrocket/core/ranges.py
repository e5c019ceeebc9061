"""Which time points a block pools, and what it makes of their total.

The loops that pool know nothing of padding and parts. They are given a range of time
for each case and block, and divide by its size.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import CENTER, Array
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.views import reach

#: A mean beyond float32 is given as this.
LARGEST_MEAN = float(np.finfo(np.float32).max)


class Margins(NamedTuple):
    """A number of time points on each side."""

    before: Array
    after: Array


def extent(view: Array, kind: Array, dilation: Array) -> Margins:
    """Return how far from ``t`` the activation at ``t`` reads. Views are codes."""
    taps = CENTER * dilation * (kind == Kind.SHAPE)
    own = reach(view, dilation)
    return Margins(taps + own.before, taps + own.after)


def margins(view: Array, kind: Array, dilation: Array, padding: str) -> Margins:
    """Return the points at each end of a case that have no activation."""
    before, after = extent(view, kind, dilation)
    return Margins(before * (padding == "none"), after * (padding == "none"))


def pooled_range(
    margin: Margins, part: Array, n_parts: Array, lengths: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first pooled time point and the one after the last; equal if none.

    The arguments broadcast. ``t`` is in a part if its middle, ``t + 0.5``, is.
    """

    def edge(part: Array) -> Array:
        return (2 * part * lengths + n_parts - 1) // (2 * n_parts)

    first = np.minimum(np.maximum(edge(part), margin.before), lengths)
    return first, np.maximum(np.minimum(edge(part + 1), lengths - margin.after), first)


class Ranges(NamedTuple):
    """The pooled range of each block, in rows that cases of one length share.

    Attributes
    ----------
    first, stop : ndarray (rows, blocks)
    row : ndarray (cases,)
    """

    first: np.ndarray
    stop: np.ndarray
    row: np.ndarray

    def sizes(self) -> np.ndarray:
        """Return the divisors as (cases, blocks)."""
        return np.asarray((self.stop - self.first)[self.row])


def pool(
    xp: ModuleType, totals: Array, sizes: Array, noise: Array, neutral: Array
) -> Array:
    """Turn float64 counts and sums (cases, features) into float32 features.

    A mean within ``noise`` of zero is zero, so that it does not depend on the order in
    which a back end adds.
    """
    values = (totals / sizes.clip(1, None)).clip(-LARGEST_MEAN, LARGEST_MEAN)
    values = xp.where(abs(values) > noise, values, 0)
    values = xp.asarray(values, dtype=xp.float32, device=values.device)
    return xp.where(sizes > 0, values, neutral)
