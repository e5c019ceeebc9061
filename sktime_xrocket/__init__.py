"""X-ROCKET: time series features that each have a meaning."""

from sktime_xrocket.estimators.supervised import XRocketClassifier, XRocketRegressor
from sktime_xrocket.estimators.transformer import XRocket
from sktime_xrocket.estimators.windows import windows
from sktime_xrocket.explain.explainer import Explainer
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.progress import show_progress

__all__ = [
    "Explainer",
    "Explanation",
    "XRocket",
    "XRocketClassifier",
    "XRocketRegressor",
    "show_progress",
    "windows",
]
