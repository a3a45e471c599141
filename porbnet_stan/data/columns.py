"""From the user's columns to checked arrays."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.containers import (
    Label,
    as_pandas,
    as_series,
    decoded,
    has_index,
    names_in,
    resolve,
    select,
)
from porbnet_stan.data.dates import Clock, as_times, natural_unit
from porbnet_stan.data.transforms import TRANSFORMS
from porbnet_stan.data.warps import Warp

Arrays = Mapping[str, np.ndarray]
Levels = tuple[Label, ...]  # the categories of a y: a failure and a success, or ratings from the lowest up

MISSING = "missing (NaN)"
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True, eq=False)
class Column:
    """Finite numbers, with the name and index that they came with, if any.

    Several inputs make one of these too, with values of shape (rows, inputs) and a tuple of names.
    """

    values: np.ndarray
    role: str  # such as "x" or "y"
    name: Hashable = None
    index: pd.Index | None = None
    clocks: tuple[Clock | None, ...] = (None,)  # for each input; where there is one, the values are days
    levels: Levels | None = None  # the categories that the values stand for, in a y that held some
    transforms: tuple[str | Warp | None, ...] = ()  # for each input, a function that was applied to its values
    ordered: bool = False  # whether the `levels` are ratings

    @property
    def clock(self) -> Clock | None:
        """The clock of a single input that holds times, and otherwise None."""
        return self.clocks[0] if self.values.ndim == 1 else None

    @property
    def label(self) -> str:
        """The column's name, for an axis or a headline. That of two categories says which counts as a success."""
        if self.values.ndim == 2 and self.name is not None:
            return ", ".join(map(str, self.names))
        name = self.role if self.name is None else str(self.name)
        return f"{name} = {self.levels[1]}" if self.levels and not self.ordered else name

    @property
    def names(self) -> list[Any]:
        """The name of each input. Those that came without one are x, or x1, x2 and so on."""
        if self.values.ndim == 1:
            return [self.role if self.name is None else self.name]
        return list(self.name) if isinstance(self.name, tuple) else [f"x{i + 1}" for i in range(self.values.shape[1])]

    @property
    def columns(self) -> list["Column"]:
        """Each input on its own."""
        if self.values.ndim == 1:
            return [self]
        return [
            Column(values, self.role, name, self.index, self.clocks[i : i + 1], transforms=self.transforms[i : i + 1])
            for i, (values, name) in enumerate(zip(self.values.T, self.names, strict=True))
        ]

    @property
    def matrix(self) -> np.ndarray:
        """The values with the shape (rows, inputs), even if there is one input."""
        return self.values.reshape(len(self.values), -1)

    def take(self, rows: np.ndarray) -> "Column":
        """The rows where the boolean array holds. They keep their labels, or else their positions."""
        index = pd.RangeIndex(len(rows)) if self.index is None else self.index
        return replace(self, values=self.values[rows], index=index[rows])

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Values that this column could hold, as NumPy's dates or durations if it is one column of times."""
        return self.clock.array(values) if self.clock else values

    def as_series(self) -> pd.Series:
        """One input as the user gave it, with any zone."""
        return pd.Series(self.clock.times(self.values) if self.clock else self.values, self.index, name=self.names[0])

    def describe(self, point: float | np.ndarray) -> str:
        """A value that this column could hold, as text for a message."""
        if self.values.ndim == 2:
            return f"({', '.join(map(Column.describe, self.columns, np.ravel(point)))})"
        applied = self.transforms[0] if self.transforms else None
        undo = (applied.transform if isinstance(applied, Warp) else TRANSFORMS[applied]).undo
        value, span = undo(np.asarray(point)).item(), np.ptp(undo(self.values))
        if self.clock:
            return self.clock.describe(value, span)
        # An offset needs digits of its own.
        return f"{value:.{6 + int(math.log10(max(abs(value) / (span or 1), 1)))}g}"

    def describe_length(self, length: float) -> str:
        """A length along this input, as a user would write it in an option."""
        if not self.clock:
            return f"{length:.2g}"
        name, days = natural_unit(min(length, 2))
        return f"pd.Timedelta({name}={length / days:.2g})"

    def refuse(self, bad: np.ndarray, what: str, advice: str = "Drop or replace them.") -> None:
        """Raise if any row is `bad`, with a message that says `what` its value is and names the first such row."""
        if count := int(bad.sum()):
            first = bad.argmax() if self.index is None else self.index[bad.argmax()]
            raise ValueError(f"{self} has {count} {what} value{'s' * (count > 1)}, the first in row {first}. {advice}")

    def __str__(self) -> str:
        """The column as an error names it."""
        return self.role if self.name in (None, self.role) else f"{self.role} (column {self.name!r})"


def read_inputs(source: object, data: object) -> Column:
    """Each column of a table or matrix, or each named column of `data`. Missing values stay, as NaN."""
    return side_by_side([_read(part, "x", data, times=True) for part in names_in(source, data) or _parts(source)])


