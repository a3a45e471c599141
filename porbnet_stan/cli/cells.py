"""Read a column of text as numbers or dates. Where a spelling could mean two things, nothing is guessed."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd

from porbnet_stan.cli.sheets import Sheet

_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "nat")
_GAPS_AMONG_LABELS = ("", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "null", "NULL")  # Nat and Na are names.
_CURRENCY = "[$¢-¥₠-₿]"
_PRICE = re.compile(rf"^([+\-−]?){_CURRENCY}\s?|\s?{_CURRENCY}$")
_AMOUNT = re.compile(
    rf"\(?[+\-−]?(?P<before>[A-Z]{{0,2}}{_CURRENCY}|USD|EUR|GBP|CHF|JPY)?\s?[+\-−]?\.?\d[\d.,'’\s]*"
    r"(?P<after>[^\d\s.,()+\-][^\d\s()]{0,7})?\)?"
)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－￥", "0123456789.,+-¥")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # Each pair is a decimal mark and its thousands mark.
_DAY_AND_MONTH = re.compile(r"^(\d{1,2})([./-])(\d{1,2})\2(\d{4})\b,?")
_MONTH = r"(?i).*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WHOLE_DATE = r"\d{4}[./-]\d\d?[./-]\d|\d\d?[./ -](?:\d\d?|[A-Za-z]{3,9})[./ -]\d{4}\b"
_OFFSET = r":\d\d(?:\.\d+)?\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_EVIDENCE_ROWS = 1000


@dataclass(frozen=True)
class Spelling:
    """A spelling is the way that a file writes its values. It reads named Series of text that are indexed by line."""

    decimals: tuple[str, ...]  # These are the keys of _MARKS that the file may use.
    likelier: str | None  # This decimal mark settles a column that can be read with either.
    date_format: str | None
    na_is_gap: bool = False  # This holds if the file has NA among numbers, as R writes a gap.

    @classmethod
    def of(cls, sheet: Sheet, decimal: str | None, date_format: str | None) -> "Spelling":
        """Take the spelling from the options, or else from the sheet's columns that only one decimal mark can read."""
        columns = [present(column[:_EVIDENCE_ROWS]) for _, column in sheet.cells.items()]
        readable = [[mark for mark in _MARKS if _numbers(column, mark).notna().all()] for column in columns]
        numeric = [bool(marks) and len(column) > 0 for column, marks in zip(columns, readable, strict=True)]
        na_is_gap = bool((sheet.cells.loc[:, numeric] == "NA").any(axis=None))
        if decimal:
            return cls((decimal,), decimal, date_format, na_is_gap)
        evidence = {marks[0] for marks in readable if len(marks) == 1}
        commas = any(column.str.contains(",").any() for column, marks in zip(columns, readable, strict=True) if marks)
        if not evidence and sheet.delimiter in (",", "") and not commas:
            evidence = {"point"}
        return cls(tuple(_MARKS), evidence.pop() if len(evidence) == 1 else None, date_format, na_is_gap)

    def are_numbers(self, column: pd.Series) -> bool:
        """Say whether most of a column's cells are numbers, so that a slip among numbers is reported as a slip."""
        return max(_numbers(present(column), mark).notna().mean() for mark in self.decimals) > 0.5

    def refuse_amounts(self, column: pd.Series) -> None:
        """Refuse a column of numbers with a unit, such as 10% or 5 kg, which would otherwise pass for categories."""
        cells = present(column)
        parts = cells.str.extract(f"^{_AMOUNT.pattern}$").fillna("")
        units = parts["before"] + parts["after"]
        marked = (parts["before"] != "") | units.str.contains(f"%|{_CURRENCY}")
        if units[units != ""].nunique() == 1 < cells[units != ""].nunique():
            marked = ~units.isin(["", "th"])
        if marked.any() and (marked | self.numbers_among(cells).notna()).mean() > 0.5:
            _refuse(cells, marked, "is a number with a unit. Write plain numbers, or name the column in --categorical")

    def labels(self, column: pd.Series, known: Sequence[str] = ()) -> pd.Series:
        """Return a column of labels without its gaps. NA is a label among words, unless the file shows otherwise.

        The labels that a fit has `known` are never gaps.
        """
        others = present(pd.Series([*column.unique(), *known], dtype=object))
        if others.str.lower().isin(_TRUTHS).all() or self.are_numbers(others) or self.are_dates(others):
            return column[column.isin([*others, *known])]
        cells = column[column.isin(known) | ~column.isin(_GAPS_AMONG_LABELS)]
        if (na := cells == "NA").any() and "NA" not in known and not others.str.fullmatch("[A-Z]{2,5}").any():
            if self.na_is_gap:
                return cells[~na]
            message = f"On line {na.idxmax()}, 'NA' in the column {column.name!r} is read as a label."
            warnings.warn(f"{message} If it marks a gap, leave the cell empty.", stacklevel=1)
        return cells

    def are_dates(self, column: pd.Series) -> bool:
        """Say whether most of a column's cells look like dates with a four-digit year, or fit the date format."""
        cells = present(column)
        if self.date_format not in (None, "none"):
            return pd.to_datetime(cells, format=self.date_format, errors="coerce", utc=True).notna().mean() > 0.5
        return self.date_format is None and cells.str.match(_WHOLE_DATE).mean() > 0.5

    def numbers(self, column: pd.Series) -> pd.Series:
        """Read a column as numbers, with NaN for its gaps. Any other cell is an error that names its line."""
        cells = present(column)
        if cells.str.lower().isin(_TRUTHS).all():
            cells = cells.str.lower().map(_TRUTHS).astype(object)
        readings = {mark: _numbers(cells, mark) for mark in self.decimals}
        whole = {mark: values for mark, values in readings.items() if values.notna().all()}
        if not whole:
            _refuse(cells, max(readings.values(), key=pd.Series.count).isna(), "is not a number like the others")
        if len(signs := cells.str.extract(f"({_CURRENCY})")[0].dropna()) and (signs != signs.iloc[0]).any():
            _refuse(cells, signs != signs.iloc[0], f"is in another currency than {cells[signs.index[0]]!r}")
        first, *others = whole.values()
        if others and self.likelier is None and (differ := first != others[0]).any():
            _refuse(
                cells, differ, "could have a decimal mark or a thousands mark. Pass --decimal point or --decimal comma"
            )
        return whole.get(self.likelier or "", first).reindex(column.index)

    def numbers_among(self, column: pd.Series) -> pd.Series:
        """Read those cells of a column that are numbers, with NaN for the others. Nothing is refused."""
        marks = sorted(self.decimals, key=lambda mark: mark != self.likelier)
        return _numbers(column, max(marks, key=lambda mark: _numbers(column[:_EVIDENCE_ROWS], mark).count()))

    def with_points(self, column: pd.Series, values: pd.Series) -> pd.Series:
        """Return the cells that were read as the given numbers, with any decimal commas turned into points."""
        if ((_numbers(column, "comma") == values) & (_numbers(column, "point") != values)).any():
            return column.str.replace(".", "").str.replace(",", ".")
        return column

    def dates(self, column: pd.Series) -> pd.Series:
        """Read a column as dates, with NaT for its gaps. Any other cell is an error that names its line."""
        cells = present(column)
        zoned = cells.str.contains(_OFFSET)
        if zoned.any() and not zoned.all():
            _refuse(cells, zoned != zoned.iloc[0], "differs from the first date in whether it has a time zone")
        if self.date_format not in (None, "none"):
            dates = pd.to_datetime(cells, format=self.date_format, errors="coerce", utc=zoned.any())
            advice = f"does not fit --date-format {self.date_format}"
        else:
            dates = _dates(cells, zoned.any())
            advice = "is neither a number nor a date with a four-digit year. For other dates, pass --date-format"
        if dates.isna().any():
            _refuse(cells, dates.isna(), advice)
        return dates.reindex(column.index)

    def numbers_or_dates(self, column: pd.Series) -> pd.Series:
        """Read a column as dates if it fits the date format or is not mostly numbers, and otherwise as numbers."""
        cells = present(column)
        if self.date_format == "none" or cells.empty:
            return self.numbers(column)
        if self.date_format and pd.to_datetime(cells[:1], format=self.date_format, errors="coerce").notna().all():
            return self.dates(column)
        if cells.str.fullmatch(r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])").all():
            _refuse(
                cells, cells.notna(), "could be a date or a number. Pass --date-format %Y%m%d or --date-format none"
            )
        return self.numbers(column) if self.are_numbers(column) else self.dates(column)


