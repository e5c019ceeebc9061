"""Maps and checks that replace parts of a case with other data and watch its score."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.explain.background import Background, Question, stretched
from sktime_xrocket.explain.union import Inputs

#: A window is ten points, unless that would make fewer or more windows than these.
WINDOW, FEWEST_WINDOWS, MOST_WINDOWS = 10, 8, 64
OCCLUSION_DONORS, DELETION_DONORS = 2, 4
FRACTIONS = (0.05, 0.1, 0.2, 0.3, 0.5)


class Subject(NamedTuple):
    """A question, and one case (channels, time) with its other inputs and its score."""

    background: Background
    question: Question
    case: np.ndarray
    inputs: Inputs
    score: float

    def lost(self, variants: Iterator[np.ndarray]) -> np.ndarray:
        """Return the score lost in each variant of the case."""
        scores = []
        while some := list(islice(variants, max(1, 2**22 // self.case.size))):
            inputs = self.inputs.take(np.zeros(len(some), np.int64))
            found = self.background.parts.panel_scores(Panel(np.stack(some)), inputs)
            scores.append(self.question.ask(found))
        return np.asarray(self.score - np.concatenate(scores))

    def donors(self, n: int, seed: int) -> list[np.ndarray]:
        """Draw contrast cases, stretched to the case's length."""
        cases = self.background.contrast(self.question)
        drawn = np.random.default_rng(seed).choice(cases, n, replace=len(cases) < n)
        return [
            stretched(self.background.panel.case(i), self.case.shape[1]) for i in drawn
        ]


def window_width(length: int) -> int:
    """Return the points that are replaced together."""
    return max(min(WINDOW, length // FEWEST_WINDOWS), -(-length // MOST_WINDOWS))


def occlusion_map(subject: Subject) -> np.ndarray:
    """Return the score lost when each window of each channel is replaced, per point."""
    case = subject.case
    length = case.shape[1]
    window = np.arange(length) // window_width(length)
    channels = np.flatnonzero(subject.background.plan.used)

    def variants() -> Iterator[np.ndarray]:
        for donor in subject.donors(OCCLUSION_DONORS, seed=0):
            for channel in channels:
                for position in range(window[-1] + 1):
                    variant = np.array(case, dtype=np.float64)
                    np.copyto(
                        variant[channel], donor[channel], where=window == position
                    )
                    yield variant

    lost = (
        subject.lost(variants())
        .reshape(OCCLUSION_DONORS, len(channels), -1)
        .mean(axis=0)
    )
    result = np.zeros(case.shape)
    result[channels] = (lost / np.bincount(window))[:, window]
    return result


def deletion_curves(
    subject: Subject,
    maps: Iterable[np.ndarray],
    seed: int,
) -> np.ndarray:
    """Return (maps + 1, fractions): the score lost as each map's top is replaced.

    The last row replaces random windows.
    """
    case = subject.case
    n_channels, length = case.shape
    rng = np.random.default_rng(seed)
    window = np.arange(length) // window_width(length)
    donors = subject.donors(DELETION_DONORS, seed + 1)
    ranks = [_ranks(values) for values in maps]

    def variants() -> Iterator[np.ndarray]:
        for donor in donors:
            random = _ranks(rng.random((n_channels, window[-1] + 1))[:, window])
            for rank in [*ranks, random]:
                for fraction in FRACTIONS:
                    yield np.where(rank < round(fraction * case.size), donor, case)

    return (
        subject.lost(variants()).reshape(len(donors), -1, len(FRACTIONS)).mean(axis=0)
    )


def curves_table(curves: np.ndarray) -> pd.DataFrame:
    """Label the mean of (cases, 3, fractions) deletion curves."""
    index = pd.Index(FRACTIONS, name="fraction")
    return pd.DataFrame(
        curves.mean(axis=0).T, index, ["explanation", "occlusion", "random"]
    )


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-values, axis=None, kind="stable")).reshape(
        values.shape
    )
