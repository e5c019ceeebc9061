"""One BLAS thread for small products.

numpy and scipy each bring a thread pool that spins after a call. Between small
products the pools get in each other's way, and a fit takes four times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits = ExitStack()
_users = 0


@cache
def _libraries(per_thread: bool) -> ThreadpoolController:
    """Return the BLAS libraries whose limit is each thread's own, or the others."""
    blas = ThreadpoolController().select(user_api="blas")
    paths = [
        info["filepath"]
        for info in blas.info()
        if per_thread
        == (info["internal_api"] == "mkl" or info.get("threading_layer") == "openmp")
    ]
    return blas.select(filepath=paths)


def blas_threads() -> int:
    """Return the number of threads that BLAS may use now."""
    libraries = [*_libraries(False).info(), *_libraries(True).info()]
    return int(min((info["num_threads"] for info in libraries), default=1))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS; for the whole process, until the last thread that asked is done."""
    global _users
    with _lock:
        if _users == 0:
            _limits.enter_context(_libraries(False).limit(limits=1))
        _users += 1
    try:
        with _libraries(True).limit(limits=1):
            yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limits.close()
