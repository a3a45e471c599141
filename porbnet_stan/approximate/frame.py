"""Between the user's units and those that a fixed-size network's priors act on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.data import Column, Scaling
from porbnet_stan.design import Design


@dataclass(frozen=True, eq=False)
class Frame:
    """The training data, and their scalings."""

    x: Column
    y: Column
    x_scaling: Scaling
    y_scaling: Scaling

    @classmethod
    def of(cls, design: Design, standardize: bool) -> "Frame":
        x, y = design.x, design.y
        assert y is not None
        matrix = x.values.reshape(len(y.values), -1)
        if not standardize:
            return cls(x, y, Scaling(0.0, np.ones(matrix.shape[1])), Scaling(0.0, 1.0))
        return cls(x, y, Scaling(matrix.mean(0), matrix.std(0)), Scaling(y.values.mean(), y.values.std()))

    @property
    def n_inputs(self) -> int:
        return len(self.x_scaling.unit)

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Scaled, and of shape (points, inputs)."""
        return self.x_scaling.to_sampler(x.reshape(-1, self.n_inputs))

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs(self.x.values), self.y_scaling.to_sampler(self.y.values)

    def rates(self, lengthscale: Any, units: int) -> np.ndarray:
        """1 / lengthscale², scaled, from a number, one for each unit, or a matrix of units by inputs."""
        given = np.asarray(lengthscale, dtype=float)
        try:
            each = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (units, self.n_inputs))
        except ValueError:
            raise ValueError(
                f"lengthscale has shape {given.shape}, but there are {units} units and {self.n_inputs} inputs. Give "
                "one number, one for each unit, or a nested list such as [[1.0, 2.0]] with a column for each input."
            ) from None
        return (self.x_scaling.unit / each) ** 2

    def lengthscales(self, rates: np.ndarray) -> np.ndarray:
        """The inverse of `rates`."""
        each = self.x_scaling.unit / np.sqrt(rates)
        return each[:, 0] if self.n_inputs == 1 else each
