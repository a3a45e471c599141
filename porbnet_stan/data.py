"""From the user's columns to checked arrays, and between the user's units and the sampler's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Column:
    """Finite numbers, with the name and index that they came with, if any.

    Several inputs make one of these too, with values of shape (rows, inputs) and a tuple of names.
    """

    values: np.ndarray
    role: str  # such as "x" or "y"
    name: Any = None
    index: pd.Index | None = None

    @property
    def label(self) -> str:
        """For axes."""
        if self.name is None:
            return self.role
        return ", ".join(map(str, self.name)) if self.values.ndim == 2 else str(self.name)

    @property
    def names(self) -> list[Any]:
        """One for each input."""
        if self.values.ndim == 1:
            return [self.role if self.name is None else self.name]
        return list(self.name or (f"x{number + 1}" for number in range(self.values.shape[1])))

    @property
    def columns(self) -> list["Column"]:
        """Each input on its own."""
        if self.values.ndim == 1:
            return [self]
        return [Column(each, self.role, name, self.index) for each, name in zip(self.values.T, self.names, strict=True)]

    def refuse(self, bad: np.ndarray, what: str, advice: str = "Drop or replace them.") -> None:
        """Raise if any row is `bad`."""
        if count := int(bad.sum()):
            first = bad.argmax() if self.index is None else self.index[bad.argmax()]
            raise ValueError(f"{self} has {count} {what} value{'s' * (count > 1)}, the first in row {first}. {advice}")

    def __str__(self) -> str:
        """For errors."""
        return self.role if self.name in (None, self.role) else f"{self.role} (column {self.name!r})"


@dataclass(frozen=True)
class Scaling:
    """user's value = origin + unit · sampler's value."""

    origin: Any  # a number, or one for each input
    unit: Any

    def to_sampler(self, values: Any) -> Any:
        return (values - self.origin) / self.unit

    def to_user(self, values: Any) -> Any:
        return self.origin + self.unit * values


def read_training(x: Any, y: Any, data: Any, *, prior: bool = False) -> tuple[Column, Any]:
    """Inputs and responses that a model can be fitted to. To scale a `prior`, two rows will do, and y may be None."""
    if data is not None and not (isinstance(x, str | list) or isinstance(y, str)):
        raise TypeError("With data=, x and y should be the names of its columns.")
    columns = _read_columns(x, data)
    inputs, response = _side_by_side(columns), None
    if not (prior and y is None):
        response = read_column(y, "y", data)
        check_aligned(inputs, response)
        if response.name is not None and response.name in inputs.names and len(columns) > 1:
            raise ValueError(f"x includes {response.name!r}, which is y itself. Name the inputs' columns alone.")
        columns.append(response)
    if len(inputs.values) < FEWEST_ROWS and not prior:
        raise ValueError(f"A fit needs at least {FEWEST_ROWS} rows, but {inputs} has {len(inputs.values)}.")
    for column in columns:
        check_varies(column)
    return inputs, response


def read_new(source: Any, like: Column) -> Column:
    """New values of a training column. From a DataFrame, that is the column of the same name."""
    by_name = isinstance(source, pd.DataFrame) and like.name is not None
    if like.values.ndim == 1:
        return read_column(select(source, like.name, like.role) if by_name else source, like.role)
    if by_name:
        return _side_by_side([read_column(select(source, name, "x"), "x") for name in like.name])
    columns = _read_columns(source, None)
    if len(columns) != like.values.shape[1]:
        raise ValueError(f"x must have {like.values.shape[1]} columns, as in the fit, but it has {len(columns)}.")
    return _side_by_side(columns)


def read_column(source: Any, role: str, data: Any = None) -> Column:
    """A sequence of numbers, a table with one column, or the name of a column of `data`."""
    if isinstance(source, list) and source and all(isinstance(name, str) for name in source) and data is not None:
        _check_one_column(len(source), role)
        source = source[0]
    if isinstance(source, str):
        if data is None:
            raise TypeError(f"{role} is the name {source!r}, so pass the table that has that column as data=.")
        source = select(data, source, role)
    if isinstance(source, pd.DataFrame):
        _check_one_column(source.shape[1], role)
        source = source.iloc[:, 0]

    if isinstance(source, pd.Series):
        column = Column(np.empty(0), role, source.name, source.index)
    else:
        column, source = Column(np.empty(0), role), _as_series(source, role)
    return Column(_finite_values(source, column), role, column.name, column.index)


def describe(point: Any) -> str:
    """A value of x, for messages."""
    each = ", ".join(f"{value:.6g}" for value in np.atleast_1d(point))
    return f"({each})" if np.size(point) > 1 else each


def check_aligned(x: Column, y: Column) -> None:
    if len(x.values) != len(y.values):
        raise ValueError(f"{x} has {len(x.values)} rows, but {y} has {len(y.values)}.")
    if x.index is not None and y.index is not None and not x.index.equals(y.index):
        raise ValueError(
            f"{x} and {y} have different indexes, so their rows may not match. "
            "Align them, or pass .to_numpy() of each to pair them by position."
        )


def check_varies(column: Column) -> None:
    with np.errstate(over="ignore"):
        spread = np.ptp(column.values)
    if spread == 0:
        raise ValueError(f"{column} is constant ({column.values[0]:g}); it needs at least two different values.")
    if not 1e-100 < spread < 1e100:
        raise ValueError(f"{column} spans {spread:g}, which is too extreme to compute with. Change its units.")


def _read_columns(source: Any, data: Any) -> list[Column]:
    """Each column of a table or matrix, or each named column of `data`."""
    if isinstance(source, list) and source and all(isinstance(name, str) for name in source):
        parts = source
    elif isinstance(source, pd.DataFrame) and source.shape[1]:
        parts = [select(source, name, "x") for name in source.columns]
    elif np.asarray(source, dtype=object).ndim == 2 and np.size(source):
        parts = list(np.asanyarray(source).T)
    else:
        parts = [source]
    return [read_column(part, "x", data) for part in parts]


def _side_by_side(columns: list[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    for column in columns[1:]:
        check_aligned(columns[0], column)
    names = None if columns[0].name is None else tuple(column.name for column in columns)
    if names and len(set(names)) < len(names):
        raise ValueError(f"x names a column twice: {list(names)}.")
    return Column(np.column_stack([column.values for column in columns]), "x", names, columns[0].index)


def select(data: Any, name: Any, role: str) -> pd.Series:
    """The column of a table that has the given name."""
    if not isinstance(data, pd.DataFrame | dict):
        raise TypeError(f"data must be a pandas DataFrame or a dict of columns, not {type(data).__name__}.")
    if name not in data:
        raise ValueError(f"There is no column {name!r} for {role}. The columns are {list(data)}.")
    found = data[name]
    if isinstance(found, pd.DataFrame):
        raise ValueError(f"{role} must be a single column, but {found.shape[1]} are named {name!r}.")
    return (found if isinstance(found, pd.Series) else _as_series(found, role)).rename(name)


def _check_one_column(count: int, role: str) -> None:
    if count != 1:
        raise ValueError(f"{role} must be a single column, but it has {count}.")


def _as_series(source: Any, role: str) -> pd.Series:
    if source is None:
        raise TypeError(f"{role} is missing.")
    try:
        array = np.atleast_1d(source)  # keeps a masked array's mask, which pandas reads as missing
    except ValueError:
        raise ValueError(f"{role} must be a single column, but its rows differ in length.") from None
    _check_one_column(int(np.prod(array.shape[1:])), role)
    return pd.Series(array.reshape(-1))


def _finite_values(series: pd.Series, column: Column) -> np.ndarray:
    if series.empty:
        raise ValueError(f"{column} has no rows.")
    column.refuse(series.isna().to_numpy(), "missing (NaN)")
    kind = pd.api.types.infer_dtype(series)
    if kind not in ("floating", "integer", "mixed-integer-float", "decimal", "boolean"):
        raise TypeError(f"{column} must hold real numbers, but its values are of the kind {kind!r}.")
    values = series.to_numpy(dtype=float, copy=True)
    column.refuse(np.isinf(values), "infinite")
    return values
