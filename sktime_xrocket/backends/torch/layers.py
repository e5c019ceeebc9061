"""The article's layers as torch modules. They run on any device, and export to ONNX.

The convolution is shifted additions in the order that ``core.kernels`` fixes, not
``conv1d``, whose order and precision vary with the device and with autocast. No layer
writes into a slice, since each such write would be a scatter in an exported graph.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sktime_xrocket.core.kernels import (
    CENTER,
    N_TAPS,
    PAIRS,
    kernel_span,
    mix,
    partial_sums,
)
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import Stage

#: Activations held at a time: what the CPU's cache holds, or enough to keep a GPU busy.
CPU_CHUNK = 2**20
GPU_CHUNK = 2**26


class Pooled(NamedTuple):
    """The range of time that each block pools, as int32 (cases or 1, blocks).

    ``whole`` says that every case fills its array, and has every channel.
    """

    first: Tensor
    stop: Tensor
    whole: bool

    def each(self, change: Callable[[Tensor], Tensor]) -> "Pooled":
        """Return the ranges with both of their tables changed."""
        return Pooled(change(self.first), change(self.stop), self.whole)

    def inside(self, blocks: Tensor, times: range) -> Tensor:
        """Return (cases or 1, blocks, times): which points the blocks pool."""
        points = torch.arange(times.start, times.stop, device=blocks.device)
        first, stop = (ends.index_select(1, blocks)[..., None] for ends in self[:2])
        return (points >= first) & (points < stop)


class Layer(nn.Module):
    """A module whose buffers are arrays of the plan."""

    def hold(self, **arrays: np.ndarray) -> None:
        """Keep arrays as buffers, which follow ``to(device)``."""
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, device="cpu"))


class ChannelMixing(Layer):
    """Adds or multiplies the channels of some combinations of one size."""

    def __init__(self, plan: Plan, combinations: np.ndarray) -> None:
        super().__init__()
        size = len(plan.combinations[combinations[0]])
        signs = plan.signs[combinations, :size].T[..., None].astype(plan.precision)
        self.hold(members=plan.members[combinations, :size].T, signs=signs)
        self.multiply, self.signed = plan.multiply, bool((signs < 0).any())

    def forward(self, signal: Tensor, convolve: Callable[[Tensor], Tensor]) -> Tensor:
        """Turn a view (cases, channels, time) into the combinations' activations."""
        channels = (signal.index_select(1, own) for own in self.members)
        if self.multiply:
            return mix(map(convolve, channels), multiply=True)
        if self.signed:
            channels = (
                own * sign for own, sign in zip(channels, self.signs, strict=True)
            )
        # Convolution is linear, so channels can be added before it.
        return convolve(mix(channels, multiply=False))


class Convolution(Layer):
    """Slides some kernels over each of some signals, at one dilation."""

    def __init__(self, cells: list[np.ndarray], dilation: int) -> None:
        super().__init__()
        self.dilation, own = dilation, np.concatenate(cells)
        signal = np.arange(len(cells)).repeat(list(map(len, cells)))
        first = signal * (N_TAPS + len(PAIRS))
        self.hold(pairs=first + own["pair_row"], last=first + own["last_tap"])

    def forward(self, signals: Tensor) -> Tensor:
        """Turn (cases, signals, time) into (cases, cells, the times with all taps)."""
        size = signals.shape[2] - kernel_span(self.dilation) + 1
        taps = [signals.narrow(2, j * self.dilation, size) for j in range(N_TAPS)]
        rows = partial_sums(torch, torch.stack(taps, dim=2)).flatten(1, 2)
        return rows.index_select(1, self.pairs) + rows.index_select(1, self.last)


class ThresholdPooling(Layer):
    """Counts the time points above each cell's thresholds: PPV before dividing."""

    def __init__(self, thresholds: np.ndarray, per_cell: np.ndarray) -> None:
        super().__init__()
        # Cells with fewer thresholds get infinite ones, which are dropped again.
        real = np.arange(per_cell.max()) < per_cell[:, None]
        table = np.full(real.shape, np.inf, thresholds.dtype)
        table[real] = thresholds
        self.hold(thresholds=table[..., None], real=np.flatnonzero(real))

    def forward(self, activations: Tensor) -> Tensor:
        """Turn activations (cases, cells, time) into counts (cases, features)."""
        # torch sums floats faster than booleans, and a chunk's counts are exact.
        if torch.compiler.is_compiling():
            counts = (activations[:, :, None] > self.thresholds).float().sum(dim=3)
        else:
            # One threshold at a time keeps the comparisons in the cache.
            above, rows = torch.empty_like(activations), self.thresholds.unbind(1)
            found = [torch.gt(activations, row, out=above).sum(dim=2) for row in rows]
            counts = torch.stack(found, dim=2)
        return counts.flatten(1).index_select(1, self.real).int()


