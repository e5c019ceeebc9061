"""The most telling features, each with a sentence."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from sktime_xrocket.core.table import feature_table
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.rounding import threshold_words
from sktime_xrocket.explain.words import describe
from sktime_xrocket.progress import progress

#: Features more correlated than this on the background are near-duplicates.
DUPLICATE_CORRELATION = 0.9

#: ``words.describe`` for one feature.
Describe = Callable[[float, float], tuple[str, str]]


def _evidence(background: Background, centred: np.ndarray) -> np.ndarray:
    """Return (scores, features): how much each feature serves each class or target."""
    if background.outcome is not None:
        wanted = background.outcome[:, :1] - background.outcome[:, :1].mean()
    else:
        wanted = background.labels[:, None] == np.arange(background.scores.shape[1])
    covariance = wanted.T.astype(np.float32) @ centred / len(centred)
    if background.weights is not None:
        return covariance * background.weights[: len(covariance)]
    separation = np.abs(covariance) / np.maximum(centred.std(axis=0), 1e-12)
    used = getattr(background.parts.head, "feature_importances_", ())
    return separation * used if len(used) == centred.shape[1] else separation


def _pick(background: Background, n: int) -> list[tuple[int, int]]:
    """Return features and score columns; the columns take turns, strongest first."""
    plan = background.plan
    centred = background.features - background.features.mean(axis=0)
    evidence = _evidence(background, centred)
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
            best = int(np.where(seen == seen.min(), evidence[column], -np.inf).argmax())
            picks.append((best, column))
            same_cell = (cells == cells[:, best, None]).all(axis=0)
            alike = np.abs(centred[:, best] @ centred) > DUPLICATE_CORRELATION
            seen = np.maximum(seen, same_cell | alike)
            seen[best] = 2
            advance(1)
    return picks


def _about_class(
    values: np.ndarray, own: np.ndarray, label: Any, say: Describe
) -> dict[str, Any]:
    n_own, n_others = own.sum(), (~own).sum()
    if n_others == 0:
        raise ValueError("top_features needs a background with more than one class.")
    auc = (rankdata(values)[own].mean() - (n_own + 1) / 2) / n_others
    inside, outside = values[own].mean(), values[~own].mean()
    clause, other = say(inside, outside)
    return {
        "class": label,
        "direction": "higher" if inside >= outside else "lower",
        "separation": auc if inside >= outside else 1 - auc,
        "sentence": f"{clause} in class {label}, against {other} in other cases.",
    }


def _about_target(
    values: np.ndarray, outcome: np.ndarray, say: Describe
) -> dict[str, Any]:
    varies = np.ptp(values) > 0 and np.ptp(outcome) > 0
    correlation = np.corrcoef(values, outcome)[0, 1] if varies else 0.0
    order, third = np.argsort(outcome, kind="stable"), max(1, len(values) // 3)
    clause, other = say(values[order[-third:]].mean(), values[order[:third]].mean())
    return {
        "direction": "higher" if correlation >= 0 else "lower",
        "separation": abs(correlation),
        "sentence": f"{clause} in the third of cases with the highest target, against "
        f"{other} in the lowest third.",
    }


def top_table(
    background: Background, n: int, sampling_rate: float | None
) -> pd.DataFrame:
    """Return the table of ``Explainer.top_features``."""
    picks = _pick(background, n)
    table = feature_table(background.plan.take(np.array([f for f, _ in picks])))
    rows = []
    for (feature, column), row in zip(picks, table.itertuples(), strict=True):
        values = background.measured[:, feature].astype(np.float64)
        threshold = threshold_words(background, feature, row)
        say = partial(describe, background.plan, row, threshold, sampling_rate)
        if background.outcome is None:
            own = background.labels == column
            about = _about_class(values, own, background.columns[column], say)
        else:
            about = _about_target(values, background.outcome[:, 0], say)
        rows.append(about)
    if sampling_rate is not None:
        table["span_seconds"] = table["span"] / sampling_rate
    return table.join(pd.DataFrame(rows, index=table.index))
