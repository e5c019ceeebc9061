"""One call for each question that a domain expert asks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.core.settings import MAX_FEATURES, check_count
from sktime_xrocket.core.targets import checked_targets, label_columns
from sktime_xrocket.explain import occlusion
from sktime_xrocket.explain.attribution import Attributor, batches
from sktime_xrocket.explain.background import Background, Question
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.importance import group_of_channels, importance_table
from sktime_xrocket.explain.parts import take_apart
from sktime_xrocket.explain.top import top_table
from sktime_xrocket.extras import require
from sktime_xrocket.memory import check_memory
from sktime_xrocket.progress import one_job, progress

#: Feature values held at a time while explaining.
HELD_VALUES = 2**23


class Explainer:
    """Explains a fitted model: which channel, which time scale, which pattern and when.

    Parameters
    ----------
    model : fitted XRocketClassifier, XRocketRegressor, or pipeline with an XRocket
    X, y : the background, usually the training set
        Without ``y``, the model's own predictions stand in.
    sampling_rate : float, optional
        Time points a second. With it, spans and time axes are in seconds.
    channel_groups : dict of name to channels, optional
        For ``importance(by="group")``.

    Notes
    -----
    It keeps copies of the model and of the background, so later changes to either do
    not reach it. A classifier of several label columns is explained for the first,
    unless a ``target`` is another column's name or a pair (column, class).
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        sampling_rate: float | None = None,
        channel_groups: Mapping[Any, Any] | None = None,
    ) -> None:
        if sampling_rate is not None and not (
            isinstance(sampling_rate, Real) and 0 < float(sampling_rate) < np.inf
        ):
            raise ValueError(f"sampling_rate must be above 0, got {sampling_rate!r}.")
        self.sampling_rate = sampling_rate
        outputs = take_apart(model)
        first = next(iter(outputs.values()))
        self._groups = group_of_channels(first.plan, channel_groups)
        given = first.unmatched_panel(X)
        columns: list[Any] = [None] * len(outputs)
        if y is not None:
            y = checked_targets(y, given, first.classes is None)
            columns = [np.asarray(y)] if None in outputs else label_columns(y, outputs)
        self._backgrounds = {
            name: Background(parts, parts.admit(given), own)
            for (name, parts), own in zip(outputs.items(), columns, strict=True)
        }
        self._background = next(iter(self._backgrounds.values()))
        self._attributors: dict[tuple[Background, Question], Attributor] = {}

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

    @property
    def exact(self) -> bool:
        """Whether the head is linear, so that attributions add up to the score."""
        return self._background.weights is not None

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
            ``importance`` sums to 1, ``low`` and ``high`` bound its 95% bootstrap
            interval, and ``importance[<class>]`` is its value within each class.
        """
        background, target = self._about(target)
        return importance_table(
            background, by, target, self._groups, self.sampling_rate
        )

    def top_features(self, n: int = 10) -> pd.DataFrame:
        """Return the features that do most for each class, without near-duplicates.

        Returns
        -------
        DataFrame indexed by feature name
            The row of ``feature_map_``, then the ``class`` that the feature speaks for,
            whether it is higher or lower there (``direction``), its ``separation``
            (the area under the ROC curve, or in regression the correlation) and a
            ``sentence``.
        """
        check_count("n", n, MAX_FEATURES)
        return top_table(self._background, n, self.sampling_rate)

    def explain(self, X: Any, target: Any = None, versus: Any = None) -> Explanation:
        """Return where in each case the evidence for the target lies.

        Parameters
        ----------
        X : panel, as for the model
        target : class or regression target's position, optional
            By default each case's predicted class, or the first target.
        versus : class, optional
            Explain the target's lead over this class.
        """
        background, target = self._about(target)
        plan, given = background.plan, background.parts.unmatched_panel(X)
        panel = background.parts.admit(given)
        explanation = self._explain(background, panel, target, versus)[0]
        if given.channels is None or not set(given.channels) <= set(plan.channels):
            return explanation
        return explanation.in_order(given.channels)

    def _explain(
        self, background: Background, panel: Panel, target: Any, versus: Any
    ) -> tuple[Explanation, list[Question]]:
        parts, plan = background.parts, background.plan
        check_memory(
            16 * panel.n_points * panel.n_channels, "The maps", "Explain fewer cases."
        )
        maps: list[Any] = [None] * len(panel)
        scores, base_values, edges = np.full((3, len(panel)), np.nan)
        questions: list[Question] = []
        step = HELD_VALUES // len(plan)
        with progress("explain", len(panel), "cases") as advance:
            for start in range(0, len(panel), step):
                part = panel.take(slice(start, start + step))
                features = parts.within_bounds(parts.features(part))
                all_scores = background.score(features)
                asking = defaultdict(list)
                for row, question in enumerate(
                    background.questions(all_scores, target, versus)
                ):
                    asking[question].append(row)
                    questions.append(question)
                for question, rows in asking.items():
                    cases = start + np.array(rows)
                    scores[cases] = question.ask(all_scores[rows])
                    base_values[cases] = background.base_value(question)
                    answers = self._answer(
                        background,
                        question,
                        panel.take(cases),
                        features[rows],
                        scores[cases],
                    )
                    for row, values, edge in answers:
                        maps[cases[row]], edges[cases[row]] = values, edge
                        advance(1)
        steps = tuple(type(step).__name__ for step in parts.before)
        explanation = Explanation(
            values=np.stack(maps) if panel.equal_lengths else maps,
            base_values=base_values,
            scores=scores,
            exact=self.exact,
            edge_scores=edges,
            targets=[background.columns[question.target] for question in questions],
            versus=versus,
            data=[panel.case(i).copy() for i in range(len(panel))]
            if panel.ragged
            else np.array(panel.padded(slice(None))[0]),
            ids=range(len(panel)) if panel.ids is None else panel.ids,
            channels=plan.channels,
            sampling_rate=self.sampling_rate,
            regression=background.classes is None,
            steps_before=steps,
            note=_note(self.exact, steps),
        )
        return explanation, questions

    def _answer(
        self,
        background: Background,
        question: Question,
        panel: Panel,
        features: np.ndarray,
        scores: np.ndarray,
    ) -> Iterator[tuple[int, np.ndarray, float]]:
        """Yield each case's position, map and edge score."""
        if not self.exact:
            for row in range(len(panel)):
                case = panel.case(row)
                values = occlusion.occlusion_map(
                    background, question, case, scores[row]
                )
                yield row, values, np.nan
            return
        if (key := (background, question)) not in self._attributors:
            self._attributors[key] = Attributor(background, question)
        for batch in batches(background.plan, panel):
            values, lengths = panel.padded(batch)
            maps, edges = self._attributors[key].attribute(
                values, lengths, features[batch]
            )
            for i, row in enumerate(panel.positions(batch)):
                yield row, maps[i, :, : lengths[i]], edges[i]

    @one_job()
    def faithfulness(self, X: Any, target: Any = None) -> pd.DataFrame:
        """Return deletion curves, to check the maps on your own data.

        The points that a map ranks highest are replaced with those of contrast cases.
        A faithful map loses more score than random windows do.

        Returns
        -------
        DataFrame indexed by the fraction of points replaced
            The mean score lost with this ``explanation``, with an ``occlusion`` map and
            with ``random`` windows.
        """
        background, target = self._about(target)
        panel = background.parts.panel(X)
        explanation, questions = self._explain(background, panel, target, None)
        curves = []
        with progress("faithfulness", len(panel), "cases") as advance:
            for i, question in enumerate(questions):
                case = (
                    background,
                    question,
                    panel.case(i),
                    explanation.scores[i],
                )
                own = explanation.values[i]
                maps = [own, occlusion.occlusion_map(*case) if self.exact else own]
                curves.append(occlusion.deletion_curves(*case, maps, seed=i))
                advance(1)
        return occlusion.curves_table(np.array(curves))

    def plot_importance(
        self, by: str | Sequence[str] = "channel", ax: Any = None, target: Any = None
    ) -> Any:
        """Draw ``importance`` as bars with their intervals; return the axes."""
        require("plot")
        from sktime_xrocket.explain.plotting.plots import TIME_SCALES, plot_importance

        if by == "dilation" and self._background.plan.kind.any():
            by = TIME_SCALES
        return plot_importance(self.importance(by, target), self.sampling_rate, ax)

    def plot_feature(self, name: str | int, ax: Any = None) -> Any:
        """Draw a feature's card in the place of ``ax``, which becomes its first panel.

        It shows the kernel's taps on a real signal, the activation against the
        threshold, and the feature's distribution in each class.
        """
        require("plot")
        from sktime_xrocket.explain.plotting.card import plot_card

        [position] = self._background.plan.find([name])
        return plot_card(self._background, position, self.sampling_rate, ax)

    @one_job()
    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML page for a reader who does not code."""
        require("plot")
        from sktime_xrocket.explain.plotting.report import render

        examples = self._explain(
            self._background, self._background.examples(), None, None
        )[0]
        page = render(
            self,
            self._background,
            examples,
            self._groups is not None,
            next(iter(self._backgrounds)),
        )
        Path(path).write_text(page, encoding="utf-8")
        return Path(path)


def _note(exact: bool, steps: tuple[str, ...]) -> str:
    note = (
        "Each map adds up exactly to the case's score, less the base value."
        if exact
        else "The head is not linear, so each map shows the score lost when a window "
        "is replaced with other data. It does not add up to the score."
    )
    if steps:
        note += (
            " The maps are of the series as XRocket saw them, after "
            f"{', '.join(steps)}, not of the original input."
        )
    return note
