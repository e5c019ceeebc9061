"""A transformer followed by a head, apart from its framework."""

from collections.abc import Callable
from functools import reduce
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.blas import one_blas_thread
from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.spikes import without_spikes
from sktime_xrocket.core.targets import checked_targets, with_sampling
from sktime_xrocket.estimators.exports import ExportMethods
from sktime_xrocket.estimators.features import (
    FeatureMethods,
    shallow_copy,
    tag_missing,
    with_transformer,
)
from sktime_xrocket.estimators.recordings import RecordingMethods
from sktime_xrocket.head.familiarity import Familiarity
from sktime_xrocket.head.foreign import fit_head
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.head.problem import Problem
from sktime_xrocket.head.pruning import choose_features
from sktime_xrocket.head.source import Source, source_of
from sktime_xrocket.head.survey import Survey, survey
from sktime_xrocket.head.training import train_head
from sktime_xrocket.progress import one_job

#: Feature values that a head of the user's gets at a time.
BATCH_VALUES = 2**24


class ModelMethods(RecordingMethods, ExportMethods):
    """An XRocket transformer followed by a head."""

    _regression: ClassVar[bool]
    _default_transformer: ClassVar[Any]
    _to_panel: Callable[..., Panel]
    _require_fit: Callable[[], None]
    transformer: Any
    estimator: Any
    transformer_: Any
    estimator_: Any
    familiarity_: Familiarity

    def _problem(self, source: Source, y: np.ndarray) -> tuple[Problem, Survey]:
        """Return what the ridge is to predict, and what the cases are like."""
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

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
        transformer = self._new_transformer()
        panel, y = _with_weight(panel, y)
        panel = panel.with_gaps(transformer.missing == "fill")
        self.transformer_ = transformer.fit(panel)
        source = self._source(panel)
        problem, seen = self._problem(source, y)
        if problem.regression and problem.cases.slide_by_one:
            self.transformer_._add_lags(panel.longest)
        self._fit_head(source, y, problem, seen)

    def _source(self, panel: Panel) -> Source:
        return source_of(panel, Compute.of(self.transformer_))

    def _fit_head(
        self, source: Source, y: np.ndarray, problem: Problem, seen: Survey
    ) -> None:
        plan = self.transformer_.plan
        if self.estimator is None:
            self.estimator_ = train_head(plan, source, problem)
        else:
            features, y = source.features(plan), self._head_labels(y)
            self.estimator_ = fit_head(self.estimator, features, y, problem.weights)
        sampled = seen.cases.take(seen.sample)
        self.familiarity_ = Familiarity.of(seen.traits, plan.used, sampled)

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
        params = with_transformer(self, params, self._default_transformer)
        return super().set_params(**params)  # type: ignore[misc,no-any-return]

    def _checked(self, X: Any) -> Panel:
        return engine.conform(self.transformer_.plan, self._read(X))

    def _admitted(self, checked: Panel) -> Panel:
        """Return checked cases as the head meets them, with spikes cut down."""
        head = self.estimator_
        return head.admit(checked) if isinstance(head, RidgeHead) else checked

    def _unfamiliarity(self, checked: Panel, admitted: Panel) -> np.ndarray:
        """Score cases without the spikes that the head cuts down, which do no harm."""
        if admitted is not checked:
            admitted = without_spikes(checked, self.estimator_.largest_jumps_, left=0)
        return self.familiarity_.scores(admitted)

    def _apply(self, method: Callable[[np.ndarray], Any], panel: Panel) -> np.ndarray:
        """Run a method of the head on admitted cases' features, a batch at a time."""
        plan, compute = self.transformer_.plan, Compute.of(self.transformer_)
        if isinstance(self.estimator_, RidgeHead):
            scores = np.empty((len(panel), len(self.estimator_.coef_)))
            with one_blas_thread():
                return engine.run(
                    plan, panel, compute.decided(plan, panel), scores, method
                )
        n_cases = BATCH_VALUES // len(plan)
        batches = engine.transform_in_batches(plan, panel, compute, n_cases)
        return np.concatenate([method(features) for features in batches])

    @one_job()
    def unfamiliar(self, X: Any) -> pd.DataFrame:
        """Score how unlike the training data each channel of each case is.

        A stuck or silent sensor, a wrong unit and noise score high. The score compares
        a channel's level, size and texture with those of the nearest training cases.

        Parameters
        ----------
        X : panel, as for ``predict``

        Returns
        -------
        DataFrame (n_cases, n_channels)
            About 1% of held-out sound cases exceed 1 in some channel. A channel that
            is missing throughout, or that the model does not read, scores 0.

        See Also
        --------
        XRocketClassifier.predict_proba : It flattens for cases that score above 1.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> model = XRocketClassifier().fit(X, y)
        >>> X[0, 2] *= 1000
        >>> int(model.unfamiliar(X).iloc[0].idxmax())
        2
        """
        self._require_fit()
        panel, models = self._read(X), list(self._outputs().values())
        models[0]._require_record("unfamiliar")
        scores = []
        for model in models:
            checked = model._checked(panel)
            scores.append(model._unfamiliarity(checked, model._admitted(checked)))
        channels = pd.Index(models[0].transformer_.plan.channels, tupleize_cols=False)
        return pd.DataFrame(reduce(np.maximum, scores), panel.ids, channels)

    def _require_record(self, method: str) -> None:
        if not hasattr(self, "familiarity_"):
            raise ValueError(
                "This model was saved by a release that kept no record of its training "
                f"cases. Fit it again to use {method}."
            )

    def _require_one_output(self, methods: str) -> None:
        self._require_fit()
        if None not in self._outputs():
            raise ValueError(
                f"This classifier has a model for each label column. Use {methods} on "
                "one of them, such as model.classifiers_.iloc[0, 0]."
            )

    def _answers(self, scores: np.ndarray, unfamiliarity: np.ndarray) -> np.ndarray:
        """Return a timeline's rows as numbers, given the default head's scores."""
        raise NotImplementedError

    def _answers_of(self, checked: Panel) -> np.ndarray:
        """Return a timeline's rows as numbers, for any head."""
        admitted = self._admitted(checked)
        scores = self._apply(self._raw_answers, admitted)
        return self._answers(scores, self._unfamiliarity(checked, admitted))

    def _raw_answers(self, features: np.ndarray) -> np.ndarray:
        return np.reshape(self.estimator_.predict(features), (len(features), -1))

    @one_job()
    def prune(
        self,
        X: Any,
        y: Any,
        keep: float = 0.1,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Return a new fitted model that computes only a share of the features.

        A ridge fit guides the choice, whatever the head, and the head is then
        fitted again. The new model's ``unused_channels_`` lists the channels that it
        no longer needs.

        Parameters
        ----------
        X, y : the training data
        keep : float, default=0.1
            The share of the features to keep, above 0 and at most 1.
        groups, sample_weight : array-like (n_cases,), optional
            As for ``fit``. Pass again those that the model was fitted with.

        Returns
        -------
        model of the same class

        See Also
        --------
        XRocket.select : The features of your own choice.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> model = XRocketClassifier().fit(X, y)
        >>> len(model.prune(X, y, keep=0.1).transformer_.feature_map_)
        999
        """
        self._require_fit()
        if not isinstance(keep, Real) or not 0 < float(keep) <= 1:
            raise ValueError(f"keep must be above 0 and at most 1, got {keep!r}.")
        panel = with_sampling(self._read(X), groups, sample_weight)
        return self._pruned(panel, checked_targets(y, panel, self._regression), keep)

    def _pruned(self, panel: Panel, y: Any, keep: float) -> Self:
        plan = self.transformer_.plan
        panel, y = _with_weight(panel, np.asarray(y))
        source = self._source(engine.conform(plan, panel))
        problem, seen = self._problem(source, y)
        n_kept = max(1, int(keep * len(plan)))
        kept = choose_features(plan, source, problem, n_kept)
        pruned = shallow_copy(self)
        pruned.transformer_ = self.transformer_.select(kept)
        pruned._fit_head(source, y, problem, seen)
        return pruned

    @property
    def unused_channels_(self) -> list[Any]:
        """The channels that the model never reads."""
        self._require_fit()
        first, *others = (
            m.transformer_.unused_channels_ for m in self._outputs().values()
        )
        return [channel for channel in first if all(channel in own for own in others)]


def case_weights(panel: Panel) -> np.ndarray:
    """Return each case's sample weight, which is 1 unless given."""
    weights = panel.sampling.weights
    return np.ones(len(panel)) if weights is None else weights


def _with_weight(panel: Panel, y: np.ndarray) -> tuple[Panel, np.ndarray]:
    """Drop the cases of weight 0, so that they set no threshold either."""
    if (weights := case_weights(panel)).all():
        return panel, y
    return panel.take(np.flatnonzero(weights)), y[weights > 0]


class RegressorMethods(ModelMethods):
    """A regressor apart from its framework."""

    _regression = True

    def __init__(self, transformer: Any = None, estimator: Any = None) -> None:
        self.transformer = transformer
        self.estimator = estimator
        super().__init__()
        tag_missing(self, getattr(transformer, "missing", None))

    def _problem(self, source: Source, y: np.ndarray) -> tuple[Problem, Survey]:
        targets = y.reshape(len(y), -1)
        seen = survey(source, targets, regression=True)
        return Problem(targets, case_weights(source.panel), True, seen.cases), seen

    def _predict(self, X: Any) -> np.ndarray:
        values = self._apply(self.estimator_.predict, self._admitted(self._checked(X)))
        return values.ravel() if values.size == len(values) else values

    def _answers(self, scores: np.ndarray, unfamiliarity: np.ndarray) -> np.ndarray:
        return np.column_stack([scores, unfamiliarity.max(axis=1)])
