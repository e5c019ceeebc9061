"""How a model does on some cases whose labels are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.union import Inputs


class Tested(NamedTuple):
    """Admitted cases, with their true and predicted class codes or first targets.

    ``classes`` are the model's, and then any that it does not know. ``badness`` ranks
    the mistakes, and is 0 where the class is right.
    """

    panel: Panel
    inputs: Inputs
    truth: np.ndarray
    predicted: np.ndarray
    badness: np.ndarray
    classes: list[object] | None

    @classmethod
    def of(
        cls, background: Background, panel: Panel, inputs: Inputs, y: np.ndarray
    ) -> "Tested":
        """Score the cases."""
        scores, y = (
            background.parts.panel_scores(panel, inputs),
            y.reshape(len(y), -1)[:, 0],
        )
        if background.classes is None:
            return cls(panel, inputs, y, scores[:, 0], abs(scores[:, 0] - y), None)
        known = pd.Index(background.classes, tupleize_cols=False)
        classes = known.append(pd.Index(y[known.get_indexer(y) < 0]).unique())
        truth, predicted = classes.get_indexer(y), scores.argmax(axis=1)
        sureness = 1 + scores.max(axis=1) - scores.min()
        return cls(
            panel,
            inputs,
            truth,
            predicted,
            sureness * (truth != predicted),
            classes.tolist(),
        )

    @property
    def summary(self) -> str:
        """The score, beside that of always giving the most usual answer."""
        cases = f"On {len(self.truth):,} test cases"
        if self.classes is not None:
            usual = np.bincount(self.truth).max() / len(self.truth)
            return (
                f"{cases}, it is right for "
                f"{np.mean(self.truth == self.predicted):.1%}. Always naming their "
                f"most frequent class would give {usual:.1%}."
            )
        errors, around = self.predicted - self.truth, self.truth - self.truth.mean()
        fit = (
            f" (R² {1 - errors @ errors / (around @ around):.2f})"
            if around.any()
            else ""
        )
        return (
            f"{cases}, it is off by {abs(errors).mean():.3g} on average{fit}. Always "
            f"giving their mean would be off by {abs(around).mean():.3g}."
        )
