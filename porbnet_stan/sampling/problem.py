"""A model and its data on the sampler's scale."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.sampling.fields import Field
from porbnet_stan.sampling.scales import Scales
from porbnet_stan.sampling.table import Region

MOST_UNITS = 2000


@dataclass(frozen=True, eq=False)
class NetworkPrior:
    """Everything that the prior of a network and its noise depends on. The bias has mean zero."""

    region: Region
    s0: float
    bias_sd: float
    scales: Scales
    field: Field
    shortest_lengthscale: float  # a bound if the intensity has one, else a far quantile of the prior

    @property
    def volume(self) -> float:
        return self.region[1] - self.region[0]

    def stan_data(self) -> dict[str, Any]:
        own = {"region": np.array(self.region), "s0": self.s0, "bias_sd": self.bias_sd}
        return own | self.scales.stan_data() | self.field.stan_data()


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior and the observations, in the user's order."""

    prior: NetworkPrior
    x: np.ndarray
    y: np.ndarray


def gaussian_log_likelihood(squares: float, count: float, noise_sd: float) -> float:
    """For `count` residuals with the given sum of squares (eq. 6)."""
    return -0.5 * squares / noise_sd**2 - count * math.log(noise_sd * math.sqrt(2 * math.pi))


def check_units(count: float) -> None:
    """Stop, rather than cap K in silence, when a network outgrows what the samplers can afford."""
    if count > MOST_UNITS:
        raise ValueError(
            f"The network needs about {count:,.0f} units, and the limit is {MOST_UNITS:,}. "
            "Use a longer lengthscale or min_lengthscale, a smaller region or a larger s0."
        )
