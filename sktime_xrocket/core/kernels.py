"""The 84 kernels, and the one order of additions that every back end follows.

A kernel's weights sum to zero, so with ``d[j] = tap[j] - tap[4]`` its activation is
``((3 d[a] - sum(d)) + 3 d[b]) + 3 d[c]`` for its three heavy taps ``a, b, c``.
Working on ``d`` makes a flat stretch exactly zero at any level.
"""

from itertools import combinations
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

#: A numpy array or a torch tensor. Functions that take one also take its module.
Array: TypeAlias = Any

N_TAPS = 9
CENTER = 4
N_KERNELS = 84

_HEAVY = list(combinations(range(N_TAPS), 3))

#: (84, 9) weights.
PATTERNS = np.array([[2 if j in h else -1 for j in range(N_TAPS)] for h in _HEAVY])

#: (84, 3) heavy taps in the order of addition. Two of any three taps lie in the same
#: half; starting with those lets all kernels share 16 partial sums.
TAP_ORDER = np.array([(a, b, c) if b <= CENTER else (b, c, a) for a, b, c in _HEAVY])


def shifted(
    xp: ModuleType, signal: Array, offset: int, start: int = 0, stop: int | None = None
) -> Array:
    """Return ``signal[..., t + offset]`` for ``start <= t < stop``, zero outside."""
    length = signal.shape[-1]
    stop = length if stop is None else stop
    low, high = max(start + offset, 0), min(stop + offset, length)
    if high - low == stop - start:
        return signal[..., low:high]
    result = xp.zeros_like(signal[..., start:stop])
    if low < high:
        result[..., low - offset - start : high - offset - start] = signal[
            ..., low:high
        ]
    return result


def read_taps(
    xp: ModuleType, signal: Array, dilation: int, start: int, stop: int
) -> Array:
    """Return what the nine taps see: (..., length) to (..., 9, stop - start)."""
    offsets = [(j - CENTER) * dilation for j in range(N_TAPS)]
    return xp.stack([shifted(xp, signal, o, start, stop) for o in offsets], -2)


def convolve(taps: Array, order: Array) -> Array:
    """Apply kernels, given as rows of ``TAP_ORDER``: (..., 9, t) to (..., k, t)."""
    steps = taps - taps[..., CENTER : CENTER + 1, :]
    total = steps[..., :1, :]
    for j in range(1, N_TAPS):
        total = total + steps[..., j : j + 1, :]
    heavy = steps * 3
    activation = (heavy - total)[..., order[:, 0], :]
    activation += heavy[..., order[:, 1], :]
    activation += heavy[..., order[:, 2], :]
    return activation


def mix(values: Array, members: Array, multiply: bool) -> Array:
    """Combine channels: (n, channels, ...) to (n, combinations, ...).

    ``members`` is (combinations, size): all combinations have the same size.
    """
    mixed = values[:, members[:, 0]]
    for position in range(1, members.shape[1]):
        other = values[:, members[:, position]]
        mixed = mixed * other if multiply else mixed + other
    return mixed
