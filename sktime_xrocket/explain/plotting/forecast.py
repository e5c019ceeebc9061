"""The forecast plot: the series, the dates that move one step, and their sum."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    GREY,
    INK,
    RED,
    axes_of_size,
    set_title,
    split_axes,
    text,
)
from sktime_xrocket.explain.result import Result
from sktime_xrocket.explain.words import channel_words

FORECAST_SIZE = (8.5, 8.0)
#: The dates of the target, and the inputs, that get a bar of their own.
NAMED_DATES, NAMED_INPUTS = 3, 4
_INPUT_COLOURS = ["#e08214", "#1a9850", "#8073ac", "#35978f"]


def time_words(times: pd.Index) -> list[str]:
    """Give times as briefly as tells them apart."""
    if isinstance(times, pd.DatetimeIndex) and (times == times.floor("min")).all():
        daily = (times == times.normalize()).all()
        return list(times.strftime("%Y-%m-%d" if daily else "%a %H:%M, %Y-%m-%d"))
    return [f"time {t}" if times.dtype.kind in "iu" else str(t) for t in times]


def amount(value: float, size: float, sign: str = "") -> str:
    """Give a value with the decimals that show changes of this size."""
    decimals = 2 - int(np.floor(np.log10(size))) if size > 0 else 2
    if not -9 < decimals < 9:
        return f"{value:{sign}.4g}"
    return f"{round(value, max(decimals, 0)) + 0:{sign},.{max(decimals, 0)}f}"


def sources(result: Result, i: int) -> list[tuple[str, float]]:
    """Name a step's shares: the target's main dates, its others, and inputs."""
    values, window = result.values[i], result.window_length
    words = time_words(result.dates[i])
    dates = np.argsort(-abs(values[0, :window]), kind="stable")
    found = [(f"its value at {words[t]}", values[0, t]) for t in dates[:NAMED_DATES]]
    found.append(("its other past values", values[0, dates[NAMED_DATES:]].sum()))
    totals = values[1:].sum(axis=1)
    order = np.argsort(-abs(totals), kind="stable")
    for c in order[:NAMED_INPUTS]:
        found.append((text(channel_words(result.channels[c + 1]), 28), totals[c]))
    if len(order) > NAMED_INPUTS:
        found.append(("all other inputs", totals[order[NAMED_INPUTS:]].sum()))
    return found


def step_words(result: Result, i: int) -> str:
    """Name the time of a step, and its series if there are several."""
    [when] = time_words(result.ids.get_level_values(-1)[[i]])
    if result.ids.nlevels == 1:
        return when
    return f"{when} of series {', '.join(map(str, result.ids[i][:-1]))}"


def plot_forecast(result: Result, i: int, ax: Axes | None) -> Axes:
    """Draw three subplots in the place of ``ax``, which becomes the first."""
    ax, i = axes_of_size(ax, FORECAST_SIZE), range(len(result))[i]
    _, of_dates, of_sum = split_axes(ax, [1, 0.8, 1.1])
    of_dates.sharex(ax)
    draw_series(result, i, ax)
    size = abs(result.values[i]).sum() / 2
    set_title(
        ax,
        f"Why {result.channels[0]} is forecast at {amount(result.scores[i], size)} "
        f"for {step_words(result, i)}",
    )
    _draw_dates(result, i, of_dates)
    _draw_sum(result, i, of_sum, size)
    return ax


def draw_series(result: Result, i: int, ax: Axes, marked: bool = True) -> np.ndarray:
    """Draw the window and the forecast of a step's series; return the steps' places."""
    window = result.window_length or 0
    own = [k for k, dates in enumerate(result.dates) if dates is result.dates[i]]
    places = window - 1 + np.array(result.targets)[own]
    ax.plot(result.data[i][0, :window], color=INK, linewidth=1.1, label="history")
    ax.plot(places, result.scores[own], ".-", color=BLUE, label="forecast")
    if marked:
        place = window - 1 + result.targets[i]
        ax.plot(place, result.scores[i], "o", color=RED, label="this step")
        ax.axhline(result.base_values[i], color=GREY, linestyle=":", label="base")
    ax.axvline(window - 0.5, color=GREY, linewidth=0.8)
    labels = dict(enumerate(time_words(result.dates[i])))
    labels |= zip(places, time_words(result.ids.get_level_values(-1)[own]), strict=True)
    ticks = list(range(window - 1, -1, -max(-(-window // 4), 1)))
    ticks += [places[-1]] * int(4 * (places[-1] - window + 1) >= window)
    words = [
        labels[t].removeprefix("time ").replace(",", "").rsplit(" ", 1) for t in ticks
    ]
    ax.set_xticks(ticks, ["\n".join(own) for own in words], fontsize="small")
    ax.set_ylabel(text(result.channels[0], 32))
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax)
    return np.asarray(places)


def add_legend(ax: Axes) -> None:
    """Put the legend beside the axes, where it covers nothing."""
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _draw_dates(result: Result, i: int, ax: Axes) -> None:
    values = result.values[i]
    times, name = np.arange(values.shape[1]), text(result.channels[0], 16)
    ax.bar(times, values[0], 0.9, color=INK, label=name)
    inputs = 1 + np.argsort(-abs(values[1:]).sum(axis=1), kind="stable")
    for c, colour in zip(inputs, _INPUT_COLOURS, strict=False):
        label = text(channel_words(result.channels[c]), 16)
        ax.plot(
            times, values[c], color=colour, drawstyle="steps-mid", label=f" {label}"
        )
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axvline((result.window_length or 0) - 0.5, color=GREY, linewidth=0.8)
    ax.tick_params(axis="x", labelsize="small")
    ax.set_ylabel("lowers ← → raises")
    ax.spines[["top", "right"]].set_visible(False)
    set_title(ax, "How much each time moves this step")
    if len(inputs):
        add_legend(ax)


def _draw_sum(result: Result, i: int, ax: Axes, size: float) -> None:
    shares, amounts = zip(*sources(result, i), strict=True)
    values, base = np.array(amounts), result.base_values[i]
    edges, rows = base + np.append(0, values.cumsum()), np.arange(len(values)) + 1
    ax.barh(rows, values, 0.66, edges[:-1], color=np.where(values > 0, RED, BLUE))
    ax.vlines(
        edges, np.append(0, rows), np.append(rows, rows[-1] + 1), GREY, linewidth=0.8
    )
    ax.plot(edges[[0, -1]], [0, rows[-1] + 1], "o", color=INK)
    names = ["recent mean and usual change", *shares, "forecast"]
    words = [amount(base, size), *(amount(v, size, "+") for v in values)]
    words.append(amount(edges[-1], size))
    ax.set_yticks(range(len(names)), names, fontsize="small")
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(names)), words, fontsize="small")
    for own in (ax, right):
        own.tick_params(axis="y", length=0)
    right.spines["right"].set_visible(False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    margin = np.ptp(edges) / 20 or 1
    ax.set_xlim(edges.min() - margin, edges.max() + margin)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.spines[["top", "right", "left"]].set_visible(False)
    set_title(ax, "How it adds up")
