"""The intensity of the centers, as the samplers see it: a table that follows from the hyperparameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from porbnet_stan.sampling.basis import Basis
from porbnet_stan.sampling.scales import GP_LENGTHSCALE, GP_SD, LEVEL
from porbnet_stan.sampling.table import Grid

NOTHING: np.ndarray = np.empty(0)


@dataclass(frozen=True, eq=False)
class TabulatedField:
    """intensity = base · level^power: a known shape, up to one number. It has no g."""

    grid: Grid
    base: np.ndarray
    power: float
    n_coordinates = 0

    def g(self, scales: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        return NOTHING

    def table(self, scales: np.ndarray, g: np.ndarray) -> np.ndarray:
        """The intensity at the nodes. Leading dimensions of the arguments carry over."""
        return self.base * scales[..., LEVEL, None] ** self.power

    def stan_data(self) -> dict[str, Any]:
        return {
            "kernel": 0,
            "bound": 0.0,
            "n_table": len(self.base),
            "base_table": self.base,
            "power": self.power,
        }


@dataclass(frozen=True, eq=False)
class UntiedField(TabulatedField):
    """The B-RBFN's. Its flat table sets the widths alone, and the scale `EXPECTED_UNITS` sets the intensity."""


@dataclass(frozen=True, eq=False)
class CoxField:
    """intensity = bound · sigmoid(g), with g a Gaussian process (eqs. 7 and 8)."""

    bound: float
    basis: Basis

    @property
    def grid(self) -> Grid:
        return self.basis.grid

    @property
    def n_coordinates(self) -> int:
        return self.basis.size

    def coefficients(self, scales: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        return self.basis.sds(scales[GP_SD], scales[GP_LENGTHSCALE]) * whitened

    def g(self, scales: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        """g at the nodes, from coordinates that are standard normal under the prior."""
        return scales[LEVEL] + self.basis.functions @ self.coefficients(scales, whitened)

    def table(self, scales: np.ndarray, g: np.ndarray) -> np.ndarray:
        """The intensity at the nodes. Leading dimensions of the arguments carry over."""
        return self.bound * expit(g)

    def stan_data(self) -> dict[str, Any]:
        code = self.basis.kernel.code
        return {"kernel": code, "bound": self.bound, "n_table": 0, "base_table": NOTHING, "power": 0.0}


Field = TabulatedField | CoxField
