"""NaN as padding, as a gap, and as a channel that a case lacks."""

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier

from sktime_xrocket import Explainer, XRocket, XRocketClassifier


def padded(cases, length=None):
    length = length or max(case.shape[1] for case in cases)
    widths = [[(0, 0), (0, length - case.shape[1])] for case in cases]
    return np.stack(
        list(map(lambda c, w: np.pad(c, w, constant_values=np.nan), cases, widths))
    )


def frames(X):
    return [pd.DataFrame(case.T) for case in X]


@pytest.fixture
def cases(rng):
    return [rng.normal(size=(2, n)).cumsum(axis=1) for n in rng.integers(1, 90, 24)]


@pytest.fixture
def gappy(rng):
    X = rng.normal(size=(20, 3, 60)).cumsum(axis=2)
    X[rng.random(X.shape) < 0.1] = np.nan
    X[:, 0, -1] = 1
    X[0, 1, :20] = X[1, 2, 30:] = X[2, 0, :-1] = np.nan
    return X


@pytest.mark.parametrize("missing", ["raise", "fill"])
@pytest.mark.parametrize(
    "form", [np.array, list, frames, lambda X: pd.concat(frames(X), keys=range(len(X)))]
)
def test_cases_padded_with_nan_are_shorter_cases(cases, form, missing):
    expected = XRocket(2000, missing=missing).fit(cases)
    X = form(padded(cases, 100))
    model = XRocket(2000, missing=missing).fit(X)
    assert model.feature_map_.equals(expected.feature_map_)
    assert_array_equal(model.transform(X), expected.transform(cases))


@pytest.mark.parametrize(
    ("where", "place"),
    [
        (np.s_[3, 1, 50:], "case 3, channel 1, time point 50"),
        (np.s_[3, :, :2], "case 3, channel 0, time point 0"),
        (np.s_[3, :, 20], "case 3, channel 0, time point 20"),
        (np.s_[3], "case 3, channel 0, time point 0"),
    ],
)
def test_other_gaps_are_refused_with_a_way_out_that_works(rng, where, place):
    X = rng.normal(size=(5, 2, 60))
    model = XRocket(500).fit(X)
    X[where] = X[1, :, 40:] = np.nan
    for call in (model.transform, XRocket(500).fit):
        with pytest.raises(ValueError, match=f'{place}.*missing="fill"'):
            call(X)
    assert np.isfinite(XRocket(500, missing="fill").fit_transform(X).to_numpy()).all()


@pytest.mark.parametrize("form", [np.array, list])
def test_filling_is_interpolation_within_a_case(gappy, form):
    before, clean = gappy.copy(), np.stack(list(map(naive.cleaned, gappy)))
    model, expected = (
        XRocket(3000, missing="fill").fit(form(gappy)),
        XRocket(3000).fit(clean),
    )
    assert model.feature_map_.equals(expected.feature_map_)
    assert model.transform(form(gappy)).equals(expected.transform(clean))
    assert_array_equal(gappy, before)


def test_filling_still_refuses_infinity(gappy):
    model = XRocket(500, missing="fill").fit(gappy)
    gappy[4, 1, 6:9] = np.nan, np.inf, np.nan
    for call in (model.transform, model.fit):
        with pytest.raises(
            ValueError, match=r"infinite.*case 4, channel 1, time point 7"
        ):
            call(gappy)


def test_a_missing_channel_gives_neutral_features_and_leaves_the_others(rng):
    X = rng.normal(size=(20, 3, 60))
    model = XRocket(6000, combination_order=2, missing="fill").fit(X)
    table, whole = model.feature_map_, model.transform(X).to_numpy()
    assert_allclose(table.neutral, whole.mean(axis=0), atol=1e-6)
    X[4, 1] = np.nan
    reads_it = table.channels.map(lambda channels: 1 in channels).to_numpy()
    whole = whole.copy()
    whole[4, reads_it] = table.neutral[reads_it]
    assert_array_equal(model.transform(X), whole)


@pytest.mark.parametrize("n_lacking", [7, 20])
def test_cases_that_lack_a_channel_add_nothing_to_its_fit(rng, n_lacking):
    X = rng.normal(5, 2, size=(20, 2, 40))
    X[:n_lacking, 1] = np.nan
    model = XRocket(1500, missing="fill").fit(X)
    naive.assert_true_names(model, X, model.transform(X))
    if n_lacking < len(X):
        others = XRocket(1500).fit(X[n_lacking:])
        assert_allclose(model.channel_scale_[1], others.channel_scale_[1])
        own, expected = (
            m.feature_map_[m.feature_map_.channels == (1,)] for m in (model, others)
        )
        assert_allclose(own.threshold, expected.threshold, atol=1e-4)
        assert_allclose(own.neutral, expected.neutral, atol=0.01)


def test_a_model_with_gaps_predicts_and_explains(rng, gappy):
    y = np.arange(len(gappy)) % 2
    gappy[y == 1, 0] += 5 * np.sin(np.arange(60))
    gappy[5, 2] = gappy[6, :, 45:] = np.nan
    model = XRocketClassifier(XRocket(3000, missing="fill")).fit(gappy, y)
    assert model.score(gappy, y) == 1
    explainer = Explainer(model, gappy, y)
    explained = explainer.explain(gappy, 1)
    totals = [values.sum() for values in explained.values] + explained.base_values
    assert_allclose(totals, model.decision_function(gappy), atol=1e-9)
    assert explained.values[6].shape == (3, 45)
    assert np.ptp(explained.values[5][2]) < 0.01 * np.ptp(explained.values[5][0])
    assert np.isfinite(explainer.faithfulness(gappy[4:7]).to_numpy()).all()


@pytest.mark.filterwarnings("error:.*missing values")
def test_pipelines_know_that_gaps_are_taken(gappy):
    y, transformer = np.arange(len(gappy)) % 2, XRocket(900, missing="fill")
    assert len((transformer * RidgeClassifier()).fit(gappy, y).predict(gappy)) == len(y)
    assert XRocketClassifier(transformer).get_tag("capability:missing_values")
    assert not XRocketClassifier().get_tag("capability:missing_values")


def test_the_encoder_reads_nan_as_the_transformer_does(gappy):
    torch = pytest.importorskip("torch")
    from sktime_xrocket.nn import XRocketEncoder

    gappy[5, 2] = gappy[6, :, 45:] = np.nan
    x = torch.tensor(gappy)
    encoder = XRocketEncoder(3, None, feature_cap=2000, missing="fill").fit(x)
    assert_array_equal(encoder(x), XRocket(2000, missing="fill").fit_transform(gappy))


def test_aeon_reads_nan_as_sktime_does(gappy):
    aeon = pytest.importorskip("sktime_xrocket.aeon")
    gappy[5, 2] = gappy[6, :, 45:] = np.nan
    ours, theirs = (kind(2000, missing="fill") for kind in (XRocket, aeon.XRocket))
    assert_array_equal(theirs.fit(gappy).transform(gappy), ours.fit_transform(gappy))
