"""The bases in which a group's own curve bends: cosines over the quantiles of an input, or harmonics of a cycle."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.data.inputs import Input
from porbnet_stan.records import Record

WAVES = 8
_ORDERS = np.arange(1, WAVES + 1)


class Waves(NamedTuple):
    """√2 cos(π k t) for k from 1 to `WAVES`, where t rises smoothly from 0 to 1, and about equally between knots.

    Each is level at both ends, and stays so beyond them. A group's curve then goes on along its own line.
    """

    input: Input
    knots: tuple[float, ...]

    @property
    def orders(self) -> np.ndarray:
        return _ORDERS

    @classmethod
    def over(cls, input: Input, x: np.ndarray) -> "Waves":
        """The knots are quantiles of the distinct values, so that no detail is spent on a gap between visits."""
        values = np.unique(input.at(x))
        knots = values if len(values) <= 2 * WAVES else np.quantile(values, np.linspace(0, 1, WAVES + 1))
        return cls(input, tuple(knots.tolist()))

    def columns(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The cosines or their derivative along a column of x, with the shape (rows, waves)."""
        phases = self._phases(x)
        if not order:
            return np.sqrt(2) * np.cos(phases)
        if axis != self.input.position:
            return np.zeros_like(phases)
        slopes = -np.sin(phases) * self._phases(x, 1) * self.input.at(x, order)[:, None]
        if order == 2:
            bends = np.sin(phases) * self._phases(x, 2) + np.cos(phases) * self._phases(x, 1) ** 2
            slopes -= bends * self.input.at(x, 1)[:, None] ** 2
        return np.sqrt(2) * slopes

    def count_widths(self, x: np.ndarray, axis: int) -> np.ndarray:
        """The radians of the fastest wave."""
        return (axis == self.input.position) * self._phases(x)[:, -1]

    def _phases(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """π k t, or its derivative along the input."""
        from scipy.interpolate import BSpline  # slow to import

        values = self.input.at(x)
        inside = values.clip(self.knots[0], self.knots[-1])
        # Schoenberg's spline rises wherever its points do, and has two derivatives. No interpolating one has both.
        padded = np.pad(self.knots, 3, mode="edge")
        places = np.convolve(padded[1:-1], np.ones(3) / 3, "valid")
        t = BSpline(padded, np.interp(places, self.knots, np.linspace(0, 1, len(self.knots))), 3)(inside, order)
        return np.pi * np.outer(t * (inside == values) if order else t, _ORDERS)

    def record(self) -> Record:
        return {"input": self.input.record(), "knots": list(self.knots)}


class Harmonics(NamedTuple):
    """√2 cos(2 π k x / period) and √2 sin(2 π k x / period), for k from 1 to half of `WAVES`."""

    input: Input
    period: float

    @property
    def orders(self) -> np.ndarray:
        return (_ORDERS + 1) // 2

    def columns(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The harmonics or their derivative along a column of x, with the shape (rows, waves)."""
        speeds = 2 * np.pi * self.orders / self.period
        if order:  # a calendar's count is straight between its kinks
            speeds = np.outer(self.input.at(x, 1) * (axis == self.input.position), speeds)
        turns = np.outer(self.input.at(x) / self.period % 1, self.orders) + (order - (_ORDERS + 1) % 2) / 4
        return np.sqrt(2) * speeds**order * np.cos(2 * np.pi * turns)

    def count_widths(self, x: np.ndarray, axis: int) -> np.ndarray:
        """The radians of the fastest wave."""
        return (axis == self.input.position) * np.pi * WAVES * self.input.elapsed.at(x) / self.period

    def record(self) -> Record:
        return {"input": self.input.record(), "period": self.period}


def read_waves(record: Record) -> Waves | Harmonics:
    own = Input.from_record(record["input"])
    return Harmonics(own, record["period"]) if "period" in record else Waves(own, tuple(record["knots"]))


def wave_sds(orders: np.ndarray, sd: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """The sds of the waves' coefficients, in a new last dimension. They fall as k^−decay, and have the norm `sd`."""
    shares = orders ** -np.asarray(decay, float)[..., None]
    return np.asarray(sd)[..., None] * shares / np.linalg.norm(shares, axis=-1, keepdims=True)
