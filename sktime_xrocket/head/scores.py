"""One notion of a head's score, whatever the head."""

from typing import Any

import numpy as np


def head_scores(head: Any, features: Any) -> np.ndarray:
    """Return (cases, scores): one for each target or class, and one for two classes."""
    if hasattr(head, "decision_function"):
        scores = head.decision_function(features)
    elif hasattr(head, "classes_"):
        if hasattr(head, "predict_proba"):
            scores = head.predict_proba(features)
        else:
            scores = head.predict(features)[:, None] == head.classes_
        scores = np.asarray(scores, dtype=np.float64)
        if scores.shape[1] == 2:
            scores = scores[:, 1] - scores[:, 0]
    else:
        scores = head.predict(features)
    return np.asarray(scores, dtype=np.float64).reshape(len(features), -1)


def class_scores(scores: np.ndarray, n_classes: int | None) -> np.ndarray:
    """Give each of two classes a column: the first one's score is the negative."""
    return np.hstack([-scores, scores]) if n_classes == 2 else scores
