"""Draws of a Gaussian process with Gibbs's kernel, as networks.

Such a process is white noise, smoothed at each x by a Gaussian as wide as the lengthscale there. A draw is made at
nodes that lie a fraction of the local lengthscale apart, and Gaussian units on those nodes interpolate it. So it has
the same derivatives, integrals and stored form as any other model's.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_banded

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.networks import Network

Lengthscale = Callable[[np.ndarray], np.ndarray]

MOST_NODES = 20_000
_NODES_PER_LENGTHSCALE = 3.0
_NODES_PER_CHANGE = 16.0  # nodes in the distance over which the lengthscale itself changes
_SPARE_NODES = 16  # beyond each end of the region, where the interpolant's edge effects die away
_BAND = 12  # nodes to each side, beyond which a unit is zero
_REACH = 5.0  # lengthscales, beyond which the smoothing Gaussian is zero
_GROWTH = 0.12  # the growth from one gap to the next, where the white noise goes on past the nodes


def draw_network(
    lengthscale: Lengthscale,
    change: float,
    region: np.ndarray,
    amplitude: float,
    rows: tuple[np.ndarray, np.ndarray],
    noise_sd: float,
    rng: np.random.Generator,
) -> Network:
    """Draw f over the region, given the rows, for a lengthscale that changes smoothly over distances of `change`."""
    (x, y), (nodes, gaps) = rows, place_nodes(lengthscale, change, region)
    at_nodes, at_rows = lengthscale(nodes), lengthscale(x)
    sources, spans = extend_nodes(nodes, gaps, _REACH * at_nodes.max())
    white = amplitude * np.sqrt(spans) * rng.standard_normal(len(sources))
    values = smooth(nodes, at_nodes, sources, white)
    if len(x):  # Matheron's rule turns a draw from the prior into one from the posterior
        misses = y - smooth(x, at_rows, sources, white) - noise_sd * rng.standard_normal(len(x))
        observed = correlation(x, at_rows, x, at_rows) + (noise_sd / amplitude) ** 2 * np.eye(len(x))
        values += correlation(nodes, at_nodes, x, at_rows) @ cho_solve(cho_factor(observed), misses)

    neighbours = np.clip(np.arange(len(nodes)) + np.arange(-_BAND, _BAND + 1)[:, None], 0, len(nodes) - 1)
    weights = solve_banded((_BAND, _BAND), np.exp(-0.5 * ((nodes[neighbours] - nodes) / gaps) ** 2), values)
    return Network(nodes[:, None], 1 / gaps[:, None], weights, 0.0)


@compiled
def correlation(x: np.ndarray, at_x: np.ndarray, z: np.ndarray, at_z: np.ndarray) -> np.ndarray:
    """Gibbs's correlation, √(2 l l' / (l² + l'²)) exp(−(x − z)² / (l² + l'²)), for lengthscales l at x and l' at z."""
    matrix = np.zeros((len(x), len(z)))
    for i in range(len(x)):
        for j in range(len(z)):
            total, square = at_x[i] ** 2 + at_z[j] ** 2, (x[i] - z[j]) ** 2
            if square < 45 * total:
                matrix[i, j] = math.sqrt(2 * at_x[i] * at_z[j] / total) * math.exp(-square / total)
    return matrix


@compiled
def smooth(x: np.ndarray, lengthscale: np.ndarray, sources: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Smooth white noise at sorted sources: (2 / (π l²))^¼ Σ white_j exp(−(x − source_j)² / l²)."""
    values = np.zeros(len(x))
    starts, stops = (
        np.searchsorted(sources, x - _REACH * lengthscale),
        np.searchsorted(sources, x + _REACH * lengthscale),
    )
    for i in range(len(x)):
        total = 0.0  # a sum in memory would round according to where the arrays lie
        for j in range(starts[i], stops[i]):
            total += white[j] * math.exp(-(((x[i] - sources[j]) / lengthscale[i]) ** 2))
        values[i] = total
    return values * (2 / (math.pi * lengthscale**2)) ** 0.25


def place_nodes(lengthscale: Lengthscale, change: float, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place nodes over the region, closer where the lengthscale is short. Returns them and the gap at each."""
    from scipy.interpolate import CubicSpline  # slow to import

    low, high = region + np.array([-1, 1]) * (_SPARE_NODES + 1) * change / _NODES_PER_CHANGE
    fine = np.linspace(low, high, math.ceil(40 * (high - low) / change))
    # The cap on the density binds only where the lengthscale is near a ten-thousandth of the region.
    wanted = _NODES_PER_LENGTHSCALE / lengthscale(fine) + _NODES_PER_CHANGE / change
    count = CubicSpline(fine, 1 / np.hypot(1 / wanted, (high - low) / MOST_NODES)).antiderivative()
    first, last = count(region)
    place, steps = CubicSpline(count(fine), fine), np.arange(first - _SPARE_NODES, last + _SPARE_NODES + 1)
    return place(steps), place(steps, 1)


def extend_nodes(nodes: np.ndarray, gaps: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Continue the nodes and their gaps for a distance past each end, with gaps that grow."""
    angles = _GROWTH * np.arange(1, math.asinh(_GROWTH * distance / gaps[[0, -1]].min()) / _GROWTH + 2)
    offsets, widening = np.sinh(angles) / _GROWTH, np.cosh(angles)
    return (
        np.concatenate((nodes[0] - gaps[0] * offsets[::-1], nodes, nodes[-1] + gaps[-1] * offsets)),
        np.concatenate((gaps[0] * widening[::-1], gaps, gaps[-1] * widening)),
    )
