"""The distribution of an observation given f. Parameters are arrays that broadcast, usually to (draws, points)."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    discrete: ClassVar[bool] = False
    most_mixed: ClassVar[int] = 1000  # draws whose distribution functions an interval averages; they are costly

    def __getitem__(self, index: Any) -> Self:
        parameters = np.broadcast_arrays(*(getattr(self, each.name) for each in fields(self)))
        return type(self)(*(each[index] for each in parameters))

    @abstractmethod
    def log_density(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def cdf(self, y: np.ndarray) -> np.ndarray: ...

    def quantile(self, probability: float) -> np.ndarray:
        """Of a continuous distribution."""
        raise NotImplementedError

    @abstractmethod
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class NormalNoise(Distribution):
    f: np.ndarray
    sd: np.ndarray
    most_mixed = 1_000_000

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return -0.5 * ((y - self.f) / self.sd) ** 2 - np.log(self.sd * math.sqrt(2 * math.pi))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.ndtr((y - self.f) / self.sd)

    def quantile(self, probability: float) -> np.ndarray:
        return self.f + self.sd * special.ndtri(probability)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.f, self.sd**2

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.f, self.sd)


@dataclass(frozen=True, eq=False)
class StudentNoise(Distribution):
    f: np.ndarray
    scale: np.ndarray
    df: np.ndarray

    def log_density(self, y: np.ndarray) -> np.ndarray:
        tail = -0.5 * (self.df + 1) * np.log1p(((y - self.f) / self.scale) ** 2 / self.df)
        return tail - np.log(self.scale * np.sqrt(self.df)) - special.betaln(self.df / 2, 0.5)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return special.stdtr(self.df, (y - self.f) / self.scale)

    def quantile(self, probability: float) -> np.ndarray:
        return self.f + self.scale * special.stdtrit(self.df[:, :1], probability)  # df is the same at every point

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """With df ≤ 2 the variance is infinite. With df ≤ 1 there is no mean, and the center stands in."""
        with np.errstate(divide="ignore"):
            return self.f, self.scale**2 * self.df / np.maximum(self.df - 2, 0)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.f + self.scale * rng.standard_t(self.df, self.f.shape)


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


@dataclass(frozen=True, eq=False)
class NegativeBinomialCounts(Distribution):
    log_mean: np.ndarray
    dispersion: np.ndarray
    discrete = True

    @property
    def log_odds(self) -> np.ndarray:
        """Of an event, when y counts the events before `dispersion` failures."""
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
