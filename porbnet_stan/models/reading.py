"""From the user's table to a design, one way: read the columns, check the rows, and code the predictors."""

import difflib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice
from porbnet_stan.data.columns import Column, check_aligned, check_varies, marked, read_inputs, refuse_gaps
from porbnet_stan.data.containers import Source, Table, as_pandas, as_table, has_index, names_in, select
from porbnet_stan.data.conventions import ByName, ByPosition
from porbnet_stan.data.design import FEWEST_ROWS, ROLE, Codings, Convention, Design
from porbnet_stan.data.known import read_known
from porbnet_stan.data.unused import Unused
from porbnet_stan.errors import naming
from porbnet_stan.families.base import Family
from porbnet_stan.formula.parse import refuse_response
from porbnet_stan.formula.syntax import Equation, FormulaTerm, LinearTerm, Variable, quoted
from porbnet_stan.models.predictors import Terms, check_functions, code_predictors

MOST_ROWS = 10_000_000


class Reading(NamedTuple):
    """How rows are to be read."""

    missing: str = "raise"
    prior: bool = False  # whether they only scale a prior, for which two rows will do, and y may be lacking
    like: Codings | None = None  # the codings of a larger table, of which these rows are a part


class Columns(NamedTuple):
    """The columns that a model uses, with their missing values still in them."""

    table: Table | None  # from which they were taken
    inputs: Column | None  # the user's x, which a formula does not have
    response: Column | None
    terms: Terms
    named: dict[str, pd.Series]  # those that the terms read, under the names that the terms give them
    known: dict[Hashable, pd.Series]  # those that the family names


def read_arrays(
    x: Source, y: Source, data: Source, family: Family, reading: Reading, linear: Sequence[Hashable] = ()
) -> Design:
    """The design of a model that is fitted to x and y.

    Without `data`, a DataFrame x holds the columns that the model names, and the rest of it are the inputs.
    An x that is a design already is returned as it is, which is how a model is refitted to some of its rows.
    """
    if isinstance(x, Design):
        return x
    if data is not None and not (isinstance(x, list) or names_in(x, data) or names_in(y, data)):
        raise TypeError("With data=, x and y should be the names of its columns.")
    roles = dict.fromkeys(linear, "linear=") | {name: f"{option}=" for option, name in family.known_columns.items()}
    table = data = None if data is None else as_table(data)
    if data is None and family.formulas and isinstance(frame := as_pandas(x), pd.DataFrame) and frame.shape[1] > 1:
        raise TypeError("The family has a formula, so any column of x could be meant for it. Name x, and pass data=.")
    if roles and data is None:
        table, x = _split(x, roles, family)
    inputs = read_inputs(x, data)
    response = None if y is None and reading.prior else _read_response(y, data, family, reading)
    _check_names(inputs, response, {name: role for name, role in roles.items() if table is not None})
    named = {str(name): select(table, name, "linear=") for name in linear}
    terms: Terms = {LinearTerm((Variable(name),)): "" for name in named}
    columns = _with_family(Columns(table, inputs, response, terms, named, {}), family)
    return _design(columns, family, reading, ByPosition(len(inputs.names), named=inputs.name is not None))


def _split(x: Source, roles: Mapping[Hashable, str], family: Family) -> tuple[Table | None, Source]:
    """The table of the columns that a model names, and its inputs, when both come as x. A lone input may be a time."""
    time = [family.correlation.time] if family.correlation else []
    if not isinstance(table := as_pandas(x), pd.DataFrame):
        if [*roles] == time == read_inputs(x, None).names:
            return None, x
        name, role = next(iter(roles.items()))
        raise TypeError(f"{role} names the column {name!r}, so pass the table that has it as data=.")
    if not (inputs := [name for name in table if name not in roles] or [name for name in time if name in table]):
        raise TypeError("The model names every column of x, which leaves no input. Name x, and pass data=.")
    return table, table[inputs]


def read_formula(formula: Equation, data: Source, family: Family, reading: Reading) -> Design:
    """The design of a model whose formula names its columns."""
    table, response = as_table(data), None
    named = _find_all(table, formula.terms)
    if not reading.prior or formula.response in map(str, table):
        response = _read_response(_find(table, formula.response, "the response"), None, family, reading)
        if response.name in family.known_columns.values():
            raise ValueError(f"The family names the column {response.name!r}, which is y itself.")
    columns = Columns(table, None, response, dict.fromkeys(formula.terms, ""), named, {})
    design = _design(_with_family(columns, family), family, reading, ByName())
    return design if has_index(data) or design.dropped else replace(design, x=replace(design.x, index=None))


