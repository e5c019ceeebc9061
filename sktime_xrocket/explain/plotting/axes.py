"""What all plots share: colours, users' text, and the time axis."""

from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

INK, BLUE, RED, GREY, GAP = "#222222", "#3b75af", "#c4402f", "#8a8a8a", "#1a9850"
LONGEST_LABEL = 48
#: From so many seconds on, the axis has this unit, of this many seconds.
_TIME_UNITS = [
    (4e5, "days", 86_400),
    (2e4, "h", 3600),
    (600, "min", 60),
    (0.5, "s", 1),
    (0, "ms", 1e-3),
]
#: From so many seconds between ticks, dates have this form.
_DAY = "%Y-%m-%d"
_DATE_FORMS = [(86_400, "%m-%d\n%H:%M"), (60, "%H:%M"), (1, "%H:%M:%S"), (0, "%S.%f")]


def text(value: object, longest: int = LONGEST_LABEL) -> str:
    """Return users' text, shortened, in a form that matplotlib shows as it is."""
    plain = str(value)
    if len(plain) > longest:
        plain = f"{plain[: longest // 2]}…{plain[-longest // 2 + 1 :]}"
    return plain.replace("$", r"\$")


def set_title(ax: Axes, *lines: str, width: int = 64) -> None:
    """Give axes a title of some lines of plain text, each wrapped to a few."""
    wrapped = [
        text(own, 999) for line in lines for own in wrap(line, width, max_lines=3)
    ]
    ax.set_title("\n".join(wrapped), loc="left", fontsize="medium")


def percent(share: float, position: object) -> str:
    """Format a tick."""
    return f"{100 * share:g}%"


def axes_of_size(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the given axes, or new ones."""
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def split_axes(ax: Axes, heights: list[float], own: int = 0) -> list[Axes]:
    """Return subplots, one below another, in the place of ``ax``, which becomes one."""
    if (place := ax.get_subplotspec()) is None:
        raise ValueError("ax must be a subplot, as from matplotlib.pyplot.subplots.")
    grid = place.subgridspec(len(heights), 1, height_ratios=heights)
    ax.set_subplotspec(grid[own])
    add = ax.figure.add_subplot
    return [ax if row == own else add(grid[row]) for row in range(len(heights))]


def time_axis(
    ax: Axes, shown: range, sampling_rate: float | None, dates: Any = None
) -> np.ndarray:
    """Label the x axis, and return the place of each of these time points on it.

    Points stay evenly spaced under dates, as the model sees them.
    """
    points = np.array(shown, np.float64)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if (
        dates is not None
        and len(known := points[dates[shown.start : shown.stop].notna()]) > 1
    ):
        step = -(-len(known) // 5)
        step = next((n for n in (1, 2, 3, 6, 12, 24) if n >= step), step)
        ticks = dates[known[::step].astype(int)]
        apart = (ticks[1] - ticks[0]).total_seconds()
        form = next(form for least, form in _DATE_FORMS if apart >= least)
        if apart >= 86_400 and (ticks == ticks.normalize()).all():
            form = _DAY
        elif form == "%H:%M" and ticks.second.any():
            form += ":%S"
        labels = ticks.strftime(form)
        ax.set_xticks(
            known[::step], labels.str[:-3] if "f" in form and apart > 1e-3 else labels
        )
        ax.set_xlabel(
            "date" if form == _DAY else f"time, from {ticks[0]:%Y-%m-%d %H:%M}"
        )
        return points
    if sampling_rate is None:
        ax.set_xlabel("time point")
        return points
    _, unit, size = next(
        own for own in _TIME_UNITS if shown.stop / sampling_rate >= own[0]
    )
    ax.set_xlabel(f"time ({unit})")
    return np.asarray(points / sampling_rate / size)


def mark_filled(
    ax: Axes, times: np.ndarray, signal: np.ndarray, filled: np.ndarray
) -> Any:
    """Mark the points of a drawn signal that were interpolated; return the marks."""
    style: dict[str, Any] = {"color": GAP, "markersize": 3.5, "zorder": 4}
    return ax.plot(
        times[filled], signal[filled], "o", markerfacecolor="white", **style
    )[0]
