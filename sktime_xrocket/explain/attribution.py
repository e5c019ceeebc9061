"""Exact attributions over channels and time, for a linear head.

A feature is a mean over time, so the score is a sum over tracks and time points of the
weights of the features that fire there. Each such term, less its mean in the contrast
cases, is shared among the points that its window read. Points get more the further they
lie from the contrast cases' mean signal, and if they pushed an activation across its
threshold. Every step keeps the sum.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import convolve1d

from sktime_xrocket.backends import cpu
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.core.views import blank
from sktime_xrocket.explain.background import (
    Background,
    Question,
    stratified,
    stretched,
)
from sktime_xrocket.progress import progress

#: The contrast cases that give a baseline its shape over time: about this many for
#: all classes together, and at least the fewest for each unless they are long.
PROFILE_CASES, FEWEST_PROFILE_CASES = 128, 16
#: The most values in a baseline; a longer one is kept at a lower resolution.
PROFILE_VALUES = 2**21
#: Values of one array that are worked on at a time.
BATCH_VALUES = 2**16
#: Part of a map is smoothed over this many points.
SMOOTHING = 11
#: The share of a map that is never smoothed.
LEAST_SHARPNESS = 0.2


class Attributor:
    """Answers one question about any cases."""

    def __init__(self, background: Background, question: Question) -> None:
        assert background.linear is not None
        self.plan = plan = background.plan
        self.order, self.tracks = plan.schedule.order, cpu.tracks_of(plan)
        self.weights = np.array(question.ask(background.linear.weights.T)[self.order])
        self.narrow_weights = self.weights.astype(np.float32)
        means = background.mean_features(question)[self.order]
        self.base_values = np.add.reduceat(
            means * self.weights, self.tracks["first_feature"]
        )

        size = max(PROFILE_CASES // len(background.columns), FEWEST_PROFILE_CASES)
        size = min(size, max(4, 2**18 // background.panel.longest))
        cases = stratified(background.labels, background.contrast(question), size)
        some = background.panel.take(cases)
        most = max(64, PROFILE_VALUES // len(self.tracks))
        length = min(int(np.median(some.lengths)), most)
        self.length = np.array([length])
        self.term_profile = np.zeros((1, len(self.tracks), length), np.float32)
        self.mean_signal = np.zeros((1, len(plan.channels), length))
        for batch in batches(plan, some):
            self._add_to_profiles(_tamed(plan, *some.padded(batch)), 1 / len(some))
        self.sharpness = _sharpness(plan, some, length)

        few = _tamed(plan, *some.padded(pick_evenly(len(some), FEWEST_PROFILE_CASES)))
        rivals = cpu.Rivals(few.z.astype(np.float64), few.lengths)
        influence = np.abs(self.weights) * background.spreads[self.order]
        self.pushes = cpu.Pushes(plan, self.narrow_weights, influence, rivals)

    def _add_to_profiles(self, batch: Batch, share: float) -> None:
        lengths = batch.lengths
        with progress("terms", len(self.tracks), "tracks") as advance:
            for some, terms in cpu.terms(self.plan, batch, self.narrow_weights):
                profile, tracks = self.term_profile[:, some], self.tracks[some]
                cpu.add_stretched(profile, self.length, terms, lengths, share, tracks)
                advance(len(tracks))
        z = batch.z.astype(np.float64)
        cpu.add_stretched(self.mean_signal, self.length, z, lengths, share)

    def attribute(
        self, values: np.ndarray, lengths: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the map of padded cases, and the score from windows on the padding."""
        features = np.ascontiguousarray(features[:, self.order])
        rows = self.plan.evaluate(np, values, lengths, self._attribute, features)
        return rows[:, :-1].reshape(values.shape), rows[:, -1]

    def _attribute(self, plan: Plan, batch: Batch, features: np.ndarray) -> np.ndarray:
        z, lengths = np.ascontiguousarray(batch.z), batch.lengths
        differences = z.astype(np.float64)
        cpu.add_stretched(differences, lengths, self.mean_signal, self.length, -1)
        distance = blank(np, _distance(differences, plan), batch.inside)
        canvas = cpu.new_canvas(plan, batch, distance)
        score = cpu.Score(features, self.weights, self.base_values)
        with progress("terms", len(self.tracks), "tracks") as advance:
            for some, terms in cpu.terms(plan, batch, self.narrow_weights):
                # The profile shapes the baseline, and all contrast cases set its sum.
                profile, tracks = self.term_profile[:, some], self.tracks[some]
                cpu.add_stretched(terms, lengths, profile, self.length, -1, tracks)
                cpu.share(plan, some, terms, score, canvas)
                advance(len(tracks))
        moved = np.zeros(z.shape)
        self.pushes.add_to(canvas._replace(maps=moved), plan, z)
        maps = self._smoothed(canvas.maps + moved, lengths)
        return np.column_stack([maps.reshape(len(z), -1), canvas.on_edges])

    def _smoothed(self, maps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Smooth some of each map within its case, which keeps its sum."""
        sharp = maps * (LEAST_SHARPNESS + (1 - LEAST_SHARPNESS) * self.sharpness)
        window = np.ones(SMOOTHING)
        inside = (np.arange(sharp.shape[2]) < lengths[:, None, None]).astype(float)
        sizes = np.maximum(convolve1d(inside, window, mode="constant"), 1)
        rest = (maps - sharp) / sizes
        return np.asarray(sharp + convolve1d(rest, window, mode="constant") * inside)


def batches(plan: Plan, panel: Panel) -> Iterator[slice | np.ndarray]:
    """Group cases so that a batch's arrays stay in the cache."""
    points = max(1, BATCH_VALUES // len(plan.channels))
    return panel.batches(points, max(8, 2**20 // len(plan)), 8)


def _tamed(plan: Plan, values: np.ndarray, lengths: np.ndarray) -> Batch:
    """Return a batch of contrast cases, cut off far out so that nothing overflows."""
    with np.errstate(over="ignore"):
        batch = plan.standardized(np, values, lengths)
    bounds = (1e6 * plan.peak[:, None]).astype(batch.z.dtype)
    return batch._replace(z=np.ascontiguousarray(batch.z.clip(-bounds, bounds)))


def _sharpness(plan: Plan, cases: Panel, length: int) -> np.ndarray:
    """Return, as (channels, 1), how far single points can be trusted.

    That is near 1 where the cases are aligned and differ smoothly from their mean. In
    noise, or where events move, single points mislead and the map needs smoothing.
    """
    values = np.stack([stretched(cases.case(i), length) for i in range(len(cases))])
    z = _tamed(plan, values, np.full(len(values), length)).z / plan.peak[:, None]
    z = np.where(plan.used[:, None], z, 0.0)
    z -= z.mean(axis=2, keepdims=True)
    rest = z - z.mean(axis=0)
    total, unexplained, steps = (
        np.square(a, dtype=np.float64).sum(axis=(0, 2)) + 1e-300
        for a in (z, rest, np.diff(rest))
    )
    aligned = (1 - unexplained / total).clip(0, 1)
    smooth = (1 - steps / (2 * unexplained)).clip(0, 1)
    return np.sqrt(smooth * aligned)[:, None]


def _distance(differences: np.ndarray, plan: Plan) -> np.ndarray:
    """Return the differences' sizes, with a floor so that every window has some."""
    with np.errstate(over="ignore"):
        sizes = np.minimum(np.abs(differences) / plan.peak.max(), 1e200)
    sizes[:, ~plan.used] = 0
    return np.asarray(sizes + 1e-7)
