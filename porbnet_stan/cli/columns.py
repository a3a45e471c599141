"""Read each column of a file as what a model takes it for."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import pandas as pd

from porbnet_stan.cli.cells import Spelling, durations, present, truth_of
from porbnet_stan.data.design import Design
from porbnet_stan.data.labels import canonical, find_lookalikes, folded
from porbnet_stan.families.base import Family
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.quantity import F


class Uses(NamedTuple):
    """What a model takes each of a file's columns for."""

    y: str
    family: Family
    inputs: Sequence[str]  # numbers or dates
    linear: Sequence[str]  # numbers or dates if most cells are, and otherwise categories
    categorical: Sequence[str]
    codes: Sequence[str] = ()  # linear columns whose whole numbers may name levels, and so stay whole

    @property
    def names(self) -> list[str]:
        known = self.family.known_columns.values()
        return list(dict.fromkeys([*self.inputs, self.y, *known, *self.linear, *self.categorical]))


def columns_for_fit(cells: pd.DataFrame, spelling: Spelling, uses: Uses) -> pd.DataFrame:
    """The columns that a fit uses. A binary or an ordinal y may hold categories in place of numbers."""
    columns = {name: spelling.numbers_or_dates(cells[name]) for name in uses.inputs}
    as_words = uses.family.takes_words and not spelling.are_numbers(cells[uses.y])
    columns[uses.y] = present(cells[uses.y]) if as_words else spelling.numbers(cells[uses.y])
    for option, name in uses.family.known_columns.items():
        columns.setdefault(name, _known_column(option, cells[name], spelling))
    for name in [*uses.linear, *uses.categorical]:
        if name not in uses.categorical and spelling.are_numbers(cells[name]):
            numbers = spelling.numbers(cells[name])
            columns[name] = numbers.convert_dtypes() if name in uses.codes else numbers
        elif name not in uses.categorical and spelling.are_dates(cells[name]):
            columns[name] = spelling.dates(cells[name])
        else:
            if name not in uses.categorical:
                spelling.refuse_amounts(cells[name])
            columns[name] = _categories(cells[name], spelling)
    return pd.DataFrame(columns, cells.index)


def unused_labels(cells: pd.DataFrame, uses: Uses) -> pd.DataFrame:
    """The other columns as text, for the fit to check its residuals against. Fractions are taken for measurements."""
    others = {name: present(column) for name, column in cells.items() if name not in uses.names}
    labels = {name: each for name, each in others.items() if not each.str.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*").any()}
    return pd.DataFrame(labels, cells.index)


def names_for_prediction(fit: Fit, kind: str, parameter: str | None = None) -> list[Hashable]:
    """The columns that a fit needs in order to predict f or another parameter, or an observation."""
    ensemble = fit.ensemble
    if kind == "observation":
        return ensemble.design.names(None, ensemble.family.for_new_y)
    chosen = ensemble.for_parameter(parameter).chosen(F)
    return ensemble.design.names(sorted({position for term, _ in chosen for position in term.needs}))


def columns_for_prediction(cells: pd.DataFrame, spelling: Spelling, fit: Fit, names: list[Hashable]) -> pd.DataFrame:
    design, columns = fit.ensemble.design, {}
    clocks, levels = dict(zip(design.x.names, (each.clock for each in design.numbers), strict=False)), _levels(design)
    for name in names:
        column = cells[str(name)]
        if name in levels:
            columns[name] = _known_categories(column, levels[name], spelling)
        elif clock := clocks.get(name):
            columns[name] = durations(column) if clock.origin is None else spelling.dates(column)
        else:
            option = next((key for key, each in fit.ensemble.family.known_columns.items() if each == name), "")
            columns[name] = _known_column("" if name in clocks else option, column, spelling)
    return pd.DataFrame(columns, cells.index)


def _known_column(option: str, column: pd.Series, spelling: Spelling) -> pd.Series:
    """A column that an option of the family names. Most hold numbers."""
    if option == "time":
        return spelling.numbers_or_dates(column)
    if option == "by":
        return _categories(column, spelling)
    if option == "censored":  # 0 and 1 stay text, for the family to refuse
        cells = present(column)
        truths = cells.map(lambda cell: truth_of(cell.lower()) if cell.isalpha() else None)
        return truths.astype(object) if truths.notna().all() else cells
    return spelling.numbers(column)


def _levels(design: Design) -> dict[Hashable, list[object]]:
    """The categories or the groups' labels that a fit has seen in each column that it does not read as numbers."""
    levels: dict[Hashable, list[object]] = {}
    numbers = [each.name for each in design.numbers]
    for each in design.predictors:
        levels |= {name: [*dict.fromkeys(own)] for name, own in zip(each.columns, each.labels, strict=True)}
    return {name: own for name, own in levels.items() if name not in numbers}


def _categories(column: pd.Series, spelling: Spelling) -> pd.Series:
    distinct = (cells := spelling.labels(column)).drop_duplicates()
    if found := find_lookalikes([(each,) for each in distinct]):
        first, second = found
        raise ValueError(
            f"On line {distinct.index[second]}, {distinct.iloc[second]!r} in the column {column.name!r} looks like "
            f"{distinct.iloc[first]!r}. Spell them alike or, if they do differ, give them more distinct labels."
        )
    return cells


def _known_categories(column: pd.Series, levels: Sequence[object], spelling: Spelling) -> pd.Series:
    """A column of labels for a fit to match. Where the fit's are flags or numbers, the file's spelling is undone."""
    cells = spelling.labels(column, [str(level).strip() for level in levels])
    truths = {truth_of(folded(canonical(level))): level for level in levels}
    if None not in truths and len(truths) == len(levels):
        values = [truths.get(truth_of(cell.lower()), cell) for cell in cells]
    elif any(isinstance(level, str) for level in levels):
        return cells
    else:  # A float may lack digits of a long whole number, so those are read from the text.
        numbers = zip(cells, spelling.numbers_among(cells), strict=True)
        values = [int(cell) if cell.isdecimal() else cell if pd.isna(number) else number for cell, number in numbers]
    return pd.Series(values, cells.index, object)
