"""A ``map`` on several threads, for loops that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any


@contextmanager
def threads(n_threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a ``map`` with few tasks queued, so memory is bounded and Ctrl-C prompt.

    The pool lives for one call, which keeps forked children safe.
    """
    if n_threads == 1:
        yield map
        return

    def thread_map(
        function: Callable[[Any], Any], items: Iterable[Any]
    ) -> Iterator[Any]:
        queued: deque[Future[Any]] = deque()
        for item in items:
            queued.append(pool.submit(function, item))
            if len(queued) > 4 * n_threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()

    pool = ThreadPoolExecutor(n_threads)
    try:
        yield thread_map
    finally:
        pool.shutdown(cancel_futures=True)
