"""The prior of a noise sd that changes with x: sd · √(exp(2h) + floor²), for a Gaussian process h."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.grid import Grid, interpolate_rows, make_grid, nodes_of, read_grid
from porbnet_stan.numerics.kernels import Matern32
from porbnet_stan.records import Record

# The noise is nowhere below this share of its overall level. On a stretch of equal values it would fall forever.
FLOOR = 0.01
_VARIANCE_KEPT = 0.999
_MOST_FUNCTIONS = 64
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class NoiseField:
    """A basis for h, which at the grid's nodes is ``coefficients @ functions``.

    Each coefficient has the prior sd `varying_sd`. The functions span the leading eigenvectors of a Matérn 3/2
    correlation. Over the rows, each averages zero and is orthogonal to the others, which leaves the coefficients
    and the overall level all but independent.
    """

    grid: Grid
    functions: np.ndarray  # (functions, nodes)
    squares: np.ndarray  # each function's sum of squares over the rows

    @classmethod
    def covering(
        cls, region: np.ndarray, lengthscale: np.ndarray, x: np.ndarray, periodic: bool = False
    ) -> "NoiseField":
        """The field over a region, given a lengthscale for each input and the rows x. A circle uses chords."""
        grid = make_grid(region, [DIMENSIONS[len(region)].noise_nodes] * len(region))
        nodes = nodes_of(grid)
        if periodic:
            nodes = np.hstack([np.cos(2 * np.pi * nodes), np.sin(2 * np.pi * nodes)]) / (2 * np.pi)
        nodes = nodes / lengthscale
        variances, axes = np.linalg.eigh(Matern32().correlation(cdist(nodes, nodes)))
        count = min(int(np.searchsorted(variances[::-1].cumsum(), _VARIANCE_KEPT * len(nodes))) + 1, _MOST_FUNCTIONS)
        functions = np.ascontiguousarray((axes[:, -count:] * np.sqrt(variances[-count:])).T)

        total, products = np.zeros(count), np.zeros((count, count))
        for start in range(0, len(x), _ROWS_AT_ONCE):
            values = interpolate_rows(functions, grid, x[start : start + _ROWS_AT_ONCE])
            total += values.sum(axis=1)
            products += values @ values.T
        squares, rotation = np.linalg.eigh(products - np.outer(total, total) / len(x))
        return cls(grid, rotation.T @ (functions - total[:, None] / len(x)), squares.clip(0))

    def record(self) -> Record:
        return {"grid": self.grid.record(), "functions": self.functions, "squares": self.squares}

    @classmethod
    def from_record(cls, record: Record) -> "NoiseField":
        return cls(read_grid(record["grid"]), record["functions"], record["squares"])


def relative_variance(h: np.ndarray) -> np.ndarray:
    """The noise's variance at a value of h, divided by the square of its overall level."""
    return np.exp(2 * h) + FLOOR**2