class Counting(Layer):
    """Some blocks of one stage. It goes through cases and time in bounded chunks.

    Attributes
    ----------
    features : ndarray
        The sorted features that its result holds.
    """

    def __init__(self, plan: Plan, blocks: list[int]) -> None:
        super().__init__()
        schedule, self.records = plan.schedule, plan.schedule.blocks[blocks]
        spans = (schedule.features(range(b, b + 1)) for b in blocks)
        self.features = np.concatenate([np.arange(s.start, s.stop) for s in spans])
        self.cells = [schedule.cells_of(b) for b in blocks]
        self.hold(blocks=np.repeat(blocks, self.records["n_cells"]))
        self.has_parts = bool(self.records["n_parts"].max() > 1)
        self.pooling = None
        if self.records["kind"][0] != Kind.MEAN:
            per_cell = np.concatenate(self.cells)["n_features"]
            self.pooling = ThresholdPooling(schedule.threshold[self.features], per_cell)

    def activations(self, signal: Tensor, times: range) -> Tensor:
        """Turn a view (cases, channels, time) into (cases, cells, times)."""
        raise NotImplementedError

    def forward(self, signal: Tensor, pooled: Pooled) -> Tensor:
        """Return the counts or sums (cases, features) of a view."""
        before, after = self.records[["before", "after"]][0].item()
        times = range(before, signal.shape[2] - after)
        if not times:
            return signal.new_zeros(
                (signal.shape[0], len(self.features)), dtype=torch.int32
            )
        # An exported graph takes any number of cases, so it cannot loop over them.
        if torch.compiler.is_compiling():
            return self._total(signal, pooled, times)
        room = (CPU_CHUNK if signal.is_cpu else GPU_CHUNK) // max(len(self.blocks), 32)
        points, found = max(room, 16), []
        step = max(1, points // len(times))
        for first in range(0, len(signal), step):
            cases = slice(first, first + step)
            own = pooled if len(pooled.first) == 1 else pooled.each(itemgetter(cases))
            parts = (
                times[start : start + points] for start in range(0, len(times), points)
            )
            found.append(sum(map(partial(self._total, signal[cases], own), parts)))
        return torch.cat(found)

    def _total(self, signal: Tensor, pooled: Pooled, times: range) -> Tensor:
        activations = self.activations(signal, times)
        if not pooled.whole or self.has_parts:
            beyond = 0 if self.pooling is None else -torch.inf
            activations = torch.where(
                pooled.inside(self.blocks, times), activations, beyond
            )
        if self.pooling is None:
            return activations.double().sum(dim=2)
        return self.pooling(activations)


class DilationBlock(Counting):
    """The shapes of one view at one dilation, on combinations of one size."""

    def __init__(self, plan: Plan, blocks: list[int]) -> None:
        super().__init__(plan, blocks)
        self.mixing = ChannelMixing(plan, self.records["combination"])
        self.convolution = Convolution(self.cells, int(self.records["dilation"][0]))

    def activations(self, signal: Tensor, times: range) -> Tensor:
        """Convolve and mix, over zeros beyond the view's ends."""
        reach = CENTER * self.convolution.dilation
        low, high = times.start - reach, times.stop + reach
        beyond = (max(-low, 0), max(high - signal.shape[2], 0))
        signal = signal[..., max(low, 0) : high]
        signal = nn.functional.pad(signal, beyond) if any(beyond) else signal
        return self.mixing(signal, self.convolution)


class Selection(Counting):
    """All levels, or all means, of one stage: features that read the view itself."""

    def __init__(self, plan: Plan, blocks: list[int]) -> None:
        super().__init__(plan, blocks)
        self.hold(channels=plan.members[self.records["combination"], 0])

    def activations(self, signal: Tensor, times: range) -> Tensor:
        """Pick each block's channel."""
        return signal[..., times.start : times.stop].index_select(1, self.channels)


def layers_of(plan: Plan, stage: Stage, kind: Kind) -> Iterator[Counting]:
    """Yield the layers for a stage's features of one kind."""
    records = plan.schedule.blocks
    blocks = [b for b in stage.blocks if records["kind"][b] == kind]
    if kind == Kind.SHAPE:
        for _, own in groupby(
            blocks, lambda b: records[["dilation", "n_members"]][b].item()
        ):
            yield DilationBlock(plan, list(own))
    elif blocks:
        yield Selection(plan, blocks)
