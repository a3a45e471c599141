"""Priors for the quantities that a model learns. Their parameters are in the user's units.

For a lengthscale in time, `LogNormal`, `Normal` and `HalfNormal` take Timedeltas.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from porbnet_stan.data.checks import check_number, check_quantity
from porbnet_stan.data.dates import DURATIONS
from porbnet_stan.records import Specification

__all__ = ["Gamma", "HalfNormal", "LogNormal", "Normal", "Prior"]


class Prior(Specification, ABC):
    """The type of every prior. Only the four in this module are supported."""

    code: ClassVar[int]  # the `kind` in stan_models/hyperparameters.stanfunctions
    lengths: ClassVar[tuple[str, ...]] = ()  # the parameters that are in the quantity's own unit

    @classmethod
    def _kind(cls) -> str:
        """The prior's name in a record. It includes the module, since a family may have the same name."""
        return f"priors.{cls.__name__}"

    @property
    def in_time(self) -> bool:
        return any(isinstance(self.options[name], DURATIONS) for name in self.lengths)

    def _check_lengths(self) -> None:
        for name in self.lengths:
            what, value = f"{type(self).__name__}'s {name}", self.options[name]
            if not self.in_time:
                check_number(what, value, positive=name != "mean")
            elif isinstance(value, DURATIONS):
                object.__setattr__(self, name, check_quantity(what, value))
            else:
                raise TypeError(f"{what} must be a Timedelta like the other parameter, not {value!r}.")

    @abstractmethod
    def parameters(self) -> tuple[float, float]:
        """The `a` and `b` that Stan reads."""

    @abstractmethod
    def times(self, factor: float) -> "Prior":
        """The prior of the quantity times a positive factor."""

    @abstractmethod
    def mass_above(self, value: float) -> float:
        """The probability of a greater value. SciPy's frozen distributions take a millisecond each to make."""

    @abstractmethod
    def upper_quantile(self, mass: np.ndarray) -> np.ndarray:
        """The inverse of `mass_above`."""

    @abstractmethod
    def log_density(self, value: float) -> float:
        """The log density at a value, up to a constant. SciPy's is too slow to call within a sweep."""


@dataclass(frozen=True, kw_only=True)
class Gamma(Prior):
    """Gamma prior, with density proportional to v^(shape − 1) exp(−rate v) and mean shape / rate."""

    shape: float
    rate: float
    code = 1

    def __post_init__(self) -> None:
        check_number("Gamma's shape", self.shape)
        check_number("Gamma's rate", self.rate)

    def parameters(self) -> tuple[float, float]:
        return self.shape, self.rate

    def times(self, factor: float) -> "Gamma":
        return Gamma(shape=self.shape, rate=self.rate / factor)

    def mass_above(self, value: float) -> float:
        return special.gammaincc(self.shape, self.rate * max(value, 0))

    def upper_quantile(self, mass: np.ndarray) -> np.ndarray:
        return special.gammainccinv(self.shape, mass) / self.rate

    def log_density(self, value: float) -> float:
        return (self.shape - 1) * math.log(value) - self.rate * value


@dataclass(frozen=True, kw_only=True)
class LogNormal(Prior):
    """Log-normal prior: log v has mean log(median) and standard deviation sigma."""

    median: float
    sigma: float
    code = 2
    lengths = ("median",)

    def __post_init__(self) -> None:
        self._check_lengths()
        check_number("LogNormal's sigma", self.sigma)

    def parameters(self) -> tuple[float, float]:
        return self.median, self.sigma

    def times(self, factor: float) -> "LogNormal":
        return LogNormal(median=self.median * factor, sigma=self.sigma)

    def mass_above(self, value: float) -> float:
        return special.ndtr(math.log(self.median / value) / self.sigma) if value > 0 else 1.0

    def upper_quantile(self, mass: np.ndarray) -> np.ndarray:
        return self.median * np.exp(-self.sigma * special.ndtri(mass))

    def log_density(self, value: float) -> float:
        return -0.5 * (math.log(value / self.median) / self.sigma) ** 2 - math.log(value)


@dataclass(frozen=True, kw_only=True)
class Normal(Prior):
    """Normal prior. On a quantity that must be positive, it is truncated at zero."""

    mean: float
    sd: float
    code = 3
    lengths = ("mean", "sd")

    def __post_init__(self) -> None:
        self._check_lengths()

    def parameters(self) -> tuple[float, float]:
        return self.mean, self.sd

    def times(self, factor: float) -> "Normal":
        return Normal(mean=self.mean * factor, sd=self.sd * factor)

    def mass_above(self, value: float) -> float:
        return special.ndtr((self.mean - value) / self.sd)

    def upper_quantile(self, mass: np.ndarray) -> np.ndarray:
        return self.mean - self.sd * special.ndtri(mass)

    def log_density(self, value: float) -> float:
        return -0.5 * ((value - self.mean) / self.sd) ** 2


@dataclass(frozen=True, kw_only=True)
class HalfNormal(Prior):
    """The prior of the absolute value of a Normal(0, sd²) variable."""

    sd: float
    code = 3
    lengths = ("sd",)

    def __post_init__(self) -> None:
        self._check_lengths()

    def parameters(self) -> tuple[float, float]:
        return 0.0, self.sd

    def times(self, factor: float) -> "HalfNormal":
        return HalfNormal(sd=self.sd * factor)

    def mass_above(self, value: float) -> float:
        return 2 * special.ndtr(-max(value, 0) / self.sd)

    def upper_quantile(self, mass: np.ndarray) -> np.ndarray:
        return -self.sd * special.ndtri(mass / 2)

    def log_density(self, value: float) -> float:
        return -0.5 * (value / self.sd) ** 2


def __dir__() -> list[str]:
    return __all__
