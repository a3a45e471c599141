"""The negative binomial family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from porbnet_stan.data.checks import check_name
from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.counts import Counts, check_counts
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.links import Log
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import LogNormal


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Counts):
    """y is a count with the mean μ = exposure · exp(f), and the variance μ + μ² / dispersion.

    Parameters
    ----------
    exposure : str, optional
        The column that holds each row's exposure, such as a population or a duration. By default it is one.
    dispersion : float or prior, optional
        The larger, the nearer to a Poisson. The default is ``LogNormal(median=10, sigma=2)``.
    """

    exposure: str | None = None
    dispersion: Setting | None = None
    _flag = "negative-binomial"
    _link = Log()
    _per = "exposure"

    def __post_init__(self) -> None:
        if self.exposure is not None:
            check_name("exposure", self.exposure)
        check_setting("dispersion", self.dispersion)

    @property
    def _known(self) -> Mapping[str, Any]:
        return {"exposure": 1.0 if self.exposure is None else self.exposure}

    def _check_known(self, option: str, column: Column) -> None:
        column.refuse(column.values <= 0, "zero or negative", "Give the exposure itself, not its logarithm.")

    def _check_response(self, y: Column, known: Arrays) -> None:
        check_counts(y, "NegativeBinomial takes counts. For a rate, pass the count with exposure=.")

    def _empirical(self, y: Any, size: Any) -> tuple[Any, Any]:
        return np.log((y + 0.5) / size), y + 0.5

    def _resolve(self, sd: float, varying_lengthscale: Any) -> Self:
        return replace(self, dispersion=or_default(self.dispersion, LogNormal(median=10.0, sigma=2.0)))

    def _hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        return [Hyperparameter("dispersion", rescale(self.dispersion, 1), in_stan=False)]

    def _distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return NegativeBinomialCounts(f + np.log(known["exposure"]), values["dispersion"])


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

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.betainc(self.dispersion, y + 1, special.expit(-self.log_odds))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(self.log_mean)
        return mean, mean + mean**2 / self.dispersion

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        # A vague prior can give a rate that a 64-bit count cannot hold.
        return rng.poisson(np.minimum(rng.gamma(self.dispersion, np.exp(self.log_odds)), 1e18))
