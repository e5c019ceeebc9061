"""Checks on labels and targets."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from sktime_xrocket.containers import native
from sktime_xrocket.core.pairing import in_case_order, same_values
from sktime_xrocket.core.panel import Panel


def checked_targets(y: Any, panel: Panel, regression: bool) -> Any:
    """Return one complete target for each case, as an array or a data frame."""
    y = native(y)
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(y.mask, np.nan, y.data.astype(object)) if y.mask.any() else y.data
    if y is None or np.ndim(y) not in (1, 2):
        raise ValueError("y must hold one label or target for each case of X.")
    if len(y) != len(panel):
        raise ValueError(
            f"Mismatch in the number of cases: X has {len(panel)}, but y has {len(y)}. "
            "Pass one label or target for each case. To cut a recording with a label "
            "for each time point into cases, use sktime_xrocket.windows."
        )
    if isinstance(y, pd.Series | pd.DataFrame):
        y = in_case_order(y, panel.ids)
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
        # sktime keeps these indexes, and pandas's text type would need pyarrow to load.
        columns = (
            y.columns.astype(object)
            if y.columns.inferred_type == "string"
            else y.columns
        )
        y = y.set_axis(columns, axis=1).reset_index(drop=True)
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


def with_sampling(panel: Panel, groups: Any, weights: Any) -> Panel:
    """Return the panel with any groups and weights, paired with cases as ``y`` is."""
    sampling = panel.sampling
    if groups is not None:
        labels = _per_case("groups", groups, panel)
        labels = labels.astype(str) if labels.dtype == object else labels
        sampling = sampling._replace(groups=pd.factorize(labels, sort=True)[0])
    if weights is not None:
        weights = _per_case("sample_weight", weights, panel)
        weights = pd.to_numeric(weights, errors="coerce").to_numpy(np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 < weights.max()):
            raise ValueError(
                "sample_weight must be finite numbers of 0 or more, and not all 0."
            )
        sampling = sampling._replace(weights=weights)
    return replace(panel, sampling=sampling)


def _per_case(name: str, values: Any, panel: Panel) -> pd.Series:
    values = native(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif getattr(values, "shape", ())[1:] == (1,):
        values = values[:, 0]
    if getattr(values, "ndim", 1) != 1 or not is_list_like(values, allow_sets=False):
        raise ValueError(f"{name} must hold one entry for each case of X.")
    if len(values) != len(panel):
        raise ValueError(
            f"X has {len(panel)} cases, but {name} has {len(values)} entries. Pass one "
            "for each case."
        )
    if isinstance(values, pd.Series):
        values = in_case_order(values, panel.ids, name)
    values = pd.Series(values)
    if values.hasnans:
        case = panel.case_id(int(values.isna().argmax()))
        raise ValueError(f"{name} is missing for case {case!r}.")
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


def check_same_order(y: Any, panel: Panel) -> None:
    """Refuse a ``y`` that a pipeline's next step would pair with the wrong rows."""
    if isinstance(y, pd.Series | pd.DataFrame) and len(y) == len(panel):
        ordered = in_case_order(y, panel.ids)
        if not same_values(ordered, y):
            ids = "unique(0)" if panel.ids.nlevels == 1 else "droplevel(-1).unique()"
            raise ValueError(
                "y has the cases of X in another order, but a pipeline pairs the "
                f"features with y by position. Pass y.loc[X.index.{ids}], or use "
                "XRocketClassifier or XRocketRegressor, which pair them by id."
            )


def label_columns(y: Any, names: Collection[Any]) -> list[np.ndarray]:
    """Return the columns of checked labels, matched by name where they have these."""
    table = pd.DataFrame(y)
    if table.shape[1] != len(names):
        raise ValueError(
            f"y must have the label columns {list(names)}, as in training."
        )
    table = table[list(names)] if set(table) == set(names) else table
    return [column.to_numpy() for _, column in table.items()]
