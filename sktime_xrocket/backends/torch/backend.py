"""The torch back end: the fused kernel on CUDA with Triton, or else the layers."""

import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sktime_xrocket.backends.torch.layers import Layers, Pooled, Selection, select
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.ranges import pool
from sktime_xrocket.core.schedule import Stage, stage_views

#: The most input values, and the most feature values, in one batch.
CPU_BATCH = 2**19
GPU_BATCH = 2**25


def find_device(name: Any) -> torch.device:
    """Return the named device, or by default a GPU if torch sees one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    # Which of these torch raises depends on its build and on the kind of device.
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise ValueError(
            f"torch cannot use device={name!r}: {str(error).splitlines()[0]}. "
            "Choose another device, or set backend='auto' and device=None."
        ) from error


def is_fused(device: torch.device) -> bool:
    """Return whether the fused kernel runs on a device."""
    if device.type == "cuda":
        able = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        able = os.environ.get("TRITON_INTERPRET") == "1"
    return able and find_spec("triton") is not None


def new_counter(plan: Plan, device: torch.device) -> Callable[..., None]:
    """Return what counts a stage on this device: the fused kernel, or the layers."""
    if is_fused(device):
        from sktime_xrocket.backends.torch.triton_kernel import FusedCounter

        return FusedCounter(plan, device)
    return Layers(plan).to(device)


def _means(plan: Plan, device: torch.device) -> dict[Stage, Selection]:
    """Return the means of each stage that has some."""
    found = {s: select(plan, s, Kind.MEAN) for s in plan.schedule.stages}
    return {s: own.to(device) for s, own in found.items() if own is not None}


def _per_feature(plan: Plan, device: torch.device) -> tuple[Tensor, ...]:
    """Return each feature's block, noise and neutral value."""
    blocks = plan.schedule.blocks
    block = np.arange(len(blocks)).repeat(blocks["n_features"])
    arrays = (block, plan.noise[block], plan.schedule.neutral)
    return tuple(torch.tensor(array, device=device) for array in arrays)


class TorchBackend:
    """Counts with torch on one device."""

    def __init__(self, plan: Plan, device: Any) -> None:
        self.plan = plan
        self.device = find_device(device)
        #: Where float64 work runs; Apple's GPUs have none.
        self.wide = torch.device("cpu") if self.device.type == "mps" else self.device
        room = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        self.batch_points = max(1, room // len(plan.channels))
        self.batch_cases = max(1, 2 * room // len(plan))

    def features(self, values: Tensor, lengths: np.ndarray) -> Tensor:
        """Return the sorted features of padded cases, as float32."""
        return self.plan.evaluate(torch, values.to(self.wide), lengths, self._features)

    def _features(self, plan: Plan, batch: Batch) -> Tensor:
        device = self.wide if plan.precision == "float64" else self.device
        z = batch.z.to(device)
        inside = None if batch.inside is None else batch.inside.to(device)
        first, stop, row = (torch.tensor(a, device=device) for a in plan.ranges(batch))
        pooled = Pooled(first.int()[row], stop.int()[row])
        counts = z.new_zeros((len(z), len(plan)), dtype=torch.int32)
        totals = counts.new_zeros(counts.shape, dtype=torch.float64, device=self.wide)
        count, means = plan.derive(new_counter, device), plan.derive(_means, self.wide)
        on_wide = Pooled(*(ends.to(self.wide) for ends in pooled))
        for stage, signal in stage_views(torch, plan.schedule, z, inside):
            count(stage, signal, pooled, counts)
            if stage in means:
                means[stage](signal.to(self.wide), on_wide, totals)
        totals += counts.to(self.wide)
        block, noise, neutral = plan.derive(_per_feature, self.wide)
        sizes = (on_wide.stop - on_wide.first)[:, block]
        return pool(torch, totals, sizes, noise, neutral)

    def count(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        spread: Callable[..., Iterable[Any]],
    ) -> None:
        """Send one batch to the device, and write its features to ``out``."""
        dtype = np.float32 if values.dtype == np.float32 else np.float64
        batch = torch.from_numpy(np.array(values, dtype, order="C"))
        torch.from_numpy(out).copy_(self.features(batch, lengths))
