"""The article's layers as torch modules. They run on any device.

The convolution is shifted additions in the order that ``core.kernels`` fixes, not
``conv1d``, whose order and precision vary with the device and with autocast.
"""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from sktime_xrocket.core.kernels import KERNEL_ROWS, mix, partial_sums, read_taps
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import Stage
from sktime_xrocket.progress import progress

#: Activations held at a time: what the CPU's cache holds, or enough to keep a GPU busy.
CPU_CHUNK = 2**20
GPU_CHUNK = 2**26


class Convolution(nn.Module):
    """Slides kernels over each channel at one dilation, with zero padding."""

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

    def __init__(self, channels: tuple[int, ...], multiply: bool) -> None:
        super().__init__()
        self.channels = channels
        self.multiply = multiply

    def forward(self, channels: Iterable[Tensor]) -> Tensor:
        """Turn one tensor for each channel into one for the combination."""
        return mix(channels, self.multiply)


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
        schedule = plan.schedule
        first, stop = schedule.block_start[block : block + 2]
        self.features = schedule.features(range(block, block + 1))
        self.convolution = Convolution(
            schedule.cell_kernel[first:stop], int(schedule.block_dilation[block])
        )
        self.mixing = ChannelMixing(
            plan.combinations[schedule.block_combination[block]], plan.multiply
        )
        self.pooling = ThresholdPooling(
            schedule.threshold[self.features],
            np.diff(schedule.cell_start[first : stop + 1]),
        )

    def forward(self, signal: Tensor, inside: Tensor | None, counts: Tensor) -> None:
        """Add this branch's counts to ``counts``, in chunks of cases and time."""
        n_cases, _, length = signal.shape
        room = CPU_CHUNK if signal.is_cpu else GPU_CHUNK
        points = max(1, room // max(len(self.convolution.rows), 32))
        step = max(1, points // length)
        for first in range(0, n_cases, step):
            cases = slice(first, first + step)
            for start in range(0, length, points):
                stop = min(start + points, length)
                activations = self._activate(signal[cases], start, stop)
                if inside is not None:
                    activations.masked_fill_(~inside[cases, 0, start:stop], -torch.inf)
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

    def __init__(self, plan: Plan, blocks: list[int]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Branch(plan, block) for block in blocks)

    def forward(self, signal: Tensor, inside: Tensor | None, counts: Tensor) -> None:
        """Add the counts of a view (cases, channels, time) to (cases, features)."""
        for branch in self.branches:
            branch(signal, inside, counts)


class Layers(nn.Module):
    """The dilation blocks of a plan, grouped by the stage whose view they read."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        dilation_of = plan.schedule.block_dilation.__getitem__
        self.stages = nn.ModuleDict(
            {
                _key(stage): nn.ModuleList(
                    DilationBlock(plan, list(blocks))
                    for _, blocks in groupby(stage.blocks, dilation_of)
                )
                for stage in plan.schedule.stages
            }
        )

    def forward(
        self, stage: Stage, signal: Tensor, inside: Tensor | None, counts: Tensor
    ) -> None:
        """Add one stage's counts to ``counts`` (cases, features)."""
        blocks = self.stages[_key(stage)]
        with progress(stage.view, len(blocks), "dilations") as advance:
            for block in blocks:
                block(signal, inside, counts)
                advance(1)


def _key(stage: Stage) -> str:
    return f"{stage.view}_from_dilation_{stage.dilation}"
