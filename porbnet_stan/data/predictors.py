"""The columns that a model reads. Each becomes one column of x, in which categories and groups are codes."""

import hashlib
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Column, marked
from porbnet_stan.data.containers import Label, as_categories, plain_values
from porbnet_stan.data.labels import canonical, locate, refuse_lookalikes, unified, usual_spellings
from porbnet_stan.records import Record

Role = Literal["number", "factor", "grouping"]
MOST_LEVELS = 200  # of a factor


@dataclass(frozen=True)
class Predictor:
    """How a model reads some of a table's columns. One column may be read both as a number and as a grouping.

    A factor's code is the position of its level. So is a group's, but a group that the fit has not seen gets a negative
    code that follows from its label, and NaN stands for no group at all.
    """

    role: Role
    columns: tuple[Hashable, ...]  # their names; only a grouping can have more than one
    levels: tuple[Any, ...] = ()  # a grouping's are tuples, with one label for each column

    @classmethod
    def of_factor(cls, series: pd.Series, fallback: "Predictor | None" = None) -> "Predictor":
        """The factor whose levels occur in a column, in the order of `as_categories`.

        A constant column is refused, unless it is part of a larger one whose factor is the `fallback`.
        """
        column = _complete(series, "a covariate")
        refuse_lookalikes([series])
        levels = tuple(plain_values(as_categories(unified(series)).cat.remove_unused_categories().cat.categories))
        if len(levels) == 1:
            if fallback:
                return fallback
            raise ValueError(f"{column} is constant ({levels[0]!r}); it needs at least two different values.")
        if len(levels) > MOST_LEVELS or (len(levels) == len(series) and len(levels) > 10):
            raise ValueError(
                f"{column} has {len(levels):,} categories in {len(series):,} rows, which is too many. "
                "If it holds numbers as text, convert it with pd.to_numeric."
            )
        return cls("factor", (series.name,), levels)

    @classmethod
    def of_groups(cls, columns: list[pd.Series]) -> "Predictor":
        """The grouping whose groups are the combinations of labels that occur in the columns."""
        refuse_lookalikes(columns)
        return cls("grouping", tuple(each.name for each in columns), tuple(_combinations([*map(unified, columns)])[0]))

    @property
    def name(self) -> Hashable:
        return self.columns[0] if len(self.columns) == 1 else ":".join(map(str, self.columns))

    @property
    def labels(self) -> list[tuple[Any, ...]]:
        """For each of the columns, its label in each level or group."""
        return list(zip(*self.levels, strict=True)) if self.role == "grouping" else [self.levels]

    def label(self, code: int) -> str:
        """A level or a group, as text."""
        return ":".join(map(str, self.levels[code])) if self.role == "grouping" else str(self.levels[code])

    def codes(self, columns: list[pd.Series]) -> np.ndarray:
        """The code of each row of a factor or a grouping, given its columns."""
        if self.role == "factor":
            return self._level_codes(columns[0])
        labels, rows = _combinations(columns)
        places = zip(labels, locate(labels, self.levels, self.columns), strict=True)
        return np.array([_code_of([*map(canonical, label)]) if at < 0 else at for label, at in places], float)[rows]

    def _level_codes(self, series: pd.Series) -> np.ndarray:
        column, series = _complete(series, "a covariate"), as_categories(series).cat.remove_unused_categories()
        labels = [(each,) for each in plain_values(series.cat.categories)]
        codes = np.array(locate(labels, [(each,) for each in self.levels], [self.name]), float)[series.cat.codes]
        if (codes < 0).any():
            raise ValueError(
                f"{column} has the category {series[codes < 0].tolist()[0]!r}, which the fit has not seen. "
                f"It knows {', '.join(map(repr, self.levels))}."
            )
        return codes

    def record(self) -> Record:
        return {"role": self.role, "columns": list(self.columns), "levels": list(self.levels)}

    @classmethod
    def from_record(cls, record: Record) -> "Predictor":
        levels = map(tuple, record["levels"]) if record["role"] == "grouping" else record["levels"]
        return cls(record["role"], tuple(map(read_name, record["columns"])), tuple(levels))


def read_name(name: Hashable | list[Hashable]) -> Hashable:
    """A column's name from its record, in which a tuple has become a list."""
    return tuple(map(read_name, name)) if isinstance(name, list) else name


def label_codes(series: pd.Series, known: Collection[float] = ()) -> np.ndarray:
    """A number for each row's label. A label with the value of one whose number is `known` gets that number."""
    if not known:
        refuse_lookalikes([series])
    labels, rows = _combinations([series if known else unified(series)])
    codes = [_code_of([each if isinstance(each, str) else canonical(each)]) for (each,) in labels]
    for i in (i for i, code in enumerate(codes) if known and code not in known):
        found = sorted(text for text in usual_spellings(labels[i][0]) if _code_of([text]) in known)
        (place,) = locate([labels[i]], [(text,) for text in found], [series.name])
        codes[i] = _code_of([canonical(labels[i][0]) if place < 0 else found[place]])
    return np.array(codes, float)[rows]


def _complete(series: pd.Series, role: str) -> Column:
    (column := marked(series, role)).refuse(np.isnan(column.values), MISSING)
    return column


def _combinations(columns: list[pd.Series]) -> tuple[list[tuple[Label, ...]], np.ndarray]:
    """The distinct tuples of labels, in the order of the columns' categories, and each row's position among them."""
    for series in columns:
        _complete(series, "a grouping")
    columns = [as_categories(series) for series in columns]
    distinct, rows = np.unique(np.column_stack([each.cat.codes for each in columns]), axis=0, return_inverse=True)
    labels = [plain_values(each.cat.categories[codes]) for each, codes in zip(columns, distinct.T, strict=True)]
    return list(zip(*labels, strict=True)), rows.ravel()


def _code_of(words: list[str]) -> int:
    """A negative code that a float holds exactly. One label always gets the same, and so the same effects."""
    return -1 - int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:6])
