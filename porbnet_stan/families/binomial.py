"""The binomial family."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.counts import Successes
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.parameters.hyperparameters import Values


@dataclass(frozen=True, kw_only=True)
class Binomial(Successes):
    """y counts the successes in some trials, and f is their log odds.

    Parameters
    ----------
    trials : str or int
        The column that holds each row's number of trials, or one number for all rows. By default y is binary: 0 and
        1, booleans, or two categories. Of those the success is the one that means yes, or else the second in order,
        and the printed fit names it.
    """

    trials: str | int = 1
    flag = "binomial"

    def __post_init__(self) -> None:
        self._check_trials()

    @property
    def binary(self) -> bool:
        return self.trials == 1

    @property
    def remedies(self) -> Mapping[str, str]:
        return {**super().remedies, "dispersion": f"family={self._written('BetaBinomial')}"}

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return BinomialCounts(f, known["trials"])


@dataclass(frozen=True, eq=False)
class BinomialCounts(Distribution):
    log_odds: np.ndarray
    trials: np.ndarray
    discrete = True

    def log_density(self, y: np.ndarray) -> np.ndarray:
        orderings = -special.betaln(y + 1, self.trials - y + 1) - np.log1p(self.trials)
        return orderings + y * self.log_odds + self.trials * special.log_expit(-self.log_odds)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        successes, failure = self.trials * special.expit(self.log_odds), special.expit(-self.log_odds)
        return Derivatives.of(y - successes, successes * failure)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        below = special.betainc(np.maximum(self.trials - y, 1), y + 1, special.expit(-self.log_odds))
        return np.where(y < self.trials, below, 1.0)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.trials * special.expit(self.log_odds)
        return mean, mean * special.expit(-self.log_odds)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(self.trials.astype(np.int64), special.expit(self.log_odds))
