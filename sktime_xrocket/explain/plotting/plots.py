"""The importance plot and the case plot, and what all plots share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sktime_xrocket.core.kernels import PATTERNS
from sktime_xrocket.core.kinds import NO_KERNEL
from sktime_xrocket.explain.explanation import Explanation
from sktime_xrocket.explain.words import channel_words, shape_words, span_words

INK, BLUE, RED, GREY = "#222222", "#3b75af", "#c4402f", "#8a8a8a"
MOST_BARS = 24
LONGEST_LABEL = 48
#: One dilation is a different stretch of time to a shape and to a level.
TIME_SCALES = ["kind", "dilation"]


def text(value: object, longest: int = LONGEST_LABEL) -> str:
    """Return users' text, shortened, in a form that matplotlib shows as it is."""
    plain = str(value)
    if len(plain) > longest:
        plain = f"{plain[: longest // 2]}…{plain[-longest // 2 + 1 :]}"
    return plain.replace("$", r"\$")


def percent(share: float, position: object) -> str:
    """Format a tick."""
    return f"{100 * share:g}%"


def axes_of_size(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the given axes, or new ones."""
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def time_axis(ax: Axes, length: int, sampling_rate: float | None) -> np.ndarray:
    """Label the x axis, and return the place of each time point on it."""
    ax.set_xlabel("time point" if sampling_rate is None else "time (s)")
    return np.arange(length) / (sampling_rate or 1)


def importance_size(n_groups: int) -> tuple[float, float]:
    """Return a figure size in inches that suits this many bars."""
    return 6.4, 1.2 + 0.24 * min(n_groups, MOST_BARS)


def case_size(n_channels: int) -> tuple[float, float]:
    """Return a figure size in inches that suits this many channels."""
    return 8.0, 2.3 + 0.36 * min(n_channels, 40)


def group_labels(table: pd.DataFrame, sampling_rate: float | None) -> list[str]:
    """Name the rows of an importance table in words."""

    def words(key: str, value: Any, span: int, row: tuple[Any, ...]) -> str:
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
            words(key, value, span, row) for key, value in zip(keys, row, strict=True)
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
    ax.set_yticks(rows, [text(label) for label in group_labels(shown, sampling_rate)])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(percent)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.set_xlabel("share of the effect on the score, with 95% interval")
    nouns = {"channels": "channel combination", "dilation": "time scale"}
    title = "Importance by " + " and ".join(nouns.get(k, k) for k in table.index.names)
    if len(shown) < len(table):
        title += f" (top {len(shown)} of {len(table)})"
    ax.set_title(title, loc="left")
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_case(explanation: Explanation, i: int, ax: Axes | None) -> Axes:
    """Draw each channel in its own band, on a background coloured by attribution."""
    values = explanation.values[i]
    signal = np.asarray(explanation.data[i], dtype=np.float64)
    n_channels, length = values.shape
    ax = axes_of_size(ax, case_size(n_channels))
    times = time_axis(ax, length, explanation.sampling_rate)
    half_step = 0.5 / (explanation.sampling_rate or 1)
    limit = np.abs(values).max() or 1.0
    image = ax.imshow(
        values,
        cmap="RdBu_r",
        # Beyond the largest value, so that the signal stays visible on it.
        vmin=-1.3 * limit,
        vmax=1.3 * limit,
        aspect="auto",
        interpolation="nearest",
        extent=(-half_step, times[-1] + half_step, n_channels - 0.5, -0.5),
    )
    for row, series in enumerate(signal):
        middle, size = (series.max() + series.min()) / 2, np.ptp(series) or 1.0
        ax.plot(times, row - 0.84 * (series - middle) / size, color=INK, linewidth=0.9)
        if row:
            ax.axhline(row - 0.5, color="white", linewidth=1.5)
    rows = range(0, n_channels, 1 + n_channels // 50)
    ax.set_yticks(
        rows, [text(channel_words(explanation.channels[row])) for row in rows]
    )
    ax.set_ylim(n_channels - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)

    bar = ax.figure.colorbar(image, ax=ax, pad=0.02, aspect=18 + n_channels)
    bar.ax.set_ylim(-limit, limit)
    sides = "lowers ← → raises" if explanation.regression else "against ← → for"
    bar.set_label(sides)
    ax.set_title(_case_title(explanation, i), loc="left", fontsize="medium")
    return ax


def _case_title(explanation: Explanation, i: int) -> str:
    question = f"why class {text(explanation.targets[i])}"
    if explanation.regression:
        question = "why this prediction"
    elif explanation.versus is not None:
        question += f" and not {text(explanation.versus)}"
    score, base = explanation.scores[i], explanation.base_values[i]
    detail = f"score {score:#.3g}, from a base of {base:#.3g}"
    if not explanation.exact:
        detail += "; occlusion map, not exact"
    elif explanation.edge_scores[i]:
        detail += f"; {explanation.edge_scores[i]:+.2g} rests on padded edges"
    if explanation.steps_before:
        detail += (
            f"\nas XRocket saw it, after {text(', '.join(explanation.steps_before))}"
        )
    return f"Case {text(explanation.ids[i])}: {question}\n{detail}"
