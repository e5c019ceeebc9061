"""The report on a forecaster."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sktime_xrocket.explain.forecast import Findings
from sktime_xrocket.explain.plotting.axes import (
    BLUE,
    GAP,
    GREY,
    percent,
    set_title,
    text,
)
from sktime_xrocket.explain.plotting.forecast import (
    FORECAST_SIZE,
    add_legend,
    amount,
    draw_series,
    plot_forecast,
    step_words,
)
from sktime_xrocket.explain.plotting.page import image, listed, page, tag
from sktime_xrocket.explain.words import channel_words

WIDE = (8.5, 3.0)
#: The channels whose reliance is drawn over time.
DRAWN_CHANNELS = 4


def forecast_page(found: Findings) -> str:
    """Return the page."""
    chapters = [_forecast(found), _reliance(found), _steps(found), _about(found)]
    return page(
        f"What the forecast of {found.explanation.channels[0]} rests on", chapters
    )


def _forecast(found: Findings) -> Iterator[str]:
    result, scores = found.explanation, found.explanation.scores
    size, peak = np.ptp(found.interval), int(scores.argmax())
    words = (
        f"The forecast lies between {amount(scores.min(), size)} and "
        f"{amount(scores[peak], size)}, and is highest for {step_words(result, peak)}. "
        "The band is to hold four in five of the values that follow."
    )
    if found.known:
        words = (
            "No future inputs were given, so this is the forecast of the last known "
            f"values, which the model may have been trained on. {words}"
        )
    if found.errors:
        model, naive = (
            amount(e, max(found.errors.values())) for e in found.errors.values()
        )
        repeated = "season" if found.season > 1 else "value"
        words += (
            f" On the test data it is off by {model} on average, and repeating the "
            f"last {repeated} by {naive}."
        )
    yield tag("p", words)
    yield image(partial(_draw_forecast, found), WIDE, words)


def _draw_forecast(found: Findings, ax: Axes) -> None:
    places = draw_series(found.explanation, 0, ax, marked=False)
    ax.fill_between(places, *found.interval.T, color=BLUE, alpha=0.2, label="80% band")
    if not np.isnan(found.truth).all():
        ax.plot(places, found.truth, color=GAP, label="what followed")
    add_legend(ax)


def _reliance(found: Findings) -> Iterator[str]:
    result, effects = found.explanation, found.effects
    yield tag("h2", "What does it usually go by?")
    if not effects.any():
        yield tag("p", "The series does not vary, so its mean is the forecast.")
        return
    window, shares = result.window_length or 0, effects / effects.sum()
    order = np.argsort(-shares.sum(axis=1), kind="stable")[:DRAWN_CHANNELS]
    names = [
        f"past values of {result.channels[0]}",
        *map(channel_words, result.channels[1:]),
    ]
    leaders = listed([f"{names[c]} ({shares[c].sum():.0%})" for c in order])
    ages = np.sort(np.argsort(-shares[0, window - 1 :: -1], kind="stable")[:3])
    words = f"It relies on {leaders}. " * (len(names) > 1) + (
        "Over all steps, the past values that count most lie "
        f"{listed([str(age) for age in ages])} steps back, where 0 is the last one."
    )
    yield tag("p", words)

    def draw(ax: Axes) -> None:
        times = np.arange(shares.shape[1]) - window + 1
        for c in order:
            own = slice(None if c else window)
            label = f" {text(channel_words(result.channels[c]), 16)}"
            ax.plot(times[own], shares[c, own], drawstyle="steps-mid", label=label)
        ax.axvline(0.5, color=GREY, linewidth=0.8)
        ax.set_ylim(0)
        ax.yaxis.set_major_formatter(percent)
        ax.set_xlabel("steps from the last known value")
        ax.spines[["top", "right"]].set_visible(False)
        set_title(ax, "Each time's share of all that moves a forecast")
        add_legend(ax)

    yield image(draw, WIDE, words)


def _steps(found: Findings) -> Iterator[str]:
    result = found.explanation
    yield tag("h2", "Why these values?")
    yield tag("p", f"This is the first step, the highest and the lowest. {result.note}")
    for i in dict.fromkeys(
        [0, int(result.scores.argmax()), int(result.scores.argmin())]
    ):
        yield image(
            partial(plot_forecast, result, i), FORECAST_SIZE, step_words(result, i)
        )


def _about(found: Findings) -> Iterator[str]:
    result = found.explanation
    words = f"The model reads the last {result.window_length} values"
    words += f", with a season of {found.season}." if found.season > 1 else "."
    if found.n_series > 1:
        words += f" It was trained on {found.n_series:,} series, and one is shown here."
    if result.steps_before:
        words += f" The inputs are those after {listed(list(result.steps_before))}."
    yield tag("h2", "About this page")
    yield tag(
        "p",
        f"{words} The page shows what it relies on, which need not be the cause in the "
        "real world. Times and inputs that say the same thing share the credit.",
    )
