"""The containers that data come in, as pandas."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

# Whatever a user passes for rows: a table, a column, plain values or a column's name. It is checked as it is read.
Source: TypeAlias = object
Table: TypeAlias = pd.DataFrame | Mapping[Hashable, Source]  # whose columns can be selected by name
Label: TypeAlias = str | int | float  # a category, as a file can hold it


def as_pandas(source: Any) -> Source:
    """A polars or Arrow table or column, or a pandas index, as a DataFrame or Series. Others are left as they are."""
    if isinstance(source, pd.Index) and not isinstance(source, pd.MultiIndex):
        return pd.Series(source, name=source.name)
    library = type(source).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(source, "to_pandas"):
        return source.to_pandas(types_mapper=pd.ArrowDtype)
    if library != "polars":
        return source
    if hasattr(source, "collect"):
        raise TypeError("A polars LazyFrame holds no data yet. Call its .collect() first.")
    if hasattr(source, "columns"):
        return pd.DataFrame({name: _from_polars(source[name]) for name in source.columns})
    return _from_polars(source)


def has_index(source: Source) -> bool:
    """Whether the rows have labels of the caller's own, by which they could be out of step with others."""
    return isinstance(source, pd.Series | pd.DataFrame)


def as_series(source: Source, role: str) -> pd.Series:
    """One column in any container, as a Series."""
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
        array = np.atleast_1d(np.asanyarray(source))  # keeps a masked array's mask, which pandas reads as missing
    except ValueError:
        raise ValueError(f"{role} must be a single column, but its rows differ in length.") from None
    _check_one_column(int(np.prod(array.shape[1:])), role)
    if array.dtype.kind in "SU" and not isinstance(source, np.ndarray):  # NumPy has written any NaN as "nan"
        return pd.Series(array.reshape(-1)).mask(pd.isna(np.array(source, dtype=object).reshape(-1)))
    return pd.Series(array.reshape(-1))


def as_table(data: Source) -> Table:
    """The user's ``data``, as something whose columns can be selected by name."""
    data = as_pandas(data)
    if not isinstance(data, pd.DataFrame | Mapping):
        raise TypeError(
            f"data must be a pandas DataFrame, a polars one or a dict of columns, not {type(data).__name__}."
        )
    return data


def select(data: Source, name: Hashable, role: str) -> pd.Series:
    """The column of a table that has the given name."""
    data = as_table(data)
    if name not in data:
        raise ValueError(f"There is no column {name!r} for {role}. The columns are {list(data)}.")
    found = data[name]
    if isinstance(found, pd.DataFrame):
        raise ValueError(f"{role} must be a single column, but {found.shape[1]} are named {name!r}.")
    return as_series(found, role).rename(name)


def is_name(source: Source) -> bool:
    """Whether this can name a column, as text or a whole number can."""
    return isinstance(source, str | Integral) and not isinstance(source, bool | np.timedelta64)


def names_in(source: Source, data: Source) -> list[Hashable] | None:
    """The names of the columns that an argument gives, or None if it holds values.

    A whole number is a name only beside a table. A list with an entry for each of the table's rows holds values,
    unless its entries are texts that name columns.
    """
    names = source if isinstance(source, list) else [source]
    if not names or not all(map(is_name, names)):
        return None
    is_text = all(isinstance(name, str) for name in names)
    if data is None:
        return names if is_text else None
    table = as_table(data)
    if is_text and any(name in table for name in names):
        return names
    rows = len(table) if isinstance(table, pd.DataFrame) else np.asarray(next(iter(table.values()), [])).size
    return None if isinstance(source, list) and len(names) == rows else names


def resolve(source: Source, role: str, data: Source) -> Source:
    """The column of `data` that an argument names, or else the argument itself."""
    if (names := names_in(source, data)) is None or (data is None and isinstance(source, list)):
        return source
    if data is None:
        raise TypeError(f"{role} is the name {source!r}, so pass the table that has that column as data=.")
    _check_one_column(len(names), role)
    return select(data, names[0], role)


def as_rows(source: Source, names: Sequence[Hashable], columns: Collection[Hashable]) -> Source:
    """A Series that is one row of a table, as a DataFrame. Anything else is left as it is.

    `names` are those of the columns that are wanted, and `columns` those of all that the model uses.
    """
    if not (isinstance(source, pd.Series) and names and _is_row(source, names, columns)):
        return source
    return pd.DataFrame([source.to_list()], [0 if source.name is None else source.name], source.index)


def _is_row(series: pd.Series, names: Sequence[Hashable], columns: Collection[Hashable]) -> bool:
    """Whether a Series is labelled by columns, as a row is, and does not hold the values of one column."""
    labels = series.index
    if isinstance(labels, pd.MultiIndex) or not labels.is_unique:
        return False
    if len(names) > 1:
        return all(name in labels for name in names)
    if series.name == names[0]:
        return False
    if isinstance(names[0], str):
        return any(isinstance(name, str) and name in labels for name in columns)
    # Default labels are numbers too, so a row of numbered columns must have a name, and no label but the model's.
    return series.name is not None and names[0] in labels and bool(labels.isin(list(columns)).all())


def is_categorical(series: pd.Series) -> bool:
    """Whether a column holds text, booleans or categories."""
    return holds_categories(series) or pd.api.types.infer_dtype(series) == "boolean"


def holds_categories(series: pd.Series) -> bool:
    """Whether a column holds text, pandas's categories or an Arrow dictionary."""
    return _is_dictionary(series) or pd.api.types.infer_dtype(series.dropna()) in ("string", "categorical")


def as_categories(series: pd.Series) -> pd.Series:
    """A column as pandas's categories. Their order is that of pandas or of an ordered dictionary, or else sorted."""
    if not _is_dictionary(series):
        return series.astype("category")
    categories = series.array.__arrow_array__().to_pandas().set_axis(series.index).rename(series.name)
    if series.dtype.pyarrow_dtype.ordered:
        return categories
    return categories.cat.reorder_categories(categories.cat.categories.sort_values())


def decoded(series: pd.Series) -> pd.Series:
    """An Arrow dictionary as the values that it stands for. Any other column is left as it is."""
    return series.astype(pd.ArrowDtype(series.dtype.pyarrow_dtype.value_type)) if _is_dictionary(series) else series


def plain_values(categories: pd.Index) -> list[Label]:
    """Categories as values that a file can hold. Others, such as the intervals of pd.cut, go by their text."""
    return [each if isinstance(each, str | int | float) else str(each) for each in categories.tolist()]


def _is_dictionary(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.ArrowDtype) and hasattr(series.dtype.pyarrow_dtype, "index_type")


def _check_one_column(count: int, role: str) -> None:
    if count != 1:
        raise ValueError(f"{role} must be a single column, but it has {count}.")


def _from_polars(column: Any) -> pd.Series:
    """A polars column as a Series. It goes through NumPy, since polars's own conversion needs pyarrow."""
    kind = column.dtype
    series = pd.Series(column.to_list() if kind.is_nested() else column.to_numpy(), name=column.name or None)
    if zone := getattr(kind, "time_zone", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)
    return series.astype(pd.CategoricalDtype(kind.categories.to_list())) if type(kind).__name__ == "Enum" else series
