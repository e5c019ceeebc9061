"""The views of a standardized channel, written once for numpy and torch."""

from types import ModuleType

from sktime_xrocket.core.kernels import Array

#: Saved plans store positions in this tuple, so it only ever grows at the end.
VIEWS = ("raw", "slope", "smooth", "envelope", "trend")

_OF_SLOPE = ("slope", "envelope", "trend")
_AVERAGED = ("smooth", "envelope", "trend")


def window(view: str, dilation: int) -> int:
    """Return the number of points that the view averages over."""
    return dilation + 1 if view in _AVERAGED else 1


def reach(view: str, dilation: int) -> tuple[int, int]:
    """Return how many points before and after ``t`` the view's value at ``t`` reads."""
    width = window(view, dilation)
    return width // 2 + (view in _OF_SLOPE), (width - 1) // 2


def take_view(
    xp: ModuleType, z: Array, inside: Array | None, view: str, dilation: int
) -> Array:
    """Return a view of ``z`` (cases, channels, time), zero after each case's end.

    ``inside`` (cases, 1, time) marks real time points; None means all of them.
    """
    signal = z
    if view in _OF_SLOPE:
        signal = xp.zeros_like(z)
        signal[..., 1:] = z[..., 1:] - z[..., :-1]
        signal = blank(xp, signal, inside)
    if view == "envelope":
        signal = xp.abs(signal)
    if view in _AVERAGED:
        signal = blank(xp, moving_mean(xp, signal, window(view, dilation)), inside)
    return signal


def blank(xp: ModuleType, signal: Array, inside: Array | None) -> Array:
    """Set the padding after each case to zero."""
    return signal if inside is None else xp.where(inside, signal, 0)


def moving_mean(xp: ModuleType, signal: Array, width: int) -> Array:
    """Average ``width`` points from ``t - width // 2`` on, with zeros outside.

    Sums of 1, 2, 4, ... points make up the window. Unlike a running sum, that rounds
    the same way at every position and on every device.
    """
    length = signal.shape[-1]
    before = min(width // 2, length - 1)
    points = before + 1 + min((width - 1) // 2, length - 1)
    shape = (*signal.shape[:-1], length + points - 1)
    sums = xp.zeros(shape, dtype=signal.dtype, device=signal.device)
    sums[..., before : before + length] = signal
    total, covered, size = 0, 0, 1
    while covered < points:
        if points & size:
            total = total + sums[..., covered : covered + length]
            covered += size
        if covered < points:
            sums = sums[..., :-size] + sums[..., size:]
        size *= 2
    return total * (1 / width)
