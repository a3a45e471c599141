"""The marginal likelihood of a set of units, and draws of their weights.

The weights' precision gets a frontal Cholesky factorisation. It goes through the rows a panel at a time, and its dense
frontal matrix has a slot only for each unit that touches the panel. That costs (rows + units) · slots².
``stan_models/marginal_likelihood.hpp`` does the same for NUTS, and adds the gradient.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf, merged
from porbnet_stan.numerics.lanes import LANES, aligned, at_most, blank, floor, lanes_of, load, store, total
from porbnet_stan.numerics.units import FLAT, bell
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.schedule import Schedule, schedule

_TILE = 8  # the rows of a product that are held in registers at once
_FEWEST_IN_SINGLE = 8  # units; fewer fit in a register of doubles
_OVERLAPPING = 2.5  # an inverse width under which a unit's copies add up to more than `suits_single` allows for
_HELD, _PEAK, _INVERSE_WIDTH, _CENTER = range(4)  # the rows of the table of slots; each input has a row of centers


class Workspace(NamedTuple):
    """The matrices of a factorisation, each of which has a column for each slot."""

    factor: np.ndarray  # its rows are in the order in which their columns leave
    frontal: np.ndarray  # the lower tiles of what is still to be factorised
    design: np.ndarray
    table: np.ndarray  # what each slot holds


@merged
def log_marginal(data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> float:
    """Find the log marginal likelihood, less the terms that no unit changes. It is NaN if rounding spoils it."""
    weights = np.zeros(len(centers) + len(data.linear))
    if (
        data.single
        and len(centers) >= _FEWEST_IN_SINGLE
        and not (data.periodic and inverse_widths.min() < _OVERLAPPING)
    ):
        return _solve(weights, data, centers, inverse_widths, np.float32)
    return _solve(weights, data, centers, inverse_widths, np.float64)


@merged
def draw_weights(
    data: Regression, centers: np.ndarray, inverse_widths: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the exact conditional, given a standard normal value for each unit and coefficient.

    Returns the weights, and the coefficients over their prior sds.
    """
    values = noise.copy()
    _solve(values, data, centers, inverse_widths, np.float64)
    return data.weight_sd * values[: len(centers)], values[len(centers) :]


@compiled
def _solve(values: np.ndarray, data: Regression, centers: np.ndarray, inverse_widths: np.ndarray, dtype: type) -> float:
    """Turn standard normal `values` into weights. If they were zeros, the result is the log marginal likelihood."""
    plan = schedule(data, centers, inverse_widths)
    slots, rows = _round_up(plan.sizes.max(), max(_TILE, lanes_of(dtype))), len(data.response)
    a, b, c = len(values), len(values) + slots, len(values) + slots + rows
    work = aligned(c + _CENTER + len(data.x) + 1, slots, dtype)
    parts = Workspace(factor=work[:a], frontal=work[a:b], design=work[b:c], table=work[c:])
    _write_design(plan, data, centers, inverse_widths, parts)
    log_determinant = _factorise(plan, parts)
    return -0.5 * _substitute_back(values, plan, data, parts, work[-1:]) - log_determinant


@leaf
def _substitute_back(values: np.ndarray, plan: Schedule, data: Regression, work: Workspace, known: np.ndarray) -> float:
    """Find the weights w, and return |y − Ψw|² + |w|² − |y|². At its minimum, errors in w hardly change that."""
    factor, design = work.factor, work.design
    known[0, 0], squares = -1, 0.0
    for panel in range(len(plan.sizes) - 1, -1, -1):
        size, start = plan.sizes[panel], panel * plan.rows_per_panel
        for n in range(plan.leaving_starts[panel + 1] - 1, plan.leaving_starts[panel] - 1, -1):
            column = plan.leaving[n]
            slot = plan.slots[column]
            known[0, slot] = 0
            values[column] = known[0, slot] = (values[column] - _product(factor, n, known, size)) / factor[n, slot]
            squares += values[column] ** 2
        for row in range(start, min(start + plan.rows_per_panel, len(design))):
            squares += np.float64(_product(design, row, known, size)) ** 2 - data.response[row] ** 2
    return squares


