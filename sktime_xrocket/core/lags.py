"""Features of a case's last points, which tell most about what follows it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sktime_xrocket.core.kinds import NO_KERNEL, Kind
from sktime_xrocket.core.levels import RAW
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.rows import Rows
from sktime_xrocket.core.schedule import runs

#: A part's number must fit the plan's 16 bits.
MOST_POINTS = 2**15 - 1
#: A regressor adds at most this many lags, in all channels together.
MOST_LAGS = 2048


def in_last_parts(rows: Rows, n_parts: int, n_last: int) -> Rows:
    """Return copies of some features that each pool one of a case's last parts."""
    parts = np.arange(max(n_parts - n_last, 0), n_parts, dtype=np.int16)
    copies = rows.take(np.arange(len(rows.kind)).repeat(len(parts)))
    return copies._replace(
        part=np.tile(parts, len(rows.kind)), n_parts=np.full_like(copies.part, n_parts)
    )


def lags(plan: Plan, length: int, n_last: int) -> Rows:
    """Return a mean for each of the last points of each channel: its value there."""
    rows = plan.rows.take(np.zeros(len(plan.channels), np.int64))
    rows.view[:], rows.dilation[:], rows.kind[:] = RAW, 1, Kind.MEAN
    rows.kernel[:], rows.quantile[:], rows.threshold[:] = NO_KERNEL, np.nan, np.nan
    # Single channels are the first combinations.
    rows.combination[:], rows.neutral[:] = np.arange(len(plan.channels)), 0
    return in_last_parts(rows, length, n_last)


def with_rows(plan: Plan, groups: Iterable[Rows]) -> Plan:
    """Return a plan of these features, sorted and with each name once."""
    rows = Rows(*map(np.concatenate, zip(*groups, strict=True)))
    named = np.rint(np.nan_to_num(rows.quantile) * 10**plan.digits)
    keys = (*rows.block_keys(), rows.kernel, named)
    order = np.lexsort(keys[::-1])
    firsts = runs(*(key[order] for key in keys))[:-1]
    return replace(plan, **rows.take(order[firsts])._asdict())
