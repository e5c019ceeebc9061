"""How far the training data goes, which limits what a glitch in a new case can do."""

from typing import NamedTuple, Self

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.spikes import largest_jumps

#: A mean counts as at most this many times its training range beyond that range.
MEAN_MARGIN = 1
#: Means that are held at a time.
HELD_MEANS = 2**22


class Extremes(NamedTuple):
    """Each channel's largest jump, and the range of some features."""

    jumps: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls, plan: Plan, features: np.ndarray, compute: Compute, panel: Panel
    ) -> Self:
        """Measure a panel."""
        panel = engine.conform(plan, panel)
        low, high = np.full((2, len(features)), [[np.inf], [-np.inf]], np.float32)
        if len(features):
            n_cases = max(1, HELD_MEANS // len(features))
            own = plan.take(features)
            for values in engine.transform_in_batches(own, panel, compute, n_cases):
                low, high = (
                    np.minimum(low, values.min(0)),
                    np.maximum(high, values.max(0)),
                )
        return cls(np.where(plan.used, largest_jumps(panel), np.inf), low, high)

    def merged(self, other: Self) -> Self:
        """Return the extremes of both panels together."""
        jumps, low = (
            np.maximum(self.jumps, other.jumps),
            np.minimum(self.low, other.low),
        )
        return type(self)(jumps, low, np.maximum(self.high, other.high))

    def bounds(self) -> np.ndarray:
        """Return (2, features): the lowest and highest value that each counts as."""
        margin = MEAN_MARGIN * (self.high - self.low)
        return np.stack([self.low - margin, self.high + margin])
