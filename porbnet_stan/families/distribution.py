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
    lumped: ClassVar[bool] = False  # whether it is continuous but for a lump of probability at zero
    most_mixed: ClassVar[int] = 1000  # draws whose distribution functions an interval averages; they are costly
    support: ClassVar[Link] = Link()  # whose inverse maps the whole line onto a continuous y's range

    def __getitem__(self, index: Any) -> Self:
        parameters = np.broadcast_arrays(*(getattr(self, each.name) for each in fields(self)))
        return type(self)(*(each[index] for each in parameters))

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape to which the parameters broadcast."""
        return np.broadcast_shapes(*(np.shape(getattr(self, each.name)) for each in fields(self)))

    @property
    def least(self) -> float:
        """The least value of a discrete y."""
        return 0.0

    @abstractmethod
    def log_density(self, y: np.ndarray) -> np.ndarray:
        """The log of y's density, or of its probability if it is discrete."""

    @abstractmethod
    def derivatives(self, y: np.ndarray) -> Derivatives:
        """The derivatives of `log_density` in f."""

    @abstractmethod
    def cdf(self, y: np.ndarray) -> np.ndarray:
        """The probability of y or less."""

    def levels(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of less than y, and of y or less."""
        level = self.cdf(y)
        if self.discrete:
            return np.where(y > self.least, self.cdf(np.maximum(y - 1, self.least)), 0), level
        return np.where(y > 0, level, 0) if self.lumped else level, level

    def log_zero(self) -> np.ndarray:
        """The log probability of a count of zero, which must stay accurate as that nears one for a hurdle."""
        raise NotImplementedError

    def sample_positive(self, rng: np.random.Generator) -> np.ndarray:
        """A count that is drawn given that it is not zero, which only a hurdle needs."""
        raise NotImplementedError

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