def truth_of(text: str) -> bool | None:
    """The truth value that a cell in lower case spells as a word or a number, or None if it spells none."""
    return {"0": False, "1": True}.get(_TRUTHS.get(text) or re.sub(r"[.,]0*$", "", text))


def present(column: pd.Series) -> pd.Series:
    """Return a column without the cells that mark a missing value."""
    return column[~column.str.lower().isin(_GAPS)]


def durations(column: pd.Series) -> pd.Series:
    """Read lengths of time. pandas would take 12m for minutes, and drop a decimal comma."""
    cells = present(column)
    if (unclear := cells.str.contains(r"(?i)\d\s*m(?![a-z])|\d,\d")).any():
        _refuse(cells, unclear, "can be read in two ways. Write a decimal point, and min for minutes")
    return pd.to_timedelta(cells)


def _refuse(cells: pd.Series, bad: pd.Series, problem: str) -> NoReturn:
    line = bad.idxmax()
    raise ValueError(f"On line {line}, {cells[line]!r} in the column {cells.name!r} {problem}.")


def _numbers(cells: pd.Series, mark: str) -> pd.Series:
    """Read cells as numbers with the given decimal mark, with NaN for each cell that is not such a number."""
    decimal, thousands = _MARKS[mark]
    gap = rf"[{thousands}\s'’]"
    form = re.compile(rf"[+\-−]?(?=\D?\d)(?:[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|\d*)(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?")

    def read(cell: str) -> float:
        cell = _PRICE.sub(r"\1", cell.translate(_FULL_WIDTH), count=1)
        return float(re.sub(gap, "", cell).replace(decimal, ".").replace("−", "-")) if form.fullmatch(cell) else np.nan

    return cells.map(read).astype(float)


