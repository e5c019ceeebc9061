"""The feature card: one feature on a real signal, and across the background."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sktime_xrocket.core.activations import activations
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.table import feature_table
from sktime_xrocket.core.views import Views
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.plotting.plots import (
    BLUE,
    GREY,
    INK,
    RED,
    axes_of_size,
    percent,
    text,
    time_axis,
)
from sktime_xrocket.explain.rounding import threshold_words
from sktime_xrocket.explain.words import (
    Units,
    channel_words,
    level_words,
    part_words,
    shape_words,
    signal_words,
    span_words,
)

CARD_SIZE = (9.0, 4.6)
MOST_CLASSES = 16
_NOTHING = ", there is nothing to measure"


def plot_card(
    background: Background, position: int, sampling_rate: float | None, ax: Axes | None
) -> Axes:
    """Split the place of ``ax`` into three panels, of which it becomes the first."""
    ax = axes_of_size(ax, CARD_SIZE)
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("ax must be a subplot, as from matplotlib.pyplot.subplots.")
    grid = place.subgridspec(2, 2, width_ratios=[2, 1])
    ax.set_subplotspec(grid[0, 0])
    below, beside = ax.figure.add_subplot(grid[1, 0]), ax.figure.add_subplot(grid[:, 1])

    plan = background.plan.take(np.array([position]))
    [row] = feature_table(plan).itertuples()
    shares = background.measured[:, position]
    # A case in which the feature is high, but not an outlier, and not just neutral.
    ranked = np.argsort(shares, kind="stable")
    ranked = ranked[shares[ranked] != plan.neutral[0]] if np.ptp(shares) else ranked
    case = ranked[[int(0.9 * len(ranked))]]
    values, lengths = background.panel.padded(case)
    activation = activations(plan, values, lengths)[0, 0]
    title = f"In case {text(background.panel.case_id(int(case[0])))}"
    threshold = threshold_words(background, position, row)
    channels = list(plan.combinations[plan.combination[0]])
    if row.kind == "shape":
        batch = plan.standardized(np, values, lengths)
        view = Views(np, batch.z, batch.inside).take(row.view, row.dilation)
        _draw_taps(ax, row, view[0, channels], activation, sampling_rate)
        _draw_activation(below, row, activation, sampling_rate, title, threshold)
    else:
        units = Units.of(plan, row)
        _draw_signal(ax, row, values[0, channels[0]], sampling_rate)
        _draw_level(below, row, units, activation, sampling_rate, title, threshold)
        shares = units.convert(shares.astype(float)) if row.kind == "mean" else shares
    beside.set_xlabel("mean" if row.kind == "mean" else "time above threshold")
    if row.kind != "mean":
        beside.xaxis.set_major_formatter(percent)
    _draw_distribution(beside, background, shares)
    for panel in (ax, below, beside):
        panel.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_taps(
    ax: Axes,
    row: Any,
    signals: np.ndarray,
    activation: np.ndarray,
    sampling_rate: float | None,
) -> None:
    """Show the stretch of signal around the best match, with the taps on it."""
    length, half = len(activation), CENTER * row.dilation
    # A match with all nine taps on the signal is the clearest, if there is one.
    margin = half if (activation[half:-half] > row.threshold).any() else 0
    best = margin + int(
        np.nan_to_num(activation, nan=-np.inf)[margin : length - margin].argmax()
    )
    taps = best + (np.arange(N_TAPS) - CENTER) * row.dilation
    real, heavy = (taps >= 0) & (taps < length), np.array(row.pattern) > 0
    shown = slice(max(0, best - 2 * half - 4), best + 2 * half + 5)
    times = time_axis(ax, length, sampling_rate)
    handles: list[tuple[Any, str]] = []
    for i, (label, signal) in enumerate(zip(row.channels, signals, strict=True)):
        style: dict[str, Any] = {
            "color": INK,
            "linewidth": 1,
            "linestyle": ["-", "--", ":", "-."][i % 4],
        }
        [line] = ax.plot(times[shown], signal[shown], **style)
        if len(signals) > 1:
            handles.append((line, text(channel_words(label), 20)))
        marks = [
            ax.scatter(
                times[taps[which]],
                signal[taps[which]],
                size,
                color,
                marker=marker,
                zorder=3,
            )
            for which, size, color, marker in [
                (real & heavy, 60, RED, "^"),
                (real & ~heavy, 30, BLUE, "v"),
            ]
        ]
    handles += zip(marks, ["weight +2", "weight -1"], strict=True)
    ax.margins(y=0.1)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.25 * (high - low))
    ax.legend(
        *zip(*handles, strict=True),
        ncols=4,
        frameon=False,
        fontsize="small",
        loc="upper left",
    )
    ax.set_ylabel(f"{row.view} view")
    shape = shape_words(row.pattern).capitalize()
    span = span_words(row.span, sampling_rate)
    heading = f"{shape} over {span} in {text(signal_words(row), 44)}"
    ax.set_title(f"{text(row.Index, 64)}\n{heading}", loc="left", fontsize="medium")


def _draw_activation(
    ax: Axes,
    row: Any,
    activation: np.ndarray,
    sampling_rate: float | None,
    title: str,
    words: str,
) -> None:
    times = time_axis(ax, len(activation), sampling_rate)
    ax.plot(times, activation, color=INK, linewidth=1)
    ax.update_datalim([(0, row.threshold), (times[-1], row.threshold)])
    title += _mark_above(ax, times, activation, row.threshold, words)
    ax.set_ylabel("activation")
    ax.set_title(title, loc="left", fontsize="medium")


def _mark_above(
    ax: Axes, times: np.ndarray, pooled: np.ndarray, threshold: float, words: str
) -> str:
    """Shade what is above the threshold, and say for how much of the time."""
    above = pooled > threshold
    ax.axhline(threshold, color=RED, linewidth=1, linestyle="--")
    style: dict[str, Any] = {"color": RED, "alpha": 0.3, "linewidth": 0}
    ax.fill_between(times, threshold, pooled, above, interpolate=True, **style)
    n_pooled = np.count_nonzero(~np.isnan(pooled))
    if n_pooled == 0:
        return _NOTHING
    return f", above {words} for {above.sum() / n_pooled:.0%} of the time"


def _draw_signal(
    ax: Axes, row: Any, signal: np.ndarray, sampling_rate: float | None
) -> None:
    """Show the channel that a level or mean is of."""
    ax.plot(time_axis(ax, len(signal), sampling_rate), signal, color=INK, linewidth=1)
    ax.set_ylabel(text(channel_words(row.channels[0]), 20))
    subject = text(level_words(row, sampling_rate) + part_words(row), 72)
    heading = f"{row.kind.capitalize()} of {subject}"
    ax.set_title(f"{text(row.Index, 64)}\n{heading}", loc="left", fontsize="medium")


def _draw_level(
    ax: Axes,
    row: Any,
    units: Units,
    activation: np.ndarray,
    sampling_rate: float | None,
    title: str,
    words: str,
) -> None:
    """Show the view in the channel's units, dark where it is pooled."""
    times = time_axis(ax, len(activation), sampling_rate)
    middles = (np.arange(len(times)) + 0.5) / len(times)
    view = units.convert(activation.astype(float))
    pooled = np.where((row.start <= middles) & (middles < row.stop), view, np.nan)
    ax.plot(times, view, color=GREY, linewidth=0.6)
    marker = "o" if np.count_nonzero(~np.isnan(pooled)) == 1 else ""
    ax.plot(times, pooled, color=INK, linewidth=1, marker=marker)
    if row.kind == "level":
        threshold = units.convert(row.threshold)
        title += _mark_above(ax, times, pooled, threshold, words)
    elif np.isnan(pooled).all():
        title += _NOTHING
    else:
        mean = activation[~np.isnan(pooled)].mean(dtype=float)
        ax.axhline(units.convert(mean), color=RED, linewidth=1, linestyle="--")
        title += f", the mean is {units.words(mean)}"
    ax.set_ylabel(f"{row.view} view")
    ax.set_title(title, loc="left", fontsize="medium")


