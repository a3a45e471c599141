"""A model's training rows, checked and coded."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Arrays, Column, Levels
from porbnet_stan.data.dates import Clock
from porbnet_stan.data.known import Observer
from porbnet_stan.data.predictors import Predictor, Role, read_name
from porbnet_stan.data.unused import Unused
from porbnet_stan.records import Record

FEWEST_ROWS = 3
ROLE = "a predictor"  # what a message calls a column of a formula


@dataclass(frozen=True, eq=False)
class Points:
    """Rows at which to evaluate a model, in the user's units. A column that the question does not need holds NaN."""

    x: np.ndarray  # (points, predictors)
    known: Arrays = field(default_factory=dict)  # what the family knows of each row, by the name of its option
    index: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        known = {option: values[rows] for option, values in self.known.items()}
        return Points(self.x[rows], known, None if self.index is None else self.index[rows])


class Codings(NamedTuple):
    """How a whole table was coded. A part of it falls back on this where its own rows hold a single value."""

    factors: Mapping[Hashable, Predictor]
    sds: Mapping[Hashable, float]  # of the numbers
    levels: Levels | None


class Convention(ABC):
    """How the user passes rows to a model, and so how answers name them. There are two, in `conventions.py`."""

    role: ClassVar[str]  # what a message calls a column of x
    labels_dicts: ClassVar[bool]  # whether the answers for a dict of Series keep their index
    n_inputs: int  # how many of the first predictors may come by position
    named: bool  # whether the columns have names by which a table can give them

    @abstractmethod
    def inputs(self, x: Column) -> Column:
        """The part of a design's x that the user thinks of as the model's inputs."""

    @abstractmethod
    def possible_times(self, design: "Design") -> Sequence[Column]:
        """The first numbers, which a serial noise could name as its time and still leave among the predictors."""

    @abstractmethod
    def read_values(self, design: "Design", source: object, needs: Collection[int], family: Observer | None) -> Points:
        """New rows that come as plain values, of which the predictors at the positions `needs` are wanted."""

    @abstractmethod
    def given_by(self, source: object) -> list[int]:
        """The positions of the predictors that plain values stand for, whatever the question."""

    @abstractmethod
    def row_labels(self, design: "Design", labels: pd.Index) -> list[Hashable]:
        """The names that a Series with these labels must have, if it is to count as one row."""

    @abstractmethod
    def describe(self, design: "Design", point: np.ndarray) -> str:
        """A value of the inputs, as text for a message."""

    @abstractmethod
    def regressors(self, design: "Design", terms: str) -> str:
        """The words that follow y in a headline, given the terms of f as a formula writes them."""

    @abstractmethod
    def variables(self, design: "Design") -> list[tuple[str, np.ndarray]]:
        """The training inputs as the user would know them, each with its name."""