def _dates(cells: pd.Series, zoned: bool) -> pd.Series:
    """Read cells as dates, with NaT for each cell that is not a date."""
    parts = cells.str.extract(_DAY_AND_MONTH).dropna()
    if len(parts):
        first, second = parts[0].astype(int), parts[2].astype(int)
        # No country writes the month first with dots.
        day_first, month_first = (first > 12).any() or (parts[1] == ".").all(), (second > 12).any()
        if day_first and month_first:
            _refuse(cells, second > 12, "seems to have its month first, where the others have their day")
        if not (day_first or month_first) and (first != second).any():
            _refuse(
                cells, first != second, "could have its day or its month first. Pass --date-format, such as %d/%m/%Y"
            )
        cells = cells.str.replace(_DAY_AND_MONTH, r"\4-\3-\1" if day_first else r"\4-\1-\3", regex=True)
    year_first = cells.str.match(r"\d{4}[./-]\d|\d{8}")
    # Without a whole year, the parser would fill in this one or guess at the century.
    named = cells.str.match(_MONTH) & cells.str.contains(r"(?<![\d:+])\d{4}(?!\d)")
    # The parser would swap a month above 12 with the day.
    swapped = cells.str.match(r"\d{4}[./-](?:1[3-9]|[2-9]\d)")
    return pd.to_datetime(cells.where((year_first | named) & ~swapped), format="mixed", errors="coerce", utc=zoned)
