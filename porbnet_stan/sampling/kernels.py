"""The covariance kernels of g, for unit variance."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np


class Kernel(ABC):
    """A stationary correlation function and its spectrum."""

    code: ClassVar[int]  # the `kernel` in the Stan programs
    cutoff: ClassVar[float]  # frequencies above cutoff / lengthscale hold under 1% of the variance

    @abstractmethod
    def correlation(self, distance: np.ndarray) -> np.ndarray:
        """At distances measured in lengthscales."""

    @abstractmethod
    def root_spectrum(self, squared_frequencies: np.ndarray, lengthscale: float) -> np.ndarray:
        """√S(ω), where the correlation at r is the integral of S(ω) cos(ωr) / π over ω > 0."""


class Matern32(Kernel):
    code = 1
    cutoff = 6.0

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        stretched = math.sqrt(3) * np.abs(distance)
        return (1 + stretched) * np.exp(-stretched)

    def root_spectrum(self, squared_frequencies: np.ndarray, lengthscale: float) -> np.ndarray:
        return math.sqrt(4 * 3**1.5 / lengthscale**3) / (3 / lengthscale**2 + squared_frequencies)


class SquaredExponential(Kernel):
    code = 2
    cutoff = 4.0

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * distance**2)

    def root_spectrum(self, squared_frequencies: np.ndarray, lengthscale: float) -> np.ndarray:
        peak = math.sqrt(math.sqrt(2 * math.pi) * lengthscale)
        return peak * np.exp(-0.25 * lengthscale**2 * squared_frequencies)


KERNELS: dict[str, Kernel] = {"matern32": Matern32(), "squared_exponential": SquaredExponential()}
