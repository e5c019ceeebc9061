"""A few numbers that say what a channel is like, and the nearest such cases."""

import numpy as np
from numba.extending import register_jitable

from sktime_xrocket.backends.cpu.compiling import (
    Doubles3,
    Flags2,
    Longs,
    Singles2,
    Singles3,
    compiled,
)

LAGS = (1, 2, 3, 4, 8, 16)
#: ``level`` is the mean, and ``spread`` the mean distance from it. ``steps`` are the
#: mean distances between points at each lag, and ``bend`` is that between successive
#: steps. ``still`` is the longest run of equal values, as a share of the case.
TRAITS = np.dtype(
    [(name, float) for name in ("level", "spread", "bend", "still")]
    + [("steps", float, len(LAGS))]
)
_LEVEL, _SPREAD, _BEND, _STILL, _STEPS = range(5)
#: What a training case's mismatch in the other channels adds to one channel's squared
#: distance from it: this weight times their mean, each counting at most the limit.
CONTEXT_WEIGHT, CONTEXT_LIMIT = 2.0, 16.0


def find_traits(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return (cases, channels) of ``TRAITS``, with NaN where a case is too short."""
    out = np.empty((*values.shape[:2], _STEPS + len(LAGS)))
    loop = compiled(_traits, ("float64",), any_order=True)
    loop(np.array(values, float, order="C"), lengths, out)
    return out.view(TRAITS)[..., 0]


def _traits(values: Doubles3, lengths: Longs, out: Doubles3) -> None:
    for case in range(values.shape[0]):
        n = lengths[case]
        for channel in range(values.shape[1]):
            x, own = values[case, channel], out[case, channel]
            level = spread = bend = 0.0
            for t in range(n):
                level += x[t]
            level /= n
            for t in range(n):
                spread += abs(x[t] - level)
            for t in range(n - 2):
                bend += abs(x[t] + x[t + 2] - 2 * x[t + 1])
            for k, lag in enumerate(LAGS):
                later, total = x[lag:], 0.0
                for t in range(n - lag):
                    total += abs(later[t] - x[t])
                own[_STEPS + k] = total / max(n - lag, 0)
            run = longest = n_equal = 0
            for t in range(n - 1):
                n_equal += x[t + 1] == x[t]
            # Unlike the count, this loop cannot use vectors.
            for t in range(n - 1 if n_equal else 0):
                run = run + 1 if x[t + 1] == x[t] else 0
                longest = max(longest, run)
            own[_LEVEL], own[_SPREAD] = level, spread / n
            own[_BEND], own[_STILL] = bend / max(n - 2, 0), longest / (n - 1)


def nearest(points: np.ndarray, known: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """Return each channel's distance from the known cases, as (cases, channels).

    A channel is compared with known cases that also suit the others, so a loud
    gyroscope beside a resting accelerometer is far, although each alone is usual.

    Parameters
    ----------
    points : float32 (cases, channels, coordinates)
        There is a multiple of four coordinates, and those that are NaN are left out.
    known : float32 (channels, coordinates, known cases)
    barred : bool (cases or 1, known cases)
        The pairs that may not be compared.
    """
    out = np.empty(points.shape[:2], np.float32)
    work = np.empty((len(known) + 2, known.shape[2]), np.float32)
    compiled(_nearest, ("float32",))(points, known, barred, work, out)
    return np.sqrt(out)


@register_jitable(forceinline=True)
def _square(known: np.float32, value: np.float32) -> np.float32:
    return (known - value) * (known - value) if value == value else np.float32(0)


def _nearest(
    points: Singles3, known: Singles3, barred: Flags2, work: Singles2, out: Singles2
) -> None:
    n_channels, n_coordinates, n_known = known.shape
    context, others = work[n_channels], work[n_channels + 1]
    limit, far = np.float32(CONTEXT_LIMIT), np.float32(1e30)
    weight = np.float32(CONTEXT_WEIGHT / max(n_channels - 1, 1))
    for case in range(len(points)):
        bars = barred[case % len(barred)]
        for i in range(n_known):
            context[i] = far if bars[i] else np.float32(0)
        for channel in range(n_channels):
            squares = work[channel]
            for i in range(n_known):
                squares[i] = 0
            own, rows = points[case, channel], known[channel]
            # Four coordinates share one pass over the squares.
            for k in range(0, n_coordinates, 4):
                a, b, c, d = own[k], own[k + 1], own[k + 2], own[k + 3]
                for i in range(n_known):
                    squares[i] += (
                        _square(rows[k, i], a) + _square(rows[k + 1, i], b)
                    ) + (_square(rows[k + 2, i], c) + _square(rows[k + 3, i], d))
            for i in range(n_known):
                context[i] += min(squares[i], limit)
        for channel in range(n_channels):
            squares = work[channel]
            for i in range(n_known):
                others[i] = abs(context[i] - min(squares[i], limit)) * weight
            # As integers, positive floats keep their order, and LLVM vectorizes `min`.
            alone = both = far.view(np.int32)
            for i in range(n_known):
                alone = min(alone, np.float32(others[i]).view(np.int32))
                both = min(both, np.float32(others[i] + squares[i]).view(np.int32))
            least = np.int32(both).view(np.float32) - np.int32(alone).view(np.float32)
            out[case, channel] = least
