"""Every accepted input type, unpacked to a ``Panel``.

sktime's own checks and conversions take longer than the transform, and some lose ids or
scramble rows, so the estimators turn them off and call ``to_panel`` instead.
"""

from sktime_xrocket.estimators.inputs.doubts import check_axes
from sktime_xrocket.estimators.inputs.layouts import to_panel
from sktime_xrocket.estimators.inputs.values import numbers

__all__ = ["check_axes", "numbers", "to_panel"]
