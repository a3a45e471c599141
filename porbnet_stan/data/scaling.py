"""The map between the user's units and the sampler's."""

from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import numpy as np

from porbnet_stan.records import Record

Size = TypeVar("Size", float, np.ndarray)


@dataclass(frozen=True, eq=False)
class Scaling(Generic[Size]):
    """A user's value is origin + unit · the sampler's value. Both are numbers, or arrays with one for each input."""

    origin: Size | float
    unit: Size

    def to_sampler(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin) / self.unit

    def to_user(self, values: np.ndarray) -> np.ndarray:
        return self.origin + self.unit * values

    def points(self, x: np.ndarray) -> np.ndarray:
        """Inputs on the sampler's scale, with the shape (points, inputs)."""
        return self.to_sampler(x[:, None] if x.ndim == 1 else x)

    def record(self) -> Record:
        return {"origin": self.origin, "unit": self.unit}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record["origin"], record["unit"])
