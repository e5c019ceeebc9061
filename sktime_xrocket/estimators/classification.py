"""What a classifier adds to a model: classes, their weights and probabilities."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from sktime_xrocket.core.targets import class_codes
from sktime_xrocket.estimators.features import (
    tag_missing,
)
from sktime_xrocket.estimators.models import ModelMethods, case_weights
from sktime_xrocket.head.familiarity import flattened
from sktime_xrocket.head.foreign import needs_codes
from sktime_xrocket.head.linear import RidgeHead, class_targets
from sktime_xrocket.head.problem import Problem, reciprocal
from sktime_xrocket.head.scores import class_scores, head_scores
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.survey import Survey, survey


class ClassifierMethods(ModelMethods):
    """A classifier apart from its framework."""

    _regression = False
    classes_: np.ndarray

    def __init__(
        self, transformer: Any = None, estimator: Any = None, class_weight: Any = None
    ) -> None:
        self.transformer = transformer
        self.estimator = estimator
        self.class_weight = class_weight
        super().__init__()
        tag_missing(self, getattr(transformer, "missing", None))

    def _problem(self, source: Source, y: np.ndarray) -> tuple[Problem, Survey]:
        codes, weights = class_codes(y, self.classes_), case_weights(source.panel)
        weights = weights * self._class_weights(codes, weights)[codes]
        if not weights.sum() > 0:
            raise ValueError("class_weight must give some class a weight above 0.")
        seen = survey(source, codes, regression=False)
        targets = class_targets(codes, len(self.classes_))
        return Problem(targets, weights, False, seen.cases), seen

    def _class_weights(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        labels, by_class = self.classes_.tolist(), self.class_weight
        if isinstance(by_class, str) and by_class == "balanced":
            totals = np.bincount(codes, weights)
            return np.asarray(totals[totals > 0].mean() * reciprocal(totals))
        by_class = {} if by_class is None else by_class
        if (
            not isinstance(by_class, dict)
            or not set(by_class) <= set(labels)
            or min(by_class.values(), default=1) < 0
        ):
            raise ValueError(
                'class_weight must be "balanced", or give weights of 0 or more to some '
                f"of the classes {labels}, got {by_class!r}."
            )
        return np.array([by_class.get(label, 1.0) for label in labels], float)

    def _head_labels(self, y: np.ndarray) -> np.ndarray:
        return class_codes(y, self.classes_) if needs_codes(self.estimator) else y

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores (n_cases, n_classes), or (n_cases,) for two classes.

        A single score is positive for the second class. A head without scores of its
        own, such as a forest, gives probabilities, or their difference.
        """
        self._require_fit()
        scores = self._apply(
            partial(head_scores, self.estimator_), self._admitted(self._checked(X))
        )
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _predict(self, X: Any) -> np.ndarray:
        labels = self._apply(self.estimator_.predict, self._admitted(self._checked(X)))
        if not isinstance(self.estimator_, RidgeHead):
            return self.classes_[labels] if needs_codes(self.estimator_) else labels
        return self.classes_[class_scores(labels, len(self.classes_)).argmax(axis=1)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        checked = self._checked(X)
        panel = self._admitted(checked)
        if not isinstance(self.estimator_, RidgeHead):
            return self._apply(self._foreign_probabilities, panel)
        probabilities = self._calibrated(self._apply(self.estimator_.predict, panel))
        # Models that were saved before format 3 have none.
        if not hasattr(self, "familiarity_"):
            return probabilities
        return flattened(probabilities, self._unfamiliarity(checked, panel))

    def _calibrated(self, scores: np.ndarray) -> np.ndarray:
        scores = class_scores(scores, len(self.classes_))
        return np.asarray(softmax(scores / self.estimator_.temperature_, axis=1))

    def _foreign_probabilities(self, features: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            return np.asarray(self.estimator_.predict_proba(features))
        scores = class_scores(
            head_scores(self.estimator_, features), len(self.classes_)
        )
        return np.asarray(softmax(scores, axis=1))

    def _raw_answers(self, features: np.ndarray) -> np.ndarray:
        """Return the default head's scores, or another's class and probabilities."""
        labels = self.estimator_.predict(features)
        if isinstance(self.estimator_, RidgeHead):
            return np.asarray(labels)
        codes = (
            labels
            if needs_codes(self.estimator_)
            else class_codes(labels, self.classes_)
        )
        return np.column_stack([codes, self._foreign_probabilities(features)])

    def _answers(self, scores: np.ndarray, unfamiliarity: np.ndarray) -> np.ndarray:
        worst = unfamiliarity.max(axis=1, keepdims=True)
        if not isinstance(self.estimator_, RidgeHead):
            return np.hstack([scores[:, :1], worst, scores[:, 1:]])
        codes = class_scores(scores, len(self.classes_)).argmax(axis=1)[:, None]
        return np.hstack([codes, worst, flattened(self._calibrated(scores), worst)])
