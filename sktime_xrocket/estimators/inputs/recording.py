"""A recording as it arrives, chunk by chunk: its order, its holes and its windows."""

from collections.abc import Hashable, Iterator
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sktime_xrocket.containers import native
from sktime_xrocket.core.panel import Panel, describe_value
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.steps import TOLERANCE
from sktime_xrocket.estimators.inputs.times import (
    holes_beyond,
    plain_times,
    steps_of,
    time_order,
    timed,
)
from sktime_xrocket.estimators.inputs.values import channel_labels, numbers

#: In seconds. It stands in for a step that is not known, and refuses no duration.
SHORTEST_STEP = 1e-9


def is_count(value: Any) -> bool:
    """Return whether a length is a number of points, and not a duration."""
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)


def points_of(name: str, value: Any, step: float | None) -> int:
    """Return a number of points, given that or a duration and a step in seconds."""
    if is_count(value):
        points = float(value)
    elif isinstance(value, bool | float):
        raise ValueError(
            f'{name} must be an integer or a duration such as "2s", got {value!r}.'
        )
    elif step is None:
        raise ValueError(
            f"{name}={value!r} is a duration, but the recording's index holds no "
            "dates or durations. Give a number of points."
        )
    else:
        points = pd.Timedelta(value).total_seconds() / step
    if points * TOLERANCE < 1:
        raise ValueError(f"{name} must be at least one time point, got {value!r}.")
    return round(points)


def check_time_alone(index: pd.Index) -> None:
    """Refuse an index that holds several recordings."""
    if index.nlevels > 1:
        raise ValueError(
            "A recording is indexed by time alone. Take them one by one, as from "
            "[own.droplevel(0) for _, own in frame.groupby(level=0)]."
        )


class Chunk(NamedTuple):
    """Points in order of time: ``values`` (time, channels), uncopied if they were."""

    values: np.ndarray
    times: pd.Index
    channels: tuple[Hashable, ...] | None

    @classmethod
    def of(cls, data: Any, position: int, known: Any = None) -> Self:
        """Read a frame, or an array whose first point is at this position.

        Columns that are ``known`` from an earlier chunk are not checked again.
        """
        data = native(data)
        values = numbers(data)
        if values.ndim not in (1, 2):
            raise ValueError(
                f"A recording has the shape (time, channels), got {values.shape}."
            )
        values = values[:, None] if values.ndim == 1 else values
        if not isinstance(data, pd.DataFrame | pd.Series):
            return cls(values, pd.RangeIndex(position, position + len(values)), None)
        check_time_alone(data.index)
        times = plain_times(data.index)
        if isinstance(order := time_order(times, "recording"), np.ndarray):
            values, times = values[order], times[order]
        same = known and data.ndim == 2 and tuple(data.columns.tolist()) == known
        return cls(values, times, known if same else channel_labels(data))

    def pieces(self, size: int) -> Iterator[Self]:
        """Yield a bounded number of points at a time."""
        if len(self.values) <= size:
            yield self
            return
        for start in range(0, len(self.values), size):
            own = slice(start, start + size)
            yield self._replace(values=self.values[own], times=self.times[own])


class Stretch(NamedTuple):
    """Checked values (channels, time) whose windows start at every ``stride`` points.

    ``ends`` has the time of each window's last point.
    """

    values: np.ndarray
    ends: pd.Index
    stride: int


