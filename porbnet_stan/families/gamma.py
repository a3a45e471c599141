"""The gamma family."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Family, Parameter, Spread
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Log
from porbnet_stan.families.ranges import check_positive
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.priors import LogNormal
from porbnet_stan.terms.formula import Formula


@dataclass(frozen=True, kw_only=True)
class Gamma(Family):
    """y is positive, with the mean μ = exp(f) and the variance μ² / shape.

    This is a family; the prior is `priors.Gamma`.

    Parameters
    ----------
    shape : float, prior or formula, optional
        The larger, the less y scatters. The default is ``priors.LogNormal(median=10, sigma=2)``.
    """

    shape: Setting | Formula | str | None = None
    parameters = (Parameter("shape", "shape", LogNormal(median=10.0, sigma=2.0)),)
    flag = "gamma"
    wrappers = ("Hurdle",)
    link = Log()

    def __post_init__(self) -> None:
        self._check_parameters()

    def check_response(self, y: Column, known: Arrays) -> None:
        check_positive(y, "Gamma")

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        return Spread(np.log(y), float(np.log(y.mean())), 0.0)

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return GammaSizes(f, values["shape"])


@dataclass(frozen=True, eq=False)
class GammaSizes(Distribution):
    log_mean: np.ndarray
    shape: np.ndarray
    support = Log()

    def log_density(self, y: np.ndarray) -> np.ndarray:
        log_ratio = np.log(y) - self.log_mean
        return (
            self.shape * (np.log(self.shape) + log_ratio - np.exp(log_ratio)) - special.gammaln(self.shape) - np.log(y)
        )

    def derivatives(self, y: np.ndarray) -> Derivatives:
        curvature = self.shape * y * np.exp(-self.log_mean)
        return Derivatives.of(curvature - self.shape, curvature)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.gammainc(self.shape, self.shape * y * np.exp(-self.log_mean))

    def quantile(self, probability: float) -> np.ndarray:
        shape = self.shape[:, :1] if np.all(self.shape == self.shape[:, :1]) else self.shape  # the inverse is slow
        return np.exp(self.log_mean) * special.gammaincinv(shape, probability) / shape

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(self.log_mean), np.exp(2 * self.log_mean) / self.shape

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.gamma(self.shape, np.exp(self.log_mean) / self.shape).clip(1e-300)
