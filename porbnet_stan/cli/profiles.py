"""Describe a file's rows for the search for summaries: their numbers, and how unusual their other cells look."""

from decimal import Decimal

import numpy as np
import pandas as pd

from porbnet_stan.cli.cells import Spelling, present
from porbnet_stan.cli.coincidence import Numbers

_MOST_UNUSED_COLUMNS = 20
_FINEST_PLACE = 1e-7  # Digits below this share of a value depend on the order and precision of the arithmetic.


def numbers_of(cells: pd.DataFrame, spelling: Spelling, data: pd.DataFrame) -> Numbers | None:
    """Collect the numbers and dates in `data`, and then the file's other numbers. Return None if `data` has none."""
    columns = {}
    for name, column in data.items():
        if column.dtype.kind == "M":
            columns[str(name)] = _ticks(column)
        elif column.dtype.kind == "f":
            columns[str(name)] = column
    columns = {name: column for name, column in columns.items() if np.isfinite(column).any()}
    if not (n_used := len(columns)):
        return None
    for name in [name for name in cells if name not in columns][:_MOST_UNUSED_COLUMNS]:
        if np.isfinite(column := spelling.numbers_among(cells[name])).sum() > len(present(cells[name])) / 2:
            columns[name] = column
    values = pd.DataFrame(columns, cells.index).to_numpy(float)
    # Larger values would overflow in a variance.
    values = np.where(np.abs(values) < 1e100, values, np.nan)
    places, usual_places, steps = (np.array(part) for part in zip(*map(_precision, values.T), strict=True))
    return Numbers(list(columns), values, places.T, usual_places, steps, n_used)


def rarity_of(cells: pd.DataFrame) -> np.ndarray:
    """Return for each row the smallest share of rows that look like it in some one respect.

    A label of any language stands out as a word among numbers or codes, or as a name that a column of categories has
    only once. An empty cell in a full column stands out too, as does a blank line above the row.
    """
    looks = [np.diff(cells.index, prepend=cells.index[0] - np.diff(cells.index[-2:]).max(initial=1)) > 1]
    for _, column in cells.iloc[:, :_MOST_UNUSED_COLUMNS].items():
        codes, texts = pd.factorize(column)
        distinct = pd.Series(texts, dtype=object)
        filled = distinct.index.isin(present(distinct).index)
        digits, words = (distinct.str.contains(form).to_numpy(bool) for form in (r"\d", r"[^\W\deE]"))
        lone = words & (np.bincount(codes) == 1) & (len(texts) <= len(column) / 2)
        looks.append((filled * (1 + digits + 2 * words + 4 * lone))[codes])
    return np.min([np.bincount(look)[look.astype(int)] for look in looks], axis=0) / len(cells)


def _ticks(dates: pd.Series) -> pd.Series:
    """Count dates in days, or in seconds if any of them has a time of day."""
    seconds = (dates - dates.min()).dt.total_seconds()
    ticks = seconds if (seconds % 86400).any() else seconds / 86400
    # The count starts well below the first date, so that no date is taken for a sum or a spread of others.
    return ticks + 10 * ticks.max()


def _precision(values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the worth of each value's last digit, its usual worth in the column, and the column's step."""
    sizes, codes = np.unique(np.abs(np.nan_to_num(values)), return_inverse=True)
    places = np.array([10.0 ** int(Decimal(f"{size:.12g}").normalize().as_tuple().exponent) for size in sizes])
    # The zeros that end a whole number are taken as exact, unless they follow three other digits as in 1.23E+07.
    places = np.where(sizes >= 100 * places, places, np.minimum(places, 1))
    places = np.maximum(places, _FINEST_PLACE * sizes)[codes]
    if not (nonzero := np.abs(values) > 0).any():
        return places, 1.0, 1.0
    usual = float(np.quantile(places[nonzero], 0.25, method="higher"))
    multiples = np.minimum(np.abs(values[nonzero & (places >= usual)]) / usual, 1e15).round().astype(np.int64)
    return np.where(nonzero, places, usual), usual, usual * max(1, int(np.gcd.reduce(multiples)))
