"""What a file keeps of a user's lengthscale function, since it holds no code."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.data.dates import Clock, as_durations
from porbnet_stan.records import Record, Specification


@dataclass(frozen=True, eq=False, repr=False)
class SavedLengthscale(Specification):
    """A function that is known by its values on an even grid, and is linear in between."""

    low: np.ndarray
    high: np.ndarray
    values: np.ndarray  # the grid's shape, and then one column or one for each input
    clock: Clock | None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        from scipy.interpolate import interpn  # slow to import

        points = np.reshape(self.clock.days(x, "x") if self.clock else x, (-1, len(self.low)))
        slack = 1e-6 * (self.high - self.low)
        if np.any((points < self.low - slack) | (points > self.high + slack)):
            raise ValueError("a saved lengthscale function is known only within the region of its fit")
        axes = tuple(map(np.linspace, self.low, self.high, self.values.shape))
        values = interpn(axes, self.values, points.clip(self.low, self.high))
        values = values[:, 0] if values.shape[1] == 1 else values
        return as_durations(values) if self.clock else values

    def __repr__(self) -> str:
        return f"<a lengthscale function, kept at {math.prod(self.values.shape[:-1]):,} points>"

    def record(self) -> Record:
        options = {
            "low": self.low,
            "high": self.high,
            "values": self.values,
            "clock": self.clock and self.clock.record(),
        }
        return {"kind": self._kind(), "options": options}

    @classmethod
    def from_options(cls, options: Record) -> Self:
        clock = options["clock"] and Clock.from_record(options["clock"])
        return cls(options["low"], options["high"], options["values"], clock)