@inlined
def _product(matrix: np.ndarray, row: int, known: np.ndarray, size: int) -> float:
    products = blank(known)
    for at in range(0, size, lanes_of(known)):
        products = products + load(matrix, row, at) * load(known, 0, at)
    return total(products)


@leaf
def _write_design(
    plan: Schedule, data: Regression, centers: np.ndarray, inverse_widths: np.ndarray, work: Workspace
) -> None:
    """Fill the design. A unit keeps its slot through all the panels into which its values are mixed."""
    design, table = work.design, work.table
    for panel in range(len(plan.sizes)):
        for column in plan.entering[plan.entering_starts[panel] : plan.entering_starts[panel + 1]]:
            if column < len(centers):
                _fill_slot(
                    table, plan.slots[column], centers[column], inverse_widths[column], data.periodic, plan.copies
                )
        start = panel * plan.rows_per_panel
        stop = min(start + plan.rows_per_panel, len(design))
        _write_units(design, table, data, start, stop, _round_up(plan.sizes[panel], _TILE), plan.copies)
        for column in plan.leaving[plan.leaving_starts[panel] : plan.leaving_starts[panel + 1]]:
            table[_PEAK, plan.slots[column]] = 0
    for row in range(np.uint64(len(design))):
        design[row, 0] = data.response[row]
        for p in range(np.uint64(len(data.linear))):
            design[row, np.uint64(plan.slots[np.uint64(len(centers)) + p])] = data.linear[p, row]


@leaf
def _factorise(plan: Schedule, work: Workspace) -> float:
    """Fill the factor, and return its log determinant."""
    factor, frontal, design, table = work
    table[_HELD, 0], log_determinant = 1, 0.0
    for panel in range(len(plan.sizes)):
        size, start = _round_up(plan.sizes[panel], _TILE), panel * plan.rows_per_panel
        for column in plan.entering[plan.entering_starts[panel] : plan.entering_starts[panel + 1]]:
            slot = plan.slots[column]
            table[_HELD, slot] = 1
            frontal[slot, slot] += 1  # the column that had the slot has left nothing there but rounding error
        _add_products(frontal, size, 1.0, design, start, min(start + plan.rows_per_panel, len(design)))

        first, last, product = plan.leaving_starts[panel], plan.leaving_starts[panel + 1], 1.0
        for n in range(first, last):
            slot = plan.slots[plan.leaving[n]]
            product *= _eliminate(factor, n, first, frontal, table, slot, size)
            if product > 1e100 or n == last - 1:  # one logarithm serves many pivots
                log_determinant, product = log_determinant + math.log(product), 1.0
        if first < last and panel + 1 < len(plan.sizes):
            _add_products(frontal, size, -1.0, factor, first, last)
    return log_determinant


@inlined
def _fill_slot(
    table: np.ndarray, slot: int, center: np.ndarray, inverse_width: float, periodic: bool, copies: int
) -> None:
    """Put a unit in a slot. On a circle, the copies of a flat one add up to a constant."""
    flat = periodic and inverse_width < FLAT
    table[_PEAK, slot] = math.sqrt(2 * math.pi) / inverse_width / max(copies, 1) if flat else 1.0
    table[_INVERSE_WIDTH, slot] = 0.0 if flat else inverse_width
    for axis in range(len(center)):
        table[_CENTER + axis, slot] = center[axis]


