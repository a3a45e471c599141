"""The beta family."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Family, Parameter, Spread
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Logit
from porbnet_stan.families.ranges import check_shares
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.priors import LogNormal
from porbnet_stan.terms.formula import Formula

PRECISION = Parameter("precision", "precision", LogNormal(median=20.0, sigma=2.0))


@dataclass(frozen=True, kw_only=True)
class Beta(Family):
    """y is a share strictly between 0 and 1, with the mean μ = sigmoid(f) and the variance μ (1 − μ) / (1 + precision).

    Parameters
    ----------
    precision : float, prior or formula, optional
        The sum of the distribution's two shapes. The default is ``priors.LogNormal(median=20, sigma=2)``.
    """

    precision: Setting | Formula | str | None = None
    parameters = (PRECISION,)
    flag = "beta"
    wrappers = ("Hurdle",)
    link = Logit()

    def __post_init__(self) -> None:
        self._check_parameters()

    def check_response(self, y: Column, known: Arrays) -> None:
        check_shares(y)

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        # Under a small shape, the log odds of single rows run far beyond those of their mean.
        nearer = y.clip(1e-3 * y.mean(), 1 - 1e-3 * (1 - y.mean()))
        return Spread(special.logit(nearer), float(special.logit(y.mean())), 0.0)

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return BetaShares(*shapes(f, values["precision"]))


def shapes(f: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two shapes of a beta distribution whose mean has the log odds f."""
    return (precision * special.expit(f)).clip(1e-300), (precision * special.expit(-f)).clip(1e-300)


def through_shapes(a: np.ndarray, b: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> Derivatives:
    """Derivatives in f, from the slope and curvature along a line on which the shape a rises as fast as b falls."""
    rate = a * b / (a + b)
    return Derivatives.of(rate * slope, rate**2 * curvature - rate * slope * (b - a) / (a + b))


def trigamma(values: np.ndarray) -> np.ndarray:
    """The derivative of the digamma function."""
    return special.zeta(2, values)


@dataclass(frozen=True, eq=False)
class BetaShares(Distribution):
    a: np.ndarray
    b: np.ndarray
    most_mixed = 300
    support = Logit()

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return (self.a - 1) * np.log(y) + (self.b - 1) * np.log1p(-y) - special.betaln(self.a, self.b)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        slope = special.logit(y) - special.digamma(self.a) + special.digamma(self.b)
        return through_shapes(self.a, self.b, slope, trigamma(self.a) + trigamma(self.b))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.betainc(self.a, self.b, np.minimum(y, 1))

    def quantile(self, probability: float) -> np.ndarray:
        return special.betaincinv(self.a, self.b, probability)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        precision = self.a + self.b
        return self.a / precision, self.a * self.b / (precision**2 * (precision + 1))

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(self.a, self.b).clip(1e-300, 1 - 1e-16)
