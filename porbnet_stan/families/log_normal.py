"""The log-normal family."""

from dataclasses import dataclass

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Spread
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.families.links import Log
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.families.ranges import check_positive
from porbnet_stan.parameters.hyperparameters import Values


@dataclass(frozen=True, kw_only=True)
class LogNormal(AdditiveNoise):
    """log y is Gaussian around f. Densities and predictions are for y itself, and exp(f) is its median.

    For the mean of y, which is larger, predict an observation. This is a family; the prior is `priors.LogNormal`.

    Parameters
    ----------
    sd : float, prior or formula, optional
        That of log y. The default is ``HalfNormal(sd=np.log(y).std())``.
    varying, varying_sd, varying_lengthscale, weights, censored
        As for `Gaussian`.
    """

    flag = "log-normal"
    wrappers = ("Hurdle",)
    link = Log()

    def __post_init__(self) -> None:
        self._check_parameters()
        self._check_options()

    def check_response(self, y: Column, known: Arrays) -> None:
        check_positive(y, "LogNormal")

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        return super().spread(np.log(y), known)

    def to_sampler(self, y: np.ndarray, known: Arrays, y_scaling: Scaling) -> tuple[np.ndarray, Arrays]:
        return super().to_sampler(np.log(y), known, y_scaling)

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return LogNormalNoise(f, self._scale(values, known))

    def log_jacobian(self, y: np.ndarray, known: Arrays, y_unit: float) -> float:
        return super().log_jacobian(y, known, y_unit) - float(np.sum(np.log(y) * (known.get("censored", 0) == 0)))

    def working_residuals(self, y: np.ndarray, f: np.ndarray, known: Arrays) -> np.ndarray:
        return np.log(y) - f


@dataclass(frozen=True, eq=False)
class LogNormalNoise(NormalNoise):
    support = Log()

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return super().log_density(np.log(y)) - np.log(y)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        return super().derivatives(np.log(y))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return super().cdf(np.log(y))

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        return super().log_tail(np.log(y), side)

    def quantile(self, probability: float) -> np.ndarray:
        return np.exp(super().quantile(probability))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(self.f + self.sd**2 / 2)
        return mean, mean**2 * np.expm1(self.sd**2)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return np.exp(super().sample(rng))
