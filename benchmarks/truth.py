"""Explanations against a known truth: outside maps, planted frequencies and refits.

It needs the "truth" extra, for the xaitimesynth package.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import recorded
import xaitimesynth as synth
from numpy.lib.stride_tricks import sliding_window_view
from timing import show
from xaitimesynth.metrics import auc_pr_score

from sktime_xrocket import Explainer, XRocketClassifier
from sktime_xrocket.explain.background import Question
from sktime_xrocket.explain.occlusion import Subject, occlusion_map
from sktime_xrocket.explain.union import Inputs


def explainer(X, y, **options):
    model = XRocketClassifier().fit(X, y, options.get("groups"))
    return Explainer(model, X, y, **options)


def outside_maps(normalization):
    """Yield the area under the precision-recall curve of our maps and of occlusion."""
    tasks = {
        "pulse or wave": (synth.gaussian_pulse(3.0), synth.seasonal(10, 3.0)),
        "step up or down": (synth.constant(2.0), synth.constant(-2.0)),
        "rise or fall": (
            synth.trend(endpoints=[-2, 2]),
            synth.trend(endpoints=[2, -2]),
        ),
        "fast or slow wave": (synth.seasonal(4, 2.0), synth.seasonal(12, 2.0)),
    }
    noises = {"white": synth.gaussian_noise(sigma=1.0), "red": synth.red_noise(phi=0.7)}
    for task, features in tasks.items():
        for colour, noise in noises.items():
            builder = synth.TimeSeriesBuilder(
                n_timesteps=200, normalization=normalization
            )
            for label, feature in enumerate(features):
                builder = builder.for_class(label).add_signal(noise)
                builder = builder.add_feature(
                    feature, random_location=True, length_pct=0.15
                )
            train, test = (
                builder.clone(n_samples=n, random_state=n).build() for n in (200, 60)
            )
            found = explainer(train["X"], train["y"])
            ours = found.explain(test["X"])
            subjects = (
                Subject(
                    found._background,
                    Question(target, None),
                    case,
                    Inputs(np.zeros((1, 0))),
                    score,
                )
                for target, case, score in zip(
                    ours.targets, test["X"], ours.scores, strict=True
                )
            )
            maps = {
                "ours": ours.values,
                "occlusion": np.array([*map(occlusion_map, subjects)]),
            }
            scores = {name: auc_pr_score(own, test) for name, own in maps.items()}
            yield {"task": task, "noise": colour} | scores


def frequencies():
    """Yield how far the spectrum's peak is from what was planted, at worst."""
    planted = {
        "signal": np.geomspace(0.01, 0.4, 9),
        "modulation": np.geomspace(0.005, 0.1, 5),
    }
    y = np.arange(80) % 2
    for column, rates in planted.items():
        misses, shuffled = [], []
        for seed, rate in enumerate(rates.repeat(3)):
            rng = np.random.default_rng(seed)
            wave = np.sin(
                2 * np.pi * rate * np.arange(1000) + rng.uniform(0, 7, (80, 1, 1))
            )
            X, wave = rng.normal(size=wave.shape), wave * y[:, None, None]
            X = X + wave / 2 if column == "signal" else X * (1 + 0.7 * wave)
            misses.append(abs(explainer(X, y).spectrum()[column].idxmax() / rate - 1))
            flat = explainer(X, rng.permutation(y)).spectrum()[column]
            shuffled.append(flat.max() / flat.median())
        yield {
            "column": column,
            "worst miss, %": 100 * max(misses),
            "shuffled: peak / median": max(shuffled),
        }


def bearings(folder):
    """Yield the peaks that tell each of the smallest faults from a sound bearing."""
    frame = pd.read_parquet(Path(folder, "cwru.parquet"))
    signals = {
        name: frame.drive_end[frame.recording == f"{name}_0"].to_numpy()
        for name in ("Normal", "OR007@6", "IR007")
    }
    cases = {
        name: sliding_window_view(x, 2048)[::512, None] for name, x in signals.items()
    }
    for fault in ("OR007@6", "IR007"):
        X = np.vstack([cases["Normal"], cases[fault]])
        y = np.arange(len(X)) >= len(cases["Normal"])
        table = explainer(X, y, sampling_rate=12_000).spectrum(True)
        yield {"fault": fault} | table.idxmax().to_dict()


def intervals(data):
    """Return how the channels' intervals from three disjoint sets of groups compare."""
    pairs, tables = [], []
    for turn in range(3):
        own = []
        for fold in range(recorded.N_FOLDS):
            cases = np.isin(data.groups, data.held_out(recorded.N_FOLDS * turn + fold))
            found = explainer(data.X[cases], data.y[cases], groups=data.groups[cases])
            own.append(found.importance().sort_index())
        pairs += [
            (a.low <= b.high) & (b.low <= a.high) for a, b in combinations(own, 2)
        ]
        tables += own
    return {
        "set": data.name,
        "overlap, %": 100 * np.mean(pairs),
        "mean width, points": 100 * np.mean([t.high - t.low for t in tables]),
        "channels clearly below the first": np.mean(
            [(t.high < t.low[t.importance.idxmax()]).sum() for t in tables]
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder of recordings")
    folder = parser.parse_args().recordings
    for normalization in ("none", "zscore"):
        print(f"xaitimesynth with normalization={normalization!r}")
        show(pd.DataFrame(outside_maps(normalization)), 2)
    show(pd.DataFrame(frequencies()))
    show(pd.DataFrame(bearings(folder)), 0)
    show(pd.DataFrame(map(intervals, [recorded.hapt(folder), recorded.skab(folder)])))


if __name__ == "__main__":
    main()
