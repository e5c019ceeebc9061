"""Products, factors and solves on upper triangles, in calls that hear Ctrl-C soon.

The head uses scipy's BLAS throughout, since numpy's has threads of its own.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import blas, lapack

from sktime_xrocket.progress import progress

#: Rows in one call on a large matrix.
PANEL = 1024


def _panels(size: int) -> list[slice]:
    return [slice(start, start + PANEL) for start in range(0, size, PANEL)]


def add_gram(total: np.ndarray, rows: np.ndarray) -> None:
    """Add ``rows @ rows.T``, of float32 rows, to the upper triangle of ``total``."""
    panels = _panels(len(rows))
    # BLAS reads each panel in place or from one copy, whichever way it is stored.
    trans = int(rows.flags.c_contiguous)
    parts = [np.asfortranarray(rows[p].T if trans else rows[p]) for p in panels]
    pairs = list(combinations_with_replacement(range(len(panels)), 2))
    with progress("equations", len(pairs), "tiles") as advance:
        for i, j in pairs:
            total[panels[i], panels[j]] += (
                blas.ssyrk(1.0, parts[i], trans=trans)
                if i == j
                else blas.sgemm(
                    1.0, parts[i], parts[j], trans_a=trans, trans_b=1 - trans
                )
            )
            advance(1)


def shifted_factor(gram: np.ndarray, alpha: float, out: np.ndarray) -> bool:
    """Write the Cholesky factor of ``gram + alpha * I``; return whether it exists."""
    if len(gram) <= 4 * PANEL:
        out[:] = gram
        out[np.diag_indices_from(out)] += alpha
        return bool(lapack.spotrf(out, overwrite_a=True, clean=False)[1] == 0)
    panels = _panels(len(gram))
    work = sum(i * (len(panels) - i) for i in range(len(panels)))
    with progress("factor", work, "tiles") as advance:
        for i, here in enumerate(panels):
            above = np.asfortranarray(out[: here.start, here])
            for there in panels[i:]:
                block = np.array(gram[here, there], order="F")
                if i:
                    beside = out[: here.start, there]
                    block = blas.sgemm(-1.0, above, beside, 1.0, block, trans_a=1)
                if there == here:
                    block[np.diag_indices_from(block)] += alpha
                    corner, failed = lapack.spotrf(block)
                    if failed:
                        return False
                out[here, there] = (
                    corner
                    if there == here
                    else blas.strsm(1.0, corner, block, trans_a=1)
                )
                advance(i)
    return True


def inverse_forms(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``v @ inverse(A) @ v`` for each column ``v``, given A's factor."""
    step = max(64, 32 * PANEL**3 // len(factor) ** 2)
    parts = []
    with progress("leverage", columns.shape[1], "vectors") as advance:
        for start in range(0, columns.shape[1], step):
            some = columns[:, start : start + step]
            solved = blas.strsm(1.0, factor, some, trans_a=1)
            parts.append(np.einsum("ij,ij->j", solved, solved))
            advance(some.shape[1])
    return np.concatenate([np.zeros(0), *parts])


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
