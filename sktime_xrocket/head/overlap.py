"""Which training cases share time points, found from their values alone."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from sktime_xrocket.backends.cpu import NO_HASH
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.sample import pick_evenly

#: Overlap among fewer than this share of the cases flatters a fit too little to matter.
LEAST_SHARE = 0.05
#: The links that are compared point by point.
CHECKED_LINKS = 32


class Links(NamedTuple):
    """Pairs of cases, in which ``later`` starts ``shift`` points after ``earlier``."""

    earlier: np.ndarray
    later: np.ndarray
    shift: np.ndarray

    def take(self, some: np.ndarray) -> "Links":
        """Return some of the links."""
        return Links(*(column[some] for column in self))

    def matter(self, n_cases: int) -> bool:
        """Return whether enough of the cases have a link."""
        linked = np.bincount(np.append(self.earlier, self.later))
        return bool(np.count_nonzero(linked) > LEAST_SHARE * n_cases)


def print_width(lengths: np.ndarray) -> int:
    """Return a width that cases which overlap by half share, but few others do."""
    return int(np.clip(np.median(lengths) // 4 - 1, 2, 32))


def find_starts(panel: Panel, prints: np.ndarray) -> np.ndarray | None:
    """Return each case's start on one time axis, or None if cases do not overlap.

    Repeats of a case start together. Cases without a chain of overlaps between them lie
    apart, in the order of their first appearance.
    """
    links = _links(prints)
    # Counts and on-off signals spell few words, so their prints agree by chance.
    if links.matter(len(panel)) and not _are_real(panel, links):
        links = _links(prints[:, :1])
    if not links.matter(len(panel)):
        return None
    n_cases = len(panel)
    pairs, first = np.unique(links.earlier * n_cases + links.later, return_index=True)
    # A weight of zero would be no edge. SciPy 1.14's dijkstra takes only int32 nodes.
    nodes = np.array(np.divmod(pairs, n_cases), np.int32)
    edges = (links.shift[first] + 1e-9, tuple(nodes))
    graph = coo_array(edges, shape=(n_cases, n_cases)).tocsr()
    chain = connected_components(graph, directed=False)[1]

    def distances(ends: np.ndarray) -> np.ndarray:
        return np.rint(dijkstra(graph, False, ends, min_only=True)).astype(np.int64)

    # The farthest case from any other is at one end of its chain.
    firsts = np.unique(chain, return_index=True)[1]
    by_distance = np.lexsort([distances(firsts), chain])
    along = distances(by_distance[np.bincount(chain).cumsum() - 1])
    extents = np.zeros(len(firsts), np.int64)
    np.maximum.at(extents, chain, along + panel.lengths)
    # Measured from that end, cases that came in order stay in it.
    along = extents[chain] - panel.lengths - along
    return np.asarray((extents.cumsum() - extents)[chain] + along)


def _links(prints: np.ndarray) -> Links:
    """Link each print to the next one in time that has the same hash."""
    hashes, places = prints["hash"].ravel(), prints["place"].ravel()
    ordered = np.sort(hashes)
    repeats = (ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_HASH)
    shared = np.flatnonzero(np.isin(hashes, ordered[1:][repeats]))
    shared = shared[np.lexsort([-places[shared], hashes[shared]])]
    same = hashes[shared[:-1]] == hashes[shared[1:]]
    earlier, later = shared[:-1][same], shared[1:][same]
    n_prints = prints.shape[1]
    shift = places[earlier] - places[later]
    return Links(earlier // n_prints, later // n_prints, shift)


def _are_real(panel: Panel, links: Links) -> bool:
    """Return whether most of some links hold over all of the points that they share."""
    links = links.take(pick_evenly(len(links.shift), CHECKED_LINKS))
    cases, rows = np.unique([links.earlier, links.later], return_inverse=True)
    some, real = panel.gather(cases), 0
    for earlier, later, shift in zip(*rows.reshape(2, -1), links.shift, strict=True):
        one, other = some.case(earlier)[:, shift:], some.case(later)
        n_points = min(one.shape[1], other.shape[1])
        one, other = (_shape_of(own[:, :n_points]) for own in (one, other))
        real += np.allclose(one, other, atol=0.01)
    return 2 * real > len(links.shift)


def _shape_of(values: np.ndarray) -> np.ndarray:
    """Return each channel without its offset and scale, as users often remove them."""
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.subtract(values, values[:, :1], dtype=np.float64)
        return np.nan_to_num(values / abs(values).max(axis=1, keepdims=True))
