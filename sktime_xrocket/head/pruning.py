"""Choosing the features that a smaller model keeps.

Keeping only the largest weights fits the training set's accidents and keeps many
near-duplicates. An even selection that leans toward large weights loses less accuracy.
"""

import numpy as np

from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.head.problem import Problem
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.training import lag_path, train

#: Channel combinations go if their effect is below this share of the strongest one's.
WEAK = 0.1
#: The cases that those effects are measured on.
EFFECT_CASES = 256
#: A track takes the time of dozens of features, so each is to keep about this many.
FEATURES_PER_TRACK = 60
#: The share of tracks kept is at least this many times the share of features.
TRACK_MARGIN = 3


def choose_features(
    plan: Plan, source: Source, problem: Problem, n_kept: int
) -> np.ndarray:
    """Return the positions of ``n_kept`` features."""
    is_lag = lag_path(plan, problem)
    # A series' last points carry its forecast, so they stay.
    recent = np.flatnonzero(is_lag)[
        np.argsort(-((plan.part + 1) / plan.n_parts)[is_lag])
    ]
    recent = recent[: n_kept // 2]
    others = np.delete(np.arange(len(plan)), recent)
    own = plan.take(others) if len(recent) else plan
    return np.union1d(
        recent, others[_choose(own, source, problem, n_kept - len(recent))]
    )


def _choose(plan: Plan, source: Source, problem: Problem, n_kept: int) -> np.ndarray:
    fit = train(plan, source, problem)
    coef = fit.coef / problem.normalized()[2][:, None]
    weights = np.linalg.norm(coef * fit.spread, axis=0)
    weights = weights / (weights.max() or 1) + 1e-9
    features = source.features(plan, pick_evenly(len(problem.targets), EFFECT_CASES))
    strength = np.zeros(len(plan))
    order = np.argsort(plan.combination, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(plan.combination[order])) + 1):
        strength[own] = (features[:, own] @ coef[:, own].T).var(axis=0).sum()
    cutoff = min(WEAK * strength.max(), np.sort(strength)[-n_kept])
    kept = np.flatnonzero(strength >= cutoff)

    # The levels and means of one view of a channel are one track.
    keys = np.stack([plan.view, plan.combination, plan.dilation, plan.kind > 0])
    everywhere = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
    track = np.unique(everywhere[kept], return_inverse=True)[1]
    sizes = np.bincount(track)
    n_tracks = max(
        n_kept / FEATURES_PER_TRACK,
        TRACK_MARGIN * n_kept / len(plan) * (everywhere.max() + 1),
        # Enough for n_kept features even if the smallest tracks are picked.
        int(np.sort(sizes).cumsum().searchsorted(n_kept)) + 1,
    )
    chosen = _pick_by_weight(
        np.bincount(track, weights[kept]), min(int(n_tracks), len(sizes))
    )
    kept = kept[np.isin(track, chosen)]
    return kept[_pick_by_weight(weights[kept], n_kept)]


def _pick_by_weight(weights: np.ndarray, n: int) -> np.ndarray:
    """Pick ``n`` positions at equal steps of the cumulative weight."""
    certain = np.zeros(len(weights), bool)
    while True:
        rest = np.where(certain, 0, weights)
        left = n - int(certain.sum())
        # A weight of a step or more would be hit twice, so it is taken outright.
        large = rest * left >= rest.sum() * (1 - 1e-9)
        if left == 0 or not large.any():
            break
        certain |= large
    steps = (np.arange(left) + 0.5) / max(left, 1) * rest.sum()
    certain[rest.cumsum().searchsorted(steps)] = True
    return np.flatnonzero(certain)
