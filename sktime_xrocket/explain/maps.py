"""The maps of some cases: where the evidence lies, over channels and time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from sktime_xrocket.core.panel import Panel
from sktime_xrocket.explain.attribution import Attributor, batches
from sktime_xrocket.explain.background import Background, Question
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.occlusion import Subject, occlusion_map
from sktime_xrocket.explain.union import Inputs
from sktime_xrocket.memory import check_memory
from sktime_xrocket.progress import progress

#: Feature values held at a time while explaining.
HELD_VALUES = 2**23


class Mapper:
    """Explains cases against one background, and keeps each question's baseline."""

    def __init__(self, background: Background, sampling_rate: float | None) -> None:
        self.background, self.sampling_rate = background, sampling_rate
        self._attributors: dict[Question, Attributor] = {}

    def explain(
        self, panel: Panel, inputs: Inputs, target: Any = None, versus: Any = None
    ) -> tuple[Explanation, list[Question]]:
        """Return the explanation of admitted cases, and what was asked of each."""
        background = self.background
        parts, n_rows = background.parts, panel.n_channels + len(inputs.names)
        check_memory(17 * panel.n_points * n_rows, "The maps", "Explain fewer cases.")
        maps: list[Any] = [None] * len(panel)
        scores, base_values, edges = np.full((3, len(panel)), np.nan)
        beside = np.zeros((len(panel), len(inputs.names)))
        questions: list[Question] = []
        step = HELD_VALUES // len(background.plan)
        with progress("explain", len(panel), "cases") as advance:
            for start in range(0, len(panel), step):
                part = slice(start, start + step)
                features = parts.within_bounds(parts.features(panel.take(part)))
                all_scores = background.score(features, inputs.take(part))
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
                    own = features[rows], inputs.take(cases), scores[cases]
                    beside[cases] = self._of_inputs(question, *own)
                    for row, values, edge in self._answer(
                        question, panel.take(cases), *own
                    ):
                        maps[cases[row]], edges[cases[row]] = values, edge
                        advance(1)
        data = (
            [panel.case(i).copy() for i in range(len(panel))]
            if panel.ragged
            else np.array(panel.padded(slice(None))[0])
        )
        filled: Any = (
            list(map(np.isnan, panel.cases)) if panel.ragged else np.isnan(panel.cases)
        )
        if inputs.names:
            shown = inputs.values @ (inputs.membership / inputs.membership.sum(axis=0))
            maps = _with_rows(maps, beside / panel.lengths[:, None])
            data, filled = _with_rows(data, shown), _with_rows(filled, np.isnan(shown))
        exact = background.linear is not None
        return Explanation(
            values=np.stack(maps) if panel.equal_lengths else maps,
            base_values=base_values,
            scores=scores,
            exact=exact,
            edge_scores=edges,
            targets=[background.columns[question.target] for question in questions],
            versus=versus,
            data=data if panel.ragged else np.asarray(data),
            filled=filled if panel.ragged else np.asarray(filled),
            dates=[panel.dates(i) for i in range(len(panel))],
            ids=range(len(panel)) if panel.ids is None else panel.ids,
            channels=(*background.plan.channels, *inputs.names),
            inputs=inputs.names,
            sampling_rate=self.sampling_rate,
            regression=background.classes is None,
            steps_before=parts.steps_before,
            note=_note(exact, parts.steps_before, inputs.names),
        ), questions

    def _answer(
        self,
        question: Question,
        panel: Panel,
        features: np.ndarray,
        inputs: Inputs,
        scores: np.ndarray,
    ) -> Iterator[tuple[int, np.ndarray, float]]:
        """Yield each case's position, map and edge score."""
        background = self.background
        if background.linear is None:
            for row in range(len(panel)):
                own = panel.case(row), inputs.take([row]), scores[row]
                yield row, occlusion_map(Subject(background, question, *own)), np.nan
            return
        if question not in self._attributors:
            self._attributors[question] = Attributor(background, question)
        for batch in batches(background.plan, panel):
            values, lengths = panel.padded(batch)
            maps, edges = self._attributors[question].attribute(
                values, lengths, features[batch]
            )
            for i, row in enumerate(panel.positions(batch)):
                yield row, maps[i, :, : lengths[i]], edges[i]

    def _of_inputs(
        self,
        question: Question,
        features: np.ndarray,
        inputs: Inputs,
        scores: np.ndarray,
    ) -> np.ndarray:
        """Return (cases, inputs): the score lost with each at its contrast mean."""
        background, lost = self.background, np.zeros((len(scores), len(inputs.names)))
        for i, own in enumerate(inputs.membership.T):
            cases = background.contrast(question)
            usual = np.average(
                background.inputs.values[cases], 0, background.counts[cases]
            )
            changed = inputs._replace(values=np.where(own, usual, inputs.values))
            lost[:, i] = scores - question.ask(background.score(features, changed))
        return lost


def _with_rows(cases: Any, values: np.ndarray) -> list[np.ndarray]:
    """Add a constant row to each case (channels, time) for each of its values."""
    pairs = zip(cases, values[..., None], strict=True)
    return [np.vstack([case, own.repeat(case.shape[1], axis=1)]) for case, own in pairs]


def _note(exact: bool, steps: tuple[str, ...], inputs: tuple[str, ...]) -> str:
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
    if inputs:
        note += " The last rows are the model's other inputs, spread evenly over time."
    return note
