"""The fitted model: one row of plain arrays for each output column."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from sktime_xrocket.core.batch import Batch, standardize
from sktime_xrocket.core.kernels import Array
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.names import combination_names, name_features
from sktime_xrocket.core.ranges import Margins, Ranges, pooled_range
from sktime_xrocket.core.rows import Rows
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.schedule import Schedule, build_schedule
from sktime_xrocket.core.settings import MAX_LENGTH
from sktime_xrocket.core.views import view_width

#: Cases that go this many times beyond the training peak are computed in float64.
FAR = 8
#: A mean below this share of its channel's peak is rounding error.
MEAN_NOISE = 2.0**-46


@dataclass(frozen=True, eq=False)
class Plan(Saved):
    """What every feature is. Back ends, names and the table all read these arrays.

    Attributes
    ----------
    channels : tuple of labels
    named : bool
        Whether the labels came from the user or are positions.
    center, scale : ndarray (channels,)
    peak : ndarray (channels,)
        The largest ``|z|`` in training, or 1 if that is 0.
    members, signs : ndarray (combinations, largest size)
        The channels of each combination, filled up with -1, and their signs.
    multiply : bool
        Whether the channels' activations are multiplied or added.
    padding : {"none", "zero"}
    fill : bool
        Whether gaps are interpolated or refused.
    step, dated : float, bool
        The time step in training, 0 if unknown, and whether it is in seconds.
    time_labels : tuple of str
        The columns of the training table, if its rows were the cases.
    digits : int
        Decimals of the quantile in a name; enough to keep the names distinct.

    The other attributes are the columns of ``Rows``.
    """

    channels: tuple[Hashable, ...]
    named: bool
    center: np.ndarray
    scale: np.ndarray
    peak: np.ndarray
    members: np.ndarray
    signs: np.ndarray
    multiply: bool
    padding: str
    fill: bool
    step: float
    dated: bool
    time_labels: tuple[str, ...]
    digits: int
    view: np.ndarray
    dilation: np.ndarray
    combination: np.ndarray
    kind: np.ndarray
    n_parts: np.ndarray
    part: np.ndarray
    kernel: np.ndarray
    quantile: np.ndarray
    threshold: np.ndarray
    neutral: np.ndarray

    @staticmethod
    def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
        n_features = len(state["threshold"])
        return state | {
            "signs": np.ones(state["members"].shape, np.int8),
            "padding": "zero",
            "fill": False,
            "step": 0.0,
            "dated": False,
            "time_labels": (),
            "kind": np.full(n_features, Kind.SHAPE, np.int8),
            "n_parts": np.ones(n_features, np.int16),
            "part": np.zeros(n_features, np.int16),
            "neutral": (1 - state["quantile"]).astype(np.float32),
        }

    def __len__(self) -> int:
        return len(self.threshold)

    @property
    def rows(self) -> Rows:
        """The arrays that have an entry for each feature."""
        return Rows(*(getattr(self, name) for name in Rows._fields))

    @property
    def precision(self) -> str:
        """Either "float32" or "float64"."""
        return "float32" if self.threshold.itemsize == 4 else "float64"

    @cached_property
    def schedule(self) -> Schedule:
        """The features grouped by the work that they share."""
        return build_schedule(self.rows, self.members, self.padding)

    @cached_property
    def names(self) -> np.ndarray:
        """The name of each feature."""
        mixes = combination_names(
            self.channels, self.members, self.signs, self.multiply
        )
        return name_features(self.schedule, mixes, self.rows, self.digits)

    @cached_property
    def combinations(self) -> list[tuple[int, ...]]:
        """The channel positions in each combination."""
        return [tuple(c for c in row if c >= 0) for row in self.members.tolist()]

    @cached_property
    def used(self) -> np.ndarray:
        """For each channel, whether any feature reads it."""
        read = self.members[self.schedule.blocks["combination"]]
        return np.isin(np.arange(len(self.channels)), read)

    @cached_property
    def noise(self) -> np.ndarray:
        """For each block, the size below which its feature is zero."""
        blocks = self.schedule.blocks
        peak = self.peak[self.members[blocks["combination"], 0]]
        return np.asarray(MEAN_NOISE * peak * (blocks["kind"] == Kind.MEAN))

    @cached_property
    def limits(self) -> np.ndarray:
        """The largest size of each used channel's values at which nothing overflows."""
        order, blocks = self.members.shape[1], self.schedule.blocks
        largest = float(np.finfo(float).max)
        terms = int(view_width(blocks["view"], blocks["dilation"]).max())
        terms = MAX_LENGTH if (blocks["kind"] == Kind.MEAN).any() else terms
        # A mean is first a sum, of slopes that are up to twice the values.
        summable = largest / 4 / terms
        largest = largest ** (1 / order) if self.multiply else largest / order
        with np.errstate(over="ignore"):
            limits = min(largest / 256, summable) * self.scale + np.abs(self.center)
        return np.where(self.used, np.minimum(limits, np.finfo(float).max), np.inf)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def find(self, features: Any) -> np.ndarray:
        """Turn feature names, positions or a boolean mask into positions."""
        if isinstance(features, pd.Series) and features.dtype.kind == "b":
            features = self._aligned(features)
        wanted: list[Any] = [features] if np.isscalar(features) else list(features)
        if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
            if len(wanted) != len(self):
                raise ValueError(
                    f"A mask needs one entry for each of the {len(self)} features, "
                    f"got {len(wanted)}."
                )
            return np.flatnonzero(wanted)
        return np.array([self._find_one(item) for item in wanted], dtype=np.int64)

    def _aligned(self, mask: pd.Series) -> np.ndarray:
        """Return a mask in column order, given its index of names or positions."""
        named = mask.index.dtype.kind not in "iu"
        keys = pd.Index(self.names, dtype=object) if named else pd.RangeIndex(len(self))
        if len(mask) == len(self) and not mask.index.is_unique:
            raise ValueError("The mask's index names a feature twice; give each once.")
        if len(mask) == len(self) and not mask.index.isin(keys).all():
            raise ValueError(
                "A mask's index must be that of feature_map_, in any order. To go by "
                "position, pass mask.to_numpy()."
            )
        mask = mask.reindex(keys) if len(mask) == len(self) else mask
        return np.asarray(mask.to_numpy(bool, na_value=False))

    def _find_one(self, feature: Any) -> int:
        if isinstance(feature, str) and feature in self._positions:
            return self._positions[feature]
        if isinstance(feature, int | np.integer) and -len(self) <= feature < len(self):
            return int(feature) % len(self)
        raise ValueError(
            f"Unknown feature {feature!r}. Use a name from feature_map_.index, such "
            f"as {self.names[0]!r}, or a position below {len(self)}."
        )

    def take(self, positions: np.ndarray) -> Self:
        """Return the plan of only these features, in this order."""
        return replace(self, **self.rows.take(positions)._asdict())

    def standardized(self, xp: ModuleType, values: Array, lengths: np.ndarray) -> Batch:
        """Return padded cases as a batch, with the fitted moments."""
        return standardize(xp, values, lengths, self.center, self.scale, self.precision)

    @cached_property
    def _ranges_of(self) -> Callable[[tuple[int, ...]], tuple[np.ndarray, np.ndarray]]:
        # Successive calls mostly have the same length, and short ones would feel this.
        return lru_cache(1)(partial(_block_ranges, self.schedule.blocks))

    def block_ranges(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return where each block's pooled points start and stop in such a case."""
        first, stop = self._ranges_of((length,))
        return first[0], stop[0]

    def n_pooled(self, length: int) -> np.ndarray:
        """Return the number of time points that each feature pools in such a case."""
        first, stop = self.block_ranges(length)
        sizes = (stop - first).repeat(self.schedule.blocks["n_features"])
        return np.asarray(self.schedule.unsorted(sizes))

    def ranges(self, batch: Batch) -> Ranges:
        """Return the time points that each block pools in each case of a batch."""
        lengths, row = batch.lengths[:1], np.zeros(len(batch.lengths), np.int64)
        if batch.inside is not None:
            lengths, row = np.unique(batch.lengths, return_inverse=True)
        first, stop = self._ranges_of(tuple(lengths.tolist()))
        if batch.absent is None:
            return Ranges(first, stop, row)
        lacks = (batch.absent[:, self.members] & (self.members >= 0)).any(axis=2)
        lacks = lacks.take(self.schedule.blocks["combination"], axis=1)
        first, stop = first[row], stop[row]
        return Ranges(first, np.where(lacks, first, stop), np.arange(len(row)))

    @cached_property
    def _widened(self) -> Self:
        return replace(self, threshold=self.threshold.astype(np.float64))

    def evaluate(
        self,
        xp: ModuleType,
        values: Array,
        lengths: np.ndarray,
        compute: Callable[..., Array],
        *per_case: Array,
    ) -> Array:
        """Return ``compute(plan, batch, *per_case)``: a row for each case.

        float32 was chosen for the training data's range. Cases far outside it get
        float64, whatever their batch mates, so that their features stay true.
        """
        with np.errstate(over="ignore"):
            batch = self.standardized(xp, values, lengths)
        z, bounds = batch.z, np.where(self.used, FAR * self.peak, np.inf)
        if self.precision == "float64" or max(z.max(), -z.min()) <= bounds.min():
            return compute(self, batch, *per_case)
        beyond = xp.abs(z) > xp.asarray(bounds[:, None], device=z.device)
        far = np.array(beyond.reshape(len(z), -1).any(1).tolist())
        if not far.any():
            return compute(self, batch, *per_case)
        own = (array[far] for array in per_case)
        wide = self._widened.evaluate(xp, values[far], lengths[far], compute, *own)
        if far.all():
            return wide
        z[far] = 0
        result = xp.asarray(compute(self, batch, *per_case), dtype=wide.dtype)
        result[far] = wide
        return result


def _block_ranges(
    blocks: np.ndarray, lengths: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    margin = Margins(blocks["before"], blocks["after"])
    column = np.array(lengths)[:, None]
    return pooled_range(margin, blocks["part"], blocks["n_parts"], column)
