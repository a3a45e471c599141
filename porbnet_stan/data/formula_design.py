"""The rows of a model that has a formula."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, check_aligned, read_numbers_or_times
from porbnet_stan.data.containers import as_pandas, as_rows, as_series, has_index, select
from porbnet_stan.data.covariates import CategoricalCovariate
from porbnet_stan.data.design import Codings, Design, Observer, Points, check_held, marked
from porbnet_stan.data.predictors import Predictor, Role

ROLE = "a predictor"  # what a message calls a column of the formula


@dataclass(frozen=True, eq=False)
class FormulaDesign(Design):
    """A design whose x has a column for each predictor, with the numbers first. It has no separate covariates.

    x has two dimensions however few predictors there are. In new rows, a column that was not needed holds NaN.
    """

    predictors: tuple[Predictor, ...] = ()

    @property
    def numbers(self) -> list[Column]:
        return self.x.columns[: sum(each.role == "number" for each in self.predictors)]

    @property
    def codings(self) -> Codings:
        factors = (each for each in self.predictors if each.role == "factor")
        return Codings({f.name: CategoricalCovariate(f.name, f.levels) for f in factors}, self.response.levels)

    def position(self, columns: Sequence[str], *roles: Role) -> int:
        """The position in x of the predictor that reads these columns in one of the roles."""
        wanted = tuple(columns)
        return next(
            position
            for position, each in enumerate(self.predictors)
            if each.role in roles and tuple(map(str, each.columns)) == wanted
        )

    def hold(self, at: Mapping[Any, Any]) -> Points:
        """One point with the given values, and else with the numbers' means, the first levels and no group."""
        check_held(at, self.names())
        usual, table = {"factor": 0.0, "grouping": np.nan}, {name: [value] for name, value in at.items()}
        x = np.array([[usual.get(p.role, v.mean()) for p, v in zip(self.predictors, self.x.values.T, strict=True)]])
        given = self.present(table)
        x[:, given] = self.read(table, needs=given)[1].x[:, given]
        return Points(x)

    def describe(self, point: np.ndarray) -> str:
        parts = zip(self.predictors, self.x.columns, point, strict=True)
        return ", ".join(f"{p.name} = {p.label(int(v)) if p.levels else x.describe(v)}" for p, x, v in parts) or "any x"

    def present(self, source: Any) -> list[int]:
        """The positions of the predictors whose columns a table has."""
        table = as_pandas(self._as_rows(source, self.x, None))
        if not isinstance(table, pd.DataFrame | Mapping):
            raise TypeError(f"This needs a DataFrame that names its columns, not {type(source).__name__} values.")
        found = [i for i, each in enumerate(self.predictors) if all(name in table for name in each.columns)]
        if len(list(table)) and not found:
            raise ValueError(f"The model uses none of the columns {list(table)}. It uses {self.names()}.")
        return found

    def read(
        self,
        source: Any,
        *,
        covariates: bool = False,
        family: Observer | None = None,
        needs: Collection[int] | None = None,
    ) -> tuple[Column, Points]:
        """The needed predictors of new rows, or by default all. A lone one may come as plain values."""
        needs = range(len(self.predictors)) if needs is None else sorted(needs)
        source = self._as_rows(source, self.x, family)
        names = self.names(needs, family)
        table, index = self._as_table(as_pandas(source), names), source.index if has_index(source) else None
        named = {name: select(table, name, "the formula") for name in names}
        count = _count_rows(table, named)

        values = np.full((count, len(self.predictors)), np.nan)
        for position in needs:
            predictor = self.predictors[position]
            columns = [named[name] for name in predictor.columns]
            if predictor.role == "number":
                values[:, position] = read_numbers_or_times(columns[0], ROLE, self.x.columns[position]).values
            else:
                values[:, position] = predictor.codes(columns)
        x = Column(values, ROLE, self.x.name, index, self.x.clocks)
        return x, Points(values, {}, self._read_new_known(family, named, count) if family else {}, index)

    def names(self, needs: Collection[int] | None = None, family: Observer | None = None) -> list[Any]:
        """The names of the columns that some predictors, or all of them, and a family read."""
        chosen = self.predictors if needs is None else [self.predictors[position] for position in needs]
        known = family.known_columns.values() if family else ()
        return list(dict.fromkeys([*(name for each in chosen for name in each.columns), *known]))

    def _as_table(self, source: Any, names: list[Any]) -> Any:
        if not isinstance(source, pd.DataFrame | Mapping):
            if len(names) > 1:
                raise TypeError(f"This needs the columns {names}, so pass one DataFrame that has them all.")
            return {names[0] if names else None: as_series(source, "x")}
        for name in (each for each in names if each not in source):
            only_groups = all(each.role == "grouping" for each in self.predictors if name in each.columns)
            advice = ' For the group effects at zero, pass terms="population".' * only_groups
            advice += " To average over the training rows' values of it, pass average=True."
            raise ValueError(
                f"There is no column {name!r}, which the model needs here. The columns are {list(source)}."
                + advice * (name in self.names())
            )
        return source

    def _as_rows(self, source: Any, like: Column, family: Observer | None) -> Any:
        if like is not self.x:
            return super()._as_rows(source, like, family)
        labels = source.index if isinstance(source, pd.Series) else ()
        return as_rows(source, [name for name in self.names() if name in labels], self.names(None, family))


def _count_rows(table: Any, named: Mapping[Any, pd.Series]) -> int:
    """The number of rows, which the columns of a dict must agree on."""
    if isinstance(table, pd.DataFrame):
        count = len(table)
    else:
        columns = [marked(each, ROLE) for each in named.values() or [select(table, name, "x") for name in table][:1]]
        for column in columns[1:]:
            check_aligned(columns[0], column)
        count = len(columns[0].values) if columns else 1
    if not count:
        raise ValueError("The table has no rows.")
    return count
