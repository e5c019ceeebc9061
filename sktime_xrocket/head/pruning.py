"""Choosing the features that a smaller model keeps."""

import numpy as np

from sktime_xrocket.core.plan import Plan
from sktime_xrocket.head.ridge import Problem
from sktime_xrocket.head.training import Source, train

#: Whole blocks go first, until this many times the wanted features remain. A block
#: costs as much time as 30 features, however few of its own are left.
BLOCK_STAGE = 3


def choose_features(
    plan: Plan, source: Source, problem: Problem, n_kept: int
) -> np.ndarray:
    """Return ``n_kept`` positions, dropping at most half at a time and refitting.

    Refitting lets a survivor take over the weight of its dropped near-duplicates.
    """
    block = np.unique(
        np.stack([plan.view, plan.dilation, plan.combination]),
        axis=1,
        return_inverse=True,
    )[1].ravel()
    kept = np.arange(len(plan))
    while len(kept) > n_kept:
        fit = train(plan.take(kept), source, problem)
        weight = np.square(fit.coef * fit.spread).sum(axis=0)
        size = max(n_kept, len(kept) // 2)
        if len(kept) > BLOCK_STAGE * n_kept:
            size = max(size, BLOCK_STAGE * n_kept)
            group = block[kept]
            weight = np.bincount(group, weight)[group] / np.bincount(group)[group]
        kept = np.sort(kept[np.argsort(-weight, kind="stable")[:size]])
    return kept
