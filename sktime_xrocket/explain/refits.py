"""The default head, fitted again on halves of the background."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.explain.background import Background
from sktime_xrocket.head.linear import class_targets
from sktime_xrocket.head.problem import Problem
from sktime_xrocket.head.scores import class_scores
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.survey import survey
from sktime_xrocket.head.training import train_on_table
from sktime_xrocket.progress import progress

#: The folds, which are split in two in one way fewer than this.
N_FOLDS = 8


class Refit(NamedTuple):
    """Some of the background's cases, and the weights (scores, features) they give."""

    cases: np.ndarray
    weights: np.ndarray


def refit_halves(background: Background) -> list[tuple[Refit, Refit]]:
    """Return pairs of fits on halves that share no group and no stretch of time."""
    regression = background.classes is None
    y = background.outcome if regression else background.labels
    assert y is not None
    n_classes = None if regression else len(background.columns)
    cases = survey(Source(background.panel, Compute()), y, regression).cases
    targets = y if n_classes is None else class_targets(y, n_classes)
    scored = np.array([fold.scored for fold in cases.folds(N_FOLDS)])
    # Any two rows of this matrix agree on half of the folds, so the splits differ most.
    sides = np.unique(hadamard(N_FOLDS)[:, : len(scored)] > 0, axis=0)
    sides = (
        sides[abs(2 * sides.sum(axis=1) - len(scored)) <= 2]
        if len(scored) > 2
        else sides[: len(scored) - 1]
    )

    def refit(half: np.ndarray) -> Refit:
        own = np.flatnonzero(half)
        part = Problem(
            targets[own], background.counts[own], regression, cases.take(own)
        )
        coef = train_on_table(background.plan, background.features[own], part).coef
        advance(1)
        return Refit(own, class_scores(coef.T, n_classes).T.astype(np.float32))

    with progress("refitting", 2 * len(sides), "fits") as advance:
        return [(refit(half), refit(~half)) for half in sides @ scored]
