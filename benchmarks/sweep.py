"""Every interface at one case, a usual size and ten times that.

Each cell is milliseconds, then in brackets the speed against the nearest peer, mostly
MiniRocket through the same interface. Models are fitted on the usual size.
"""

import pickle
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from aeon.transformations.collection.convolution_based import MiniRocket as AeonRocket
from lightgbm import LGBMRegressor
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.classification.kernel_based import RocketClassifier
from sktime.datatypes import convert_to
from sktime.forecasting.compose import make_reduction
from sktime.split import SlidingWindowSplitter
from sktime.transformations.rocket import (
    MiniRocket,
    MiniRocketMultivariate,
    MiniRocketMultivariateVariable,
)
from timing import seconds, show, walks

from sktime_xrocket import (
    Explainer,
    XRocket,
    XRocketClassifier,
    XRocketForecaster,
    XRocketRegressor,
    aeon,
    events,
    windows,
)
from sktime_xrocket.estimators.compat import ScikitLearnMixin

USUAL, CHANNELS, LENGTH = 70, 3, 173
SIZES = (1, USUAL, 10 * USUAL)


class FrameRocket(ScikitLearnMixin, MiniRocketMultivariate):
    """sktime's MiniRocket, with what it lacks to stand in a scikit-learn pipeline."""


def data(n_cases):
    y = np.arange(n_cases) % 3
    return walks(n_cases, CHANNELS, LENGTH) * (1 + y[:, None, None] / 3), y


def hierarchical(X):
    return pd.concat({"site": convert_to(X, "pd-multiindex")}, names=["site"])


def unequal(X):
    return [pd.DataFrame(case[:, : LENGTH - 7 * i % 120].T) for i, case in enumerate(X)]


@cache
def peer_classifier():
    return MiniRocketClassifier().fit(*data(USUAL))


