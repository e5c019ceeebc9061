"""Checks on labels and targets."""

from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel


def checked_targets(y: Any, panel: Panel, regression: bool) -> Any:
    """Return one complete target for each case, as an array or a data frame."""
    if y is None or np.ndim(y) not in (1, 2):
        raise ValueError("y must hold one label or target for each case of X.")
    if len(y) != len(panel):
        raise ValueError(
            f"Mismatch in the number of cases: X has {len(panel)}, but y has {len(y)}. "
            "Pass one label or target for each case."
        )
    if isinstance(y, pd.Series | pd.DataFrame):
        y = _in_case_order(y, panel)
    # As objects first, because numpy would turn a NaN among strings into "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    missing = pd.isna(values)
    if regression and not missing.any():
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(
                "A regressor's y must be numbers, not categorical features or text."
            ) from error
        missing = np.isinf(values)
    if missing.any():
        case = panel.case_id(int(np.argwhere(missing)[0, 0]))
        raise ValueError(
            f"y is missing or infinite for case {case!r}. Drop such cases first."
        )
    if isinstance(y, pd.DataFrame):
        return y.astype(np.float64) if regression else y
    if values.dtype == object:
        kind = pd.api.types.infer_dtype(values.ravel())
        if kind == "mixed-integer" or (
            kind == "mixed" and str in map(type, values.flat)
        ):
            raise TypeError("y mixes text with other labels; convert all to one type.")
        if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
            values = np.array(values.tolist())
    return values


def class_codes(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the classes."""
    labels = y.ravel()
    codes = pd.Index(classes, tupleize_cols=False).get_indexer(labels)
    if (codes < 0).any():
        raise ValueError(
            f"Unknown class {labels[codes < 0].tolist()[0]!r} in y; the model was "
            f"fitted on {classes.tolist()}."
        )
    return codes


def _in_case_order(y: pd.Series | pd.DataFrame, panel: Panel) -> Any:
    """Match by id where both sides carry the same real ids, and else by position."""
    if not isinstance(panel.ids, pd.Index) or y.index.equals(panel.ids):
        return y
    positions = pd.RangeIndex(len(y))
    if y.index.equals(positions) or panel.ids.equals(positions):
        return y
    if y.index.is_unique and set(y.index) == set(panel.ids):
        return y.loc[panel.ids]
    return y
