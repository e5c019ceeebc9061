"""One self-contained HTML page. Users' text is escaped, and figures are images."""

import base64
import io
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from matplotlib.figure import Figure

from sktime_xrocket.progress import progress

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 17px/1.55 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h2 {{ margin-top: 2.6rem; border-bottom: 1px solid #ddd }}
img {{ display: block; max-width: 100%; margin: 1rem 0; break-inside: avoid }}
summary {{ cursor: pointer; color: #2b5d8f }}
li {{ margin-bottom: 0.8rem }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def page(title: str, chapters: list[Iterator[str]]) -> str:
    """Return the page, given the HTML of each chapter's sections."""
    sections = []
    with progress("report", len(chapters), "chapters") as advance:
        for chapter in chapters:
            for section in chapter:
                sections.append(section)
                advance(0)
            advance(1)
    return _PAGE.format(title=escape(title), body="\n".join(sections))


def listed(words: list[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def tag(name: str, content: object) -> str:
    """Return an element that holds plain text."""
    return f"<{name}>{escape(str(content))}</{name}>"


def image(draw: Callable[..., Any], size: tuple[float, float], description: str) -> str:
    """Return a figure of this size in inches, which ``draw(ax=...)`` fills."""
    figure = Figure(size, layout="constrained")
    draw(ax=figure.subplots())
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    data = base64.b64encode(file.getvalue()).decode()
    attributes = f'alt="{escape(description)}" width="{size[0] * 96:.0f}"'
    return f'<img {attributes} src="data:image/png;base64,{data}">'
