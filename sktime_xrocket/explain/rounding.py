"""A threshold in as few digits as keep a sentence about it true."""

from dataclasses import replace
from typing import Any

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.words import Units

EXTRA_DIGITS = 5
#: Rounding may change the share of time by this much, on average in any class.
TOLERANCE = 0.004
#: A value within this share of the peak of a rounded threshold is equal to it.
TIE = {"float32": 2.0**-21, "float64": 2.0**-48}


def threshold_words(
    background: Background, position: int, row: Any, below: bool
) -> str:
    """Give a side of a feature's threshold, so rounded that the shares stay true.

    A sensor that mostly reads 32 is above 31.996 nearly always, and above 32 never.
    """
    if row.kind == "mean":
        return ""
    plan = background.plan.take(np.full(2 * EXTRA_DIGITS, position))
    units = Units.of(plan, row)
    said = np.array(
        [units.rounded(row.threshold, extra) for extra in range(EXTRA_DIGITS)]
    )
    tie = TIE[plan.precision] * plan.peak[plan.members[plan.combination[0], 0]]
    # The first row counts what is above a number, and the second what is not below it.
    thresholds = (said - units.offset) / units.scale + np.array([[tie], [-tie]])
    plan = replace(plan, threshold=thresholds.ravel().astype(plan.precision))
    shares = engine.transform(plan, background.panel, Compute())
    changes = np.abs(shares - background.measured[:, [position]])
    by_class = [
        changes[background.labels == c].mean(axis=0)
        for c in np.unique(background.labels)
    ]
    close, untied = np.max(by_class, axis=0).reshape(2, -1) <= TOLERANCE
    digits = int(close.argmax()) if close.any() else 12
    side = "below" if not close.any() or untied[digits] else "at or below"
    return f"{side if below else 'above'} {units.words(row.threshold, digits)}"
