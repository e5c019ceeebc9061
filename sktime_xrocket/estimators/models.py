"""What the classifier and regressor do, apart from their framework."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.targets import checked_targets, class_codes
from sktime_xrocket.estimators.features import FeatureMethods, shallow_copy, tag_missing
from sktime_xrocket.head.foreign import fit_head, needs_codes
from sktime_xrocket.head.forms import probe_cases
from sktime_xrocket.head.linear import RidgeHead, class_targets, fit_temperature
from sktime_xrocket.head.pruning import choose_features
from sktime_xrocket.head.ridge import Problem
from sktime_xrocket.head.scores import class_scores, head_scores
from sktime_xrocket.head.training import HELD_VALUES, Source, source_of, train
from sktime_xrocket.progress import one_job


class ModelMethods:
    """An XRocket transformer followed by a head."""

    _regression: ClassVar[bool]
    _default_transformer: ClassVar[Any]
    _to_panel: Callable[..., Panel]
    _require_fit: Callable[[], None]
    transformer: Any
    estimator: Any
    transformer_: Any
    estimator_: Any

    def _problem(self, y: np.ndarray) -> Problem:
        """Return what the ridge is to predict, and each case's weight."""
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _temperature(self, left_out: np.ndarray, y: np.ndarray) -> float:
        return 1.0

    def _new_transformer(self) -> Any:
        if self.transformer is None:
            return self._default_transformer()
        if not isinstance(self.transformer, FeatureMethods):
            raise TypeError(
                f"transformer must be an XRocket, got {self.transformer!r}. Put other "
                "steps before the model, as in ExponentTransformer() * "
                "XRocketClassifier()."
            )
        return clone(self.transformer)

    @one_job()
    def _fit_model(self, panel: Panel, y: np.ndarray) -> None:
        self.transformer_ = self._new_transformer().fit(panel)
        self._fit_head(self._source(panel), y)

    def _source(self, panel: Panel) -> Source:
        return source_of(panel, Compute.of(self.transformer_))

    def _fit_head(self, source: Source, y: np.ndarray) -> None:
        plan = self.transformer_.plan
        problem = self._problem(y)
        if self.estimator is None:
            fit = train(plan, source, problem)
            temperature = self._temperature(fit.left_out, y[probe_cases(len(y))])
            means = np.flatnonzero((plan.kind == Kind.MEAN) & fit.coef.any(axis=0))
            extremes = source.extremes(plan, means)
            self.estimator_ = RidgeHead(
                coef_=fit.coef,
                intercept_=fit.intercept,
                spread_=fit.spread,
                alpha_=fit.alpha,
                temperature_=temperature,
                bounded_=means,
                bounds_=extremes.bounds(),
                largest_jumps_=extremes.jumps,
            )
            return
        y = self._head_labels(y)
        self.estimator_ = fit_head(
            self.estimator, source.features(plan), y, problem.weights
        )

    def _head_labels(self, y: np.ndarray) -> np.ndarray:
        """Return the targets as a head that the user supplied gets them."""
        return y

    def _read(self, X: Any) -> Panel:
        """Unpack new cases, in view of what the model was fitted on."""
        first = next(iter(self._outputs().values()))
        return self._to_panel(X, first.transformer_.plan)

    def _outputs(self) -> dict[Any, Any]:
        """Return the fitted model of each label column; for one, this under None."""
        return {None: self}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, also those of a ``transformer`` left at its default."""
        nested = any(key.startswith("transformer__") for key in params)
        if nested and params.get("transformer", self.transformer) is None:
            params = {**params, "transformer": self._default_transformer()}
        return super().set_params(**params)  # type: ignore[misc,no-any-return]

    def _apply(self, method: Callable[[np.ndarray], Any], X: Any) -> np.ndarray:
        """Run a method of the head on X's features, a bounded batch at a time."""
        plan, compute = self.transformer_.plan, Compute.of(self.transformer_)
        panel = self._read(X)
        if isinstance(self.estimator_, RidgeHead):
            panel = self.estimator_.admit(engine.conform(plan, panel))
            scores = np.empty((len(panel), len(self.estimator_.coef_)))
            with one_blas_thread():
                return engine.fill(
                    plan, panel, compute.decided(plan, panel), scores, method
                )
        n_cases = HELD_VALUES // 4 // len(plan)
        batches = engine.transform_in_batches(plan, panel, compute, n_cases)
        return np.concatenate([method(features) for features in batches])

    @one_job()
    def prune(self, X: Any, y: Any, keep: float = 0.1) -> Self:
        """Return a new fitted model that computes only a share of the features.

        A ridge fit guides the choice, whatever the head, and the head is then
        fitted again. The new model's ``unused_channels_`` lists the channels that it
        no longer needs.

        Parameters
        ----------
        X, y : the training data
        keep : float, default=0.1
            The share of the features to keep, above 0 and at most 1.
        """
        self._require_fit()
        if not isinstance(keep, Real) or not 0 < float(keep) <= 1:
            raise ValueError(f"keep must be above 0 and at most 1, got {keep!r}.")
        panel = self._read(X)
        return self._pruned(panel, checked_targets(y, panel, self._regression), keep)

    def _pruned(self, panel: Panel, y: Any, keep: float) -> Self:
        plan = self.transformer_.plan
        panel, y = engine.conform(plan, panel), np.asarray(y)
        source = self._source(panel)
        n_kept = max(1, int(keep * len(plan)))
        kept = choose_features(plan, source, self._problem(y), n_kept)
        pruned = shallow_copy(self)
        pruned.transformer_ = self.transformer_.select(kept)
        pruned._fit_head(source, y)
        return pruned

    @property
    def unused_channels_(self) -> list[Any]:
        """The channels that the model never reads."""
        self._require_fit()
        first, *others = (
            m.transformer_.unused_channels_ for m in self._outputs().values()
        )
        return [channel for channel in first if all(channel in own for own in others)]


