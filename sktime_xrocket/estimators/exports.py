"""The methods that take a model out of this package."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sktime_xrocket.core.settings import MAX_LENGTH, check_count
from sktime_xrocket.explain.parts import take_apart
from sktime_xrocket.extras import require
from sktime_xrocket.head.familiarity import Familiarity
from sktime_xrocket.head.linear import RidgeHead

if TYPE_CHECKING:
    from sktime_xrocket.nn import XRocketModel


class ExportMethods:
    """Part of ``ModelMethods``, which supplies the checks and the fitted state."""

    _require_one_output: Callable[[str], None]
    _require_record: Callable[[str], None]
    transformer_: Any
    estimator_: Any
    familiarity_: Familiarity

    def to_torch(self) -> "XRocketModel":
        """Return a torch module from (n_cases, n_channels, n_timepoints) to scores.

        It holds the features and the head, which must be linear. Its scores are those
        of ``decision_function``, or of a regressor's ``predict``. This needs the
        "torch" extra.

        Returns
        -------
        sktime_xrocket.nn.XRocketModel

        See Also
        --------
        to_onnx : The same model, to run without Python.

        Examples
        --------
        >>> import torch
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> XRocketClassifier().fit(X, y).to_torch()(torch.tensor(X)).shape
        torch.Size([40, 4])
        """
        head = self._linear_head()
        from sktime_xrocket.nn import XRocketModel

        return XRocketModel(self.transformer_.to_torch(), head)

    def to_onnx(self, path: str | PathLike[str], length: int | None = None) -> Path:
        """Write the model of ``to_torch`` as one ONNX file, for any number of cases.

        Its input ``x`` is float32 (n_cases, n_channels, length), or float64 where a
        channel's offset needs that. Its output ``scores`` is float64, and NaN for a
        case with a missing value. Its metadata lists the channels and the classes, and
        a classifier's temperature. This needs the "onnx" extra.

        Parameters
        ----------
        path : str or path
        length : int, optional
            The points in each case. By default the training cases' median.

        Returns
        -------
        Path

        See Also
        --------
        prune : A smaller model makes a smaller and faster file.

        Examples
        --------
        >>> from sktime.datasets import load_basic_motions
        >>> from sktime_xrocket import XRocketClassifier
        >>> X, y = load_basic_motions(split="train", return_type="numpy3D")
        >>> model = XRocketClassifier().fit(X, y)
        >>> model.prune(X, y).to_onnx("model.onnx")  # doctest: +SKIP
        """
        require("onnx")
        head, plan = self._linear_head(), self.transformer_.plan
        from sktime_xrocket.deploy.onnx_file import export

        if length is None:
            self._require_record("to_onnx without a length")
            length = round(self.familiarity_.length)
        check_count("length", length, MAX_LENGTH)
        about: dict[str, Any] = {"channels": plan.channels}
        if classes := getattr(self, "classes_", np.zeros(0)).tolist():
            about["classes"] = classes
        if classes and head is self.estimator_:
            about["temperature"] = head.temperature_
        return export(plan, head, int(length), path, about)

    def _linear_head(self) -> RidgeHead:
        self._require_one_output("to_torch and to_onnx")
        if isinstance(self.estimator_, RidgeHead):
            return self.estimator_
        return take_apart(self)[None].as_ridge_head()
