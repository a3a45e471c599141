"""When two labels name one level or group.

Labels with one `canonical` form are the same value, and match. Labels that only look alike are a near miss, which is
refused: to merge them or to keep them apart would be a guess. A fit stores its labels as the user spelt them.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from itertools import product

import numpy as np
import pandas as pd

from porbnet_stan.data.containers import as_categories

Labels = tuple[object, ...]  # A level or a group has one label for each of its columns.

_TRUTHS = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "no": "0"}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)\.0*")
_PADDED = re.compile(r"[+-]?[0-9]{1,40}(\.0*)?")
_NUMBER = re.compile(r"[+-]?([0-9]{1,40}\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,2})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?")
_DURATION = re.compile(r"-?\d+ days?(,? \+?\d+:\d\d:\d\d(\.\d+)?)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OTHER_DATE = re.compile(
    rf"(\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}}|\d{{4}}-\d\d|(19|20)\d{{6}}"
    rf"|(\d\d?\.?[ -]?)?{_MONTH}[ -]?(\d\d?,? )?\d{{2,4}})(,?[ t]\d\d?:\d\d.*)?"
)
_ZONED = re.compile(r"\d{4}-\d\d-\d\d [\d:.]+\+00:00")
_PUNCTUATION = str.maketrans("‘’“”‐–—−", "''\"\"----", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def canonical(label: object) -> str:
    """The text that all spellings of a label's value share.

    A number, a truth value, a date or a duration is the same as its plain text. True is 1, 1.0 is 1, and a date with
    a zone is an instant. Blanks around a text do not count, nor does the way that Unicode composes its letters.
    """
    if isinstance(label, float | np.floating) and label % 1 == 0:
        return str(int(label))
    text = unicodedata.normalize("NFC", str(label)).strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    with suppress(ValueError, OverflowError):
        if _ISO_DATE.fullmatch(text):
            date = pd.Timestamp(text)
            return str(date.tz_convert("UTC") if date.tz else date)
        if _DURATION.fullmatch(text):
            return str(pd.Timedelta(text))
    return _TRUTHS.get(text.lower(), text)


def folded(text: str) -> str:
    """A text without its differences of letter case, spacing, Unicode form, and style of dash or quotation mark."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PUNCTUATION).casefold().split())


def unified(series: pd.Series) -> pd.Series:
    """A column in which each value has one spelling, which is the first in the order of its categories."""
    if series.dtype.kind in "biufmM":
        return series
    categories = as_categories(series).cat.remove_unused_categories().cat
    values, _ = pd.factorize(np.array([canonical(each) for each in categories.categories], dtype=object))
    firsts = np.unique(values, return_index=True)[1]
    if len(firsts) == len(values):
        return series
    merged = pd.Categorical.from_codes(np.append(values, -1)[categories.codes], categories.categories[firsts])
    return pd.Series(merged, series.index, name=series.name)


def refuse_lookalikes(columns: Sequence[pd.Series]) -> None:
    """Refuse training rows in which two levels or groups look alike. Pandas's categories are taken as stated."""
    loose = [each.dtype.kind not in "biufmM" and not isinstance(each.dtype, pd.CategoricalDtype) for each in columns]
    if not any(loose):
        return
    table = pd.DataFrame({i: each.array for i, each in enumerate(columns)}).dropna().drop_duplicates()
    found = find_lookalikes(list(table.itertuples(index=False, name=None)), loose)
    if found is not None:
        first, second = (tuple(table.iloc[each]) for each in found)
        raise ValueError(
            f"{_naming([each.name for each in columns])} {_both(second, first, 'and')}, which look alike. Spell them "
            'alike or, if they do differ, say so with .astype("category").'
        )


def find_lookalikes(labels: Sequence[Labels], loose: Sequence[bool] = (True,)) -> tuple[int, int] | None:
    """The positions of the first two labels that differ in value, but only by the look of their `loose` columns."""
    seen: dict[tuple[str, ...], tuple[int, tuple[str, ...]]] = {}
    for position, each in enumerate(labels):
        value = _canonical_all(each)
        look = tuple(_look(part) if is_loose else part for part, is_loose in zip(value, loose, strict=True))
        first, other = seen.setdefault(look, (position, value))
        if other != value:
            return first, position
    return None


def locate(labels: Sequence[Labels], known: Sequence[Labels], names: Sequence[object]) -> list[int]:
    """Each label's position among the known ones, or −1 for a new one. A near miss in the named columns is refused."""
    exact = {each: place for place, each in enumerate(known)}
    places = [exact.get(each, -1) for each in labels]
    if -1 not in places:
        return places
    # A saved fit may hold two spellings of one value as two groups. A third is then a near miss of both.
    values: dict[tuple[str, ...], int] = {}
    for place, value in enumerate(map(_canonical_all, known)):
        values[value] = -1 if value in values else place
    places = [values.get(_canonical_all(each), -1) if at < 0 else at for each, at in zip(labels, places, strict=True)]
    if new := [each for each, place in zip(labels, places, strict=True) if place < 0]:
        _refuse_near_misses(new, known, names)
    return places


