"""A progress bar for work that turns out to be long."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

DELAY_SECONDS = 2.0

_enabled = True
_showing = False


def show_progress(enabled: bool) -> None:
    """Turn progress bars on or off for this process.

    They are on by default, and appear only in a terminal or notebook, after two
    seconds of work.
    """
    global _enabled
    _enabled = enabled


def _watched() -> bool:
    """Whether a person is likely to see what this thread prints."""
    in_worker = (
        multiprocessing.parent_process() is not None
        or threading.current_thread() is not threading.main_thread()
    )
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return not in_worker and (in_notebook or bool(stream and stream.isatty()))


@contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that reports finished units. Only the outermost use shows."""
    global _showing
    if not _enabled or _showing or not _watched():
        yield lambda units: None
        return
    started, done = time.monotonic(), 0
    bar = None

    # Made late, because even a hidden bar starts a thread and takes a process lock.
    def advance(units: int) -> None:
        nonlocal bar, done
        done += units
        if bar is not None:
            bar.update(units)
        elif time.monotonic() - started >= DELAY_SECONDS:
            style = {"unit": f" {unit}", "unit_scale": True, "leave": False}
            bar = tqdm(desc=label, total=total, initial=done, **style)

    _showing = True
    try:
        yield advance
    finally:
        _showing = False
        if bar is not None:
            bar.close()
