"""The options and the fitted interface that the sktime and aeon transformers share."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.activations import activations
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.lags import MOST_LAGS, MOST_POINTS, lags, with_rows
from sktime_xrocket.core.levels import RAW
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import ARTICLE_OPTIONS, FORMAT_1_OPTIONS, Settings
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.core.targets import check_same_order
from sktime_xrocket.memory import check_memory

if TYPE_CHECKING:
    from sktime_xrocket.nn import XRocketEncoder


def shallow_copy(model: Any) -> Any:
    """Copy an estimator, with tags and settings of its own."""
    other = copy(model)
    vars(other).update({k: dict(v) for k, v in vars(model).items() if type(v) is dict})
    return other


def with_transformer(
    model: Any, params: dict[str, Any], default: Callable[[], Any]
) -> dict[str, Any]:
    """Return parameters to set, with a transformer if they are a default one's."""
    nested = any(key.startswith("transformer__") for key in params)
    if nested and params.get("transformer", model.transformer) is None:
        return {**params, "transformer": default()}
    return params


def tag_missing(model: Any, missing: object) -> None:
    """Tell sktime's and aeon's pipelines if a model takes gaps."""
    if isinstance(missing, str) and missing == "fill":
        model.set_tags(**{"capability:missing_values": True})


class FeatureMethods:
    """A transformer apart from its framework, which supplies two hooks."""

    #: Unpacks X as the framework reads it, for training or for a fitted plan.
    _to_panel: Callable[..., Panel]
    #: Raises the framework's error if not fitted.
    _require_fit: Callable[[], None]
    _plan: Plan

    def __init__(
        self,
        feature_cap: int | None = None,
        max_kernel_span: int | None = None,
        combination_order: int = 1,
        combination_method: str = "additive",
        max_dilations: int = 32,
        thresholds: str = "weighted",
        views: str | Sequence[str] = "auto",
        standardize: bool = True,
        backend: str = "auto",
        device: Any = None,
        n_jobs: int = 1,
        padding: str = "none",
        levels: bool = True,
        missing: str = "raise",
    ) -> None:
        self.feature_cap = feature_cap
        self.max_kernel_span = max_kernel_span
        self.combination_order = combination_order
        self.combination_method = combination_method
        self.max_dilations = max_dilations
        self.thresholds = thresholds
        self.views = views
        self.standardize = standardize
        self.backend = backend
        self.device = device
        self.n_jobs = n_jobs
        self.padding = padding
        self.levels = levels
        self.missing = missing
        super().__init__()
        tag_missing(self, missing)

    @classmethod
    def article(cls, **options: Any) -> Self:
        """Return the encoder of the X-ROCKET article, unfitted.

        It has the raw view alone, zero padding, no levels, uniform thresholds and no
        standardization. Its kernels read a signal's level through the padding.

        Parameters
        ----------
        **options
            Any parameters of ``XRocket``, which take precedence.

        Returns
        -------
        XRocket

        References
        ----------
        .. [1] "Inside X-ROCKET: Explaining the explainable ROCKET", the article that
           describes the method.

        Examples
        --------
        >>> from sktime_xrocket import XRocket
        >>> XRocket.article(combination_order=2).padding
        'zero'
        """
        return cls(**ARTICLE_OPTIONS | options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # aeon's estimators have scikit-learn's method, and sktime's have none.
        getattr(super(), "__setstate__", vars(self).update)(FORMAT_1_OPTIONS | state)

    def __getstate__(self) -> dict[str, Any]:
        # As text, a torch.device can be loaded where there is no torch.
        device = None if self.device is None else str(self.device)
        state: Any = super().__getstate__()
        return {**state, "device": self.device if type(self.device) is int else device}

    def _fit_plan(self, X: Any, y: Any = None) -> None:
        settings = Settings.of(self)
        Compute.of(self).check_available()
        panel = self._to_panel(X)
        check_same_order(y, panel)
        self._plan = engine.fit(settings, panel)

    def _add_lags(self, length: int) -> None:
        """Add a mean for each of a window's last points, unless an option forbids."""
        plan, is_mean = self._plan, self._plan.kind == Kind.MEAN
        has_path = (is_mean & (plan.view == RAW)).any()
        if has_path and self.feature_cap is None and length <= MOST_POINTS:
            n_last = max(MOST_LAGS // len(plan.channels), 1)
            self._plan = with_rows(plan, [plan.rows, lags(plan, length, n_last)])

    def _features(self, panel: Panel, out: Any = None) -> np.ndarray:
        return engine.transform(self.plan, panel, Compute.of(self), out)

    @property
    def plan(self) -> Plan:
        """The fitted features as plain arrays."""
        self._require_fit()
        return self._plan

    @property
    def feature_map_(self) -> pd.DataFrame:
        """What each column is: one row a feature, indexed by its name."""
        return feature_table(self.plan)

    @property
    def channel_names_(self) -> list[Hashable]:
        """The channels' labels: the columns of X, or 0, 1, ... for arrays."""
        return list(self.plan.channels)

    @property
    def channel_center_(self) -> np.ndarray:
        """What is subtracted from each channel."""
        return self.plan.center.copy()

    @property
    def channel_scale_(self) -> np.ndarray:
        """What each centred channel is divided by."""
        return self.plan.scale.copy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str (n_features,)
        """
        return self.plan.names.copy()

    def transform_into(self, X: Any, out: Any) -> Any:
        """Write the features to ``out`` a batch of rows at a time, and return it.

        Parameters
        ----------
        X : panel, as for ``transform``
        out : float array (n_cases, n_features), such as a numpy memmap

        Returns
        -------
        out

        Examples
        --------
        >>> import numpy as np
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocket
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> transformer = XRocket().fit(X)
        >>> out = np.empty((len(X), len(transformer.feature_map_)), np.float32)
        >>> transformer.transform_into(X, out) is out
        True
        """
        panel = self._to_panel(X, self.plan)
        shape = (len(panel), len(self.plan))
        if getattr(out, "shape", None) != shape or np.dtype(out.dtype).kind != "f":
            raise ValueError(f"out must be a float array of shape {shape}.")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("out is read-only; open it for writing.")
        return self._features(panel, out)

    def activations(self, X: Any, features: Any) -> np.ndarray | list[np.ndarray]:
        """Return the activation ``a(t)`` that each feature compares with its threshold.

        Parameters
        ----------
        X : panel, as for ``transform``
        features : feature names or positions

        Returns
        -------
        ndarray, or list of ndarray where lengths differ
            Item ``i`` has the shape (len(features), length of case i). It is NaN where
            the activation would read beyond the case, or a channel is missing.

        See Also
        --------
        select : A transformer of only some features.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocket
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> transformer = XRocket().fit(X)
        >>> transformer.activations(X, [0, 1]).shape
        (40, 2, 100)
        """
        plan = self._plan_of(features)
        panel = engine.conform(plan, self._to_panel(X, plan))
        check_memory(
            2 * plan.threshold.nbytes * panel.n_points,
            f"The activations of {len(plan):,} features",
            "Ask for fewer features or cases at a time.",
        )
        return panel.map_cases(lambda *batch: activations(plan, *batch), 2**14)

    def select(self, features: Any) -> Self:
        """Return a fitted copy that computes only these columns, in this order.

        Parameters
        ----------
        features : feature names, positions or a boolean mask
            A mask that is a series is matched by its index.

        Returns
        -------
        XRocket

        See Also
        --------
        XRocketClassifier.prune : It chooses the features, and fits the head again.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocket
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> transformer = XRocket().fit(X)
        >>> means = transformer.select(transformer.feature_map_["kind"] == "mean")
        >>> set(means.feature_map_["kind"])
        {'mean'}
        """
        selected = shallow_copy(self)
        selected._plan = self._plan_of(features)
        if len(set(selected._plan.names)) < len(selected._plan):
            raise ValueError("features names a feature twice; give each once.")
        return selected

    @property
    def unused_channels_(self) -> list[Hashable]:
        """The channels that no column reads, as after ``select``."""
        return [
            c for c, u in zip(self.plan.channels, self.plan.used, strict=True) if not u
        ]

    def to_torch(self) -> "XRocketEncoder":
        """Return a fitted torch module that computes the same features.

        Returns
        -------
        sktime_xrocket.nn.XRocketEncoder

        See Also
        --------
        XRocketClassifier.to_torch : The features with their head.
        """
        from sktime_xrocket.nn import XRocketEncoder

        return XRocketEncoder.from_plan(self.plan, Settings.of(self))

    def _plan_of(self, features: Any) -> Plan:
        positions = self.plan.find(features)
        if len(positions) == 0:
            raise ValueError("features is empty; name at least one.")
        return self.plan.take(positions)
