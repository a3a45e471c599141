"""A model's training rows, and how to read new rows in the same way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self, cast

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice
from porbnet_stan.data.columns import (
    MISSING,
    Column,
    check_aligned,
    check_varies,
    read_column,
    read_inputs,
    read_new,
    read_numbers_or_times,
)
from porbnet_stan.data.containers import as_pandas, as_rows, as_table, is_name, names_in, resolve, select
from porbnet_stan.data.covariates import MOST_COEFFICIENTS, Covariate, learn_covariate
from porbnet_stan.data.outcomes import Levels, read_outcomes
from porbnet_stan.data.predictors import label_codes
from porbnet_stan.data.unused import Unused

FEWEST_ROWS = 3
MOST_ROWS = 10_000_000

Arrays = Mapping[Any, np.ndarray]


class Observer(Protocol):
    """What reading rows asks of a family. `porbnet_stan.families.base.Family` describes these members."""

    discrete: ClassVar[bool]

    @property
    def binary(self) -> bool: ...

    @property
    def known(self) -> Mapping[str, Any]: ...

    @property
    def known_columns(self) -> Mapping[str, Any]: ...

    def read_known(self, option: str, series: pd.Series) -> Arrays: ...

    def check_response(self, y: Column, known: Arrays) -> None: ...


@dataclass(frozen=True, eq=False)
class Points:
    """Rows at which to evaluate a model, in the user's units. They hold only what the question needs."""

    x: np.ndarray  # (points,) for one input, and otherwise (points, inputs)
    covariates: Arrays = field(default_factory=dict)  # by name, each coded with the shape (points, coefficients)
    known: Arrays = field(default_factory=dict)  # what the family knows of each row, by the name of its option
    index: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Points":
        covariates, known = ({name: v[rows] for name, v in each.items()} for each in (self.covariates, self.known))
        return Points(self.x[rows], covariates, known, None if self.index is None else self.index[rows])


class Codings(NamedTuple):
    """How a whole table was coded. A part of it falls back on this where its own rows hold a single value."""

    covariates: Mapping[Any, Covariate]
    levels: Levels | None


