"""Thresholds so far out that a case crosses them only a few times, for rare events.

On a long series, a short event hardly moves the share above an ordinary threshold.
"""

from collections.abc import Iterator

import numpy as np

from sktime_xrocket.core.family import Family
from sktime_xrocket.core.kernels import N_KERNELS
from sktime_xrocket.core.kinds import Kind

#: Shorter series need no such thresholds.
SHORTEST = 1000
#: A case is beyond a tail's threshold at about this many points.
CROSSINGS = 3
#: Those thresholds come from the points of this many cases, up to limits on the
#: points and on their values in all channels.
SAMPLED_CASES, MOST_POINTS, MOST_VALUES = 3, 2**17, 2**20
#: The share of the shapes that get them.
TAIL_SHARE = 0.15
#: Ordinary quantiles stay this far from 0 and 1, so that no two names are the same.
CLEARANCE = 0.005


def _most_points(n_channels: int) -> int:
    return max(min(MOST_POINTS, MOST_VALUES // n_channels), SHORTEST)


def rarity(length: int, n_channels: int) -> float:
    """Return the share of time points beyond a tail's threshold, to one digit."""
    return float(f"{CROSSINGS / min(length, _most_points(n_channels)):.0e}")


def with_tails(
    families: list[Family], length: int, n_channels: int
) -> Iterator[Family]:
    """Move one threshold of the narrowest shapes into the tails, and some of levels."""
    share = rarity(length, n_channels)
    n_points = min(SAMPLED_CASES * length, _most_points(n_channels))
    room = TAIL_SHARE * sum(f.size for f in families if f.kind == Kind.SHAPE)
    for family in sorted(families, key=lambda family: family.dilation):
        quantiles = family.quantiles
        size = N_KERNELS * len(family.combinations)
        if family.kind == Kind.SHAPE and size <= room:
            room -= size
            quantiles, tails = (
                quantiles[:, :-1],
                np.resize([1 - share, share], (N_KERNELS, 1)),
            )
            yield family._replace(quantiles=tails, n_points=n_points)
        elif family.kind == Kind.LEVEL and len(quantiles) > 1:
            # The other thresholds of each part spread out over the gap.
            count = quantiles.shape[1]
            quantiles = quantiles[:, :-1] * count / (count - 1)
            tails = np.array([[share, 1 - share]])
            yield family._replace(quantiles=tails, splits=(1,), n_points=n_points)
        if quantiles.size:
            yield family._replace(quantiles=CLEARANCE + (1 - 2 * CLEARANCE) * quantiles)
