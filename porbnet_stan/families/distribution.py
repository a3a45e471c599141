"""The distribution of an observation given f."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from porbnet_stan.families.links import Link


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
    def cdf(self, y: np.ndarray) -> np.ndarray:
        """The probability of y or less."""

    def log_tail(self, y: np.ndarray, side: np.ndarray) -> np.ndarray:
        """The log probability of a value above y where `side` is 1, or below it where it is −1."""
        raise NotImplementedError

    def quantile(self, probability: Any) -> np.ndarray:
        """The inverse of `cdf`, which only a continuous distribution needs."""
        raise NotImplementedError

    @abstractmethod
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """One observation for each entry of the parameters."""
