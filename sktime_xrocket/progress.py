"""A progress bar for work that turns out to be long."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from time import monotonic
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 2.0

_enabled = True
#: When the present job began, and the bar of its outermost step.
_started: float | None = None
_outer: "_Bar | None" = None


def show_progress(enabled: bool) -> None:
    """Turn progress bars on or off for this process.

    They are on by default, and appear only in a terminal or notebook, after two
    seconds of work.

    Parameters
    ----------
    enabled : bool

    Examples
    --------
    >>> from sktime_xrocket import show_progress
    >>> show_progress(True)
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
    seen = in_notebook or bool(stream and stream.isatty())
    return _enabled and seen and not in_worker


class _Bar:
    """Shown late, since even a hidden tqdm starts a thread and takes a lock."""

    def __init__(self, started: float, **options: Any) -> None:
        self.due, self.options, self.done = started + DELAY_SECONDS, options, 0
        self.shown: Any = None

    def advance(self, units: int, note: str = "") -> None:
        self.done += units
        if self.shown is not None:
            self.shown.set_postfix_str(note, refresh=False)
            self.shown.update(units)
        elif monotonic() >= self.due:
            style = {"unit_scale": self.options["total"] > 9999, "leave": False}
            self.shown = tqdm(
                initial=self.done, postfix=note, miniters=0, **style, **self.options
            )

    def close(self) -> None:
        if self.shown is not None:
            self.shown.close()


@contextmanager
def one_job() -> Iterator[None]:
    """Start the delay here, so that several short steps count as one long one."""
    global _started
    if _started is not None or not _watched():
        yield
        return
    _started = monotonic()
    try:
        yield
    finally:
        _started = None


@contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that reports finished units.

    The outermost use has the bar, and those within it show as a note on that.
    """
    global _outer
    if not _watched():
        yield lambda units: None
    elif (outer := _outer) is not None:
        done = 0

        def report(units: int) -> None:
            nonlocal done
            done += units
            outer.advance(0, f"{label} {done / total:.0%}")

        yield report
    else:
        options = {"desc": f"XRocket {label}", "total": total, "unit": f" {unit}"}
        with one_job(), closing(_Bar(_started or 0, **options)) as _outer:
            try:
                yield _outer.advance
            finally:
                _outer = None
