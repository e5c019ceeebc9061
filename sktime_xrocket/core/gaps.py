"""What NaN means: padding at the end of a case, a gap, or a channel that it lacks."""

from typing import Any

import numpy as np


def unpadded_lengths(cases: Any) -> np.ndarray | None:
    """Return each case's length without the NaN that ends all of its channels.

    The result is None if no case is padded. A case of nothing but NaN keeps its length,
    since it is missing and not short.
    """
    if isinstance(cases, list):
        suspects = [i for i, case in enumerate(cases) if case[0, -1] != case[0, -1]]
    else:
        suspects = np.flatnonzero(np.isnan(cases[:, 0, -1])).tolist()
    cuts = {i: int(np.isnan(cases[i]).all(axis=0)[::-1].argmin()) for i in suspects}
    if not any(cuts.values()):
        return None
    lengths = np.array([case.shape[1] for case in cases])
    lengths[list(cuts)] -= list(cuts.values())
    return lengths


def filled(values: Any) -> np.ndarray:
    """Return (..., time) with straight lines across gaps, and flat ones at the ends.

    A row of nothing but NaN stays so. Without NaN there is no copy.
    """
    missing = np.isnan(values)
    if not missing.any():
        return np.asarray(values)
    values = np.array(values, np.float64, order="C")
    rows, missing = (a.reshape(-1, a.shape[-1]) for a in (values, missing))
    own = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
    gappy, known = rows[own], ~missing[own]
    # With both ends of each row known, one call can interpolate all rows end to end.
    each = np.arange(len(own))
    gappy[:, 0] = gappy[each, known.argmax(axis=1)]
    gappy[:, -1] = gappy[each, -1 - known[:, ::-1].argmax(axis=1)]
    known[:, [0, -1]] = True
    if not known.all():
        gappy[~known] = np.interp(
            np.flatnonzero(~known), np.flatnonzero(known), gappy[known]
        )
    rows[own] = gappy
    return values
