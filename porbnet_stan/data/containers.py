"""The containers that data come in, as pandas."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def as_pandas(source: Any) -> Any:
    """A polars table or column, or a pandas index, as a DataFrame or Series. Anything else is left as it is."""
    if isinstance(source, pd.Index) and not isinstance(source, pd.MultiIndex):
        return pd.Series(source, name=source.name)
    if not _is_polars(source):
        return source
    if hasattr(source, "collect"):
        raise TypeError("A polars LazyFrame holds no data yet. Call its .collect() first.")
    if hasattr(source, "columns"):
        return pd.DataFrame({name: _from_polars(source[name]) for name in source.columns})
    return _from_polars(source)


def has_index(source: Any) -> bool:
    """Whether the rows have labels of the caller's own, by which they could be out of step with others."""
    return isinstance(source, pd.Series | pd.DataFrame)


def as_series(source: Any, role: str) -> pd.Series:
    """Any one column."""
    source = as_pandas(source)
    if source is None:
        raise TypeError(f"{role} is missing.")
    if isinstance(source, pd.Series):
        return source
    if isinstance(source, pd.api.extensions.ExtensionArray):
        return pd.Series(source)
    if isinstance(source, pd.DataFrame):
        _check_one_column(source.shape[1], role)
        return source.iloc[:, 0]
    try:
        array = np.atleast_1d(source)  # keeps a masked array's mask, which pandas reads as missing
    except ValueError:
        raise ValueError(f"{role} must be a single column, but its rows differ in length.") from None
    _check_one_column(int(np.prod(array.shape[1:])), role)
    return pd.Series(array.reshape(-1))


def as_table(data: Any) -> pd.DataFrame | Mapping[Any, Any]:
    data = as_pandas(data)
    if not isinstance(data, pd.DataFrame | Mapping):
        raise TypeError(
            f"data must be a pandas DataFrame, a polars one or a dict of columns, not {type(data).__name__}."
        )
    return data


def select(data: Any, name: Any, role: str) -> pd.Series:
    """The column of a table that has the given name."""
    data = as_table(data)
    if name not in data:
        raise ValueError(f"There is no column {name!r} for {role}. The columns are {list(data)}.")
    found = data[name]
    if isinstance(found, pd.DataFrame):
        raise ValueError(f"{role} must be a single column, but {found.shape[1]} are named {name!r}.")
    return as_series(found, role).rename(name)


def _check_one_column(count: int, role: str) -> None:
    if count != 1:
        raise ValueError(f"{role} must be a single column, but it has {count}.")


def _is_polars(source: Any) -> bool:
    return type(source).__module__.partition(".")[0] == "polars"


def _from_polars(column: Any) -> pd.Series:
    """Through NumPy, since polars's own conversion needs pyarrow."""
    kind = column.dtype
    series = pd.Series(column.to_list() if kind.is_nested() else column.to_numpy(), name=column.name or None)
    if zone := getattr(kind, "time_zone", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)
    return series.astype(pd.CategoricalDtype(kind.categories.to_list())) if type(kind).__name__ == "Enum" else series
