"""Read delimited files, as people save them, into cells of text, and write tables back as CSV."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from porbnet_stan.cli.decoding import read_text
from porbnet_stan.data.labels import folded
from porbnet_stan.storage.files import write_whole

_DELIMITERS = ";\t|, "  # A file of one column takes the first of these, which leaves its decimal commas whole.
_MOST_TITLE_ROWS = 200
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[\d.,]+([eE][+-]?\d+)? ?[%$€£¥]?")

Row = tuple[int, list[str]]  # A row is the number of its line, and its cells.


class Sheet(NamedTuple):
    """A sheet is the table that a file holds, with every cell as text."""

    cells: pd.DataFrame  # The index holds line numbers. The wanted columns are named as they were asked for.
    delimiter: str  # The delimiter is empty if the file has one column.


def read_sheet(path: Path, wanted: Sequence[str], encoding: str | None) -> Sheet:
    """Read the table under a file's header, which is the row that has all the wanted names in any letter case."""
    text = read_text(path, encoding)
    delimiter, (first, header) = _find_header(text, wanted, path)
    body, names = {}, _name_columns(header, wanted)
    for line, cells in _rows(text, delimiter, first, strict=True):
        remark = len(cells) == 1 < len(header) and cells[0].startswith("# ")
        if line == first or cells == header or remark or cells == ["```"]:
            continue
        if len(cells) > len(header):
            raise ValueError(
                f"Line {line} of {path} has {len(cells)} cells, but the header has {len(header)}. "
                f"A cell that holds {delimiter!r} needs quotation marks."
            )
        body[line] = cells + [""] * (len(header) - len(cells))
    if not body:
        raise ValueError(f"{path} has a header but no rows.")
    table = pd.DataFrame(body.values(), list(body), names, dtype=object)
    empty = [name for name, cell in zip(names, header, strict=True) if not cell and (table[name] == "").all()]
    return Sheet(table.drop(columns=empty), delimiter if len(header) > 1 else "")


def write_sheet(table: pd.DataFrame, path: Path | None) -> None:
    """Write a table with commas and decimal points, to the standard output if there is no path."""
    safe = table.apply(lambda column: column if column.dtype.kind in "fiubMm" else column.map(_as_text))
    text = safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    if path is None:
        sys.stdout.write(text)
        return
    # Without a byte order mark, a spreadsheet may take UTF-8 for its local encoding.
    write_whole(path.resolve(), text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet does not run it."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _rows(text: str, delimiter: str, first: int = 1, *, strict: bool = False) -> Iterator[Row]:
    """Yield the rows from line `first` on, without blank rows, blanks around a cell, or empty cells at a row's end."""
    lines = islice(io.StringIO(text, newline=None), first - 1, None)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first
    try:
        for raw in reader:
            # A quotation mark that is never closed would swallow the rows after it in silence.
            if strict and reader.line_num + first - 1 > line + 1 and raw[-1].endswith("\n") and text.count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {line} cannot be read: {error}.") from None


def _find_header(text: str, wanted: Sequence[str], path: Path) -> tuple[str, Row]:
    """Return the delimiter and the row that between them give the most of the wanted names."""
    names = set(map(folded, wanted))
    rows = [(delimiter, row) for delimiter in _DELIMITERS for row in islice(_rows(text, delimiter), _MOST_TITLE_ROWS)]
    if not rows:
        raise ValueError(f"{path} is empty.")

    def merit(candidate: tuple[str, Row]) -> tuple[int, bool, int]:
        delimiter, (_, cells) = candidate
        found = len(names.intersection(map(folded, cells)))
        # Spaces would split a title, or a name of several words, into cells that match.
        if delimiter == " " and (found < len(names) or any(mark in "".join(cells) for mark in _DELIMITERS[:-1])):
            return -1, False, 0
        return found, delimiter != " ", len(cells)

    delimiter, (line, header) = max(rows, key=merit)
    if absent := [name for name in wanted if folded(name) not in map(folded, header)]:
        raise ValueError(
            f"{path} has no column {absent[0]!r}. The likeliest header, on line {line}, has {header[:30]}."
            + ("" if "".join(header).isascii() else " If that looks garbled, pass --encoding.")
        )
    return delimiter, (line, header)


def _name_columns(header: list[str], wanted: Sequence[str]) -> list[str]:
    """Give the columns distinct names, with the wanted ones as they were asked for. An exact match is preferred."""
    chosen: dict[int, str] = {}
    for name in wanted:
        places = [i for i, cell in enumerate(header) if cell == name]
        places = places or [i for i, cell in enumerate(header) if folded(cell) == folded(name)]
        if len(places) > 1:
            raise ValueError(f"The columns {[i + 1 for i in places]} of the file are all named {name!r}. Rename one.")
        if chosen.setdefault(places[0], name) != name:
            raise ValueError(f"{name!r} and {chosen[places[0]]!r} name the same column.")
    names: list[str] = []
    for i, cell in enumerate(header):
        names.append(chosen.get(i) or (cell if cell and cell not in names else f"{cell or 'column'}_{i + 1}"))
    return names