class ClassifierMethods(ModelMethods):
    """A classifier apart from its framework."""

    _regression = False
    classes_: np.ndarray

    def __init__(
        self, transformer: Any = None, estimator: Any = None, class_weight: Any = None
    ) -> None:
        self.transformer = transformer
        self.estimator = estimator
        self.class_weight = class_weight
        super().__init__()
        tag_missing(self, getattr(transformer, "missing", None))

    def _problem(self, y: np.ndarray) -> Problem:
        codes, by_class = class_codes(y, self.classes_), self.class_weight
        if isinstance(by_class, dict):
            labels = self.classes_.tolist()
            if (
                not set(by_class) <= set(labels)
                or min(by_class.values(), default=1) < 0
            ):
                raise ValueError(
                    f"class_weight must give weights of 0 or more to some of the "
                    f"classes {labels}, got {by_class}."
                )
            weights = np.array([by_class.get(c, 1.0) for c in labels], float)[codes]
        else:
            weights = compute_sample_weight(by_class, codes)
        if not weights.sum() > 0:
            raise ValueError("class_weight must give some class a weight above 0.")
        return Problem(
            class_targets(codes, len(self.classes_)), weights, regression=False
        )

    def _head_labels(self, y: np.ndarray) -> np.ndarray:
        return class_codes(y, self.classes_) if needs_codes(self.estimator) else y

    def _temperature(self, left_out: np.ndarray, y: np.ndarray) -> float:
        return fit_temperature(
            class_scores(left_out, len(self.classes_)), class_codes(y, self.classes_)
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores (n_cases, n_classes), or (n_cases,) for two classes.

        A single score is positive for the second class. A head without scores of its
        own, such as a forest, gives probabilities, or their difference.
        """
        self._require_fit()
        scores = self._apply(lambda f: head_scores(self.estimator_, f), X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _predict(self, X: Any) -> np.ndarray:
        labels = self._apply(self.estimator_.predict, X)
        if not isinstance(self.estimator_, RidgeHead):
            return self.classes_[labels] if needs_codes(self.estimator_) else labels
        return self.classes_[class_scores(labels, len(self.classes_)).argmax(axis=1)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            return self._apply(self.estimator_.predict_proba, X)
        scores = self._apply(lambda f: head_scores(self.estimator_, f), X)
        temperature = getattr(self.estimator_, "temperature_", 1.0)
        return softmax(class_scores(scores, len(self.classes_)) / temperature, axis=1)


class RegressorMethods(ModelMethods):
    """A regressor apart from its framework."""

    _regression = True

    def __init__(self, transformer: Any = None, estimator: Any = None) -> None:
        self.transformer = transformer
        self.estimator = estimator
        super().__init__()
        tag_missing(self, getattr(transformer, "missing", None))

    def _problem(self, y: np.ndarray) -> Problem:
        return Problem(y.reshape(len(y), -1), np.ones(len(y)), regression=True)

    def _predict(self, X: Any) -> np.ndarray:
        values = self._apply(self.estimator_.predict, X)
        return values.ravel() if values.size == len(values) else values
