"""Compilation on first use, so that importing the package compiles nothing."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

from sktime_xrocket.progress import progress


def compile_now(
    function: Callable[..., Any], signatures: list[str]
) -> Callable[..., Any]:
    """Compile these signatures or load them from the cache, and allow no others."""
    # numba's cache watches only the function's own file, so the name carries the rest.
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.parents[1].glob("core/*.py")])
    digest = zlib.crc32(b"".join(path.read_bytes() for path in sources))
    function.__qualname__ = f"{function.__name__}_{digest:08x}"
    # The functions allocate nothing, so they need no reference counting.
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(function)
    # numba raises where no cache folder is writable.
    with suppress(RuntimeError):
        compiled.enable_caching()
    with progress("compiling", len(signatures), "loops") as advance:
        for signature in signatures:
            compiled.compile(signature)
            advance(1)
    compiled.disable_compile()
    return compiled


def in_both_precisions(
    function: Callable[..., None], arguments: str
) -> Callable[..., None]:
    """Compile with ``{0}`` as float32 and float64, so that no later input waits."""
    signatures = [f"void({arguments.format(real)})" for real in ("f4", "f8")]
    return compile_now(function, signatures)
