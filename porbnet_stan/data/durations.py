"""Lengths of time in text, such as "90min" or "year". pandas guesses at these, and reads "12m" and "1,5D" wrongly."""

import re
from typing import NamedTuple

MONTH = 365.25 / 12  # days, on average
_SECOND = 1 / 86_400


class Duration(NamedTuple):
    """A length of time, and what counts it along a column of dates."""

    days: float  # on average
    calendar: str | None = None  # "day", "month" or "year"; None for elapsed time


# A word may have any letter case and a plural. A symbol is taken as it is written.
_WORDS = {
    word: unit
    for words, unit in {
        "year yr": Duration(12 * MONTH, "month"),
        "quarter": Duration(3 * MONTH, "month"),
        "month mo": Duration(MONTH, "month"),
        "week wk": Duration(7, "day"),
        "day": Duration(1, "day"),
        "hour hr": Duration(1 / 24),
        "minute min": Duration(1 / 1440),
        "second sec": Duration(_SECOND),
        "millisecond milli": Duration(1e-3 * _SECOND),
        "microsecond micro": Duration(1e-6 * _SECOND),
        "nanosecond nano": Duration(1e-9 * _SECOND),
    }.items()
    for word in words.split()
}
_SYMBOLS = {"W": 7, "w": 7, "D": 1, "d": 1, "h": 1 / 24, "H": 1 / 24, "s": _SECOND, "S": _SECOND}
_SYMBOLS |= {"ms": 1e-3 * _SECOND, "us": 1e-6 * _SECOND, "µs": 1e-6 * _SECOND, "ns": 1e-9 * _SECOND}
# What may be meant by a unit that is refused, in lower case.
_MEANINGS = {
    unit: meanings
    for units, meanings in {
        "m": ("month", "minute"),
        "ms": ("month", "millisecond"),
        "me mon mth monthly": ("month",),
        "q qs qe quarterly": ("quarter",),
        "y ys ye a as annual yearly": ("year",),
        "weekly": ("week",),
        "daily": ("day",),
        "hourly": ("hour",),
        "t": ("minute",),
    }.items()
    for unit in units.split()
}
_PART = re.compile(r"(\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+)\s*([^\W\d_]+)\s*")
_CLOCK = re.compile(r"(?<![\d.:])(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$")
_EXAMPLES = 'Write a number and a unit, such as "90min", "24h" or "7D", or "day", "week", "month" or "year".'
_LONGEST = 1e8  # days


def read_duration(text: str, option: str) -> Duration:
    """Read a unit, a number with a unit, or a sum such as "1h 30min" or "1 days 12:00:00", which is elapsed time."""
    try:
        parts = _parts(text.strip())
        days = sum(each.days for each in parts)
        if not 0 < days < _LONGEST:
            raise ValueError(f"It must be above zero, and under {_LONGEST:,.0f} days.")
    except ValueError as error:
        raise ValueError(f"{option} must be a length of time, and cannot be {text!r}. {error}") from None
    calendar = parts[0].calendar if len(parts) == 1 else None
    return Duration(days, "year" if calendar == "month" and round(days / MONTH, 9) % 12 == 0 else calendar)


def _parts(text: str) -> list[Duration]:
    if comma := re.search(r"\d,\d", text):
        with_point, without = (text[: comma.start() + 1] + sign + text[comma.end() - 1 :] for sign in (".", ""))
        raise ValueError(f'A comma can be read in two ways. Write "{with_point}" or "{without}".')
    parts = []
    if clock := _CLOCK.search(text):
        hours, minutes, seconds = map(float, clock.groups())
        text, parts = text[: clock.start()], [Duration((3600 * hours + 60 * minutes + seconds) * _SECOND)]
    text = f"1{text}" if text.isalpha() else text
    if _PART.sub("", text) or not (text or parts):
        raise ValueError(_EXAMPLES)
    parts += [_part(count, unit) for count, unit in _PART.findall(text)]
    if len(parts) > 1 and any(each.calendar == "month" for each in parts):
        raise ValueError('Months and years have no fixed length, so they stand alone, as in "18 months".')
    return parts


def _part(count: str, unit: str) -> Duration:
    if unit in _SYMBOLS:
        return Duration(float(count) * _SYMBOLS[unit])
    if known := _WORDS.get(unit.lower().removesuffix("s")):
        return known._replace(days=float(count) * known.days)
    spellings = [f'"{each}"' if count == "1" else f'"{count} {each}s"' for each in _MEANINGS.get(unit.lower(), ())]
    raise ValueError(f"Write {' or '.join(spellings)}." if spellings else _EXAMPLES)
