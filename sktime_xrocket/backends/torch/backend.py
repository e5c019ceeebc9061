"""The torch back end: the fused kernel on CUDA with Triton, or else the layers."""

import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sktime_xrocket.backends.torch.layers import Layers
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import stage_views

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


def _counter(plan: Plan, device: torch.device) -> Callable[..., None]:
    if device.type == "cuda":
        fused = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        fused = os.environ.get("TRITON_INTERPRET") == "1"
    if fused and find_spec("triton"):
        from sktime_xrocket.backends.torch.triton_kernel import FusedCounter

        return FusedCounter(plan, device)
    return Layers(plan).to(device)


class TorchBackend:
    """Counts with torch on one device."""

    def __init__(self, plan: Plan, device: Any) -> None:
        self.plan = plan
        self.device = find_device(device)
        #: Where float64 work runs; Apple's GPUs have none.
        self.wide = torch.device("cpu") if self.device.type == "mps" else self.device
        room = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        self.batch_points = max(1, room // len(plan.channels))
        self.batch_cases = max(1, 4 * room // len(plan))

    def shares(self, values: Tensor, lengths: Tensor) -> Tensor:
        """Return the sorted features of padded cases, as float32."""
        cases = values.to(self.wide), lengths.to(self.wide)
        return self.plan.evaluate(torch, *cases, self._shares)

    def _shares(
        self, plan: Plan, z: Tensor, inside: Tensor | None, lengths: Tensor
    ) -> Tensor:
        device = self.wide if plan.precision == "float64" else self.device
        if device not in plan.cache:
            plan.cache[device] = _counter(plan, device)
        z, inside = z.to(device), None if inside is None else inside.to(device)
        counts = z.new_zeros((len(z), len(plan)), dtype=torch.int32)
        for stage, signal in stage_views(torch, plan.schedule, z, inside):
            plan.cache[device](stage, signal, inside, counts)
        exact = torch.float32 if z.shape[2] <= 2**24 else torch.float64
        return (counts.to(self.wide).to(exact) / lengths[:, None].to(exact)).float()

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
        torch.from_numpy(out).copy_(self.shares(batch, torch.from_numpy(lengths)))
