"""The importance plot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sktime_xrocket.core.kernels import PATTERNS
from sktime_xrocket.core.kinds import NO_KERNEL
from sktime_xrocket.explain.importance import OTHER
from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    INK,
    axes_of_size,
    percent,
    set_title,
    text,
)
from sktime_xrocket.explain.words import channel_words, shape_words, span_words

MOST_BARS = 24
#: One dilation is a different stretch of time to a shape and to a level.
TIME_SCALES = ["kind", "dilation"]


def importance_size(n_groups: int) -> tuple[float, float]:
    """Return a figure size in inches that suits this many bars."""
    return 7.0, 1.2 + 0.24 * min(n_groups, MOST_BARS)


def group_labels(table: pd.DataFrame, sampling_rate: float | None) -> list[str]:
    """Name the rows of an importance table in words."""

    def words(key: str, value: Any, span: int, row: tuple[Any, ...]) -> str:
        if value == OTHER:
            return OTHER
        if key == "channel":
            return channel_words(value)
        if key == "channels":
            return " & ".join(map(channel_words, value))
        if key == "dilation":
            # The views' windows differ by a point or two at one dilation.
            of_levels = "kind" in keys and row[keys.index("kind")] != "shape"
            return "up to " * of_levels + span_words(span, sampling_rate)
        if key == "kind":
            return f"{value}s"
        if key == "kernel" and value == NO_KERNEL:
            return "no kernel: levels and means"
        if key == "kernel":
            return f"kernel {value}: {shape_words(PATTERNS[value])}"
        return str(value)

    keys = table.index.names
    rows = table.index if len(keys) > 1 else [(value,) for value in table.index]
    spans = table.get("span", [0] * len(table))
    return [
        ", ".join(
            dict.fromkeys(
                words(key, value, span, row)
                for key, value in zip(keys, row, strict=True)
            )
        )
        for row, span in zip(rows, spans, strict=True)
    ]


def plot_importance(
    table: pd.DataFrame, sampling_rate: float | None, ax: Axes | None
) -> Axes:
    """Draw an importance table's largest rows."""
    shown = table.head(MOST_BARS)
    if table.index.names == ["dilation"]:
        shown = shown.sort_values("span")
    elif table.index.names == TIME_SCALES:
        shown = shown.sort_values(["kind", "span"], ascending=[False, True])
    ax = axes_of_size(ax, importance_size(len(shown)))
    rows = np.arange(len(shown))
    ax.barh(rows, shown["importance"], height=0.68, color=BLUE)
    ax.hlines(rows, shown["low"], shown["high"], color=INK, linewidth=1.2)
    ax.set_yticks(
        rows, [text(label, 36) for label in group_labels(shown, sampling_rate)]
    )
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(percent)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_xlabel("share of the effect, with 95% interval")
    nouns = {"channels": "channel combination", "dilation": "time scale"}
    title = "Importance by " + " and ".join(nouns.get(k, k) for k in table.index.names)
    if len(shown) < len(table):
        title += f" (top {len(shown)} of {len(table)})"
    set_title(ax, title, width=36)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
