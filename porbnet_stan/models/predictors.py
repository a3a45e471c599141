"""Code the columns that a model's terms read as the columns of one x: numbers, factors and groupings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Column, check_varies, read_numbers_or_times
from porbnet_stan.data.containers import decoded, is_categorical
from porbnet_stan.data.design import ROLE, Codings, Design
from porbnet_stan.data.inputs import Input
from porbnet_stan.data.predictors import MOST_LEVELS, Predictor
from porbnet_stan.errors import naming
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, SmoothTerm, Variable, quoted

_MOST_CODES = 6  # a longer count, such as of years or doses, is as likely a measurement

Terms = dict[FormulaTerm, str]  # each with the formula that a message should name, unless that is the mean's


def code_predictors(
    inputs: Column | None, terms: Terms, named: Mapping[str, pd.Series], like: Codings | None, rows: Column
) -> tuple[tuple[Predictor, ...], Column]:
    """The predictors, with any `inputs` first and then the other numbers, and the x that they make for the `rows`."""
    numbers = {str(each.names[0]): each for each in (inputs.columns if inputs else ())}
    factors = dict(_factors(terms, {name: each for name, each in named.items() if name not in numbers}, like))
    for term, subject in terms.items():
        with naming(subject):
            if isinstance(term, SmoothTerm) and term.by and term.by not in factors:
                raise ValueError(f"In the term {term}, by= needs categories, but {term.by!r} is an input.")
            for each in (each for each in term.variables if each.column not in factors):
                numbers[each.column] = numbers.get(each.column) or read_numbers_or_times(named[each.column], ROLE)
                if like is None or each in term.numbers:
                    check_varies(numbers[each.column])
    parts = [(Predictor("number", (each.names[0],)), each.values) for each in numbers.values()]
    parts += [(factor, factor.codes([named[name]])) for name, factor in factors.items()]
    for names, term in {term.grouping: term for term in terms if isinstance(term, GroupTerm)}.items():
        with naming(terms[term]):
            grouping = Predictor.of_groups(columns := [named[name] for name in names])
            if len(grouping.levels) == 1 and like is None:
                raise ValueError(f"The term {term} has only one group, so there is no spread to learn. Leave it out.")
        parts.append((grouping, grouping.codes(columns)))

    predictors = tuple(predictor for predictor, _ in parts)
    values = np.column_stack([np.empty((len(rows.values), 0)), *(values for _, values in parts)])
    clocks = (*(each.clock for each in numbers.values()), *[None] * (len(parts) - len(numbers)))
    labels = tuple(each.name for each in predictors)
    return predictors, Column(values, rows.role, labels, rows.index, clocks)


def input_of(variable: Variable, design: Design) -> Input:
    return Input(design.position([variable.column], "number", "factor"), variable.transform)


def check_functions(terms: Terms, design: Design) -> None:
    """Refuse a function, such as a logarithm, of a column at which it is not defined."""
    for term, variable in ((t, each) for t in terms for each in t.variables if each.transform):
        own = input_of(variable, design)
        with naming(terms[term]):
            if clock := design.x.clocks[own.position]:
                raise TypeError(f"In the term {term}, {variable} needs numbers, but the column holds {clock.kind}.")
            try:
                own.check(design.x)
            except ValueError as error:
                raise ValueError(f"In the term {term}, {error}") from None


def _factors(terms: Terms, named: Mapping[str, pd.Series], like: Codings | None) -> Iterator[tuple[str, Predictor]]:
    """The columns that hold categories, and those that ``by=`` names, whose numbers are then codes."""
    by = {term.by: term for term in terms if isinstance(term, SmoothTerm) and term.by}
    users = {each.column: term for term in terms for each in term.variables} | by
    for name, term in users.items():
        if (series := named.get(name)) is None or not (name in by or is_categorical(series)):
            continue
        with naming(terms[term]):
            if not is_categorical(series):
                if like is None:  # a part of a table may lack some of the codes
                    _check_codes(series, by[name])
                series = decoded(series).astype("category")
        for other in (t for t in terms if any(each.column == name for each in t.numbers)):
            cause = f"is the factor of {by[name]}" if name in by else "holds categories"
            with naming(terms[other]):
                if isinstance(other, SmoothTerm) and other.times and other.times.column == name:
                    each_level = replace(other, times=None, by=name)
                    raise ValueError(f"In the term {other}, the column {name!r} {cause}. Write {each_level}.")
                raise ValueError(
                    f"The term {other} needs numbers, but the column {name!r} {cause}. Write {quoted(name)} for a "
                    f"coefficient for each level, or (1 | {quoted(name)}) for group effects. Convert numbers or dates "
                    "that are written as text with pd.to_numeric or pd.to_datetime."
                )
        with naming(terms[term]):
            if (count := series.nunique()) > MOST_LEVELS:
                raise ValueError(
                    f"In the term {term}, the column {name!r} has {count:,} categories, which is too many: a factor's "
                    f"limit is {MOST_LEVELS}. For group effects, write (1 | {quoted(name)}) in a formula. If it holds "
                    "numbers as text, convert it with pd.to_numeric."
                )
            factor = Predictor.of_factor(series, like.factors.get(series.name) if like else None)
        yield name, factor


def _check_codes(series: pd.Series, term: SmoothTerm) -> None:
    """Refuse numbers for ``by=`` unless they are plainly codes: two whole numbers, or a short count from 0 or 1."""
    column = read_numbers_or_times(series, ROLE)
    values = np.unique(column.values)
    counts = not column.clock and values[0] in (0, 1) and len(values) <= _MOST_CODES and np.all(np.diff(values) == 1)
    if counts or (len(values) <= 2 and not (values % 1).any()):
        return
    measured = replace(term, by=None, times=Variable(str(term.by)))
    raise ValueError(
        f"In the term {term}, by= needs categories, but the column {term.by!r} has {len(values):,} values from "
        f"{column.describe(values[0])} to {column.describe(values[-1])}, which may be measurements. For a coefficient "
        f"of it that varies, write {measured}. For a separate curve at each value, convert the column with "
        '.astype("category"), or name it in the command\'s --categorical.'
    )
