"""A tensor's features, and the operator that stands for them in a traced graph."""

import ast
import hashlib
import io
from collections import deque
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.backends.torch.backend import TorchBackend
from sktime_xrocket.containers import native
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.progress import progress

#: The comparisons that repay one more thread.
THREAD_WORK = 2**26

_plans: WeakValueDictionary[str, Plan] = WeakValueDictionary()
#: A program that was loaded from a file has no module to keep its plan alive.
_unpacked: deque[Plan] = deque(maxlen=8)


class Packed(NamedTuple):
    """A plan as one byte tensor, which no cast of a checkpoint rounds, and its hash."""

    data: Tensor
    key: str

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """Pack a plan, without pickle."""
        state, buffer = plan.__getstate__(), io.BytesIO()
        state["channels"] = repr(tuple(map(_literal, state["channels"])))
        state["time_labels"] = repr(state["time_labels"])
        np.savez(buffer, **state)
        data = torch.tensor(np.frombuffer(buffer.getvalue(), np.uint8), device="cpu")
        return cls(data, hashlib.sha256(buffer.getvalue()).hexdigest())


def unpack(data: Tensor) -> Plan:
    """Return the plan of a byte tensor, which may have been cast to any float."""
    with np.load(io.BytesIO(data.cpu().to(torch.uint8).numpy().tobytes())) as arrays:
        state = {k: a if a.ndim else a.item() for k, a in arrays.items()}
    plan, texts = Plan.__new__(Plan), state.keys() & {"channels", "time_labels"}
    plan.__setstate__(state | {k: ast.literal_eval(state[k]) for k in texts})
    return plan


def _literal(label: Any) -> Any:
    """Return a label that can be read back without pickle: itself, or its text."""
    if isinstance(label, tuple):
        return tuple(map(_literal, label))
    return label if type(label) in (str, int, float, bool) else str(label)


def checked(x: Any, lengths: Any, n_channels: int) -> tuple[Tensor, np.ndarray]:
    """Return cases and their lengths, or refuse them."""
    x = torch.as_tensor(x, device=x.device if isinstance(x, Tensor) else "cpu").detach()
    if x.ndim != 3 or x.shape[1] != n_channels or x.is_complex():
        raise ValueError(
            f"x must be real, of shape (cases, {n_channels} channels, time), "
            f"got {x.dtype} of shape {tuple(x.shape)}."
        )
    if lengths is None:
        return x, np.full(len(x), x.shape[2])
    sizes = torch.as_tensor(lengths, device="cpu").numpy()
    if (
        sizes.shape != (len(x),)
        or sizes.dtype.kind == "f"
        or ((sizes < 1) | (sizes.astype(np.int64) > x.shape[2])).any()
    ):
        raise ValueError(
            f"lengths must be {len(x)} integers from 1 to {x.shape[2]}, "
            "one for each case."
        )
    return x, sizes.astype(np.int64)


def on_host(x: Tensor, lengths: np.ndarray, ids: Any = None) -> Panel:
    """Return checked cases as a panel."""
    values = native(x)
    if (lengths == x.shape[2]).all():
        return Panel(values, ids=ids)
    return Panel(
        [case[:, :n] for case, n in zip(values, lengths.tolist(), strict=True)], ids=ids
    )


def features(plan: Plan, x: Any, lengths: Any) -> Tensor:
    """Return float32 features on the device of ``x``. The CPU's come from numba."""
    x, sizes = checked(x, lengths, len(plan.channels))
    if len(x) == 0:
        return x.new_empty((0, len(plan)), dtype=torch.float32)
    if not x.is_cpu:
        return on_device(plan, x, sizes)
    n_threads = min(torch.get_num_threads(), 1 + sizes.sum() * len(plan) // THREAD_WORK)
    compute = Compute(n_jobs=int(n_threads))
    return torch.from_numpy(engine.transform(plan, on_host(x, sizes), compute))


def on_device(plan: Plan, x: Tensor, sizes: np.ndarray) -> Tensor:
    """Return features from the torch back end, without a copy of ``x`` on the host."""
    backend = TorchBackend(plan, x.device)
    limits = torch.tensor(plan.limits[:, None], device=backend.wide)
    times = torch.arange(x.shape[2], device=backend.wide)
    out = x.new_empty((len(x), len(plan)), dtype=torch.float32)
    with progress("transform", len(x), "cases") as advance:
        for batch in Panel(x).batches(backend.batch_points, backend.batch_cases):
            values, ends = x[batch].to(backend.wide), sizes[batch]
            padding = times >= torch.tensor(ends[:, None, None], device=backend.wide)
            fine = (values.double().abs() <= limits) | padding | limits.isinf()
            if not fine.all():
                # The host finds the fault, or else cuts off padding and fills gaps.
                panel = on_host(values, ends, Panel(x).positions(batch).tolist())
                clean, ends = engine.conform(plan, panel).padded(slice(None))
                values = torch.from_numpy(clean)
            out[batch] = plan.schedule.unsorted(backend.features(values, ends), axis=1)
            advance(len(values))
    return out


@torch.library.custom_op("xrocket::features", mutates_args=())
def features_op(
    x: Tensor, lengths: Tensor | None, data: Tensor, key: str, n_features: int
) -> Tensor:
    """Compute features as one opaque step, which no compiler may reorder or unroll."""
    if (plan := _plans.get(key)) is None:
        _unpacked.append(plan := _plans.setdefault(key, unpack(data)))
    return features(plan, x, lengths)


@features_op.register_fake
def _shape(x: Tensor, lengths: Any, data: Tensor, key: str, n_features: int) -> Tensor:
    return x.new_empty((x.shape[0], n_features), dtype=torch.float32)
