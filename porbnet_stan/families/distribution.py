"""The distribution of an observation given f."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from porbnet_stan.families.links import Link


class Derivatives(NamedTuple):
    """How each row's log likelihood changes with f."""

    slope: np.ndarray
    curvature: np.ndarray  # the negative of the second derivative
    information: np.ndarray  # the curvature if that is never negative, and else a stand-in that is not

    @classmethod
    def of(cls, slope: np.ndarray, curvature: np.ndarray) -> "Derivatives":
        """The derivatives of a log likelihood that is concave in f, or nearly everywhere so."""
        return cls(slope, curvature, np.maximum(curvature, 0))


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """Its fields are its parameters: arrays that broadcast together, usually to the shape (draws, points)."""

    discrete: ClassVar[bool] = False
    most_mixed: ClassVar[int] = 1000  # draws whose distribution functions an interval averages; they are costly
    support: ClassVar[Link] = Link()  # whose inverse maps the whole line onto a continuous y's range

    def __getitem__(self, index: Any) -> Self:
        parameters = np.broadcast_arrays(*(getattr(self, each.name) for each in fields(self)))
        return type(self)(*(each[index] for each in parameters))

    @abstractmethod
    def log_density(self, y: np.ndarray) -> np.ndarray:
        """The log of y's density, or of its probability if it is discrete."""

    @abstractmethod
    def derivatives(self, y: np.ndarray) -> Derivatives:
        """The derivatives of `log_density` in f."""

    @abstractmethod
    def cdf(self, y: np.ndarray) -> np.ndarray:
        """The probability of y or less."""

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        """The log probability of a value above y where `side` is 1, or below it where it is −1."""
        raise NotImplementedError

    def tail_derivatives(self, y: np.ndarray, side: np.ndarray) -> Derivatives:
        """The derivatives of `log_tail` in f, where f shifts y along the scale of its `support`."""
        stretch, _ = self.support.slopes(self.support.forward(y))
        hazard = np.exp(self.log_density(y) - self.log_tail(y, side)) * stretch
        return Derivatives.of(side * hazard, hazard * (hazard - side * self.derivatives(y).slope))

    def quantile(self, probability: Any) -> np.ndarray:
        """The inverse of `cdf`, which only a continuous distribution needs."""
        raise NotImplementedError

    @abstractmethod
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """One observation for each entry of the parameters."""
