"""The columns that a formula reads. Each becomes one column of x, in which categories and groups are codes."""

import hashlib
import itertools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import MISSING, Column
from porbnet_stan.data.containers import as_categories, plain_values
from porbnet_stan.data.covariates import CategoricalCovariate
from porbnet_stan.records import Record

Role = Literal["number", "factor", "grouping"]


@dataclass(frozen=True)
class Predictor:
    """How a formula reads some of a table's columns. One column may be read both as a number and as a grouping.

    A factor's code is the position of its level. So is a group's, but a group that the fit has not seen gets a negative
    code that follows from its label, and NaN stands for no group at all.
    """

    role: Role
    columns: tuple[Any, ...]  # their names; only a grouping can have more than one
    levels: tuple[Any, ...] = ()  # a grouping's are tuples, with one label for each column

    @classmethod
    def of_groups(cls, columns: list[pd.Series]) -> "Predictor":
        """The grouping whose groups are the combinations of labels that occur in the columns."""
        return cls("grouping", tuple(each.name for each in columns), tuple(_combinations(columns)[0]))

    @property
    def name(self) -> Any:
        return self.columns[0] if len(self.columns) == 1 else ":".join(map(str, self.columns))

    def label(self, code: int) -> str:
        """A level or a group, as text."""
        return ":".join(map(str, self.levels[code])) if self.role == "grouping" else str(self.levels[code])

    def codes(self, columns: list[pd.Series]) -> np.ndarray:
        """The code of each row of a factor or a grouping, given its columns."""
        if self.role == "factor":
            return CategoricalCovariate(self.name, self.levels).codes(columns[0]).astype(float)
        labels, rows = _combinations(columns)
        places = {level: place for place, level in enumerate(self.levels)}
        self._check_kind([label for label in labels if label not in places])
        return np.array([places[label] if label in places else _new_code(label) for label in labels], float)[rows]

    def _check_kind(self, unseen: list[tuple[Any, ...]]) -> None:
        """Refuse numbers as text in place of numbers, or the reverse, which would make every group a new one."""
        for i, name in enumerate(self.columns if unseen else ()):
            own = [level[i] for level in self.levels]
            kinds, numbers = {isinstance(each, str) for each in own}, set(_as_numbers(own).dropna())
            others = [each[i] for each in unseen if isinstance(each[i], str) not in kinds]
            for label in itertools.compress(others, _as_numbers(others).isin(numbers)):
                raise TypeError(
                    f"The column {name!r} has the group {label!r}, but the fit's groups are of another type, "
                    f"such as {self.levels[0][i]!r}. Convert the column."
                )

    def record(self) -> Record:
        return {"role": self.role, "columns": list(self.columns), "levels": list(self.levels)}

    @classmethod
    def from_record(cls, record: Record) -> "Predictor":
        levels = map(tuple, record["levels"]) if record["role"] == "grouping" else record["levels"]
        return cls(record["role"], tuple(record["columns"]), tuple(levels))


def label_codes(series: pd.Series) -> np.ndarray:
    """A number for each row's label, which is the same in any table."""
    labels, rows = _combinations([series])
    return np.array([*map(_new_code, labels)], float)[rows]


def _combinations(columns: list[pd.Series]) -> tuple[list[tuple[Any, ...]], np.ndarray]:
    """The distinct tuples of labels, in the order of the columns' categories, and each row's position among them."""
    for series in columns:
        Column(np.empty(0), "a grouping", series.name, series.index).refuse(series.isna().to_numpy(), MISSING)
    columns = [as_categories(series) for series in columns]
    distinct, rows = np.unique(np.column_stack([each.cat.codes for each in columns]), axis=0, return_inverse=True)
    labels = [plain_values(each.cat.categories[codes]) for each, codes in zip(columns, distinct.T, strict=True)]
    return list(zip(*labels, strict=True)), rows.ravel()


def _as_numbers(labels: list[Any]) -> pd.Series:
    """The labels as numbers, or NaN where they spell none."""
    return pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").astype(float)


def _new_code(label: tuple[Any, ...]) -> int:
    """A negative code that a float holds exactly. One label always gets the same, and so the same effects."""
    words = [str(int(each)) if not isinstance(each, str) and each % 1 == 0 else str(each) for each in label]
    return -1 - int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:6])
