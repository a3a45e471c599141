"""The covariance kernels of g, for unit variance."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from porbnet_stan.numerics.compiled import compiled

_MATERN, _SQUARED_EXPONENTIAL = 1, 2


@compiled
def root_spectrum(kernel: int, squared_frequencies: np.ndarray, lengthscale: float, inputs: int) -> np.ndarray:
    """Find the root of the spectral density of the kernel with a code, less a factor that no lengthscale changes."""
    roots, scale = np.empty(len(squared_frequencies)), lengthscale ** (inputs / 2)
    for n, square in enumerate(squared_frequencies):
        if kernel == _MATERN:
            base = 3 + lengthscale**2 * square
            roots[n] = scale / (base if inputs == 1 else base ** ((3 + inputs) / 4))
        else:
            roots[n] = scale * np.exp(-0.25 * lengthscale**2 * square)
    return roots


class Kernel(ABC):
    """A stationary correlation function and its spectrum.

    In D dimensions, the correlation at r is the integral of ``normaliser * root_spectrum² * Π cos(ω_d r_d) / π^D``
    over the frequencies ω > 0.
    """

    name: ClassVar[str]  # as a user gives it
    code: ClassVar[int]  # the `kernel` in the Stan programs
    cutoff: ClassVar[float]  # along one input, frequencies above cutoff / lengthscale hold under 1% of the variance

    @abstractmethod
    def correlation(self, distance: np.ndarray) -> np.ndarray:
        """Find the correlation at distances that are measured in lengthscales."""

    @abstractmethod
    def normaliser(self, inputs: int) -> float:
        """Find the constant that turns the square of `root_spectrum` into the spectral density."""


class Matern32(Kernel):
    name = "matern32"
    code = _MATERN
    cutoff = 6.0

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        stretched = math.sqrt(3) * np.abs(distance)
        return (1 + stretched) * np.exp(-stretched)

    def normaliser(self, inputs: int) -> float:
        return (4 * math.pi) ** (inputs / 2) * 3**1.5 * math.gamma((3 + inputs) / 2) / math.gamma(1.5)


class SquaredExponential(Kernel):
    name = "squared_exponential"
    code = _SQUARED_EXPONENTIAL
    cutoff = 4.0

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * distance**2)

    def normaliser(self, inputs: int) -> float:
        return (2 * math.pi) ** (inputs / 2)


KERNELS: dict[str, Kernel] = {each.name: each for each in (Matern32(), SquaredExponential())}
