"""From a standardized batch to features, by the fused kernel or the layers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sktime_xrocket.backends.torch.layers import Layer, Pooled, layers_of
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import pool
from sktime_xrocket.core.schedule import stage_views
from sktime_xrocket.progress import progress


def wide_device(device: torch.device) -> torch.device:
    """Return where float64 work runs; Apple's GPUs have none."""
    return torch.device("cpu") if device.type == "mps" else device


class Counter(Layer):
    """Computes a plan's sorted features on one device.

    With ``fused``, the Triton kernel counts shapes and levels, and layers add up means.
    """

    def __init__(self, plan: Plan, device: torch.device, fused: bool) -> None:
        super().__init__()
        self.schedule, self.wide = plan.schedule, wide_device(device)
        blocks = self.schedule.blocks
        self.kernel: Any = None
        if fused:
            from sktime_xrocket.backends.torch.triton_kernel import FusedKernel

            self.kernel = FusedKernel(plan, device)
        layers = [
            [
                layer.to(self.wide if kind == Kind.MEAN else device)
                for kind in ([Kind.MEAN] if fused else Kind)
                for layer in layers_of(plan, stage, kind)
            ]
            for stage in self.schedule.stages
        ]
        # The kernel's counts come first, and have zeros for the means.
        made = [
            np.arange(len(plan) * fused),
            *(one.features for own in layers for one in own),
        ]
        source, block = np.empty(len(plan), np.int64), np.arange(len(blocks))
        source[np.concatenate(made)] = np.arange(sum(map(len, made)))
        block = block.repeat(blocks["n_features"])
        self.hold(
            source=source, block=block, noise=plan.noise, neutral=self.schedule.neutral
        )
        self.to(self.wide)
        self.stages = nn.ModuleList(map(nn.ModuleList, layers))

    def forward(self, z: Tensor, inside: Tensor | None, pooled: Pooled) -> Tensor:
        """Turn ``z`` (cases, channels, time) into float32 (cases, features)."""
        totals, on_wide = [], pooled.each(lambda ends: ends.to(self.wide))
        if self.kernel is not None:
            totals.append(z.new_zeros((len(z), len(self.block)), dtype=torch.int32))
        views = stage_views(torch, self.schedule, z, inside)
        with progress("views", len(self.stages), "stages") as advance:
            for (stage, signal), layers in zip(views, self.stages, strict=True):
                if self.kernel is not None:
                    self.kernel(stage, signal, pooled, totals[0])
                for layer in layers:
                    is_mean = layer.pooling is None
                    given = (
                        (signal.to(self.wide), on_wide) if is_mean else (signal, pooled)
                    )
                    totals.append(layer(*given).to(self.wide))
                advance(1)
        found = torch.cat([own.double() for own in totals], dim=1)
        sizes = (on_wide.stop - on_wide.first).index_select(1, self.block)
        noise = self.noise.index_select(0, self.block)
        return pool(
            torch, found.index_select(1, self.source), sizes, noise, self.neutral
        )
