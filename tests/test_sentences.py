"""Sentences and intervals that an engineer would sign."""

import re
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from sktime_xrocket import Explainer, XRocket, XRocketClassifier
from sktime_xrocket.explain.words import band_words, share_words, span_words


def explained(X, y, transformer=None, **options):
    return Explainer(XRocketClassifier(transformer).fit(X, y), X, y, **options)


def test_an_offset_is_a_level_and_a_wave_is_a_shape(rng):
    X, y = rng.normal(size=(80, 2, 200)), np.arange(80) % 2
    wave = np.sin(np.arange(200) + rng.uniform(0, 7, (80, 1, 1)))
    offset, waved = (
        explained(X + y[:, None, None] * [[0], [1]] * added, y)
        .importance("kind")
        .importance
        for added in (1, wave)
    )
    assert offset["shape"] < 0.1
    assert waved["shape"] > 0.5


@pytest.mark.parametrize("step", [0, 1])
def test_a_sentence_tells_the_rare_side_truly(rng, step):
    y = np.arange(80) % 4
    X = 30 - 3 * (y == 0)[:, None, None] + rng.normal(size=(80, 1, 100)) / 2
    X = X.round() if step else X
    found = explained(X, y, XRocket(views="raw"))
    top, sides = found.top_features(40).query("kind == 'level'"), set()
    tests = {"above": np.greater, "below": np.less, "at or below": np.less_equal}
    for _, row in top.iterrows():
        pattern = r"is ([a-z ]+) (\S+) for (\S+)% .* against (\S+)%"
        side, number, *said = re.search(pattern, row.sentence).groups()
        middles = (np.arange(100) + 0.5) / 100
        part = X[:, 0, (row.start <= middles) & (middles < row.stop)]
        shares = 100 * tests[side](part, float(number)).mean(axis=1)
        expected = [
            shares[own].mean() for own in (y == row["class"], y != row["class"])
        ]
        assert list(map(float, said)) == pytest.approx(expected, abs=1)
        assert float(said[1]) <= 50
        sides.add(side)
    assert sides >= {"above", "at or below" if step else "below"}


@pytest.mark.parametrize("hertz", [35, 120, 330])
def test_a_shape_is_told_by_the_band_that_it_hears(rng, hertz):
    X, y = rng.normal(size=(60, 1, 500)), np.arange(60) % 2
    phases = 2 * np.pi * hertz * np.arange(500) / 1000 + rng.uniform(0, 7, (30, 1))
    X[y == 1, 0] += 2 * np.sin(phases)
    transformer = XRocket(views=("raw", "smooth"), levels=False)
    for sentence in (
        explained(X, y, transformer, sampling_rate=1000).top_features(2).sentence
    ):
        low, high = re.search(
            r"responds mostly to (\S+) to (\S+) Hz", sentence
        ).groups()
        assert 0.75 * hertz < float(low) <= hertz <= float(high) < 1.25 * hertz


def test_a_feature_that_works_through_the_padding_is_said_to(rng):
    X, y = rng.normal(size=(60, 1, 100)), np.arange(60) % 2
    padded = XRocket(views="raw", padding="zero", levels=False)
    level, wave = (
        explained(X + y[:, None, None] * added, y, padded).top_features(4).sentence
        for added in (3, 2 * np.sin(2 * np.arange(100)))
    )
    assert level.str.contains("through the zero padding").all()
    assert not wave.str.contains("padding").any()


def test_numbers_are_given_in_units_that_suit_them():
    rates = [None, 12_000, 50, 1, 1 / 60, 1 / 3600, 1 / 86_400]
    assert [span_words(9, rate) for rate in rates] == [
        *("9 points", "0.75 ms", "0.18 s", "9 s", "9 min", "9 h", "9 days")
    ]
    assert [band_words(0.1, 0.125, rate) for rate in rates[:3] + rates[5:6]] == [
        *("cycles of 8 to 10 points", "1.2 to 1.5 kHz", "5 to 6.25 Hz"),
        "cycles of 8 h to 10 h",
    ]
    assert share_words(0.31, 0) == ["31%", "0%"]
    assert share_words(0.004, 0.0001) == ["0.4%", "0.0%"]
    assert share_words(0.312, 0.308) == ["31.2%", "30.8%"]


def people(rng, n_people=8):
    """Each person shows the class in channels 0 and 1 in a mix of their own."""
    groups, y = np.arange(n_people).repeat(16), np.arange(16 * n_people) % 2
    mix = rng.uniform(0.15, 0.85, n_people)[groups]
    sizes = y[:, None] * np.column_stack([mix, 1 - mix, 0 * mix]) * 1.5
    wave = np.sin(np.arange(60) + rng.uniform(0, 7, (len(y), 3, 1)))
    return rng.normal(size=wave.shape) + sizes[..., None] * wave, y, groups


def test_intervals_cover_fitting_on_other_people(rng):
    tables = []
    for _ in range(6):
        X, y, groups = people(rng)
        order = rng.permutation(len(y))
        found = explained(X[order], y[order], XRocket(2000), groups=groups[order])
        tables.append(found.importance().sort_index())
    overlaps = [
        (a.low <= b.high) & (b.low <= a.high) for a, b in combinations(tables, 2)
    ]
    assert np.mean(overlaps) >= 0.9
    assert np.mean([t.low[:2].max() > t.high[2] for t in tables]) > 0.8
    model = XRocketClassifier(XRocket(2000), RidgeClassifier()).fit(X, y)
    fixed = Explainer(model, X, y).importance().sort_index()
    assert (fixed.high - fixed.low)[0] < (tables[-1].high - tables[-1].low)[0] / 2


@pytest.mark.parametrize("n_cases", [1, 2, 3, 5])
def test_intervals_of_a_tiny_background(rng, n_cases):
    X, y, _ = people(rng, 2)
    model = XRocketClassifier(XRocket(500)).fit(X, y)
    table = Explainer(model, X[:n_cases], y[:n_cases]).importance()
    assert (table.low >= 0).all()
    assert ((table.low <= table.importance) & (table.importance <= table.high)).all()
