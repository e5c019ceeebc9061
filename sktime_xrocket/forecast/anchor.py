"""The anchor: a blend of classic forecasts, which the head only has to correct.

Ridge regression shrinks toward zero, which would be the window's mean. On a short
series that is a poor guess, and a few weights on these forecasts are a good one. Each
is linear in the window, so the blend ends up as weights on the lags.
"""

import numpy as np
from scipy.optimize import nnls

from sktime_xrocket.core.sample import pick_evenly

#: How much a point counts beside the next one, in the averages that give a level.
LEVEL_DECAYS = (0.0, 0.6, 0.9)
SEASON_DECAYS = (0.0, 0.7)
#: Beyond this many times the usual error, a window has less pull the larger it is.
OUTLYING = 5
#: The most forecast values that the blend is fitted to.
MOST_VALUES = 2**16


def classic_forecasts(window: int, horizon: int, season: int) -> np.ndarray:
    """Return (forecasts, steps, window): levels, seasons, their changes and a drift."""
    steps, age = np.arange(1, horizon + 1)[:, None], np.arange(window)[::-1]
    found = [_average(decay**age) for decay in LEVEL_DECAYS]
    if 1 < season <= window:
        in_phase = (age + steps) % season == 0
        found += [_average(in_phase * k ** (age // season)) for k in SEASON_DECAYS]
    if 1 < season < window:
        found += [_change(k ** age[season:], season) for k in SEASON_DECAYS]
    # The drift compares whole seasons, so that the season does not count as one.
    period = season if season < window else 1
    n_points = min(period, window - period) if period > 1 else max(1, window // 6)
    if lag := (window - n_points) // period * period:
        found.append(steps * _change(age[lag:] < n_points, lag) / lag)
    return np.stack([np.broadcast_to(own, (horizon, window)) for own in found])


def _average(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _change(weights: np.ndarray, lag: int) -> np.ndarray:
    """Return the weights that average the last points' changes over a lag."""
    weights = _average(weights)
    return np.pad(weights, (lag, 0)) - np.pad(weights, (0, lag))


def fit_anchor(
    past: np.ndarray, targets: np.ndarray, season: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the anchor's weights (steps, window), and how much each window counts.

    A window counts less the larger its error, so that the fit minimizes absolute errors
    and one jump in a series does not decide it.
    """
    classic = classic_forecasts(past.shape[1], targets.shape[1], season)
    some = pick_evenly(len(past), max(MOST_VALUES // targets.shape[1], 64))
    forecasts = np.tensordot(past[some], classic.T, 1)
    # The first fit goes by the windows' own sizes, and each later one by its errors.
    weights = _weights(np.hstack([past, targets]))
    for _ in range(2):
        root = np.sqrt(weights[some])[:, None]
        design = (forecasts * root[..., None]).reshape(-1, len(classic))
        blend = _blend(design, (targets[some] * root).ravel())
        anchor = np.tensordot(blend, classic, 1)
        weights = _weights(targets - past @ anchor.T)
    return anchor, weights


def _blend(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    # Forecasts can be sums of each other. On such ties SciPy 1.14's solver may cycle,
    # so a faint penalty breaks them.
    n_forecasts = design.shape[1]
    penalty = 1e-5 * np.linalg.norm(design) * np.eye(n_forecasts)
    targets = np.pad(targets, (0, n_forecasts))
    return np.asarray(nnls(np.vstack([design, penalty]), targets, maxiter=1000)[0])


def _weights(errors: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.square(errors).mean(axis=1))
    usual = np.median(sizes[sizes > 1e-6]) if (sizes > 1e-6).any() else 1
    sizes = np.maximum(sizes / usual, 1)
    return np.asarray(1 / sizes / np.maximum(sizes / OUTLYING, 1))
