"""Tables: a function's values on an even grid that spans the region, multilinear in between.

Stan and Python read every intensity through this one interpolant. Its integral is exact, and so are draws
from it. A table is flat, with the last input changing fastest, and points have the shape (points, inputs).
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from porbnet_stan.compiled import kernel, leaf
from porbnet_stan.network import count_below


class Grid(NamedTuple):
    """The first three arrays have one entry for each input."""

    low: np.ndarray
    high: np.ndarray
    shape: np.ndarray
    weights: np.ndarray  # the volume that each node stands for


def make_grid(region: np.ndarray, shape: Sequence[int]) -> Grid:
    """For a region of shape (inputs, 2)."""
    low, high = np.array(np.transpose(region), dtype=float, order="C")
    axes = [
        np.r_[0.5, np.ones(size - 2), 0.5] * side / (size - 1) for side, size in zip(high - low, shape, strict=True)
    ]
    return Grid(low, high, np.array(shape, dtype=np.int64), reduce(np.kron, axes))


def nodes_of(grid: Grid) -> np.ndarray:
    axes = map(np.linspace, grid.low, grid.high, grid.shape)
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(grid.shape))


@leaf
def locate(grid: Grid, point: np.ndarray, axis: int) -> tuple[int, float]:
    """A point's cell along one input, and how far across that cell it lies."""
    cells = grid.shape[axis] - 1
    place = cells * (point[axis] - grid.low[axis]) / (grid.high[axis] - grid.low[axis])
    cell = max(0, min(int(place), cells - 1))
    return cell, place - cell


@leaf
def corner(grid: Grid, point: np.ndarray, which: int) -> tuple[int, float]:
    """The node at one of the 2^inputs corners of a point's cell, and its weight in the interpolant."""
    node, weight = 0, 1.0
    for axis in range(len(point)):
        cell, part = locate(grid, point, axis)
        upper = (which >> axis) & 1
        node = node * grid.shape[axis] + cell + upper
        weight *= part if upper else 1 - part
    return node, weight


@leaf
def value_at(table: np.ndarray, grid: Grid, point: np.ndarray) -> float:
    """The interpolant at one point of the region."""
    if len(point) == 1:
        cell, part = locate(grid, point, 0)
        return table[cell] + part * (table[cell + 1] - table[cell])
    value = 0.0
    for which in range(1 << len(point)):
        node, weight = corner(grid, point, which)
        value += weight * table[node]
    return value


@leaf
def _fill(values: np.ndarray, table: np.ndarray, grid: Grid, points: np.ndarray) -> None:
    for i in range(len(points)):
        values[i] = value_at(table, grid, points[i])


@kernel
def interpolate(table: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """The interpolant at many points."""
    values = np.empty(len(points))
    _fill(values, table, grid, points)
    return values


@kernel
def interpolate_rows(tables: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Many tables, one to a row, at the same points."""
    values = np.empty((len(tables), len(points)))
    for row in range(len(tables)):
        _fill(values[row], tables[row], grid, points)
    return values


@leaf
def unit_scale(table: np.ndarray, grid: Grid, center: np.ndarray, s0: float) -> float:
    """s0 · λ(c)^(1/D), for a table of the intensity (eq. 3)."""
    intensity = value_at(table, grid, center)
    return s0 * (intensity if len(center) == 1 else intensity ** (1 / len(center)))


@kernel
def unit_scales(table: np.ndarray, grid: Grid, centers: np.ndarray, s0: float) -> np.ndarray:
    intensity = interpolate(table, grid, centers)
    return s0 * (intensity if len(grid.shape) == 1 else intensity ** (1 / len(grid.shape)))


@kernel
def node_masses(table: np.ndarray, grid: Grid) -> np.ndarray:
    """The running total of each node's share of the integral. The last entry is the integral."""
    masses, total = np.empty(len(table)), 0.0
    for node in range(len(table)):
        total += table[node] * grid.weights[node]
        masses[node] = total
    return masses


@leaf
def draw_point(masses: np.ndarray, grid: Grid, rng: np.random.Generator, point: np.ndarray) -> None:
    """Fill `point` from the density of the interpolant, which is a mixture of one tent for each node."""
    node = count_below(masses, rng.random() * masses[-1])
    for axis in range(len(point) - 1, -1, -1):
        cells = grid.shape[axis] - 1
        place = abs(node % (cells + 1) + rng.random() - rng.random())
        point[axis] = grid.low[axis] + (grid.high[axis] - grid.low[axis]) * min(place, 2 * cells - place) / cells
        node //= cells + 1


@kernel
def draw_process(table: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """A Poisson process with the interpolant as its intensity."""
    masses = node_masses(table, grid)
    points = np.empty((rng.poisson(masses[-1]), len(grid.shape)))
    for i in range(len(points)):
        draw_point(masses, grid, rng, points[i])
    return points
