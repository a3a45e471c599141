"""Read a user's new rows as the training rows were read."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import TypeGuard

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import (
    MISSING,
    Column,
    check_aligned,
    marked,
    read_column,
    read_numbers_or_times,
)
from porbnet_stan.data.containers import Table, as_pandas, as_rows, has_index, is_name, resolve, select
from porbnet_stan.data.design import Design, Points
from porbnet_stan.data.known import Observer, read_known
from porbnet_stan.data.predictors import label_codes


def read_points(
    design: Design, source: object, needs: Collection[int] | None = None, family: Observer | None = None
) -> Points:
    """The predictors at the positions `needs`, or by default all, and what a family knows of the rows."""
    needs = range(len(design.predictors)) if needs is None else sorted(needs)
    table = as_pandas(source := _as_rows(design, source, family))
    if not _is_named(table, design):
        return design.convention.read_values(design, source, needs, family)
    inputs = [i for i in range(design.convention.n_inputs) if design.x.names[i] in table]  # which label the results
    columns = source.values() if isinstance(source, Mapping) and design.convention.labels_dicts else ()
    indexed = any(map(has_index, [source, *columns]))
    return read_table(design, table, sorted({*needs, *inputs}), family, indexed)


def known_from(design: Design, x: np.ndarray, family: Observer) -> dict[str, np.ndarray]:
    """What a family knows of rows of x, if it names only columns that are predictors too."""
    named: dict[Hashable, pd.Series] = {name: design.decoded(name, x) for name in family.known_columns.values()}
    return read_known(family, named, len(x), design.x)


def observed_by(design: Design, family: Observer) -> Design:
    """The rows with what such a family knows of them."""
    whole = design.whole and observed_by(design.whole, family)
    return replace(design, known=known_from(design, design.x.values, family), whole=whole)


def read_response(design: Design, source: object, rows: object, family: Observer) -> Column:
    """New values of y, or the column of the new `rows` that `source` names."""
    y, rows = design.response, as_pandas(_as_rows(design, rows, family))
    table: Table = rows if isinstance(rows, pd.DataFrame | Mapping) else {}
    if is_name(source) and not isinstance(source, str) and source in table:
        if len(named := select(rows, source, "y")) == 1 and named.iloc[0] != source:
            raise ValueError(f"y={source} could be a value or the name of a column. Pass [{source}] or the column.")
        source = named
    elif isinstance(source, str):
        source = [source] if y.levels and source not in table else resolve(source, "y", rows)
    source = as_pandas(as_rows(source, [] if y.name is None else [y.name], [y.name, *design.names(None, family)]))
    if y.name is not None and isinstance(source, pd.DataFrame | Mapping):
        source = select(source, y.name, "y")
    column = family.read_response(source, None, y.levels) if y.levels else read_column(source, "y")
    column.refuse(np.isnan(column.values), MISSING)
    return column


def present(design: Design, source: object) -> list[int]:
    """The positions of the predictors whose columns some new rows have."""
    table = as_pandas(_as_rows(design, source, None))
    if not _is_named(table, design):
        return design.convention.given_by(source)
    if len(list(table)) and not _positions_in(design, table):
        raise ValueError(f"The model uses none of the columns {list(table)}. It uses {design.names()}.")
    return _positions_in(design, table)


def hold(design: Design, at: Mapping[Hashable, object]) -> Points:
    """One point with the given values, and else with the numbers' means, the first levels and no group."""
    for name in (each for each in at if each not in design.names()):
        raise ValueError(f"at= names the column {name!r}, but the model uses {design.names()}.")
    point, table = design.at_inputs(np.empty((1, 0))), {name: [value] for name, value in at.items()}
    given = _positions_in(design, table)
    point.x[:, given] = read_table(design, table, given, None, indexed=False).x[:, given]
    return point


def _is_named(source: object, design: Design) -> TypeGuard[Table]:
    """Whether new rows are a table whose columns the model finds by their names."""
    return isinstance(source, pd.DataFrame | Mapping) and design.convention.named


def _positions_in(design: Design, table: Table) -> list[int]:
    return [i for i, each in enumerate(design.predictors) if all(name in table for name in each.columns)]


def read_table(design: Design, table: Table, needs: Collection[int], family: Observer | None, indexed: bool) -> Points:
    """The table's rows, which keep their labels if the user's container was `indexed`."""
    named = {name: _select(design, table, name) for name in design.names(needs, family)}
    first = _first_column(table, named, design.x.role)
    x, columns = np.full((len(first.values), len(design.predictors)), np.nan), design.x.columns
    for position in needs:
        predictor = design.predictors[position]
        own = [named[name] for name in predictor.columns]
        if predictor.role == "number":
            x[:, position] = read_numbers_or_times(own[0], design.x.role, columns[position]).values
        else:
            x[:, position] = predictor.codes(own)
    known = read_known(family, named, len(x), design.x) if family else {}
    if family and "by" in known:  # the labels of series are matched to those of the training rows
        known["by"] = label_codes(named[family.known["by"]], set(np.unique(design.known["by"])))
    return Points(x, known, first.index if indexed else None)


def _select(design: Design, table: Table, name: Hashable) -> pd.Series:
    if name not in table:
        roles = {each.role for each in design.predictors[design.convention.n_inputs :] if name in each.columns}
        advice = ' For the group effects at zero, pass terms="population".' * (roles == {"grouping"})
        advice += " To average over the training rows' values of it, pass average=True." * bool(roles)
        raise ValueError(
            f"There is no column {name!r}, which the model needs here. The columns are {list(table)}.{advice}"
        )
    return select(table, name, design.x.role)


def _first_column(table: Table, named: Mapping[Hashable, pd.Series], role: str) -> Column:
    """A column with the number of the rows and their labels, on which the columns of a dict must agree."""
    if isinstance(table, pd.DataFrame):
        columns = [Column(np.zeros(len(table)), role, None, table.index)]
    else:
        columns = [marked(each, role) for each in named.values() or [select(table, name, "x") for name in table][:1]]
    first, *others = columns or [Column(np.zeros(1), role)]
    for column in others:
        check_aligned(first, column)
    if not len(first.values):
        raise ValueError("The table has no rows.")
    return first


def _as_rows(design: Design, source: object, family: Observer | None) -> object:
    """A Series that is one row of a table, as a table."""
    if not (isinstance(source, pd.Series) and design.convention.named):
        return source
    wanted = design.convention.row_labels(design, source.index)
    return as_rows(source, wanted, [*design.names(None, family), *([design.y.name] if design.y else [])])
