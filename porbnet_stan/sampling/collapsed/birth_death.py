"""Birth, death and shift of units, judged by the marginal likelihood."""

import numpy as np

from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.grid import Grid, draw_point, inverse_width_at, inverse_widths_at, node_masses
from porbnet_stan.sampling.collapsed.factor import (
    Regression,
    allocate,
    append,
    dot,
    factorise,
    gain,
    inspect_unit,
    remove,
    try_unit,
)

BIRTH, DEATH, SHIFT = range(3)
_BIRTH_SHARE = 0.4  # deaths have the same share, and shifts the rest


@compiled
def move_units(
    data: Regression,
    centers: np.ndarray,
    intensity: np.ndarray,
    grid: Grid,
    s0: float,
    proposals_per_unit: float,
    shift_step: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Propose births, deaths and shifts at a fixed intensity. Returns the centers and each move's acceptance rate.

    Births come from the intensity itself, so their ratio is the marginal likelihood's times Λ / (K + 1),
    where Λ is the intensity's integral. A shift has an sd of `shift_step` times the unit's width.
    """
    masses = node_masses(intensity, grid)
    expected = masses[-1]
    # The number of proposals may depend on Λ, which is held, but not on K, which moves.
    remaining = int(proposals_per_unit * (expected + 5))
    tried, accepted = np.zeros(3), np.zeros(3)
    center = np.empty(centers.shape[1])

    while remaining > 0:
        # A fresh factor, with spare slots. It drops the gaps and the rounding error that updates leave.
        count = len(centers)
        size = count + len(data.linear)
        slots = size + 24 + count // 4
        factor = allocate(slots, data)
        factorise(factor, data, centers, inverse_widths_at(intensity, grid, centers, s0))
        living = np.arange(slots)
        column, direction = np.empty(slots), np.empty(slots)

        while remaining > 0 and size < slots:
            remaining -= 1
            choice = rng.random()
            move = BIRTH if choice < _BIRTH_SHARE else DEATH if choice < 2 * _BIRTH_SHARE else SHIFT
            tried[move] += 1
            if move != BIRTH and count == 0:
                continue
            chosen = int(rng.random() * count)
            slot = living[chosen]

            if move == BIRTH:
                draw_point(masses, grid, rng, center)
                inverse_width = inverse_width_at(intensity, grid, center, s0)
                precision, shift = try_unit(factor, data, size, center, inverse_width, column)
                log_ratio = gain(precision, shift) + np.log(expected / (count + 1))
            elif move == DEATH:
                old_precision, old_shift = inspect_unit(factor, size, slot, direction)
                log_ratio = -gain(old_precision, old_shift) - np.log(expected / count)
            else:
                squares = _shift(
                    factor.centers[slot], shift_step / factor.inverse_widths[slot], data.aspect, grid, rng, center
                )
                if np.isnan(squares):
                    continue
                inverse_width = inverse_width_at(intensity, grid, center, s0)
                precision, shift = try_unit(factor, data, size, center, inverse_width, column)
                old_precision, old_shift = inspect_unit(factor, size, slot, direction)
                # Without the old unit, the new one has that much more to explain.
                shared = dot(column, direction, slot, size)
                log_ratio = gain(precision + shared**2 * old_precision, shift + shared * old_shift)
                log_ratio -= gain(old_precision, old_shift)
                # Half of the first term is the prior's ratio, and the rest is the uneven proposal's.
                narrowing = inverse_width / factor.inverse_widths[slot]
                log_ratio += 2 * len(center) * np.log(narrowing) + 0.5 * squares * (1 - narrowing**2)

            if not log_ratio > -rng.standard_exponential() or (move != DEATH and not precision > 0):
                continue
            accepted[move] += 1
            if move != DEATH:
                append(factor, size, column, precision, shift)
                living[count] = size
                size, count = size + 1, count + 1
            if move != BIRTH:
                remove(factor, size, slot, direction)
                count -= 1
                living[chosen] = living[count]
        centers = factor.centers[living[:count]]
    return centers, accepted / np.maximum(tried, 1)


@leaf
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
