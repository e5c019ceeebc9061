"""Which features exist: the channel combinations, and how they share the cap."""

import warnings
from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core import tails
from sktime_xrocket.core.family import Family
from sktime_xrocket.core.kernels import N_KERNELS, dilation_for
from sktime_xrocket.core.levels import level_families
from sktime_xrocket.core.names import quantile_digits
from sktime_xrocket.core.settings import MAX_FEATURES, Settings
from sktime_xrocket.core.shapes import (
    PHASES,
    ladder,
    padded_shapes,
    unpadded_shapes,
    widest,
)

DEFAULT_CAP = 10_000
DEFAULT_CAP_PER_VIEW = 5_000
RAISED_CAP = 100_000
#: With views="auto", the default cap rises to this many features for each combination.
AUTO_CAP_PER_COMBINATION = 833
#: The share of the cap for levels and means, and of the rest for larger combinations.
LEVEL_SHARE, COMBINED_SHARE = 0.2, 0.5
#: Without padding, activations span at most this share of a long training case, which
#: is one at this percentile, so that a few far longer ones do not count.
SPAN_SHARE, LONG_PERCENTILE = 0.85, 90


class Grid(NamedTuple):
    """The channel combinations, smallest first, and the features on them.

    ``members``, ``signs`` and ``digits`` are those of ``Plan``.
    """

    members: np.ndarray
    signs: np.ndarray
    families: list[Family]
    digits: int


def build_grid(settings: Settings, n_channels: int, lengths: np.ndarray) -> Grid:
    """Lay out the features for training cases of these lengths."""
    views = settings.view_codes()
    fewest_views = 1 if settings.auto_views else len(views)
    members, signs = _combinations(settings, n_channels, fewest_views)
    padded, n_larger = settings.padding == "zero", len(members) - n_channels
    ordered = np.sort(lengths)
    longest, typical = int(ordered[-1]), int(ordered[len(ordered) // 2])

    # Each view needs a set of thresholds for each combination; without padding, for
    # each channel, and larger combinations need one set in all.
    per_view = N_KERNELS * (len(members) if padded else n_channels)
    fixed = 0 if padded else N_KERNELS * n_larger
    least = fixed + fewest_views * per_view
    cap = _cap(settings, n_channels, n_larger, least, longest)
    # Shapes come in whole sets, and levels get the rest. A set that nearly fits counts.
    n_sets = int((cap * (1 - LEVEL_SHARE * settings.levels) - fixed) / per_view + 0.1)
    n_sets = max(min(n_sets, (cap - fixed) // per_view), fewest_views)
    shape_views = sorted([view for view in PHASES if view in views][:n_sets])

    tops = {} if padded else _widest_dilations(settings, shape_views, ordered)
    families: list[Family] = []
    if settings.levels:
        room = cap - fixed - n_sets * per_view if tops or padded else cap
        families += level_families(
            views, range(n_channels), room // n_channels, typical, settings.padding
        )
        cap -= sum(family.size for family in families)
    if padded:
        span, everything = int(settings.max_kernel_span or longest), range(len(members))
        families += padded_shapes(
            settings, shape_views, everything, cap // per_view, span
        )
    elif tops or not families:
        tops = tops or _without_room(shape_views, longest)
        for some, own in _shared_sets(cap, n_channels, n_larger, len(tops)):
            families += unpadded_shapes(settings, tops, some, own)

    most = max(family.quantiles.shape[1] for family in families)
    rarest = 1.0
    if not padded and typical >= tails.SHORTEST:
        families = list(tails.with_tails(families, typical, n_channels))
        rarest = tails.rarity(typical, n_channels)
    families.sort(key=lambda family: (family.view, family.dilation))
    return Grid(members, signs, families, quantile_digits(most, rarest))


def _combinations(
    settings: Settings, n_channels: int, n_views: int
) -> tuple[np.ndarray, np.ndarray]:
    order = min(settings.combination_order, n_channels)
    choices = (1, -1) if settings.combination_method == "signed" else (1,)
    total = 0
    for size in range(1, order + 1):
        total += comb(n_channels, size) * len(choices) ** (size - 1)
        if total * n_views * N_KERNELS > MAX_FEATURES:
            raise ValueError(
                f"combination_order={order} on {n_channels} channels with {n_views} "
                f"view(s) needs more than the limit of {MAX_FEATURES:,} features. "
                "Lower combination_order, or use fewer channels or views."
            )
    rows = [
        (channels + (-1,) * (order - size), (1, *signs) + (1,) * (order - size))
        for size in range(1, order + 1)
        for channels in combinations(range(n_channels), size)
        for signs in product(choices, repeat=size - 1)
    ]
    members, signs = zip(*rows, strict=True)
    return np.array(members), np.array(signs, np.int8)


def _cap(
    settings: Settings, n_channels: int, n_larger: int, least: int, longest: int
) -> int:
    if settings.feature_cap is not None:
        if settings.feature_cap < least:
            raise ValueError(
                f"feature_cap={settings.feature_cap} cannot hold one dilation of every "
                "kernel, view and channel combination. The smallest cap that can is "
                f"{least}."
            )
        return int(settings.feature_cap)
    n_combinations, n_views = n_channels + n_larger, len(settings.view_codes())
    if settings.auto_views:
        usual, wanted = DEFAULT_CAP, AUTO_CAP_PER_COMBINATION * n_combinations
    else:
        usual = max(DEFAULT_CAP, DEFAULT_CAP_PER_VIEW * n_views)
        span = int(settings.max_kernel_span or longest)
        n_dilations = len(ladder(span, int(settings.max_dilations)))
        if settings.padding == "none":
            n_combinations = n_channels + min(n_larger, n_channels // 2)
        wanted = N_KERNELS * n_combinations * n_views * n_dilations
    least = min(int(least / (1 - LEVEL_SHARE * settings.levels)), MAX_FEATURES)
    return max(usual, min(wanted, RAISED_CAP), least)


def _widest_dilations(
    settings: Settings, views: list[int], ordered_lengths: np.ndarray
) -> dict[int, int]:
    """Return the largest dilation of each view that has room for a kernel."""
    long = ordered_lengths[(len(ordered_lengths) - 1) * LONG_PERCENTILE // 100]
    tops = {}
    for view in views:
        top = widest(view, int(SPAN_SHARE * long))
        if settings.max_kernel_span is not None:
            top = min(top, int(dilation_for(int(settings.max_kernel_span))))
        if room := widest(view, int(ordered_lengths[-1])):
            tops[view] = min(max(top, 1), room)
    return tops


def _without_room(views: list[int], longest: int) -> dict[int, int]:
    warnings.warn(
        f"Series of {longest} points have no room for a kernel, so their features are "
        'constant. Use levels=True with a larger cap, or padding="zero".',
        stacklevel=2,
    )
    return dict.fromkeys(views, 1)


def _shared_sets(
    cap: int, n_channels: int, n_larger: int, n_views: int
) -> list[tuple[range, int]]:
    """Share the cap between single channels and larger combinations."""
    n_sets, singles = cap // N_KERNELS, range(n_channels)
    if n_larger == 0:
        return [(singles, n_sets // n_channels)]
    each = min(int(n_sets * COMBINED_SHARE), n_sets - n_views * n_channels) // n_larger
    # No combination gets more than a single channel does, and each gets something.
    each = max(min(each, n_sets // (n_channels + n_larger)), 1)
    larger = range(n_channels, n_channels + n_larger)
    return [(singles, (n_sets - each * n_larger) // n_channels), (larger, each)]
