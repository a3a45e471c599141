"""The moves that change the number of units, in one compiled call: flips, and births, deaths and shifts.

They take turns. Flips soon meet a unit that the data cannot spare, and stall until births have made a stand-in for it.
"""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, merged
from porbnet_stan.numerics.dimensions import DIMENSIONS, RUNAWAY_UNITS
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.sampling.collapsed.birth_death import move_units
from porbnet_stan.sampling.collapsed.layout import (
    LEVEL,
    Layout,
    basis_sds,
    g_at_nodes,
    intensity_at_nodes,
    regression_at,
)
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.thinning import choose_steps, flip_points
from porbnet_stan.sampling.rows import Rows

_MOST_UNITS = DIMENSIONS[1].most_units


class Effort(NamedTuple):
    """How many proposals the moves make, and how far those go."""

    rounds: int
    flips: int  # in each round, as are the proposals
    flip_directions: np.ndarray
    flip_step: float
    proposals_per_unit: float
    most_attention: float
    units_per_window: float
    shift_step: float


@compiled
def move_points(
    layout: Layout,
    rows: Rows,
    centers: np.ndarray,
    hyper: np.ndarray,
    whitened: np.ndarray,
    crowding: float,
    effort: Effort,
    backward: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float, np.ndarray, float, np.ndarray]:
    """Make rounds of the two moves, in which the flips come last if it goes `backward`.

    Returns the centers, the level, g's coordinates, the expected number of units, and the acceptance rates of births,
    deaths, shifts and flips. It stops early at a network that `check_units` or `check_runaway` refuses.
    `Field.crowding` explains the `crowding`.
    """
    data, hyper = regression_at(layout, rows, hyper), hyper.copy()
    expected, rates = 0.0, np.zeros(4)
    for turn in range(2 * effort.rounds):
        if len(centers) > RUNAWAY_UNITS:
            break
        if turn % 2 != backward:
            intensity = crowding * intensity_at_nodes(layout, hyper, whitened)
            expected, s0 = dot(intensity, layout.grid.weights), layout.s0 / crowding ** (1 / len(data.x))
            if not expected <= _MOST_UNITS:
                break
            proposals = effort.proposals_per_unit, effort.most_attention, effort.units_per_window, effort.shift_step
            centers, accepted = move_units(data, centers, intensity, layout.grid, s0, *proposals, rng)
            for move in range(len(accepted)):
                rates[move] += accepted[move] / effort.rounds
        elif effort.flips:
            centers, hyper[LEVEL], whitened, rate = _flip(layout, data, centers, hyper, whitened, effort, rng)
            rates[-1] += rate / effort.rounds
    return centers, hyper[LEVEL], whitened, expected, rates


@merged
def _flip(
    layout: Layout,
    data: Regression,
    centers: np.ndarray,
    hyper: np.ndarray,
    whitened: np.ndarray,
    effort: Effort,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Change g and the units together. With a normal prior, g's mean is one more of its linear coordinates."""
    steps, sds = choose_steps(effort.flip_directions, effort.flips, effort.flip_step, rng), basis_sds(layout, hyper)
    (mean, mean_sd), coefficients = layout.mean_prior, np.empty((len(steps), len(sds)))
    for n in range(len(steps)):
        for j in range(np.uint64(len(sds))):
            coefficients[n, j] = sds[j] * steps[n, j + np.uint64(1)]
    changes = coefficients @ layout.functions.T
    for n in range(len(steps)):
        for node in range(np.uint64(changes.shape[1])):
            changes[n, node] += mean_sd * steps[n, 0]

    start = np.concatenate((np.full(1, (hyper[LEVEL] - mean) / mean_sd if mean_sd else 0.0), whitened))
    g, bound, grid = g_at_nodes(layout, hyper, whitened), layout.bound, layout.grid
    centers, end, rate = flip_points(data, centers, g, bound, grid, layout.s0, start, steps, changes, rng)
    return centers, hyper[LEVEL] + mean_sd * (end[0] - start[0]), end[1:], rate