@dataclass(frozen=True, eq=False)
class Design:
    """The training rows. `y` is None for a prior that was scaled to x alone."""

    x: Column
    y: Column | None
    covariates: tuple[Covariate, ...]
    coded: Arrays  # the covariates' columns of the design matrix, by name
    known: Arrays  # such as errors, trials or exposures, by the name of the family's option
    dropped: int = 0  # the number of rows that had a missing value
    whole: "Design | None" = None  # the rows from which these were taken, if these cannot set the scales alone
    unused: Unused | None = None  # the table's other columns, until a fit takes them to check its residuals

    @cached_property
    def rows(self) -> Points:
        """The training rows, as points at which to evaluate the model."""
        return Points(self.x.values, self.coded, self.known)

    @property
    def response(self) -> Column:
        """y, which every design has that a model was fitted to."""
        assert self.y is not None
        return self.y

    @property
    def gauge(self) -> Self:
        """The rows to which a model's defaults are scaled."""
        return cast(Self, self.whole or self)

    @property
    def codings(self) -> Codings:
        return Codings({each.name: each for each in self.covariates}, self.response.levels)

    @property
    def numbers(self) -> list[Column]:
        """The columns of x that hold numbers or times."""
        return self.x.columns

    def read(
        self,
        source: Any,
        *,
        covariates: bool = False,
        family: Observer | None = None,
        needs: Collection[int] | None = None,
    ) -> tuple[Column, Points]:
        """New inputs, and the points that they make with the covariates and a family's columns, if asked for.

        `needs` has the positions in x that a question depends on. Only a formula's design can do without the others.
        """
        # A covariate that is an input too is read as that.
        wanted = [each for each in self.covariates if covariates and each.name not in self.x.names]
        needed = [*(each.name for each in wanted), *(family.known_columns.values() if family else ())]
        source = self._as_rows(source, self.x, family)
        x = read_new(source, self.x)
        if needed and not isinstance(source := as_pandas(source), pd.DataFrame | Mapping):
            raise TypeError(
                f"This needs the column{'s' * (len(needed) > 1)} {', '.join(map(repr, needed))} beside {self.x.label}, "
                "so pass one DataFrame that has them all."
                + ("" if family else ' For the curve without the covariates, pass terms="smooth".')
            )
        if isinstance(source, Mapping):
            for name in source.keys() & needed:
                check_aligned(x, marked(select(source, name, "x"), "a column"))
        known = self._read_new_known(family, source, len(x.values)) if family else {}
        return x, Points(x.values, _code(wanted, source), known, x.index)

    def hold(self, at: Mapping[Any, Any]) -> Points:
        """One point with the given values. Other inputs are at their means, and covariates at their references."""
        check_held(at, [*self.x.names, *self.coded])
        x = self.x.matrix.mean(axis=0)
        for position, (name, column) in enumerate(zip(self.x.names, self.x.columns, strict=True)):
            if name in at:
                x[position] = read_numbers_or_times(pd.Series([at[name]], name=name), "at=", column).values[0]
        given = [each for each in self.covariates if each.name in at and each.name not in self.x.names]
        return Points(x[None], _code(given, {name: [value] for name, value in at.items()}))

    def describe(self, point: np.ndarray) -> str:
        """A row of x, as text for a message."""
        return f"x = {self.x.describe(point)}"

    def read_response(self, source: Any, rows: Any, family: Observer) -> Column:
        """New values of y, or the column of the new `rows` that `source` names."""
        y, rows = self.response, as_pandas(self._as_rows(rows, self.x, family))
        is_table = isinstance(rows, pd.DataFrame | Mapping)
        if is_table and is_name(source) and not isinstance(source, str) and source in rows:
            if len(named := select(rows, source, "y")) == 1 and named.iloc[0] != source:
                raise ValueError(f"y={source} could be a value or the name of a column. Pass [{source}] or the column.")
            source = named
        elif isinstance(source, str):
            source = [source] if y.levels and not (is_table and source in rows) else resolve(source, "y", rows)
        source = as_pandas(self._as_rows(source, y, family))
        if y.name is not None and isinstance(source, pd.DataFrame | Mapping):
            source = select(source, y.name, "y")
        column = read_outcomes(source, None, y.levels) if y.levels else read_column(source, "y")
        column.refuse(np.isnan(column.values), MISSING)
        return column

    def _read_new_known(self, family: Observer, table: object, count: int) -> Arrays:
        """What the family knows of new rows. The labels of their series are matched to those of the training rows."""
        known = dict(read_known(family, table, count, inputs=self.x))
        if "by" in known:
            known["by"] = label_codes(select(table, family.known["by"], "by="), set(np.unique(self.known["by"])))
        return known

    def _as_rows(self, source: Any, like: Column, family: Observer | None) -> Any:
        """A Series that is one row of a table with the column `like`, as a table."""
        used = [*self.x.names, self.y and self.y.name, *self.coded, *(family.known_columns.values() if family else ())]
        return as_rows(source, [] if like.name is None else like.names, used)

    def take(self, rows: np.ndarray, family: Observer) -> "Design":
        """The training rows where the boolean array holds, coded as all of them were.

        A posterior is defined however little they say. If they are too few or too alike to scale a model's defaults
        to, all of the rows do that.
        """
        x, y, points = self.x.take(rows), self.response.take(rows), self.rows[rows]
        part = replace(self, x=x, y=y, coded=points.covariates, known=points.known, dropped=0, whole=None, unused=None)
        gauges = _gauges(part.numbers, y, family)
        varied = len(x.values) >= FEWEST_ROWS and all(np.ptp(each.values) > 0 for each in gauges)
        return part if varied else replace(part, whole=self.gauge)


def read_design(
    x: Any,
    y: Any,
    data: Any,
    family: Observer,
    linear: Sequence[Any] = (),
    *,
    missing: str = "raise",
    prior: bool = False,
    like: Codings | None = None,
    checked: bool = False,
) -> Design:
    """Rows that a model can be fitted to. To scale a `prior`, two will do, and y may be None.

    Without `data`, a DataFrame x holds the columns that the model names, and the rest of it are the inputs.
    `like` has the codings of a larger table of which these rows are a part. If the fit will be `checked` for
    misfits, the design refers to the table's other columns too.
    An x that is a design already is returned as it is, which is how a model is refitted to some of its rows.
    """
    if isinstance(x, Design):
        return x
    check_choice("missing", missing, ("raise", "drop"))
    if data is not None and not (isinstance(x, list) or names_in(x, data) or names_in(y, data)):
        raise TypeError("With data=, x and y should be the names of its columns.")
    roles = dict.fromkeys(linear, "linear=") | {name: f"{option}=" for option, name in family.known_columns.items()}
    table = data = None if data is None else as_table(data)
    if roles and data is None:
        if not isinstance(table := as_pandas(x), pd.DataFrame):
            name, role = next(iter(roles.items()))
            raise TypeError(f"{role} names the column {name!r}, so pass the table that has it as data=.")
        if (x := table.drop(columns=list(roles), errors="ignore")).columns.empty:
            raise TypeError("The model names every column of x, which leaves no input. Name x, and pass data=.")

    inputs = read_inputs(x, data)
    response = None
    if y is not None or not prior:
        levels = like.levels if like else None
        response = read_outcomes(y, data, levels) if family.binary else read_column(y, "y", data, complete=False)
    _check_names(inputs, response, roles)
    named = {name: select(table, name, role) for name, role in roles.items()}
    others = [response] if response else []
    others += [marked(series, roles[name]) for name, series in named.items()]
    keep = complete_rows([*inputs.columns, *others], missing)
    if not keep.all():
        inputs, response = inputs.take(keep), response and response.take(keep)
        named = {name: series[keep] for name, series in named.items()}
    _check_rows(inputs, response, family, 2 if prior else FEWEST_ROWS)

    covariates = tuple(learn_covariate(named[name], like.covariates[name] if like else None) for name in linear)
    if (count := sum(len(each.labels) for each in covariates)) > MOST_COEFFICIENTS:
        raise ValueError(f"linear= makes {count} coefficients, and the limit is {MOST_COEFFICIENTS}.")
    known = read_known(family, named, len(inputs.values))
    if response is not None:
        family.check_response(response, known)
    used = [*inputs.names, response and response.name, *roles]
    unused = Unused(table, used, keep) if checked and not prior and table is not None else None
    return Design(inputs, response, covariates, _code(covariates, named), known, int(np.sum(~keep)), unused=unused)


