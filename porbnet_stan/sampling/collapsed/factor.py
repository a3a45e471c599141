"""The Cholesky factor of the weights' posterior precision, and its rank-one updates.

Scale the design Ψ so that weights have unit prior variance and rows unit noise. With R'R = I + Ψ'Ψ and
u = R⁻ᵀΨ'y, the log marginal likelihood is u'u / 2 − Σ log R_ii, plus terms that no unit changes.

Each unit has a slot, and so have the bias and each covariate. A new unit takes the next slot. A removed one
leaves its slot behind as a row and column of the identity, which costs less than closing the gap.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.units import REACH, fill_unit, fill_wrapped_unit, wraps

# Unsigned indices cannot wrap around, which lets loops over them use SIMD.
index = np.uint64


class Regression(NamedTuple):
    """What the marginal likelihood depends on, besides the units."""

    x: np.ndarray  # (inputs, rows), sorted
    height: np.ndarray  # what a unit is multiplied by in Ψ: each row's root precision, times `weight_sd`
    response: np.ndarray
    linear: np.ndarray  # the columns of Ψ for the bias and the covariates
    aspect: np.ndarray
    weight_sd: float
    periodic: bool = False  # whether x lies on a circle of length one
    lag: np.ndarray = np.empty(
        0
    )  # under a serial noise, what a unit at the `earlier` row is multiplied by, and taken away
    earlier: np.ndarray = np.empty(0, np.int64)
    band: tuple[int, int] = (0, 0)  # how far a row can lie before and after its earlier one


class Factor(NamedTuple):
    """Arrays with one entry, or one row, for each slot."""

    centers: np.ndarray
    inverse_widths: np.ndarray
    start: np.ndarray  # a column of Ψ is defined from `start` to `stop`, and is zero elsewhere
    stop: np.ndarray
    columns: np.ndarray
    R: np.ndarray
    u: np.ndarray
    unit: np.ndarray  # room for one unit's values at the rows


@compiled
def allocate(slots: int, data: Regression) -> Factor:
    """An unfilled factor with room for `slots` columns."""
    inputs, rows = data.x.shape
    start, stop = np.empty(slots, np.int64), np.empty(slots, np.int64)
    columns, root = np.empty((slots, rows)), np.empty((slots, slots))
    return Factor(
        np.empty((slots, inputs)), np.empty(slots), start, stop, columns, root, np.empty(slots), np.empty(len(data.lag))
    )


@leaf
def load(factor: Factor, data: Regression, slot: int, center: np.ndarray, inverse_width: float) -> float:
    """Put a unit's column in a slot, and return its product with the response."""
    height, response, column = data.height, data.response, factor.columns[slot]
    unit = factor.unit if len(data.lag) else column
    if data.periodic and wraps(center[0], inverse_width):
        start, stop = fill_wrapped_unit(unit, data.x[0], center[0], inverse_width)
    else:
        start, stop = fill_unit(unit, data.x, center, inverse_width, data.aspect)
    if len(data.lag):
        start, stop = _difference(column, unit, start, stop, data)
    else:
        for i in range(index(start), index(stop)):
            column[i] *= height[i]
    factor.inverse_widths[slot], factor.start[slot], factor.stop[slot] = inverse_width, start, stop
    for axis in range(len(center)):
        factor.centers[slot, axis] = center[axis]
    return dot(column, response, start, stop)


@leaf
def _difference(column: np.ndarray, unit: np.ndarray, start: int, stop: int, data: Regression) -> tuple[int, int]:
    """Write the column of a unit under a serial noise. It reaches the rows that follow those that the unit covers."""
    first, last = max(start - data.band[0], 0), min(stop + data.band[1], len(column))
    for i in range(first, last):
        own, earlier = unit[i] if start <= i < stop else 0.0, data.earlier[i]
        column[i] = data.height[i] * own - (data.lag[i] * unit[earlier] if start <= earlier < stop else 0.0)
    return first, last


