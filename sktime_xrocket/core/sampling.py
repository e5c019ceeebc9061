"""What a user says of the training cases besides their labels: groups and weights."""

from typing import Any, NamedTuple

import numpy as np


class Sampling(NamedTuple):
    """Each case's group, as a code, and its weight. Either is None if not given."""

    groups: np.ndarray | None = None
    weights: np.ndarray | None = None

    def take(self, positions: Any) -> "Sampling":
        """Return those of some cases."""
        return Sampling(*(None if own is None else own[positions] for own in self))
