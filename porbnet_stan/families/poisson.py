"""The Poisson family."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.counts import Events
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.parameters.hyperparameters import Values


@dataclass(frozen=True, kw_only=True)
class Poisson(Events):
    """y is a count whose mean and variance are both exposure · exp(f).

    Most counts scatter more than that, which `NegativeBinomial` allows for.

    Parameters
    ----------
    exposure : str, optional
        The column that holds each row's exposure, such as a population or a duration. By default it is one.
    """

    flag = "poisson"
    wrappers = ("ZeroInflated", "Hurdle")

    @property
    def remedies(self) -> Mapping[str, str]:
        return {**super().remedies, "dispersion": f"family={self._written('NegativeBinomial')}"}

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return PoissonCounts(self._log_mean(f, known))


@dataclass(frozen=True, eq=False)
class PoissonCounts(Distribution):
    log_mean: np.ndarray
    discrete = True

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return y * self.log_mean - np.exp(self.log_mean) - special.gammaln(y + 1)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        mean = np.exp(self.log_mean)
        return Derivatives.of(y - mean, mean)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.gammaincc(y + 1, np.exp(self.log_mean))

    def log_zero(self) -> np.ndarray:
        return -np.exp(self.log_mean)

    def sample_positive(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the time of the first event, given that there is one, and then count the later ones."""
        mean = np.exp(self.log_mean)
        spent = -np.log1p(rng.random(self.extent) * np.expm1(-mean))
        return 1 + rng.poisson((mean - spent).clip(0, 1e18))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(self.log_mean), np.exp(self.log_mean)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        # A vague prior can give a rate that a 64-bit count cannot hold.
        return rng.poisson(np.minimum(np.exp(self.log_mean), 1e18))
