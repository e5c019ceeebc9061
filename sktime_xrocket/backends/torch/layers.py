"""The article's layers as torch modules. They run on any device.

The convolution is shifted additions in the order that ``core.kernels`` fixes, not
``conv1d``, whose order and precision vary with the device and with autocast.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sktime_xrocket.core.kernels import KERNEL_ROWS, mix, partial_sums, read_taps
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import Stage
from sktime_xrocket.progress import progress

#: Activations held at a time: what the CPU's cache holds, or enough to keep a GPU busy.
CPU_CHUNK = 2**20
GPU_CHUNK = 2**26


class Pooled(NamedTuple):
    """The range of time that each block pools, as int32 (cases, blocks)."""

    first: Tensor
    stop: Tensor


def _chunks(signal: Tensor, n_rows: int, times: range) -> Iterator[tuple[slice, range]]:
    """Cut cases and time so that ``n_rows`` values for each point fit in a chunk."""
    points = max(1, (CPU_CHUNK if signal.is_cpu else GPU_CHUNK) // max(n_rows, 32))
    step = max(1, points // max(len(times), 1))
    for first, start in product(
        range(0, len(signal), step), range(0, len(times), points)
    ):
        yield slice(first, first + step), times[start : start + points]


def _outside(first: Tensor, stop: Tensor, times: range) -> Tensor:
    """Return (..., time): which of the times are not in the ranges (...)."""
    points = torch.arange(times.start, times.stop, device=first.device)
    return (points < first[..., None]) | (points >= stop[..., None])


class Convolution(nn.Module):
    """Slides kernels over each channel at one dilation, over zeros beyond its ends."""

    def __init__(self, kernels: np.ndarray, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.register_buffer("rows", torch.tensor(KERNEL_ROWS[kernels]))

    def read(self, signal: Tensor, start: int, stop: int) -> Tensor:
        """Turn one channel (cases, time) into its taps (9, cases, stop - start)."""
        return read_taps(torch, signal, self.dilation, start, stop)

    def forward(self, taps: Tensor) -> Tensor:
        """Turn taps (9, cases, time) into activations (kernels, cases, time)."""
        sums = partial_sums(torch, taps).flatten(1)
        # This picks and adds each kernel's two rows in one pass over memory.
        activations = nn.functional.embedding_bag(self.rows, sums, mode="sum")
        return activations.unflatten(1, taps.shape[1:])


class ChannelMixing(nn.Module):
    """Adds or multiplies the channels of one combination."""

    def __init__(self, plan: Plan, combination: int) -> None:
        super().__init__()
        self.channels = plan.combinations[combination]
        self.signs = plan.signs[combination].tolist()
        self.multiply = plan.multiply

    def forward(self, channels: Iterable[Tensor]) -> Tensor:
        """Turn one tensor for each channel into one for the combination."""
        pairs = zip(channels, self.signs, strict=False)
        return mix((own if sign > 0 else -own for own, sign in pairs), self.multiply)


class ThresholdPooling(nn.Module):
    """Counts the time points above each kernel's thresholds: PPV before dividing."""

    def __init__(self, thresholds: np.ndarray, per_kernel: np.ndarray) -> None:
        super().__init__()
        # Kernels with fewer thresholds get infinite ones, which are dropped again.
        real = np.arange(per_kernel.max()) < per_kernel[:, None]
        table = np.full(real.shape, np.inf, thresholds.dtype)
        table[real] = thresholds
        self.register_buffer("thresholds", torch.tensor(table.T[..., None, None]))
        self.register_buffer("real", torch.tensor(np.flatnonzero(real)))

    def forward(self, activations: Tensor) -> Tensor:
        """Turn activations (kernels, cases, time), used up, into (cases, features)."""
        # One threshold at a time, into floats, which torch sums faster than booleans.
        above = (
            activations if len(self.thresholds) == 1 else torch.empty_like(activations)
        )
        counts = [
            torch.gt(activations, row, out=above).sum(dim=2) for row in self.thresholds
        ]
        return torch.stack(counts, dim=1).flatten(0, 1)[self.real].int().T


