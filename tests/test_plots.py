from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor

pyplot = pytest.importorskip("matplotlib.pyplot")

AWKWARD = ["<script>alert(1)</script>", "$x^{", '"><img src=x>$a$']


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module", params=["classifier", "regressor"])
def found(request):
    rng = np.random.default_rng(0)
    codes = np.arange(12) % 3
    X = [
        pd.DataFrame(rng.normal(size=(40 + i, 3)) * (1 + c), columns=AWKWARD)
        for i, c in enumerate(codes)
    ]
    transformer = XRocket(3000, combination_order=2, views=("slope", "envelope"))
    if request.param == "classifier":
        model, y = XRocketClassifier(transformer), np.array(AWKWARD)[codes]
    else:
        model, y = XRocketRegressor(transformer), codes
    groups = {AWKWARD[0]: AWKWARD[:2]}
    return Explainer(model.fit(X, y), X, y, 50, groups), X, model.transformer_


def drawn_labels(ax):
    ax.figure.canvas.draw()
    return [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]


def test_importance_bars_show_the_table(found):
    ax = pyplot.subplots()[1]
    assert found[0].plot_importance("channel", ax=ax) is ax
    table = found[0].importance()
    assert drawn_labels(ax) == list(table.index)
    assert_allclose([bar.get_width() for bar in ax.patches], table.importance)
    assert len(drawn_labels(found[0].plot_importance(["kernel", "dilation"]))) == 24


def test_case_plot_shows_the_map(found):
    explanation = found[0].explain(found[1])
    ax = explanation.plot(5)
    assert drawn_labels(ax) == AWKWARD
    assert_allclose(ax.images[0].get_array(), explanation.values[5])
    assert ax.get_xlim() == pytest.approx((-0.01, 44.5 / 50))


def test_feature_card_shows_view_taps_and_threshold(found):
    explainer, _, transformer = found
    row = transformer.feature_map_.query("dilation == 1 and kind == 'shape'").iloc[-1]
    figure, axes = pyplot.subplots(2)
    ax = explainer.plot_feature(row.name, ax=axes[1])
    figure.canvas.draw()
    assert ax.get_ylabel() == "envelope view"
    assert [len(marks.get_offsets()) for marks in ax.collections] == [3, 6, 3, 6]
    heavy, light = (
        sum(marks.get_offsets()[:, 1].sum() for marks in ax.collections[i::2])
        for i in (0, 1)
    )
    activation, threshold = figure.axes[2].lines
    assert np.nanmin(np.abs(activation.get_ydata() - (2 * heavy - light))) < 1e-4
    assert threshold.get_ydata()[0] == row.threshold
    with pytest.raises(ValueError, match="Unknown feature"):
        explainer.plot_feature("other")


@pytest.mark.parametrize("kind", ["level", "mean"])
def test_a_card_shows_the_part_that_is_pooled_in_its_own_units(rng, kind):
    X, y = 500 + 20 * rng.normal(size=(10, 1, 64)), np.arange(10) % 2
    model = XRocketClassifier().fit(X, y)
    table = model.transformer_.feature_map_
    row = table.query(f"kind == '{kind}' and start == 0.5 and stop == 0.75").iloc[0]
    ax = Explainer(model, X, y).plot_feature(row.name)
    signal = ax.lines[0].get_ydata()
    _, pooled, line = (line.get_ydata() for line in ax.figure.axes[1].lines)
    assert "channel 0 in the third quarter of a case" in ax.get_title("left")
    assert np.flatnonzero(~np.isnan(pooled)).tolist() == list(range(32, 48))
    assert np.abs(pooled - signal)[32:48].max() < 1e-4
    own = (
        row.threshold * X.std() + X.mean() if kind == "level" else signal[32:48].mean()
    )
    assert line[0] == pytest.approx(own)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_keeps_text_as_text(found, tmp_path):
    page = Page(found[0].report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert AWKWARD[0] in page.text
    assert len(page.sources) > 10
    assert all(source.startswith("data:image/png;base64,") for source in page.sources)
    assert not pyplot.get_fignums()
