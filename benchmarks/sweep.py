"""Every interface at one case, a usual size and ten times that.

Each cell is milliseconds, then in brackets the speed against MiniRocket through the
same interface where there is one. Models are fitted on the usual size.
"""

import pickle
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from aeon.transformations.collection.convolution_based import MiniRocket as AeonRocket
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.classification.kernel_based import RocketClassifier
from sktime.datatypes import convert_to
from sktime.forecasting.compose import make_reduction
from sktime.transformations.rocket import (
    MiniRocket,
    MiniRocketMultivariate,
    MiniRocketMultivariateVariable,
)
from timing import seconds, show, walks

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor, aeon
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
        "forecast 12 steps, with fit",
        *(partial(f.fit_predict, history, fh=range(1, 13)) for f in forecasters),
    )

    model = XRocketClassifier().fit(X_fit, y_fit)
    yield "torch module, CPU", partial(model.transformer_.to_torch(), torch.tensor(X))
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
        return
    found = Explainer(model, X, y)
    yield "Explainer", partial(Explainer, model, X, y)
    yield "importance", found.importance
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
