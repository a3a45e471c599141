"""The Weibull family."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.checks import check_name
from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Parameter, Spread
from porbnet_stan.families.censoring import Censorable
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Log
from porbnet_stan.families.ranges import check_positive
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.priors import LogNormal
from porbnet_stan.terms.formula import Formula


@dataclass(frozen=True, kw_only=True)
class Weibull(Censorable):
    """y is a positive time, which outlasts t with the probability exp(−(t / scale)^shape), where scale = exp(f).

    The scale of the response is that scale, by which 63% of the times have ended. For the mean of y, predict an
    observation. A coefficient is the log of a ratio of times, and times −shape it is the log of a ratio of hazards.

    Parameters
    ----------
    shape : float, prior or formula, optional
        Above 1 the hazard rises with time, and below 1 it falls. The default is
        ``priors.LogNormal(median=1.5, sigma=1.5)``.
    censored : str, optional
        As for `Gaussian`.
    """

    shape: Setting | Formula | str | None = None
    censored: str | None = None
    parameters = (Parameter("shape", "shape", LogNormal(median=1.5, sigma=1.5), spread=0.5),)
    flag = "weibull"
    link = Log()
    coupled, picture, wrappers = True, "survival", ("Hurdle",)

    def __post_init__(self) -> None:
        self._check_parameters()
        if self.censored is not None:
            check_name("censored", self.censored)

    def check_response(self, y: Column, known: Arrays) -> None:
        check_positive(y, "Weibull")

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """The mean is an exponential's estimate. The more rows outlast their bounds, the farther off that can be."""
        ended = np.count_nonzero(known.get("censored", np.zeros(len(y))) <= 0)
        beyond = math.log(len(y) / max(int(ended), 1))
        return Spread(np.log(y), math.log(y.mean()) + beyond, 0.6 * beyond)

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return WeibullTimes(f, values["shape"])

    def working_residuals(self, y: np.ndarray, f: np.ndarray, known: Arrays) -> np.ndarray:
        return np.log(y) - f


@dataclass(frozen=True, eq=False)
class WeibullTimes(Distribution):
    log_scale: np.ndarray
    shape: np.ndarray
    support = Log()

    def _log_hazard(self, y: np.ndarray) -> np.ndarray:
        """The log of the cumulative hazard, (y / scale)^shape."""
        return self.shape * (np.log(y) - self.log_scale)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        log_hazard = self._log_hazard(y)
        return np.log(self.shape / y) + log_hazard - np.exp(log_hazard)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        hazard = np.exp(self._log_hazard(y))
        return Derivatives.of(self.shape * (hazard - 1), self.shape**2 * hazard)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(self._log_hazard(y).clip(max=10)))

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        log_hazard = self._log_hazard(y)
        # A tiny hazard is itself the probability of an earlier time, and may underflow.
        below = np.log(-np.expm1(-np.exp(log_hazard.clip(-40, 10)))) + np.minimum(log_hazard + 40, 0)
        return np.where(side > 0, -np.exp(log_hazard), below)

    def tail_derivatives(self, y: np.ndarray, side: np.ndarray) -> Derivatives:
        hazard = np.exp(self._log_hazard(y))
        ratio = 1 / special.exprel(hazard)
        slope, curvature = np.where(side > 0, hazard, -ratio), np.where(side > 0, hazard, ratio * (ratio + hazard - 1))
        return Derivatives.of(self.shape * slope, self.shape**2 * curvature)

    def quantile(self, probability: float) -> np.ndarray:
        return np.exp(self.log_scale + np.log(-np.log1p(-probability)) / self.shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = (special.gammaln(1 + order / self.shape) for order in (1, 2))
        mean = np.exp(self.log_scale + first)
        return mean, mean**2 * np.expm1(second - 2 * first)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return (np.exp(self.log_scale) * rng.weibull(self.shape, self.extent)).clip(1e-300)
