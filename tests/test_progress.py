import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sktime_xrocket import XRocket, XRocketClassifier, progress, show_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(monkeypatch, stream, call, delay=0):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    call()
    return stream.getvalue()


@pytest.fixture
def work(rng):
    X = rng.normal(size=(200, 1, 30))
    return lambda: XRocketClassifier(XRocket(84)).fit(X, np.arange(200) % 2)


def test_long_work_shows_in_a_terminal(monkeypatch, work):
    assert "XRocket fit" in printed(monkeypatch, Terminal(), work)
    assert not printed(monkeypatch, Terminal(), work, delay=1000)


def test_one_long_series_shows_progress(monkeypatch):
    model = XRocket(84).fit(np.arange(30))
    assert "XRocket transform" in printed(
        monkeypatch, Terminal(), lambda: model.transform(np.zeros(10**5))
    )


def test_logs_and_workers_are_silent(monkeypatch, work):
    assert not printed(monkeypatch, io.StringIO(), work)
    with ThreadPoolExecutor(1) as pool:
        assert not printed(monkeypatch, Terminal(), lambda: pool.submit(work).result())


def test_it_can_be_turned_off(monkeypatch, work):
    monkeypatch.setattr(progress, "_enabled", True)
    show_progress(False)
    assert not printed(monkeypatch, Terminal(), work)
