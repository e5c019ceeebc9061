"""Where the head gets the training cases from. Dask's source overrides the methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import TypeVar

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.table import Fresh, Held, Labels, Request, n_held

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """A panel in this process."""

    panel: Panel
    compute: Compute

    def features(self, plan: Plan, cases: np.ndarray | None = None) -> np.ndarray:
        """Return the features of some cases, or of all."""
        panel = self.panel if cases is None else self.panel.take(cases)
        return engine.transform(plan, panel, self.compute)

    def map(self, label: str, function: Callable[[Panel], T]) -> list[T]:
        """Return what a function makes of each part of the panel, in order."""
        return [function(self.panel)]

    def passes(
        self, plan: Plan, exact: np.ndarray, labels: Labels
    ) -> Callable[[Request], np.ndarray]:
        """Return a function that answers a request by one pass over all features.

        ``exact`` are the positions of those that may not be rounded.
        """
        first, n_cases = (
            min(n_held(plan, self.panel, exact), len(self.panel)),
            len(self.panel),
        )
        parts: list[tuple[Fresh | Held, Labels]] = []
        for cases, hold in ((slice(0, first), True), (slice(first, n_cases), False)):
            if cases.start < cases.stop:
                fresh = Fresh(plan, self.panel.take(cases), self.compute)
                parts.append(
                    (Held.of(fresh, exact) if hold else fresh, labels.take(cases))
                )
        return lambda request: np.sum([request.answer(*own) for own in parts], axis=0)


@singledispatch
def source_of(panel: Panel, compute: Compute) -> Source:
    """Return the source for a kind of panel."""
    return Source(panel, compute)
