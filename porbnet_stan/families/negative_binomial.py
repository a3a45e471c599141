"""The negative binomial family."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.base import Parameter
from porbnet_stan.families.counts import Events
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.priors import LogNormal
from porbnet_stan.terms.formula import Formula


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Events):
    """y is a count with the mean μ = exposure · exp(f), and the variance μ + μ² / dispersion.

    Parameters
    ----------
    exposure : str, optional
        The column that holds each row's exposure, such as a population or a duration. By default it is one.
    dispersion : float, prior or formula, optional
        The larger, the nearer to a Poisson. The default is ``priors.LogNormal(median=10, sigma=2)``.
    """

    dispersion: Setting | Formula | str | None = None
    parameters = (Parameter("dispersion", "dispersion", LogNormal(median=10.0, sigma=2.0)),)
    flag = "negative-binomial"
    wrappers = ("ZeroInflated", "Hurdle")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_parameters()

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return NegativeBinomialCounts(self._log_mean(f, known), values["dispersion"])


@dataclass(frozen=True, eq=False)
class NegativeBinomialCounts(Distribution):
    log_mean: np.ndarray
    dispersion: np.ndarray
    discrete = True

    @property
    def log_odds(self) -> np.ndarray:
        """The log odds of an event, when y counts the events before `dispersion` failures."""
        return self.log_mean - np.log(self.dispersion)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        size, log_odds = y + self.dispersion, self.log_odds
        orderings = -special.betaln(y + 1, self.dispersion) - np.log(size)
        return orderings + y * special.log_expit(log_odds) + self.dispersion * special.log_expit(-log_odds)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        events = (y + self.dispersion) * special.expit(self.log_odds)
        return Derivatives.of(y - events, events * special.expit(-self.log_odds))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.betainc(self.dispersion, y + 1, special.expit(-self.log_odds))

    def log_zero(self) -> np.ndarray:
        return self.dispersion * special.log_expit(-self.log_odds)

    def sample_positive(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the time of the first event, given that there is one, then the rate given that, and the later events."""
        log_stretch = -np.log1p(rng.random(self.extent) * np.expm1(self.log_zero())) / self.dispersion
        scale = np.expm1(np.logaddexp(0, self.log_odds) - log_stretch).clip(0)
        return 1 + rng.poisson(np.minimum(rng.gamma(self.dispersion + 1, scale), 1e18))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(self.log_mean)
        return mean, mean + mean**2 / self.dispersion

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        # A vague prior can give a rate that a 64-bit count cannot hold.
        return rng.poisson(np.minimum(rng.gamma(self.dispersion, np.exp(self.log_odds)), 1e18))
