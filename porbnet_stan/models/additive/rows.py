"""Read the columns that a formula names."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice
from porbnet_stan.data.columns import Column, check_varies, read_column, read_numbers_or_times
from porbnet_stan.data.containers import as_table, decoded, has_index, select
from porbnet_stan.data.covariates import MOST_COEFFICIENTS, is_categorical, learn_covariate
from porbnet_stan.data.design import FEWEST_ROWS, Codings, complete_rows, marked, read_known
from porbnet_stan.data.formula_design import ROLE, FormulaDesign
from porbnet_stan.data.inputs import Input
from porbnet_stan.data.outcomes import read_outcomes
from porbnet_stan.data.predictors import Predictor
from porbnet_stan.data.unused import Unused
from porbnet_stan.errors import naming
from porbnet_stan.families.base import Family
from porbnet_stan.formula.parse import MAX_INPUTS, refuse_response
from porbnet_stan.formula.syntax import Equation, FormulaTerm, GroupTerm, SmoothTerm, Variable, quoted

_MOST_CODES = 6  # a longer count, such as of years or doses, is as likely a measurement


def read_rows(
    formula: Equation, data: Any, family: Family, missing: str, prior: bool = False, like: Codings | None = None
) -> FormulaDesign:
    """Rows that the formula can be fitted to. The options are those of `read_design`."""
    check_choice("missing", missing, ("raise", "drop"))
    table = as_table(data)
    named = {name: _find(table, name, f"the term {term}") for term in formula.terms for name in columns_of(term)}
    for option, own in family.formulas.items():
        with naming(f"The formula for {option}"):
            refuse_response(own.terms, formula.response)
            named |= {name: _find(table, name, f"the term {term}") for term in own.terms for name in columns_of(term)}
        formula = replace(formula, terms=(*formula.terms, *own.terms))
    known = {name: select(table, name, f"{option}=") for option, name in family.known_columns.items()}
    response = None
    if not prior or formula.response in map(str, table):
        y = _find(table, formula.response, "the response")
        if y.name in known:
            raise ValueError(f"The family names the column {y.name!r}, which is y itself.")
        levels = like.levels if like else None
        response = read_outcomes(y, None, levels) if family.binary else read_column(y, "y", complete=False)

    used = [marked(series, ROLE) for series in (*named.values(), *known.values())]
    columns = [*([response] if response else []), *used] or [marked(select(table, next(iter(table)), "x"), ROLE)]
    keep = complete_rows(columns, missing)
    if keep.sum() < (fewest := 2 if prior else FEWEST_ROWS):
        raise ValueError(f"This needs at least {fewest} complete rows, but the table has {keep.sum()}.")
    named, known = ({name: series[keep] for name, series in each.items()} for each in (named, known))
    known_values = read_known(family, known, int(keep.sum()))
    if response is not None:
        response = response.take(keep)
        family.check_response(response, known_values)
        if not family.discrete:
            check_varies(response)

    predictors, x = _read_predictors(formula, named, like, columns[0].take(keep).index)
    x = x if has_index(data) or not keep.all() else Column(x.values, x.role, x.name, None, x.clocks)
    unused = None if prior else Unused(table, [*(each.name for each in columns)], keep)
    design = FormulaDesign(x, response, (), {}, known_values, int(np.sum(~keep)), unused=unused, predictors=predictors)
    for term in formula.terms:
        _check_functions(term, design)
    return design


def columns_of(term: FormulaTerm) -> list[str]:
    """The names of the columns that a term reads."""
    names = [each.column for each in variables_of(term)]
    if isinstance(term, GroupTerm):
        return [*names, *term.grouping]
    return [*names, term.by] if isinstance(term, SmoothTerm) and term.by else names


def variables_of(term: FormulaTerm) -> list[Variable]:
    """What a term reads as numbers or factors, beside any ``by=``."""
    if isinstance(term, GroupTerm):
        return [term.smooth] if term.smooth else [each for slope in term.slopes for each in slope.variables]
    return list(term.inputs if isinstance(term, SmoothTerm) else term.variables)


def numbers_of(term: FormulaTerm) -> list[Variable]:
    """Those of a term's variables that only numbers or times will do for."""
    is_smooth = isinstance(term, SmoothTerm) or (isinstance(term, GroupTerm) and term.smooth is not None)
    return [each for each in variables_of(term) if is_smooth or each.transform]


def input_of(variable: Variable, design: FormulaDesign) -> Input:
    return Input(design.position([variable.column], "number", "factor"), variable.transform)


def _find(table: Any, name: str, user: str) -> pd.Series:
    """The column that a formula means by a name. Its own name may be a number."""
    names = {str(each): each for each in table} | ({name: name} if name in table else {})
    if name not in names:
        near = difflib.get_close_matches(name.casefold(), lower := {each.casefold(): each for each in names}, 1)
        advice = f"Did you mean {quoted(lower[near[0]])}?" if near else f"The columns are {list(table)}."
        raise ValueError(f"There is no column {name!r} for {user}. {advice}")
    return select(table, names[name], user)