@leaf
def load_linear(factor: Factor, data: Regression, slot: int, values: np.ndarray) -> float:
    """Put the column of the bias or a covariate in a slot, and return its product with the response."""
    factor.start[slot], factor.stop[slot] = 0, len(values)
    for i in range(index(len(values))):
        factor.columns[index(slot), i] = values[i]
    return dot(values, data.response, 0, len(values))


@leaf
def overlaps(factor: Factor, slot: int, first: int, out: np.ndarray) -> None:
    """Write entries `first` to `slot` of a slot's row of I + Ψ'Ψ to `out`."""
    columns, start, stop, own = factor.columns, factor.start, factor.stop, index(slot)
    for other in range(index(first), index(slot + 1)):
        total = 0.0
        for i in range(index(max(start[own], start[other])), index(min(stop[own], stop[other]))):
            total += columns[own, i] * columns[other, i]
        out[other] = total
    out[slot] += 1


@compiled
def factorise(factor: Factor, data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> float:
    """Fill the first K slots with the units, and the next with the bias and the covariates.

    Returns the log marginal likelihood, which is not finite if rounding error has spoilt the factor.
    """
    count, size, u = len(centers), len(centers) + len(data.linear), factor.u
    ends = centers[:, 0] + REACH / inverse_widths
    for i in range(count):
        if data.periodic and wraps(centers[i, 0], inverse_widths[i]):
            ends[i] += 1  # it covers all the rows, so it must follow those that do not
    order = np.argsort(ends)
    for i in range(count):
        u[i] = load(factor, data, i, centers[order[i]], inverse_widths[order[i]])
    for i in range(count, size):
        u[i] = load_linear(factor, data, i, data.linear[i - count])
    if len(data.x) == 1:
        _factorise_envelope(factor, size)
    else:
        _factorise_dense(factor, size)
    total = 0.0
    for i in range(size):
        total += 0.5 * u[i] ** 2 - np.log(factor.R[i, i])
    return total


@compiled
def _factorise_envelope(factor: Factor, size: int) -> None:
    """Factorise for one input, skipping the entries of R that are zero.

    With the units in order of where they stop, those that overlap one come just before it, and R is zero elsewhere.
    """
    R, u = factor.R, factor.u
    first, reciprocal, row = np.empty(size, np.int64), np.empty(size), np.empty(size)
    R[:size, :size] = 0
    for i in range(size):
        lowest = i
        while lowest > 0 and factor.stop[lowest - 1] > factor.start[i]:
            lowest -= 1
        first[i] = lowest
        overlaps(factor, i, lowest, row)
        pivot, projection = row[i], u[i]
        for j in range(index(lowest), index(i)):
            entry = row[j]
            for k in range(index(max(lowest, first[j])), j):
                entry -= row[k] * R[k, j]
            entry *= reciprocal[j]
            row[j] = R[j, i] = entry
            pivot -= entry * entry
            projection -= entry * u[j]
        R[i, i] = np.sqrt(pivot)
        reciprocal[i] = 1 / R[i, i]
        u[i] = projection * reciprocal[i]


@compiled
def _factorise_dense(factor: Factor, size: int) -> None:
    precision = factor.columns[:size] @ factor.columns[:size].T
    for i in range(size):
        precision[i, i] += 1
    try:
        lower = np.linalg.cholesky(precision)
    except Exception:  # numba can catch nothing narrower
        lower = np.full((size, size), np.nan).T
    for i in range(size):
        for j in range(size):
            factor.R[i, j] = lower[j, i]
    solve(factor, 0, size, factor.u)


@compiled
def log_marginal(data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> float:
    """The log marginal likelihood of a set of units, less the terms that no unit changes."""
    return factorise(allocate(len(centers) + len(data.linear), data), data, centers, inverse_widths)


@leaf
def solve(factor: Factor, first: int, size: int, vector: np.ndarray) -> None:
    """Replace a vector that is zero before `first` by R⁻ᵀ times it."""
    R = factor.R
    for j in range(index(first), index(size)):
        if vector[j] != 0:
            entry = vector[j] = vector[j] / R[j, j]
            for k in range(j + index(1), index(size)):
                vector[k] -= entry * R[j, k]


@leaf
def dot(a: np.ndarray, b: np.ndarray, first: int, size: int) -> float:
    """The dot product of entries `first` up to `size` of two vectors."""
    total = 0.0
    for i in range(index(first), index(size)):
        total += a[i] * b[i]
    return total


@leaf
def try_unit(
    factor: Factor, data: Regression, size: int, center: np.ndarray, inverse_width: float, column: np.ndarray
) -> tuple[float, float]:
    """Load a candidate into slot `size`, and write its column of R to `column`.

    Returns the precision of its weight and that times the weight's mean, were it added.
    """
    projection = load(factor, data, size, center, inverse_width)
    overlaps(factor, size, 0, column)
    solve(factor, 0, size, column)
    return column[size] - dot(column, column, 0, size), projection - dot(column, factor.u, 0, size)


@leaf
def inspect_unit(factor: Factor, size: int, slot: int, direction: np.ndarray) -> tuple[float, float]:
    """The precision of a present unit's weight, and that times the weight's mean.

    R⁻ᵀ e_slot is written to `direction`, from `slot` on.
    """
    for i in range(index(slot), index(size)):
        direction[i] = 0
    direction[slot] = 1
    solve(factor, slot, size, direction)
    precision = 1 / dot(direction, direction, slot, size)
    return precision, precision * dot(direction, factor.u, slot, size)


@leaf
def gain(precision: float, shift: float) -> float:
    """The log marginal likelihood with a unit, less that without it."""
    return 0.5 * (shift * shift / precision - np.log(precision))


@leaf
def append(factor: Factor, size: int, column: np.ndarray, precision: float, shift: float) -> None:
    """Add the candidate of the last `try_unit` to the factor."""
    R = factor.R
    for j in range(index(size)):
        R[j, size] = column[j]
    R[size, size] = math.sqrt(precision)
    factor.u[size] = shift / R[size, size]


@leaf
def remove(factor: Factor, size: int, slot: int, spare: np.ndarray) -> None:
    """Take a unit out, and rotate its row of R into the rows below. `spare` is overwritten."""
    R, u = factor.R, factor.u
    for k in range(index(slot + 1), index(size)):
        spare[k] = R[slot, k]
        R[slot, k] = 0
    for j in range(index(slot)):
        R[j, slot] = 0
    spare_u = u[slot]
    R[slot, slot], u[slot], factor.stop[slot] = 1, 0, 0
    for j in range(index(slot + 1), index(size)):
        if abs(spare[j]) > 1e-100:
            length = math.sqrt(R[j, j] ** 2 + spare[j] ** 2)
            cosine, sine = R[j, j] / length, spare[j] / length
            for k in range(j, index(size)):
                R[j, k], spare[k] = cosine * R[j, k] + sine * spare[k], cosine * spare[k] - sine * R[j, k]
            u[j], spare_u = cosine * u[j] + sine * spare_u, cosine * spare_u - sine * u[j]


@compiled
def draw_weights(
    data: Regression, centers: np.ndarray, inverse_widths: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Draw the weights and coefficients from their exact conditional, given a standard normal value for each.

    Returns the centers and inverse widths in a new order, their weights, and the coefficients over their prior sds.
    """
    count, size = len(centers), len(noise)
    factor = allocate(size, data)
    factorise(factor, data, centers, inverse_widths)
    values = factor.u + noise
    for j in range(size - 1, -1, -1):
        values[j] = (values[j] - dot(factor.R[j], values, j + 1, size)) / factor.R[j, j]
    return factor.centers[:count], factor.inverse_widths[:count], data.weight_sd * values[:count], values[count:]
