"""A forecaster's features: the transformer's, moved to the end of the window."""

import numpy as np

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.lags import in_last_parts, lags, with_rows
from sktime_xrocket.core.levels import RAW
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import Margins, extent, margins, pooled_range
from sktime_xrocket.core.sample import pick_evenly

#: The target's shapes are pooled over the last of so many parts.
RECENT_PARTS = (2, 6, 18)
#: The inputs' are pooled over the horizon, or the last of this many parts if longer.
MOST_INPUT_PARTS = 8
#: The target's last points that get levels of their own, as every future input does.
RECENT_POINTS = 4
#: The thresholds of such a point.
POINT_THRESHOLDS = 12


def recent_features(plan: Plan, window: int, length: int) -> Plan:
    """Return the plan for cases of ``length``, in which the target has ``window``."""
    rows, channel = plan.rows, plan.members[plan.combination, 0]
    is_shape, is_raw = plan.kind == Kind.SHAPE, plan.view == RAW
    # Other views' means are sums of lags again.
    groups = [rows.take((plan.kind == Kind.LEVEL) | (plan.kind == Kind.MEAN) & is_raw)]
    groups.append(lags(plan, length, length))
    of_target = rows.take(is_shape & (channel == 0))
    groups += [in_last_parts(of_target, n_parts, 1) for n_parts in RECENT_PARTS]
    future = min(length // max(length - window, 1), MOST_INPUT_PARTS)
    groups.append(in_last_parts(rows.take(is_shape & (channel > 0)), future, 1))
    levels = (plan.kind == Kind.LEVEL) & is_raw
    for position in range(len(plan.channels)):
        own = np.flatnonzero(levels & (channel == position))
        own = own[plan.quantile[own].argsort()][pick_evenly(len(own), POINT_THRESHOLDS)]
        n_last = length - window if position else RECENT_POINTS
        groups.append(in_last_parts(rows.take(own), length, n_last))
    plan = with_rows(plan, groups)
    first, stop = points_read(plan, length)
    real = (first >= length - window) | (plan.members[plan.combination, 0] > 0)
    return plan.take(np.flatnonzero((first < stop) & real))


def points_read(plan: Plan, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first point that each feature reads, and the one after its last."""
    about = plan.view, plan.kind, plan.dilation.astype(np.int64)
    parts = plan.part.astype(np.int64), plan.n_parts.astype(np.int64)
    first, stop = pooled_range(margins(*about, plan.padding), *parts, length)
    reach = Margins(*(side * (first < stop) for side in extent(*about)))
    return (first - reach.before).clip(0), (stop + reach.after).clip(None, length)
