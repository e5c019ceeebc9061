"""One self-contained HTML page. Users' text is escaped, and figures are images."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.plotting import plots
from sktime_xrocket.explain.plotting.card import CARD_SIZE
from sktime_xrocket.progress import progress

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>What the model looks at</title>
<style>
body {{ font: 17px/1.55 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h2 {{ margin-top: 2.6rem; border-bottom: 1px solid #ddd }}
img {{ display: block; max-width: 100%; margin: 1rem 0; break-inside: avoid }}
summary {{ cursor: pointer; color: #2b5d8f }}
li {{ margin-bottom: 0.8rem }}
</style>
<h1>What the model looks at</h1>
{}
</html>
"""

_QUESTIONS = {
    "group": "Which groups of channels matter?",
    "channel": "Which channels matter?",
    "channels": "Which channels matter together?",
    "kind": "Level or shape?",
    "dilation": "On which time scale?",
    "view": "In which view of the signal?",
}
_HINTS = {
    "kind": "A shape is a pattern such as a peak, at any height. A level is the share "
    "of time above some value, and a mean is an average.",
    "dilation": "A time scale is the stretch of signal that one pattern covers, or "
    "that a level is averaged over.",
    "view": "Raw is the signal itself, slope its change from point to point, smooth "
    "its moving mean, trend the moving mean of the slope, and envelope how much it "
    "moves.",
}


def render(
    explainer: Any,
    background: Background,
    examples: Explanation,
    grouped: bool,
    column: Any,
) -> str:
    """Return the page."""
    chapters = [
        _introduction(background, column),
        _importances(explainer, background, grouped),
        _patterns(explainer),
        _cases(examples, background.plan.padding == "zero"),
    ]
    sections = []
    with progress("report", len(chapters), "chapters") as advance:
        for chapter in chapters:
            for section in chapter:
                sections.append(section)
                advance(0)
            advance(1)
    return _PAGE.format("\n".join(sections))


def _tag(name: str, content: object) -> str:
    return f"<{name}>{escape(str(content))}</{name}>"


def _image(
    draw: Callable[..., Any], size: tuple[float, float], description: str
) -> str:
    figure = Figure(size, layout="constrained")
    draw(ax=figure.subplots())
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    data = base64.b64encode(file.getvalue()).decode()
    attributes = f'alt="{escape(description)}" width="{size[0] * 96:.0f}"'
    return f'<img {attributes} src="data:image/png;base64,{data}">'


def _introduction(background: Background, column: Any) -> Iterator[str]:
    task = "predicts a number"
    if background.classes is not None:
        task = f"tells apart the classes {', '.join(map(str, background.columns))}"
    if column is not None:
        task += f" of {column}, the first of its labels and the subject of this page"
    levels = " It also measures how high each channel is." * bool(
        background.plan.kind.any()
    )
    yield _tag(
        "p",
        f"This model {task}. It slides small patterns, such as a peak or a rise, along "
        f"{len(background.plan.channels)} channel(s) and measures for what share of "
        f"the time each matches.{levels} It uses {len(background.plan):,} "
        "measurements. This page describes what it does on "
        f"{len(background.panel):,} cases.",
    )
    yield _tag(
        "p",
        "It shows what the model relies on, which need not be the cause in the real "
        "world. Channels that carry the same information share the credit.",
    )


def _importances(
    explainer: Any, background: Background, grouped: bool
) -> Iterator[str]:
    for key, question in _QUESTIONS.items():
        combined = background.plan.members.shape[1] > 1
        if (key == "group" and not grouped) or (key == "channels" and not combined):
            continue
        by_kind = key == "dilation" and background.plan.kind.any()
        table: pd.DataFrame = explainer.importance(
            plots.TIME_SCALES if by_kind else key
        )
        if len(table) == 1:
            continue
        first = plots.group_labels(table.head(1), explainer.sampling_rate)[0]
        answer = (
            f"The largest share, {table['importance'].iloc[0]:.0%}, goes to {first}."
        )
        yield _tag("h2", question)
        yield _tag(
            "p",
            f"{_HINTS.get(key, '')} {answer} The lines show how sure each share is.",
        )
        draw = partial(plots.plot_importance, table, explainer.sampling_rate)
        yield _image(draw, plots.importance_size(len(table)), answer)


def _patterns(explainer: Any) -> Iterator[str]:
    yield _tag("h2", "Which patterns?")
    yield _tag(
        "p",
        "A match is high where the signal has the pattern's shape, and negative where "
        "it has the opposite shape.",
    )
    yield "<ol>"
    for rank, (name, sentence) in enumerate(
        explainer.top_features(6)["sentence"].items()
    ):
        card = _image(partial(explainer.plot_feature, name), CARD_SIZE, sentence)
        details = (
            f"<details{' open' * (rank == 0)}><summary>See it on a signal</summary>"
        )
        yield f"<li>{escape(sentence)}{details}{card}</details></li>"
    yield "</ol>"


def _cases(examples: Explanation, padded: bool) -> Iterator[str]:
    yield _tag("h2", "When?")
    colours = "raise the prediction, and blue ones lower it"
    if not examples.regression:
        colours = "speak for the predicted class, and blue ones against it"
    edges = (
        "Near each end, a pattern overhangs the series and meets zeros: the padded "
        "edges. "
    )
    yield _tag(
        "p",
        f"Some typical cases. Red stretches {colours}. Each channel is scaled to its "
        f"own band. {edges * padded}{examples.note}",
    )
    for i in range(len(examples)):
        size = plots.case_size(len(examples.channels))
        yield _image(partial(examples.plot, i), size, f"Case {examples.ids[i]}")
