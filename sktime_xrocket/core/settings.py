"""The options that decide which features exist, and their limits."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np

from sktime_xrocket.core.views import VIEWS

MAX_FEATURES = 2_000_000
MAX_LENGTH = 1_000_000_000
MAX_DILATIONS = 1_000
ARTICLE_OPTIONS: dict[str, Any] = {
    "views": "raw",
    "padding": "zero",
    "levels": False,
    "thresholds": "uniform",
    "standardize": False,
}
#: The options that format 1 lacks, with the values that its models behave as.
FORMAT_1_OPTIONS = {"padding": "zero", "levels": False, "missing": "raise"}


def check_choice(name: str, value: object, valid: Sequence[str]) -> None:
    """Refuse anything but one of the valid strings."""
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"{name} must be one of {list(valid)}, got {value!r}.")


def check_count(name: str, value: Any, most: int) -> None:
    """Refuse anything but an integer from 1 to ``most``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or not 1 <= value <= most:
        raise ValueError(
            f"{name} must be an integer from 1 to {most:,}, got {value!r}."
        )


@dataclass(frozen=True)
class Settings:
    """Checked feature options; ``XRocket`` documents them."""

    feature_cap: int | None
    max_kernel_span: int | None
    combination_order: int
    combination_method: str
    max_dilations: int
    thresholds: str
    views: str | Sequence[str]
    standardize: bool
    padding: str
    levels: bool
    missing: str

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(FORMAT_1_OPTIONS | state)

    @classmethod
    def of(cls, model: object) -> Self:
        """Read the options from a model's attributes of the same names."""
        return cls(**{f.name: getattr(model, f.name) for f in fields(cls)})

    def __post_init__(self) -> None:
        if self.feature_cap is not None:
            check_count("feature_cap", self.feature_cap, MAX_FEATURES)
        if self.max_kernel_span is not None:
            check_count("max_kernel_span", self.max_kernel_span, MAX_LENGTH)
        check_count("combination_order", self.combination_order, MAX_FEATURES)
        check_count("max_dilations", self.max_dilations, MAX_DILATIONS)
        methods = ("additive", "multiplicative", "signed")
        check_choice("combination_method", self.combination_method, methods)
        check_choice("thresholds", self.thresholds, ("weighted", "uniform"))
        check_choice("padding", self.padding, ("none", "zero"))
        check_choice("missing", self.missing, ("raise", "fill"))
        for name in ("standardize", "levels"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, got {value!r}.")
        self.view_codes()

    @property
    def auto_views(self) -> bool:
        """Whether the views share one cap, and may be fewer where it is small."""
        return isinstance(self.views, str) and self.views == "auto"

    def view_codes(self) -> list[int]:
        """Return the chosen views as ascending positions in ``VIEWS``."""
        chosen = self.views if isinstance(self.views, list | tuple) else [self.views]
        if self.auto_views or list(chosen) == ["all"]:
            chosen = VIEWS
        if not chosen or any(view not in VIEWS for view in chosen):
            raise ValueError(
                f"views must be 'auto', 'all', one of {list(VIEWS)} or a tuple of "
                f"them, got {self.views!r}."
            )
        return sorted({VIEWS.index(view) for view in chosen})
