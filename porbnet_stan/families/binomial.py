"""The binomial family."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from porbnet_stan.data.checks import check_count
from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.counts import Counts, check_counts
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.links import Logit
from porbnet_stan.parameters.hyperparameters import Values


@dataclass(frozen=True, kw_only=True)
class Binomial(Counts):
    """y counts the successes in some trials, and f is their log odds.

    Parameters
    ----------
    trials : str or int
        The column that holds each row's number of trials, or one number for all rows. By default y is binary: 0 and
        1, booleans, or two categories. Of those the success is the one that means yes, or else the second in order,
        and the printed fit names it.
    """

    trials: str | int = 1
    _flag = "binomial"
    _link = Logit()
    _per = "trials"

    def __post_init__(self) -> None:
        if not isinstance(self.trials, str):
            try:
                check_count("trials", self.trials)
            except TypeError:
                raise TypeError(f"trials must be a column's name or a whole number, not {self.trials!r}.") from None

    @property
    def _known(self) -> Mapping[str, Any]:
        return {"trials": self.trials if isinstance(self.trials, str) else float(self.trials)}

    @property
    def _binary(self) -> bool:
        return self.trials == 1

    def _check_known(self, option: str, column: Column) -> None:
        check_counts(column, "Trials are counts.")
        column.refuse(column.values == 0, "zero", "Drop the rows that have no trials.")

    def _check_response(self, y: Column, known: Arrays) -> None:
        advice = "Binomial takes 0 or 1 unless given trials=, and then the number of successes, not their share."
        check_counts(y, advice)
        y.refuse(y.values > known["trials"], "too large", f"Successes cannot outnumber the trials. {advice}")

    def _empirical(self, y: Any, size: Any) -> tuple[Any, Any]:
        successes, failures = y + 0.5, size - y + 0.5
        return np.log(successes / failures), successes * failures / (size + 1)

    def _distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return BinomialCounts(f, known["trials"])


@dataclass(frozen=True, eq=False)
class BinomialCounts(Distribution):
    log_odds: np.ndarray
    trials: np.ndarray
    discrete = True

    def log_density(self, y: np.ndarray) -> np.ndarray:
        orderings = -special.betaln(y + 1, self.trials - y + 1) - np.log1p(self.trials)
        return orderings + y * self.log_odds + self.trials * special.log_expit(-self.log_odds)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        below = special.betainc(np.maximum(self.trials - y, 1), y + 1, special.expit(-self.log_odds))
        return np.where(y < self.trials, below, 1.0)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.trials * special.expit(self.log_odds)
        return mean, mean * special.expit(-self.log_odds)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(self.trials.astype(np.int64), special.expit(self.log_odds))
