"""The feature card: one feature on a real signal, and across the background."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sktime_xrocket.core.activations import activations
from sktime_xrocket.core.kernels import CENTER, N_TAPS
from sktime_xrocket.core.views import VIEWS, Views, reach
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    GREY,
    INK,
    RED,
    axes_of_size,
    mark_filled,
    percent,
    set_title,
    text,
    time_axis,
)
from sktime_xrocket.explain.sentences import Account
from sktime_xrocket.explain.words import Units, channel_words, share_words, signal_words

CARD_SIZE = (9.5, 5.2)
MOST_CLASSES = 16
_NOTHING = "there is nothing to measure"


class _Shown(NamedTuple):
    """The case on a card. ``signals``, ``views`` and ``filled`` are of its channels."""

    account: Account
    name: str
    signals: np.ndarray
    views: np.ndarray
    filled: np.ndarray
    activation: np.ndarray
    dates: Any

    def times(self, ax: Axes, points: range | None = None) -> np.ndarray:
        points = range(len(self.activation)) if points is None else points
        return time_axis(ax, points, self.account.sampling_rate, self.dates)


def plot_card(account: Account, ax: Axes | None) -> Axes:
    """Split the place of ``ax`` into three subplots, of which it becomes the first."""
    ax = axes_of_size(ax, CARD_SIZE)
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("ax must be a subplot, as from matplotlib.pyplot.subplots.")
    grid = place.subgridspec(2, 2, width_ratios=[2.2, 1])
    ax.set_subplotspec(grid[0, 0])
    below, beside = ax.figure.add_subplot(grid[1, 0]), ax.figure.add_subplot(grid[:, 1])

    row, shown = account.row, _typical_case(account)
    if row.kind == "shape":
        _draw_taps(ax, shown)
        heading = f"In {signal_words(row)}, {account.subject}"
    else:
        _draw_signal(ax, shown)
        heading = f"{row.kind.capitalize()} of {account.subject}"
    set_title(ax, row.Index, heading)
    _draw_activation(below, shown)
    beside.set_xlabel("mean")
    beside.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    if row.kind != "mean":
        beside.set_xlabel(f"time {'below' if account.below else 'above'} threshold")
        beside.xaxis.set_major_formatter(percent)
    _draw_distribution(beside, account.background, account.values)
    for own in (ax, below, beside):
        own.spines[["top", "right"]].set_visible(False)
    for own in (ax, below):
        own.ticklabel_format(axis="y", useOffset=False)
    return ax


def _typical_case(account: Account) -> _Shown:
    """Return the case nearest to the mean that the sentence gives for its class."""
    background, row = account.background, account.row
    plan, panel = background.plan.take(np.array([account.position])), background.panel
    own = account.sides.own if account.sides.own.any() else account.sides.others
    measured = own & (background.measured[:, account.position] != plan.neutral[0])
    cases = np.flatnonzero(measured if measured.any() else own)
    values = account.values[cases]
    case = int(cases[abs(values - values.mean()).argmin()])
    values, lengths = panel.padded(np.array([case]))
    batch, channels = (
        plan.standardized(np, values, lengths),
        list(plan.combinations[plan.combination[0]]),
    )
    about = (
        "with a high target"
        if background.classes is None
        else f"of class {background.columns[background.labels[case]]}"
    )
    return _Shown(
        account=account,
        name=f"case {panel.case_id(case)}, {about}",
        signals=values[0, channels],
        views=Views(np, batch.z, batch.inside).take(row.view, row.dilation)[
            0, channels
        ],
        filled=np.isnan(panel.cases[case][channels]),
        activation=activations(plan, values, lengths)[0, 0],
        dates=panel.dates(case),
    )


def _draw_taps(ax: Axes, shown: _Shown) -> None:
    """Show the stretch of signal where the match goes furthest, with the taps on it."""
    row, signals = shown.account.row, shown.views.astype(np.float64)
    activation = -shown.activation if shown.account.below else shown.activation
    length, half = len(activation), CENTER * row.dilation
    # A match with all nine taps on the signal is the clearest, if there is one.
    margin = half * (length > 2 * half)
    best = margin + int(
        np.nan_to_num(activation, nan=-np.inf)[margin : length - margin].argmax()
    )
    points = range(max(0, best - 2 * half - 4), min(best + 2 * half + 5, length))
    taps = best + (np.arange(N_TAPS) - CENTER) * row.dilation
    real, heavy = (taps >= 0) & (taps < length), np.array(row.pattern) > 0
    times, near = shown.times(ax, points), slice(points.start, points.stop)
    # Channels of different units can share an axis only as the kernel sees them.
    ax.set_ylabel(f"{row.view} view")
    if len(signals) == 1:
        signals = Units.of_view(shown.account.background.plan, row).convert(signals)
    # Without padding, a view has no value where its window leaves the case.
    edges = reach(VIEWS.index(row.view), row.dilation)
    if row.padding == "none":
        signals[:, : edges.before] = signals[:, max(length - edges.after, 0) :] = np.nan
    handles: dict[str, Any] = {}
    for i, (label, signal) in enumerate(zip(row.channels, signals, strict=True)):
        dashes = ["-", "--", ":", "-."][i % 4]
        [line] = ax.plot(times, signal[near], color=INK, linewidth=1, linestyle=dashes)
        if len(signals) > 1:
            handles[f"{text(channel_words(label), 14)}, standardized"] = line
        for name, which, size, color, marker in [
            ("weight +2", real & heavy, 60, RED, "^"),
            ("weight -1", real & ~heavy, 30, BLUE, "v"),
        ]:
            at = taps[which]
            handles[name] = ax.scatter(
                times[at - points.start],
                signal[at],
                size,
                color,
                marker=marker,
                zorder=3,
            )
        if shown.filled[i, near].any():
            handles["filled gap"] = mark_filled(
                ax, times, signal[near], shown.filled[i, near]
            )
    _legend(ax, handles)


def _legend(ax: Axes, handles: dict[str, Any]) -> None:
    """Put a legend in room of its own above the signal."""
    ax.margins(y=0.1)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.25 * (high - low) * -(-len(handles) // 3))
    ax.legend(
        handles.values(),
        handles,
        ncols=3,
        frameon=False,
        fontsize="small",
        loc="upper left",
    )


def _draw_signal(ax: Axes, shown: _Shown) -> None:
    """Show the channel that a level or mean is of."""
    times, [signal], [filled] = shown.times(ax), shown.signals, shown.filled
    ax.plot(times, signal, color=INK, linewidth=1)
    ax.set_ylabel(text(channel_words(shown.account.row.channels[0]), 16))
    if filled.any():
        _legend(ax, {"filled gap": mark_filled(ax, times, signal, filled)})


def _draw_activation(ax: Axes, shown: _Shown) -> None:
    """Show what is pooled, dark within the feature's part, against any threshold."""
    account, times = shown.account, shown.times(ax)
    row, units = account.row, account.units
    middles = (np.arange(len(times)) + 0.5) / len(times)
    view = units.convert(shown.activation.astype(float))
    pooled = np.where((row.start <= middles) & (middles < row.stop), view, np.nan)
    counted = ~np.isnan(pooled)
    width = 1 if len(times) < 500 else 0.6
    if row.kind != "shape":
        ax.plot(times, view, color=GREY, linewidth=0.6 * width)
    ax.plot(
        times, pooled, color=INK, linewidth=width, marker="o" * int(counted.sum() == 1)
    )
    ax.set_ylabel("match" if row.kind == "shape" else f"{row.view} view")
    finding, line = _NOTHING, units.convert(row.threshold)
    if row.kind == "mean" and counted.any():
        mean = shown.activation[counted].mean(dtype=float)
        finding, line = f"the mean is {units.words(mean)}", units.convert(mean)
    elif counted.any():
        beyond = counted & ((shown.activation > row.threshold) != account.below)
        style: dict[str, Any] = {"color": RED, "alpha": 0.3, "linewidth": 0}
        ax.fill_between(times, line, pooled, beyond, interpolate=True, **style)
        [share] = share_words(beyond.sum() / counted.sum())
        finding = f"{account.condition} for {share} of the time"
    if np.isfinite(line):
        ax.axhline(line, color=RED, linewidth=1, linestyle="--")
        ax.update_datalim([(times[0], line), (times[-1], line)])
    set_title(ax, f"In {shown.name}, {finding}")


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
        title = f"Highest and lowest\nof {len(present)} classes"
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
        range(len(groups)), [text(background.columns[c], 16) for c in ordered]
    )
    ax.set_ylim(len(groups) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.set_title(title, loc="left", fontsize="medium")
