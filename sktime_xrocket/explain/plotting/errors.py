"""A model's test results: a confusion matrix, or predictions against the truth."""

import numpy as np
from matplotlib.axes import Axes

from sktime_xrocket.explain.plotting.axes import BLUE, GREY, INK, set_title, text
from sktime_xrocket.explain.tested import Tested

#: Of more classes, those that are in most mistakes are shown.
MOST_CLASSES = 20


def errors_size(tested: Tested) -> tuple[float, float]:
    """Return a figure size in inches."""
    side = (
        4.6
        if tested.classes is None
        else 3.2 + 0.3 * min(len(tested.classes), MOST_CLASSES)
    )
    return side + 1, side


def plot_errors(tested: Tested, ax: Axes) -> None:
    """Draw what was predicted against what was so."""
    if tested.classes is None:
        ax.scatter(tested.truth, tested.predicted, 10, BLUE, alpha=0.5, linewidths=0)
        ax.axline((tested.truth.mean(),) * 2, slope=1, color=GREY, linewidth=1)
        ax.set(xlabel="true value", ylabel="prediction")
        ax.locator_params(nbins=5)
        ax.spines[["top", "right"]].set_visible(False)
        set_title(ax, "Each test case; on the line it is exact")
        return
    counts = np.zeros((len(tested.classes),) * 2, np.int64)
    np.add.at(counts, (tested.truth, tested.predicted), 1)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(shares):
        color = "white" if shares[row, column] > 0.6 else INK
        count = counts[shown[row], shown[column]]
        ax.text(
            column, row, count, ha="center", va="center", color=color, size="x-small"
        )
    labels = [text(tested.classes[own], 20) for own in shown]
    ax.set_xticks(range(len(shown)), labels, rotation=90)
    ax.set_yticks(range(len(shown)), labels)
    ax.set(xlabel="predicted class", ylabel="true class")
    some = f", in the {len(shown)} most confused classes" * (len(shown) < len(counts))
    set_title(ax, f"Test cases{some}")
