"""One look at the training cases: what they are like, and how they hang together."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from sktime_xrocket.backends.cpu import find_prints, find_traits
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.head.overlap import find_starts, print_width
from sktime_xrocket.head.source import Source
from sktime_xrocket.head.validation import Cases

#: The cases whose traits are taken.
SAMPLE_CASES = 1024
#: Cases count as in order if neighbours' traits correlate by this much beyond chance.
LEAST_ORDER = 0.2
#: The pairs of neighbours, and the numbers of each, that tell this.
ORDER_PAIRS, ORDER_COLUMNS = 400, 32


class Survey(NamedTuple):
    """Which cases must be held out together, and the traits of a sample of them."""

    cases: Cases
    sample: np.ndarray
    traits: np.ndarray


def survey(source: Source, y: np.ndarray, regression: bool) -> Survey:
    """Survey a source, given class codes or regression targets (cases, targets)."""
    panel, none = source.panel, np.zeros(len(y), np.int64)
    lengths, groups = panel.lengths, panel.sampling.groups
    prints = partial(find_prints, width=print_width(lengths))
    parts = source.map("survey", partial(Panel.summarize, function=prints))
    starts = find_starts(panel, np.concatenate(parts))
    cases = Cases(
        classes=none if regression else y,
        groups=none if groups is None else groups,
        starts=lengths.cumsum() - lengths if starts is None else starts,
        lengths=lengths,
        dependent=starts is not None or (groups is not None and bool(np.ptp(groups))),
    )
    sample, pairs = cases.sample(SAMPLE_CASES), _neighbours(cases.classes)
    wanted = np.union1d(sample, pairs)
    traits = panel.gather(wanted).summarize(find_traits)
    if not cases.dependent and not (regression and _is_sorted(y)):
        alike = _are_alike(traits[wanted.searchsorted(pairs)], cases.classes[pairs[0]])
        cases = replace(cases, dependent=alike)
    return Survey(cases, sample, traits[wanted.searchsorted(sample)])


def _neighbours(classes: np.ndarray) -> np.ndarray:
    """Return (2, pairs): some cases and the next of their class, sorted by class."""
    order = np.argsort(classes, kind="stable")
    firsts = np.flatnonzero(np.diff(classes[order]) == 0)
    firsts = firsts[pick_evenly(len(firsts), ORDER_PAIRS)]
    return np.asarray(order[np.stack([firsts, firsts + 1])])


def _are_alike(traits: np.ndarray, classes: np.ndarray) -> bool:
    """Return whether neighbours are more alike than their class, as in a run."""
    if len(classes) < 2:
        return False
    numbers = traits.view(float).reshape(2 * len(classes), -1)
    numbers = np.nan_to_num(numbers[:, pick_evenly(numbers.shape[1], ORDER_COLUMNS)])
    ranks = rankdata(numbers, axis=0).reshape(2, len(classes), -1)
    _, firsts, sizes = np.unique(classes, True, return_counts=True)
    means = np.add.reduceat(ranks.mean(axis=0), firsts) / sizes[:, None]
    ranks -= means.repeat(sizes, axis=0)
    alike, squares = (ranks[0] * ranks[1]).sum(), np.square(ranks).sum() / 2
    return bool(alike > (LEAST_ORDER + 2 / np.sqrt(len(classes))) * squares)


def _is_sorted(targets: np.ndarray) -> bool:
    """Return whether cases are sorted by a target, which makes neighbours alike."""
    steps = np.diff(targets, axis=0)
    return bool(((steps >= 0).all(axis=0) != (steps <= 0).all(axis=0)).any())
