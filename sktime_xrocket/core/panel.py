"""A panel: many series with the same channels, read in bounded pieces."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np

from sktime_xrocket.core.gaps import filled, unpadded_lengths
from sktime_xrocket.core.sampling import Sampling
from sktime_xrocket.core.settings import MAX_LENGTH
from sktime_xrocket.core.steps import Steps
from sktime_xrocket.progress import progress

#: Values read at a time when scanning; as float64 they fit a core's cache.
SCAN_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class Panel:
    """Cases as the user stored them: never copied whole and never written to.

    Attributes
    ----------
    cases : array (cases, channels, time), or list of arrays (channels, time)
    channels : tuple of labels, or None if the input has no names
    ids : sequence of case ids, or None for positions
    fill : bool
        Whether NaN is accepted, and interpolated as ``padded`` and ``case`` read it.
    steps : Steps, or None without time stamps
    time_labels : tuple of str
        The columns of a training table whose rows are the cases.
    sampling : Sampling
        The groups and weights of training cases.
    """

    cases: Any
    channels: tuple[Hashable, ...] | None = None
    ids: Any = None
    fill: bool = False
    steps: Steps | None = None
    time_labels: tuple[str, ...] = ()
    sampling: Sampling = field(default_factory=Sampling)

    def __post_init__(self) -> None:
        if len(self) == 0:
            raise ValueError("X has no cases; pass at least one series.")
        if self.n_channels == 0:
            raise ValueError("X has no channels; pass at least one.")
        lengths = self.lengths if self.ragged else self.lengths[:1]
        if lengths.min() == 0:
            raise ValueError(
                f"Case {self.case_id(int(lengths.argmin()))!r} is an empty series; "
                "every case needs at least one time point."
            )
        if self.longest > MAX_LENGTH:
            raise ValueError(
                f"A series is longer than the limit of {MAX_LENGTH:,} points; "
                "cut it into windows."
            )

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def ragged(self) -> bool:
        """Whether the cases are stored one by one, so that lengths may differ."""
        return isinstance(self.cases, list)

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return (
            len(self.cases[0]) if isinstance(self.cases, list) else self.cases.shape[1]
        )

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The channels' names, or their positions."""
        return self.channels or tuple(range(self.n_channels))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of each case."""
        if self.ragged:
            return np.array([case.shape[1] for case in self.cases], dtype=np.int64)
        return np.broadcast_to(np.int64(self.cases.shape[2]), len(self))

    @property
    def longest(self) -> int:
        """The greatest length."""
        return int(self.lengths.max() if self.ragged else self.lengths[0])

    @property
    def n_points(self) -> int:
        """The number of time points in all cases."""
        return int(self.lengths.sum()) if self.ragged else len(self) * self.longest

    @property
    def equal_lengths(self) -> bool:
        """Whether all cases have one length."""
        return self.n_points == len(self) * self.longest

    def case_id(self, position: int) -> Hashable:
        """Return the id of the case at a position."""
        if self.ids is None:
            return position
        return next(iter(self.ids[position : position + 1]))

    def take(self, positions: slice | np.ndarray) -> Self:
        """Return some of the cases, uncopied and with their ids."""
        steps = self.steps and self.steps.take(positions)
        some = partial(
            replace, self, steps=steps, sampling=self.sampling.take(positions)
        )
        if isinstance(positions, slice):
            ids = range(len(self)) if self.ids is None else self.ids
            return some(cases=self.cases[positions], ids=ids[positions])
        if self.ids is None or isinstance(self.ids, range):
            ids = (positions + self.case_id(0)).tolist()
        elif isinstance(self.ids, list):
            ids = [self.ids[i] for i in positions]
        else:
            ids = self.ids[positions]
        return some(cases=[self.cases[i] for i in positions], ids=ids)

    def gather(self, cases: np.ndarray) -> "Panel":
        """Return a bounded number of cases as a panel that is quick to read."""
        if len(cases) == len(self) and (cases == np.arange(len(self))).all():
            return self
        if self.ragged or len(cases) * self.n_channels * self.longest > SCAN_VALUES:
            return self.take(cases)
        return Panel(np.asarray(self.cases[cases]), self.channels, fill=self.fill)

    def with_gaps(self, fill: bool) -> Self:
        """Return the panel without the NaN that pads its cases, and set ``fill``."""
        panel = self if fill == self.fill else replace(self, fill=fill)
        lengths = unpadded_lengths(self.cases)
        if lengths is None:
            return panel
        cases = zip(self.cases, lengths.tolist(), strict=True)
        return replace(panel, cases=[np.asarray(case)[:, :n] for case, n in cases])

    def case(self, position: int) -> np.ndarray:
        """Return one case as (channels, time)."""
        return self._read(self.cases[position])

    def dates(self, position: int) -> Any:
        """Return a case's ``DatetimeIndex``, with NaT in any hole, or None."""
        dates = self.steps and self.steps.calendar.dates(position)
        return None if dates is None else dates[: self.lengths[position]]

    def _read(self, values: Any) -> np.ndarray:
        return filled(values) if self.fill else np.asarray(values)

    def padded(self, positions: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return some cases as one zero-padded array, and their lengths."""
        lengths = np.array(self.lengths[positions])
        if not self.ragged:
            return self._read(self.cases[positions]), lengths
        positions = self.positions(positions)
        values = np.zeros((len(lengths), self.n_channels, lengths.max()))
        for row, position, length in zip(values, positions, lengths, strict=True):
            row[:, :length] = self.case(position)
        return values, lengths

    def batches(
        self, points: int, most: int, multiple: int = 1
    ) -> Iterator[slice | np.ndarray]:
        """Group cases of like length: ``most`` cases and ``points`` padded points.

        A case longer than ``points`` comes alone. Sizes are rounded down to
        ``multiple`` where they can be.
        """

        def size(length: int) -> int:
            n_cases = max(1, min(most, points // length))
            return n_cases // multiple * multiple or n_cases

        if not self.ragged:
            step = size(self.longest)
            for start in range(0, len(self), step):
                yield slice(start, min(start + step, len(self)))
            return
        order = np.argsort(-self.lengths, kind="stable")
        start = 0
        while start < len(order):
            longest = int(self.lengths[order[start]])
            batch = order[start : start + size(longest)]
            # Padding may at most double the work.
            batch = batch[2 * self.lengths[batch] + 16 >= longest]
            yield batch
            start += len(batch)

    def map_cases(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], points: int
    ) -> np.ndarray | list[np.ndarray]:
        """Apply a function from padded cases and lengths to (cases, rows, time).

        The result is one array where lengths are equal, and otherwise a list.
        """
        results: Any = [None] * len(self)
        with progress("activations", len(self), "cases") as advance:
            for batch in self.batches(points, len(self)):
                values, lengths = self.padded(batch)
                rows = zip(
                    self.positions(batch), function(values, lengths), strict=True
                )
                for position, result in rows:
                    results[position] = result[:, : self.lengths[position]]
                advance(len(lengths))
        return np.stack(results) if self.equal_lengths else results

    def summarize(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Apply a function from padded cases and lengths to a row for each case."""
        rows = None
        with progress("summaries", len(self), "cases") as advance:
            for batch in self.batches(SCAN_VALUES // self.n_channels, len(self)):
                found = function(*self.padded(batch))
                if rows is None:
                    rows = np.empty((len(self), *found.shape[1:]), found.dtype)
                rows[batch] = found
                advance(len(found))
        return np.asarray(rows)

    def positions(self, batch: slice | np.ndarray) -> np.ndarray:
        """Return a batch as an array of positions."""
        return (
            np.arange(*batch.indices(len(self))) if isinstance(batch, slice) else batch
        )

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn positions in all cases laid end to end into cases and times."""
        if not self.ragged:
            return np.divmod(points, self.longest)
        starts = np.cumsum(self.lengths) - self.lengths
        cases = np.searchsorted(starts, points, side="right") - 1
        return cases, points - starts[cases]

    def spans(self) -> list[slice]:
        """Cut the cases into runs for scanning, by their lengths alone."""
        step = max(1, SCAN_VALUES // self.n_channels)
        if self.n_points <= step:
            return [slice(0, len(self))]
        starts = np.unique(self.locate(np.arange(0, self.n_points, step))[0])
        return [slice(a, b) for a, b in pairwise([*starts.tolist(), len(self)])]

    def points(self, span: slice) -> np.ndarray:
        """Return a run of cases end to end, as a new float64 (channels, points)."""
        cases = self.cases[span]
        if self.ragged:
            cases = list(map(self._read, cases)) if self.fill else cases
            return np.ascontiguousarray(np.concatenate(cases, axis=1), np.float64)
        cases = self._read(cases)
        by_channel = np.array(cases.transpose(1, 0, 2), np.float64, order="C")
        return by_channel.reshape(self.n_channels, -1)

    def check_values(self, limits: np.ndarray) -> None:
        """Refuse infinity, sizes above each channel's limit, and NaN unless ``fill``.

        A channel whose limit is infinite may hold anything.
        """
        stored = replace(self, fill=False) if self.fill else self
        step = max(1, 32 * SCAN_VALUES // (self.n_channels * self.longest))
        with progress("checks", len(self), "cases") as advance:
            for start in range(0, len(self), step):
                span = slice(start, min(start + step, len(self)))
                values = stored.points(span) if self.ragged else self.cases[span]
                if not max(-float(values.min()), float(values.max())) <= limits.min():
                    stored._check_span(span, limits, self.fill)
                advance(span.stop - start)

    def _check_span(self, span: slice, limits: np.ndarray, allow_nan: bool) -> None:
        read = np.flatnonzero(np.isfinite(limits))
        sizes = np.abs(self.points(span)[read])
        fine = (sizes <= limits[read, None]) | (allow_nan & np.isnan(sizes))
        if not fine.all():
            point, channel = np.argwhere(~fine.T)[0]
            case, time = self.take(span).locate(point)
            raise ValueError(
                self._describe(span.start + int(case), read[channel], time)
            )

    def _describe(self, position: int, channel: int, time: Any) -> str:
        value = float(self.cases[position][channel, time])
        place = (
            f"case {self.case_id(position)!r}, channel {self.labels[channel]!r}, "
            f"time point {time}"
        )
        return describe_value(value, place)

    def check_step(self, step: float, dated: bool, whose: str) -> None:
        """Refuse a case whose time stamps, if of the same kind, have another step."""
        steps = self.steps
        if steps is None or not step or steps.dated != dated:
            return
        if (case := steps.first_other(step)) is not None:
            raise ValueError(
                f"Case {self.case_id(case)!r} has a time step of "
                f"{steps.words(steps.usual[case])}, but {whose} have "
                f"{steps.words(step)}. A kernel's span is a number of points, so "
                "resample each case to one step, as with "
                "case.resample(step).mean().interpolate(). To ignore the time stamps, "
                "use case.reset_index(drop=True)."
            )

    def matched(
        self, channels: Sequence[Hashable], named: bool, used: np.ndarray
    ) -> Self:
        """Return the panel with its channels in the order of the fitted ones.

        Named channels that are not ``used`` may be absent. Where either side has no
        names, channels are matched by position.
        """
        labels = self.labels
        if labels == tuple(channels):
            return self
        if self.channels and set(compress(channels, used)) <= set(labels) <= set(
            channels
        ):
            position = {label: i for i, label in enumerate(labels)}
            order = [position.get(label, 0) for label in channels]
            cases = (
                [case[order] for case in self.cases]
                if self.ragged
                else self.cases[:, order]
            )
            return replace(self, cases=cases, channels=tuple(channels))
        if len(labels) == len(channels) and not (named and self.channels):
            return replace(self, channels=tuple(channels))
        if not self.channels and self.longest == len(channels):
            raise ValueError(
                f"X has {len(labels)} channel(s) of {self.longest} time point(s), but "
                f"the model was fitted on {len(channels)} channel(s). Pass (cases, "
                "channels, time): X.transpose(0, 2, 1), or [case.T for case in X]."
            )
        raise ValueError(
            f"X has the {len(labels)} channel(s) {list(labels)}, but the model was "
            f"fitted on the {len(channels)} channel(s) {list(channels)}. "
            "Pass those channels, or fit again."
        )


def describe_value(value: float, place: str) -> str:
    """Say why a value is refused, and the way out."""
    if np.isnan(value):
        return (
            "X has a missing value (NaN, or a hole in its time stamps) at "
            f'{place}. To interpolate gaps, fit with XRocket(missing="fill"). NaN '
            "counts as padding only at the end of a case, in all of its channels."
        )
    if np.isinf(value):
        return f"X has an infinite value ({value}) at {place}. Replace it first."
    return (
        f"X has the value {value:g} at {place}, too large to compute with next "
        "to the training data. Check its unit. If it stands for a missing value, "
        'replace it with NaN and use XRocket(missing="fill").'
    )
