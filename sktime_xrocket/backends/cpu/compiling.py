"""Compilation on first use, so that importing the package compiles nothing.

A loop's annotations are its compiled signature.
"""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numpy as np
from numba import from_dtype, njit, types

from sktime_xrocket.core.schedule import BLOCK, CELL
from sktime_xrocket.progress import progress

PRECISIONS = ("float32", "float64")

# Contiguous arrays, by type and number of axes. "Reals" are in the plan's precision.
Reals = Annotated[np.ndarray, "real", 1]
Reals2 = Annotated[np.ndarray, "real", 2]
Reals3 = Annotated[np.ndarray, "real", 3]
Singles = Annotated[np.ndarray, "float32", 1]
Singles2 = Annotated[np.ndarray, "float32", 2]
Singles3 = Annotated[np.ndarray, "float32", 3]
Doubles = Annotated[np.ndarray, "float64", 1]
Doubles2 = Annotated[np.ndarray, "float64", 2]
Doubles3 = Annotated[np.ndarray, "float64", 3]
Ints = Annotated[np.ndarray, "int32", 1]
Ints2 = Annotated[np.ndarray, "int32", 2]
Ints3 = Annotated[np.ndarray, "int32", 3]
Longs = Annotated[np.ndarray, "int64", 1]
Longs2 = Annotated[np.ndarray, "int64", 2]
Flags2 = Annotated[np.ndarray, "bool", 2]
Blocks = Annotated[np.ndarray, BLOCK, 1]
Cells = Annotated[np.ndarray, CELL, 1]


def _numba_types(annotated: Any, precision: str) -> list[Any]:
    """Return the types of a function's arguments, or of a named tuple's fields."""
    hints = get_type_hints(annotated, include_extras=True)
    hints.pop("return", None)
    return [_numba_type(hint, precision) for hint in hints.values()]


def _numba_type(hint: Any, precision: str) -> Any:
    if hasattr(hint, "__metadata__"):
        dtype, n_axes = hint.__metadata__
        dtype = np.dtype(precision if dtype == "real" else dtype)
        return types.Array(from_dtype(dtype), n_axes, "C")
    if issubclass(hint, tuple):
        return types.BaseTuple.from_types(_numba_types(hint, precision), hint)
    return from_dtype(np.dtype(hint))


def compiled_sources() -> list[Path]:
    """Return the files whose code or constants a compiled loop may hold."""
    here = Path(__file__).parent
    return sorted([*here.glob("*.py"), *here.parents[1].glob("core/*.py")])


@cache
def compiled(
    function: Callable[..., None],
    precisions: Sequence[str] = PRECISIONS,
    any_order: bool = False,
) -> Callable[..., None]:
    """Compile a loop or load it from the cache, and allow no other signatures.

    By default both precisions are compiled at once, so that no later input waits. With
    ``any_order``, sums may be reordered, which lets them use vectors.
    """
    # numba's cache watches only the function's own file, so the name carries the rest.
    digest = zlib.crc32(b"".join(path.read_bytes() for path in compiled_sources()))
    function.__qualname__ = f"{function.__name__}_{digest:08x}"
    # The functions allocate nothing, so they need no reference counting.
    loop = njit(
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc"} if any_order else False,
        _nrt=False,
        no_cfunc_wrapper=True,
    )(function)
    # numba raises where no cache folder is writable.
    with suppress(RuntimeError):
        loop.enable_caching()
    with progress("compiling", len(precisions), "loops") as advance:
        for precision in precisions:
            loop.compile(types.void(*_numba_types(function, precision)))
            advance(1)
    loop.disable_compile()
    return loop  # type: ignore[no-any-return]
