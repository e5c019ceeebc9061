"""The scan plot: predictions and unfamiliar stretches above a recording's signals."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    INK,
    axes_of_size,
    split_axes,
    text,
    time_axis,
)
from sktime_xrocket.explain.plotting.case import MOST_SCALED, draw_bands
from sktime_xrocket.explain.scanned import Scanned

#: A longer signal is drawn by the lowest and highest value of so many stretches.
STRETCHES = 2000
MOST_LISTED = 20


def plot_scan(scanned: Scanned, ax: Axes | None) -> Axes:
    """Draw two subplots in the place of ``ax``, which becomes that of the signals."""
    height = 1.2 + 0.5 * min(len(scanned.channels), MOST_SCALED)
    ax = axes_of_size(ax, (11, height + 2))
    above, _ = split_axes(ax, [1, height], own=1)
    times, n_points = scanned.times, len(scanned.times)
    dates = times if isinstance(times, pd.DatetimeIndex) else None
    places = time_axis(ax, range(n_points), scanned.sampling_rate, dates)
    starts = np.arange(0, n_points, -(-n_points // STRETCHES))
    extremes = [own.reduceat(scanned.values, starts) for own in (np.fmin, np.fmax)]
    signal = np.stack(extremes, axis=1).reshape(2 * len(starts), -1).T.astype(float)
    bar = draw_bands(
        ax, scanned.channels, places[starts].repeat(2), signal, scanned.evidence, places
    )
    regression = scanned.classes is None
    bar.set_label(
        "lowers ← → raises" if regression else "against ← → for the prediction"
    )
    above.sharex(ax)
    _draw_timeline(scanned, places, above)
    return ax


def _draw_timeline(scanned: Scanned, places: np.ndarray, ax: Axes) -> None:
    """Draw each window's answer at its middle, where its signal is."""
    timeline = scanned.timeline
    length, stride = timeline.attrs["length"], timeline.attrs["stride"]
    middles, n_points = scanned.ends - length // 2, len(places)
    shown = np.linspace(0, n_points - 1, min(n_points, 2 * STRETCHES)).astype(np.int64)
    row = ((middles[1:] + middles[:-1]) / 2).searchsorted(shown)
    covered = abs(middles[row] - shown) <= max(length, stride) / 2
    odd = covered & (timeline["unfamiliar"].to_numpy()[row] > 1)
    handles = [Patch(color=INK, label="unfamiliar")]
    across = ax.get_xaxis_transform()
    ax.fill_between(
        places[shown], 0, 0.18, odd, color=INK, transform=across, step="mid"
    )
    if scanned.classes is None:
        values = np.where(covered, timeline.iloc[row, 0], np.nan)
        ax.plot(places[shown], values, color=BLUE)
        ax.margins(y=0.3)
        ax.set_ylabel("prediction")
    else:
        codes = pd.Index(scanned.classes).get_indexer(timeline["prediction"])[row]
        palette = colormaps["tab10" if len(scanned.classes) <= 10 else "tab20"]
        colours = np.where(
            covered[:, None], palette(codes % palette.N), to_rgba("none")
        )
        extent = (*ax.get_xlim(), 0.22, 1)
        ax.imshow(colours[None], aspect="auto", interpolation="nearest", extent=extent)
        ax.set(ylim=(0, 1), yticks=[])
        handles[:0] = [
            Patch(
                color=palette(code % palette.N), label=text(scanned.classes[code], 22)
            )
            for code in np.unique(codes[covered])[:MOST_LISTED]
        ]
    ax.tick_params(axis="x", labelbottom=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(
        handles,
        [f" {handle.get_label()}" for handle in handles],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4 if scanned.classes is None or len(handles) > 7 else 7,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.2,
    )
