"""X-ROCKET as a torch module."""

import ast
import io
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd

from sktime_xrocket import engine
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import MAX_FEATURES, Settings, check_count
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.extras import require
from sktime_xrocket.progress import progress

require("torch")

import torch
from torch import Tensor

from sktime_xrocket.backends.torch.backend import TorchBackend


class XRocketEncoder(torch.nn.Module):
    """Turns (cases, channels, time) into X-ROCKET features (cases, features).

    It has nothing to train and passes no gradient: call ``fit`` once, then put it
    before a trainable head. It computes on the device of its input and always in the
    fitted precision, so ``to``, ``half`` and autocast cannot change a feature.

    Parameters
    ----------
    in_channels : int
    max_kernel_span : int or None
        The most time points that a kernel may span; None takes the training length.

    The other parameters are those of ``XRocket``.
    """

    def __init__(
        self,
        in_channels: int,
        max_kernel_span: int | None,
        combination_order: int = 1,
        combination_method: str = "additive",
        feature_cap: int | None = None,
        max_dilations: int = 32,
        thresholds: str = "weighted",
        views: str | Sequence[str] = "auto",
        standardize: bool = True,
        padding: str = "none",
        levels: bool = True,
        missing: str = "raise",
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels, MAX_FEATURES)
        self.in_channels = in_channels
        self.settings = Settings(
            feature_cap,
            max_kernel_span,
            combination_order,
            combination_method,
            max_dilations,
            thresholds,
            views,
            standardize,
            padding,
            levels,
            missing,
        )
        self._plan: Plan | None = None

    @classmethod
    def from_plan(cls, plan: Plan, settings: Settings) -> Self:
        """Return an encoder that is already fitted."""
        encoder = cls(len(plan.channels), **asdict(settings))
        encoder._plan = plan
        return encoder

    @property
    def plan(self) -> Plan:
        """The fitted features as plain arrays."""
        if self._plan is None:
            raise RuntimeError(
                "This XRocketEncoder is not fitted. Call fit(x) on training data, or "
                "load_state_dict."
            )
        return self._plan

    @property
    def feature_map_(self) -> pd.DataFrame:
        """What each column is: one row a feature, indexed by its name."""
        return feature_table(self.plan)

    @property
    def out_features(self) -> int:
        """The number of features, to size the next layer."""
        return len(self.plan)

    def fit(self, x: Tensor, lengths: Any = None) -> Self:
        """Fit the thresholds to training cases, given as to ``forward``."""
        x, sizes = self._checked(x, lengths)
        self._plan = engine.fit(self.settings, _on_host(x, sizes))
        return self

    def forward(self, x: Tensor, lengths: Any = None) -> Tensor:
        """Return float32 features on the device of ``x``.

        Parameters
        ----------
        x : Tensor (cases, in_channels, time)
        lengths : integers (cases,), optional
            Where each case ends. What follows is padding and may hold anything. NaN at
            the end of all of a case's channels is padding too.
        """
        plan = self.plan
        x, sizes = self._checked(x, lengths)
        backend = TorchBackend(plan, x.device)
        limits = torch.tensor(plan.limits[:, None], device=backend.wide)
        times = torch.arange(x.shape[2], device=backend.wide)
        out = x.new_empty((len(x), len(plan)), dtype=torch.float32)
        with progress("transform", len(x), "cases") as advance:
            for batch in Panel(x).batches(backend.batch_points, backend.batch_cases):
                values, ends = x[batch].to(backend.wide), sizes[batch].numpy()
                padding = times >= sizes[batch, None, None].to(backend.wide)
                fine = (values.double().abs() <= limits) | padding | limits.isinf()
                if not fine.all():
                    # The host finds the fault, or else cuts off padding and fills gaps.
                    panel = _on_host(
                        values, sizes[batch], Panel(x).positions(batch).tolist()
                    )
                    clean, ends = engine.conform(plan, panel).padded(slice(None))
                    values = torch.from_numpy(clean)
                out[batch] = backend.features(values, ends)[:, plan.schedule.columns]
                advance(len(values))
        return out

    def _checked(self, x: Any, lengths: Any) -> tuple[Tensor, Tensor]:
        x = torch.as_tensor(x).detach()
        if x.ndim != 3 or x.shape[1] != self.in_channels or x.is_complex():
            raise ValueError(
                f"x must be real, of shape (cases, {self.in_channels} channels, time), "
                f"got {x.dtype} of shape {tuple(x.shape)}."
            )
        if lengths is None:
            return x, torch.full((len(x),), x.shape[2], device="cpu")
        sizes = torch.as_tensor(lengths, device="cpu")
        if (
            sizes.shape != (len(x),)
            or sizes.is_floating_point()
            or ((sizes < 1) | (sizes.long() > x.shape[2])).any()
        ):
            raise ValueError(
                f"lengths must be {len(x)} integers from 1 to {x.shape[2]}, "
                "one for each case."
            )
        return x, sizes.long()

    def get_extra_state(self) -> Tensor:
        """Pack the plan into one byte tensor, which no cast of a checkpoint rounds."""
        buffer = io.BytesIO()
        if self._plan is not None:
            state = self._plan.__getstate__()
            state["channels"] = repr(tuple(map(_literal, state["channels"])))
            state["time_labels"] = repr(state["time_labels"])
            np.savez(buffer, **state)
        return torch.tensor(np.frombuffer(buffer.getvalue(), np.uint8), device="cpu")

    def set_extra_state(self, packed: Tensor) -> None:
        """Take the plan from a ``state_dict``."""
        plan = None
        if len(packed):
            with np.load(io.BytesIO(packed.cpu().numpy().tobytes())) as arrays:
                state = {k: a if a.ndim else a.item() for k, a in arrays.items()}
            plan = Plan.__new__(Plan)
            texts = state.keys() & {"channels", "time_labels"}
            plan.__setstate__(state | {k: ast.literal_eval(state[k]) for k in texts})
            if len(plan.channels) != self.in_channels:
                raise ValueError(
                    f"The state_dict is of an encoder with {len(plan.channels)} "
                    f"channels, but this one has in_channels={self.in_channels}."
                )
        self._plan = plan

    def extra_repr(self) -> str:
        """Describe the module's size."""
        size = "not fitted" if self._plan is None else f"out_features={len(self._plan)}"
        return f"in_channels={self.in_channels}, {size}"


def _on_host(x: Tensor, lengths: Tensor, ids: Any = None) -> Panel:
    x = x.cpu()
    values = (x.float() if x.dtype == torch.bfloat16 else x).numpy()
    if (lengths == x.shape[2]).all():
        return Panel(values, ids=ids)
    return Panel(
        [case[:, :n] for case, n in zip(values, lengths.tolist(), strict=True)], ids=ids
    )


def _literal(label: Any) -> Any:
    """Return a label that can be read back without pickle: itself, or its text."""
    if isinstance(label, tuple):
        return tuple(map(_literal, label))
    return label if type(label) in (str, int, float, bool) else str(label)
