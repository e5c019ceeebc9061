"""What a shape feature really responds to on the background, whatever its pattern."""

from dataclasses import replace

import numpy as np

from sktime_xrocket import engine
from sktime_xrocket.backends.choice import Compute
from sktime_xrocket.core.activations import activations
from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.explain.background import Background, Sides
from sktime_xrocket.explain.spectrum import Bands

#: The cases whose activations are looked at, and the most points of each.
MOST_CASES, MOST_POINTS = 24, 2**14
#: A band is named if it holds this share of the activation's variance, its edges are at
#: most so far apart, and a case has room for so many of its cycles.
BAND_SHARE, WIDEST_BAND, FEWEST_CYCLES = 0.6, 1.7, 3


def main_band(
    background: Background, position: int, cases: np.ndarray
) -> tuple[float, float] | None:
    """Return the frequencies, in cycles a point, that most of an activation lies in.

    A dilated kernel passes several bands, so only the data can say which one matters.
    """
    plan = background.plan.take(np.array([position]))
    some = background.panel.take(cases[pick_evenly(len(cases), MOST_CASES)])
    bands = Bands.of(length := int(np.median(some.lengths)))
    shares = np.zeros(len(bands.frequencies))
    values, lengths = some.padded(slice(None))
    found = activations(
        plan, values[..., :MOST_POINTS], lengths.clip(None, MOST_POINTS)
    )
    for activation in found[:, 0]:
        if len(existing := activation[~np.isnan(activation)]) > 2:
            variance = bands.power(existing.astype(np.float64)) * bands.widths
            shares += variance / (variance.sum() or 1)
    if not shares.any():
        return None
    below = np.append(0, shares.cumsum()) / shares.sum()
    lasts = below.searchsorted(below[:-1] + BAND_SHARE) - 1
    firsts = np.flatnonzero(lasts < len(shares))
    first = firsts[(lasts[firsts] - firsts).argmin()]
    low, high = bands.frequencies[[first, lasts[first]]].tolist()
    narrow = high <= WIDEST_BAND * low and low * length >= FEWEST_CYCLES
    return (low, high) if narrow else None


def rests_on_padding(background: Background, position: int, sides: Sides) -> bool:
    """Return whether a feature loses most of its contrast without the zero padding."""
    if background.plan.padding != "zero":
        return False
    plan = replace(background.plan.take(np.array([position])), padding="none")
    inner = engine.transform(plan, background.panel, Compute())[:, 0]
    with_it, without = (
        values[sides.own].mean() - values[sides.others].mean()
        for values in (background.measured[:, position], inner)
    )
    return bool(without * np.sign(with_it) < abs(with_it) / 2)
