"""The views of a standardized channel, written once for numpy and torch."""

from math import prod
from types import ModuleType

import numpy as np

from sktime_xrocket.core.kernels import Array

#: Saved plans store positions in this tuple, so it only ever grows at the end.
VIEWS = ("raw", "slope", "smooth", "envelope", "trend")

_OF_SLOPE = ("slope", "envelope", "trend")
_AVERAGED = ("smooth", "envelope", "trend")
#: Partial sums of up to this many values are kept for the next dilation.
_KEPT_VALUES = 2**21


def window(view: str, dilation: int) -> int:
    """Return the number of points that the view averages over."""
    return dilation + 1 if view in _AVERAGED else 1


def reach(view: str, dilation: int) -> tuple[int, int]:
    """Return how many points before and after ``t`` the view's value at ``t`` reads."""
    width = window(view, dilation)
    return width // 2 + (view in _OF_SLOPE), (width - 1) // 2


def blank(xp: ModuleType, signal: Array, inside: Array | None) -> Array:
    """Set the padding after each case to zero."""
    return signal if inside is None else xp.where(inside, signal, 0)


class Views:
    """Makes the views of ``z`` (cases, channels, time), zero after each case's end.

    ``inside`` (cases, 1, time) marks real time points; None means all of them.
    """

    def __init__(self, xp: ModuleType, z: Array, inside: Array | None) -> None:
        self.xp, self.z, self.inside = xp, z, inside
        self._view = ""
        self._base = z
        self._sums: dict[tuple[int, int], Array] = {}

    def take(self, view: str, dilation: int) -> Array:
        """Return a view. Successive dilations of one view share work."""
        xp = self.xp
        if view != self._view:
            self._view, self._base, self._sums = view, self.z, {}
            if view in _OF_SLOPE:
                slope = xp.zeros_like(self.z)
                xp.subtract(self.z[..., 1:], self.z[..., :-1], out=slope[..., 1:])
                slope = xp.abs(slope) if view == "envelope" else slope
                self._base = blank(xp, slope, self.inside)
        if view not in _AVERAGED:
            return self._base
        width = window(view, dilation)
        total = xp.asarray(self._base, copy=True)
        # numpy copies rows shorter than its buffer into it, which triples the time.
        with np.errstate():
            np.setbufsize(256)
            self._add_neighbours(total, -1, width // 2)
            self._add_neighbours(total, 1, (width - 1) // 2)
        total *= 1 / width
        return blank(xp, total, self.inside)

    def _add_neighbours(self, total: Array, side: int, n_points: int) -> None:
        """Add the ``n_points`` before (side -1) or after (side 1) each time point.

        They are made up of sums of 1, 2, 4, ... points. Unlike a running sum, that
        rounds the same way at every position, in every batch and on every device.
        """
        sums, size, distance = self._base, 1, 1
        while size <= n_points:
            if n_points & size:
                _add_shifted(total, sums, side * distance)
                distance += size
            if 2 * size <= n_points:
                doubled = self._sums.get((side, size))
                if doubled is None:
                    doubled = self.xp.asarray(sums, copy=True)
                    _add_shifted(doubled, sums, side * size)
                    if prod(sums.shape) <= _KEPT_VALUES:
                        self._sums[side, size] = doubled
                sums = doubled
            size *= 2


def _add_shifted(total: Array, values: Array, offset: int) -> None:
    """Add ``values[..., t + offset]``, where it exists, to ``total[..., t]``."""
    if offset > 0:
        target, source = total[..., :-offset], values[..., offset:]
    else:
        target, source = total[..., -offset:], values[..., :offset]
    target += source
