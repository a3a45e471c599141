"""The marginal likelihood of a set of units, and draws of their weights.

The weights' precision is factorised by a front that crosses the rows and holds only the units that touch them. That
costs (rows + units) · slots². ``stan_models/marginal_likelihood.hpp`` does the same for NUTS, and adds the gradient.
"""

import math
from typing import Any

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf
from porbnet_stan.numerics.lanes import LANES, aligned, at_most, load, spread, store, total
from porbnet_stan.numerics.units import FLAT, bell
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.schedule import TILE, Schedule, schedule

_HELD, _PEAK, _INVERSE_WIDTH, _CENTER = range(4)  # the rows of the table of slots; each input has a row of centers
_MOST_SQUARE = 120.0  # it keeps products of far entries clear of subnormal numbers, which are slow


@compiled
def log_marginal(data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> float:
    """The log marginal likelihood, less the terms that no unit changes. It is NaN if rounding error spoils it."""
    return _factorise(data, centers, inverse_widths)[2]


@compiled
def draw_weights(
    data: Regression, centers: np.ndarray, inverse_widths: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the exact conditional, given a standard normal value for each unit and coefficient.

    Returns the weights, and the coefficients over their prior sds.
    """
    plan, factor, _ = _factorise(data, centers, inverse_widths)
    values, known = noise.copy(), aligned(1, factor.shape[1])
    known[0, 0] = -1
    for n in range(plan.leaving_starts[len(plan.sizes)] - 1, -1, -1):
        column = plan.leaving[n]
        slot, products = plan.slots[column], spread(0.0)
        known[0, slot] = 0
        for at in range(0, factor.shape[1], LANES):
            products = products + load(factor, n, at) * load(known, 0, at)
        values[column] = known[0, slot] = (noise[column] - total(products)) / factor[n, slot]
    return data.weight_sd * values[: len(centers)], values[len(centers) :]


@compiled
def _factorise(data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> tuple[Schedule, np.ndarray, float]:
    """The plan, the log marginal likelihood, and the rows of R by slots, in the order that their columns leave."""
    plan = schedule(data, centers, inverse_widths)
    slots, columns = plan.sizes.max(), len(centers) + len(data.linear)
    a, b, c = columns, columns + slots, columns + slots + plan.rows_per_panel
    work = aligned(c + _CENTER + len(data.x), slots)
    return plan, work[:a], _cross(plan, data, centers, inverse_widths, work[:a], work[a:b], work[b:c], work[c:])


@leaf
def _cross(
    plan: Schedule,
    data: Regression,
    centers: np.ndarray,
    inverse_widths: np.ndarray,
    factor: np.ndarray,
    front: np.ndarray,
    design: np.ndarray,
    table: np.ndarray,
) -> float:
    """Fill the `factor`. The `front` has the lower tiles of what is left of the precision, and `design` one panel."""
    table[_HELD, 0], squares, log_determinant = 1, 0.0, 0.0
    for panel, size in enumerate(plan.sizes):
        for column in plan.entering[plan.entering_starts[panel] : plan.entering_starts[panel + 1]]:
            slot = plan.slots[column]
            table[_HELD, slot] = 1
            front[slot, slot] += 1  # the column that had the slot has left nothing there but rounding error
            if column < len(centers):
                _seat(table, slot, centers[column], inverse_widths[column], data.periodic, plan.copies)

        start = panel * plan.rows_per_panel
        rows = min(plan.rows_per_panel, len(data.response) - start)
        _write_units(design, table, data, start, rows, size, plan.copies)
        for i in range(rows):
            design[i, 0] = data.response[start + i]
            for p in range(len(data.linear)):
                design[i, plan.slots[len(centers) + p]] = data.linear[p, start + i]
        _add_products(front, size, 1.0, design, 0, rows)

        first, last, product = plan.leaving_starts[panel], plan.leaving_starts[panel + 1], 1.0
        for n in range(first, last):
            slot = plan.slots[plan.leaving[n]]
            product *= _eliminate(factor, n, first, front, table, slot, size)
            squares += factor[n, 0] ** 2
            if product > 1e100 or n == last - 1:  # one logarithm serves many pivots
                log_determinant, product = log_determinant + math.log(product), 1.0
        if first < last and panel + 1 < len(plan.sizes):
            _add_products(front, size, -1.0, factor, first, last)
    return 0.5 * squares - log_determinant


@inlined
def _seat(table: np.ndarray, slot: int, center: np.ndarray, inverse_width: float, periodic: bool, copies: int) -> None:
    """Put a unit in a slot. On a circle, the copies of a flat one add up to a constant."""
    flat = periodic and inverse_width < FLAT
    table[_PEAK, slot] = math.sqrt(2 * math.pi) / inverse_width / (2 * copies + 1) if flat else 1.0
    table[_INVERSE_WIDTH, slot] = 0.0 if flat else inverse_width
    for axis in range(len(center)):
        table[_CENTER + axis, slot] = center[axis]


@leaf
def _write_units(
    design: np.ndarray, table: np.ndarray, data: Regression, start: int, rows: int, size: int, copies: int
) -> None:
    """Write the units' entries in a panel's rows. An entry has a term for each copy, at the row and any earlier one."""
    x, height, aspect = data.x, data.height, data.aspect
    for at in range(0, size, LANES):
        if copies == 0 and len(data.lag) == 0:
            for i in range(rows):
                store(design, i, at, height[start + i] * _units_at(table, at, x, aspect, start + i, 0))
            continue
        for i in range(rows):
            row, entries = start + i, spread(0.0)
            for copy in range(-copies, copies + 1):
                entries = entries + height[row] * _units_at(table, at, x, aspect, row, copy)
                if len(data.lag):
                    entries = entries - data.lag[row] * _units_at(table, at, x, aspect, data.earlier[row], copy)
            store(design, i, at, entries)


@inlined
def _units_at(table: np.ndarray, at: int, x: np.ndarray, aspect: np.ndarray, row: int, copy: int) -> Any:
    """The values at a row of the units in one register of slots."""
    distance = (x[0, np.uint64(row)] + copy - load(table, _CENTER, at)) * aspect[0]
    square, inverse_width = distance * distance, load(table, _INVERSE_WIDTH, at)
    for axis in range(np.uint64(1), np.uint64(len(x))):
        distance = (x[axis, np.uint64(row)] - load(table, _CENTER + np.int64(axis), at)) * aspect[axis]
        square = square + distance * distance
    return load(table, _PEAK, at) * bell(at_most(square * (inverse_width * inverse_width), _MOST_SQUARE))


@leaf
def _add_products(front: np.ndarray, size: int, sign: float, rows: np.ndarray, first: int, last: int) -> None:
    """Add the outer products of some rows, times a sign, to the lower tiles of the front."""
    for top in range(0, size, TILE):
        for at in range(0, top + TILE, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0.0)  # a tile's sums stay in registers
            for n in range(np.uint64(first), np.uint64(last)):
                left, right = rows[n, np.uint64(top) :], load(rows, n, at)
                s0, s1, s2, s3 = s0 + left[0] * right, s1 + left[1] * right, s2 + left[2] * right, s3 + left[3] * right
                s4, s5, s6, s7 = s4 + left[4] * right, s5 + left[5] * right, s6 + left[6] * right, s7 + left[7] * right
            for r, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(front, top + r, at, load(front, top + r, at) + sign * sums)


@inlined
def _eliminate(
    factor: np.ndarray, n: int, first: int, front: np.ndarray, table: np.ndarray, slot: int, size: int
) -> float:
    """Find row n of the factor, and return its diagonal. The front does not yet allow for rows `first` up to n."""
    lower, own = (slot // TILE + 1) * TILE, np.uint64(slot)
    for other in range(np.uint64(lower), np.uint64(size)):
        front[own, other] = front[other, own]
    pivot = front[own, own]
    for earlier in range(np.uint64(first), np.uint64(n)):
        pivot -= factor[earlier, own] ** 2
    diagonal = np.sqrt(pivot)
    for at in range(0, size, LANES):
        row = load(front, slot, at)
        for earlier in range(np.uint64(first), np.uint64(n)):
            row = row - factor[earlier, own] * load(factor, earlier, at)
        store(factor, n, at, row * load(table, _HELD, at) * (1 / diagonal))
    table[_HELD, own] = table[_PEAK, own] = 0
    return diagonal
