"""The torch back end: the fused kernel on CUDA with Triton, or else the layers."""

import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sktime_xrocket.backends.torch.counter import Counter, wide_device
from sktime_xrocket.backends.torch.layers import Pooled
from sktime_xrocket.core.batch import Batch
from sktime_xrocket.core.plan import Plan

#: The most input values, and the most feature values, in one batch.
CPU_BATCH = 2**19
GPU_BATCH = 2**25
#: For copying, a batch is cut into so many pieces, each of at least so many features.
GPU_PIECES, GPU_PIECE = 4, 2**23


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


class TorchBackend:
    """Counts with torch on one device."""

    def __init__(self, plan: Plan, device: Any) -> None:
        self.plan = plan
        self.device = find_device(device)
        self.wide = wide_device(self.device)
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
        ranges = plan.ranges(batch)
        rows = ranges.row if len(ranges.first) > 1 else slice(None)
        ends = (own[rows].astype(np.int32) for own in (ranges.first, ranges.stop))
        first, stop = (torch.tensor(own, device=device) for own in ends)
        pooled = Pooled(first, stop, whole=inside is None and batch.absent is None)
        return plan.derive(Counter, device, is_fused(device))(z, inside, pooled)

    def count(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        thread_map: Callable[..., Iterable[Any]],
    ) -> None:
        """Send one batch to the device, and write its features to ``out``."""
        if self.device.type != "cuda":
            torch.from_numpy(out).copy_(self.features(_tensor(values), lengths))
            return
        size = max(-(-len(values) // GPU_PIECES), GPU_PIECE // out.shape[1], 1)
        pieces = [slice(i, i + size) for i in range(0, len(values), size)]
        with torch.cuda.device(self.device):
            self._count_while_copying(values, lengths, out, pieces)

    def _count_while_copying(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        pieces: list[slice],
    ) -> None:
        """Count each piece while the next one arrives and the last one leaves."""
        counting, copying = torch.cuda.current_stream(), torch.cuda.Stream()

        def move(tensor: Tensor, device: Any) -> _Transfer:
            # The host's side is pinned: by the caller going up, and by torch coming
            # down.
            with torch.cuda.stream(copying):
                return _Transfer(
                    tensor.to(device, non_blocking=True), copying.record_event()
                )

        def store(cases: slice, leaving: _Transfer) -> None:
            leaving.done.synchronize()
            torch.from_numpy(out[cases]).copy_(leaving.tensor)

        uploads = (
            move(_tensor(values[own]).pin_memory(), self.device) for own in pieces
        )
        last = None
        for cases, (arriving, _) in zip(
            pieces, pairwise(chain(uploads, [None])), strict=True
        ):
            assert arriving is not None
            counting.wait_event(arriving.done)
            # Without these records, one stream could reuse memory that the other reads.
            arriving.tensor.record_stream(counting)
            found = self.features(arriving.tensor, lengths[cases])
            found.record_stream(copying)
            copying.wait_stream(counting)
            leaving = move(found, "cpu")
            if last is not None:
                store(*last)
            last = cases, leaving
        assert last is not None
        store(*last)


class _Transfer(NamedTuple):
    """A copy's result, which may be read once the event is done."""

    tensor: Tensor
    done: Any


def _tensor(values: np.ndarray) -> Tensor:
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return torch.from_numpy(np.array(values, dtype, order="C"))