@dataclass(frozen=True, eq=False)
class Design:
    """The training rows. x has two dimensions, and a column for each predictor, with the numbers first."""

    x: Column
    y: Column | None  # None for a prior that was scaled to x alone
    predictors: tuple[Predictor, ...]
    known: Arrays  # such as errors, trials or exposures, by the name of the family's option
    convention: Convention
    dropped: int = 0  # the number of rows that had a missing value
    whole: "Design | None" = None  # the rows from which these were taken, if these cannot set the scales alone
    like: Codings | None = None  # those of a larger table, if these rows were read as a part of one
    unused: Unused | None = None  # the table's other columns, until a fit takes them to check its residuals

    @cached_property
    def rows(self) -> Points:
        """The training rows, as points at which to evaluate the model."""
        return Points(self.x.values, self.known)

    @cached_property
    def inputs(self) -> Column:
        """The user's x as it came, with one dimension if it is one column. For a formula it is all of `x`."""
        return self.convention.inputs(self.x)

    @property
    def response(self) -> Column:
        """y, which every design has that a model was fitted to."""
        assert self.y is not None
        return self.y

    @property
    def gauge(self) -> "Design":
        """The rows to which a model's defaults are scaled."""
        return self.whole or self

    @property
    def codings(self) -> Codings:
        factors = {each.name: each for each in self.predictors if each.role == "factor"}
        return Codings(factors, {each.name: float(each.values.std()) for each in self.numbers}, self.response.levels)

    @property
    def numbers(self) -> list[Column]:
        """The columns of x that hold numbers or times."""
        return self.x.columns[: sum(each.role == "number" for each in self.predictors)]

    @property
    def lone_input(self) -> Column | None:
        """The input, if there is only one and it holds numbers or times."""
        return self.numbers[0] if self.numbers and len(self.inputs.names) == 1 else None

    def position(self, columns: Sequence[str], *roles: Role) -> int:
        """The position in x of the predictor that reads these columns in one of the roles."""
        wanted = tuple(columns)
        return next(
            position
            for position, each in enumerate(self.predictors)
            if each.role in roles and tuple(map(str, each.columns)) == wanted
        )

    def names(self, needs: Collection[int] | None = None, family: Observer | None = None) -> list[Hashable]:
        """The names of the columns that some predictors, or all of them, and a family read."""
        chosen = self.predictors if needs is None else [self.predictors[position] for position in needs]
        known = family.known_columns.values() if family else ()
        return list(dict.fromkeys([*(name for each in chosen for name in each.columns), *known]))

    def decoded(self, name: Hashable, x: np.ndarray) -> pd.Series:
        """A predictor's column at rows of x, as the user's table would hold it."""
        position = next(i for i, each in enumerate(self.predictors) if each.columns == (name,))
        predictor, clock, values = self.predictors[position], self.x.clocks[position], x[:, position]
        if predictor.levels:
            return pd.Series(pd.Categorical.from_codes(values.astype(int), list(predictor.labels[0])), name=name)
        return pd.Series(clock.times(values) if clock else values, name=name)

    def at_inputs(self, inputs: np.ndarray) -> Points:
        """Points with these values of the first columns, and else the numbers' means, the first levels and no group."""
        given = inputs.reshape(len(inputs), -1)
        x = np.tile(self._reference, (len(given), 1))
        x[:, : given.shape[1]] = given
        return Points(x)

    def take(self, rows: np.ndarray, family: Observer) -> "Design":
        """The training rows where the boolean array holds, coded as all of them were.

        A posterior is defined however little they say. If they are too few or too alike to scale a model's defaults
        to, all of the rows do that.
        """
        x, y = self.x.take(rows), self.response.take(rows)
        part = replace(self, x=x, y=y, known=self.rows[rows].known, dropped=0, whole=None, unused=None)
        gauges = [*part.numbers, *([] if family.discrete else [y])]  # the link of a count has a unit of its own
        varied = len(x.values) >= FEWEST_ROWS and all(np.ptp(each.values) > 0 for each in gauges)
        return part if varied else replace(part, whole=self.gauge)

    @cached_property
    def _reference(self) -> np.ndarray:
        usual = {"factor": 0.0, "grouping": np.nan}
        return np.array([usual.get(p.role, v.mean()) for p, v in zip(self.predictors, self.x.values.T, strict=True)])

    def record(self) -> Record:
        """The rows without their index, which serves only the messages about bad input."""
        columns, y = zip(self.predictors, self.x.values.T, self.x.clocks, strict=True), self.response
        return {
            "predictors": [p.record() | {"values": v, "clock": clock and clock.record()} for p, v, clock in columns],
            "n_inputs": self.convention.n_inputs,
            "named": self.convention.named,
            "response": {"name": y.name, "values": y.values, "levels": y.levels and list(y.levels)}
            | ({"ordered": True} if y.ordered else {}),
            "known": dict(self.known),
            "dropped": self.dropped,
        }

    @classmethod
    def from_record(cls, record: Record, convention: Convention) -> Self:
        columns, response = record["predictors"], record["response"]
        predictors, levels = tuple(map(Predictor.from_record, columns)), response["levels"]
        y = Column(response["values"], "y", read_name(response["name"]), levels=levels and tuple(levels))
        y = replace(y, ordered=response.get("ordered", False))
        values = np.column_stack([np.empty((len(y.values), 0)), *(each["values"] for each in columns)])
        clocks = tuple(each["clock"] and Clock.from_record(each["clock"]) for each in columns)
        x = Column(values, convention.role, tuple(each.name for each in predictors), None, clocks)
        return cls(x, y, predictors, record["known"], convention, record["dropped"])
