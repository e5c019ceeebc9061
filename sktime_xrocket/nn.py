"""X-ROCKET as torch modules."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import pandas as pd

from sktime_xrocket import engine
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import MAX_FEATURES, Settings, check_count
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.extras import require

require("torch")

import torch
from torch import Tensor

from sktime_xrocket.deploy import tensors
from sktime_xrocket.deploy.model import XRocketModel

__all__ = ["XRocketEncoder", "XRocketModel"]


class XRocketEncoder(torch.nn.Module):
    """Turns (cases, channels, time) into X-ROCKET features (cases, features).

    It has nothing to train and passes no gradient: call ``fit`` once, then put it
    before a scaling layer and a trainable head. It computes on the device of its input,
    with numba on the CPU, and always in the fitted precision, so ``to``, ``half`` and
    autocast cannot change a feature. Under ``torch.compile``, ``torch.export`` and
    ``torch.jit.trace`` it is one operator, which takes any number of cases.

    Parameters
    ----------
    in_channels : int
    max_kernel_span : int or None
        The most time points that a kernel may span; None takes the training length.
    combination_order, combination_method, feature_cap, max_dilations : see ``XRocket``
    thresholds, views, standardize, padding, levels, missing : see ``XRocket``

    See Also
    --------
    sktime_xrocket.XRocket.to_torch : A fitted encoder from a fitted transformer.

    References
    ----------
    .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
       describes the method.
    .. [2] A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: A very fast (almost)
       deterministic transform for time series classification", KDD 2021.

    Examples
    --------
    >>> import torch
    >>> from sktime_xrocket.nn import XRocketEncoder
    >>> x = torch.randn(8, 3, 100)
    >>> encoder = XRocketEncoder(3, 100).fit(x)
    >>> encoder(x).shape == (8, encoder.out_features)
    True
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
        self._take(None)

    def _take(self, plan: Plan | None) -> None:
        # Both are kept ready, since a compiler cannot follow the plan's own code.
        self._plan, self._width = plan, 0 if plan is None else len(plan)
        self._packed = None if plan is None else plan.derive(tensors.Packed.of)
        if not hasattr(self, "_like"):
            # It only follows the module's casts.
            like = torch.empty(0, dtype=torch.float32, device="cpu")
            self.register_buffer("_like", like, persistent=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._take(self._plan)

    @classmethod
    def from_plan(cls, plan: Plan, settings: Settings) -> Self:
        """Return an encoder that is already fitted."""
        encoder = cls(len(plan.channels), **asdict(settings))
        encoder._take(plan)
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
        """Fit the thresholds to training cases.

        Parameters
        ----------
        x, lengths : as for ``forward``

        Returns
        -------
        self
        """
        panel = tensors.on_host(*tensors.checked(x, lengths, self.in_channels))
        self._take(engine.fit(self.settings, panel))
        return self

    def forward(self, x: Tensor, lengths: Any = None) -> Tensor:
        """Return the features, on the device of ``x``.

        Parameters
        ----------
        x : Tensor (n_cases, in_channels, n_timepoints)
        lengths : integers (n_cases,), optional
            Where each case ends. What follows is padding and may hold anything. NaN at
            the end of all of a case's channels is padding too.

        Returns
        -------
        Tensor (n_cases, out_features)
            It is float32, or holds the same values as float64 after ``double()``.
        """
        traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if traced and self._packed is not None:
            sizes = None if lengths is None else torch.as_tensor(lengths)
            found = tensors.features_op(x.detach(), sizes, *self._packed, self._width)
        else:
            found = tensors.features(self.plan, x, lengths)
        return found.double() if self._like.dtype == torch.float64 else found

    def get_extra_state(self) -> Tensor:
        """Return the plan as one byte tensor, which no cast of a checkpoint rounds."""
        if self._packed is None:
            return torch.empty(0, dtype=torch.uint8, device="cpu")
        return self._packed.data.clone()

    def set_extra_state(self, packed: Tensor) -> None:
        """Take the plan from a ``state_dict``."""
        plan = tensors.unpack(packed) if len(packed) else None
        if plan is not None and len(plan.channels) != self.in_channels:
            raise ValueError(
                f"The state_dict is of an encoder with {len(plan.channels)} "
                f"channels, but this one has in_channels={self.in_channels}."
            )
        self._take(plan)

    def extra_repr(self) -> str:
        """Describe the module's size."""
        size = "not fitted" if self._plan is None else f"out_features={len(self._plan)}"
        return f"in_channels={self.in_channels}, {size}"
