"""Read each column of a file as what a model takes it for."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from porbnet_stan.cli.cells import Spelling, present, truth_of
from porbnet_stan.cli.sheets import plain_name
from porbnet_stan.data.covariates import CategoricalCovariate
from porbnet_stan.data.design import Design
from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.families.base import Family
from porbnet_stan.results.fit import Fit


class Uses(NamedTuple):
    """What a model takes each of a file's columns for."""

    y: str
    family: Family
    inputs: Sequence[str]  # numbers or dates
    linear: Sequence[str]  # numbers if most cells are, and otherwise categories
    categorical: Sequence[str]
    linear_dates: bool = False  # whether a linear column may hold dates

    @property
    def names(self) -> list[str]:
        known = self.family._known_columns.values()
        return list(dict.fromkeys([*self.inputs, self.y, *known, *self.linear, *self.categorical]))


def columns_for_fit(cells: pd.DataFrame, spelling: Spelling, uses: Uses) -> pd.DataFrame:
    """The columns that a fit uses. A binary y may hold two categories in place of numbers."""
    columns = {name: spelling.numbers_or_dates(cells[name]) for name in uses.inputs}
    as_words = uses.family._binary and not spelling.are_numbers(cells[uses.y])
    columns[uses.y] = present(cells[uses.y]) if as_words else spelling.numbers(cells[uses.y])
    for option, name in uses.family._known_columns.items():
        columns.setdefault(name, _known_column(option, cells[name], spelling))
    for name in [*uses.linear, *uses.categorical]:
        if name not in uses.categorical and spelling.are_numbers(cells[name]):
            columns[name] = spelling.numbers(cells[name])
        elif name not in uses.categorical and uses.linear_dates and spelling.are_dates(cells[name]):
            columns[name] = spelling.dates(cells[name])
        else:
            columns[name] = _categories(cells[name])
    return pd.DataFrame(columns, cells.index)


def unused_labels(cells: pd.DataFrame, uses: Uses) -> pd.DataFrame:
    """The other columns as text, for the fit to check its residuals against. Fractions are taken for measurements."""
    others = {name: present(column) for name, column in cells.items() if name not in uses.names}
    labels = {name: each for name, each in others.items() if not each.str.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*").any()}
    return pd.DataFrame(labels, cells.index)


def names_for_prediction(fit: Fit, kind: str) -> list[Any]:
    """The columns that a fit needs in order to predict f, or an observation."""
    design, known = (
        fit._ensemble.design,
        fit._ensemble.family._for_new_y._known_columns.values() if kind == "observation" else [],
    )
    own = design.names() if isinstance(design, FormulaDesign) else [*design.x.names, *design.coded]
    return list(dict.fromkeys([*own, *known]))


def columns_for_prediction(cells: pd.DataFrame, spelling: Spelling, fit: Fit, kind: str) -> pd.DataFrame:
    design, columns = fit._ensemble.design, {}
    clocks, levels = dict(zip(design.x.names, (each.clock for each in design.numbers), strict=False)), _levels(design)
    for name in names_for_prediction(fit, kind):
        column = cells[str(name)]
        if name in levels:
            known = _known_categories(column, levels[name])
            if not any(isinstance(level, str | bool) for level in levels[name]):  # then a new group is a number too
                known = known.where(
                    known.isin(levels[name]), spelling.numbers_among(column).astype(object).fillna(known)
                )
            columns[name] = known
        elif clock := clocks.get(name):
            columns[name] = pd.to_timedelta(present(column)) if clock.origin is None else spelling.dates(column)
        else:
            option = next((key for key, each in fit._ensemble.family._known_columns.items() if each == name), "")
            columns[name] = _known_column("" if name in clocks else option, column, spelling)
    return pd.DataFrame(columns, cells.index)


def _known_column(option: str, column: pd.Series, spelling: Spelling) -> pd.Series:
    """A column that an option of the family names. Most hold numbers."""
    if option == "time":
        return spelling.numbers_or_dates(column)
    if option == "by":
        return _categories(column)
    if option == "censored":  # 0 and 1 stay text, for the family to refuse
        cells = present(column)
        truths = cells.map(lambda cell: truth_of(cell.lower()) if cell.isalpha() else None)
        return truths.astype(object) if truths.notna().all() else cells
    return spelling.numbers(column)


def _levels(design: Design) -> dict[Any, list[Any]]:
    """The categories or the groups' labels that a fit has seen in each column that it does not read as numbers."""
    if not isinstance(design, FormulaDesign):
        return {each.name: [*each.levels] for each in design.covariates if isinstance(each, CategoricalCovariate)}
    levels: dict[Any, list[Any]] = {}
    numbers = [each.name for each in design.numbers]
    for each in design.predictors:
        labels = zip(*each.levels, strict=True) if each.role == "grouping" else [each.levels]
        levels |= {name: [*dict.fromkeys(own)] for name, own in zip(each.columns, labels, strict=True)}
    return {name: own for name, own in levels.items() if name not in numbers}


def _categories(column: pd.Series) -> pd.Series:
    seen: dict[str, str] = {}
    for line, cell in (cells := present(column)).drop_duplicates().items():
        if (other := seen.setdefault(plain_name(cell), cell)) != cell:
            raise ValueError(
                f"On line {line}, {cell!r} in the column {column.name!r} looks like {other!r}. "
                + ("They differ in how Unicode spells a letter. " if _same_letters(cell, other) else "")
                + "Spell them alike."
            )
    return cells


def _same_letters(first: str, second: str) -> bool:
    return unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", second)


def _known_categories(column: pd.Series, levels: Sequence[Any]) -> pd.Series:
    """Each cell as the fit's category of the same text, or else of the same truth value.

    An exact match comes first. A cell that has no match stays as it is, for the fit to refuse.
    """
    exact = {str(level): level for level in levels}
    near = {plain_name(text): level for text, level in exact.items()}
    truths = {truth_of(text): level for text, level in near.items()}
    if None not in truths and len(truths) == len(levels):
        near = {text: truths[truth] for text in column.map(plain_name).unique() if (truth := truth_of(text)) in truths}
    cells = column[column.isin(exact) | column.index.isin(present(column).index)]
    return pd.Series([exact.get(cell, near.get(plain_name(cell), cell)) for cell in cells], cells.index, object)
