"""The plot of which frequencies a model uses."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.signal import find_peaks

from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    RED,
    axes_of_size,
    percent,
    set_title,
)
from sktime_xrocket.explain.words import SLOWEST_HERTZ, band_words

SPECTRUM_SIZE = (8.0, 3.8)
#: A peak is named if it is this many times its column's median, and this share of the
#: highest in its column, and in both.
CLEAR_PEAK, LEAST_PEAK, LEAST_OVERALL = 2, 0.3, 0.05


def peaks(table: pd.DataFrame, column: str, sampling_rate: float | None) -> list[str]:
    """Name the clear peaks of one column of a spectrum, highest first."""
    values = np.pad(table[column].to_numpy(), 1)
    least = max(CLEAR_PEAK * np.median(values), LEAST_PEAK * values.max())
    least = max(least, LEAST_OVERALL * table.to_numpy().max(), 1e-9)
    found = find_peaks(values, height=least, prominence=least / 2, distance=8)[0]
    highest = table.index[found[np.argsort(-values[found])][:3] - 1] / (
        sampling_rate or 1
    )
    return [band_words(own, own, sampling_rate) for own in highest]


def plot_spectrum(
    table: pd.DataFrame, sampling_rate: float | None, ax: Axes | None
) -> Axes:
    """Draw both columns of a spectrum over a logarithmic axis."""
    ax, places = axes_of_size(ax, SPECTRUM_SIZE), table.index.to_numpy()
    label = "frequency (cycles a point)" if sampling_rate is None else "frequency (Hz)"
    if sampling_rate is not None and places[-1] < SLOWEST_HERTZ / 10:
        places, label = places * 86_400, "frequency (cycles a day)"
    for column, color in {"signal": BLUE, "modulation": RED}.items():
        named = peaks(table, column, sampling_rate)
        name = f"{column}: {', '.join(named) or 'no clear peak'}"
        ax.plot(places, table[column], color=color, linewidth=1.3, label=name)
        ax.fill_between(places, table[column], color=color, alpha=0.15, linewidth=0)
    ax.set(
        xscale="log", xlabel=label, ylabel="share of the evidence", xlim=places[[0, -1]]
    )
    ax.set_ylim(0, 1.3 * table.to_numpy().max() or 1)
    ax.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if places[-1] < 500 * places[0] else (1, 3))
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(percent)
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    set_title(ax, "Frequencies that the model uses")
    return ax
