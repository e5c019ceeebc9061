"""An XRocket beside other features, in a ``FeatureUnion`` or ``ColumnTransformer``."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion
from sklearn.utils import _safe_indexing

from sktime_xrocket.containers import native

#: A branch with more columns is one input, under the branch's name.
MOST_INPUTS = 24


class Inputs(NamedTuple):
    """The other features of some cases. Without a union there are none.

    Attributes
    ----------
    values : ndarray (cases, columns)
    labels : tuple of str
        The input that each column belongs to.
    factors : ndarray (columns,)
        What the union multiplies them by.
    n_before : int
        The columns that come before XRocket's.
    """

    values: np.ndarray
    labels: tuple[str, ...] = ()
    factors: np.ndarray = np.zeros(0)
    n_before: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs, each once."""
        return tuple(dict.fromkeys(self.labels))

    @property
    def membership(self) -> np.ndarray:
        """Whether each column belongs to each input, as (columns, inputs)."""
        return np.asarray(
            np.array(self.labels, object)[:, None] == np.array(self.names, object), bool
        )

    def take(self, cases: Any) -> "Inputs":
        """Return those of some cases."""
        return self._replace(values=self.values[cases])

    def around(self, features: np.ndarray) -> np.ndarray:
        """Return the union's table. One row of inputs may stand for all cases."""
        own = np.broadcast_to(
            self.values * self.factors, (len(features), len(self.labels))
        )
        return np.hstack([own[:, : self.n_before], features, own[:, self.n_before :]])


class Branch(NamedTuple):
    """A fitted part of a union. ``columns`` is None if it reads all of X."""

    name: str
    step: Any
    columns: Any
    factor: float

    def select(self, X: Any) -> Any:
        """Return what the branch reads."""
        return X if self.columns is None else _safe_indexing(X, self.columns, axis=1)

    def table(self, X: Any) -> pd.DataFrame:
        """Return the branch's features."""
        found = self.select(X)
        found = found if self.step == "passthrough" else self.step.transform(found)
        table = pd.DataFrame(
            found.toarray() if sparse.issparse(found) else native(found)
        )
        if (
            table.columns.inferred_type == "integer"
            and hasattr(self.step, "feature_names_in_")
            and hasattr(self.step, "get_feature_names_out")
        ):
            table.columns = self.step.get_feature_names_out()
        return table

    def labels(self, table: pd.DataFrame) -> list[str]:
        """Return the input that each of its features belongs to."""
        named = table.columns.inferred_type != "integer"
        if table.shape[1] > MOST_INPUTS or (table.shape[1] == 1 and not named):
            return [self.name] * table.shape[1]
        return [str(c) if named else f"{self.name} {c}" for c in table.columns]


def branches_of(step: Any) -> list[Branch]:
    """Return the branches of scikit-learn's or sktime's union; others have none."""
    if isinstance(step, ColumnTransformer):
        places = step.output_indices_
        found = [
            b for b in step.transformers_ if places[b[0]].stop > places[b[0]].start
        ]
    else:
        pairs = getattr(
            step, "transformer_list_", getattr(step, "transformer_list", ())
        )
        found = [(name, own, None) for name, own in pairs if own != "drop"]
    # sktime's union takes weights too, but does not apply them.
    weighs = isinstance(step, ColumnTransformer | FeatureUnion)
    factors = (step.transformer_weights if weighs else None) or {}
    return [
        Branch(name, own, columns, factors.get(name, 1.0))
        for name, own, columns in found
    ]


class Union(NamedTuple):
    """All branches, the position of XRocket's, and the steps around XRocket in that."""

    branches: list[Branch]
    position: int
    before: list[Any]
    after: list[Any]

    @property
    def own(self) -> Branch:
        """XRocket's branch."""
        return self.branches[self.position]

    def inputs(self, X: Any, n_cases: int, channels: tuple[Any, ...]) -> Inputs:
        """Return the other branches' features, under names that no channel has."""
        others = [branch for branch in self.branches if branch is not self.own]
        tables = [branch.table(X) for branch in others]
        widths = [table.shape[1] for table in tables]
        labels = [b.labels(table) for b, table in zip(others, tables, strict=True)]
        uses = Counter([*channels, *(label for own in labels for label in set(own))])
        return Inputs(
            values=np.hstack(
                [np.zeros((n_cases, 0)), *(t.to_numpy(float) for t in tables)]
            ),
            labels=tuple(
                label if uses[label] == 1 else f"{branch.name}: {label}"
                for branch, own in zip(others, labels, strict=True)
                for label in own
            ),
            factors=np.repeat([branch.factor for branch in others], widths),
            n_before=sum(widths[: self.position]),
        )
