"""A finite basis for g: cosines and sines at the nodes of a quadrature rule for its spectrum.

The frequencies do not depend on g's lengthscale, which only reweights them. They lie close together near
zero, where a long lengthscale puts all of its variance, and spread out to the widest spacing at which the
basis does not repeat within the region. That takes half as many functions as an even spacing. With several
inputs, the functions are the products of one for each input that hold the most variance.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.grid import Grid, make_grid
from porbnet_stan.numerics.kernels import Kernel, root_spectrum

_FREQUENCIES = {1: (16, 256), 2: (4, 32), 3: (3, 12)}  # the fewest and the most along each input
_PERIOD = 1.2  # the high frequencies repeat after this many lengths of the region
_STEPS_PER_GROWTH = 3.0  # frequencies over which the spacing can grow by a factor e
_NODES_PER_WAVE = 4


@dataclass(frozen=True, eq=False)
class Basis:
    """A basis in which g − mean at the nodes is ``functions @ (sds(sd, lengthscale) * z)``, for standard normal z."""

    kernel: Kernel
    grid: Grid
    squared_frequencies: np.ndarray  # one for each function
    functions: np.ndarray  # (nodes, functions)

    @classmethod
    def covering(
        cls, kernel: Kernel, region: np.ndarray, shortest: float, longest: float, stretch: np.ndarray | float = 1.0
    ) -> "Basis":
        """Make a basis for lengthscales in the given range, which `stretch` multiplies along each input.

        With one input, its covariance is within 1% of the variance.
        """
        inputs, sides = len(region), np.ptp(region, axis=1) / stretch
        axes = [_axis(side, kernel.cutoff / shortest, longest, inputs) for side in sides]
        squares = reduce(np.add.outer, [frequencies**2 for frequencies, _ in axes]).ravel()
        weights = reduce(np.kron, [weights for _, weights in axes]) * math.sqrt(kernel.normaliser(inputs))
        # Rounding keeps the choice among equals the same on every machine.
        ranks = np.round(np.log(weights * root_spectrum(kernel.code, squares, float(shortest), inputs) + 1e-300), 6)
        kept = np.sort(np.argsort(-ranks, kind="stable")[: DIMENSIONS[inputs].most_functions])

        functions, shape = weights[None, kept], []
        choices = np.unravel_index(kept, [len(frequencies) for frequencies, _ in axes])
        for side, (frequencies, _), chosen in zip(sides, axes, choices, strict=True):
            waves = side * frequencies[chosen].max() / (2 * math.pi)
            shape.append(max(DIMENSIONS[inputs].fewest_nodes, math.ceil(_NODES_PER_WAVE * waves) + 1))
            phases = np.outer(np.linspace(-side / 2, side / 2, shape[-1]), frequencies[chosen])
            along = np.where(chosen < len(frequencies) // 2, np.cos(phases), np.sin(phases))
            functions = (functions[:, None] * along).reshape(-1, len(kept))
        return cls(kernel, make_grid(region, shape), squares[kept], functions)

    @classmethod
    def on_circle(cls, kernel: Kernel, shortest: float) -> "Basis":
        """Make the Fourier basis of a g with a period of one, whose covariance is the sum of the kernel's copies."""
        fewest, most = _FREQUENCIES[1]
        waves = int(np.clip(math.ceil(kernel.cutoff / shortest / (2 * math.pi)), fewest, most - 1))
        frequencies = 2 * math.pi * np.arange(1, waves + 1)
        nodes = np.linspace(0, 1, max(DIMENSIONS[1].fewest_nodes, _NODES_PER_WAVE * waves + 1))
        phases = np.outer(nodes, frequencies)
        functions = np.column_stack([np.ones(len(nodes)), math.sqrt(2) * np.cos(phases), math.sqrt(2) * np.sin(phases)])
        grid, squares = make_grid(np.array([[0.0, 1.0]]), [len(nodes)]), np.r_[0, frequencies, frequencies] ** 2
        return cls(kernel, grid, squares, functions * math.sqrt(kernel.normaliser(1)))

    @property
    def size(self) -> int:
        return len(self.squared_frequencies)

    def sds(self, sd: float, lengthscale: float) -> np.ndarray:
        """Find the prior sd of each function's coefficient."""
        return sd * root_spectrum(self.kernel.code, self.squared_frequencies, float(lengthscale), len(self.grid.shape))

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Find each function's factor at the nodes of the first input, and its factor at those of the others."""
        table, each = self.functions.reshape(self.grid.shape[0], -1, self.size), np.arange(self.size)
        first, rest = np.divmod(np.abs(self.functions).argmax(axis=0), table.shape[1])
        return table[:, rest, each], table[first, :, each].T / table[first, rest, each]

    def variance_kept(self, lengthscale: float) -> float:
        """Find the share of g's variance that the basis holds, on average over the nodes."""
        return float(np.mean(self.functions**2 @ self.sds(1.0, lengthscale) ** 2))


def _axis(side: float, highest: float, longest: float, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the frequencies along one input and the roots of their weights, for cosines and again for sines."""
    fewest, most = _FREQUENCIES[inputs]
    wide = 2 * math.pi / (_PERIOD * side)
    close = min(wide, 2 * math.pi / (side + (5 if inputs == 1 else 3) * longest))
    # The spacing starts at `close`, grows geometrically, and levels off at `wide`.
    steps = (np.arange(most) + 0.5) / _STEPS_PER_GROWTH
    growth = close / wide * np.sinh(steps)
    frequencies = wide * _STEPS_PER_GROWTH * np.arcsinh(growth)
    spacings = close * np.cosh(steps) / np.hypot(1, growth)
    count = max(fewest, int(np.searchsorted(frequencies, highest)) + 1)
    return np.tile(frequencies[:count], 2), np.tile(np.sqrt(spacings[:count] / math.pi), 2)
