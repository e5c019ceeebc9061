"""The torch core beside a plain torch baseline, on the CPU and on any GPU."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import torch
from sktime.transformations.rocket import MiniRocket, MiniRocketMultivariate
from timing import seconds, show, walks

from sktime_xrocket import XRocket
from sktime_xrocket.deploy.tensors import on_device


def baseline(model, device):
    """Return grouped conv1d, broadcast comparison and mean for the same features."""
    table, n_channels = model.feature_map_, len(model.channel_names_)
    weight = torch.tensor(list(table.pattern.unique()) * n_channels, device=device)
    weight = weight.float()[:, None]
    thresholds = {
        dilation: torch.tensor(rows.threshold.to_numpy(np.float32), device=device)
        for dilation, rows in table.groupby("dilation")
    }

    def encode(x):
        features = []
        for d, limits in thresholds.items():
            a = torch.conv1d(x, weight, padding=4 * d, dilation=d, groups=n_channels)
            above = a[:, :, None] > limits.view(len(weight), -1, 1)
            features.append(above.float().mean(dim=3).flatten(1))
        return torch.cat(features, dim=1)

    # The baseline's cases x kernels x thresholds x time tensor must fit in memory.
    batch = 16 if device == "cpu" else 500
    return lambda x: torch.cat([encode(part) for part in x.split(batch)])


def compare(shape, device):
    X = walks(*shape)
    # The baseline can make only the article's features.
    model = XRocket.article(thresholds="weighted", backend="torch", device=device).fit(
        X
    )
    x, encoder, plain = (
        torch.tensor(X, device=device),
        model.to_torch(),
        baseline(model, device),
    )
    n_features = encoder.out_features
    if device == "cpu":
        # The encoder would hand CPU tensors to numba.
        encoder = partial(on_device, model.plan, sizes=np.full(len(x), shape[2]))
    assert (encoder(x)[:16] - plain(x[:16])).abs().mean() < 1e-3

    def finish(function):
        function(x)[0, 0].item()

    ours, theirs = seconds(partial(finish, encoder), partial(finish, plain), budget=2)
    row = {"shape": shape, "ms": ours * 1e3, "x baseline": theirs / ours}
    if device == "cuda":
        peer = MiniRocket() if shape[1] == 1 else MiniRocketMultivariate()
        some = X[:200]
        [peer_time] = seconds(partial(peer.fit(some).transform, some))
        card = torch.cuda.get_device_properties(device)
        # An SM compares 64 float32 values a clock; clock_rate is in kHz.
        rate = card.multi_processor_count * 64 * card.clock_rate * 1e3
        row |= {
            "x MiniRocket": peer_time * len(X) / len(some) / ours,
            "ms with transfers": seconds(partial(model.transform, X))[0] * 1e3,
            "% of compare rate": 100 * X[:, 0].size * n_features / ours / rate,
        }
    return row


def main():
    if torch.cuda.is_available():
        print(torch.cuda.get_device_name())
        show(
            pd.DataFrame(compare(s, "cuda") for s in [(10_000, 1, 500), (2000, 6, 500)])
        )
    if "--gpu" in sys.argv:
        return
    print("Layers on one CPU thread")
    torch.set_num_threads(1)
    shapes = [
        (512, 1, 24),
        (256, 1, 150),
        (64, 1, 500),
        (16, 1, 5000),
        (64, 3, 200),
        (64, 6, 500),
    ]
    show(pd.DataFrame(compare(shape, "cpu") for shape in shapes))


if __name__ == "__main__":
    main()
