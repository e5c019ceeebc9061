"""The three kinds of feature."""

from enum import IntEnum

import numpy as np

from sktime_xrocket.core.kernels import CENTER, N_TAPS, PATTERNS

#: The kernel of levels and means. Its pattern has one tap, so it is the view itself.
NO_KERNEL = -1
#: The weights of each kernel, and last those of ``NO_KERNEL``.
ALL_PATTERNS = np.vstack([PATTERNS, np.arange(N_TAPS) == CENTER])


class Kind(IntEnum):
    """What a feature measures. Saved plans store these numbers."""

    SHAPE = 0  # the share of time that a kernel's match is above a threshold
    LEVEL = 1  # the share of time that the view itself is above a threshold
    MEAN = 2  # the mean of the view


KINDS = tuple(kind.name.lower() for kind in Kind)
