"""Some cases, standardized and ready for a back end."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import Array
from sktime_xrocket.core.views import blank


class Batch(NamedTuple):
    """Cases of like length in one array, with zeros after each one's end.

    Attributes
    ----------
    z : array (cases, channels, time)
    inside : array (cases, 1, time), or None if all cases fill the array
        Which time points are real.
    lengths : ndarray (cases,)
    absent : ndarray (cases, channels), or None if there are none
        The channels that are missing throughout. Their ``z`` is zero.
    """

    z: Array
    inside: Array | None
    lengths: np.ndarray
    absent: np.ndarray | None


def standard_scores(
    xp: ModuleType, values: Array, center: Array, scale: Array
) -> Array:
    """Return (cases, channels, time) in float64, less the centre and over the scale."""
    z = xp.asarray(values, dtype=xp.float64, device=values.device) - center[:, None]
    z /= scale[:, None]
    return z


def standardize(
    xp: ModuleType,
    values: Array,
    lengths: np.ndarray,
    center: np.ndarray,
    scale: np.ndarray,
    precision: str,
) -> Batch:
    """Return cases without gaps as a batch. Offsets go before any rounding."""
    device = values.device
    inside = None
    if lengths.min() < values.shape[2]:
        ends = xp.asarray(lengths[:, None, None], device=device, copy=True)
        inside = xp.arange(values.shape[2], device=device) < ends
    z = standard_scores(
        xp,
        values,
        *(xp.asarray(own, device=device, copy=True) for own in (center, scale)),
    )
    absent = None
    if (lacking := xp.isnan(z[..., 0])).any():
        z[lacking], absent = 0, np.array(lacking.tolist())
    z = xp.asarray(blank(xp, z, inside), dtype=getattr(xp, precision), device=device)
    return Batch(z, inside, lengths, absent)
