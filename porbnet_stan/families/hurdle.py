"""The family in which zeros and positive values have a model each."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Family
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Log
from porbnet_stan.families.ranges import check_not_negative
from porbnet_stan.families.zeros import WithZeros, Wrapper
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.terms.formula import Formula

_STAND_IN = 0.5  # for a zero, where a continuous family must be given a value in its range
_ALL_ONES = 1e-9  # a probability of any event under which a positive count is taken to be 1


@dataclass(frozen=True)
class Hurdle(Wrapper):
    """y is a zero with some probability, and otherwise a positive value from another family.

    f is that family's. The scale of the response is the mean of y with its zeros. Where that is not in proportion to
    an exposure, it is the mean for each unit in a row that has the training rows' average exposure.

    Parameters
    ----------
    family : Gamma, LogNormal, Weibull, Beta, Poisson or NegativeBinomial
        With its own options, such as ``exposure``, ``censored`` or a formula for its ``shape``. Counts are drawn given
        that they are not zero.
    probability : float, prior or formula, optional
        That of a zero. Otherwise as for `ZeroInflated`.
    """

    family: Family
    _: KW_ONLY
    probability: Setting | Formula | str | None = None
    inner_option = "family"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family.options.get("varying"):
            raise ValueError('Within Hurdle, write a noise that varies as a formula, such as LogNormal(sd="~ s(x)").')

    def check_response(self, y: Column, known: Arrays) -> None:
        check_not_negative(y, "Hurdle")
        advice = 'A zero is exact. Mark such rows "none", or put the limit of detection in place of the zero.'
        y.refuse((y.values == 0) & (known.get("censored", 0) != 0), "censored zero", advice)
        self.family.check_response(y if self.discrete else replace(y, values=_positive(y.values)), known)

    def _with_zeros(self, probability: np.ndarray, inner: Distribution) -> Distribution:
        return WithZeros(probability, PositiveCounts(inner)) if self.discrete else AmountsWithZeros(probability, inner)


@dataclass(frozen=True, eq=False)
class PositiveCounts(Distribution):
    """Counts given that they are not zero."""

    counts: Distribution
    discrete = True

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.counts[index])

    @property
    def extent(self) -> tuple[int, ...]:
        return self.counts.extent

    @property
    def _mass(self) -> np.ndarray:
        """The probability that a count is not zero."""
        return np.maximum(-np.expm1(self.counts.log_zero()), 1e-300)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return np.where(y > 0, self.counts.log_density(y) - np.log(self._mass), -np.inf)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        own, zero, mass = self.counts.derivatives(y), self.counts.derivatives(0 * y), self._mass
        odds = np.exp(self.counts.log_zero()) / mass
        pull = odds * zero.slope
        return Derivatives.of(own.slope + pull, own.curvature + odds * zero.curvature - pull * zero.slope / mass)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        above = (1 - self.counts.cdf(y)) / (mass := self._mass)
        return np.where((mass > _ALL_ONES) & (y > 0), 1 - above.clip(max=1), y > 0)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        (mean, variance), mass = self.counts.moments(), self._mass
        own = mean / mass
        return own, (variance / mass - own**2 * np.exp(self.counts.log_zero())).clip(0)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.counts.sample_positive(rng)


@dataclass(frozen=True, eq=False)
class AmountsWithZeros(WithZeros):
    """A zero with some probability, and otherwise a draw of a continuous distribution above zero."""

    discrete, lumped, support = False, True, Log()

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._mix(np.where(y > 0, self.other.log_density(_positive(y)), -np.inf), y == 0)

    def derivatives(self, y: np.ndarray) -> Derivatives:
        return Derivatives(*(np.where(y > 0, each, 0) for each in self.other.derivatives(_positive(y))))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.where(y > 0, super().cdf(_positive(y)), self.probability)

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        """A value below a bound may be a zero."""
        return self._mix(self.other.log_tail(y, side), side < 0)

    def tail_derivatives(self, y: np.ndarray, side: np.ndarray) -> Derivatives:
        return self._mix_derivatives(self.other.log_tail(y, side), self.other.tail_derivatives(y, side), side < 0)

    def quantile(self, probability: Any) -> np.ndarray:
        rest = (probability - self.probability) / (1 - self.probability)
        return np.where(rest > 0, self.other.quantile(rest.clip(1e-300)), 0)


def _positive(y: np.ndarray) -> np.ndarray:
    return np.where(y > 0, y, _STAND_IN)
