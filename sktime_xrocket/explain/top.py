"""The most telling features, each with a sentence."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.sentences import Account
from sktime_xrocket.head.problem import reciprocal
from sktime_xrocket.progress import progress

#: Features more correlated than this on the background are near-duplicates.
DUPLICATE_CORRELATION = 0.9
#: Means have units of their own, so they rank as shares of this spread do.
MEAN_SPREAD = 0.3
#: Of so many leading features, one that separates well is preferred.
CANDIDATES = 16
#: The top features among which a card looks for its class.
LISTED = 40


def _pick(background: Background, n: int) -> list[tuple[int, int]]:
    """Return features and score columns; the columns take turns, strongest first."""
    plan = background.plan
    # Of features that serve alike, a reader learns most from one whose shares differ
    # widely and with little overlap, and that covers the whole case.
    width = np.where(plan.kind == Kind.MEAN, MEAN_SPREAD, background.spreads)
    correlation = abs(background.covariance) * reciprocal(background.spreads)
    evidence = background.evidence * correlation * np.sqrt(width / plan.n_parts)
    centred = background.features - background.features.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    present = np.unique(background.labels)
    turns = present[np.argsort(-evidence[present].max(axis=1), kind="stable")]
    # 0 for a fresh feature, 1 for a near-duplicate of a listed one, 2 if listed.
    seen = np.zeros(len(plan))
    picks = []
    cells = np.stack([*plan.rows.block_keys(), plan.kernel])
    columns = np.resize(turns, min(n, len(plan))).tolist()
    with progress("top features", len(columns), "features") as advance:
        for column in columns:
            fresh = np.flatnonzero(seen == seen.min())
            leading = fresh[np.argsort(-evidence[column, fresh])[:CANDIDATES]]
            clear = abs(_separations(background, leading, column))
            best = int(leading[np.argmax(evidence[column, leading] * clear**2)])
            picks.append((best, column))
            same_cell = (cells == cells[:, best, None]).all(axis=0)
            alike = np.abs(centred[:, best] @ centred) > DUPLICATE_CORRELATION
            seen = np.maximum(seen, same_cell | alike)
            seen[best] = 2
            advance(1)
    return picks


def column_of(background: Background, position: int) -> int:
    """Return the score that a feature is listed under, or else serves most."""
    present = np.unique(background.labels)
    served = int(present[background.evidence[present, position].argmax()])
    return dict(_pick(background, LISTED)).get(position, served)


def _separations(background: Background, positions: Any, column: int) -> np.ndarray:
    """Return, from -1 to 1, how well higher values of some features mark a score.

    That is twice the area under the ROC curve less 1, or in regression the correlation.
    """
    values = background.measured[:, positions].astype(np.float64)
    if background.outcome is not None:
        both = np.column_stack([background.outcome[:, column], values])
        both -= both[0]
        both -= both.mean(axis=0)
        both *= reciprocal(np.linalg.norm(both, axis=0))
        return np.asarray(both[:, 0] @ both[:, 1:])
    own, others = background.sides(column)
    ranks = rankdata(values, axis=0)[own].mean(axis=0)
    return np.asarray((2 * ranks - own.sum() - 1) / max(others.sum(), 1) - 1)


def _standing(background: Background, position: int, column: int) -> dict[str, Any]:
    """Return which way a feature speaks, and how well it separates."""
    [separation] = _separations(background, [position], column)
    if background.outcome is not None:
        direction = "higher" if separation >= 0 else "lower"
        return {"direction": direction, "separation": abs(separation)}
    values, (own, others) = background.measured[:, position], background.sides(column)
    if not others.any():
        raise ValueError("top_features needs a background with more than one class.")
    higher = values[own].mean(dtype=float) >= values[others].mean(dtype=float)
    return {
        "class": background.columns[column],
        "direction": "higher" if higher else "lower",
        "separation": (1 + (separation if higher else -separation)) / 2,
    }


def top_table(
    background: Background, n: int, sampling_rate: float | None
) -> pd.DataFrame:
    """Return the table of ``Explainer.top_features``."""
    picks = _pick(background, n)
    table = feature_table(background.plan.take(np.array([f for f, _ in picks])))
    rows = [
        _standing(background, *pick)
        | {"sentence": Account(background, *pick, row, sampling_rate).sentence()}
        for pick, row in zip(picks, table.itertuples(), strict=True)
    ]
    if sampling_rate is not None:
        table["span_seconds"] = table["span"] / sampling_rate
    return table.join(pd.DataFrame(rows, index=table.index))
