"""Birth, death and shift of units, judged by the marginal likelihood.

A proposal costs the square of the weights that are integrated out. So a large network is cut into windows along the
first input, which take turns. Each integrates out the weights of its own units and of those nearby, holds the rest,
and then draws its own again.
"""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf
from porbnet_stan.numerics.dimensions import RUNAWAY_UNITS
from porbnet_stan.numerics.grid import Grid, draw_point, inverse_width_at, inverse_widths_at, node_masses
from porbnet_stan.sampling.collapsed.columns import Column, add_units, load_linear, load_unit, make_column
from porbnet_stan.sampling.collapsed.factor import (
    Factor,
    allocate,
    append,
    gain,
    inspect_column,
    overlap,
    remove,
    restart,
    try_column,
    turn_into_weights,
)
from porbnet_stan.sampling.collapsed.frontal import draw_weights
from porbnet_stan.sampling.collapsed.proposal_weights import choose_place, intensity_of_births, proposal_weight_at
from porbnet_stan.sampling.collapsed.regression import Regression

BIRTH, DEATH, SHIFT = range(3)
_BIRTH_SHARE = 0.4  # deaths have the same share, and shifts the rest
_NEARBY = 4.0  # widths from a window, within which a unit's weight is integrated out


class Process(NamedTuple):
    """The Poisson process of the centers. With D inputs, a unit's inverse width is s0 · intensity^(1/D)."""

    intensity: np.ndarray  # at the grid's nodes
    grid: Grid
    s0: float


class Proposals(NamedTuple):
    """How many births, deaths and shifts are proposed, and how they are spread over the units."""

    per_unit: float
    most_weight: float  # the limit on a proposal weight
    units_per_window: float
    shift_step: float  # the sd of a shift, in widths of the unit


class Window(NamedTuple):
    """A range of the first input, from one node to another, and the masses of its nodes under the births' intensity."""

    low: float
    high: float
    first_node: int
    masses: np.ndarray


class Proposer(NamedTuple):
    """What the proposals in one window are drawn from."""

    process: Process
    births: np.ndarray  # the intensity times the proposal weight, at the nodes
    window: Window
    shift_step: float


class Workspace(NamedTuple):
    """The arrays that the proposals in one window change."""

    factor: Factor
    column: Column
    units: np.ndarray  # a row for each of the factor's slots
    proposal_weights: np.ndarray  # of each slot's unit
    counts: np.ndarray  # a row of the moves that were tried, and a row of those that were accepted


