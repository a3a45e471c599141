"""Tables: a function's values at evenly spaced nodes that span the region, linear in between.

Stan and Python read every intensity through this one interpolant. Its integral is exact, and so are draws
from it.
"""

import numpy as np

from porbnet_stan.compiled import kernel, leaf
from porbnet_stan.network import count_below

Region = tuple[float, float]


@leaf
def value_at(table: np.ndarray, region: Region, point: float) -> float:
    """The interpolant at one point of the region."""
    cells = len(table) - 1
    place = cells * (point - region[0]) / (region[1] - region[0])
    cell = max(0, min(int(place), cells - 1))
    return table[cell] + (place - cell) * (table[cell + 1] - table[cell])


@kernel
def interpolate(table: np.ndarray, region: Region, points: np.ndarray) -> np.ndarray:
    """The interpolant at many points."""
    values = np.empty(len(points))
    for i in range(len(points)):
        values[i] = value_at(table, region, points[i])
    return values


@kernel
def interpolate_rows(tables: np.ndarray, region: Region, points: np.ndarray) -> np.ndarray:
    """Many tables, one to a row, at the same points."""
    values = np.empty((len(tables), len(points)))
    for row in range(len(tables)):
        for i in range(len(points)):
            values[row, i] = value_at(tables[row], region, points[i])
    return values


@kernel
def node_masses(table: np.ndarray, region: Region) -> np.ndarray:
    """The running total of each node's share of the integral. The last entry is the integral."""
    cells = len(table) - 1
    spacing = (region[1] - region[0]) / cells
    masses = np.empty(cells + 1)
    total = 0.0
    for node in range(cells + 1):
        total += table[node] * spacing * (0.5 if node == 0 or node == cells else 1.0)
        masses[node] = total
    return masses


@leaf
def draw_point(masses: np.ndarray, region: Region, rng: np.random.Generator) -> float:
    """A point with density proportional to the interpolant, which is a mixture of one triangle a node."""
    cells = len(masses) - 1
    place = abs(count_below(masses, rng.random() * masses[-1]) + rng.random() - rng.random())
    return region[0] + (region[1] - region[0]) * min(place, 2 * cells - place) / cells


@kernel
def draw_process(table: np.ndarray, region: Region, rng: np.random.Generator) -> np.ndarray:
    """A Poisson process with the interpolant as its intensity."""
    masses = node_masses(table, region)
    points = np.empty(rng.poisson(masses[-1]))
    for i in range(len(points)):
        points[i] = draw_point(masses, region, rng)
    return points
