"""Other libraries' containers as numpy's and pandas's."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

_NATIVE = (pd.Series, pd.DataFrame, np.ndarray, list, tuple)
#: sktime marks the index of a polars frame with this prefix.
_INDEX = "__index__"


def native(data: Any) -> Any:
    """Return a tensor as an array, and any library's frame or series as pandas's."""
    if isinstance(data, _NATIVE):
        return data
    if nw.dependencies.is_dask_dataframe(data):
        return data
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        # numpy has no bfloat16.
        narrow = data.is_floating_point() and data.element_size() < 4
        return (data.float() if narrow else data).numpy()
    other = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(other, nw.Series):
        return pd.Series(other.to_numpy(), name=other.name or None)
    if not isinstance(other, nw.DataFrame | nw.LazyFrame):
        return data
    other = other.collect() if isinstance(other, nw.LazyFrame) else other
    # Column by column, since to_pandas would need pyarrow.
    frame = pd.DataFrame({name: other[name].to_numpy() for name in other.columns})
    if marked := [name for name in other.columns if name.startswith(_INDEX)]:
        frame = frame.set_index(marked)
        frame.index.names = [name.removeprefix(_INDEX) for name in marked]
    return frame