def _design(columns: Columns, family: Family, reading: Reading, convention: Convention) -> Design:
    """Check the rows, and code those that are kept."""
    first, keep = _complete_rows(columns, reading)
    inputs, response = columns.inputs, columns.response
    if not keep.all():
        first, inputs, response = first.take(keep), inputs and inputs.take(keep), response and response.take(keep)
    named = {name: series[keep] for name, series in columns.named.items()}
    for column in inputs.columns if inputs else ():
        check_varies(column)
    known = read_known(family, {name: series[keep] for name, series in columns.known.items()}, len(first.values))
    if response is not None:
        if not family.discrete:  # whose link has a unit of its own
            check_varies(response)
        family.check_response(response, known)

    predictors, x = code_predictors(inputs, columns.terms, named, reading.like, replace(first, role=convention.role))
    design = Design(x, response, predictors, known, convention, dropped=int(np.sum(~keep)), like=reading.like)
    check_functions(columns.terms, design)
    if reading.prior or columns.table is None:
        return design
    return replace(design, unused=Unused(columns.table, [*design.names(None, family), design.response.name], keep))


def _read_response(y: Source, data: Source, family: Family, reading: Reading) -> Column:
    return family.read_response(y, data, reading.like.levels if reading.like else None)


def _with_family(columns: Columns, family: Family) -> Columns:
    """Add the columns that the family names, in its options and in its parameters' formulas."""
    table, inputs, response, terms, named, _ = columns
    known: dict[Hashable, pd.Series] = {}
    if inputs and (family.formulas or family.known_columns) and (table is None or inputs.name is None):
        # The family can then read the inputs alone.
        table = {each.names[0]: each.as_series() for each in inputs.columns}
    for option, name in family.known_columns.items():
        known[name] = select(table, name, f"{option}=")
    for option, formula in family.formulas.items():
        with naming(subject := f"The formula for {option}"):
            if response and response.name is not None:
                refuse_response(formula.terms, str(response.name))
            own = _find_all(as_table(table), formula.terms)
        named, terms = named | own, terms | {term: subject for term in formula.terms if term not in terms}
    return columns._replace(terms=terms, named=named, known=known)


def _find_all(table: Table, terms: Sequence[FormulaTerm]) -> dict[str, pd.Series]:
    return {name: _find(table, name, f"the term {term}") for term in terms for name in term.columns}


def _find(table: Table, name: str, user: str) -> pd.Series:
    """The column that a formula means by a name. Its own name may be a number."""
    names = {str(each): each for each in table} | ({name: name} if name in table else {})
    if name not in names:
        near = difflib.get_close_matches(name.casefold(), lower := {each.casefold(): each for each in names}, 1)
        advice = f"Did you mean {quoted(lower[near[0]])}?" if near else f"The columns are {list(table)}."
        raise ValueError(f"There is no column {name!r} for {user}. {advice}")
    return select(table, names[name], user)


def _check_names(inputs: Column, response: Column | None, roles: Mapping[Hashable, str]) -> None:
    if roles and inputs.name is None:
        raise TypeError("This model names columns, so give x by name too. New data can then be one DataFrame.")
    if response is None or response.name is None:
        return
    if response.name in roles:
        raise ValueError(f"{roles[response.name]} names {response.name!r}, which is y itself.")
    if inputs.values.ndim > 1 and response.name in inputs.names:
        raise ValueError(f"x includes {response.name!r}, which is y itself. Name the inputs' columns alone.")


def _complete_rows(columns: Columns, reading: Reading) -> tuple[Column, np.ndarray]:
    """The first column, and which rows have a value in all of them. With ``missing="raise"``, all must."""
    check_choice("missing", reading.missing, ("raise", "drop"))
    used = [*(columns.inputs.columns if columns.inputs else ()), *([columns.response] if columns.response else ())]
    used += [marked(series, ROLE) for series in (*columns.named.values(), *columns.known.values())]
    used = used or [marked(select(columns.table, next(iter(as_table(columns.table))), "x"), ROLE)]
    first = used[0]
    if len(first.values) > MOST_ROWS:
        raise ValueError(f"{first} has {len(first.values):,} rows, and the limit is {MOST_ROWS:,}. Fit a sample.")
    keep = np.ones(len(first.values), dtype=bool)
    for column in used:
        check_aligned(first, column)
        if reading.missing == "raise":
            refuse_gaps(column)
        keep &= ~np.isnan(column.values)
    if keep.sum() < (fewest := 2 if reading.prior else FEWEST_ROWS):
        raise ValueError(
            f"This needs at least {fewest} complete rows, but {columns.inputs or 'the table'} has {keep.sum()}."
        )
    return first, keep
