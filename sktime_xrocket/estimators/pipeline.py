"""What ``XRocket() * scikit-learn transformer`` builds."""

from typing import Any

from sktime.transformations.adapt import TabularToSeriesAdaptor
from sktime.transformations.compose import TransformerPipeline
from sktime.utils.sklearn import is_sklearn_transformer


class FeaturePipeline(TransformerPipeline):
    """A pipeline whose scikit-learn steps take a table of cases with any ids."""

    def __mul__(self, other: Any) -> Any:
        """Append a step."""
        if not is_sklearn_transformer(other) or hasattr(other, "predict"):
            return super().__mul__(other)
        # The adaptor would check the table as a time series, and refuse unsorted ids.
        step = TabularToSeriesAdaptor(other).set_config(input_conversion="off")
        return FeaturePipeline(super().__mul__(step).steps)
