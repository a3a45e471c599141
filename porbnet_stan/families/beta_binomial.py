"""The beta-binomial family."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.beta import PRECISION, BetaShares, shapes, through_shapes, trigamma
from porbnet_stan.families.counts import Successes
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.terms.formula import Formula

MOST_TRIALS = 1_000_000  # since the distribution function is a sum over the counts


@dataclass(frozen=True, kw_only=True)
class BetaBinomial(Successes):
    """y counts the successes in some trials, whose probability differs between rows as in `Beta`.

    f is the log odds of the mean probability. The variance
    is (trials + precision) / (1 + precision) times a binomial's.

    Parameters
    ----------
    trials : str or int
        The column that holds each row's number of trials, or one number for all rows.
    precision : float, prior or formula, optional
        The larger, the nearer to a binomial. The default is ``priors.LogNormal(median=20, sigma=2)``.
    """

    trials: str | int
    precision: Setting | Formula | str | None = None
    parameters = (PRECISION,)
    flag = "beta-binomial"

    def __post_init__(self) -> None:
        self._check_trials()
        self._check_parameters()
        if self.trials == 1:
            raise ValueError("A single trial cannot scatter more than a binomial allows, so use Binomial().")

    def check_response(self, y: Column, known: Arrays) -> None:
        super().check_response(y, known)
        if known["trials"].max() > MOST_TRIALS:
            raise ValueError(f"BetaBinomial takes up to {MOST_TRIALS:,} trials in a row. Fit the shares with Beta().")

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return BetaBinomialCounts(*shapes(f, values["precision"]), known["trials"])


@dataclass(frozen=True, eq=False)
class BetaBinomialCounts(Distribution):
    a: np.ndarray
    b: np.ndarray
    trials: np.ndarray
    discrete = True
    most_mixed = 300

    def log_density(self, y: np.ndarray) -> np.ndarray:
        orderings = -special.betaln(y + 1, self.trials - y + 1) - np.log1p(self.trials)
        return orderings + special.betaln(y + self.a, self.trials - y + self.b) - special.betaln(self.a, self.b)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        (a, b), (more_a, more_b) = (self.a, self.b), (self.a + y, self.b + self.trials - y)
        slope = special.digamma(more_a) - special.digamma(a) - special.digamma(more_b) + special.digamma(b)
        return through_shapes(a, b, slope, trigamma(a) - trigamma(more_a) + trigamma(b) - trigamma(more_b))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        y = np.minimum(y, self.trials)
        parts = np.broadcast_arrays(y, self.trials, self.a, self.b, self.log_density(y))
        return _sum_up_to(*(np.array(each, float).ravel() for each in parts)).reshape(parts[0].shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        share, variance = BetaShares(self.a, self.b).moments()
        return self.trials * share, self.trials * variance * (self.trials + self.a + self.b)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(self.trials.astype(np.int64), rng.beta(self.a, self.b))


@compiled
def _sum_up_to(y: np.ndarray, trials: np.ndarray, a: np.ndarray, b: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """The distribution function, from the mass at y and the ratios of the masses on its side of the mean."""
    levels = np.empty(len(y))
    for i in range(len(y)):
        n, upper = trials[i], y[i] * (a[i] + b[i]) > trials[i] * a[i]
        # The upper tail is the lower one of the failures.
        k, first, second = (n - y[i], b[i], a[i]) if upper else (y[i], a[i], b[i])
        mass, beyond = math.exp(log_mass[i]), 0.0
        while k > 0 and (first < 1 or mass > 1e-17 * beyond):
            mass *= k * (n - k + second) / ((n - k + 1) * (k - 1 + first))
            beyond, k = beyond + mass, k - 1
        levels[i] = 1 - beyond if upper else beyond + math.exp(log_mass[i])
    return levels
