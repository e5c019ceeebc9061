"""A whole model as a torch module: its guards, its features and its linear head."""

import numpy as np
import torch
from torch import Tensor, nn

from sktime_xrocket.core.spikes import spikes_cut
from sktime_xrocket.head.linear import RidgeHead


class XRocketModel(nn.Module):
    """Turns (cases, channels, time) into a model's scores. ``to_torch()`` makes one.

    The scores are float64, and have the shape and the order of ``decision_function``,
    or of a regressor's ``predict``.

    Attributes
    ----------
    encoder : XRocketEncoder
    linear : torch.nn.Linear
        The head, on unscaled features. It may be trained further.

    See Also
    --------
    XRocketEncoder : The features alone.
    """

    def __init__(self, encoder: nn.Module, head: RidgeHead) -> None:
        super().__init__()
        self.encoder, (n_scores, n_features) = encoder, head.coef_.shape
        # On this device the layer draws no random numbers for weights that it loses.
        self.linear = nn.Linear(n_features, n_scores, device="meta")
        self.linear.weight = nn.Parameter(torch.tensor(head.coef_, device="cpu"))
        self.linear.bias = nn.Parameter(torch.tensor(head.intercept_, device="cpu"))
        self.linear.requires_grad_(False)
        bounds = jumps = None
        if len(head.bounded_):
            bounds = torch.tensor(head.all_bounds(), device="cpu")
        if np.isfinite(head.largest_jumps_).any():
            jumps = torch.tensor(head.largest_jumps_[:, None], device="cpu")
        self.register_buffer("bounds", bounds)
        self.register_buffer("largest_jumps", jumps)

    def forward(self, x: Tensor) -> Tensor:
        """Return the scores.

        Parameters
        ----------
        x : Tensor (n_cases, n_channels, n_timepoints)

        Returns
        -------
        Tensor (n_cases, n_scores), or (n_cases,) for two classes or one target
        """
        if self.largest_jumps is not None:
            x = spikes_cut(torch, x.detach().double(), self.largest_jumps.double())
        features = self.encoder(x)
        if self.bounds is not None:
            features = features.clamp(*self.bounds.to(features.dtype))
        scores = self.linear(features.to(self.linear.weight.dtype))
        return scores.squeeze(1) if self.linear.out_features == 1 else scores
