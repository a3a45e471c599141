"""Dates and durations as inputs. Within the package both are numbers of days."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from porbnet_stan.data.durations import read_duration
from porbnet_stan.data.quantities import Length
from porbnet_stan.records import Record

DURATIONS = (timedelta, np.timedelta64)
DATES = (date, np.datetime64)
_SECONDS = 86_400  # in a day
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
_UNITS = {"years": 365.25, "weeks": 7, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / _SECONDS}
_UNITS |= {"milliseconds": 1e-3 / _SECONDS, "microseconds": 1e-6 / _SECONDS}
_LONGEST = 1e8  # days that a count of microseconds can hold


@dataclass(frozen=True)
class Clock:
    """How a column of times maps to days."""

    origin: int | None  # day zero, in seconds since 1970; None for durations
    zone: str | None = None

    @classmethod
    def of(cls, times: pd.Index) -> "Clock":
        """The clock of a column of times. Day zero is the earliest date, to the second."""
        if isinstance(times, pd.TimedeltaIndex):
            return cls(None)
        return cls(int(times.dropna().asi8.min() // _TICKS[times.unit]), _zone_name(times))

    @property
    def kind(self) -> str:
        return "durations" if self.origin is None else "dates"

    def days(self, values: object, what: object) -> np.ndarray:
        """Convert times of the clock's kind to days.

        Dates may be ISO 8601 text, and those with no zone are read in the clock's.
        """
        series = pd.Series(values) if self.origin is None else dates_from_text(pd.Series(values), what)
        times = as_times(series, what)
        if times is None or isinstance(times, pd.TimedeltaIndex) != (self.origin is None):
            raise TypeError(f"{what} must hold {self.kind}, as the fitted input does, not {series.iloc[0]!r}.")
        if self.origin is not None:
            times = self._in_zone(times, what)
        # Whole seconds are split off first, so that every resolution rounds alike.
        whole, part = np.divmod(times.asi8, _TICKS[times.unit])
        days = (whole - float(self.origin or 0) + part / _TICKS[times.unit]) / _SECONDS
        return np.where(times.isna(), np.nan, days)

    def array(self, days: ArrayLike) -> np.ndarray:
        """Convert days of any shape to NumPy's durations or dates. Dates are in UTC if the clock has a zone."""
        durations = as_durations(days)
        if self.origin is None:
            return durations
        # A count of nanoseconds reaches only three centuries from 1970.
        return np.datetime64(self.origin, "s") + (durations.astype("m8[us]") if abs(self.origin) > 9e9 else durations)

    def times(self, days: ArrayLike) -> pd.Index:
        """Convert days to a pandas index of durations, or of dates in the clock's zone."""
        index = pd.Index(self.array(np.atleast_1d(days)))
        return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index

    def describe(self, day: float, span: float) -> str:
        """Write a day as a date or duration, to a precision that suits data of the given span."""
        step = next((name for name, least in (("D", 100), ("min", 0.3), ("s", 0.003)) if span > least), "us")
        time = self.times(day)[0]
        if self.origin is None:
            return str(time.round(step))
        time = time.tz_localize(None).round(step)
        return str(time.date() if step == "D" else time)

    def record(self) -> Record:
        return {"origin": self.origin, "zone": self.zone}

    @classmethod
    def from_record(cls, record: Record) -> "Clock":
        return cls(record["origin"], record["zone"])

    def _in_zone(self, times: pd.DatetimeIndex, what: object) -> pd.DatetimeIndex:
        if times.tz is not None and self.zone is None:
            raise TypeError(f"{what} has a time zone, but the fitted dates have none. Drop it with tz_localize(None).")
        if times.tz is not None or self.zone is None:
            return times
        placed = times.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
        if len(unclear := times[placed.isna() & times.notna()]):
            raise ValueError(f"{what} has {unclear[0]}, which clocks in {self.zone} skip or repeat. Give its zone.")
        return placed


def as_times(series: pd.Series, what: object) -> pd.Index | None:
    """The series as a DatetimeIndex or TimedeltaIndex, or None if it holds no times. A period stands for its start."""
    kind = pd.api.types.infer_dtype(series.dropna())
    if kind == "period":
        return pd.PeriodIndex(series).to_timestamp()
    if kind in ("timedelta", "timedelta64"):
        return pd.TimedeltaIndex(series)
    if kind not in ("date", "datetime", "datetime64"):
        return None
    if series.dtype != object:
        return pd.DatetimeIndex(series)
    zones = {str(each.tzinfo) if isinstance(each, datetime) and each.tzinfo else None for each in series.dropna()}
    if None in zones and len(zones) > 1:
        raise ValueError(f"{what} mixes dates that have a time zone with dates that have none.")
    return pd.DatetimeIndex(pd.to_datetime(series, utc=len(zones) > 1))


def dates_from_text(series: pd.Series, what: object) -> pd.Series:
    """A series of ISO 8601 text as dates. Any other is left as it is."""
    if pd.api.types.infer_dtype(series) != "string":
        return series
    return series.map(lambda text: parse_date(text, what), na_action="ignore").astype(object)


def parse_date(text: str, what: object) -> pd.Timestamp:
    try:
        return pd.to_datetime(text, format="ISO8601")
    except ValueError:
        raise ValueError(f"{what} has the text {text!r}, which is not a date of the form 2024-01-31.") from None


def as_durations(days: ArrayLike) -> np.ndarray:
    """Convert days to NumPy's durations, in microseconds unless all are so short that nanoseconds matter."""
    days = np.clip(days, -_LONGEST, _LONGEST)
    unit = "ns" if np.abs(days).max() < 1e-3 else "us"
    return np.rint(days * _SECONDS * _TICKS[unit]).astype(np.int64).astype(f"timedelta64[{unit}]")


def in_days(length: Length) -> float:
    """Convert a duration to days. A number is left as it is."""
    return float(Clock(None).days([length], "")[0]) if isinstance(length, DURATIONS) else length


def days_in(time_unit: object) -> float:
    """The number of days in a duration, or in text such as "hour" or "30min". A month or a year is an average one."""
    if isinstance(time_unit, str):
        return read_duration(time_unit, "time_unit").days
    if isinstance(time_unit, DURATIONS) and in_days(time_unit) > 0:
        return in_days(time_unit)
    raise ValueError(f'time_unit must be a Timedelta or a name such as "hour", "day" or "year", not {time_unit!r}.')


def natural_unit(days: float) -> tuple[str, float]:
    """The name and the days of a unit in which a duration of about this size reads well."""
    return next(((name, size) for name, size in _UNITS.items() if days >= 2 * size and name != "weeks"), ("days", 1))


def _zone_name(times: pd.DatetimeIndex) -> str | None:
    """Text from which pandas makes the zone again; failing that, the first date's offset."""
    if times.tz is None:
        return None
    name = re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.+)'\)$", r"\1", str(times.tz))  # dateutil names a zone by its file
    try:
        pd.Timestamp(0, tz=name)
    except (ValueError, KeyError):
        return times.dropna()[0].isoformat()[-6:]
    return name
