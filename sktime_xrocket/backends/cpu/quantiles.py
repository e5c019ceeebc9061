"""Exact quantiles of sampled activations, which are most of the work of a fit."""

from typing import Any

import numpy as np

from sktime_xrocket.backends.cpu.compiling import Doubles3, Ints3, Longs2, compiled
from sktime_xrocket.core.thresholds import sorted_quantiles

#: Up to this many quantiles of a row, searching for each is faster than one sort.
FEW_QUANTILES = 6


def find_quantiles(activations: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return what ``sorted_quantiles`` does, for activations without NaN."""
    search = compiled(_search)
    if quantiles.shape[1] > FEW_QUANTILES or activations.dtype != np.float32:
        return sorted_quantiles(activations, quantiles)
    last = activations.shape[2] - 1
    below = (quantiles * last).astype(np.int64)
    low, high = np.empty((2, len(activations), *quantiles.shape))
    search(activations.view(np.int32), below, low, high)
    return np.asarray(low + (high - low) * (quantiles * last - below))


def _search(rows: Ints3, ranks: Longs2, lows: Doubles3, highs: Doubles3) -> None:
    """Find the values of rank ``r`` and ``r + 1`` by guessing and counting.

    ``rows`` holds the bits of float32 values. They become integers of the same order,
    because LLVM vectorizes the minimum and maximum of integers alone.
    """

    def flip(bits: Any) -> Any:
        return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))

    n = rows.shape[2]
    for i in range(rows.shape[0]):
        for kernel in range(rows.shape[1]):
            row = rows[i, kernel]
            least, most = np.int32(2**31 - 1), np.int32(-(2**31))
            for t in range(n):
                row[t] = flip(row[t])
                least, most = min(least, row[t]), max(most, row[t])
            for k in range(ranks.shape[1]):
                wanted = ranks[kernel, k] + 1
                low, high = least, most
                n_low, n_high = np.int32(0), np.int32(n)
                while True:
                    lower, upper = (
                        flip(low).view(np.float32),
                        flip(high).view(np.float32),
                    )
                    if low >= high:
                        break
                    share = min(max((wanted - n_low) / (n_high - n_low), 0.1), 0.9)
                    value = np.float32(lower + (upper - lower) * share)
                    guess = flip(value.view(np.int32))
                    guess = guess if low <= guess < high else low
                    count = np.int32(0)
                    for t in range(n):
                        count = np.int32(count + np.int32(row[t] <= guess))
                    under, over = guess, np.int32(guess + 1)
                    # On a hit or without progress, move to the nearest real values.
                    if (count == wanted) | (count == n_low) | (count == n_high):
                        under, over = low, high
                        for t in range(n):
                            key = row[t]
                            under = max(under, key if key <= guess else low)
                            over = min(over, high if key <= guess else key)
                    if count >= wanted:
                        high, n_high = under, count
                    if count <= wanted:
                        low, n_low = over, count
                # On an exact hit the bounds cross; on a tie they meet.
                lows[i, kernel, k], highs[i, kernel, k] = upper, lower
