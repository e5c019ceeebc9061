"""The 84 kernels, and the one order of additions that every back end follows.

A kernel's weights sum to zero, so with ``d[j] = tap[j] - tap[4]`` its activation is
``((3 d[a] - sum(d)) + 3 d[b]) + 3 d[c]`` for its three heavy taps ``a, b, c``.
Working on ``d`` makes a flat stretch exactly zero at any level.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from operator import add, mul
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

PAIRS, _PAIR_OF_KERNEL = np.unique(TAP_ORDER[:, :2], axis=0, return_inverse=True)
_FIRST_OF_PAIR, _SECOND_OF_PAIR = PAIRS.T.tolist()

#: (84, 2) the two rows of ``partial_sums`` that add up to each kernel's activation.
KERNEL_ROWS = np.stack([N_TAPS + _PAIR_OF_KERNEL.ravel(), TAP_ORDER[:, 2]], axis=1)


def kernel_span(dilation: Array) -> Array:
    """Return the points from a kernel's first tap to its last."""
    return (N_TAPS - 1) * dilation + 1


def dilation_for(span: int) -> float:
    """Return the dilation, not yet rounded down, at which a kernel has this span."""
    return (span - 1) / (N_TAPS - 1)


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
    return xp.stack([shifted(xp, signal, o, start, stop) for o in offsets], axis=-2)


def partial_sums(xp: ModuleType, taps: Array) -> Array:
    """Turn taps (..., 9, time) into 25 rows: 9 heavy taps, and 16 shared sums."""
    steps = taps - taps[..., CENTER : CENTER + 1, :]
    total = mix((steps[..., j : j + 1, :] for j in range(N_TAPS)), multiply=False)
    heavy = steps * 3
    pairs = (heavy - total)[..., _FIRST_OF_PAIR, :] + heavy[..., _SECOND_OF_PAIR, :]
    return xp.concat([heavy, pairs], axis=-2)


def mix(parts: Iterable[Array], multiply: bool) -> Array:
    """Add or multiply arrays, strictly from first to last."""
    return reduce(mul if multiply else add, parts)
