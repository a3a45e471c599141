"""A model and its data on the sampler's scale."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.network import Network, weight_sd
from porbnet_stan.sampling.dimensions import DIMENSIONS
from porbnet_stan.sampling.fields import Field, UntiedField
from porbnet_stan.sampling.noise_field import NoiseField
from porbnet_stan.sampling.scales import AMPLITUDE, EXPECTED_UNITS, Scales, aspect_of
from porbnet_stan.sampling.table import Grid, unit_scales

# With several inputs the algebra is dense, and a gradient costs about rows · units².
MOST_DENSE_COST = 2e9


@dataclass(frozen=True, eq=False)
class NetworkPrior:
    """Everything that the prior of a network and its noise depends on. The bias has mean zero."""

    s0: float
    bias_sd: float
    scales: Scales
    field: Field
    shortest_lengthscale: float  # a bound if the intensity has one, else a far quantile of the prior
    n_coefficients: int = 0  # of the covariates; each is standard normal
    noise_field: NoiseField | None = None

    @property
    def grid(self) -> Grid:
        return self.field.grid

    @property
    def inputs(self) -> int:
        return len(self.grid.shape)

    @property
    def region(self) -> np.ndarray:
        """Of shape (inputs, 2)."""
        return np.column_stack([self.grid.low, self.grid.high])

    @property
    def volume(self) -> float:
        return math.prod((self.grid.high - self.grid.low).tolist())

    def weight_sd(self, scales: np.ndarray) -> float:
        return weight_sd(scales[AMPLITUDE], self.s0, self.inputs)

    @property
    def untied(self) -> bool:
        return isinstance(self.field, UntiedField)

    def crowding(self, scales: np.ndarray, table: np.ndarray) -> float:
        """The centers' intensity over the tabulated one, which the widths follow. In a PoRB-Net they are the same."""
        return scales[EXPECTED_UNITS] / (table @ self.grid.weights) if self.untied else 1.0

    def network(
        self, table: np.ndarray, scales: np.ndarray, centers: np.ndarray, weights: np.ndarray, bias: float
    ) -> Network:
        """The network whose widths follow the tabulated intensity: s_kd = s0 · a_d · λ(c_k)^(1/D) (eq. 3)."""
        each = unit_scales(table, self.grid, centers, self.s0)[:, None] * aspect_of(scales, self.inputs)
        return Network(centers, each, weights, bias)

    def stan_data(self) -> dict[str, Any]:
        return {"s0": self.s0} | self.scales.stan_data() | self.field.stan_data()


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior and the observations, in any order."""

    prior: NetworkPrior
    x: np.ndarray  # (rows, inputs)
    y: np.ndarray  # scaled, unless they are counts
    covariates: np.ndarray  # (rows, coefficients), each column times its coefficient's prior sd
    known: np.ndarray  # each row's known error, trials or exposure
    offset: float = 0.0  # for counts, the prior mean of the bias


def gaussian_log_likelihood(squares: float, count: float, noise_sd: float) -> float:
    """For `count` residuals with the given sum of squares (eq. 6)."""
    return -0.5 * squares / noise_sd**2 - count * math.log(noise_sd * math.sqrt(2 * math.pi))


def check_units(count: float, inputs: int = 1, rows: int = 1) -> None:
    """Stop, rather than cap K in silence, when a network outgrows what the samplers can afford."""
    limit, case, cure = DIMENSIONS[inputs].most_units, "", ""
    if inputs > 1:
        limit = min(limit, int(math.sqrt(MOST_DENSE_COST / rows)))
        case, cure = f" with {inputs} inputs and {rows:,} rows", " Or fit fewer rows, or move an input to linear=."
    if count > limit:
        raise ValueError(
            f"The network needs about {count:,.0f} units, and{case} the limit is {limit:,}. "
            f"Use a longer lengthscale or min_lengthscale, a smaller region or a larger s0.{cure}"
        )
