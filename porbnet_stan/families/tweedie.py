"""The Tweedie family."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.families.base import Parameter, Spread
from porbnet_stan.families.counts import Events
from porbnet_stan.families.distribution import Derivatives, Distribution
from porbnet_stan.families.links import Log
from porbnet_stan.families.ranges import check_not_negative
from porbnet_stan.numerics.wright import log_wright
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_between, or_default, rescale
from porbnet_stan.priors import LogNormal, Normal, Prior
from porbnet_stan.terms.formula import Formula

DISPERSION = Parameter("dispersion", "dispersion", LogNormal(median=1.0, sigma=2.0))  # for a y whose mean is 1
POWERS = 1.01, 1.99  # the range of one that is learned; at 1, whole numbers would have an infinite density
_REACH = 8.0  # in sds of the number of amounts, over which the distribution function is summed


@dataclass(frozen=True, kw_only=True)
class Tweedie(Events):
    """y is an amount that can be zero, with the mean μ = exposure · exp(f) and the variance dispersion · μ^power.

    It is the sum of a Poisson number of gamma amounts, such as a year's claims. Zeros are commoner where μ is low. To
    model them apart from the amounts, use `Hurdle`.

    Parameters
    ----------
    power : float or prior, optional
        Between 1 and 2. The default is ``priors.Normal(mean=1.5, sd=0.25)``. A prior is truncated at 1.01 and 1.99.
    dispersion : float, prior or formula, optional
        The larger, the more y scatters. The default is a `priors.LogNormal` around the square root of y's mean.
    exposure : str, optional
        The column that holds each row's exposure, such as a duration or an area. By default it is one.
    """

    power: Setting | None = None
    dispersion: Setting | Formula | str | None = None
    parameters = (DISPERSION,)
    flag = "tweedie"
    discrete, lumped, coupled, picture = False, True, True, None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("power", self.power, *(POWERS if isinstance(self.power, Prior) else (1, 2)))
        self._check_parameters()

    def check_response(self, y: Column, known: Arrays) -> None:
        check_not_negative(y, "Tweedie")
        self._check_exposed(y, known)

    def for_response(self, y: Column | None) -> Self:
        """The dispersion has the unit y^(2 − power), so its prior widens as y's mean moves away from 1."""
        log_mean = math.log(y.values.mean()) if y else 0.0
        usual = LogNormal(median=math.exp(log_mean / 2), sigma=math.hypot(DISPERSION.default.sigma, 0.3 * log_mean))
        dispersion = self._resolved(DISPERSION._replace(default=usual), usual)
        return replace(self, power=or_default(self.power, Normal(mean=1.5, sd=0.25)), dispersion=dispersion)

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        """A zero counts as half of a small amount, and a row with no exposure takes the pooled rate."""
        exposure, rows = known["exposure"], self.informative(known)
        rates = np.divide(y, exposure, out=np.full(len(y), pooled := y.sum() / exposure.sum()), where=rows)
        if not pooled:
            return Spread(np.zeros(len(y)), 0.0, 1.0)
        small = np.quantile(rates[y > 0], 0.25) / 2
        return Spread(np.log(np.maximum(rates, small)), math.log(pooled), float(np.mean(y[rows] == 0)) ** 0.5)

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        power = Hyperparameter("power", rescale(self.power, 1), least=POWERS[0], most=POWERS[1], in_stan=False)
        return [power, *super().hyperparameters(y_unit)]

    @property
    def remedies(self) -> Mapping[str, str]:
        return {}

    def distribution(self, f: np.ndarray, values: Values, known: Arrays) -> Distribution:
        return TweedieAmounts(self._log_mean(f, known), values["dispersion"], values["power"])


@dataclass(frozen=True, eq=False)
class TweedieAmounts(Distribution):
    log_mean: np.ndarray
    dispersion: np.ndarray
    power: np.ndarray
    lumped, most_mixed, support = True, 100, Log()

    @property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean number of amounts, and each one's shape and scale."""
        rate = np.exp((2 - self.power) * self.log_mean) / (self.dispersion * (2 - self.power))
        scale = self.dispersion * (self.power - 1) * np.exp((self.power - 1) * self.log_mean)
        return rate, (2 - self.power) / (self.power - 1), scale.clip(1e-300)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        (rate, shape, scale), log_y = self._parts, np.log(np.where(y > 0, y, np.nan))
        # The mean cancels in the series' argument, which is rate · (y / scale)^shape.
        units = np.log(self.dispersion * (2 - self.power)) + shape * np.log(self.dispersion * (self.power - 1))
        return np.where(y > 0, log_wright(shape, shape * log_y - units) - log_y, 0) - rate - y / scale

    def derivatives(self, y: np.ndarray) -> Derivatives:
        rate, _, scale = self._parts
        of_y, of_rate = (self.power - 1) * y / scale, (2 - self.power) * rate
        return Derivatives.of(of_y - of_rate, (self.power - 1) * of_y + (2 - self.power) * of_rate)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        """Sum over the number of amounts. Where the terms form a wide bell, every few of them give the sum."""
        rate, shape, scale = self._parts
        parts = np.broadcast_arrays(rate.clip(1e-300, 1e12), shape, y / scale)
        rate, shape, size = (each.ravel() for each in parts)
        width = np.sqrt(rate / (1 + shape))
        step, last = np.where(width > 12, width // 2, 1), rate + _REACH * (np.sqrt(rate) + 2)
        count, levels = np.floor(rate - _REACH * np.sqrt(rate)).clip(1), np.exp(-rate)
        active, log_rate = np.flatnonzero(size > 0), np.log(rate)
        while len(active):
            own = count[active]
            below = special.gammainc(own * shape[active], size[active])
            mass = np.exp(own * log_rate[active] - rate[active] - special.gammaln(own + 1))
            levels[active] += step[active] * mass * below
            count[active] += step[active]
            active = active[(own < last[active]) & (np.where(own > rate[active], mass, 1) * below > 1e-17)]
        return levels.clip(max=1).reshape(parts[0].shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(self.log_mean), self.dispersion * np.exp(self.power * self.log_mean)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        rate, shape, scale = self._parts
        return rng.gamma(shape * rng.poisson(np.minimum(rate, 1e18)), scale)