def sensor_calls(X, y, model):
    X_fit = data(USUAL)[0]
    rocket = AeonRocket().fit(X_fit)
    options = {
        "without levels": {"levels": False},
        "signed pairs": {"combination_order": 2, "combination_method": "signed"},
    }
    for name, own in options.items():
        ours = aeon.XRocket(**own).fit(X_fit)
        yield f"transform, {name}", *(partial(m.transform, X) for m in (ours, rocket))
    gappy = np.where(np.arange(LENGTH) % 11 == 5, np.nan, X)

    def interpolated():
        rows = pd.DataFrame(gappy.reshape(-1, LENGTH).T).interpolate().to_numpy()
        return rocket.transform(np.array(rows.T).reshape(X.shape))

    filling = aeon.XRocket(missing="fill").fit(X_fit)
    yield "transform, filling gaps", partial(filling.transform, gappy), interpolated
    peer = partial(peer_classifier().predict_proba, X)
    yield "predict_proba", partial(model.predict_proba, X), peer
    yield "unfamiliar", partial(model.unfamiliar, X), peer
    if len(X) > 1:
        ours = partial(XRocketClassifier().fit, X, y, np.arange(len(X)) // 10)
        yield "fit with groups", ours, partial(MiniRocketClassifier().fit, X, y)


def recording_calls(X, model):
    """The recording is the cases end to end, and its stride an eighth of a window."""
    values, stride = np.concatenate(X, axis=1).T, LENGTH // 8
    frame = pd.DataFrame(values, pd.date_range("2025", periods=len(values), freq="s"))
    splitter = SlidingWindowSplitter(0, LENGTH, stride)
    yield (
        "windows",
        partial(windows, frame, np.zeros(len(frame)), LENGTH, stride),
        lambda: list(splitter.split_series(frame)),
    )
    cases = sliding_window_view(values, LENGTH, axis=0)[::stride].copy()
    peer = partial(peer_classifier().predict_proba, cases)
    yield "scan", partial(model.scan, frame, stride), peer
    yield "events", partial(events, model.scan(frame, stride))
    stream = model.stream(LENGTH)
    peer = partial(peer_classifier().predict_proba, X)
    yield "stream, a push of those windows", partial(stream.push, values), peer


def forecaster_calls(n_series):
    """Each case is a series of 60 points, and LightGBM gets the same window."""
    y = pd.DataFrame(walks(n_series, 1, 61)[:, 0].astype(float)).stack().to_frame()
    y.index.names = ["series", "time"]
    last, fh = y.index.get_level_values(1) == 60, range(1, 8)
    trees = make_reduction(
        LGBMRegressor(verbose=-1), window_length=20, pooling="global"
    )
    models = XRocketForecaster(), trees
    rows = sliding_window_view(y.to_numpy().reshape(n_series, -1), 27, 1).reshape(
        -1, 27
    )
    direct = MultiOutputRegressor(LGBMRegressor(verbose=-1))
    yield (
        "forecaster, fit",
        partial(models[0].fit, y[~last], fh=fh),
        partial(direct.fit, rows[:, :20], rows[:, 20:]),
    )
    trees.fit(y[~last], fh=fh)
    yield "forecaster, predict", *(m.predict for m in models)
    yield "forecaster, predict_interval", models[0].predict_interval
    yield "forecaster, update", partial(models[0].update, y[last])
    yield "explain_forecast", Explainer(models[0]).explain_forecast


@cache
def onnx_session():
    model, options = XRocketClassifier().fit(*data(USUAL)), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        return onnxruntime.InferenceSession(model.to_onnx(Path(folder, "m")), options)


def export_calls(X, model):
    x, rocket = torch.tensor(X), AeonRocket().fit(data(USUAL)[0])
    encoder = partial(model.transformer_.to_torch(), x)
    yield "torch encoder, CPU", encoder, partial(rocket.transform, X)
    peer = partial(peer_classifier().predict, X)
    yield "torch model, CPU", partial(model.to_torch(), x), peer
    given = {"x": X.astype(np.float32)}
    yield "onnxruntime", partial(onnx_session().run, None, given), peer


def calls(n_cases):
    """Yield a name, our call, and MiniRocket's if it has one."""
    (X, y), (X_fit, y_fit) = data(n_cases), data(USUAL)
    forms = {
        m: partial(convert_to, to_type=m)
        for m in ("numpy3D", "df-list", "nested_univ", "pd-multiindex")
    }
    for name, form in forms.items():
        models = [m().fit(form(X_fit)) for m in (XRocket, MiniRocketMultivariate)]
        yield f"transform, {name}", *(partial(m.transform, form(X)) for m in models)
    yield (
        "transform, hierarchical",
        partial(XRocket().fit(hierarchical(X_fit)).transform, hierarchical(X)),
    )
    series = pd.DataFrame(np.concatenate(X, axis=1).T)
    yield (
        "transform, one series of those points",
        *(
            partial(m().fit(series).transform, series)
            for m in (XRocket, MiniRocketMultivariate)
        ),
    )
    yield (
        "transform, unequal lengths",
        *(
            partial(m().fit(unequal(X_fit)).transform, unequal(X))
            for m in (XRocket, MiniRocketMultivariateVariable)
        ),
    )
    all_views = XRocket(views="all"), MiniRocketMultivariate()
    yield (
        "transform, all views",
        *(partial(m.fit(X_fit).transform, X) for m in all_views),
    )
    yield (
        "fit, sktime",
        *(partial(m().fit, X) for m in (XRocket, MiniRocketMultivariate)),
    )
    yield (
        "transform, aeon",
        *(partial(m().fit(X_fit).transform, X) for m in (aeon.XRocket, AeonRocket)),
    )

    def head():
        return StandardScaler(), RidgeClassifierCV()

    pairs = {
        "sktime classifier": (
            XRocketClassifier(),
            RocketClassifier(rocket_transform="minirocket"),
        ),
        "aeon classifier": (aeon.XRocketClassifier(), MiniRocketClassifier()),
        "aeon regressor": (aeon.XRocketRegressor(), MiniRocketRegressor()),
        "* pipeline": [
            m() * head()[0] * head()[1] for m in (XRocket, MiniRocketMultivariate)
        ],
        "scikit-learn pipeline, aeon.XRocket": [
            make_pipeline(m(), *head()) for m in (aeon.XRocket, AeonRocket)
        ],
        "scikit-learn pipeline, XRocket": [
            make_pipeline(m(), *head()) for m in (XRocket, FrameRocket)
        ],
    }
    for name, models in pairs.items():
        shift = 0.5 * ("regressor" in name) or 0
        yield (
            f"{name}, fit",
            *(partial(m.fit, X, y + shift) for m in models if n_cases > 1),
        )
        yield (
            f"{name}, predict",
            *(partial(m.fit(X_fit, y_fit + shift).predict, X) for m in models),
        )

    history = pd.Series(walks(1, 1, n_cases + 31)[0, 0].astype(float))
    regressors = (
        XRocketRegressor(),
        MiniRocket() * make_pipeline(StandardScaler(), RidgeCV()),
    )
    forecasters = [make_reduction(r, window_length=29) for r in regressors]
    yield (
        "reduction, fit and 12 steps",
        *(partial(f.fit_predict, history, fh=range(1, 13)) for f in forecasters),
    )

    model = XRocketClassifier().fit(X_fit, y_fit)
    yield from sensor_calls(X, y, model)
    yield from recording_calls(X, model)
    yield from forecaster_calls(n_cases)
    yield from export_calls(X, model)
    yield (
        "activations of 10 features",
        partial(model.transformer_.activations, X, range(0, 9000, 900)),
    )
    found = Explainer(model, X_fit, y_fit)
    yield "explain", partial(found.explain, X)
    viewed = XRocketClassifier(XRocket(views="all")).fit(X_fit, y_fit)
    yield "explain, all views", partial(Explainer(viewed, X_fit, y_fit).explain, X)
    yield "faithfulness", partial(found.faithfulness, X)
    if n_cases == 1:
        peer = MiniRocketClassifier().fit(X_fit, y_fit)
        yield "save", *(partial(pickle.dumps, m) for m in (model, peer))
        yield "load", *(partial(pickle.loads, pickle.dumps(m)) for m in (model, peer))
        with tempfile.TemporaryDirectory() as folder:
            yield "to_onnx", partial(model.to_onnx, Path(folder, "model.onnx"))
        return
    found = Explainer(model, X, y)
    yield "Explainer", partial(Explainer, model, X, y)
    yield "importance", found.importance
    yield "spectrum", found.spectrum
    yield "top_features", found.top_features
    with tempfile.TemporaryDirectory() as folder:
        yield (
            "report, with all plots",
            partial(found.report, Path(folder, "report.html")),
        )
    yield "prune", partial(model.prune, X, y)


def main():
    warnings.simplefilter("ignore")
    cells = {}
    for n_cases in SIZES:
        for name, *functions in calls(n_cases):
            row = cells.setdefault(name, dict.fromkeys(SIZES, ""))
            if functions:
                ours, *peer = seconds(*functions, budget=0.2)
                row[n_cases] = f"{ours * 1e3:.1f}" + "".join(
                    f" ({p / ours:.1f}x)" for p in peer
                )
            print(".", end="", file=sys.stderr, flush=True)
    table = (
        pd.DataFrame(cells).T.add_suffix(" cases").rename(columns={"1 cases": "1 case"})
    )
    print(f"\n{CHANNELS} channels x {LENGTH} points")
    show(table.reset_index(names="call"))


if __name__ == "__main__":
    main()
