"""Data sets for the benchmarks: from a folder, by archive name, or from sktime."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import recorded
from sklearn.model_selection import train_test_split
from sktime import datasets

BUNDLED = {
    "ArrowHead": datasets.load_arrow_head,
    "BasicMotions": datasets.load_basic_motions,
    "GunPoint": datasets.load_gunpoint,
    "ItalyPowerDemand": datasets.load_italy_power_demand,
    "JapaneseVowels": datasets.load_japanese_vowels,
    "OSULeaf": datasets.load_osuleaf,
    "Tecator": datasets.load_tecator,
}


class DataSet(NamedTuple):
    """Training cases and then test cases: one array, or a list if lengths differ."""

    name: str
    X: Any
    y: np.ndarray
    n_train: int
    regression: bool

    @property
    def kind(self):
        if self.regression:
            return "regression"
        return "univariate" if len(self.X[0]) == 1 else "multivariate"

    def n_splits(self, wanted):
        return wanted

    def positions(self, resample):
        """Return the default split for 0, and otherwise a stratified reshuffle."""
        everything = np.arange(len(self.y))
        if resample == 0:
            return everything[: self.n_train], everything[self.n_train :]
        classes = None if self.regression else self.y
        return train_test_split(
            everything, train_size=self.n_train, stratify=classes, random_state=resample
        )

    def split(self, resample=0):
        """Return X_train, y_train, X_test, y_test."""
        parts = []
        for rows in self.positions(resample):
            ragged = isinstance(self.X, list)
            parts += [
                [self.X[i] for i in rows] if ragged else self.X[rows],
                self.y[rows],
            ]
        return parts


def _assemble(name, cases, y_train, y_test, regression):
    """Fill gaps by linear interpolation, the same for every method."""
    cases = [np.array(case, dtype=np.float32) for case in cases]
    for row in (row for case in cases for row in case if np.isnan(row).any()):
        known = np.flatnonzero(~np.isnan(row))
        row[:] = np.interp(np.arange(len(row)), known, row[known])
    X = np.stack(cases) if len({case.shape for case in cases}) == 1 else cases
    y = np.concatenate([y_train, y_test])
    return DataSet(
        name, X, y.astype(float) if regression else y, len(y_train), regression
    )


def from_file(path):
    """Read X_train, X_test, y_train, y_test, and optionally len_train and len_test."""
    with np.load(path) as data:
        cases = [
            case[:, :length]
            for part in ("train", "test")
            for X in [data[f"X_{part}"]]
            for case, length in zip(
                X, data.get(f"len_{part}", [None] * len(X)), strict=True
            )
        ]
        y = data["y_train"]
        regression = y.dtype.kind == "f" and bool((y % 1).any())
        return _assemble(path.stem, cases, y, data["y_test"], regression)


def by_name(name):
    def load(split):
        if name in BUNDLED:
            return BUNDLED[name](split=split, return_X_y=True)
        return datasets.load_UCR_UEA_dataset(name, split=split)

    (X_train, y_train), (X_test, y_test) = load("train"), load("test")
    cases = [np.stack(row) for X in (X_train, X_test) for row in X.to_numpy()]
    return _assemble(name, cases, y_train, y_test, name == "Tecator")


def load(sources=()):
    """Load folders of .npz files or of recordings, such files, and archive names."""
    loaded = []
    for source in sources or BUNDLED:
        path = Path(source)
        if (path / "hapt.parquet").exists():
            loaded += recorded.load(path)
        elif path.is_dir():
            loaded += map(from_file, sorted(path.glob("*.npz")))
        else:
            loaded.append(from_file(path) if path.suffix == ".npz" else by_name(source))
    return loaded
