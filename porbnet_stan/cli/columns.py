"""Read each column of a file as what a model takes it for."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from porbnet_stan.cli.cells import Spelling, present, truth_of
from porbnet_stan.cli.sheets import plain_name
from porbnet_stan.data.covariates import CategoricalCovariate
from porbnet_stan.results.fit import Fit


def columns_for_fit(
    cells: pd.DataFrame,
    spelling: Spelling,
    inputs: Sequence[str],
    numeric: Sequence[str],
    linear: Sequence[str],
    categorical: Sequence[str],
    outcome: str | None = None,
) -> pd.DataFrame:
    """The columns that a fit uses. Of the `numeric` ones, a binary `outcome` may hold two categories instead."""
    columns = {name: spelling.numbers_or_dates(cells[name]) for name in inputs}
    for name in numeric:
        as_words = name == outcome and not spelling.are_numbers(cells[name])
        columns[name] = present(cells[name]) if as_words else spelling.numbers(cells[name])
    for name in [*linear, *categorical]:
        as_numbers = name not in categorical and spelling.are_numbers(cells[name])
        columns[name] = spelling.numbers(cells[name]) if as_numbers else _categories(cells[name])
    return pd.DataFrame(columns, cells.index)


def names_for_prediction(fit: Fit, kind: str) -> list[Any]:
    """The columns that a fit needs in order to predict f, or an observation."""
    known = fit._ensemble.family._known_columns.values() if kind == "observation" else []
    return list(
        dict.fromkeys([*fit._ensemble.x.names, *(each.name for each in fit._ensemble.design.covariates), *known])
    )


def columns_for_prediction(cells: pd.DataFrame, spelling: Spelling, fit: Fit, kind: str) -> pd.DataFrame:
    clocks = dict(zip(fit._ensemble.x.names, fit._ensemble.x.clocks, strict=True))
    levels = {
        each.name: each.levels for each in fit._ensemble.design.covariates if isinstance(each, CategoricalCovariate)
    }
    columns = {}
    for name in names_for_prediction(fit, kind):
        column = cells[str(name)]
        if name in levels:
            columns[name] = _known_categories(column, levels[name])
        elif clock := clocks.get(name):
            columns[name] = pd.to_timedelta(present(column)) if clock.origin is None else spelling.dates(column)
        else:
            columns[name] = spelling.numbers(column)
    return pd.DataFrame(columns, cells.index)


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