def _draw_distribution(ax: Axes, background: Background, shares: np.ndarray) -> None:
    dots: dict[str, Any] = {"s": 9, "color": BLUE, "alpha": 0.55, "linewidths": 0}
    if background.outcome is not None:
        ax.scatter(shares, background.outcome[:, 0], **dots)
        ax.set_ylabel("target")
        ax.set_title("All cases", loc="left", fontsize="medium")
        return
    present = np.unique(background.labels)
    ordered = sorted(present, key=lambda c: -shares[background.labels == c].mean())
    title = "Each class"
    if len(ordered) > MOST_CLASSES:
        ordered = ordered[: MOST_CLASSES // 2] + ordered[-MOST_CLASSES // 2 :]
        title = f"Highest and lowest of {len(present)}"
    groups = [shares[background.labels == c] for c in ordered]
    rng = np.random.default_rng(0)
    for place, group in enumerate(groups):
        ax.scatter(group, place + rng.uniform(-0.18, 0.18, len(group)), **dots)
        low, middle, high = np.quantile(group, [0.25, 0.5, 0.75])
        ax.barh(place, high - low, 0.5, low, fill=False, edgecolor=GREY).patches[
            0
        ].sticky_edges.x.clear()
        ax.vlines(middle, place - 0.25, place + 0.25, color=INK)
    ax.set_yticks(
        range(len(groups)), [text(background.columns[c], 20) for c in ordered]
    )
    ax.set_ylim(len(groups) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.set_title(title, loc="left", fontsize="medium")
