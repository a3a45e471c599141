"""Dates as a calendar and a wall clock count them, so that every day, month or year has the same length."""

from typing import NamedTuple, Self

import numpy as np

from porbnet_stan.data.dates import Clock
from porbnet_stan.data.durations import MONTH
from porbnet_stan.data.transforms import Transform

_PREFIX = "calendar"
_DAY = np.timedelta64(1, "D")
# Where each month starts in the counted year, and where that ends. Only February is stretched in a year's count.
_STARTS = {
    "month": MONTH * np.arange(13),
    "year": np.cumsum([0, 31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]),
}


class Calendar(NamedTuple):
    """A map from the elapsed days of a column of dates to counted days. Both are zero at the clock's origin.

    Counted days follow the wall clock, so they jump when it is put forward or back. If the `unit` is "month" or "year",
    each month is also stretched evenly to a standard length.
    """

    unit: str  # "day", "month" or "year"
    clock: Clock

    @property
    def name(self) -> str:
        """The text by which an input, and so a file, refers to the map."""
        return f"{_PREFIX} {self.unit} {self.clock.origin} {self.clock.zone or ''}".strip()

    @classmethod
    def named(cls, name: str | None) -> Self | None:
        """The calendar of that name, or None if it names something else."""
        if not (name and name.startswith(_PREFIX)):
            return None
        _, unit, origin, *zone = name.split(" ", 3)
        return cls(unit, Clock(int(origin), *zone))

    @property
    def transform(self) -> Transform:
        return Transform(self._count, self._undo, self._slope, np.zeros_like, np.isfinite, "finite")

    def _count(self, days: np.ndarray) -> np.ndarray:
        return self._stretched(days)[0] - self._stretched(np.zeros(1))[0]

    def _slope(self, days: np.ndarray) -> np.ndarray:
        return self._stretched(days)[1]

    def _undo(self, counted: np.ndarray) -> np.ndarray:
        """Newton's method, which ends within a few steps as the map is straight in pieces."""
        days = counted
        for _ in range(4):
            days = days + (counted - self._count(days)) / self._slope(days)
        return days

    def _stretched(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counted days since 1970, and how many of them pass in an elapsed day. NaN stays NaN."""
        wall = self._on_the_wall(days)
        if self.unit == "day":
            return wall, np.ones_like(wall)
        # Rounding must not put a midnight into the month before.
        month = np.floor(np.nan_to_num(wall) + 1e-9).astype(np.int64).astype("M8[D]").astype("M8[M]")
        first, following = (each.astype("M8[D]").astype(np.int64) for each in (month, month + np.timedelta64(1, "M")))
        (year, number), starts = np.divmod(month.astype(np.int64), 12), _STARTS[self.unit]
        slope = np.diff(starts)[number] / (following - first)
        return year * starts[-1] + starts[number] + (wall - first) * slope, slope

    def _on_the_wall(self, days: np.ndarray) -> np.ndarray:
        """The days since 1970 that the zone's clocks show."""
        assert self.clock.origin is not None
        elapsed = days + self.clock.origin / 86_400
        if self.clock.zone is None or not len(days):
            return elapsed
        times = self.clock.times(np.nan_to_num(days))
        return elapsed + (times.tz_localize(None) - times.tz_convert(None)).to_numpy() / _DAY
