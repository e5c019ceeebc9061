"""Predictions for each case from a model that was fitted without it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sktime_xrocket.core.panel import Panel


def held_out(model: Any, panel: Panel, y: Any, cv: Any, method: str) -> Any:
    """Return ``predict`` or ``predict_proba`` of checked data, by cross-validation.

    As in sktime, a case that no fold tests gets -1, and one that several do the last.
    """
    labels = np.asarray(y)
    columns = labels.reshape(len(labels), -1).T
    classes = [np.unique(column) for column in columns]
    if method == "predict":
        result = np.full(
            columns.T.shape, -1, labels.dtype if labels.dtype.kind != "u" else int
        )
    else:
        result = np.full((len(labels), sum(map(len, classes))), -1.0)
    for train, test in cv.split(np.arange(len(panel)), labels):
        train, test = np.asarray(train), np.asarray(test)
        fitted = clone(model).fit(panel.take(train), labels[train])
        found = np.asarray(getattr(fitted, method)(panel.take(test))).reshape(
            len(test), -1
        )
        if method == "predict":
            result[test] = found
            continue
        # A fold may lack a class, which then has no chance.
        seen = [
            np.isin(own, column[train])
            for own, column in zip(classes, columns, strict=True)
        ]
        result[test] = 0
        result[np.ix_(test, np.concatenate(seen))] = found
    if len(columns) == 1:
        return result[:, 0] if method == "predict" else result
    names = y.columns if isinstance(y, pd.DataFrame) else range(len(columns))
    if method == "predict":
        return (
            pd.DataFrame(result, columns=names)
            if isinstance(y, pd.DataFrame)
            else result
        )
    keys = [
        (name, i)
        for name, own in zip(names, classes, strict=True)
        for i in range(len(own))
    ]
    return pd.DataFrame(result, columns=pd.MultiIndex.from_tuples(keys))
