"""Data sets cut from raw recordings, split by person, machine or stretch of time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

N_FOLDS = 3


class Recorded(NamedTuple):
    """Windows, with the group that each came from. Like ``sets.DataSet`` in use."""

    name: str
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    regression: bool = False

    @property
    def kind(self):
        return "regression" if self.regression else "recorded"

    def n_splits(self, wanted):
        """Return how many of the resamples differ. Each group is tested as often."""
        few = len(np.unique(self.groups)) == N_FOLDS
        return N_FOLDS * (1 if few else -(-wanted // N_FOLDS))

    def held_out(self, resample):
        """Return the groups to test on. Successive resamples take folds in turn."""
        turn, fold = divmod(resample, N_FOLDS)
        folds = GroupKFold(N_FOLDS, shuffle=turn > 0, random_state=turn or None)
        names = np.unique(self.groups)
        return names[list(folds.split(names, groups=names))[fold][1]]

    def split(self, resample=0):
        """Return X_train, y_train, X_test, y_test."""
        test = np.isin(self.groups, self.held_out(resample))
        return self.X[~test], self.y[~test], self.X[test], self.y[test]


def _cut(frame, channels, label, group, length, stride):
    """Return windows that lie within one recording and one label."""
    values = frame[channels].to_numpy(np.float32)
    keys = frame[["recording", label]]
    run = (keys != keys.shift()).any(axis=1).cumsum()[frame[label].notna()]
    starts = np.concatenate(
        [rows[: max(len(rows) - length + 1, 0) : stride] for rows in _runs(run)]
    )
    X = values[starts[:, None] + np.arange(length)].transpose(0, 2, 1).copy()
    return X, *(np.array(frame[key].iloc[starts].tolist()) for key in (label, group))


def _runs(run):
    return (rows.to_numpy() for rows in run.groupby(run).groups.values())


def hapt(folder, length=128, stride=None):
    frame = pd.read_parquet(Path(folder, "hapt.parquet"))
    channels = list(frame.columns[:6])
    return Recorded(
        "hapt", *_cut(frame, channels, "label", "subject", length, stride or length)
    )


def cwru(folder):
    """The three kinds of fault. A fold holds out the bearings of one fault size."""
    frame = pd.read_parquet(Path(folder, "cwru.parquet"))
    frame = frame[frame.label != "normal"].reset_index(drop=True)
    frame["size"] = frame.bearing.str[-3:]
    channels = ["drive_end", "fan_end"]
    return Recorded("cwru", *_cut(frame, channels, "label", "size", 1024, 1024))


def skab(folder):
    frame = pd.read_parquet(Path(folder, "skab.parquet"))
    channels = list(frame.columns[1:9])
    return Recorded("skab", *_cut(frame, channels, "anomaly", "recording", 60, 30))


def daily(folder, name, channels, target):
    """Each day's mean of one column, from that day's hours of the others."""
    frame = pd.read_parquet(Path(folder, f"{name}.parquet"))
    days = frame[channels].to_numpy(np.float32).reshape(-1, 24, len(channels))
    y = frame[target].to_numpy().reshape(-1, 24).mean(axis=1)
    quarters = np.arange(len(y)) // 91
    return Recorded(f"{name} {target}", days.transpose(0, 2, 1), y, quarters, True)


def load(folder):
    """Return every set that is cut from a folder of recordings."""
    return [
        hapt(folder),
        cwru(folder),
        skab(folder),
        daily(folder, "victoria", ["temperature", "day_off"], "demand"),
        daily(folder, "victoria", ["demand"], "temperature"),
        daily(folder, "valencia", ["co", "o3", "veloc.", "so2"], "no2"),
        daily(folder, "valencia", ["no2", "co", "o3", "veloc."], "pm10"),
    ]
