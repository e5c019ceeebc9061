"""Which frequencies a model uses, in the signal and in its modulation.

A kernel on a view is a filter. The model *relies* on a frequency as much as the
features that hear it serve the score, on average, so a band gains nothing from having
more of them. The spectrum is that reliance times how much the classes differ there.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import welch
from scipy.stats import norm, ttest_ind_from_stats

from sktime_xrocket.core.kernels import N_TAPS, PATTERNS
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.views import VIEWS, view_width
from sktime_xrocket.explain.background import Background, Sides, stratified
from sktime_xrocket.progress import progress

#: The most points in one Fourier transform, and the most cases and values in all.
LONGEST_SEGMENT, MOST_CASES, MOST_VALUES = 4096, 512, 2**23
#: Successive frequencies differ by this factor.
FREQUENCY_STEP = 1.02
#: A difference between classes counts from this many standard errors.
CHANCE = 4
#: Every frequency gets the mean reliance times this. The reliance alone would show
#: where the model has fitted noise, which it does most at high frequencies.
LEAST_DIFFERENCE = 0.05
#: For one class, what it lacks counts this much beside what it has.
ABSENCE = 0.25
ENVELOPE = VIEWS.index("envelope")


class Bands(NamedTuple):
    """Frequencies in cycles a point, and what averages a Fourier transform to them."""

    frequencies: np.ndarray
    segment: int
    averaging: np.ndarray

    @classmethod
    def of(cls, length: int) -> "Bands":
        """Return the bands from one cycle in a case to one in two points."""
        segment = int(np.clip(length, 4, LONGEST_SEGMENT))
        count = int(np.log(segment / 2) / np.log(FREQUENCY_STEP))
        frequencies = np.geomspace(1 / segment, 0.5, count)
        bins = np.fft.rfftfreq(2 * segment)[:, None]
        widths = np.maximum(frequencies * (FREQUENCY_STEP**2 - 1), 1 / segment)
        weights = np.maximum(1 - abs(bins - frequencies) / widths, 0)
        return cls(frequencies, segment, weights / weights.sum(axis=0))

    def power(self, signals: np.ndarray) -> np.ndarray:
        """Turn signals (..., time) into their power (..., frequencies)."""
        size = min(self.segment, signals.shape[-1])
        density = welch(signals, nperseg=size, nfft=2 * self.segment)[1]
        return np.asarray(density @ self.averaging)

    @property
    def widths(self) -> np.ndarray:
        """The share of all frequencies that each band stands for."""
        return np.asarray(np.gradient(self.frequencies))


def spectrum_table(
    background: Background,
    columns: list[int],
    channels: list[int],
    rate: float | None,
    absence: float,
) -> pd.DataFrame:
    """Return the table of ``Explainer.spectrum``, over some scores and channels.

    A frequency that is weaker in a class than in the others counts ``absence`` times.
    """
    plan, panel = background.plan, background.panel
    bands = Bands.of(int(np.median(panel.lengths)))
    size = np.clip(
        MOST_VALUES * len(panel) // (panel.n_points * len(channels)), 32, MOST_CASES
    )
    cases = stratified(background.labels, np.arange(len(panel)), int(size))
    powers = _powers(background, bands, cases, channels)
    evidence = background.evidence[columns].clip(0) * (plan.kind == Kind.SHAPE)
    table = {}
    for name, power in zip(("signal", "modulation"), powers, strict=True):
        chosen = (plan.kind == Kind.SHAPE) & (
            (plan.view == ENVELOPE) == (name == "modulation")
        )
        differences = [
            _difference(power, background.sides(c, cases), absence) for c in columns
        ]
        total, served = np.zeros(len(bands.frequencies)), 0.0
        for i, channel in enumerate(channels):
            own = np.flatnonzero(
                chosen & (plan.members == channel).any(axis=1)[plan.combination]
            )
            usual = np.exp(np.log(power[:, i]).mean(axis=0))
            reliance = _reliance(plan, own, evidence[:, own], bands, usual)
            total += (reliance * [own[i] for own in differences]).sum(axis=0)
            total += LEAST_DIFFERENCE * reliance.mean(axis=1).sum()
            served += evidence[:, own].sum()
        table[name] = total * served / (total.sum() or 1)
    index = pd.Index(bands.frequencies * (rate or 1), name="frequency")
    frame = pd.DataFrame(table, index)
    return frame / (frame.to_numpy().sum() or 1)


def _powers(
    background: Background, bands: Bands, cases: np.ndarray, channels: list[int]
) -> np.ndarray:
    """Return (2, cases, channels, frequencies): of the signal, and of its modulation.

    The modulation is relative to the case's own activity, so loudness is not in it.
    """
    plan, some = background.plan, background.panel.take(cases)
    powers = np.zeros((2, len(cases), len(channels), len(bands.frequencies)))
    with progress("spectrum", len(cases), "cases") as advance:
        for length in np.unique(some.lengths[some.lengths > 2]):
            own = np.flatnonzero(some.lengths == length)
            for batch in np.array_split(
                own, -(-len(own) * length * len(channels) // 2**20)
            ):
                if len(batch):
                    z = (
                        np.nan_to_num(some.padded(batch)[0][:, channels])
                        / (plan.scale * plan.peak)[channels, None]
                    )
                    activity = abs(np.diff(z))
                    activity /= activity.mean(axis=2, keepdims=True) + 1e-300
                    powers[:, batch] = bands.power(z), bands.power(activity)
                    advance(len(batch))
    return np.asarray(powers + 1e-6 * powers.mean(axis=(1, 3), keepdims=True) + 1e-300)


def _difference(power: np.ndarray, sides: Sides, absence: float) -> np.ndarray:
    """Return (channels, frequencies): the ratio of two sides' amplitudes, less 1.

    It is 0 where chance could give it.
    """
    own, others = (np.log(power[side]) for side in sides)
    if min(len(own), len(others)) < 2:
        return np.zeros(power.shape[1:])
    # The floor keeps cases that are exactly alike from counting as infinitely sure.
    moments = [
        (logs.mean(axis=0), logs.std(axis=0, ddof=1) + 1e-3, len(logs))
        for logs in (own, others)
    ]
    chance = ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False).pvalue
    beyond = (1 - CHANCE**2 / np.maximum(norm.isf(chance / 2), 1) ** 2).clip(0)
    amplitudes = [np.sqrt(power[side]).mean(axis=0) for side in sides]
    counted = np.where(amplitudes[0] >= amplitudes[1], 1, absence)
    ratio = np.maximum(*amplitudes) / np.minimum(*amplitudes)
    return np.asarray(beyond * (ratio - 1) * counted)


def _reliance(
    plan: Plan,
    features: np.ndarray,
    evidence: np.ndarray,
    bands: Bands,
    power: np.ndarray,
) -> np.ndarray:
    """Return (scores, frequencies): the mean evidence of features that hear each."""
    served = np.zeros((len(evidence), len(power)))
    hearing = np.zeros(len(power))
    keys = np.stack([plan.view[features], plan.dilation[features]], axis=1)
    for view, dilation in np.unique(keys, axis=0).tolist():
        own = (keys == (view, dilation)).all(axis=1)
        heard = responses(view, dilation, bands.frequencies) * power
        heard /= heard @ bands.widths[:, None] + 1e-300
        heard = heard[plan.kernel[features[own]]]
        served += evidence[:, own] @ heard
        hearing += heard.sum(axis=0)
    return np.asarray(served / (hearing + 1e-300))


def responses(view: int, dilation: int, frequencies: np.ndarray) -> np.ndarray:
    """Return each kernel's power response on a view, as (kernels, frequencies).

    For the envelope, that is its response to the size of the slope.
    """
    turns = np.exp(2j * np.pi * dilation * np.outer(np.arange(N_TAPS), frequencies))
    gain = np.sinc(view_width(view, dilation) * frequencies) / np.sinc(frequencies)
    if VIEWS[view] in ("slope", "trend"):
        gain = gain * 2 * np.sin(np.pi * frequencies)
    return np.asarray(np.square(abs(PATTERNS @ turns) * gain))
