"""numba follows the views' recipes to the same bits as numpy, at any size."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import VIEWS

from sktime_xrocket import XRocket
from sktime_xrocket.backends.cpu.layout import Signal
from sktime_xrocket.backends.cpu.vector_ir import LANES
from sktime_xrocket.backends.cpu.views import lay_out
from sktime_xrocket.core.views import Views, recipe


@given(
    st.lists(st.integers(1, 70) | st.integers(1, 9000), min_size=1, max_size=9),
    st.lists(
        st.tuples(
            st.sampled_from(VIEWS[1:]), st.integers(1, 40) | st.integers(1, 12000)
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([1, LANES]),
    st.sampled_from(["float32", "float64"]),
)
def test_compiled_views_equal_numpy(lengths, wanted, group, precision):
    lengths = np.sort(lengths)[::-1]
    inside = np.arange(lengths[0]) < lengths[:, None, None]
    z = np.random.default_rng(0).normal(size=(len(lengths), 2, lengths[0])) * inside
    z = z.astype(precision)
    signal, views = Signal(z, lengths, group, len(wanted)), Views(np, z, inside)
    places = np.arange(1, 1 + len(wanted))
    signal.make(lay_out([recipe(*view) for view in wanted]), places)
    for place, view in zip(places, wanted, strict=True):
        made = signal.at(place).reshape(-1, *z.shape[1:])[: len(z)]
        assert_array_equal(made, views.take(*view))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dilation", [1, 2, 63, 1022, 1023, 3001])
def test_wide_views_match_the_oracle(rng, view, dilation):
    z = rng.normal(size=2500)
    made = Views(np, z[None, None], None).take(view, dilation)
    assert_allclose(made[0, 0], naive.view(z, view, dilation), atol=1e-12)


def test_a_row_does_not_depend_on_how_many_views_are_held(rng):
    X = rng.normal(size=(130, 3, 170))
    model = XRocket(views="all").fit(X)
    features = model.transform(X).to_numpy()
    for n_cases in (1, 2, 5, 16, 40):
        assert_array_equal(model.transform(X[:n_cases]), features[:n_cases])


@pytest.mark.parametrize("view", ["smooth", "envelope", "trend"])
def test_values_that_would_overflow_a_moving_sum_are_refused(rng, view):
    X = rng.uniform(0.5, 1, size=(1, 1, 60_000))
    model = XRocket(3000, views=view, standardize=False).fit(X)
    with pytest.raises(ValueError, match="case 0, channel 0"):
        model.transform(X * 5e305)
    X[..., ::2] *= rng.choice([-1, 1], 30_000)
    largest = 2.0 ** np.floor(np.log2(model.plan.limits[0]))
    assert model.transform(X * largest).equals(model.transform(X * 2.0**800))