class Cutter(NamedTuple):
    """All that is kept between chunks. A new one follows from each, so none is changed.

    Attributes
    ----------
    stride : int, or a duration until the step is known
    values, times : the last points, fewer than a window; None before the first chunk
    channels : the first chunk's labels, or None
    wait : int
        The points still to come before the next window is complete.
    step : float
        The usual step of the first window's times, or 0 until then.
    n_seen : int
    """

    length: int
    stride: Any
    wait: int
    values: np.ndarray | None = None
    times: Any = None
    channels: tuple[Hashable, ...] | None = None
    step: float = 0.0
    n_seen: int = 0

    def cut(self, plan: Plan, chunk: Chunk) -> tuple["Cutter", list[Stretch]]:
        """Return the state after a chunk, and the windows that it completes."""
        values, times = self._checked(plan, chunk), chunk.times
        n_old, state = 0, self._replace(n_seen=self.n_seen + len(times))
        if self.values is None:
            state = state._replace(channels=chunk.channels)
        else:
            self._check_follows(times)
            n_old, times = len(self.times), self.times.append(times)
            values = np.concatenate([self.values, values], axis=1)
        if not self.step and len(times) < max(self.length, 2):
            return state._replace(values=values, times=times), []
        steps, dated = steps_of(times)
        if not self.step:
            # Until now all points were kept, so they are cut as one chunk.
            step, n_old = (
                float(
                    np.quantile(steps[: max(self.length - 1, 1)], 0.5, method="lower")
                ),
                0,
            )
            stride = points_of("stride", self.stride, step if dated else None)
            state = state._replace(step=step, stride=stride)
        holes = holes_beyond(times, steps, state.step, strict=True) + 1
        edges = [*holes[holes >= n_old].tolist(), len(times)]
        stretches, stop = [], n_old + self.wait
        for edge in edges:
            if stop <= edge:
                ends = slice(stop - 1, edge, state.stride)
                last = edge - (edge - stop) % state.stride
                own = slice(stop - self.length, last)
                state._check_step(
                    plan,
                    dated,
                    times,
                    steps,
                    range(own.start, last - self.length + 1, state.stride),
                )
                stretches.append(Stretch(values[:, own], times[ends], state.stride))
                stop = last + state.stride
            stop = edge + self.length if edge < len(times) else stop
        kept = slice(-max(self.length - 1, 1), None)
        # A slice would keep all of a long chunk alive.
        is_long, times = len(times) > 4 * self.length, times[kept]
        times = times.copy(deep=True) if is_long else times
        values = values[:, kept].copy()
        return state._replace(
            values=values, times=times, wait=stop - edges[-1]
        ), stretches

    def _checked(self, plan: Plan, chunk: Chunk) -> np.ndarray:
        """Return a chunk's values as float64 (the plan's channels, time)."""
        values, labels = chunk.values.T, chunk.channels
        if self.channels and labels and labels != self.channels and not plan.named:
            if set(labels) != set(self.channels):
                raise ValueError(
                    f"The channels have changed from {list(self.channels)} to "
                    f"{list(labels)}. Pass the same ones in each chunk."
                )
            values, labels = values[list(map(labels.index, self.channels))], None
        if labels is None and len(values) != len(plan.channels):
            raise ValueError(
                f"A recording is (time, channels), with {len(plan.channels)} "
                f"channel(s) for this model, but got the shape {chunk.values.shape}."
            )
        if labels not in (None, plan.channels):
            panel = Panel(values[None], labels)
            values = panel.matched(plan.channels, plan.named, plan.used).cases[0]
        values = np.array(values, np.float64, order="C")
        if not max(-values.min(), values.max()) <= plan.limits.min():
            sizes, limits = np.abs(values), plan.limits[:, None]
            faulty = (sizes > limits) if plan.fill else ~(sizes <= limits)
            for time, channel in np.argwhere((faulty & plan.used[:, None]).T)[:1]:
                place = f"time {chunk.times[time]}, channel {plan.channels[channel]!r}"
                raise ValueError(describe_value(values[channel, time], place))
        return values

    def _check_follows(self, times: pd.Index) -> None:
        last, kinds = (
            self.times[-1],
            [getattr(t, "tz", 0) is None or t.dtype.kind for t in (self.times, times)],
        )
        if kinds[0] != kinds[1] and not set(kinds) <= set("iuf"):
            raise ValueError(
                f"The chunk's times are {times.dtype}, but those before it were "
                f"{self.times.dtype}. Give all chunks one kind of index."
            )
        if times[0] <= last:
            raise ValueError(
                f"Time goes backwards: the chunk starts at {times[0]}, but the last "
                f"one ended at {last}. Drop the repeated points, or start a new "
                "stream. If the index holds no times, push chunk.to_numpy()."
            )

    def _check_step(
        self, plan: Plan, dated: bool, times: pd.Index, steps: np.ndarray, starts: range
    ) -> None:
        """Refuse windows of another step than in training, as ``predict`` does."""
        if not plan.step or dated != plan.dated or self.length < 2:
            return
        own = steps[starts.start : starts[-1] + self.length - 1]
        other = (own > plan.step * TOLERANCE) | (own < plan.step / TOLERANCE)
        if 2 * np.count_nonzero(other) < self.length - 1:
            return
        totals = np.append(0, other.cumsum())
        counts = (totals[self.length - 1 :] - totals[: 1 - self.length])[:: starts.step]
        # One suspect for each length of a window is enough to find a changed rate.
        suspects = np.flatnonzero(2 * counts >= self.length - 1)
        for i in suspects[:: max(self.length // starts.step, 1)].tolist():
            window = times[starts[i] : starts[i] + self.length]
            panel = Panel(np.zeros((1, 1, self.length)), ids=[f"up to {window[-1]}"])
            timed(panel, [window]).check_step(plan.step, dated, "the training cases")
