"""The temperature that turns a classifier's scores into probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax

from sktime_xrocket.head.problem import HeldOut
from sktime_xrocket.head.scores import class_scores
from sktime_xrocket.head.validation import Cases

#: The gain in log-likelihood over guessing at which held-out scores are as likely to be
#: luck as skill. Overlapping cases are lucky together, so they need more.
LUCK, OVERLAP_LUCK = 1.5, 4.5
#: For a few cases it is at most this share of all that they can gain.
LUCKY_SHARE = 0.45


def fit_temperature(held_out: HeldOut, cases: Cases) -> float:
    """Return the temperature that makes held-out class scores most likely.

    It rises further if they beat guessing by so little that luck could explain it.
    """
    n_classes = max(held_out.scores.shape[1], 2)
    scores = class_scores(held_out.scores, n_classes)
    right = cases.classes[held_out.cases, None] == np.arange(n_classes)
    weights = held_out.weights / held_out.weights.sum()
    n_cases = min(cases.n_independent, 1 / np.square(weights).sum())
    # As in Platt's method, a little doubt in each label keeps a small training set
    # without errors from giving certainty.
    doubt = 1 / (n_cases + 2)
    softened = np.where(right, 1 - doubt, doubt / (n_classes - 1))

    def loss(log_temperature: float, wanted: np.ndarray) -> float:
        logs = log_softmax(scores / np.exp(log_temperature), axis=1)
        return float(-np.einsum("i,ik,ik->", weights, wanted, logs))

    best = minimize_scalar(loss, bounds=(-7, 5), args=softened, options={"xatol": 0.02})
    most = n_cases * np.log(n_classes)
    luck = OVERLAP_LUCK if cases.n_independent < len(cases.starts) else LUCK
    gain = most - n_cases * loss(best.x, right)
    return float(
        np.exp(best.x) / max(expit(gain - min(luck, LUCKY_SHARE * most)), 0.01)
    )
