"""A finite basis for g: cosines and sines at the nodes of a quadrature rule for its spectrum.

The frequencies do not depend on g's lengthscale, which only reweights them. They lie close together near
zero, where a long lengthscale puts all of its variance, and spread out to the widest spacing at which the
basis does not repeat within the region. That takes half as many functions as an even spacing.
"""

import math
from dataclasses import dataclass

import numpy as np

from porbnet_stan.sampling.kernels import Kernel
from porbnet_stan.sampling.table import Region

FEWEST_FREQUENCIES, MOST_FREQUENCIES = 16, 256
_PERIOD = 1.2  # of the high frequencies, in regions
_STEPS_PER_GROWTH = 3.0  # frequencies over which the spacing can grow by a factor e
_NODES_PER_WAVE = 4
_FEWEST_NODES = 97


@dataclass(frozen=True, eq=False)
class Basis:
    """g − mean at the nodes is ``functions @ (sds(sd, lengthscale) * z)``, for standard normal z."""

    kernel: Kernel
    nodes: np.ndarray
    squared_frequencies: np.ndarray  # one for each function
    functions: np.ndarray  # (nodes, functions): the cosines, then the sines

    @classmethod
    def covering(cls, kernel: Kernel, region: Region, shortest: float, longest: float) -> "Basis":
        """The basis whose covariance is within 1% of the variance for lengthscales in the given range."""
        volume = region[1] - region[0]
        wide = 2 * math.pi / (_PERIOD * volume)
        close = min(wide, 2 * math.pi / (volume + 5 * longest))
        # The spacing starts at `close`, grows geometrically, and levels off at `wide`.
        steps = (np.arange(MOST_FREQUENCIES) + 0.5) / _STEPS_PER_GROWTH
        growth = close / wide * np.sinh(steps)
        frequencies = wide * _STEPS_PER_GROWTH * np.arcsinh(growth)
        spacings = close * np.cosh(steps) / np.hypot(1, growth)

        count = max(FEWEST_FREQUENCIES, int(np.searchsorted(frequencies, kernel.cutoff / shortest)) + 1)
        frequencies, weights = frequencies[:count], np.sqrt(spacings[:count] / math.pi)
        waves = volume * frequencies[-1] / (2 * math.pi)
        nodes = np.linspace(*region, max(_FEWEST_NODES, math.ceil(_NODES_PER_WAVE * waves) + 1))
        phases = np.outer(nodes - nodes.mean(), frequencies)
        functions = np.hstack([weights * np.cos(phases), weights * np.sin(phases)])
        return cls(kernel, nodes, np.tile(frequencies**2, 2), functions)

    @property
    def size(self) -> int:
        return len(self.squared_frequencies)

    def sds(self, sd: float, lengthscale: float) -> np.ndarray:
        """The prior sd of each function's coefficient."""
        return sd * self.kernel.root_spectrum(self.squared_frequencies, lengthscale)

    def variance_kept(self, lengthscale: float) -> float:
        """The share of g's variance that the basis holds."""
        return float(np.sum((self.functions[0] * self.sds(1.0, lengthscale)) ** 2))
