"""What the head takes from the plan: how large each kind starts, and the groups."""

import numpy as np

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.forms import Prior
from sktime_xrocket.head.ridge import Groups

#: A mean that varies less than this share of its channel's peak is taken as constant.
MEAN_NOISE = 1e-5


def feature_prior(plan: Plan, regression: bool) -> Prior:
    """Return the size that each feature is scaled to.

    Means have no bound and add nothing to a classifier, unless it has nothing else.
    """
    is_mean = plan.kind == Kind.MEAN
    sizes = np.where(is_mean, regression or is_mean.all(), 1.0)
    peak = plan.peak[plan.members[plan.combination, 0]]
    return Prior(sizes, MEAN_NOISE * peak * is_mean)


def feature_groups(plan: Plan, regression: bool) -> Groups | None:
    """Group features by kind and view, and shapes by time scale, in steps of four.

    One view of shapes gets plain ridge regression, without groups or a second fit.
    """
    is_shape = plan.kind == Kind.SHAPE
    if np.ptp(plan.view) == 0 and is_shape.all():
        return None
    band = np.log2(plan.dilation).astype(np.int64) // 2 * is_shape
    # Levels also tell people and mountings apart, which flatters them in training.
    return Groups(
        (plan.kind * np.int64(8) + plan.view) * 32 + band, ~is_shape & (not regression)
    )
