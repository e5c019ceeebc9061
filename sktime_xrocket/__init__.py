"""X-ROCKET: time series features that each have a meaning."""

from typing import TYPE_CHECKING, Any

from sktime_xrocket.estimators.supervised import XRocketClassifier, XRocketRegressor
from sktime_xrocket.estimators.transformer import XRocket
from sktime_xrocket.estimators.windows import windows
from sktime_xrocket.explain.explainer import Explainer
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.progress import show_progress
from sktime_xrocket.scan.events import events

if TYPE_CHECKING:
    from sktime_xrocket.estimators.forecaster import XRocketForecaster

__version__ = "0.3.0"

__all__ = [
    "Explainer",
    "Explanation",
    "XRocket",
    "XRocketClassifier",
    "XRocketForecaster",
    "XRocketRegressor",
    "__version__",
    "events",
    "show_progress",
    "windows",
]


def __getattr__(name: str) -> Any:
    # Imported late: sktime's forecasters import torch, which doubles the start-up.
    if name != "XRocketForecaster":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sktime_xrocket.estimators.forecaster import XRocketForecaster

    return XRocketForecaster
