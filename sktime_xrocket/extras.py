"""Errors that name the extra which a feature needs."""

from importlib.util import find_spec

_MODULES = {
    "torch": "torch",
    "plot": "matplotlib",
    "aeon": "aeon",
    "dask": "dask",
    "onnx": "onnxscript",
}


def require(extra: str) -> None:
    """Raise if the extra's library is not installed."""
    if find_spec(_MODULES[extra]) is None:
        raise ModuleNotFoundError(
            f"This needs {_MODULES[extra]}. Install sktime-xrocket with its '{extra}' "
            f'extra, sktime-xrocket[{extra}]: in a clone, pip install ".[{extra}]".'
        )
