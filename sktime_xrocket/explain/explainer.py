"""One call for each question that a domain expert asks."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import MAX_FEATURES, check_count
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.core.targets import checked_targets, label_columns, with_sampling
from sktime_xrocket.explain import occlusion
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.forecast import ForecastExplainer
from sktime_xrocket.explain.importance import group_of_channels, importance_table
from sktime_xrocket.explain.maps import Mapper
from sktime_xrocket.explain.parts import take_apart
from sktime_xrocket.explain.refits import Refit, refit_halves
from sktime_xrocket.explain.scanned import Scanned
from sktime_xrocket.explain.sentences import Account
from sktime_xrocket.explain.spectrum import ABSENCE, spectrum_table
from sktime_xrocket.explain.tested import Tested
from sktime_xrocket.explain.top import column_of, top_table
from sktime_xrocket.extras import require
from sktime_xrocket.head.linear import RidgeHead
from sktime_xrocket.progress import one_job, progress


class Explainer:
    """Explains a fitted model: which channel, frequency and pattern, and when.

    Parameters
    ----------
    model : a fitted model of this package, or a pipeline with an XRocket
        The XRocket may stand beside other features in a ``FeatureUnion`` or
        ``ColumnTransformer``.
    X, y : the background, usually the training set
        Without ``y``, the model's own predictions stand in. A forecaster needs neither,
        as it keeps its series; there, ``X`` may hold the future inputs.
    sampling_rate : float, optional
        Time points a second, which gives spans as durations and frequencies in hertz.
        By default it comes from the time index, if that holds dates or durations.
    channel_groups : dict of name to channels, optional
        For ``importance(by="group")``.
    groups : array-like (n_cases,), optional
        Each case's person, machine or run. The intervals of ``importance`` then cover
        fitting on other groups.

    Notes
    -----
    It keeps copies of the model and of the background, so later changes to either do
    not reach it. A classifier of several label columns is explained for the first,
    unless a ``target`` is another column's name or a pair (column, class). For a
    forecaster, a ``target`` is a step's position, and the methods that are about cases
    are refused.

    See Also
    --------
    Explanation : What ``explain`` and ``explain_forecast`` return.

    Examples
    --------
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import Explainer, XRocketClassifier
    >>> X, y = load_basic_motions(split="train")
    >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, sampling_rate=10)
    >>> explainer.importance(by="kind").index.tolist()
    ['shape', 'level', 'mean']
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        sampling_rate: float | None = None,
        channel_groups: Mapping[Any, Any] | None = None,
        groups: Any = None,
    ) -> None:
        if sampling_rate is not None and not (
            isinstance(sampling_rate, Real) and 0 < float(sampling_rate) < np.inf
        ):
            raise ValueError(f"sampling_rate must be above 0, got {sampling_rate!r}.")
        self._forecasts = ForecastExplainer.of(model, X)
        if self._forecasts is not None:
            outputs, X, y = self._forecasts.as_regression()
        elif X is None:
            raise TypeError("Explainer needs X, the background, but for a forecaster.")
        else:
            outputs = take_apart(model)
        first = next(iter(outputs.values()))
        self._groups = group_of_channels(first.plan, channel_groups)
        given, inputs = first.read(X)
        given = with_sampling(given, groups, None)
        self.sampling_rate = sampling_rate or _rate_of(given, first.plan)
        columns = _by_column(y, given, outputs, first.classes is None)
        self._backgrounds = {
            name: Background(parts, parts.admit(given), inputs, own)
            for (name, parts), own in zip(outputs.items(), columns, strict=True)
        }
        self._background = next(iter(self._backgrounds.values()))
        self._mappers = {
            b: Mapper(b, self.sampling_rate) for b in self._backgrounds.values()
        }
        self._refits: dict[Background, list[tuple[Refit, Refit]]] = {}

    def _about(self, target: Any) -> tuple[Background, Any]:
        """Return the background of a target's label column, and its class."""
        if None in self._backgrounds:
            return self._background, target
        column, label = target if isinstance(target, tuple) else (target, None)
        if column is not None and column not in self._backgrounds:
            raise ValueError(
                f"This model has the label columns {list(self._backgrounds)}, so "
                f"target must be one of them or a pair (column, class), got {target!r}."
            )
        return self._backgrounds.get(column, self._background), label

    def _about_cases(self, target: Any) -> tuple[Background, Any]:
        """Return what ``_about`` does, for an answer in a case's own units."""
        if self._forecasts is not None:
            raise TypeError(
                "A forecaster's features are of scaled windows, so this would not be "
                "in your units. Use explain_forecast, importance, spectrum or report."
            )
        return self._about(target)

    @property
    def exact(self) -> bool:
        """Whether the head is linear, so that attributions add up to the score."""
        return self._background.linear is not None

    def importance(
        self, by: str | Sequence[str] = "channel", target: Any = None
    ) -> pd.DataFrame:
        """Return how much each group of features moves the score on the background.

        Parameters
        ----------
        by : str or list of str
            "channel", "channels" (the combination), "group", "dilation", "kernel",
            "view" or "kind".
        target : class or regression target's position, optional
            By default all classes, or the first target.

        Returns
        -------
        DataFrame indexed by the groups, most important first
            ``importance`` sums to 1, and ``importance[<class>]`` is its value within
            each class. ``low`` and ``high`` bound its 95% interval. With the default
            head that covers fitting the head on other cases, which the first call does.
            With other heads it covers only the choice of background cases.

        See Also
        --------
        plot_importance : The same as bars.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> round(float(explainer.importance("view")["importance"].sum()), 6)
        1.0
        """
        background, target = self._about(target)
        refits = partial(self._refitted, background)
        return importance_table(
            background,
            by,
            target,
            self._groups,
            self.sampling_rate,
            refits if isinstance(background.parts.head, RidgeHead) else None,
        )

    def _refitted(self, background: Background) -> list[tuple[Refit, Refit]]:
        if background not in self._refits:
            self._refits[background] = refit_halves(background)
        return self._refits[background]

    def spectrum(self, target: Any = None, channel: Hashable = None) -> pd.DataFrame:
        """Return which frequencies the model's shape features use.

        Parameters
        ----------
        target : class or regression target's position, optional
            By default all classes, or the first target. For one class, the frequencies
            that it has count four times as much as those that it lacks.
        channel : a channel's label, optional
            By default all channels.

        Returns
        -------
        DataFrame indexed by frequency
            That is in hertz, or in cycles a point without a sampling rate. ``signal``
            is for waves in the signal itself, and ``modulation`` for the rate at which
            its activity swells and fades. Both columns together sum to 1, unless the
            model uses no shapes.

        See Also
        --------
        plot_spectrum : The same as curves.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> list(explainer.spectrum())
        ['signal', 'modulation']
        """
        background, target = self._about(target)
        labels, used = background.plan.channels, background.plan.used
        if channel is not None and channel not in labels:
            raise ValueError(
                f"Unknown channel {channel!r}; choose from {list(labels)}."
            )
        channels = (
            np.flatnonzero(used).tolist()
            if channel is None
            else [labels.index(channel)]
        )
        columns = (
            np.unique(background.labels).tolist()
            if target is None
            else [background.column(target)]
        )
        absence = 1 if target is None or background.classes is None else ABSENCE
        return spectrum_table(
            background, columns, channels, self.sampling_rate, absence
        )

    def top_features(self, n: int = 10) -> pd.DataFrame:
        """Return the features that do most for each class, without near-duplicates.

        Parameters
        ----------
        n : int, default=10

        Returns
        -------
        DataFrame indexed by feature name
            The row of ``feature_map_``, then the ``class`` that the feature speaks for,
            whether it is higher or lower there (``direction``), its ``separation``
            (the area under the ROC curve, or in regression the correlation) and a
            ``sentence``. A sentence tells the rarer side of a threshold, so it may
            speak of the time below it.

        See Also
        --------
        plot_feature : One of them on a real signal.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> explainer.top_features(4)["class"].nunique()
        4
        """
        check_count("n", n, MAX_FEATURES)
        return top_table(self._about_cases(None)[0], n, self.sampling_rate)

    def explain(self, X: Any, target: Any = None, versus: Any = None) -> Explanation:
        """Return where in each case the evidence for the target lies.

        Parameters
        ----------
        X : panel, as for the model
        target : class or regression target's position, optional
            By default each case's predicted class, or the first target.
        versus : class, optional
            Explain the target's lead over this class.

        Returns
        -------
        Explanation

        See Also
        --------
        faithfulness : A check of the maps.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> explainer.explain(X[:1], "running", versus="walking").values.shape
        (1, 6, 100)
        """
        background, target = self._about_cases(target)
        given, inputs = background.parts.read(X)
        panel = background.parts.admit(given)
        explanation = self._mappers[background].explain(panel, inputs, target, versus)[
            0
        ]
        if given.channels is None or not set(given.channels) <= set(
            background.plan.channels
        ):
            return explanation
        return explanation.in_order(given.channels)

    def explain_forecast(self, fh: Any = None, X: Any = None) -> Explanation:
        """Return how much of each step comes from which dates and which inputs.

        Parameters
        ----------
        fh, X : as for the forecaster's ``predict``

        Returns
        -------
        Explanation
            It has an entry for each row of the forecast, in the target's units. Each is
            (channels, time): the target and then the inputs, over the window and, where
            there are inputs, the horizon. ``base_values`` are the window's mean, plus
            the model's usual change from it.

        See Also
        --------
        Explanation.plot : One step as a picture.

        Examples
        --------
        >>> from sktime.datasets import load_airline
        >>> from sktime_xrocket import Explainer, XRocketForecaster
        >>> forecaster = XRocketForecaster().fit(load_airline(), fh=[7])
        >>> july = Explainer(forecaster).explain_forecast()
        >>> print(july.ids[0], july.dates[0][july.values[0, 0].argmax()])
        1961-07 1960-07
        """
        if self._forecasts is None:
            raise TypeError("explain_forecast needs a forecaster; use explain(X).")
        return self._forecasts.explain(fh, X)

    @one_job()
    def faithfulness(self, X: Any, target: Any = None) -> pd.DataFrame:
        """Return deletion curves, to check the maps on your own data.

        The points that a map ranks highest are replaced with those of contrast cases.
        A faithful map loses more score than random windows do. A union's other inputs
        stay as they are.

        Parameters
        ----------
        X, target : as for ``explain``

        Returns
        -------
        DataFrame indexed by the fraction of points replaced
            The mean score lost with this ``explanation``, with an ``occlusion`` map and
            with ``random`` windows.

        See Also
        --------
        explain : The maps that it checks.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> list(explainer.faithfulness(X[:2]))
        ['explanation', 'occlusion', 'random']
        """
        background, target = self._about_cases(target)
        given, inputs = background.parts.read(X)
        panel = background.parts.admit(given)
        explanation, questions = self._mappers[background].explain(
            panel, inputs, target
        )
        curves = []
        with progress("faithfulness", len(panel), "cases") as advance:
            for i, question in enumerate(questions):
                subject = occlusion.Subject(
                    background,
                    question,
                    panel.case(i),
                    inputs.take([i]),
                    explanation.scores[i],
                )
                own = explanation.values[i][: panel.n_channels]
                maps = [own, occlusion.occlusion_map(subject) if self.exact else own]
                curves.append(occlusion.deletion_curves(subject, maps, seed=i))
                advance(1)
        return occlusion.curves_table(np.array(curves))

    def plot_importance(
        self, by: str | Sequence[str] = "channel", ax: Any = None, target: Any = None
    ) -> Any:
        """Draw ``importance`` as bars with their intervals.

        Parameters
        ----------
        by, target : as for ``importance``
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes

        See Also
        --------
        importance : The table.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> ax = explainer.plot_importance("kind")
        """
        require("plot")
        from sktime_xrocket.explain.plotting.bars import TIME_SCALES, plot_importance

        if by == "dilation" and self._background.plan.kind.any():
            by = TIME_SCALES
        return plot_importance(self.importance(by, target), self.sampling_rate, ax)

    def plot_spectrum(
        self, target: Any = None, channel: Hashable = None, ax: Any = None
    ) -> Any:
        """Draw ``spectrum``, with its highest peaks named.

        Parameters
        ----------
        target, channel : as for ``spectrum``
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes

        See Also
        --------
        spectrum : The table.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> ax = explainer.plot_spectrum(target="running")
        """
        require("plot")
        from sktime_xrocket.explain.plotting.frequencies import plot_spectrum

        return plot_spectrum(self.spectrum(target, channel), self.sampling_rate, ax)

    def plot_scan(self, recording: Any, stride: Any = None, ax: Any = None) -> Any:
        """Draw a recording with the model's predictions, its doubts and its evidence.

        Parameters
        ----------
        recording : as for the model's ``scan``
        stride : int or duration, optional
            By default a quarter of a window, or more on a long recording.
        ax : matplotlib subplot, optional
            The plot takes its place, and it becomes the part with the signals.

        Returns
        -------
        matplotlib axes

        See Also
        --------
        XRocketClassifier.scan : The timeline as a table.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> ax = explainer.plot_scan(X[::5].swapaxes(1, 2).reshape(-1, 6))
        """
        require("plot")
        from sktime_xrocket.explain.plotting.scan import plot_scan

        mapper = self._mappers[self._about_cases(None)[0]]
        return plot_scan(Scanned.of(mapper, recording, stride), ax)

    def plot_feature(self, name: str | int, ax: Any = None, target: Any = None) -> Any:
        """Draw a feature's card in the place of ``ax``, which becomes its first part.

        It shows the kernel's taps on a real signal, the activation against the
        threshold, and the feature's distribution in each class.

        Parameters
        ----------
        name : a feature's name or position
        ax : matplotlib subplot, optional
        target : class or regression target's position, optional
            The class to show a typical case of. By default it is the one that the
            feature's sentence is about.

        Returns
        -------
        matplotlib axes

        See Also
        --------
        top_features : The features worth a card.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> ax = explainer.plot_feature(explainer.top_features(1).index[0])
        """
        require("plot")
        from sktime_xrocket.explain.plotting.card import plot_card

        background, target = self._about_cases(target)
        [position] = background.plan.find([name]).tolist()
        [row] = feature_table(background.plan.take(np.array([position]))).itertuples()
        column = (
            column_of(background, position)
            if target is None
            else background.column(target)
        )
        return plot_card(
            Account(background, position, column, row, self.sampling_rate), ax
        )

    @one_job()
    def report(
        self, path: str | PathLike[str], X_test: Any = None, y_test: Any = None
    ) -> Path:
        """Write one self-contained HTML page for a reader who does not code.

        Parameters
        ----------
        path : str or path
        X_test, y_test : cases that the model was not fitted on, optional
            With them, the page gives the model's score and shows one of its mistakes.
            For a forecaster, they are the future inputs and what really followed, and
            either may be given alone.

        Returns
        -------
        Path

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import Explainer, XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> explainer = Explainer(XRocketClassifier().fit(X, y), X, y, 10)
        >>> with TemporaryDirectory() as folder:
        ...     explainer.report(f"{folder}/report.html").exists()
        True
        """
        require("plot")
        from sktime_xrocket.explain.plotting.report import Report

        if self._forecasts is not None:
            from sktime_xrocket.explain.plotting.forecast_report import forecast_page

            page = forecast_page(self._forecasts.findings(X_test, y_test))
            Path(path).write_text(page, encoding="utf-8")
            return Path(path)
        if (X_test is None) != (y_test is None):
            raise ValueError("Pass both X_test and y_test, or neither.")
        background, tested = self._background, None
        if X_test is not None:
            given, inputs = background.parts.read(X_test)
            y = _by_column(
                y_test, given, self._backgrounds, background.classes is None
            )[0]
            tested = Tested.of(background, background.parts.admit(given), inputs, y)
        column = next(iter(self._backgrounds))
        report = Report(
            self, self._mappers[background], tested, self._groups is not None, column
        )
        Path(path).write_text(report.page(), encoding="utf-8")
        return Path(path)


def _rate_of(panel: Panel, plan: Plan) -> float | None:
    """Return the points a second, if the cases or those of training were dated."""
    step = panel.steps.common() if panel.steps and panel.steps.dated else 0
    step = step or plan.step * plan.dated
    return 1 / step if step else None


def _by_column(y: Any, panel: Panel, outputs: Any, regression: bool) -> list[Any]:
    """Return the checked labels of each label column, or None for each."""
    if y is None:
        return [None] * len(outputs)
    y = checked_targets(y, panel, regression)
    return [np.asarray(y)] if None in outputs else label_columns(y, outputs)
