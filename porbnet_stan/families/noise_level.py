"""A noise with ``varying=True`` as a term, so that its sd answers what a parameter with a formula does."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Term


@dataclass(frozen=True, eq=False)
class NoiseLevel(Term):
    """The logarithm of the noise's sd, in the user's units. Its draws are the family's."""

    family: BoundFamily
    kind = "noise_level"

    @property
    def needs(self) -> frozenset[int]:
        return self.family.needs

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return np.log(self.family.noise_sd(draws, points.x))

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        raise ValueError('With varying=True the sd has no derivative. For one, state family=pn.Gaussian(sd="~ s(x)").')

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        return np.zeros(len(x))

    def record(self) -> Record:
        return {"family": self.family.record(), "y_unit": self.family.y_unit}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(BoundFamily.from_record(record["family"], record["y_unit"]))