class Branch(nn.Module):
    """Convolution, mixing and pooling for one combination of channels."""

    def __init__(self, plan: Plan, block: int) -> None:
        super().__init__()
        schedule, cells = plan.schedule, plan.schedule.cells_of(block)
        self.block, record = block, schedule.blocks[block]
        self.features = schedule.features(range(block, block + 1))
        self.before, self.after = int(record["before"]), int(record["after"])
        self.convolution = Convolution(cells["kernel"], int(record["dilation"]))
        self.mixing = ChannelMixing(plan, record["combination"])
        self.pooling = ThresholdPooling(
            schedule.threshold[self.features], cells["n_features"]
        )

    def forward(self, signal: Tensor, pooled: Pooled, counts: Tensor) -> None:
        """Add this branch's counts to ``counts``, in chunks of cases and time."""
        existing = range(self.before, signal.shape[2] - self.after)
        first, stop = (ends[:, self.block] for ends in pooled)
        # Masking takes a pass over memory. A GPU would wait longer to ask if it must.
        whole = signal.is_cpu and bool((stop - first == len(existing)).all())
        for cases, times in _chunks(signal, len(self.convolution.rows), existing):
            activations = self._activate(signal[cases], times.start, times.stop)
            if not whole:
                outside = _outside(first[cases], stop[cases], times)
                activations.masked_fill_(outside, -torch.inf)
            counts[cases, self.features] += self.pooling(activations)

    def _activate(self, signal: Tensor, start: int, stop: int) -> Tensor:
        channels = self.mixing.channels
        taps = (self.convolution.read(signal[:, c], start, stop) for c in channels)
        if self.mixing.multiply:
            return self.mixing(map(self.convolution, taps))
        # Convolution is linear, so channels can be added before it.
        return self.convolution(self.mixing(taps))


class DilationBlock(nn.Module):
    """All branches of one view at one dilation."""

    def __init__(self, plan: Plan, blocks: Iterable[int]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Branch(plan, block) for block in blocks)

    def forward(self, signal: Tensor, pooled: Pooled, counts: Tensor) -> None:
        """Add the counts of a view (cases, channels, time) to (cases, features)."""
        for branch in self.branches:
            branch(signal, pooled, counts)


class Selection(nn.Module):
    """All levels, or all means, of one stage: features that read the view itself."""

    def __init__(self, plan: Plan, blocks: np.ndarray) -> None:
        super().__init__()
        records = plan.schedule.blocks[blocks]
        sizes = records["n_features"]
        # Blocks with fewer thresholds get infinite ones, which are dropped again.
        real = np.arange(sizes.max()) < sizes[:, None]
        features = (records["first_feature"][:, None] + np.arange(sizes.max()))[real]
        thresholds = np.full(real.shape, np.inf, plan.precision)
        thresholds[real] = plan.schedule.threshold[features]
        self.is_mean = bool(records["kind"][0] == Kind.MEAN)
        for name, array in {
            "blocks": blocks,
            "channels": plan.members[records["combination"], 0],
            "features": features,
            "thresholds": thresholds[..., None],
            "real": np.flatnonzero(real),
        }.items():
            self.register_buffer(name, torch.tensor(array))

    def forward(self, signal: Tensor, pooled: Pooled, totals: Tensor) -> None:
        """Add the counts or sums of a view (cases, channels, time) to ``totals``."""
        first, stop = (ends[:, self.blocks] for ends in pooled)
        alike = signal.is_cpu and all((ends == ends[0]).all() for ends in (first, stop))
        for cases, times in _chunks(
            signal, self.thresholds.numel(), range(signal.shape[2])
        ):
            values = signal[cases, :, times.start : times.stop].index_select(
                1, self.channels
            )
            own = slice(1) if alike else cases
            outside = _outside(first[own], stop[own], times)
            # Arithmetic with a mask is several times as fast as filling under it.
            if self.is_mean:
                found = values.mul_(~outside).sum(dim=2, dtype=torch.float64)
            else:
                values = values.add_(torch.where(outside, -torch.inf, 0.0))[:, :, None]
                above = values.new_empty(
                    (len(values), *self.thresholds.shape[:2], len(times))
                )
                torch.gt(values, self.thresholds, out=above)
                found = above.sum(dim=3).flatten(1)[:, self.real].int()
            totals[cases, self.features] += found


def select(plan: Plan, stage: Stage, kind: Kind) -> Selection | None:
    """Return a stage's levels or means, if it has any."""
    blocks = np.array(stage.blocks)
    blocks = blocks[plan.schedule.blocks["kind"][blocks] == kind]
    return Selection(plan, blocks) if len(blocks) else None


class Layers(nn.Module):
    """The dilation blocks and levels of a plan, grouped by the view that they read."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        blocks = plan.schedule.blocks
        self.stages = nn.ModuleDict()
        for stage in plan.schedule.stages:
            shapes = [b for b in stage.blocks if blocks["kind"][b] == Kind.SHAPE]
            dilations = groupby(shapes, blocks["dilation"].__getitem__)
            layers = [DilationBlock(plan, own) for _, own in dilations]
            levels = select(plan, stage, Kind.LEVEL)
            self.stages[_key(stage)] = nn.ModuleList(filter(None, [*layers, levels]))

    def forward(
        self, stage: Stage, signal: Tensor, pooled: Pooled, counts: Tensor
    ) -> None:
        """Add one stage's counts to ``counts`` (cases, features)."""
        layers = self.stages[_key(stage)]
        with progress(stage.view, len(layers), "layers") as advance:
            for layer in layers:
                layer(signal, pooled, counts)
                advance(1)


def _key(stage: Stage) -> str:
    return f"{stage.view}_from_dilation_{stage.dilation}"
