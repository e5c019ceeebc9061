"""Factors and solves on upper triangles, in calls short enough to hear Ctrl-C.

The head uses scipy's BLAS throughout, since numpy's has threads of its own.
"""

import numpy as np
from scipy.linalg import blas, lapack

#: Rows in one call on a large matrix.
PANEL = 1024


def cholesky(a: np.ndarray) -> bool:
    """Overwrite the upper triangle with its factor; return whether there is one."""
    if len(a) <= 4 * PANEL:
        return bool(lapack.spotrf(a, overwrite_a=True, clean=False)[1] == 0)
    for start in range(0, len(a), PANEL):
        here = slice(start, start + PANEL)
        above = np.asfortranarray(a[:start, here])
        for column in range(start, len(a), PANEL):
            there = slice(column, column + PANEL)
            block = a[here, there]
            if start:
                block = blas.sgemm(-1.0, above, a[:start, there], 1.0, block, trans_a=1)
            if column == start:
                corner, failed = lapack.spotrf(block)
                if failed:
                    return False
            a[here, there] = (
                corner if column == start else blas.strsm(1.0, corner, block, trans_a=1)
            )
    return True


def inverse_forms(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``v @ inverse(A) @ v`` for each column ``v``, given A's factor."""
    step = max(64, 32 * PANEL**3 // len(factor) ** 2)
    parts = []
    for start in range(0, columns.shape[1], step):
        solved = blas.strsm(1.0, factor, columns[:, start : start + step], trans_a=1)
        parts.append(np.einsum("ij,ij->j", solved, solved))
    return np.concatenate([np.zeros(0), *parts])


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
