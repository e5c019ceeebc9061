"""The season and the window length, as the series suggest them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.signal import correlate, detrend, find_peaks

from sktime_xrocket.core.sample import pick_evenly
from sktime_xrocket.forecast.series import Series

#: The season is found from the last points of at most so many series.
SEASON_SERIES, SEASON_POINTS = 100, 20_000
LONGEST_SEASON = 1500
#: The peaks of each autocorrelation that are tried.
N_PEAKS = 4
#: A season that divides the best one, or the calendar's, wins if it repeats this share
#: as well.
SHORTER_SHARE, CALENDAR_SHARE = 0.85, 0.6
#: A season must exceed chance by a margin, which is smaller for these.
CUSTOMARY, CUSTOMARY_MARGIN, OTHER_MARGIN = (4, 7, 12, 24, 52), 0.8, 1.7
#: A window holds this many seasons, so that hourly data shows its weeks.
WINDOW_SEASONS = 7
#: It keeps within these lengths, unless one season is longer or the series are short.
USUAL_WINDOWS = (48, 400)
SHORTEST_WINDOW, FEWEST_WINDOWS = 2, 3
_CYCLES = pd.to_timedelta(["1h", "1D", "7D", "365.25D"])


def find_season(series: Sequence[Series]) -> int:
    """Return the number of points after which the series repeat best, or 1."""
    some = [series[i] for i in pick_evenly(len(series), SEASON_SERIES)]
    targets = [own.values[0, -SEASON_POINTS:] for own in some]
    targets = [(y - y[0]) / np.ptp(y) for y in targets if len(y) > 4 and np.ptp(y)]
    if not targets:
        return 1
    longest = min(int(np.median(list(map(len, targets)))) // 2, LONGEST_SEASON)
    calendar = _calendar_season(max(some, key=len).times)
    candidates = {calendar} & set(range(2, longest + 1))
    # Differences show a sharp season on a wandering level, and levels a smooth one.
    for change in (detrend, np.diff):
        curve = np.mean([_correlations(change(y), longest + 2) for y in targets], 0)
        peaks, found = find_peaks(curve, prominence=0)
        order = np.argsort(-found["prominences"] - curve[peaks])
        candidates.update(peaks[order[:N_PEAKS]].tolist())
    scores = {n: _repetition(targets, n, n == calendar) for n in sorted(candidates)}
    best = max(scores.values(), default=0)
    if best <= 0:
        return 1
    if scores.get(calendar, 0) >= CALENDAR_SHARE * best:
        return calendar
    longer = max(scores, key=scores.__getitem__)
    divides = (n for n in scores if abs(longer / n - round(longer / n)) < 0.03)
    return next(
        n
        for n in divides
        if scores[n] >= SHORTER_SHARE * best and (n == longer or 3 * n < 2 * longer)
    )


def _calendar_season(times: pd.Index) -> int:
    """Return the points in the shortest cycle of the calendar that has several."""
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return 1
    points = np.asarray(_CYCLES / ((times[-1] - times[0]) / (len(times) - 1)))
    # An hour is a cycle only to data that is finer than minutes.
    points = points[points >= [100, 2, 3, 2]]
    return round(points[0]) if len(points) else 1


def _correlations(y: np.ndarray, n_lags: int) -> np.ndarray:
    y = y - y.mean()
    products = correlate(y, y)[len(y) - 1 :][:n_lags]
    return np.pad(products / max(products[0], 1e-20), (0, n_lags - len(products)))


def _repetition(targets: list[np.ndarray], season: int, by_calendar: bool) -> float:
    """Return how far a point's correlation with that a season ago exceeds chance.

    A moving mean over one season is taken out first, so that a trend does not count.
    """
    found, n_pairs = [], 0
    for y in (own for own in targets if len(own) > season + 3):
        sums = np.append(0, y.cumsum())
        first = np.clip(np.arange(len(y)) - season // 2, 0, len(y) - season)
        rest = y - (sums[first + season] - sums[first]) / season
        early, late = (own - own.mean() for own in (rest[:-season], rest[season:]))
        found.append(
            early @ late / max(np.sqrt((early @ early) * (late @ late)), 1e-20)
        )
        n_pairs += len(late)
    if not found:
        return 0
    margin = CUSTOMARY_MARGIN if season in CUSTOMARY or by_calendar else OTHER_MARGIN
    return float(np.mean(found) - margin * np.sqrt(max(season / 3, 4) / n_pairs))


def find_window(series: Sequence[Series], season: int, horizon: int) -> int:
    """Return a window length that leaves most series some windows to train on."""
    lengths = np.array(list(map(len, series)))
    low, typical = np.quantile(lengths, [0.1, 0.5], method="lower").tolist()
    wanted = np.clip(max(WINDOW_SEASONS * season + 1, 2 * horizon), *USUAL_WINDOWS)
    window = min(wanted, typical // 3, low - horizon - FEWEST_WINDOWS, lengths.min())
    # A very short series must not take the season from the others.
    window = max(window, season + 1, min(typical // 3, 8))
    room = lengths.max() - horizon - FEWEST_WINDOWS + 1
    return int(max(min(window, room), SHORTEST_WINDOW))
