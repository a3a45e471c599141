"""A function held by its values on an even grid that spans the region, multilinear in between.

Stan and Python read every intensity through this one interpolant. Its integral is exact, and so are draws
from it. The values at the nodes are one flat array, in which the last input changes fastest. Points have the shape
(points, inputs).
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf
from porbnet_stan.numerics.units import count_below
from porbnet_stan.records import Record

_MOST_POINTS = 1_000_000  # that one draw of a Poisson process may expect
_TOO_MANY_POINTS = (
    f"A network that was drawn needs more than {_MOST_POINTS:,} units, or its intensity is not a number. "
    "Give the lengthscale a prior with less weight near zero, or use a longer min_lengthscale."
)


class Grid(NamedTuple):
    """An even grid over a box. `low`, `high` and `shape` have one entry for each input."""

    low: np.ndarray
    high: np.ndarray
    shape: np.ndarray
    weights: np.ndarray  # the volume that each node stands for

    @property
    def region(self) -> np.ndarray:
        """This is the box that the grid spans, with the shape (inputs, 2)."""
        return np.column_stack([self.low, self.high])

    def record(self) -> Record:
        return {"region": self.region.tolist(), "shape": self.shape.tolist()}


def make_grid(region: np.ndarray, shape: Sequence[int]) -> Grid:
    """Make a grid over a region of shape (inputs, 2), with `shape` nodes along the inputs."""
    low, high = np.array(np.transpose(region), dtype=float, order="C")
    axes = [
        np.r_[0.5, np.ones(size - 2), 0.5] * side / (size - 1) for side, size in zip(high - low, shape, strict=True)
    ]
    return Grid(low, high, np.array(shape, dtype=np.int64), reduce(np.kron, axes))


def read_grid(record: Record) -> Grid:
    return make_grid(np.array(record["region"]), record["shape"])


def nodes_of(grid: Grid) -> np.ndarray:
    """List the coordinates of the grid's nodes, with the shape (nodes, inputs)."""
    axes = map(np.linspace, grid.low, grid.high, grid.shape)
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(grid.shape))


@inlined
def locate(grid: Grid, point: np.ndarray, axis: int) -> tuple[int, float]:
    """Find a point's cell along one input, and how far across that cell it lies."""
    cells = grid.shape[axis] - 1
    place = cells * (point[axis] - grid.low[axis]) / (grid.high[axis] - grid.low[axis])
    cell = max(0, min(int(place), cells - 1))
    return cell, place - cell


@inlined
def corner(grid: Grid, point: np.ndarray, which: int) -> tuple[int, float]:
    """Find the node at one of the 2^inputs corners of a point's cell, and its weight in the interpolant."""
    node, weight = 0, 1.0
    for axis in range(len(point)):
        cell, part = locate(grid, point, axis)
        upper = (which >> axis) & 1
        node = node * grid.shape[axis] + cell + upper
        weight *= part if upper else 1 - part
    return node, weight


@inlined
def value_at(at_nodes: np.ndarray, grid: Grid, point: np.ndarray) -> float:
    """Evaluate the interpolant at one point of the region."""
    if len(point) == 1:
        cell, part = locate(grid, point, 0)
        return at_nodes[cell] + part * (at_nodes[cell + 1] - at_nodes[cell])
    value = 0.0
    for which in range(1 << len(point)):
        node, weight = corner(grid, point, which)
        value += weight * at_nodes[node]
    return value


@leaf
def _fill(values: np.ndarray, at_nodes: np.ndarray, grid: Grid, points: np.ndarray) -> None:
    for i in range(len(points)):
        values[i] = value_at(at_nodes, grid, points[i])


@compiled
def interpolate(at_nodes: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Evaluate the interpolant at many points."""
    values = np.empty(len(points))
    _fill(values, at_nodes, grid, points)
    return values


@compiled
def interpolate_rows(functions: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Interpolate many functions, one to a row, at the same points."""
    values = np.empty((len(functions), len(points)))
    for row in range(len(functions)):
        _fill(values[row], functions[row], grid, points)
    return values


@leaf
def inverse_width_at(at_nodes: np.ndarray, grid: Grid, center: np.ndarray, s0: float) -> float:
    """Find a unit's inverse width, s0 · λ(c)^(1/D), given the intensity at the nodes (eq. 3)."""
    intensity = value_at(at_nodes, grid, center)
    return s0 * (intensity if len(center) == 1 else intensity ** (1 / len(center)))


@compiled
def inverse_widths_at(at_nodes: np.ndarray, grid: Grid, centers: np.ndarray, s0: float) -> np.ndarray:
    """Find the inverse width of a unit at each of the centers, given the intensity at the nodes (eq. 3)."""
    intensity = interpolate(at_nodes, grid, centers)
    return s0 * (intensity if len(grid.shape) == 1 else intensity ** (1 / len(grid.shape)))


@compiled
def node_masses(at_nodes: np.ndarray, grid: Grid) -> np.ndarray:
    """Find the running total of each node's share of the integral. The last entry is the integral."""
    masses, total = np.empty(len(at_nodes)), 0.0
    for node in range(len(at_nodes)):
        total += at_nodes[node] * grid.weights[node]
        masses[node] = total
    return masses


@leaf
def draw_point(masses: np.ndarray, first_node: int, grid: Grid, rng: np.random.Generator, point: np.ndarray) -> None:
    """Fill `point` from the density of the interpolant, which is a mixture of one tent for each node.

    Only those nodes take part that have `masses`, from the first on.
    """
    node = first_node + count_below(masses, rng.random() * masses[-1])
    for axis in range(len(point) - 1, -1, -1):
        cells = grid.shape[axis] - 1
        place = abs(node % (cells + 1) + rng.random() - rng.random())
        point[axis] = grid.low[axis] + (grid.high[axis] - grid.low[axis]) * min(place, 2 * cells - place) / cells
        node //= cells + 1


@compiled
def draw_process(at_nodes: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Draw the points of a Poisson process whose intensity is the interpolant."""
    masses = node_masses(at_nodes, grid)
    if not masses[-1] <= _MOST_POINTS:
        raise ValueError(_TOO_MANY_POINTS)
    points = np.empty((rng.poisson(masses[-1]), len(grid.shape)))
    for i in range(len(points)):
        draw_point(masses, 0, grid, rng, points[i])
    return points
