"""The moves that change the number of units, in one compiled call: flips, and births, deaths and shifts.

They take turns. Flips soon meet a unit that the data cannot spare, and stall until births have made a stand-in for it.
"""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, merged
from porbnet_stan.numerics.dimensions import DIMENSIONS, RUNAWAY_UNITS
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.sampling.collapsed.birth_death import Process, Proposals, move_units
from porbnet_stan.sampling.collapsed.layout import (
    LEVEL,
    Layout,
    Point,
    basis_sds,
    g_at_nodes,
    intensity_at_nodes,
    regression_at,
)
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.thinning import Cox, Steps, choose_steps, flip_points
from porbnet_stan.sampling.rows import Rows

_MOST_UNITS = DIMENSIONS[1].most_units


class Flips(NamedTuple):
    """How many flips a round proposes, and the directions and size of their steps."""

    per_round: int
    directions: np.ndarray
    step: float


class Effort(NamedTuple):
    """The rounds of a sweep, and what each of them proposes."""

    rounds: int
    flips: Flips
    proposals: Proposals
    backward: bool  # whether the flips come last in a round


@compiled
def move_points(
    layout: Layout, rows: Rows, point: Point, crowding: float, effort: Effort, rng: np.random.Generator
) -> tuple[np.ndarray, float, np.ndarray, float, np.ndarray]:
    """Make rounds of the two moves.

    Returns the centers, the level, g's coordinates, the expected number of units, and the acceptance rates of births,
    deaths, shifts and flips. It stops early at a network that `check_units` or `check_runaway` refuses.
    `Field.crowding` explains the `crowding`.
    """
    centers, hyper, whitened = point.centers, point.hyper.copy(), point.whitened
    data = regression_at(layout, rows, hyper)
    expected, rates = 0.0, np.zeros(4)
    for turn in range(2 * effort.rounds):
        if len(centers) > RUNAWAY_UNITS:
            break
        if turn % 2 != effort.backward:
            intensity = crowding * intensity_at_nodes(layout, hyper, whitened)
            expected, s0 = dot(intensity, layout.grid.weights), layout.s0 / crowding ** (1 / len(data.x))
            if not expected <= _MOST_UNITS:
                break
            process = Process(intensity=intensity, grid=layout.grid, s0=s0)
            centers, accepted = move_units(data, centers, process, effort.proposals, rng)
            for move in range(len(accepted)):
                rates[move] += accepted[move] / effort.rounds
        elif effort.flips.per_round:
            now = Point(centers=centers, hyper=hyper, whitened=whitened)
            centers, hyper[LEVEL], whitened, rate = _flip(layout, data, now, effort.flips, rng)
            rates[-1] += rate / effort.rounds
    return centers, hyper[LEVEL], whitened, expected, rates


@merged
def _flip(
    layout: Layout, data: Regression, point: Point, flips: Flips, rng: np.random.Generator
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Change g and the units together. With a normal prior, g's mean is one more of its linear coordinates."""
    centers, hyper, whitened = point
    steps, sds = choose_steps(flips.directions, flips.per_round, flips.step, rng), basis_sds(layout, hyper)
    (mean, mean_sd), coefficients = layout.mean_prior, np.empty((len(steps), len(sds)))
    for n in range(len(steps)):
        for j in range(np.uint64(len(sds))):
            coefficients[n, j] = sds[j] * steps[n, j + np.uint64(1)]
    changes = coefficients @ layout.functions.T
    for n in range(len(steps)):
        for node in range(np.uint64(changes.shape[1])):
            changes[n, node] += mean_sd * steps[n, 0]

    start = np.concatenate((np.full(1, (hyper[LEVEL] - mean) / mean_sd if mean_sd else 0.0), whitened))
    cox = Cox(g=g_at_nodes(layout, hyper, whitened), whitened=start, bound=layout.bound, grid=layout.grid, s0=layout.s0)
    centers, end, rate = flip_points(data, centers, cox, Steps(of_whitened=steps, of_g=changes), rng)
    return centers, hyper[LEVEL] + mean_sd * (end[0] - start[0]), end[1:], rate
