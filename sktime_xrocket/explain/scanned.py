"""A recording with its timeline, and the evidence along it."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.explain.maps import Mapper
from sktime_xrocket.explain.union import Inputs

#: The most windows that are scanned by default, and that are explained: exactly, or by
#: occlusion.
SCANNED, EXPLAINED, OCCLUDED = 4000, 300, 24
#: The most columns of evidence.
COLUMNS = 1500


class Scanned(NamedTuple):
    """What ``plot_scan`` draws. Places are positions in the recording.

    Attributes
    ----------
    values : ndarray (time, channels)
    ends : ndarray (rows of the timeline,)
        The place of each window's last point.
    evidence : ndarray (channels, columns)
        The attributions to each window's prediction, in equal stretches of time.
    """

    values: np.ndarray
    times: pd.Index
    channels: tuple[Hashable, ...]
    timeline: pd.DataFrame
    ends: np.ndarray
    evidence: np.ndarray
    classes: np.ndarray | None
    sampling_rate: float | None

    @classmethod
    def of(cls, mapper: Mapper, recording: Any, stride: Any) -> Self:
        """Scan a recording, and explain windows that are spread along it."""
        parts = mapper.background.parts
        if not hasattr(parts.model, "scan"):
            raise TypeError(
                "plot_scan needs an XRocketClassifier or XRocketRegressor, which can "
                f"scan, got {type(parts.model).__name__}."
            )
        stream = parts.model.stream()
        values, times, channels = stream.read(recording)
        length = stream.length
        stride = (
            max(length // 4, len(times) // SCANNED, 1) if stride is None else stride
        )
        timeline = parts.model.scan(recording, stride)
        if timeline.empty:
            raise ValueError(
                f"The recording has no stretch of {length} points for a window."
            )
        ends = times.get_indexer(timeline.index)
        most = OCCLUDED if mapper.background.linear is None else EXPLAINED
        apart = max(length, len(times) // most)
        chosen = np.append(
            ends[np.unique(ends // apart, return_index=True)[1]], ends[-1]
        )
        points = np.unique(chosen)[:, None] + np.arange(1 - length, 1)
        panel = parts.admit(Panel(values[points].swapaxes(1, 2), channels))
        found = mapper.explain(panel, Inputs(np.zeros((len(panel), 0))))[0]
        if channels is not None and set(channels) <= set(found.channels):
            found = found.in_order(channels)
        # Windows that lie apart stand for the time around them.
        n_columns = min(len(times), COLUMNS) if apart == length else len(times) // apart
        columns = (points * n_columns // len(times)).ravel()
        counts = np.maximum(np.bincount(columns, minlength=n_columns), 1)
        evidence = [
            np.bincount(columns, own.ravel(), n_columns) / counts
            for own in np.swapaxes(found.values, 0, 1)
        ]
        return cls(
            values=values,
            times=times,
            channels=channels or found.channels,
            timeline=timeline,
            ends=ends,
            evidence=np.array(evidence),
            classes=parts.classes,
            sampling_rate=mapper.sampling_rate,
        )
