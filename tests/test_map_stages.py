"""Each stage of a time map earns its place: the maps are worse without it."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sktime.datasets import load_basic_motions, load_gunpoint, load_osuleaf

from sktime_xrocket import Explainer, XRocketClassifier
from sktime_xrocket.backends import cpu
from sktime_xrocket.explain import attribution


def deletion_gain(load):
    X, y = load("train", return_type="numpy3D")
    model, some = (
        XRocketClassifier().fit(X, y),
        load("test", return_type="numpy3D")[0][::2][:20],
    )

    def measure():
        lost = Explainer(model, X, y).faithfulness(some).loc[0.2]
        return lost.explanation - lost.random

    return measure


def planted_precision():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X, truth = rng.normal(size=(100, 1, 200)), np.zeros((100, 200), bool)
    for case in np.flatnonzero(y):
        where = rng.integers(180) + np.arange(20)
        X[case, 0, where] += 2.5 * np.sin(2 * np.pi * np.arange(20) / 5)
        truth[case, where] = True
    model = XRocketClassifier().fit(X[:80], y[:80])

    def measure():
        maps = Explainer(model, X[:80], y[:80]).explain(X[81::2], 1).values[:, 0]
        return np.mean(list(map(average_precision_score, truth[81::2], maps)))

    return measure


def without_profile(self, batch, share, add=attribution.Attributor._add_to_profiles):
    add(self, batch, share)
    self.term_profile[:] = 0


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "task"),
    [
        (cpu.Pushes, "add_to", lambda *_: None, load_osuleaf),
        (attribution, "LEAST_SHARPNESS", 0, load_basic_motions),
        (attribution, "_sharpness", lambda *_: 0, load_osuleaf),
        (attribution, "SMOOTHING", 1, None),
        (
            attribution,
            "_distance",
            lambda z, plan: np.ones(z.shape),
            load_basic_motions,
        ),
        (attribution.Attributor, "_add_to_profiles", without_profile, load_gunpoint),
    ],
    ids=["pushes", "least sharpness", "sharpness", "smoothing", "distance", "profile"],
)
def test_the_maps_are_worse_without_a_stage(monkeypatch, owner, name, stand_in, task):
    measure = planted_precision() if task is None else deletion_gain(task)
    with_it = measure()
    monkeypatch.setattr(owner, name, stand_in)
    assert measure() < 0.96 * with_it
