import pytest
from sktime.utils.estimator_checks import check_estimator

from sktime_xrocket import (
    XRocket,
    XRocketClassifier,
    XRocketForecaster,
    XRocketRegressor,
)


@pytest.mark.long
@pytest.mark.parametrize(
    "estimator", [XRocket, XRocketClassifier, XRocketForecaster, XRocketRegressor]
)
def test_all_of_sktimes_checks_pass(estimator):
    results = check_estimator(estimator, verbose=False)
    assert len(results) > 50
    assert {name: r for name, r in results.items() if r != "PASSED"} == {}
