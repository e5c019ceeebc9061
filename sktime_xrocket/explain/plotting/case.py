"""The case plot: each channel in its own units, on a background coloured by its map."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from sktime_xrocket.explain.plotting.axes import (
    INK,
    axes_of_size,
    mark_filled,
    set_title,
    text,
    time_axis,
)
from sktime_xrocket.explain.result import Result
from sktime_xrocket.explain.words import channel_words

#: The share of a channel's band that its signal fills.
FILL = 0.84
#: More channels leave no room for a scale on each.
MOST_SCALED = 40


def case_size(n_channels: int) -> tuple[float, float]:
    """Return a figure size in inches that suits this many channels."""
    return 8.5, 2.3 + 0.44 * min(n_channels, MOST_SCALED)


def plot_case(explanation: Result, i: int, ax: Axes | None) -> Axes:
    """Draw each channel in its own band, on a background coloured by attribution."""
    values, filled = explanation.values[i], explanation.filled[i]
    signal = np.asarray(explanation.data[i], dtype=np.float64)
    n_channels, length = values.shape
    ax = axes_of_size(ax, case_size(n_channels))
    times = time_axis(
        ax, range(length), explanation.sampling_rate, explanation.dates[i]
    )
    bar = draw_bands(ax, explanation.channels, times, signal, values, times, filled)
    bar.set_label("lowers ← → raises" if explanation.regression else "against ← → for")
    set_title(ax, *_title(explanation, i), width=56)
    return ax


def draw_bands(
    ax: Axes,
    channels: Sequence[Hashable],
    times: np.ndarray,
    signal: np.ndarray,
    values: np.ndarray,
    spanned: np.ndarray,
    filled: np.ndarray | None = None,
) -> Colorbar:
    """Draw a signal (channels, times) on values whose columns share ``spanned``."""
    n_channels = len(channels)
    half_step = (spanned[1] - spanned[0]) / 2 if len(spanned) > 1 else 0.5
    limit = np.abs(values).max() or 1.0
    image = ax.imshow(
        values,
        cmap="RdBu_r",
        # Beyond the largest value, so that the signal stays visible on it.
        vmin=-1.3 * limit,
        vmax=1.3 * limit,
        aspect="auto",
        interpolation="nearest",
        extent=(-half_step, spanned[-1] + half_step, n_channels - 0.5, -0.5),
    )
    ticks: dict[float, str] = {}
    for row, series in enumerate(signal):
        if row:
            ax.axhline(row - 0.5, color="white", linewidth=1.5)
        if not len(known := series[np.isfinite(series)]):
            ticks[row] = "missing"
            continue
        middle, size = (known.max() + known.min()) / 2, np.ptp(known) or 1.0
        drawn = row - FILL * (series - middle) / size
        ax.plot(times, drawn, color=INK, linewidth=0.9 if len(times) < 500 else 0.4)
        if filled is not None and filled[row].any():
            marks = mark_filled(ax, times, drawn, filled[row])
            ax.legend(
                [marks],
                ["filled gap"],
                loc="lower right",
                bbox_to_anchor=(1, 1),
                fontsize="small",
                frameon=False,
                borderaxespad=0,
            )
        ticks |= {row - FILL * (v - middle) / size: f"{v:.10g}" for v in _ticks(known)}
    rows = range(0, n_channels, 1 + n_channels // 50)
    ax.set_yticks(rows, [text(channel_words(channels[row]), 28) for row in rows])
    ax.set_ylim(n_channels - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "left"]].set_visible(False)
    if n_channels <= MOST_SCALED:
        scale = ax.secondary_yaxis("right")
        scale.set_yticks(list(ticks), list(ticks.values()), fontsize="x-small")
    bar = ax.figure.colorbar(image, ax=ax, pad=0.02, aspect=18 + n_channels)
    bar.ax.set_ylim(-limit, limit)
    return bar


def _ticks(series: np.ndarray) -> list[float]:
    """Return a round value near each end of the range, or a flat series' one."""
    if np.ptp(series) == 0:
        return [float(f"{series[0]:.6g}")]
    digits = -int(np.floor(np.log10(np.ptp(series) / 8)))
    ends = series.min() + np.ptp(series) * np.array([0.2, 0.8])
    return list(ends.round(digits) + 0)


def _title(explanation: Result, i: int) -> list[str]:
    question = f"why class {explanation.targets[i]}"
    if explanation.regression:
        question = "why this prediction"
    elif explanation.versus is not None:
        question += f" and not {explanation.versus}"
    score, base = explanation.scores[i], explanation.base_values[i]
    detail = f"score {_short(score)}, from a base of {_short(base)}"
    if not explanation.exact:
        detail += "; occlusion map, not exact"
    elif explanation.edge_scores[i]:
        detail += f"; {explanation.edge_scores[i]:+.2g} rests on padded edges"
    lines = [f"Case {explanation.ids[i]}: {question}", detail]
    if explanation.steps_before:
        lines.append(f"as XRocket saw it, after {', '.join(explanation.steps_before)}")
    return lines


def _short(value: Any) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}"