def read_column(source: object, role: str, data: object = None, *, complete: bool = True) -> Column:
    """A sequence of numbers, a table with one column, or the name of a column of `data`."""
    column = _read(source, role, data)
    return _complete(column) if complete else column


def read_by_position(source: object, like: Column) -> Column:
    """New values of a training column, in a container whose own names do not count."""
    if like.values.ndim == 1:
        parts = [[source] if like.clock and isinstance(source, str) else source]
    elif len(parts := _parts(source)) != like.values.shape[1]:
        raise ValueError(f"x must have {like.values.shape[1]} columns, as in the fit, but it has {len(parts)}.")
    columns = [_read(part, like.role, None, clock=clock) for part, clock in zip(parts, like.clocks, strict=True)]
    if len(columns) > 1:
        columns = [replace(column, name=name) for column, name in zip(columns, like.names, strict=True)]
    return side_by_side([_complete(column) for column in columns])


def read_numbers_or_times(series: pd.Series, role: str, like: Column | None = None) -> Column:
    """A complete column of a table. Times get a clock of their own, unless they are new values of the column `like`."""
    return _complete(_read(series, role, None, times=like is None, clock=like.clock if like else None))


def marked(series: pd.Series, role: str) -> Column:
    """A column of any kind, as NaN where it is missing and zero elsewhere."""
    return Column(np.where(series.isna(), np.nan, 0), role, series.name, series.index)


def refuse_gaps(column: Column) -> None:
    """Raise if the column has a missing value, and say how to drop such rows."""
    column.refuse(np.isnan(column.values), MISSING, 'To leave such rows out, pass missing="drop".')


def check_aligned(x: Column, y: Column) -> None:
    """Refuse two columns whose rows may not match."""
    if len(x.values) != len(y.values):
        raise ValueError(f"{x} has {len(x.values)} rows, but {y} has {len(y.values)}.")
    if x.index is not None and y.index is not None and not x.index.equals(y.index):
        raise ValueError(
            f"{x} and {y} have different indexes, so their rows may not match. "
            "Align them, or pass .to_numpy() of each to pair them by position."
        )


def check_varies(column: Column) -> None:
    """Refuse a column that is constant, or whose range is too extreme to compute with."""
    with np.errstate(over="ignore"):
        spread = np.ptp(column.values)
    if spread == 0:
        value = column.describe(column.values[0])
        raise ValueError(f"{column} is constant ({value}); it needs at least two different values.")
    if not 1e-100 < spread < 1e100:
        raise ValueError(f"{column} spans {spread:g}, which is too extreme to compute with. Change its units.")


def _parts(source: object) -> list[object]:
    """The columns of a table or a matrix, one by one."""
    if isinstance(table := as_pandas(source), pd.DataFrame | Mapping) and list(table):
        return [select(table, name, "x") for name in table]
    if not isinstance(table, pd.Series) and (cells := np.asarray(source, dtype=object)).ndim == 2 and cells.size:
        return list(np.asanyarray(source).T)
    return [source]


def side_by_side(columns: list[Column]) -> Column:
    """Single inputs as one column of several."""
    if len(columns) == 1:
        return columns[0]
    for column in columns[1:]:
        check_aligned(columns[0], column)
    names = None if columns[0].name is None else tuple(column.name for column in columns)
    if names and len(set(names)) < len(names):
        raise ValueError(f"x names a column twice: {list(names)}.")
    values = np.column_stack([column.values for column in columns])
    clocks, transforms = tuple(each.clock for each in columns), tuple(t for each in columns for t in each.transforms)
    return Column(values, "x", names, columns[0].index, clocks, transforms=transforms)


def _read(source: object, role: str, data: object, *, times: bool = False, clock: Clock | None = None) -> Column:
    """Read one column. With `times`, dates get a clock of their own. Given a `clock`, the values must suit it."""
    source = resolve(source, role, data)
    series = decoded(as_series(source, role))
    column = Column(np.empty(0), role, series.name, series.index if has_index(source) else None)
    if series.empty:
        raise ValueError(f"{column} has no rows.")
    if (missing := series.isna().to_numpy()).all():
        column.refuse(missing, MISSING, "It has no others.")
    if times and (found := as_times(series, column)) is not None:
        clock = Clock.of(found)
    if clock:
        return replace(column, values=clock.days(series, column), clocks=(clock,))

    if (kind := pd.api.types.infer_dtype(series[~missing])) not in _NUMBERS:
        advice = " Convert it with pd.to_numeric or pd.to_datetime." if kind == "string" else ""
        raise TypeError(f"{column} must hold real numbers, but its values are of the kind {kind!r}.{advice}")
    values = np.full(len(series), np.nan)
    values[~missing] = series[~missing].to_numpy(dtype=float)
    column.refuse(np.isinf(values), "infinite")
    return replace(column, values=values)


def _complete(column: Column) -> Column:
    column.refuse(np.isnan(column.values), MISSING)
    return column
