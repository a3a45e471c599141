"""The constant in f."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.terms.base import AdditiveTerm, Drawn


@dataclass(frozen=True, eq=False)
class Bias(AdditiveTerm):
    """b has a normal prior (eq. 5), whose mean is zero on the sampler's scale. Its draws are named ``bias``."""

    sd: float  # on the sampler's scale
    y_scaling: Scaling[float]
    kind = "bias"
    text = "1"

    @property
    def needs(self) -> frozenset[int]:
        return frozenset()

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return draws["bias"][:, None]

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return np.zeros((1, 1))

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        return np.zeros(len(x))

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        return {"bias": rng.normal(0, self.sd)}

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        return {"bias": self.y_scaling.to_user(draws["bias"])}

    def record(self) -> Record:
        return {"sd": self.sd, "y_scaling": self.y_scaling.record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record["sd"], Scaling.from_record(record["y_scaling"]))
