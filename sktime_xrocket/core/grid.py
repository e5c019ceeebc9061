"""Which cells exist, and at which quantile levels each gets thresholds."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from sktime_xrocket.core.kernels import N_KERNELS, N_TAPS
from sktime_xrocket.core.settings import MAX_FEATURES, Settings

GOLDEN_RATIO = (1 + 5**0.5) / 2
DEFAULT_CAP = 10_000
DEFAULT_CAP_PER_VIEW = 5_000
RAISED_CAP = 100_000


@dataclass(frozen=True)
class Grid:
    """Every view x dilation x channel combination x kernel.

    Attributes
    ----------
    views, dilations : list of int
    members : list of ndarray (combinations, size)
        The channel combinations of size 1, 2, ...
    levels : dict of (view, dilation) to ndarray (84, thresholds)
        Quantile levels, which all combinations share, in column order.
    """

    views: list[int]
    dilations: list[int]
    members: list[np.ndarray]
    levels: dict[tuple[int, int], np.ndarray]

    @property
    def n_combinations(self) -> int:
        """The number of channel combinations of all sizes."""
        return sum(len(members) for members in self.members)


def build_grid(settings: Settings, n_channels: int, length: int) -> Grid:
    """Lay out the features for series of a typical ``length``."""
    views = settings.view_codes()
    order = min(settings.combination_order, n_channels)
    per_dilation = _cells_per_dilation(len(views), n_channels, order)
    span = int(settings.max_kernel_span or length)
    n_exponents = int(settings.max_dilations)
    dilations, weights = space_dilations(span, n_exponents)

    cap = settings.feature_cap
    if cap is None:
        usual = max(DEFAULT_CAP, DEFAULT_CAP_PER_VIEW * len(views))
        cap = max(usual, min(per_dilation * len(dilations), RAISED_CAP), per_dilation)
    if cap < per_dilation:
        raise ValueError(
            f"feature_cap={cap} cannot hold one dilation of every kernel, view and "
            f"channel combination. The smallest cap that can is {per_dilation}."
        )
    room = int(cap) // per_dilation
    while len(dilations) > room:
        n_exponents -= 1
        dilations, weights = space_dilations(span, n_exponents)

    weighted = settings.thresholds == "weighted"
    if weighted:
        counts = 1 + _apportion(room - len(dilations), weights)
    else:
        counts = np.full(len(dilations), room // len(dilations))
    levels, used = {}, 0
    for view in views:
        for dilation, count in zip(dilations, counts, strict=True):
            i = np.tile(np.arange(1, count + 1), (N_KERNELS, 1))
            if weighted:
                i += used + count * np.arange(N_KERNELS)[:, None]
                used += i.size
            levels[view, dilation] = i * GOLDEN_RATIO % 1
    members = [
        np.array(list(combinations(range(n_channels), size)))
        for size in range(1, order + 1)
    ]
    return Grid(views, dilations, members, levels)


def space_dilations(span: int, n_exponents: int) -> tuple[list[int], np.ndarray]:
    """Return the distinct dilations, and how many exponents fell on each."""
    top = np.log2(max((span - 1) / (N_TAPS - 1), 1))
    # Without the nudge, 2 ** log2(5) rounds to just under 5.
    spaced = np.floor(2 ** np.linspace(0, top, n_exponents) * (1 + 1e-13))
    dilations, weights = np.unique(spaced.astype(np.int64), return_counts=True)
    return dilations.tolist(), weights


def _cells_per_dilation(n_views: int, n_channels: int, order: int) -> int:
    cells = 0
    for size in range(1, order + 1):
        cells += n_views * N_KERNELS * comb(n_channels, size)
        if cells > MAX_FEATURES:
            raise ValueError(
                f"combination_order={order} on {n_channels} channels with {n_views} "
                f"view(s) needs more than the limit of {MAX_FEATURES:,} features. "
                "Lower combination_order, or use fewer channels or views."
            )
    return cells


def _apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Split ``total`` in proportion to ``weights``, by largest remainder."""
    shares, remainders = np.divmod(total * weights, weights.sum())
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares
