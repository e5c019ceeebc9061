"""Streams to catch progress bars with."""

import io
import sys

from sktime_xrocket import progress


class Log(io.StringIO):
    pass


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(monkeypatch, stream, call, delay=0):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    call()
    return stream.getvalue()
