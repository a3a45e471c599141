"""The constant in f."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays, Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Term


@dataclass(frozen=True, eq=False)
class Bias(Term):
    """b has a normal prior (eq. 5), whose mean is zero on the sampler's scale. Its draws are named ``bias``."""

    sd: float  # on the sampler's scale
    y_scaling: Scaling
    kind = "bias"

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return draws["bias"][:, None]

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return np.zeros((1, 1))

    def networks(self, draws: Arrays, scaling: Scaling) -> Networks:
        return Networks.without_units(draws["bias"], len(scaling.unit))

    def count_widths(self, draws: Arrays, scaling: Scaling, x: np.ndarray, axis: int) -> np.ndarray:
        return np.zeros(len(x))

    def simulate(self, values: Values, rng: np.random.Generator) -> dict[str, Any]:
        return {"bias": rng.normal(0, self.sd)}

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        return {"bias": self.y_scaling.to_user(draws["bias"])}

    def record(self) -> Record:
        return {"sd": self.sd, "y_scaling": self.y_scaling.record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record["sd"], Scaling.from_record(record["y_scaling"]))
