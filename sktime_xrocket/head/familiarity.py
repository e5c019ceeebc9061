"""How far each channel of a new case lies from the training cases.

This reads the signals, and not the features: shares of time saturate, so they cannot
tell ten times the usual size from a thousand times, or rest from a stuck sensor.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sktime_xrocket.backends.cpu import find_traits, in_whole_vectors, nearest
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.saved import Saved
from sktime_xrocket.head.validation import N_FOLDS, Cases

#: The share of held-out sound cases that score above 1.
FALSE_ALARMS = 0.01
#: A model keeps this many cases, or fewer if they would have more channels in all.
KNOWN_CASES, KNOWN_CHANNELS = 512, 4096
#: The channels of new cases that are scored at a time.
SCORED_CHANNELS = 4096
#: Below this share of a channel's size, a spread is silence.
SILENCE = 1e-5
#: For each coordinate that ``_coordinates`` lists: its weight, and the least difference
#: that counts as large, where training cases hardly differ.
WEIGHTS = np.array([1, 2, 2, 1, 2, 1, 1, 1, 1, 1, 1, 1])
LEAST_UNITS = np.array([0.02, 0.05, 0.05, 0.05, 0.2, *[0.02] * 7])
#: Few cases underrate the tail, so the limit is raised by this over their number.
FEW_CASES = 12
#: Probabilities flatten between these scores, but for a trace that keeps their order.
FLATTENING, TRACE = (1.1, 1.5), 1e-3


@dataclass(frozen=True, eq=False)
class Familiarity(Saved):
    """Some training cases, as points for each channel.

    Attributes
    ----------
    level, size : ndarray (channels,)
        Each channel's usual level and variation. The size of an unused one is NaN.
    length : float
        The typical length of a training case.
    center, unit : ndarray (channels, coordinates)
    known : ndarray (channels, coordinates, known cases)
    limit : ndarray (channels,)
        The distance that scores 1.
    """

    level: np.ndarray
    size: np.ndarray
    length: float
    center: np.ndarray
    unit: np.ndarray
    known: np.ndarray
    limit: np.ndarray

    @classmethod
    def of(cls, traits: np.ndarray, used: np.ndarray, cases: Cases) -> Self:
        """Learn from some training cases' traits, for the channels that are used."""
        with np.errstate(invalid="ignore", over="ignore"):
            low, level, high = _quantiles(traits["level"])
            size = high - low + _quantiles(traits["spread"])[-1]
        # A constant channel's size only has to stand above the rounding of its level.
        size = np.where(used, np.maximum(size, 1e-6 * abs(level) + 1e-300), np.nan)
        length = float(np.median(cases.lengths))
        coordinates = _coordinates(traits, level, size, length)
        low, center, high = _quantiles(coordinates)
        unit = ((high - low) / 2.56 + LEAST_UNITS) / WEIGHTS
        points = np.ascontiguousarray((coordinates - center) / unit, np.float32)
        kept = cases.sample(int(np.clip(KNOWN_CHANNELS // len(used), 16, KNOWN_CASES)))
        known = np.nan_to_num(points[kept]).transpose(1, 2, 0).copy()

        barred = np.arange(len(traits))[:, None] == kept
        for fold in cases.folds(N_FOLDS) if cases.dependent else ():
            barred |= fold.scored[:, None] & fold.removed[kept]
        barred &= ~barred.all(axis=1, keepdims=True)
        distances = nearest(points, in_whole_vectors(known), in_whole_vectors(barred))
        # Each channel gets a scale, and then all of them one for the case as a whole.
        limit = np.maximum(_rare_value(distances), 1)
        limit = np.maximum(limit * _rare_value((distances / limit).max(axis=1)), 1)
        limit *= 1 + FEW_CASES / len(traits)
        return cls(level, size, length, center, unit, known, limit)

    @cached_property
    def _padded(self) -> np.ndarray:
        return in_whole_vectors(self.known)

    def scores(self, panel: Panel) -> np.ndarray:
        """Return (cases, channels) for a checked panel; above 1 is unfamiliar."""
        known = self._padded
        barred = np.zeros((1, known.shape[2]), bool)

        traits, scores = (
            panel.summarize(find_traits),
            np.empty((len(panel), len(self.limit))),
        )
        step = max(SCORED_CHANNELS // len(self.limit), 1)
        for cases in (
            slice(start, start + step) for start in range(0, len(panel), step)
        ):
            found = _coordinates(traits[cases], self.level, self.size, self.length)
            points = np.ascontiguousarray((found - self.center) / self.unit, np.float32)
            scores[cases] = nearest(points, known, barred) / self.limit
        return scores


def flattened(probabilities: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Move the probabilities of unfamiliar cases toward equal ones."""
    trust = np.interp(scores.max(axis=1, keepdims=True), FLATTENING, [1, TRACE])
    return np.asarray(trust * probabilities + (1 - trust) / probabilities.shape[1])


def _quantiles(values: np.ndarray) -> np.ndarray:
    """Return the 10th, 50th and 90th percentiles of what is not NaN, or else 0."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    ranks = np.rint(np.multiply.outer([0.1, 0.5, 0.9], counts - 1)).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))


def _coordinates(
    traits: np.ndarray, level: np.ndarray, size: np.ndarray, length: float
) -> np.ndarray:
    """Return (cases, channels, coordinates), in which a change of unit is a shift.

    They are the level, the spread, the size of a step, the stillness, the distance from
    white noise, the bend over the step, and the growth of the step from lag to lag.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        # With the coordinates on the first axis, numpy's inner loops are long.
        sizes = np.array(
            [traits["spread"], *traits["steps"].transpose(2, 0, 1), traits["bend"]]
        )
        logs = np.log(sizes / size + SILENCE)
        spread, steps, bend = logs[0], logs[1:-1], logs[-1]
        # White noise takes the same steps at every lag, up to a sampling error.
        colour = np.fmax(np.square(steps - (spread + np.log(2) / 2)), 0).sum(axis=0)
        columns = [
            (traits["level"] - level) / size,
            spread,
            steps[0],
            traits["still"],
            np.log(colour + 2 / length) / 2,
            bend - steps[0],
            steps[0] - spread,
            *(steps[1:] - steps[:-1]),
        ]
        # A channel that is missing or unused has no coordinates at all.
        return np.asarray((np.array(columns) + 0 * spread).clip(-1e3, 1e3)).transpose(
            1, 2, 0
        )


def _rare_value(values: np.ndarray) -> np.ndarray:
    """Return what ``FALSE_ALARMS`` of the rows exceed, by an exponential tail."""
    n_rows, ordered = len(values), -np.sort(-values, axis=0)
    rank = min(max(4, n_rows // 64), n_rows - 1)
    tail = ordered[: max(12, n_rows // 20) + 1]
    slope = np.median(tail - tail[-1], axis=0) / np.log(2)
    return np.asarray(
        ordered[rank] + slope * np.log((rank + 1) / (n_rows + 1) / FALSE_ALARMS)
    )
