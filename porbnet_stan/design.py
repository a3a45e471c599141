"""A model's training data, and how to read new rows in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.covariates import MOST_COEFFICIENTS, Covariate, learn_covariate
from porbnet_stan.data import Column, check_aligned, read_column, read_new, read_training, select
from porbnet_stan.families import Family, Gaussian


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
    family: Family = field(default_factory=Gaussian)
    covariates: tuple[Covariate, ...] = ()
    bound: pd.DataFrame = field(default_factory=pd.DataFrame)  # the columns that the model names

    @property
    def labels(self) -> list[str]:
        """Of the coefficients."""
        return [label for covariate in self.covariates for label in covariate.labels]

    @cached_property
    def rows(self) -> Points:
        """The training rows."""
        return Points(self.x.values, self._encode(self.bound), self._read_known(self.bound, len(self.x.values)))

    def read(self, source: Any, *, covariates: bool = False, known: bool = False) -> tuple[Column, Points]:
        """New inputs, and the points that they make with the covariates and the family's column, if asked for."""
        x = read_new(source, self.x)
        needed = [each.name for each in self.covariates if covariates]
        needed += [self.family._known] if known and isinstance(self.family._known, str) else []
        if needed and not isinstance(source, pd.DataFrame):
            raise TypeError(
                f"This needs the column{'s' * (len(needed) > 1)} {', '.join(map(repr, needed))} beside {self.x.label}, "
                "so pass one DataFrame that has them all."
                + (' For the curve without the covariates, pass terms="smooth".' if not known else "")
            )
        return x, Points(
            x.values,
            self._encode(source) if covariates else None,
            self._read_known(source, len(x.values)) if known else None,
            x.index,
        )

    def subset(self, rows: np.ndarray) -> tuple[Any, np.ndarray, pd.DataFrame | None]:
        """The x, y and data with which to fit some of the training rows."""
        assert self.y is not None
        if self.bound.empty:
            return self.x.values[rows], self.y.values[rows], None
        inputs = pd.DataFrame(self.x.values, columns=self.x.names)
        table = inputs.join(self.bound.drop(columns=self.x.names, errors="ignore"))
        return self.x.names, self.y.values[rows], table[rows]

    def _encode(self, table: pd.DataFrame) -> np.ndarray | None:
        if not self.covariates:
            return None
        return np.hstack([each.encode(select(table, each.name, "linear=")) for each in self.covariates])

    def _read_known(self, table: pd.DataFrame, count: int) -> np.ndarray:
        name, option = self.family._known, str(self.family._known_option)
        if not isinstance(name, str):
            return np.full(count, float(name))
        column = read_column(select(table, name, f"{option}="), option)
        self.family._check_known(column)
        return column.values


def read_design(x: Any, y: Any, data: Any, family: Family, linear: Sequence[str], *, prior: bool = False) -> Design:
    """Without `data`, a DataFrame x holds the columns that the model names, and the rest of it are the inputs."""
    roles = dict.fromkeys(linear, "linear=")
    if isinstance(family._known, str):
        roles[family._known] = f"{family._known_option}="
    table = data
    if roles and data is None:
        if not isinstance(x, pd.DataFrame):
            name, role = next(iter(roles.items()))
            raise TypeError(f"{role} names the column {name!r}, so pass the table that has it as data=.")
        table, x = x, x.drop(columns=list(roles), errors="ignore")
    inputs, response = read_training(x, y, data, prior=prior)
    if not roles:
        design = Design(inputs, response, family)
    else:
        if inputs.name is None:
            raise TypeError("This model names columns, so give x by name too. New data can then be one DataFrame.")
        if response is not None and response.name in roles:
            raise ValueError(f"{roles[response.name]} names {response.name!r}, which is y itself.")
        columns = {name: select(table, name, role) for name, role in roles.items()}
        for name, series in columns.items():
            check_aligned(inputs, Column(series.to_numpy(), roles[name], name, series.index))
        covariates = tuple(learn_covariate(columns[name]) for name in linear)
        design = Design(inputs, response, family, covariates, pd.DataFrame(columns).reset_index(drop=True))
        design._read_known(table, len(inputs.values))  # here, so that errors name the caller's rows
        if (count := len(design.labels)) > MOST_COEFFICIENTS:
            raise ValueError(f"linear= makes {count} coefficients, and the limit is {MOST_COEFFICIENTS}.")
    if response is not None:
        assert design.rows.known is not None
        family._check_response(response, design.rows.known)
    return design
