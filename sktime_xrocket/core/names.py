"""Feature names such as ``acc_x+acc_y|raw|d4|k17|q0.618``."""

import re
from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np

from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.kinds import KINDS, Kind
from sktime_xrocket.core.rows import Rows
from sktime_xrocket.core.schedule import Schedule
from sktime_xrocket.core.views import VIEWS

#: The last entry is for features without a kernel.
_KERNELS = np.array([*(f"|k{kernel}" for kernel in range(N_KERNELS)), ""], dtype=object)


def channel_tokens(channels: Sequence[Hashable], signed: bool) -> list[str]:
    """Spell labels without the characters that XGBoost and LightGBM refuse.

    A label that would then read like another one is followed by ``#`` and its position.
    Among signed combinations, a hyphen would read as a minus.
    """
    refused = r"[^\w.]" if signed else r"[^\w.\-]"
    plain = [
        re.sub(refused, "_", f"ch{label}" if isinstance(label, int) else str(label))
        for label in channels
    ]
    _, inverse, counts = np.unique(plain, return_inverse=True, return_counts=True)
    return [
        token if counts[group] == 1 else f"{token}#{position}"
        for position, (token, group) in enumerate(zip(plain, inverse, strict=True))
    ]


def combination_names(
    channels: Sequence[Hashable], members: np.ndarray, signs: np.ndarray, multiply: bool
) -> list[str]:
    """Return each combination as a formula, such as ``x-y``."""
    tokens = channel_tokens(channels, bool((signs < 0).any()))
    joins = {1: "*" if multiply else "+", -1: "-"}
    return [
        "".join(joins[s] + tokens[c] for c, s in zip(*row, strict=True) if c >= 0)[1:]
        for row in zip(members.tolist(), signs.tolist(), strict=True)
    ]


def quantile_digits(thresholds_per_cell: int, rarest: float) -> int:
    """Return the decimals that tell a cell's quantiles apart, and the tails from 0."""
    # n successive golden-ratio quantiles are more than 1 / (3 n) apart.
    return max(3, len(str(3 * thresholds_per_cell)), int(np.ceil(-np.log10(rarest))))


def name_features(
    schedule: Schedule, mixes: list[str], rows: Rows, digits: int
) -> np.ndarray:
    """Return each feature's name, given the name of each channel combination."""
    keys = ["combination", "view", "dilation", "kind", "part", "n_parts"]
    blocks = [
        f"{mixes[combination]}|{VIEWS[view]}|d{dilation}"
        + (f"|{KINDS[kind]}" if kind else "")
        + (f"|part{part + 1}of{n_parts}" if n_parts > 1 else "")
        for combination, view, dilation, kind, part, n_parts in schedule.blocks[
            keys
        ].tolist()
    ]
    heads = np.repeat(np.array(blocks, dtype=object), schedule.blocks["n_features"])
    quantile = np.nan_to_num(rows.quantile)
    ends = _decimals(digits)[np.rint(quantile * 10**digits).astype(np.int64)]
    ends[rows.kind == Kind.MEAN] = ""
    return np.asarray(schedule.unsorted(heads) + _KERNELS[rows.kernel] + ends)


@cache
def _decimals(digits: int) -> np.ndarray:
    steps = 10**digits
    texts = [f"|q{i / steps:.{digits}f}" for i in range(steps + 1)]
    return np.array(texts, dtype=object)
