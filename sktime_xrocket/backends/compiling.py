"""Compilation on first use, so that importing the package compiles nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compile_now(
    function: Callable[..., Any], signatures: list[str]
) -> Callable[..., Any]:
    """Compile these signatures or load them from the cache, and allow no others."""
    # The functions allocate nothing, so they need no reference counting.
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(function)
    # numba raises where no cache folder is writable.
    with suppress(RuntimeError):
        compiled.enable_caching()
    for signature in signatures:
        compiled.compile(signature)
    compiled.disable_compile()
    return compiled
