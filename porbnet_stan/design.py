"""A model's training data, and how to read new rows in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.covariates import MOST_COEFFICIENTS, Covariate, learn_covariate
from porbnet_stan.data import MISSING, Column, check_aligned, check_varies, read_column, read_inputs, read_new
from porbnet_stan.families import Family
from porbnet_stan.tables import as_pandas, as_table, select
from porbnet_stan.validation import check_choice

FEWEST_ROWS = 3
MOST_ROWS = 10_000_000


@dataclass(frozen=True, eq=False)
class Points:
    """Rows to predict at, in the user's units. What a prediction does not need is None."""

    x: np.ndarray  # (points,) for one input, and otherwise (points, inputs)
    covariates: np.ndarray | None = None  # (points, coefficients)
    known: np.ndarray | None = None  # errors, trials or exposures
    index: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Points":
        parts: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if each is not None}
        return Points(**parts)


@dataclass(frozen=True, eq=False)
class Design:
    """`y` is None for a prior that was scaled to x alone."""

    x: Column
    y: Column | None
    family: Family
    covariates: tuple[Covariate, ...]
    encoded: np.ndarray | None  # the covariates of the training rows
    known: np.ndarray  # their errors, trials or exposures
    dropped: int = 0  # rows that had a missing value

    @property
    def labels(self) -> list[str]:
        """Of the coefficients."""
        return [label for covariate in self.covariates for label in covariate.labels]

    @cached_property
    def rows(self) -> Points:
        """The training rows."""
        return Points(self.x.values, self.encoded, self.known)

    def read(self, source: Any, *, covariates: bool = False, known: bool = False) -> tuple[Column, Points]:
        """New inputs, and the points that they make with the covariates and the family's column, if asked for."""
        x = read_new(source, self.x)
        needed = [each.name for each in self.covariates if covariates]
        needed += [self.family._known] if known and isinstance(self.family._known, str) else []
        if needed and not isinstance(source := as_pandas(source), pd.DataFrame | Mapping):
            raise TypeError(
                f"This needs the column{'s' * (len(needed) > 1)} {', '.join(map(repr, needed))} beside {self.x.label}, "
                "so pass one DataFrame that has them all."
                + (' For the curve without the covariates, pass terms="smooth".' if not known else "")
            )
        if isinstance(source, Mapping):
            for name in source.keys() & needed:
                check_aligned(x, marked(select(source, name, "x"), "a column"))
        return x, Points(
            x.values,
            _encode(self.covariates, source) if covariates else None,
            _read_known(self.family, source, len(x.values)) if known else None,
            x.index,
        )

    def take(self, rows: np.ndarray) -> "Design":
        """The training rows where the boolean array holds, read as all of them were."""
        assert self.y is not None
        x, y, points = self.x.take(rows), self.y.take(rows), self.rows[rows]
        _check_rows(x, y, FEWEST_ROWS)
        return replace(self, x=x, y=y, encoded=points.covariates, known=self.known[rows], dropped=0)


def read_design(
    x: Any,
    y: Any,
    data: Any,
    family: Family,
    linear: Sequence[str] = (),
    *,
    missing: str = "raise",
    prior: bool = False,
) -> Design:
    """Rows that a model can be fitted to. To scale a `prior`, two will do, and y may be None.

    Without `data`, a DataFrame x holds the columns that the model names, and the rest of it are the inputs.
    An x that is a design already is returned as it is, which is how a model is refitted to some of its rows.
    """
    if isinstance(x, Design):
        return x
    check_choice("missing", missing, ("raise", "drop"))
    if data is not None and not (isinstance(x, str | list) or isinstance(y, str)):
        raise TypeError("With data=, x and y should be the names of its columns.")
    roles = dict.fromkeys(linear, "linear=")
    if isinstance(family._known, str):
        roles[family._known] = f"{family._known_option}="
    table = data = None if data is None else as_table(data)
    if roles and data is None:
        if not isinstance(table := as_pandas(x), pd.DataFrame):
            name, role = next(iter(roles.items()))
            raise TypeError(f"{role} names the column {name!r}, so pass the table that has it as data=.")
        x = table.drop(columns=list(roles), errors="ignore")

    inputs = read_inputs(x, data)
    response = None if prior and y is None else read_column(y, "y", data, complete=False)
    _check_names(inputs, response, roles)
    named = {name: select(table, name, role) for name, role in roles.items()}
    others = [response] if response else []
    others += [marked(series, roles[name]) for name, series in named.items()]
    keep = _complete_rows(inputs, others, missing)
    if not keep.all():
        inputs, response = inputs.take(keep), response and response.take(keep)
        named = {name: series[keep] for name, series in named.items()}
    _check_rows(inputs, response, 2 if prior else FEWEST_ROWS)

    covariates = tuple(learn_covariate(named[name]) for name in linear)
    if (count := sum(len(each.labels) for each in covariates)) > MOST_COEFFICIENTS:
        raise ValueError(f"linear= makes {count} coefficients, and the limit is {MOST_COEFFICIENTS}.")
    known = _read_known(family, named, len(inputs.values))
    if response is not None:
        family._check_response(response, known)
    return Design(inputs, response, family, covariates, _encode(covariates, named), known, int(np.sum(~keep)))


def marked(series: pd.Series, role: str) -> Column:
    """A column of any kind, as NaN where it is missing and zero elsewhere."""
    return Column(np.where(series.isna(), np.nan, 0), role, series.name, series.index)


def refuse_gaps(column: Column) -> None:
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


def _complete_rows(inputs: Column, others: Sequence[Column], missing: str) -> np.ndarray:
    if len(inputs.values) > MOST_ROWS:
        raise ValueError(f"{inputs} has {len(inputs.values):,} rows, and the limit is {MOST_ROWS:,}. Fit a sample.")
    keep = np.ones(len(inputs.values), dtype=bool)
    for column in [*inputs.columns, *others]:
        check_aligned(inputs, column)
        if missing == "raise":
            refuse_gaps(column)
        keep &= ~np.isnan(column.values)
    return keep


def _check_rows(inputs: Column, response: Column | None, fewest: int) -> None:
    if len(inputs.values) < fewest:
        raise ValueError(f"This needs at least {fewest} complete rows, but {inputs} has {len(inputs.values)}.")
    for column in [*inputs.columns, *([response] if response else [])]:
        check_varies(column)


def _encode(covariates: Sequence[Covariate], table: Any) -> np.ndarray | None:
    return np.hstack([each.encode(select(table, each.name, "linear=")) for each in covariates]) if covariates else None


def _read_known(family: Family, table: Any, count: int) -> np.ndarray:
    name, option = family._known, str(family._known_option)
    if not isinstance(name, str):
        return np.full(count, float(name))
    column = read_column(select(table, name, f"{option}="), option)
    family._check_known(column)
    return column.values
