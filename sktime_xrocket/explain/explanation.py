"""The result of explaining some cases, or the steps of a forecast."""

from typing import Any

from sktime_xrocket.explain.result import Result
from sktime_xrocket.extras import require


class Explanation(Result):
    """Attributions over channels and time.

    Attributes
    ----------
    values : ndarray, or list of ndarray where lengths differ
        Item ``i`` has the shape of case ``i``. Positive values speak for the target.
        Each of a union's other ``inputs`` adds a row, with its share spread over time.
    base_values : ndarray (n_cases,)
        The mean score of the background cases that the target is contrasted with.
    scores : ndarray (n_cases,)
        The target's score, less that of ``versus`` if given.
    exact : bool
        True for a linear head: ``values[i].sum() + base_values[i] == scores[i]``.
    edge_scores : ndarray (n_cases,)
        The part of ``scores - base_values`` from windows that reach past an end of the
        series into the zero padding, so 0 without padding. NaN unless ``exact``.
    targets : list
        The class or regression target that each case is explained for.
    versus : class or None
    data : like ``values``
        The cases as XRocket saw them.
    filled : like ``values``
        Where ``data`` was missing, and has been interpolated if it could be.
    dates : list of DatetimeIndex or None
        For a forecast, the time index of any kind.
    ids, channels : the labels of the cases and of the rows
    inputs : tuple of str
        The last of the ``channels``: the features that stand beside XRocket's.
    sampling_rate : float or None
    note : str
        How the map was made, and what it is a map of.
    window_length : int or None
        For a forecast, the points of each map that lie in the past. Each entry is then
        a step, ``scores`` are the forecasts, and ``ids`` are their times.

    See Also
    --------
    Explainer.explain, Explainer.explain_forecast : They return one.

    Examples
    --------
    >>> from sktime.datasets import load_basic_motions
    >>> from sktime_xrocket import Explainer, XRocketClassifier
    >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
    >>> found = Explainer(XRocketClassifier().fit(X, y), X, y).explain(X[:2])
    >>> found.values.shape
    (2, 6, 100)
    >>> total = found.values[0].sum() + found.base_values[0]
    >>> bool(abs(total - found.scores[0]) < 1e-6)
    True
    """

    def plot(self, i: int = 0, ax: Any = None) -> Any:
        """Draw one case, with its attributions behind the signal.

        For a forecast, it draws the series, the dates that move one step, and what they
        add up to.

        Parameters
        ----------
        i : int, default=0
            The position of the case or step.
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes
        """
        require("plot")
        from sktime_xrocket.explain.plotting.case import plot_case
        from sktime_xrocket.explain.plotting.forecast import plot_forecast

        draw = plot_case if self.window_length is None else plot_forecast
        return draw(self, i, ax)
