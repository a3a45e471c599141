"""The two ways in which users pass rows: as the columns that a formula names, or as an x."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, read_by_position, side_by_side
from porbnet_stan.data.containers import as_series, has_index
from porbnet_stan.data.design import ROLE, Convention, Design, Points
from porbnet_stan.data.known import Observer
from porbnet_stan.data.new_rows import known_from, read_table
from porbnet_stan.records import Record


class ByName(Convention):
    """A formula names its columns, and all are inputs. Plain values will do for a question that needs only one."""

    role, labels_dicts, n_inputs, named = ROLE, False, 0, True

    def inputs(self, x: Column) -> Column:
        return x

    def possible_times(self, design: Design) -> Sequence[Column]:
        return design.numbers

    def read_values(self, design: Design, source: object, needs: Collection[int], family: Observer | None) -> Points:
        if len(names := design.names(needs, family)) > 1:
            raise TypeError(f"This needs the columns {names}, so pass one DataFrame that has them all.")
        lone = {names[0] if names else None: as_series(source, "x")}
        return read_table(design, lone, needs, family, has_index(source))

    def given_by(self, source: object) -> list[int]:
        raise TypeError(f"This needs a DataFrame that names its columns, not {type(source).__name__} values.")

    def row_labels(self, design: Design, labels: pd.Index) -> list[Hashable]:
        return [name for name in design.names() if name in labels]

    def describe(self, design: Design, point: np.ndarray) -> str:
        parts = zip(design.predictors, design.x.columns, point, strict=True)
        return ", ".join(f"{p.name} = {p.label(int(v)) if p.levels else x.describe(v)}" for p, x, v in parts) or "any x"

    def regressors(self, design: Design, terms: str) -> str:
        return f"~ {terms}"

    def variables(self, design: Design) -> list[tuple[str, np.ndarray]]:
        found = []
        for each, x in zip(design.predictors, design.x.columns, strict=True):
            labels = np.array([*map(each.label, range(len(each.levels)))])
            found.append((str(each.name), labels[x.values.astype(int)] if each.levels else x.shown(x.values)))
        return found


@dataclass(frozen=True)
class ByPosition(Convention):
    """The columns of the user's x are the first predictors, and new values of them may come without names."""

    n_inputs: int
    named: bool

    role, labels_dicts = "x", True

    def inputs(self, x: Column) -> Column:
        inputs = side_by_side(x.columns[: self.n_inputs])
        return replace(inputs, values=np.ascontiguousarray(inputs.values), name=inputs.name if self.named else None)

    def possible_times(self, design: Design) -> Sequence[Column]:
        return design.numbers if self.n_inputs == 1 else ()  # among several columns of x, a time is no input

    def read_values(self, design: Design, source: object, needs: Collection[int], family: Observer | None) -> Points:
        given, covariates = read_by_position(source, design.inputs), [i for i in needs if i >= self.n_inputs]
        if names := [name for name in design.names(covariates, family) if name not in design.inputs.names]:
            raise TypeError(
                f"This needs the column{'s' * (len(names) > 1)} {', '.join(map(repr, names))} beside "
                f"{design.inputs.label}, so pass one DataFrame that has them all."
                + ("" if family else ' For the curve without the covariates, pass terms="smooth".')
            )
        x = np.full((len(given.values), len(design.predictors)), np.nan)
        x[:, : self.n_inputs] = given.matrix
        return Points(x, known_from(design, x, family) if family else {}, given.index)

    def given_by(self, source: object) -> list[int]:
        return list(range(self.n_inputs))

    def row_labels(self, design: Design, labels: pd.Index) -> list[Hashable]:
        return design.inputs.names

    def describe(self, design: Design, point: np.ndarray) -> str:
        return f"x = {design.inputs.describe(point)}"

    def regressors(self, design: Design, terms: str) -> str:
        return f"on {design.inputs.label}"

    def variables(self, design: Design) -> list[tuple[str, np.ndarray]]:
        return [("x", design.inputs.shown(design.inputs.values))]


def read_design(record: Record) -> Design:
    """The design that a file holds."""
    count = record["n_inputs"]
    return Design.from_record(record, ByPosition(count, record["named"]) if count else ByName())