def _read_predictors(
    formula: Equation, named: Mapping[str, pd.Series], like: Codings | None, index: Any
) -> tuple[tuple[Predictor, ...], Column]:
    """The predictors, with the numbers first, and the x that they make."""
    factors = dict(_read_factors(formula, named, like))
    numbers: dict[str, Column] = {}
    for term in formula.terms:
        for each in (each for each in variables_of(term) if each.column not in factors):
            numbers[each.column] = numbers.get(each.column) or read_numbers_or_times(named[each.column], ROLE)
            if like is None or each in numbers_of(term):
                check_varies(numbers[each.column])
    parts = [(Predictor("number", (each.name,)), each.values) for each in numbers.values()]
    parts += [(factor, factor.codes([named[name]])) for name, factor in factors.items()]
    for names, term in {term.grouping: term for term in formula.terms if isinstance(term, GroupTerm)}.items():
        grouping = Predictor.of_groups(columns := [named[name] for name in names])
        if len(grouping.levels) == 1 and like is None:
            raise ValueError(f"The term {term} has only one group, so there is no spread to learn. Leave it out.")
        parts.append((grouping, grouping.codes(columns)))

    predictors = tuple(predictor for predictor, _ in parts)
    values = np.column_stack([np.empty((len(index), 0)), *(values for _, values in parts)])
    clocks = (*(each.clock for each in numbers.values()), *[None] * (len(parts) - len(numbers)))
    return predictors, Column(values, ROLE, tuple(each.name for each in predictors), index, clocks)


def _read_factors(
    formula: Equation, named: Mapping[str, pd.Series], like: Codings | None
) -> Iterator[tuple[str, Predictor]]:
    """The columns that hold categories, and those that ``by=`` names, whose numbers are then codes."""
    by = {term.by: term for term in formula.terms if isinstance(term, SmoothTerm) and term.by}
    users = {each.column: term for term in formula.terms for each in variables_of(term)} | by
    for name, term in users.items():
        series = named[name]
        if name in by and not is_categorical(series):
            if like is None:  # a part of a table may lack some of the codes
                _check_codes(series, by[name])
            series = decoded(series).astype("category")
        if not is_categorical(series):
            continue
        for other in (t for t in formula.terms if any(each.column == name for each in numbers_of(t))):
            cause = f"is the factor of {by[name]}" if name in by else "holds categories"
            raise ValueError(
                f"The term {other} needs numbers, but the column {name!r} {cause}. Write {quoted(name)} for a "
                f"coefficient for each level, or (1 | {quoted(name)}) for group effects. Convert numbers or dates "
                "that are written as text with pd.to_numeric or pd.to_datetime."
            )
        if (count := series.nunique()) > MOST_COEFFICIENTS:
            raise ValueError(
                f"In the term {term}, the column {name!r} has {count:,} categories, and a factor's limit is "
                f"{MOST_COEFFICIENTS}. For group effects, write (1 | {quoted(name)})."
            )
        covariate: Any = learn_covariate(series, like.covariates.get(series.name) if like else None)
        yield name, Predictor("factor", (series.name,), covariate.levels)


def _check_codes(series: pd.Series, term: SmoothTerm) -> None:
    """Refuse numbers for ``by=`` unless they are plainly codes: two whole numbers, or a short count from 0 or 1."""
    column = read_numbers_or_times(series, ROLE)
    values = np.unique(column.values)
    counts = not column.clock and values[0] in (0, 1) and len(values) <= _MOST_CODES and np.all(np.diff(values) == 1)
    if counts or (len(values) <= 2 and not (values % 1).any()):
        return
    by = Variable(str(term.by))
    if term.period or len(term.inputs) == MAX_INPUTS:
        measured = f"{replace(term, by=None)} + s({by})"
    else:
        measured = str(SmoothTerm((*term.inputs, by)))
    raise ValueError(
        f"In the term {term}, by= needs categories, but the column {term.by!r} has {len(values):,} values from "
        f"{column.describe(values[0])} to {column.describe(values[-1])}, which may be measurements. For an effect that "
        f"changes smoothly with it, write {measured}. For a separate curve at each value, convert the column with "
        '.astype("category"), or name it in the command\'s --categorical.'
    )


def _check_functions(term: FormulaTerm, design: FormulaDesign) -> None:
    for variable in (each for each in variables_of(term) if each.transform):
        own = input_of(variable, design)
        if clock := design.x.clocks[own.position]:
            raise TypeError(f"In the term {term}, {variable} needs numbers, but the column holds {clock.kind}.")
        try:
            own.check(design.x)
        except ValueError as error:
            raise ValueError(f"In the term {term}, {error}") from None