def usual_spellings(label: object) -> set[str]:
    """Texts that have a label's value or look like it, with which to search a fit that holds only hashes of its own."""
    value = canonical(label)
    texts = {value, f"{value}.0", f"{value} ", f" {value}", unicodedata.normalize("NFD", value), *_readings(label)}
    texts |= {word for word, truth in _TRUTHS.items() if truth == value}
    texts |= {value.zfill(width) for width in range(12) if value.isdigit()}
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(value):
            date = pd.Timestamp(value)
            zones = [timezone(timedelta(minutes=each)) for each in range(-720, 841, 15)]
            dates = [date, *((date.tz_convert if date.tz else date.tz_localize)(zone) for zone in zones)]
            texts |= {text for each in dates for text in (str(each), each.isoformat(), str(each.tz_localize(None)))}
    texts |= {text.removesuffix(" 00:00:00") for text in texts}
    return {case(text) for text in texts for case in (str, str.upper, str.title, str.capitalize)}


def _refuse_near_misses(new: Sequence[Labels], known: Sequence[Labels], names: Sequence[object]) -> None:
    """Refuse a new label if it looks like a known one, or if either could be read as the other."""
    looks = {_looks(each): each for each in known}
    readings = {reading: each for each in known for reading in product(*map(_readings, each))}
    clocks = {_wall_clocks(each): each for each in known}
    for label in new:
        others = [readings.get(_looks(label)), clocks.get(_wall_clocks(label))]
        for other in filter(None, [*others, *map(looks.get, product(*map(_readings, label)))]):
            raise ValueError(
                f"{_naming(names)} {_both(label, other, 'where the fit has')}. Spell it as the fit does or, if it is "
                "something else, give it a more distinct label."
            )


def _canonical_all(labels: Labels) -> tuple[str, ...]:
    return tuple(map(canonical, labels))


def _looks(labels: Labels) -> tuple[str, ...]:
    return tuple(map(_look, _canonical_all(labels)))


def _look(value: str) -> str:
    """What a canonical form shares with those that differ only in type style, leading zeros or a date's format."""
    text = folded(value)
    if _PADDED.fullmatch(text):
        return str(int(text.partition(".")[0]))
    if re.search(r"\d{4}", text) and (dates := set(_as_dates(text))):
        # If the day and the month could be either way round, their order is kept.
        return dates.pop() if len(dates) == 1 else re.sub(r"0?(\d\d?)[./-]0?(\d\d?)[./-]", r"\1/\2/", text, count=1)
    return text


def _wall_clocks(labels: Labels) -> tuple[str, ...]:
    """The labels' looks, with each date that has a zone as its own clock shows it."""
    return tuple(
        str(pd.Timestamp(str(label).strip()).tz_localize(None)) if _ZONED.fullmatch(value) else _look(value)
        for label, value in zip(labels, _canonical_all(labels), strict=True)
    )


def _readings(label: object) -> set[str]:
    """The looks of what a label might have been before a program, or a person, wrote it in another way."""
    text = _look(canonical(label))
    unpadded = re.sub(r"(?<![\d.,])0+(?=\d)", "", text)
    unquoted = re.sub(r"""^b?(['"])(.*)\1$|^'""", r"\2", text)
    zoneless = text.removesuffix("+00:00")
    return {text, unpadded, unquoted, zoneless, _ANSWERS.get(text, text), *_as_numbers(text), *_as_dates(text)}


def _as_numbers(text: str) -> Iterator[str]:
    """The numbers that a text may stand for, with either decimal mark and without the error of a float."""
    grouped = re.sub(r"(?<=\d)[, '](?=\d{3}(?!\d))", "", text)
    for each in filter(_NUMBER.fullmatch, {grouped, text.replace(",", ".")}):
        number = float(each)
        yield canonical(number)
        if number % 1:
            yield canonical(float(f"{number:.14g}"))
            if number == float(np.float32(number)):
                yield str(np.float32(number))


def _as_dates(text: str) -> Iterator[str]:
    """The dates that a text may stand for, with the day or the month first."""
    if not _OTHER_DATE.fullmatch(text) or _ISO_DATE.fullmatch(text):
        return
    for day_first in (False,) if text[:4].isdigit() else (False, True):
        with suppress(ValueError, OverflowError):
            yield canonical(pd.to_datetime(text.upper(), format="mixed", dayfirst=day_first))


def _naming(names: Sequence[object]) -> str:
    return f"The column {names[0]!r} has" if len(names) == 1 else f"The columns {list(names)} have"


def _both(first: Labels, second: Labels, link: str) -> str:
    return f" {link} ".join(repr(each[0] if len(each) == 1 else each) for each in (first, second))
