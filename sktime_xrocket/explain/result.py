"""What an explanation holds, which is all that its plots read."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Result:
    """The fields that ``Explanation`` documents."""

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
    window_length: int | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def in_order(self, channels: tuple[Hashable, ...]) -> Self:
        """Return the explanation with these channels as the first rows of each map.

        Parameters
        ----------
        channels : tuple of labels

        Returns
        -------
        Explanation
        """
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
