"""Backtests beside seasonal naive, Theta, ridge on the lags and LightGBM.

forecasting.py RECORDINGS [--reduction] [--growth]
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime import datasets
from sktime.forecasting.compose import make_reduction
from statsmodels.tsa.forecasting.theta import ThetaModel
from timing import run_alone, show

from sktime_xrocket import XRocketForecaster, XRocketRegressor

GROWTH = """
import time, numpy as np, pandas as pd
from sktime_xrocket import XRocketForecaster
def panel(n_series, length):
    noise = np.random.default_rng(0).normal(size=(n_series, length))
    y = np.sin(np.arange(length) * np.pi / 12) + noise + noise.cumsum(1) / 10
    index = pd.MultiIndex.from_product([range(n_series), range(length)])
    return pd.DataFrame({{"y": y.ravel()}}, index)
XRocketForecaster().fit(panel(1, 300), fh=[1]).predict()
y, started = panel({}, {}), time.perf_counter()
XRocketForecaster().fit(y, fh=range(1, 25)).predict()
print(time.perf_counter() - started)
"""


class Task(NamedTuple):
    """Series as frames, the target first. Each round fits once and then forecasts.

    A round is a list of cutoffs, counted from the series' ends, and starts with the
    fit's.
    """

    name: str
    series: list
    season: int
    horizon: int
    rounds: list


def tasks(folder):
    read = {
        n: pd.read_parquet(Path(folder, f"{n}.parquet"))
        for n in ("victoria", "valencia", "m3_monthly")
    }
    # A stride of 25 hours visits every hour of the day.
    year = [list(range(-8760, -24, 25))]
    yield Task("victoria", [read["victoria"][["demand"]]], 24, 24, year)
    yield Task("victoria, with inputs", [read["victoria"]], 24, 24, year)
    yield Task("valencia NO2", [read["valencia"][["no2"]]], 24, 24, year)
    m3 = [
        s[["value"]].reset_index(drop=True)
        for _, s in read["m3_monthly"].groupby("series")
    ]
    yield Task("m3_monthly", m3, 12, 18, [[-18]])
    bundled = {
        "airline": (datasets.load_airline(), 12),
        "lynx": (datasets.load_lynx(), 10),
        "shampoo sales": (datasets.load_shampoo_sales(), 1),
        "PBS": (datasets.load_PBS_dataset(), 12),
        "US consumption": (datasets.load_uschange()[0], 1),
        "US GDP": (datasets.load_macroeconomic()["realgdp"], 1),
    }
    for name, (y, season) in bundled.items():
        ends = np.unique(np.linspace(-len(y) // 3, -6, 12).astype(int))
        frame = y.astype(float).reset_index(drop=True).to_frame()
        yield Task(name, [frame], season, 6, ends[:, None].tolist())


def stretch(task, start, stop):
    """Return y and X between two cutoffs."""
    own = [frame.iloc[start : stop or None] for frame in task.series]
    frame = own[0] if len(own) == 1 else pd.concat(own, keys=range(len(own)))
    return frame.iloc[:, :1], frame.iloc[:, 1:] if frame.shape[1] > 1 else None


def ours(task, ends):
    """Return the fitted forecaster, the seconds of its fit, forecasts and intervals."""
    model, (y, X) = XRocketForecaster(), stretch(task, None, ends[0])
    started = time.perf_counter()
    model.fit(y, X, range(1, task.horizon + 1))
    seconds, found = time.perf_counter() - started, []
    for before, end in zip([None, *ends], ends, strict=False):
        if before:
            model.update(*stretch(task, before, end))
        X = stretch(task, end, end + task.horizon)[1]
        found.append(
            np.hstack([model.predict(X=X), model.predict_interval(X=X, coverage=0.8)])
        )
    return model, seconds, np.vstack(found).T.reshape(3, -1, task.horizon)


def table(task, ends_of, window):
    """Return scaled lags with inputs, scaled targets, and means and spreads."""
    rows = []
    for frame in task.series:
        values, ends = frame.to_numpy(), np.array(ends_of(len(frame)), int)
        rows.append(values[ends[:, None] + np.arange(-window, task.horizon)])
    rows = np.concatenate(rows)
    past = rows[:, :window, 0]
    mean, size = past.mean(axis=1)[:, None], past.std(axis=1)[:, None]
    size = np.hypot(size, 0.1 * np.minimum(size.mean(), abs(mean) + size.mean() / 10))
    y = (rows[..., 0] - mean) / size
    inputs = rows[..., 1:].reshape(len(rows), -1)
    return np.hstack([y[:, :window], inputs]), y[:, window:], mean, size


def on_lags(regressor, task, ends, window):
    last = ends[0] - task.horizon
    X, y, *_ = table(task, lambda n: range(window, n + last + 1), window)
    started = time.perf_counter()
    regressor.fit(X, y)
    seconds = time.perf_counter() - started
    X, _, mean, size = table(task, lambda n: np.add(ends, n), window)
    return seconds, regressor.predict(X) * size + mean


def theta(y, task):
    seasonal = task.season > 1 and len(y) >= 2 * task.season
    model = ThetaModel(y[-1000:], period=task.season, deseasonalize=seasonal)
    return model.fit().forecast(task.horizon)


def ridge():
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 13)))


def backtest(task):
    errors, seconds, covered = defaultdict(list), defaultdict(float), []
    steps, season = np.arange(task.horizon), task.season
    for ends in task.rounds:
        targets = [(s.iloc[:, 0].to_numpy(), end) for end in ends for s in task.series]
        truth = np.array([y[end + steps] for y, end in targets])
        model, seconds_of_fit, (forecast, low, high) = ours(task, ends)
        seconds["XRocket"] += seconds_of_fit
        covered.append((low <= truth) & (truth <= high))
        found = {
            "naive": [y[end - season + steps % season] for y, end in targets],
            "Theta": [theta(y[:end], task) for y, end in targets],
        }
        trees = MultiOutputRegressor(LGBMRegressor(verbose=-1))
        for name, regressor in {"ridge": ridge(), "LightGBM": trees}.items():
            own, found[name] = on_lags(regressor, task, ends, model.window_length_)
            seconds[name] += own
        # Several series count alike, as in the mean absolute scaled error.
        sizes = [abs(y[season:end] - y[: end - season]).mean() for y, end in targets]
        sizes = np.array(sizes)[:, None] if len(task.series) > 1 else 1
        for name, values in (found | {"XRocket": forecast}).items():
            errors[name].append(abs(np.array(values) - truth) / sizes)
    naive = np.mean(errors.pop("naive"))
    return {
        "series": task.name,
        **{name: np.mean(own) / naive for name, own in errors.items()},
        "covered": np.mean(covered),
        "fit s": seconds["XRocket"] / len(task.rounds),
        "x LightGBM": seconds["LightGBM"] / seconds["XRocket"],
    }


def reduction(task):
    """Return the error of sktime's recursive reduction, over that with ridge."""
    errors, fh = np.zeros(2), np.arange(1, task.horizon + 1)
    y = task.series[0].iloc[:, 0].reset_index(drop=True)
    window = 2 * task.horizon if task.horizon > 6 else min(24, len(y) // 4)
    for i, regressor in enumerate([XRocketRegressor(), ridge()]):
        for ends in task.rounds:
            model = make_reduction(regressor, window_length=window).fit(y[: ends[0]])
            for end in ends[::4]:
                model.update(y[:end][-window:], update_params=False)
                errors[i] += abs(model.predict(fh) - y).mean()
    return {"series": task.name, "error over ridge's": errors[0] / errors[1]}


def growth():
    for shape in [
        (1, 10**4),
        (1, 10**5),
        (1, 10**6),
        (100, 200),
        (1000, 200),
        (10**4, 200),
    ]:
        seconds, peak = run_alone(GROWTH.format(*shape))
        yield {"series x points": shape, "s": float(seconds), "GB": peak / 1e9}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--reduction", action="store_true")
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    XRocketForecaster().fit(datasets.load_airline(), fh=[1]).predict()
    if options.growth:
        show(pd.DataFrame(growth()), digits=2)
    elif options.reduction:
        single = (
            t
            for t in tasks(options.folder)
            if np.shape(t.series[0])[1] * len(t.series) == 1
        )
        show(pd.DataFrame(map(reduction, single)), digits=2)
    else:
        rows = pd.DataFrame(map(backtest, tasks(options.folder))).set_index("series")
        rows.loc["geometric mean"] = gmean(rows)
        print("Mean absolute error, over the seasonal naive forecast's")
        show(rows.reset_index(), digits=3)


if __name__ == "__main__":
    main()
