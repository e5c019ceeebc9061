"""Which back end a job runs on."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from numbers import Integral
from typing import Any, Protocol, Self

import joblib
import numpy as np

from sktime_xrocket.backends.cpu import NumbaBackend
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import check_choice
from sktime_xrocket.extras import require

#: Comparisons from which a GPU repays its start: 2 or 3 s of one core's time, or
#: 0.1 s where torch has already started it.
GPU_WORK = 10**11
GPU_WORK_WHEN_READY = 3 * 10**9
#: The cases, and the most points of each, on which a GPU must first match numba.
TRIAL_CASES, TRIAL_POINTS = 4, 2**14

_gpu_failed = False


class Backend(Protocol):
    """Counts activations above thresholds for one plan."""

    #: The most padded time points, and the most cases, to pass to ``count``.
    batch_points: int
    batch_cases: int

    def count(
        self,
        values: np.ndarray,
        lengths: np.ndarray,
        out: np.ndarray,
        thread_map: Callable[..., Iterable[Any]],
    ) -> None:
        """Write the sorted features of padded cases, longest first, to ``out``."""


@dataclass(frozen=True)
class Compute:
    """Checked options for where the work runs. They never change a result.

    ``tentative`` says that "auto" chose torch, so numba takes over if that fails.
    """

    backend: str = "numba"
    device: Any = None
    n_jobs: int | None = 1
    tentative: bool = False

    @classmethod
    def of(cls, model: Any) -> Self:
        """Read the options from a model's attributes of the same names."""
        return cls(model.backend, model.device, model.n_jobs)

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, ("auto", "numba", "torch"))
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, Integral) or self.n_jobs == 0
        ):
            raise ValueError(
                "n_jobs must be a number of threads, or -1 for all cores, "
                f"got {self.n_jobs!r}."
            )
        if self.backend == "numba" and self.device not in (None, "cpu"):
            raise ValueError(
                f"device={self.device!r} needs backend='torch' or 'auto'; "
                "backend='numba' runs on the CPU."
            )

    @property
    def n_threads(self) -> int:
        """The number of threads; negative ``n_jobs`` count back from all cores."""
        n_jobs = self.n_jobs or 1
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)

    def check_available(self) -> None:
        """Raise if the back end or device that was asked for is missing."""
        if self._insists_on_torch():
            require("torch")
            from sktime_xrocket.backends.torch.backend import find_device

            find_device(self.device)

    def _insists_on_torch(self) -> bool:
        return self.backend == "torch" or self.device not in (None, "cpu")

    def decided(self, plan: Plan, panel: Panel) -> Self:
        """Return the options with "numba" or "torch" chosen for a checked panel."""
        if self.tentative:
            return self.on_numba() if _gpu_failed else self
        use_torch = self._insists_on_torch()
        if use_torch:
            try:
                self.check_available()
            except (ModuleNotFoundError, ValueError) as error:
                # Fitting checked these, so the model has moved to another machine.
                message = f"Computing the same features with numba instead. {error}"
                warnings.warn(message, stacklevel=2)
                use_torch = False
        if use_torch:
            return replace(self, backend="torch", n_jobs=1)
        if self.backend == "auto" and self.device is None:
            with self.trying_gpu():
                work = panel.n_points * len(plan) // self.n_threads
                if _gpu_repays(work) and _kernel_agrees(plan, panel):
                    return replace(self, backend="torch", tentative=True)
        return self.on_numba()

    def on_numba(self) -> Self:
        """Return the options for the CPU."""
        return replace(self, backend="numba", device=None, tentative=False)

    @staticmethod
    @contextmanager
    def trying_gpu() -> Iterator[None]:
        """Swallow any failure of work that numba can redo, and try no GPU again."""
        global _gpu_failed
        try:
            yield
        except Exception:
            _gpu_failed = True
            logging.getLogger("sktime_xrocket").warning(
                "The GPU failed, so this process goes on with numba.", exc_info=True
            )

    def build(self, plan: Plan) -> Backend:
        """Return the back end that ``decided`` chose."""
        if self.backend == "numba":
            return NumbaBackend(plan)
        from sktime_xrocket.backends.torch.backend import TorchBackend

        return TorchBackend(plan, self.device)


def _gpu_repays(work: int) -> bool:
    if _gpu_failed or work < GPU_WORK_WHEN_READY:
        return False
    loaded = sys.modules.get("torch")
    ready = loaded is not None and loaded.cuda.is_initialized()
    if (work < GPU_WORK and not ready) or not (
        find_spec("torch") and find_spec("triton")
    ):
        return False
    # A CPU-only build is not worth the seconds and memory that its import takes.
    if loaded is None and version("torch").endswith("+cpu"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def _kernel_agrees(plan: Plan, panel: Panel) -> bool:
    """Return whether the fused kernel would run; raise if it differs from numba."""
    from sktime_xrocket.backends.torch.backend import TorchBackend, is_fused

    gpu = TorchBackend(plan, None)
    if not is_fused(gpu.device):
        return False
    first = range(min(len(panel), TRIAL_CASES))
    cases = [panel.case(i)[:, :TRIAL_POINTS] for i in first]
    expected, found = np.empty((2, len(cases), len(plan)), np.float32)
    cpu = NumbaBackend(plan)
    for case, row in zip(cases, expected, strict=True):
        cpu.count(case[None], np.array([case.shape[1]]), row[None], map)
    gpu.count(*Panel(cases).padded(slice(None)), found, map)
    # A mean may differ in its last bit, by the order of its sum.
    slack = np.spacing(abs(expected)) * (plan.kind[plan.schedule.order] == Kind.MEAN)
    if not (abs(found - expected) <= slack).all():
        raise RuntimeError("The GPU kernel's features differ from numba's.")
    return True
