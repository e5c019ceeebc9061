"""The result of explaining some cases."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sktime_xrocket.extras import require


@dataclass(frozen=True, eq=False)
class Explanation:
    """Attributions over channels and time.

    Attributes
    ----------
    values : ndarray, or list of ndarray where lengths differ
        Item ``i`` has the shape of case ``i``. Positive values speak for the target.
        Each of a union's other ``inputs`` adds a row, with its share spread over time.
    base_values : ndarray (n_cases,)
        The mean score of the background cases that the target is contrasted with.
    scores : ndarray (n_cases,)
        The target's score, less that of ``versus`` if given.
    exact : bool
        True for a linear head: ``values[i].sum() + base_values[i] == scores[i]``.
    edge_scores : ndarray (n_cases,)
        The part of ``scores - base_values`` from windows that reach past an end of the
        series into the zero padding, so 0 without padding. NaN unless ``exact``.
    targets : list
        The class or regression target that each case is explained for.
    versus : class or None
    data : like ``values``
        The cases as XRocket saw them.
    filled : like ``values``
        Where ``data`` was missing, and has been interpolated if it could be.
    dates : list of DatetimeIndex or None
    ids, channels : the labels of the cases and of the rows
    inputs : tuple of str
        The last of the ``channels``: the features that stand beside XRocket's.
    sampling_rate : float or None
    note : str
        How the map was made, and what it is a map of.
    """

    values: Any = field(repr=False)
    base_values: np.ndarray = field(repr=False)
    scores: np.ndarray = field(repr=False)
    exact: bool
    edge_scores: np.ndarray = field(repr=False)
    targets: list[Any] = field(repr=False)
    versus: Any
    data: Any = field(repr=False)
    filled: Any = field(repr=False)
    dates: list[Any] = field(repr=False)
    ids: Any = field(repr=False)
    channels: tuple[Hashable, ...]
    inputs: tuple[str, ...]
    sampling_rate: float | None
    regression: bool = field(repr=False)
    steps_before: tuple[str, ...]
    note: str

    def __len__(self) -> int:
        return len(self.scores)

    def in_order(self, channels: tuple[Hashable, ...]) -> Self:
        """Return the explanation with these channels as the first rows of each map."""
        channels = (*channels, *self.inputs)
        if channels == self.channels:
            return self
        rows = [self.channels.index(channel) for channel in channels]
        values, data, filled = (
            [case[rows] for case in cases]
            if isinstance(cases, list)
            else cases[:, rows]
            for cases in (self.values, self.data, self.filled)
        )
        return replace(self, values=values, data=data, filled=filled, channels=channels)

    def plot(self, i: int = 0, ax: Any = None) -> Any:
        """Draw case ``i`` with its attributions behind the signal; return the axes."""
        require("plot")
        from sktime_xrocket.explain.plotting.case import plot_case

        return plot_case(self, i, ax)