def check_held(at: Mapping[Any, Any], names: Sequence[Any]) -> None:
    """Refuse values for columns that the model does not use."""
    for name in (each for each in at if each not in names):
        raise ValueError(f"at= names the column {name!r}, but the model uses {list(names)}.")


def marked(series: pd.Series, role: str) -> Column:
    """A column of any kind, as NaN where it is missing and zero elsewhere."""
    return Column(np.where(series.isna(), np.nan, 0), role, series.name, series.index)


def refuse_gaps(column: Column) -> None:
    """Raise if the column has a missing value, and say how to drop such rows."""
    column.refuse(np.isnan(column.values), MISSING, 'To leave such rows out, pass missing="drop".')


def _check_names(inputs: Column, response: Column | None, roles: Mapping[str, str]) -> None:
    if roles and inputs.name is None:
        raise TypeError("This model names columns, so give x by name too. New data can then be one DataFrame.")
    if response is None or response.name is None:
        return
    if response.name in roles:
        raise ValueError(f"{roles[response.name]} names {response.name!r}, which is y itself.")
    if inputs.values.ndim > 1 and response.name in inputs.names:
        raise ValueError(f"x includes {response.name!r}, which is y itself. Name the inputs' columns alone.")


def complete_rows(columns: Sequence[Column], missing: str) -> np.ndarray:
    """Which rows have a value in all the columns. With ``missing="raise"``, all must."""
    first = columns[0]
    if len(first.values) > MOST_ROWS:
        raise ValueError(f"{first} has {len(first.values):,} rows, and the limit is {MOST_ROWS:,}. Fit a sample.")
    keep = np.ones(len(first.values), dtype=bool)
    for column in columns:
        check_aligned(first, column)
        if missing == "raise":
            refuse_gaps(column)
        keep &= ~np.isnan(column.values)
    return keep


def _check_rows(inputs: Column, response: Column | None, family: Observer, fewest: int) -> None:
    if len(inputs.values) < fewest:
        raise ValueError(f"This needs at least {fewest} complete rows, but {inputs} has {len(inputs.values)}.")
    for column in _gauges(inputs.columns, response, family):
        check_varies(column)


def _gauges(inputs: list[Column], response: Column | None, family: Observer) -> list[Column]:
    """The columns whose spread sets a model's units. Counts need none, since their link has a unit of its own."""
    return [*inputs, *([response] if response and not family.discrete else [])]


def _code(covariates: Sequence[Covariate], table: Any) -> Arrays:
    return {each.name: each.encode(select(table, each.name, "linear=")) for each in covariates}


def read_known(family: Observer, table: Any, count: int, inputs: Column | None = None) -> Arrays:
    """What the family knows of each of so many rows, from the table's columns or from its own numbers.

    A time that is also one of the fitted `inputs` is read in that input's zone.
    """
    zoned = {each.name: each for each in (inputs.columns if inputs else ()) if each.clock and each.clock.zone}
    known: dict[str, np.ndarray] = {}
    for option, source in family.known.items():
        if option in family.known_columns:
            series = select(table, source, f"{option}=")
            if option == "time" and (like := zoned.get(source)) and like.clock:
                days = read_numbers_or_times(series, option, like).values
                series = pd.Series(like.clock.times(days), series.index, name=series.name)
            known |= family.read_known(option, series)
        else:
            known[option] = np.full(count, float(source))
    return known
