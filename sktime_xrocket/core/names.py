"""Feature names such as ``acc_x+acc_y|raw|d4|k17|q0.618``."""

import re
from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np

from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.schedule import Schedule

_KERNELS = np.array([f"k{kernel}|q" for kernel in range(N_KERNELS)], dtype=object)


def channel_tokens(channels: Sequence[Hashable]) -> list[str]:
    """Spell labels without the characters that XGBoost and LightGBM refuse.

    A label that would then read like another one is followed by ``#`` and its position.
    """
    plain = [
        f"ch{label}" if isinstance(label, int) else re.sub(r"[^\w.\-]", "_", str(label))
        for label in channels
    ]
    _, inverse, counts = np.unique(plain, return_inverse=True, return_counts=True)
    return [
        token if counts[group] == 1 else f"{token}#{position}"
        for position, (token, group) in enumerate(zip(plain, inverse, strict=True))
    ]


def quantile_digits(thresholds_per_cell: int) -> int:
    """Return the decimals that tell a cell's quantile levels apart."""
    # n successive golden-ratio levels are more than 1 / (3 n) apart.
    return max(3, len(str(3 * thresholds_per_cell)))


def name_features(
    schedule: Schedule, mixes: list[str], quantile: np.ndarray, digits: int
) -> np.ndarray:
    """Return each feature's name, given the name of each channel combination."""
    blocks = [
        f"{mixes[schedule.block_combination[b]]}|{stage.view}"
        f"|d{schedule.block_dilation[b]}|"
        for stage in schedule.stages
        for b in stage.blocks
    ]
    cells = np.repeat(np.array(blocks, dtype=object), np.diff(schedule.block_start))
    heads = np.repeat(
        cells + _KERNELS[schedule.cell_kernel], np.diff(schedule.cell_start)
    )
    if schedule.columns is not None:
        heads = heads[schedule.columns]
    return heads + _decimals(digits)[np.rint(quantile * 10**digits).astype(np.int64)]


@cache
def _decimals(digits: int) -> np.ndarray:
    steps = 10**digits
    return np.array([f"{i / steps:.{digits}f}" for i in range(steps + 1)], dtype=object)
