"""What the families of counts have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from porbnet_stan.data.checks import check_count, check_name
from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Family, Spread
from porbnet_stan.families.links import Log, Logit

MOST_COUNT = 1e12
_LOG_OF_ZERO = (
    -1e100
)  # its exponential is exactly zero, as is its product with a count of zero, which that of −∞ is not


class Counts(Family):
    """y is a count out of some trials or over some exposure, whose option `per` names."""

    discrete = True
    picture: str | None = "rootogram"
    per: str

    @abstractmethod
    def _empirical(self, y: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row's own estimate of f, and its precision, from its count and its trials or exposure."""

    def informative(self, known: Arrays) -> np.ndarray:
        return known[self.per] > 0

    def check_informative(self, known: Arrays) -> None:
        if not self.informative(known).any():
            raise ValueError(f"The column {self.known[self.per]!r} is zero in every row, so no row says anything of f.")

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """A row with no trials or no exposure has no estimate of its own, and takes the pooled one."""
        sizes, rows = known[self.per], self.informative(known)
        values = np.full(len(y), pooled := float(self._empirical(y.sum(), sizes.sum())[0]))
        values[rows], precision = self._empirical(y[rows], sizes[rows])
        return Spread(values, pooled, min(1.0, float(np.mean(1 / precision)) ** 0.5))

    def working_residuals(self, y: np.ndarray, f: np.ndarray, known: Arrays) -> np.ndarray:
        rates = np.divide(y, known[self.per], out=self.link.inverse(f), where=self.informative(known))
        return super().working_residuals(rates, f, known)

    @property
    def remedies(self) -> Mapping[str, str]:
        return {} if self.binary else {"zeros": f"family=ZeroInflated({self.written})"}


class Successes(Counts):
    """y counts the successes in some trials, and f is their log odds."""

    trials: str | int
    link = Logit()
    per = "trials"
    wrappers = ("ZeroInflated",)

    def _check_trials(self) -> None:
        if not isinstance(self.trials, str):
            try:
                check_count("trials", self.trials)
            except TypeError:
                raise TypeError(f"trials must be a column's name or a whole number, not {self.trials!r}.") from None

    @property
    def known(self) -> Mapping[str, str | float]:
        return {"trials": self.trials if isinstance(self.trials, str) else float(self.trials)}

    def _check_known(self, option: str, column: Column) -> None:
        check_counts(column, "Trials are counts.")

    def check_response(self, y: Column, known: Arrays) -> None:
        advice = "y is 0 or 1 unless the family is given trials=, and then the number of successes, not their share."
        check_counts(y, f"{advice} For shares with no trials, use Beta().")
        y.refuse(y.values > known["trials"], "too large", f"Successes cannot outnumber the trials. {advice}")

    def _empirical(self, y: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        successes, failures = y + 0.5, size - y + 0.5
        return np.log(successes / failures), successes * failures / (size + 1)


@dataclass(frozen=True, kw_only=True)
class Events(Counts):
    """y counts the events over some exposure, and f is the logarithm of their rate."""

    exposure: str | None = None
    link = Log()
    per = "exposure"

    def __post_init__(self) -> None:
        if self.exposure is not None:
            check_name("exposure", self.exposure)

    @property
    def known(self) -> Mapping[str, str | float]:
        return {"exposure": 1.0 if self.exposure is None else self.exposure}

    def _check_known(self, option: str, column: Column) -> None:
        column.refuse(column.values < 0, "negative", "Give the exposure itself, not its logarithm.")

    def check_response(self, y: Column, known: Arrays) -> None:
        check_counts(y, f"{type(self).__name__} takes counts. For a rate, pass the count with exposure=.")
        self._check_exposed(y, known)

    def _check_exposed(self, y: Column, known: Arrays) -> None:
        advice = f"The column {self.exposure!r} is zero there, and events need some exposure."
        y.refuse((y.values > 0) & (known["exposure"] == 0), "impossible", advice)

    def _log_mean(self, f: np.ndarray, known: Arrays) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return f + np.maximum(np.log(known["exposure"]), _LOG_OF_ZERO)

    def _empirical(self, y: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.log((y + 0.5) / size), y + 0.5


def check_counts(column: Column, advice: str) -> None:
    """Refuse values that are not counts, with the given advice."""
    column.refuse(column.values < 0, "negative", advice)
    column.refuse(column.values % 1 != 0, "fractional", advice)
    column.refuse(column.values > MOST_COUNT, "too large", f"Above {MOST_COUNT:g}, fit its logarithm with Gaussian().")
