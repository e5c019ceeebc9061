"""The emphasis: how much variance each feature gets in the second fit.

It is the product of a factor for the feature's band, which held-out errors decide, and
one for how closely the feature itself follows the targets.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import blas, pinvh

from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.head.direct import DirectSolver, Trial, without

#: The features that stand for their band.
BAND_SAMPLE = 64
#: The logarithm of a band's factor is at most this far from the average.
LARGEST_STEP = 3.0
#: Added to a squared correlation, since a feature may help only beside others.
LEAST_RELEVANCE = 0.02


def emphasize(solver: DirectSolver, fit: Trial) -> np.ndarray:
    """Return the features' variances for the second fit, which add up to 1."""
    variance = solver.variance(fit.boost)
    variance *= band_factors(solver, fit) * relevance(solver)
    return np.asarray(variance / variance.sum())


def relevance(solver: DirectSolver) -> np.ndarray:
    """Return the share of each feature's variance that targets explain, kept off 0."""
    targets, moments = solver.wanted.astype(np.float64), solver.moments
    with one_blas_thread():
        explained = (moments @ pinvh(targets.T @ targets, rtol=1e-9) * moments).sum(1)
    return np.asarray((explained / len(targets)).clip(0, 1) + LEAST_RELEVANCE)


def band_factors(solver: DirectSolver, fit: Trial) -> np.ndarray:
    """Return the factors that would most lower the held-out error, to first order.

    This is one Gauss-Newton step on the logarithms of the bands' variances. A band
    shares a term with its view and one with its kind, and each term has a standard
    normal prior. So the step is short where the folds disagree.
    """
    prior, variance = solver.prior, solver.variance(fit.boost)
    used = np.flatnonzero(variance)
    _, firsts, band = np.unique(prior.band[used], True, True)
    factors = np.ones(len(variance))
    if fit.root is None or len(solver.wanted) < 2:
        return factors
    slopes = band_slopes(solver, fit, [used[band == b] for b in range(len(firsts))])
    levels = (codes[used[firsts]] for codes in (prior.kind, prior.view, prior.band))
    terms = np.hstack([own[:, None] == np.unique(own) for own in levels]).astype(float)
    # The last term moves all bands, as another penalty would, and is dropped again.
    terms = np.column_stack([terms, np.full(len(terms), 2.0)])
    with one_blas_thread():
        flat = slopes.reshape(len(slopes), -1)
        curvature = terms.T @ (flat @ flat.T) @ terms
        descents = np.einsum("bik,ik->ib", slopes, fit.residuals, dtype=np.float64)
        descents = solver.by_fold(descents) @ terms
        # Errors within a fold hang together, so their noise is measured between folds.
        between = descents[:, :-1].var(axis=0, ddof=1).sum() * len(descents)
        within = fit.error / fit.residuals.size
        noise = max(between / (curvature[:-1, :-1].trace() or 1), within, 1e-12)
        system = curvature + noise * np.eye(len(curvature))
        steps = (terms @ np.linalg.lstsq(system, descents.sum(axis=0))[0])[band]
    steps -= np.average(steps, weights=variance[used])
    factors[used] = np.exp(steps.clip(-LARGEST_STEP, LARGEST_STEP))
    return factors


def band_slopes(
    solver: DirectSolver, fit: Trial, bands: list[np.ndarray]
) -> np.ndarray:
    """Return how held-out scores move with each band's log variance.

    The result is (bands, cases, scores). It is the band's weights in the fold's fit,
    times what is *new* in the held-out cases' features: the residuals of a ridge fit to
    each feature, as if it were a target.
    """
    assert fit.root is not None
    inverse, variance = (
        solver.inverse(fit.root, fit.penalty),
        solver.variance(fit.boost),
    )
    samples = [own[pick_evenly(len(own), BAND_SAMPLE)] for own in bands]
    chosen = np.concatenate(samples)
    edges = np.cumsum([0, *map(len, samples)])
    columns = [slice(*ends) for ends in pairwise(edges)]
    duals = blas.ssymm(1.0, inverse, solver.columns(chosen).T, side=1).T
    weights = blas.sgemm(1.0, duals.T, solver.wanted)
    slopes = np.empty((len(bands), *fit.residuals.shape), np.float32)
    if not solver.folds:
        diagonal = np.maximum(inverse.diagonal(), 1e-30)[:, None]
        with one_blas_thread():
            for slope, own in zip(slopes, columns, strict=True):
                alone = np.einsum("ij,ij->i", duals[:, own], duals[:, own])[:, None]
                slope[:] = (
                    duals[:, own] @ weights[own] - alone * fit.residuals
                ) / diagonal
    targets = blas.ssymm(1.0, inverse, solver.wanted)
    for fold in solver.folds:
        rows, scored = duals[fold.removed], fold.scored[fold.removed]
        new = np.asarray(without(fold, inverse, rows))
        left = weights - blas.sgemm(1.0, new, targets[fold.removed], trans_a=1)
        new = new[scored]
        with one_blas_thread():
            slopes[:, fold.scored] = [new[:, own] @ left[own] for own in columns]
    sizes = [variance[band].sum() for band in bands] / np.diff(edges)
    slopes *= sizes[:, None, None]
    return slopes
