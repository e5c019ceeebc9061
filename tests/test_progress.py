import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from terminal import Log, Terminal, printed

from sktime_xrocket import (
    Explainer,
    XRocket,
    XRocketClassifier,
    progress,
    show_progress,
)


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
    assert not printed(monkeypatch, Log(), work)
    with ThreadPoolExecutor(1) as pool:
        assert not printed(monkeypatch, Terminal(), lambda: pool.submit(work).result())


def test_it_can_be_turned_off(monkeypatch, work):
    monkeypatch.setattr(progress, "_enabled", True)
    show_progress(False)
    assert not printed(monkeypatch, Terminal(), work)


def test_inner_steps_show_on_the_outer_bar(monkeypatch, rng):
    X = rng.normal(size=(4, 1, 50))
    found = Explainer(XRocketClassifier(XRocket(500)).fit(X, [0, 1, 0, 1]), X)
    text = printed(monkeypatch, Terminal(), lambda: found.explain(X[:1]))
    assert "0/1" in text.split("XRocket explain")[1]
    assert "transform 100%" in text or "checks 100%" in text
    assert "XRocket terms" not in text


def test_short_steps_of_one_job_share_the_delay(monkeypatch):
    def steps():
        for _ in range(4):
            with progress.progress("step", 1, "units") as advance:
                advance(1)

    monkeypatch.setattr(progress, "monotonic", itertools.count().__next__)
    assert not printed(monkeypatch, Terminal(), steps, delay=3)
    assert printed(monkeypatch, Terminal(), progress.one_job()(steps), delay=3)


def test_a_bar_shows_again_after_an_interruption(monkeypatch, work):
    def interrupted():
        with pytest.raises(KeyboardInterrupt), progress.progress("stopped", 1, "units"):
            raise KeyboardInterrupt
        work()

    assert "XRocket fit" in printed(monkeypatch, Terminal(), interrupted)
