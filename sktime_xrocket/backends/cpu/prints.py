"""Fingerprints of raw cases, which show where two of them share time points."""

from typing import Annotated

import numpy as np

from sktime_xrocket.backends.cpu.compiling import Doubles3, Longs, compiled

#: The hash of a stretch of a case, and the place where that ends.
PRINT = np.dtype([("hash", np.int64), ("place", np.int32)])
#: The prints of a case. Two cases that overlap by half nearly always share one.
N_PRINTS = 12
NO_HASH = np.iinfo(np.int64).max
_MIX = np.int64(0x2545F4914F6CDD1D)

Prints = Annotated[np.ndarray, PRINT, 2]


def find_prints(values: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """Return (cases, N_PRINTS) of ``PRINT``, for stretches of ``width + 2`` points.

    A stretch has the same hash in any case, whatever that case's offset and scale. Each
    case keeps its smallest hashes, so cases that overlap tend to keep the same ones.
    """
    prints = np.zeros((len(values), N_PRINTS), PRINT)
    prints["hash"] = NO_HASH
    letters = np.empty(values.shape[2], np.int64)
    values = np.array(values, float, order="C")
    compiled(_prints, ("float64",))(values, lengths, width, letters, prints)
    return prints


def _prints(
    values: Doubles3,
    lengths: Longs,
    width: int,
    letters: Longs,
    prints: Prints,
) -> None:
    """Spell each point by how its two steps compare, and hash each word."""
    oldest = np.int64(1)
    for _ in range(width):
        oldest *= _MIX
    for case in range(values.shape[0]):
        n = lengths[case] - 2
        for t in range(n):
            letters[t] = 0
        whole = np.int64(0)
        for channel in range(values.shape[1]):
            x = values[case, channel]
            for t in range(n):
                before, after = x[t + 1] - x[t], x[t + 2] - x[t + 1]
                size = abs(before) + abs(after)
                share = after / max(size, 1e-300)
                # The odd numbers keep the ratios of small integers off the edges.
                letter = 2 * np.int32(share * 255.37 + 256.31) + (before > 0)
                letters[t] = letters[t] * 2053 + letter
            for t in range(n + 2):
                bits = (np.float64(x[t]).view(np.int64) + t) * _MIX
                whole += (bits ^ bits >> 32) * _MIX
            whole *= _MIX
        own = prints[case]
        # The first print is of all values, and finds repeats of the plainest cases too.
        own[0]["hash"] = whole
        word, changes = np.int64(0), 0
        for t in range(n):
            word = word * _MIX + letters[t]
            changes += t > 0 and letters[t] != letters[t - 1]
            if t >= width:
                word -= letters[t - width] * oldest
                changes -= letters[t - width + 1] != letters[t - width]
            mixed = (word ^ word >> 29) * _MIX
            # Flat and straight stretches recur in cases that have nothing in common.
            if (
                t < width - 1
                or 2 * changes < min(width, 16)
                or mixed >= own[-1]["hash"]
            ):
                continue
            k = N_PRINTS - 1
            while k > 1 and own[k - 1]["hash"] > mixed:
                k -= 1
            if k == 1 or own[k - 1]["hash"] != mixed:
                for j in range(N_PRINTS - 1, k, -1):
                    own[j] = own[j - 1]
                own[k]["hash"], own[k]["place"] = mixed, t
