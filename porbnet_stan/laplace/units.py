"""A smooth's units at its nodes, as a matrix with a column for each. Many units of one input make a banded one."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from porbnet_stan.numerics.units import FLAT, REACH

Matrix: TypeAlias = np.ndarray | sparse.sparray
_MOST_DENSE_UNITS = 120


class Units(NamedTuple):
    """Units of the form height · exp(−½ Σ_d s_d² (x_d − c_d)²)."""

    centers: np.ndarray  # (units, inputs)
    inverse_widths: np.ndarray  # (units, inputs)
    heights: np.ndarray
    periodic: bool  # whether each is the sum of its copies, one apart

    def at(self, points: np.ndarray, narrowed: int | None = None) -> Matrix:
        """The units at sorted points, or their derivatives in the logarithm of s along the input that is `narrowed`."""
        if self.periodic:
            return self._wrapped(points[:, 0], narrowed is not None)
        if points.shape[1] == 1 and len(self.heights) > _MOST_DENSE_UNITS:
            return self._banded(points[:, 0], narrowed is not None)
        squares = []
        for x, centers, inverse_widths in zip(points.T, self.centers.T, self.inverse_widths.T, strict=True):
            distances = np.subtract.outer(x, centers)
            distances *= inverse_widths
            squares.append(np.square(distances, out=distances))
        values = _bell(sum(squares[1:], squares[0]))
        values *= self.heights if narrowed is None else -self.heights * squares[narrowed]
        return values

    def _banded(self, x: np.ndarray, narrowed: bool) -> sparse.csc_array:
        centers, inverse_widths = self.centers[:, 0], self.inverse_widths[:, 0]
        first, last = (np.searchsorted(x, centers + side * REACH / inverse_widths) for side in (-1, 1))
        counts = last - first
        starts = np.concatenate(([0], np.cumsum(counts)))
        rows = np.arange(starts[-1]) + (first - starts[:-1]).repeat(counts)
        squares = ((x[rows] - centers.repeat(counts)) * inverse_widths.repeat(counts)) ** 2
        values = _bell(squares) * self.heights.repeat(counts)
        return sparse.csc_array((-squares * values if narrowed else values, rows, starts), (len(x), len(centers)))

    def _wrapped(self, x: np.ndarray, narrowed: bool) -> np.ndarray:
        inverse_widths = self.inverse_widths[:, 0]
        distances, flat = np.subtract.outer(x, self.centers[:, 0]), inverse_widths < FLAT
        distances -= np.round(distances)
        copies = math.ceil(REACH / inverse_widths.clip(FLAT).min(initial=np.inf) - 0.5)
        values = np.zeros_like(distances)
        for copy in range(-copies, copies + 1):
            squares = ((distances + copy) * inverse_widths) ** 2
            values += -squares * _bell(squares) if narrowed else _bell(squares)
        values[:, flat] = (-1 if narrowed else 1) * math.sqrt(2 * math.pi) / inverse_widths[flat]
        return values * self.heights


def _bell(squares: np.ndarray) -> np.ndarray:
    """exp(−squares / 2), with a floor far beyond a unit's reach, since products of farther tails underflow slowly."""
    values = np.minimum(squares, 3 * REACH**2)
    values *= -0.5
    return np.exp(values, out=values)


def dense(matrix: Matrix) -> np.ndarray:
    """A matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
