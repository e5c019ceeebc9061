import re
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from sktime_xrocket import Explainer, XRocket, XRocketClassifier, XRocketRegressor

pyplot = pytest.importorskip("matplotlib.pyplot")
Text = pytest.importorskip("matplotlib.text").Text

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


def visible_texts(figure):
    """Return the text and the box of each label that is drawn."""
    drawn, draw = [], Text.draw

    def record(self, renderer):
        draw(self, renderer)
        if self.get_visible() and self.get_text():
            drawn.append((self.get_text(), self.get_window_extent(renderer).frozen()))

    figure.canvas.draw()
    figure.set_layout_engine("none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return drawn


@pytest.mark.parametrize(
    ("n_channels", "length", "step", "name"),
    [
        (2, 2048, "83333ns", "fan end"),
        (24, 60, None, "sensor"),
        (3, 100, "1h", "the volume flow rate at the second inlet of the cooling pump"),
    ],
)
def test_no_labels_overlap(rng, n_channels, length, step, name):
    codes = np.arange(18) % 3
    X = (
        rng.normal(size=(18, n_channels, length)) * (1 + codes[:, None, None]) / 50
        + 1013
    )
    times = step and pd.date_range("2025-03-01 07:00", periods=length, freq=step)
    names = [f"{name} {i}" for i in range(n_channels)]
    X = [pd.DataFrame(case.T, times, names) for case in X]
    X[0].iloc[5:9, 0] = np.nan
    y = np.array([f"{name} is of kind {code}" for code in codes])
    model = XRocketClassifier(XRocket(missing="fill")).fit(X, y)
    found, table = Explainer(model, X, y), model.transformer_.feature_map_
    undated = Explainer(model, [case.reset_index(drop=True) for case in X], y, 12_000)
    plots = [
        found.plot_importance(by) for by in ("channel", ["channel", "view"], "dilation")
    ]
    plots += [found.plot_spectrum(), undated.plot_spectrum()]
    for own in (found, undated):
        plots.append(
            own.explain(X[:1] if own is found else X[0].to_numpy().T[None]).plot()
        )
        plots += map(own.plot_feature, table.groupby("kind").tail(1).index)
    for figure in (ax.figure for ax in plots):
        texts = visible_texts(figure)
        for (one, box), (other, beside) in combinations(texts, 2):
            assert not box.padded(-1).overlaps(beside.padded(-1)), (one, other)
        for words, box in texts:
            assert figure.bbox.padded(2).count_contains(box.corners()) == 4, words


@pytest.mark.parametrize("layout", ["list", "long"])
def test_a_case_has_its_units_its_dates_and_its_gaps(rng, layout):
    days = pd.date_range("2025-01-01", periods=60)
    X = [
        pd.DataFrame({"bar": 1000 + 5 * rng.normal(size=40)}, days[i : i + 40])
        for i in range(8)
    ]
    X[3].iloc[[4, 5]] = np.nan
    X[2] = X[2].drop(days[10:20])
    X = X[3:] if layout == "long" else X
    X, y = pd.concat(X, keys=range(5)) if layout == "long" else X, np.arange(len(X)) % 2
    model = XRocketClassifier(XRocket(500, missing="fill")).fit(X, y)
    explanation = Explainer(model, X, y).explain(X)
    gaps = (
        {0: (3, [4, 5])} if layout == "long" else {3: (3, [4, 5]), 2: (2, range(8, 18))}
    )
    for i, (first_day, filled) in gaps.items():
        ax = explanation.plot(i)
        line, marks = ax.lines
        assert list(marks.get_xdata()) == list(filled)
        for place, label in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True):
            assert label.get_text() == f"{days[first_day + int(place)]:%Y-%m-%d}"
        [scale] = ax.child_axes
        values = [float(label.get_text()) for label in scale.get_yticklabels()]
        slope = np.polyfit(explanation.data[i][0], line.get_ydata(), 1)
        assert_allclose(scale.get_yticks(), np.polyval(slope, values), atol=1e-6)


def test_a_card_shows_a_case_of_its_sentences_class(motions):
    X, y = motions[:2]
    explainer = Explainer(XRocketClassifier().fit(X, y), X, y)
    for name, row in explainer.top_features(8).iterrows():
        title = explainer.plot_feature(name).figure.axes[1].get_title("left")
        case, label = re.match(r"In case (\d+), of class (\w+)", title).groups()
        assert y[int(case)] == label == row["class"]


def test_a_report_gives_findings_then_results_and_a_mistake(motions, tmp_path):
    X, y, X_test, y_test = motions
    y_test = np.where(np.arange(40) == 39, "walking", y_test)
    explainer = Explainer(XRocketClassifier(XRocket(2000)).fit(X, y), X, y)
    source = explainer.report(tmp_path / "page.html", X_test, y_test).read_text("utf-8")
    findings = re.search("<p>(.*?)</p>", source).group(1)
    assert len(re.findall(r"\.(?: |$)", findings)) == 3
    assert re.findall("<h2>(.*?)</h2>", source) == [
        *("How good is it?", "Which channels matter?", "Level or shape?"),
        *("In which view of the signal?", "Which frequencies?", "Which patterns?"),
        *("When?", "Where does it go wrong?", "About this page"),
    ]
    assert "On 40 test cases, it is right for 97.5%" in source
    assert "it says badminton, but the true class is walking" in source
    assert "were fitted again" in source
    with pytest.raises(ValueError, match="both X_test and y_test"):
        explainer.report(tmp_path / "page.html", X_test)


def test_a_report_on_another_head_says_what_its_intervals_cover(rng, tmp_path):
    X, y = rng.normal(size=(30, 2, 40)), rng.normal(size=30)
    model = XRocketRegressor(XRocket(500), Ridge(10)).fit(X, y)
    source = (
        Explainer(model, X, y).report(tmp_path / "page.html", X, y).read_text("utf-8")
    )
    assert "do not cover fitting it again" in source
    assert f"off by {abs(model.predict(X) - y).mean():.3g} on average" in source
