"""The sktime transformer."""

from typing import Any, ClassVar, Self

import pandas as pd
from sktime.transformations.base import BaseTransformer
from sktime.utils.sklearn import is_sklearn_transformer

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import check_choice
from sktime_xrocket.core.table import as_table
from sktime_xrocket.estimators.compat import ScikitLearnMixin
from sktime_xrocket.estimators.features import FeatureMethods
from sktime_xrocket.estimators.inputs import to_panel


class XRocket(FeatureMethods, ScikitLearnMixin, BaseTransformer):
    """X-ROCKET: MiniRocket's features, each with a name that says what it is.

    A *shape* is the share of time points at which one kernel, at one dilation, on one
    view of some channels, is above one threshold. A *level* is that share for the view
    itself, and a *mean* is the view's mean, over a case or a part of it. There is no
    randomness.

    Parameters
    ----------
    feature_cap : int, optional
        The most features to make. By default 10,000, or 5,000 for each of several
        named views, raised as far as 100,000 where many channels need it.
    max_kernel_span : int, optional
        The most time points that a kernel may span. By default the training length.
    combination_order : int, default=1
        Every combination of up to this many channels gets shapes.
    combination_method : {"additive", "multiplicative", "signed"}, default="additive"
        Whether the activations of combined channels are added, multiplied, or added
        with every choice of signs.
    max_dilations : int, default=32
        The most dilations for each view.
    thresholds : {"weighted", "uniform"}, default="weighted"
        "weighted" gives small dilations more thresholds, and each kernel its own
        quantiles. "uniform" gives every kernel and dilation the same quantiles.
    views : str or tuple of str, default="auto"
        "raw", "slope", "smooth", "envelope", "trend", several of them, or "all". With
        "auto" the five share one cap, or fewer do if it is small.
    standardize : bool, default=True
        Whether to scale each channel by its training mean and standard deviation.
    backend : {"auto", "numba", "torch"}, default="auto"
        "auto" uses a GPU for a large job if the fused kernel works there, and otherwise
        numba.
    device : str, optional
        A torch device, such as "cuda:1".
    n_jobs : int, default=1
        Threads for the numba back end; -1 means all cores.
    padding : {"none", "zero"}, default="none"
        With "none", a kernel is applied only where it lies inside a case. With "zero"
        it overhangs the ends, where it responds to the signal's level.
    levels : bool, default=True
        Whether to make levels and means as well as shapes.
    missing : {"raise", "fill"}, default="raise"
        With "fill", gaps are interpolated within each case, and a channel that is
        missing throughout gives neutral features. Either way, NaN at the end of all of
        a case's channels makes it a shorter case.

    Attributes
    ----------
    feature_map_ : DataFrame
        One row for each column: view, kernel, pattern, dilation, span, channels,
        method, quantile, threshold, kind, signs, padding, start, stop and neutral.
    channel_names_ : list
    channel_center_, channel_scale_ : ndarray (n_channels,)

    See Also
    --------
    XRocket.article : The encoder of the X-ROCKET article.
    XRocketClassifier, XRocketRegressor : These features with a head.

    Notes
    -----
    ``X`` is an array or tensor (n_cases, n_channels, n_timepoints), a list of data
    frames (n_timepoints, n_channels) or of arrays (n_channels, n_timepoints), a nested
    data frame, or a data frame whose last index level is time. Cases may differ in
    length. A flat table is one case (n_timepoints, n_channels). ``transform`` returns a
    float32 data frame with a row for each case, and the names of ``feature_map_`` as
    columns.

    References
    ----------
    .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
       describes the method.
    .. [2] A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: A very fast (almost)
       deterministic transform for time series classification", KDD 2021.

    Examples
    --------
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import XRocket
    >>> X, _ = load_basic_motions(split="train")
    >>> features = XRocket().fit_transform(X)
    >>> features.shape
    (40, 9990)
    >>> features.columns[0]
    'dim_0|raw|d1|k0|q0.618'
    """

    _tags: ClassVar = {
        "authors": "sktime-xrocket developers",
        "maintainers": "sktime-xrocket developers",
        "scitype:transform-input": "Series",
        "scitype:transform-output": "Primitives",
        "scitype:instancewise": False,
        "X_inner_mtype": [
            "df-list",
            "numpy3D",
            "nested_univ",
            "pd-multiindex",
            "pd_multiindex_hier",
        ],
        "fit_is_empty": False,
        "capability:multivariate": True,
        "capability:unequal_length": True,
        "capability:unequal_length:removes": True,
        "capability:categorical_in_X": False,
        "property:randomness": "deterministic",
    }

    def get_config(self) -> dict[str, Any]:
        """Return sktime's settings. Its conversions stay off: XRocket has its own."""
        return {**super().get_config(), "input_conversion": "off"}

    def _to_panel(self, X: Any, plan: Plan | None = None) -> Panel:
        return to_panel(X, plan=plan)

    def _require_fit(self) -> None:
        self.check_is_fitted()

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._fit_plan(X, y)
        return self

    def _transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        panel = self._to_panel(X, self._plan)
        return as_table(self._plan, self._features(panel), panel.ids)

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit to X and return its features, unpacking it only once.

        Parameters
        ----------
        X : panel, as described for the class
        y : ignored

        Returns
        -------
        DataFrame (n_cases, n_features)
        """
        return super().fit_transform(self._to_panel(X), y)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept scikit-learn's setting; the output is always a pandas data frame.

        Parameters
        ----------
        transform : {"default", "pandas"}, optional

        Returns
        -------
        self
        """
        check_choice("transform", transform or "default", ("default", "pandas"))
        return self

    def __mul__(self, other: Any) -> Any:
        """Chain with another step, as ``*`` does for any sktime transformer."""
        # Imported late: sktime's pipelines add to every start-up otherwise.
        from sktime_xrocket.estimators.pipeline import FeaturePipeline, pairing

        if not is_sklearn_transformer(other):
            return pairing(super().__mul__(other))
        return FeaturePipeline([self]) * other

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's checks use."""
        return [
            {"feature_cap": 840},
            {
                "feature_cap": 2000,
                "combination_order": 2,
                "combination_method": "multiplicative",
                "thresholds": "uniform",
                "views": ("raw", "envelope"),
            },
        ]
