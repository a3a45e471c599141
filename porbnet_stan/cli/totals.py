"""Refuse a row of totals, which a fit would take for data."""

import re

import numpy as np
import pandas as pd

_TOTAL = r"(?:sub-?|grand ?)?tota(?:l|ls|le|al|ux)|sum|summe|gesamt"
_LABEL = re.compile(
    rf"(?:{_TOTAL})\b.*|.*\b(?:{_TOTAL})\W*|(?:all|overall|mean|average|avg|(?:zwischen|gesamt)summe|insgesamt"
    r"|mittelwert|durchschnitt|somme|moyenne|suma|soma|media|promedio|итого|всего|合計|合计|总计|小計|平均|합계)\W*",
    re.IGNORECASE,
)
_FEWEST_ABOVE_UNLABELLED = 10
_MOST_NAMED = 10


def refuse_totals(cells: pd.DataFrame, data: pd.DataFrame, *, drop_missing: bool) -> None:
    """Raise a ValueError that names the lines of any totals.

    `cells` is the whole file as text, and `data` holds the values of the columns in use. Both are indexed by line.
    With `drop_missing`, a total that has a gap in `data` is let through, because it is going to be left out.
    """
    numbers = data.select_dtypes(float).dropna(how="all")
    lines = _labelled(cells.loc[numbers.index], numbers) or _last(numbers)
    if lines := [line for line in lines if not (drop_missing and data.loc[line].isna().any())]:
        others = ", ".join(f"line {line}" for line in lines[1:_MOST_NAMED]) + " and more" * (len(lines) > _MOST_NAMED)
        raise ValueError(
            f"The row on line {lines[0]} holds totals or means of other rows, and not data. "
            + (f"The same goes for {others}. Delete these rows." if others else "Delete it.")
            + " If it is data, change its label or move it."
        )


def _labelled(cells: pd.DataFrame, numbers: pd.DataFrame) -> list[int]:
    """The lines with a label such as Total, if every row with that label adds up. So a firm named Total is data."""
    labels = [column == text for _, column in cells.items() for text in filter(_LABEL.fullmatch, column.unique())]
    if not labels:
        return []
    marked = np.any(labels, axis=0)
    # A rating of "Average" marks rows that a total includes, so the rest is taken both with and without them.
    plain, sections = numbers[~marked], marked.cumsum()

    def adds_up(row: int) -> bool:
        above, below = (plain[sections[~marked] == sections[row] - step] for step in (1, 0))
        blocks = above, below, plain, numbers.drop(index=numbers.index[row])
        return any(_summarizes(numbers.iloc[row], block) for block in blocks if len(block) > 1)

    found = [rows for rows in map(np.flatnonzero, labels) if all(map(adds_up, rows.tolist()))]
    return sorted({line for rows in found for line in numbers.index[rows]})


def _last(numbers: pd.DataFrame) -> list[int]:
    """The last line, whatever its label, if it has several numbers and each is the sum of those above it."""
    if len(numbers) <= _FEWEST_ABOVE_UNLABELLED:
        return []
    row, above = numbers.iloc[-1].dropna(), numbers.iloc[:-1]
    stands_out = len(row) > 1 and (row.abs() > above[row.index].abs().max()).any()
    return [numbers.index[-1]] if stands_out and all(_is_sum(row[name], above[name]) for name in row.index) else []


def _summarizes(row: pd.Series, block: pd.DataFrame) -> bool:
    """Whether one of a row's numbers is the sum of a block's, or all are its means."""
    cells = [(value, block[name]) for name, value in row.dropna().items()]
    sums = (_is_sum(value, column) and np.count_nonzero(column.dropna()) > 1 for value, column in cells)
    return any(sums) or all(_is_mean(value, column) for value, column in cells)


def _is_mean(value: float, column: pd.Series) -> bool:
    """Whether a value is a column's mean. A small whole number must be nearly exact, or too many would pass."""
    rounding = (_last_place(value) or min(1, abs(value) / 50)) + _last_place(column)
    return abs(value - column.mean()) <= rounding / 2


def _is_sum(value: float, column: pd.Series) -> bool:
    """Whether a value is a column's sum, given that a spreadsheet adds up digits which it does not save."""
    rounding = _last_place(value) / 2 + _last_place(column) * np.sqrt(column.count())
    return abs(value - column.sum()) <= rounding + 1e-12 * abs(value)


def _last_place(values: float | pd.Series) -> float:
    """The value of the last decimal place that any of the numbers uses. Whole numbers are taken as exact."""
    fractions = np.nan_to_num(values) % 1
    places = next((each for each in range(9) if np.abs(fractions.round(each) - fractions).max() < 1e-9), 9)
    return 10.0**-places if places else 0.0
