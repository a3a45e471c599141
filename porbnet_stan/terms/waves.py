"""The basis in which a group's own curve bends: cosines over the range of one input."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.data.inputs import Input
from porbnet_stan.records import Record

WAVES = 8
_ORDERS = np.arange(1, WAVES + 1)


class Waves(NamedTuple):
    """√2 cos(π k t) for k from 1 to `WAVES`, where t runs from 0 to 1 over the training rows.

    Each is level at both ends, and stays so beyond them. A group's curve then goes on along its own line.
    """

    input: Input
    low: float
    high: float

    def columns(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The cosines or their derivative along a column of x, with the shape (rows, waves)."""
        t = (self.input.at(x)[:, None] - self.low) / (self.high - self.low)
        phases, frequencies = np.pi * _ORDERS * t.clip(0, 1), np.pi * _ORDERS / (self.high - self.low)
        if not order:
            return np.sqrt(2) * np.cos(phases)
        if axis != self.input.position:
            return np.zeros_like(phases)
        slopes = -np.sin(phases) * frequencies * self.input.at(x, order)[:, None]
        if order == 2:
            slopes -= np.cos(phases) * (frequencies * self.input.at(x, 1)[:, None]) ** 2
        return np.sqrt(2) * slopes * ((t >= 0) & (t <= 1))

    def count_widths(self, x: np.ndarray, axis: int) -> np.ndarray:
        """The radians of the fastest wave."""
        return (axis == self.input.position) * np.pi * WAVES * self.input.at(x) / (self.high - self.low)

    def record(self) -> Record:
        return {"input": list(self.input), "low": self.low, "high": self.high}

    @classmethod
    def from_record(cls, record: Record) -> "Waves":
        return cls(Input(*record["input"]), record["low"], record["high"])


def wave_sds(sd: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """The sds of the waves' coefficients, in a new last dimension. They fall as k^−decay, and have the norm `sd`."""
    shares = _ORDERS ** -np.asarray(decay, float)[..., None]
    return np.asarray(sd)[..., None] * shares / np.linalg.norm(shares, axis=-1, keepdims=True)
