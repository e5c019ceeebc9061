"""A few numbers that say what a channel is like, and the nearest such cases."""

from typing import NamedTuple

import numpy as np
from llvmlite import ir

from sktime_xrocket.backends.cpu.compiling import (
    Doubles3,
    Flags2,
    Longs,
    Singles,
    Singles2,
    Singles3,
    compiled,
)
from sktime_xrocket.backends.cpu.layout import aligned
from sktime_xrocket.backends.cpu.vector_ir import F32, I64, LANES, RUNS, Emitter, step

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
#: A point has so many coordinates.
N_COORDINATES = 12
#: The mismatch of a pair that may not be compared.
FAR = 1e30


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
            run = longest = n_threes = 0
            for t in range(n - 1):
                longest |= x[t + 1] == x[t]
            for t in range(n - 2):
                n_threes += (x[t + 1] == x[t]) & (x[t + 2] == x[t])
            # Unlike those two, this loop cannot use vectors.
            for t in range(n - 1 if n_threes else 0):
                run = run + 1 if x[t + 1] == x[t] else 0
                longest = max(longest, run)
            own[_LEVEL], own[_SPREAD] = level, spread / n
            own[_BEND], own[_STILL] = bend / max(n - 2, 0), longest / (n - 1)


def in_whole_vectors(array: np.ndarray) -> np.ndarray:
    """Repeat the last known case, up to a whole number of vectors."""
    cases = np.arange(array.shape[-1] + -array.shape[-1] % LANES)
    out = aligned((*array.shape[:-1], len(cases)), array.dtype)
    return array.take(cases, axis=-1, out=out, mode="clip")


def nearest(points: np.ndarray, known: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """Return each channel's distance from the known cases, as (cases, channels).

    A channel is compared with known cases that also suit the others, so a loud
    gyroscope beside a resting accelerometer is far, although each alone is usual.

    Parameters
    ----------
    points : float32 (cases, channels, coordinates)
        Coordinates that are NaN are left out.
    known : float32 (channels, coordinates, known cases)
    barred : bool (cases or 1, known cases)
        The pairs that may not be compared. Both come from ``in_whole_vectors``.
    """
    out = np.empty(points.shape[:2], np.float32)
    work = aligned((2, len(known) + 1, known.shape[2]), np.float32)
    compiled(_nearest, ("float32",))(points, known, barred, work, out)
    return np.sqrt(out)


class Compared(NamedTuple):
    """One channel of a new case, and its two rows with an entry for each known case."""

    point: Singles
    squares: Singles
    context: Singles


def _least(v: Emitter, a: ir.Value, b: ir.Value) -> ir.Value:
    return v.builder.select(v.builder.fcmp_ordered("<", a, b), a, b)


@step
def _store_squares(
    v: Emitter, one: Compared, other: Compared, known: ir.Value, n_known: ir.Value
) -> None:
    """Store two cases' squared distances in one channel, and add to their contexts.

    Reading the known cases takes longer than the arithmetic, so two cases share it.
    """
    b, pair = v.builder, (one, other)
    points = [
        [v.splat(b.load(v.at(own.point, k))) for k in range(N_COORDINATES)]
        for own in pair
    ]
    limit = v.splat(F32(CONTEXT_LIMIT))
    with v.loop(0, n_known, LANES) as (i, _):
        totals = [limit.type(None)] * 2
        for k in range(N_COORDINATES):
            row = v.load(known, b.mul(n_known, I64(k)), i)
            for j, point in enumerate(points):
                gap, counts = (
                    b.fsub(row, point[k]),
                    b.fcmp_ordered("==", point[k], point[k]),
                )
                totals[j] = v.add_where(counts, totals[j], b.fmul(gap, gap))
        for own, total in zip(pair, totals, strict=True):
            v.store(total, own.squares, i)
            v.store(
                b.fadd(v.load(own.context, i), _least(v, total, limit)), own.context, i
            )


@step
def _store_excess(
    v: Emitter,
    out: ir.Value,
    squares: ir.Value,
    context: ir.Value,
    n_others: ir.Value,
    n_known: ir.Value,
) -> None:
    """Store how much one channel adds to the least mismatch of the others."""
    b = v.builder
    weight = v.splat(b.fdiv(F32(CONTEXT_WEIGHT), b.sitofp(n_others, F32)))
    limit, least = (
        v.splat(F32(CONTEXT_LIMIT)),
        [v.variable(v.splat(F32(FAR))) for _ in range(2)],
    )
    with v.loop(0, n_known, LANES) as (i, _):
        own = v.load(squares, i)
        others = b.fmul(b.fsub(v.load(context, i), _least(v, own, limit)), weight)
        for slot, value in zip(least, (others, b.fadd(others, own)), strict=True):
            b.store(_least(v, value, b.load(slot)), slot)
    found = list(map(b.load, least))
    for by in RUNS:
        swap = [i ^ by for i in range(LANES)]
        found = [_least(v, own, v.shuffle(own, own, swap)) for own in found]
    alone, both = found
    b.store(b.extract_element(b.fsub(both, alone), I64(0)), out)


def _nearest(
    points: Singles3, known: Singles3, barred: Flags2, work: Singles3, out: Singles2
) -> None:
    n_channels, _, n_known = known.shape
    n_others = max(n_channels - 1, 1)
    for first in range(0, len(points), 2):
        cases = (first, min(first + 1, len(points) - 1))
        for j in range(2):
            bars, context = barred[cases[j] % len(barred)], work[j, n_channels]
            for i in range(n_known):
                context[i] = np.float32(FAR) * np.float32(bars[i])
        for c in range(n_channels):
            one = Compared(points[cases[0], c], work[0, c], work[0, n_channels])
            other = Compared(points[cases[1], c], work[1, c], work[1, n_channels])
            _store_squares(one, other, known[c], n_known)
        for j in range(2):
            for c in range(n_channels):
                own = out[cases[j], c:]
                _store_excess(own, work[j, c], work[j, n_channels], n_others, n_known)
