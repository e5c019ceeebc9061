"""The data that a model is explained against."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.sample import spread
from sktime_xrocket.core.targets import class_codes
from sktime_xrocket.explain.parts import Parts

#: A larger background is sampled evenly within each class.
MAX_CASES = 2000
MAX_VALUES = 2**26
#: A rare class keeps this many cases, if it has them.
FEWEST_CASES = 8


class Question(NamedTuple):
    """Why this score column, and perhaps: why rather than that one."""

    target: int
    versus: int | None

    def ask(self, columns: np.ndarray) -> np.ndarray:
        """Return the target's column of (rows, scores), less the other's."""
        own = columns[:, self.target]
        return own if self.versus is None else own - columns[:, self.versus]


class Background:
    """A bounded sample of cases with their features, scores and labels.

    Attributes
    ----------
    measured, features : ndarray (cases, features)
        The features as they are, and as the head counts them.
    labels : ndarray (cases,)
        Each case's score column: its class, or 0 in regression.
    outcome : ndarray (cases, targets), or None in classification
    weights, intercepts : ndarray (scores, features) and (scores,), or None
        The head as a linear function of the features, if it is one.
    """

    def __init__(self, parts: Parts, panel: Panel, y: np.ndarray | None) -> None:
        self.parts, self.plan, self.classes = parts, parts.plan, parts.classes
        size = panel.n_points * panel.n_channels // len(panel)
        room = min(
            MAX_CASES, max(MAX_VALUES // max(len(self.plan), size), FEWEST_CASES)
        )
        codes = np.zeros(len(panel), np.int64)
        if self.classes is not None and y is not None:
            codes = class_codes(y, self.classes)
        elif self.classes is not None and len(panel) > room:
            codes = parts.panel_scores(panel).argmax(axis=1)
        kept = stratified(codes, np.arange(len(panel)), room)
        for label in np.flatnonzero(np.bincount(codes)):
            if np.count_nonzero(codes[kept] == label) < FEWEST_CASES:
                own = np.flatnonzero(codes == label)
                kept = np.union1d(
                    kept[codes[kept] != label], own[spread(len(own), FEWEST_CASES)]
                )
        #: The cases of X that each kept one stands for.
        self.counts = (np.bincount(codes) / np.bincount(codes[kept]).clip(1))[
            codes[kept]
        ]
        # A copy, since X may be overwritten.
        self.panel = panel.take(kept)
        self.panel = replace(self.panel, cases=[np.array(c) for c in self.panel.cases])
        self.measured = parts.features(self.panel)
        self.features = parts.within_bounds(self.measured)
        self.weights: np.ndarray | None
        self.intercepts: np.ndarray | None
        self.weights, self.intercepts = parts.linear_form(self.features) or (None, None)
        self.scores = self.score(self.features)
        self.labels, self.outcome = codes[kept], None
        if self.classes is None:
            self.outcome = self.scores if y is None else y[kept].reshape(len(kept), -1)
        elif y is None:
            self.labels = self.scores.argmax(axis=1)

    def score(self, features: np.ndarray) -> np.ndarray:
        """Return (cases, scores); in float64 throughout if the head is linear."""
        if self.weights is None:
            return self.parts.scores(features)
        some = np.array_split(features, 1 + len(features) // 64)
        return (
            np.concatenate([rows @ self.weights.T for rows in some]) + self.intercepts
        )

    @cached_property
    def spreads(self) -> np.ndarray:
        """Each feature's standard deviation, from a few hundred cases."""
        some = stratified(self.labels, np.arange(len(self.labels)), 256)
        return np.asarray(self.features[some].std(axis=0))

    @cached_property
    def _label_sums(self) -> np.ndarray:
        groups = (self.labels == i for i in range(self.labels.max() + 1))
        return np.stack([self.counts[own] @ self.features[own] for own in groups])

    def mean_features(self, question: Question) -> np.ndarray:
        """Return the mean features of the contrast cases."""
        cases = self.contrast(question)
        sums = self._label_sums[np.unique(self.labels[cases])]
        return np.asarray(sums.sum(axis=0) / self.counts[cases].sum())

    def base_value(self, question: Question) -> float:
        """Return the mean score of the contrast cases."""
        cases = self.contrast(question)
        scores = question.ask(self.scores[cases])
        return float(np.average(scores, weights=self.counts[cases]))

    def examples(self, most: int = 8) -> Panel:
        """Return each class's case of median score, or a low, middle and high one."""
        own = self.scores[np.arange(len(self.labels)), self.labels]
        order = np.argsort(own, kind="stable")
        if self.classes is None:
            return self.panel.take(
                order[(len(order) * np.array([0.1, 0.5, 0.9])).astype(int)]
            )
        by_class = [
            order[self.labels[order] == label] for label in np.unique(self.labels)
        ]
        return self.panel.take(np.array([c[len(c) // 2] for c in by_class[:most]]))

    @property
    def columns(self) -> list[Any]:
        """The name of each score: the classes, or the targets' positions."""
        if self.classes is None:
            return list(range(self.scores.shape[1]))
        return self.classes.tolist()

    def column(self, label: Any) -> int:
        """Return the score column of a class or regression target."""
        if label not in self.columns:
            kind = "target" if self.classes is None else "class"
            raise ValueError(f"Unknown {kind} {label!r}; choose from {self.columns}.")
        return self.columns.index(label)

    def questions(self, scores: np.ndarray, target: Any, versus: Any) -> list[Question]:
        """Return what to explain for each case; by default its predicted class."""
        other = None if versus is None else self.column(versus)
        if other is not None and (self.classes is None or target == versus):
            raise ValueError("versus must be a class other than the target.")
        if target is not None or self.classes is None:
            column = 0 if target is None else self.column(target)
            return [Question(column, other)] * len(scores)
        # Where ``versus`` itself is predicted, the target is the runner-up.
        scores = np.where(np.arange(scores.shape[1]) == other, -np.inf, scores)
        return [Question(best, other) for best in scores.argmax(axis=1).tolist()]

    def contrast(self, question: Question) -> np.ndarray:
        """Return the cases that the target is compared with: the other classes'."""
        if question.versus is not None:
            chosen = self.labels == question.versus
        else:
            chosen = self.labels != question.target
        if self.classes is None or not chosen.any():
            return np.arange(len(self.labels))
        return np.flatnonzero(chosen)


def stratified(labels: np.ndarray, cases: np.ndarray, size: int) -> np.ndarray:
    """Return about ``size`` of the cases, evenly from each label."""
    if len(cases) <= size:
        return cases
    by_label = cases[np.argsort(labels[cases], kind="stable")]
    return np.sort(by_label[spread(len(cases), size)])


def stretched(case: np.ndarray, length: int) -> np.ndarray:
    """Return a case (channels, time) with points repeated or dropped to a length."""
    return case[:, np.arange(length) * case.shape[1] // length]
