"""The fitted model: one row of plain arrays for each output column."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, Self

import numpy as np

from sktime_xrocket.core.kernels import Array
from sktime_xrocket.core.names import channel_tokens, name_features
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.core.schedule import Schedule, build_schedule
from sktime_xrocket.core.views import blank, window

_PER_FEATURE = ("view", "dilation", "combination", "kernel", "quantile", "threshold")
#: Cases that go this many times beyond the training peak are computed in float64.
FAR = 8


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
    members : ndarray (combinations, largest size)
        The channels of each combination, filled up with -1.
    multiply : bool
        Whether the channels' activations are multiplied or added.
    digits : int
        Decimals of the quantile in a name; enough to keep the names distinct.
    view, dilation, combination, kernel, quantile, threshold : ndarray (features,)
        The dtype of ``threshold`` is the precision of the arithmetic.
    """

    channels: tuple[Hashable, ...]
    named: bool
    center: np.ndarray
    scale: np.ndarray
    peak: np.ndarray
    members: np.ndarray
    multiply: bool
    digits: int
    view: np.ndarray
    dilation: np.ndarray
    combination: np.ndarray
    kernel: np.ndarray
    quantile: np.ndarray
    threshold: np.ndarray

    def __len__(self) -> int:
        return len(self.threshold)

    @property
    def precision(self) -> str:
        """Either "float32" or "float64"."""
        return "float32" if self.threshold.itemsize == 4 else "float64"

    @cached_property
    def schedule(self) -> Schedule:
        """The features grouped by the work that they share."""
        return build_schedule(
            self.view, self.dilation, self.combination, self.kernel, self.threshold
        )

    @cached_property
    def block_table(self) -> np.ndarray:
        """The schedule's blocks as compiled kernels read them.

        A row is the first cell and their number, the first feature and their number,
        the first entry in the flat ``members`` and their number, and the dilation.
        """
        schedule = self.schedule
        features = schedule.cell_start[schedule.block_start]
        return np.column_stack(
            [
                schedule.block_start[:-1],
                np.diff(schedule.block_start),
                features[:-1],
                np.diff(features),
                schedule.block_combination * self.members.shape[1],
                (self.members[schedule.block_combination] >= 0).sum(axis=1),
                schedule.block_dilation,
            ]
        )

    @cached_property
    def cache(self) -> dict[Hashable, Any]:
        """Room for what back ends derive from the plan. It is not saved."""
        return {}

    @cached_property
    def names(self) -> np.ndarray:
        """The name of each feature."""
        tokens = channel_tokens(self.channels)
        sign = "*" if self.multiply else "+"
        mixes = [sign.join(tokens[c] for c in row) for row in self.combinations]
        return name_features(self.schedule, mixes, self.quantile, self.digits)

    @cached_property
    def combinations(self) -> list[tuple[int, ...]]:
        """The channel positions in each combination."""
        return [tuple(c for c in row if c >= 0) for row in self.members.tolist()]

    @cached_property
    def used(self) -> np.ndarray:
        """For each channel, whether any feature reads it."""
        read = self.members[self.schedule.block_combination]
        return np.isin(np.arange(len(self.channels)), read)

    @cached_property
    def limits(self) -> np.ndarray:
        """The largest size of each used channel's values at which nothing overflows."""
        order = self.members.shape[1]
        largest = float(np.finfo(float).max)
        widths = (window(stage.view, stage.dilation) for stage in self.schedule.stages)
        # A moving mean is first a sum, of slopes that are up to twice the values.
        summable = largest / 4 / max(widths)
        largest = largest ** (1 / order) if self.multiply else largest / order
        with np.errstate(over="ignore"):
            limits = min(largest / 256, summable) * self.scale + np.abs(self.center)
        return np.where(self.used, np.minimum(limits, np.finfo(float).max), np.inf)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def find(self, features: Any) -> np.ndarray:
        """Turn feature names, positions or a boolean mask into positions."""
        wanted: list[Any] = [features] if np.isscalar(features) else list(features)
        if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
            if len(wanted) != len(self):
                raise ValueError(
                    f"A mask needs one entry for each of the {len(self)} features, "
                    f"got {len(wanted)}."
                )
            return np.flatnonzero(wanted)
        return np.array([self._find_one(item) for item in wanted], dtype=np.int64)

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
        rows = {name: getattr(self, name)[positions] for name in _PER_FEATURE}
        return replace(self, **rows)

    def standardized(
        self, xp: ModuleType, values: Array, lengths: Array
    ) -> tuple[Array, Array | None]:
        """Return padded cases as ``standardize`` does, with the fitted moments."""
        return standardize(xp, values, lengths, self.center, self.scale, self.precision)

    @cached_property
    def _widened(self) -> Self:
        return replace(self, threshold=self.threshold.astype(np.float64))

    def evaluate(
        self,
        xp: ModuleType,
        values: Array,
        lengths: Array,
        compute: Callable[..., Array],
        *rows: Array,
    ) -> Array:
        """Return ``compute(plan, z, inside, lengths, *rows)``: a row for each case.

        float32 was chosen for the training data's range. Cases far outside it get
        float64, whatever their batch mates, so that their features stay true.
        """
        with np.errstate(over="ignore"):
            z, inside = self.standardized(xp, values, lengths)
        bounds = np.where(self.used, FAR * self.peak, np.inf)
        if self.precision == "float64" or max(z.max(), -z.min()) <= bounds.min():
            return compute(self, z, inside, lengths, *rows)
        beyond = xp.abs(z) > xp.asarray(bounds[:, None], device=z.device)
        far = beyond.reshape(len(z), -1).any(1)
        if not far.any():
            return compute(self, z, inside, lengths, *rows)
        own = (row[far] for row in rows)
        wide = self._widened.evaluate(xp, values[far], lengths[far], compute, *own)
        if far.all():
            return wide
        z[far] = 0
        result = xp.asarray(compute(self, z, inside, lengths, *rows), dtype=wide.dtype)
        result[far] = wide
        return result


def standardize(
    xp: ModuleType,
    values: Array,
    lengths: Array,
    center: np.ndarray,
    scale: np.ndarray,
    precision: str,
) -> tuple[Array, Array | None]:
    """Return ``z`` (cases, channels, time) and the mask of real time points.

    The mask is None if no case is padded. Offsets go in float64, before any rounding.
    """
    device = values.device
    inside = None
    if lengths.min() < values.shape[2]:
        inside = xp.arange(values.shape[2], device=device) < lengths[:, None, None]
    z = xp.asarray(values, dtype=xp.float64, copy=True)
    z -= xp.asarray(center[:, None], device=device, copy=True)
    z /= xp.asarray(scale[:, None], device=device, copy=True)
    return xp.asarray(blank(xp, z, inside), dtype=getattr(xp, precision)), inside
