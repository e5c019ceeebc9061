"""Draws the picture of how-it-works.md."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sktime.datasets import load_gunpoint

from sktime_xrocket import XRocket

INK, BLUE, RED = "#222222", "#3b75af", "#c4402f"
PEAK = (-1, -1, -1, 2, 2, 2, -1, -1, -1)

X, _ = load_gunpoint(split="train", return_type="numpy3D")
transformer, signal = XRocket().fit(X), X[0, 0]
table = transformer.feature_map_
peaks = table[(table["view"] == "raw") & (table["pattern"] == PEAK)]
row = peaks[peaks["dilation"] == peaks["dilation"].max()].iloc[0]
activation = transformer.activations(X[:1], [row.name])[0, 0]
above, best = activation > row["threshold"], int(np.nanargmax(activation))
share = above.sum() / np.count_nonzero(~np.isnan(activation))

figure, axes = pyplot.subplots(4, sharex=True, figsize=(8, 7.5), layout="constrained")
colours, offsets = [RED if weight > 0 else BLUE for weight in PEAK], np.arange(-4, 5)
axes[0].bar(12 + offsets, PEAK, color=colours)
taps = best + offsets * row["dilation"]
axes[0].bar(taps, PEAK, color=colours)
axes[0].axhline(0, color=INK, linewidth=0.6)
axes[0].set_yticks([-1, 0, 2])
axes[1].plot(signal, color=INK)
axes[1].scatter(taps, signal[taps], c=colours, zorder=3)
for ax in axes[2:]:
    ax.plot(activation, color=INK)
axes[2].plot(best, activation[best], "o", color=RED)
axes[3].axhline(row["threshold"], color=RED, linestyle="--")
axes[3].fill_between(range(len(signal)), row["threshold"], activation, above, color=RED)
axes[3].set_xlabel("time point")
titles = [
    f"One kernel's weights, at the dilations 1 and {row['dilation']}",
    "A signal, with the wider kernel's taps where it matches best",
    "The activation: the weighted sum of the taps, wherever they all fit",
    f"The feature: the activation is above its threshold for {share:.0%} of its time",
]
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title, loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parent / "images/feature.png", dpi=100)
