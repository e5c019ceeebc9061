"""The data that a model is explained against."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.core.targets import class_codes
from sktime_xrocket.explain.parts import Parts
from sktime_xrocket.explain.union import Inputs
from sktime_xrocket.head.problem import reciprocal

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


class Sides(NamedTuple):
    """Masks of a class and the others, or of a target's highest and lowest third."""

    own: np.ndarray
    others: np.ndarray


class Background:
    """A bounded sample of cases with their features, scores and labels.

    Attributes
    ----------
    measured, features : ndarray (cases, features)
        The features as they are, and as the head counts them.
    labels : ndarray (cases,)
        Each case's score column: its class, or 0 in regression.
    outcome : ndarray (cases, targets), or None in classification
    inputs : Inputs
        The features beside XRocket's.
    linear : Linear or None
        The head as a linear function, if it is one.
    """

    def __init__(
        self, parts: Parts, panel: Panel, inputs: Inputs, y: np.ndarray | None
    ) -> None:
        self.parts, self.plan, self.classes = parts, parts.plan, parts.classes
        self.labelled = y is not None
        size = panel.n_points * panel.n_channels // len(panel)
        room = min(
            MAX_CASES, max(MAX_VALUES // max(len(self.plan), size), FEWEST_CASES)
        )
        codes = np.zeros(len(panel), np.int64)
        if self.classes is not None and y is not None:
            codes = class_codes(y, self.classes)
        elif self.classes is not None and len(panel) > room:
            codes = parts.panel_scores(panel, inputs).argmax(axis=1)
        kept = stratified(codes, np.arange(len(panel)), room)
        for label in np.flatnonzero(np.bincount(codes)):
            if np.count_nonzero(codes[kept] == label) < FEWEST_CASES:
                own = np.flatnonzero(codes == label)
                kept = np.union1d(
                    kept[codes[kept] != label], own[pick_evenly(len(own), FEWEST_CASES)]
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
        self.inputs = inputs.take(kept)
        self.linear = parts.linear_form(self.features, self.inputs)
        self.scores = self.score(self.features, self.inputs)
        self.labels, self.outcome = codes[kept], None
        if self.classes is None:
            self.outcome = self.scores if y is None else y[kept].reshape(len(kept), -1)
        elif y is None:
            self.labels = self.scores.argmax(axis=1)

    def score(self, features: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Return (cases, scores); in float64 throughout if the head is linear."""
        if self.linear is None:
            return self.parts.scores(features, inputs)
        weights, of_inputs, intercepts = self.linear
        some = np.array_split(features, 1 + len(features) // 64)
        scores = np.concatenate([rows @ weights.T for rows in some])
        return np.asarray(scores + inputs.values @ of_inputs.T + intercepts)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(scores, features): how each feature follows each class or target."""
        if self.outcome is not None:
            wanted = self.outcome - self.outcome.mean(axis=0)
        else:
            wanted = self.labels[:, None] == np.arange(self.scores.shape[1])
        centred = self.features - self.features.mean(axis=0, dtype=np.float64)
        return np.asarray(wanted.T @ centred / len(centred))

    @cached_property
    def evidence(self) -> np.ndarray:
        """(scores, features): how much each feature serves each class or target."""
        if self.linear is not None:
            return np.asarray(
                self.covariance * self.linear.weights[: len(self.covariance)]
            )
        separation = np.abs(self.covariance) * reciprocal(self.spreads)
        used = getattr(self.parts.head, "feature_importances_", ())
        if len(used) == len(self.plan) + len(self.inputs.labels):
            separation *= used[self.inputs.n_before :][: len(self.plan)]
        return np.asarray(separation)

    def sides(self, column: int, cases: Any = slice(None)) -> Sides:
        """Return which of some cases a score is for, and which it is against."""
        if self.outcome is None:
            own = self.labels[cases] == column
            return Sides(own, ~own)
        ranks = self.outcome[cases, column].argsort(kind="stable").argsort()
        third = max(1, len(ranks) // 3)
        return Sides(ranks >= len(ranks) - third, ranks < third)

    @cached_property
    def spreads(self) -> np.ndarray:
        """Each feature's standard deviation, from a few hundred cases."""
        some = stratified(self.labels, np.arange(len(self.labels)), 256)
        return np.asarray(self.features[some].std(axis=0, dtype=np.float64))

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

    def examples(self, most: int = 8) -> np.ndarray:
        """Return each class's case of median score, or a low, middle and high one."""
        own = self.scores[np.arange(len(self.labels)), self.labels]
        order = np.argsort(own, kind="stable")
        if self.classes is None:
            return order[(len(order) * np.array([0.1, 0.5, 0.9])).astype(int)]
        by_class = [
            order[self.labels[order] == label] for label in np.unique(self.labels)
        ]
        return np.array([c[len(c) // 2] for c in by_class[:most]])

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
    return np.sort(by_label[pick_evenly(len(cases), size)])


def stretched(case: np.ndarray, length: int) -> np.ndarray:
    """Return a case (channels, time) with points repeated or dropped to a length."""
    return case[:, np.arange(length) * case.shape[1] // length]