@compiled
def move_units(
    data: Regression, centers: np.ndarray, process: Process, proposals: Proposals, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Propose births, deaths and shifts at a fixed intensity. Returns the centers and each move's acceptance rate.

    Births come from the intensity times the proposal weight, and the other moves choose a unit by its proposal weight.
    So a birth's ratio is the marginal likelihood's times Q / A, where Q is the integral of that product, and A is the
    sum of the units' proposal weights after the birth. The proposals stop once there are more units than
    `check_runaway` allows.
    """
    intensity, grid, s0 = process
    births, column = intensity_of_births(intensity, grid, proposals.most_weight), make_column(len(data.response))
    masses, cuts = node_masses(births, grid), _cut(node_masses(intensity, grid), grid, proposals.units_per_window, rng)
    inputs, windows, counts = len(data.x), len(cuts) - 1, np.zeros((2, 3))
    # A row holds a center, the inverse width, and the weight over its prior sd.
    units, widths = np.zeros((len(centers), inputs + 2)), inverse_widths_at(intensity, grid, centers, s0)
    noise = _normals(len(centers) + len(data.linear), rng) if windows > 1 else np.empty(0)
    weights = draw_weights(data, centers, widths, noise)[0] if windows > 1 else np.zeros(len(centers))
    for k in range(len(units)):
        for axis in range(inputs):
            units[k, axis] = centers[k, axis]
        units[k, -2], units[k, -1] = widths[k], weights[k] / data.weight_sd
    residuals = data.response.copy()
    add_units(residuals, column, data, units, -1.0)

    most_units = min(len(units) * 5 // 4, int(3 * proposals.units_per_window))  # that most windows have in their factor
    factor = _linear_factor(residuals, len(data.linear) + most_units + 12, column, data)
    backward = rng.random() < 0.5  # half of the time, so that the whole move is reversible
    for turn in range(windows):
        number = windows - 1 - turn if backward else turn
        window = _window(masses, grid, cuts[number], cuts[number + 1])
        proposer = Proposer(process=process, births=births, window=window, shift_step=proposals.shift_step)
        # The number of proposals may depend on Q, which is held, but not on K, which moves.
        remaining = int(proposals.per_unit * (window.masses[-1] + 5 / windows))
        while remaining > 0 and len(units) <= RUNAWAY_UNITS:
            units, far, near = _arrange(units, window, data.aspect[0])
            add_units(residuals, column, data, units[far:], 1.0)
            held, size = len(data.linear) + near - far, len(data.linear) + len(units) - far
            room = size + 12 + (len(units) - near) // 4
            if room > len(factor.slots):
                factor = _linear_factor(residuals, room, column, data)
            restart(factor, data.linear)
            own = np.empty((len(factor.slots), inputs + 2))  # by slot
            _fill(factor, own, column, data, units[far:])
            work = Workspace(
                factor=factor, column=column, units=own, proposal_weights=np.empty(len(own)), counts=counts
            )
            size, remaining = _propose(work, data, proposer, held, size, remaining, rng)
            units = _collect(units[:far], factor, own, len(data.linear), size, windows > 1, rng)
            add_units(residuals, column, data, units[far:], -1.0)
    return units[:, :inputs].copy(), counts[1] / np.maximum(counts[0], 1)


@compiled
def _cut(masses: np.ndarray, grid: Grid, units_per_window: float, rng: np.random.Generator) -> np.ndarray:
    """Choose at random the nodes along the first input at which windows start and stop."""
    cells, across = grid.shape[0] - 1, len(masses) // grid.shape[0]
    cuts, count, wanted = np.zeros(cells + 1, np.int64), 1, rng.random() * units_per_window
    for node in range(1, cells if masses[-1] > 2 * units_per_window else 0):
        if masses[(node + 1) * across - 1] > wanted:
            cuts[count], count, wanted = node, count + 1, masses[(node + 1) * across - 1] + units_per_window
    cuts[count] = cells
    return cuts[: count + 1]


@compiled
def _window(masses: np.ndarray, grid: Grid, start: int, stop: int) -> Window:
    """Make the window between two nodes of the first input. Outer ones are open, as a center can round to an edge."""
    cells, across = grid.shape[0] - 1, len(masses) // grid.shape[0]
    spacing = (grid.high[0] - grid.low[0]) / cells
    low = grid.low[0] + start * spacing if start > 0 else -np.inf
    high = grid.low[0] + stop * spacing if stop < cells else np.inf
    before = masses[start * across - 1] if start > 0 else 0.0
    own = masses[start * across : (stop + 1) * across] - before
    return Window(low=low, high=high, first_node=start * across, masses=own)


@compiled
def _arrange(units: np.ndarray, window: Window, aspect: float) -> tuple[np.ndarray, int, int]:
    """Put the far units first, then those nearby, and then the window's own. Returns where the first two kinds end."""
    arranged, ends, count = np.empty_like(units), np.empty(3, np.int64), 0
    for kind in range(3):
        for unit in units:
            distance = max(window.low - unit[0], unit[0] - window.high) * unit[-2] * aspect
            if kind == (2 if window.low <= unit[0] < window.high else 1 if distance < _NEARBY else 0):
                _copy(unit, arranged[count])
                count += 1
        ends[kind] = count
    return arranged, ends[0], ends[1]


@compiled
def _linear_factor(response: np.ndarray, room: int, column: Column, data: Regression) -> Factor:
    """Make a factor of the bias and the covariates. The windows share it, since this costs a pass over all the rows."""
    factor = allocate(response, room)
    for place in range(len(data.linear)):
        _join(factor, place, column, load_linear(column, data.linear[place]))
    return factor


@leaf
def _fill(factor: Factor, own: np.ndarray, column: Column, data: Regression, units: np.ndarray) -> None:
    """Add some units to a factor that has just the bias and the covariates."""
    for k, unit in enumerate(units):
        _copy(unit, own[factor.slots[len(data.linear) + k]])
        _join(factor, len(data.linear) + k, column, load_unit(column, data, unit[:-2], unit[-2]))


@inlined
def _join(factor: Factor, size: int, column: Column, entries: int) -> None:
    precision, shift = try_column(factor, size, column, entries)
    append(factor, size, column, entries, precision, shift)


@leaf
def _propose(
    work: Workspace,
    data: Regression,
    proposer: Proposer,
    held: int,
    size: int,
    remaining: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Propose moves of the units after the `held` places, until none remain or the factor is full.

    Returns the factor's size and the proposals that remain.
    """
    factor, column, own, chances, counts = work
    (intensity, grid, s0), births, window, shift_step = proposer
    expected, entries, precision, shift, total = window.masses[-1], 0, 1.0, 0.0, 0.0
    for slot in factor.slots[held:size]:
        chances[slot] = proposal_weight_at(births, intensity, grid, own[slot, :-2])
        total += chances[slot]
    while remaining > 0 and size < len(own):
        remaining, count, choice = remaining - 1, size - held, rng.random()
        move = BIRTH if choice < _BIRTH_SHARE else DEATH if choice < 2 * _BIRTH_SHARE else SHIFT
        if move != BIRTH and count == 0:
            counts[0, move] += 1
            continue
        place = size if move == BIRTH else choose_place(chances, factor.slots, held, size, rng.random() * total)
        old, new, squares = own[factor.slots[place]], own[factor.slots[size]], 0.0
        if move == BIRTH:
            draw_point(window.masses, window.first_node, grid, rng, new[:-2])
        elif move == SHIFT:
            squares = _shift(old[:-2], shift_step / old[-2], data.aspect, grid, rng, new[:-2])
        if move != DEATH and not np.isnan(squares) and not window.low <= new[0] < window.high:
            continue  # it is not counted, or the size of the windows would steer the shifts' step
        counts[0, move] += 1
        if np.isnan(squares):
            continue

        new_total = total if move == BIRTH else total - chances[factor.slots[place]]
        if move != DEATH:
            chances[factor.slots[size]] = proposal_weight_at(births, intensity, grid, new[:-2])
            new_total += chances[factor.slots[size]]
            new[-2] = inverse_width_at(intensity, grid, new[:-2], s0)
            entries = load_unit(column, data, new[:-2], new[-2])
            precision, shift = try_column(factor, size, column, entries)
        if move == BIRTH:
            log_ratio = gain(precision, shift) + np.log(expected / new_total)
        else:
            old_precision, old_shift = inspect_column(factor, size, place)
            log_ratio = -gain(old_precision, old_shift)
            if move == DEATH:
                log_ratio -= np.log(expected / total)
            else:
                # Without the old unit, the new one has that much more to explain.
                shared = overlap(factor, size, place)
                log_ratio += gain(precision + shared**2 * old_precision, shift + shared * old_shift)
                # Half of the first term is the prior's ratio, and the rest is the uneven proposal's.
                narrowing = new[-2] / old[-2]
                log_ratio += 2 * len(data.x) * np.log(narrowing) + 0.5 * squares * (1 - narrowing**2)
                back, forth = chances[factor.slots[size]] / new_total, chances[factor.slots[place]] / total
                log_ratio += np.log(back / forth)
        if not log_ratio > -rng.standard_exponential() or (move != DEATH and not precision > 0):
            continue

        counts[1, move], inspected, total = counts[1, move] + 1, size, new_total
        if move != DEATH:
            append(factor, size, column, entries, precision, shift)
            size += 1
        if move != BIRTH:
            remove(factor, size, place, inspected)
            size -= 1
    return size, remaining


@inlined
def _shift(
    old: np.ndarray, sd: float, aspect: np.ndarray, grid: Grid, rng: np.random.Generator, new: np.ndarray
) -> float:
    """Fill `new` by a normal step from `old`. Returns its squared length in sds, or NaN if it leaves the region."""
    squares = 0.0
    for axis in range(len(old)):
        step = rng.standard_normal()
        new[axis] = old[axis] + sd * step / aspect[axis]
        squares += step**2 if grid.low[axis] < new[axis] < grid.high[axis] else np.nan
    return squares


@compiled
def _collect(
    far: np.ndarray, factor: Factor, own: np.ndarray, first: int, size: int, weigh: bool, rng: np.random.Generator
) -> np.ndarray:
    """Join the far units and those in the factor from a `first` place on, which get new weights if `weigh` is set."""
    units, weights = np.empty((len(far) + size - first, far.shape[1])), _normals(size, rng) if weigh else np.zeros(size)
    if weigh:
        turn_into_weights(factor, weights)
    for k in range(len(far)):
        _copy(far[k], units[k])
    for place in range(first, size):
        _copy(own[factor.slots[place]], units[len(far) + place - first])
        units[len(far) + place - first, -1] = weights[place]
    return units


@compiled
def _normals(count: int, rng: np.random.Generator) -> np.ndarray:
    values = np.empty(count)
    for n in range(count):
        values[n] = rng.standard_normal()
    return values


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for n in range(len(source)):
        target[n] = source[n]
