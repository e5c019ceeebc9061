"""The methods with which a model follows a recording."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from sktime_xrocket.estimators.features import shallow_copy
from sktime_xrocket.estimators.stream import Stream


class RecordingMethods:
    """Part of ``ModelMethods``, which supplies the checks."""

    _require_one_output: Callable[[str], None]
    _require_record: Callable[[str], None]

    def scan(self, recording: Any, stride: Any = None) -> pd.DataFrame:
        """Predict each window of a recording, as ``predict`` would.

        Windows have the training cases' median length. None crosses a hole in the time
        stamps, and they start anew after one. With the default head and no padding,
        overlapping windows share their work.

        Parameters
        ----------
        recording : DataFrame or array (n_timepoints, n_channels)
            A memmap is read a piece at a time.
        stride : int or duration, optional
            From one window to the next. By default their length, as in ``windows``.

        Returns
        -------
        DataFrame, indexed by each window's last time
            ``prediction`` is the class or value; several targets have ``prediction[0]``
            and so on. ``unfamiliar`` is the largest score of a channel. A classifier
            adds ``p[<class>]`` for each class. A recording that is shorter than a
            window gives no rows.

        See Also
        --------
        stream : The same rows, as the recording arrives.
        sktime_xrocket.events : The runs of one class in a timeline.

        Examples
        --------
        >>> import numpy as np
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> recording = np.hstack([X[0], X[10]]).T
        >>> XRocketClassifier().fit(X, y).scan(recording)["prediction"].to_dict()
        {99: 'standing', 199: 'running'}
        """
        return self.stream(stride).push(recording)

    def stream(self, stride: Any = None) -> Stream:
        """Return a stream, whose ``push(chunk)`` gives the rows of ``scan`` in turn.

        Parameters
        ----------
        stride : int or duration, optional
            As for ``scan``.

        Returns
        -------
        Stream

        See Also
        --------
        scan : The rows of a whole recording.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> stream = XRocketClassifier().fit(X, y).stream(stride=10)
        >>> len(stream.push(X[0].T[:60])), len(stream.push(X[0].T[60:]))
        (0, 1)
        """
        self._require_one_output("scan and stream")
        self._require_record("scan and stream")
        return Stream(shallow_copy(self), stride)