@leaf
def _write_units(
    design: np.ndarray, table: np.ndarray, data: Regression, start: int, stop: int, size: int, copies: int
) -> None:
    """Write the units' entries in a panel's rows, or add them to the rows into which those are mixed."""
    x, height, aspect, (starts, rows, entries) = data.x, data.height, data.aspect, data.mixing
    for at in range(0, size, lanes_of(design)):
        if len(starts):
            for place in range(start, stop):
                values = height[place] * _copies_at(table, at, x, aspect, place, copies)
                for n in range(starts[np.uint64(place)], starts[np.uint64(place + 1)]):
                    store(design, rows[n], at, load(design, rows[n], at) + entries[n] * values)
        elif copies:
            for row in range(start, stop):
                store(design, row, at, height[row] * _copies_at(table, at, x, aspect, row, copies))
        else:
            for row in range(start, stop):
                distance = x[0, np.uint64(row)] - load(table, _CENTER, at)
                store(design, row, at, height[row] * _units_at(table, at, x, aspect, row, distance))


@inlined
def _copies_at(table: np.ndarray, at: int, x: np.ndarray, aspect: np.ndarray, row: int, copies: int) -> Any:
    """Sum at a row the nearest copies of the units in one register of slots."""
    distance = x[0, np.uint64(row)] - load(table, _CENTER, at)
    if copies:
        distance = distance - floor(distance + copies / 2)
    values = _units_at(table, at, x, aspect, row, distance)
    for copy in range(1, copies):
        values = values + _units_at(table, at, x, aspect, row, distance + float(copy))
    return values


@inlined
def _units_at(table: np.ndarray, at: int, x: np.ndarray, aspect: np.ndarray, row: int, along_first: Any) -> Any:
    """Evaluate at a row the units in one register of slots, given their distances along the first input."""
    distance = along_first * aspect[0]
    square, inverse_width = distance * distance, load(table, _INVERSE_WIDTH, at)
    for axis in range(np.uint64(1), np.uint64(len(x))):
        distance = (x[axis, np.uint64(row)] - load(table, _CENTER + np.int64(axis), at)) * aspect[axis]
        square = square + distance * distance
    # A limit keeps products of far entries clear of subnormal numbers, which are slow.
    limit, squarings = (120.0, 6) if lanes_of(table) == LANES else (32.0, 3)
    return load(table, _PEAK, at) * bell(at_most(square * (inverse_width * inverse_width), limit), squarings)


@leaf
def _add_products(frontal: np.ndarray, size: int, sign: float, rows: np.ndarray, first: int, last: int) -> None:
    """Add the outer products of some rows, times a sign, to the lower tiles of the frontal matrix."""
    for top in range(0, size, _TILE):
        for at in range(0, top + _TILE, lanes_of(frontal)):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = blank(frontal)  # a tile's sums stay in registers
            for n in range(np.uint64(first), np.uint64(last)):
                left, right = rows[n, np.uint64(top) :], load(rows, n, at)
                s0, s1, s2, s3 = s0 + left[0] * right, s1 + left[1] * right, s2 + left[2] * right, s3 + left[3] * right
                s4, s5, s6, s7 = s4 + left[4] * right, s5 + left[5] * right, s6 + left[6] * right, s7 + left[7] * right
            for r, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(frontal, top + r, at, load(frontal, top + r, at) + sign * sums)


@inlined
def _eliminate(
    factor: np.ndarray, n: int, first: int, frontal: np.ndarray, table: np.ndarray, slot: int, size: int
) -> float:
    """Find row n of the factor, and return its diagonal. The frontal matrix still holds rows `first` up to n."""
    lower, own = _round_up(slot + 1, _TILE), np.uint64(slot)
    for other in range(np.uint64(lower), np.uint64(size)):
        frontal[own, other] = frontal[other, own]
    pivot = frontal[own, own]
    for earlier in range(np.uint64(first), np.uint64(n)):
        pivot -= factor[earlier, own] ** 2
    diagonal = np.sqrt(pivot)
    for at in range(0, size, lanes_of(frontal)):
        row = load(frontal, slot, at)
        for earlier in range(np.uint64(first), np.uint64(n)):
            row = row - factor[earlier, own] * load(factor, earlier, at)
        store(factor, n, at, row * load(table, _HELD, at) * (1 / diagonal))
    table[_HELD, own] = 0
    return diagonal


@inlined
def _round_up(count: int, step: int) -> int:
    return (count + step - 1) // step * step
