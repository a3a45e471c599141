"""The Cholesky factor of the weights' posterior precision, and its rank-one updates.

Scale the design Ψ so that weights have unit prior variance and rows unit noise. With R'R = I + Ψ'Ψ and
u = R⁻ᵀΨ'y, the log marginal likelihood is u'u / 2 − Σ log R_ii, plus terms that no unit changes.

Each unit has a slot, and so has the bias. A new unit takes the next slot. A removed one leaves its slot
behind as a row and column of the identity, which costs less than closing the gap.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.compiled import kernel, leaf
from porbnet_stan.network import REACH, bell, support

# Unsigned indices cannot wrap around, which lets loops over them use SIMD.
index = np.uint64


class Regression(NamedTuple):
    """What the marginal likelihood depends on, besides the units."""

    x: np.ndarray  # sorted
    root_precision: np.ndarray  # of each row
    response: np.ndarray  # times root_precision
    weight_sd: float
    bias_sd: float


class Factor(NamedTuple):
    """Arrays with one entry, or one row, for each slot."""

    centers: np.ndarray
    scales: np.ndarray
    start: np.ndarray  # a column of Ψ is defined from `start` to `stop`, and is zero elsewhere
    stop: np.ndarray
    columns: np.ndarray
    R: np.ndarray
    u: np.ndarray


@kernel
def allocate(slots: int, rows: int) -> Factor:
    start, stop = np.empty(slots, np.int64), np.empty(slots, np.int64)
    columns, root = np.empty((slots, rows)), np.empty((slots, slots))
    return Factor(np.empty(slots), np.empty(slots), start, stop, columns, root, np.empty(slots))


@leaf
def load(factor: Factor, data: Regression, slot: int, center: float, scale: float) -> float:
    """Put a unit's column in a slot, and return its product with the response. The bias has scale zero."""
    x, root_precision, response, columns = data.x, data.root_precision, data.response, factor.columns
    start, stop = support(x, center, scale)
    factor.centers[slot], factor.scales[slot], factor.start[slot], factor.stop[slot] = (
        center,
        scale,
        start,
        stop,
    )
    sd = data.weight_sd if scale > 0 else data.bias_sd
    product = 0.0
    for i in range(index(start), index(stop)):
        value = sd * root_precision[i] * bell((x[i] - center) * scale)
        columns[index(slot), i] = value
        product += value * response[i]
    return product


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


@kernel
def factorise(factor: Factor, data: Regression, centers: np.ndarray, scales: np.ndarray) -> float:
    """Fill slots 0 to K − 1 with the units and slot K with the bias. Returns the log marginal likelihood.

    In order of where they stop, the units that overlap a given one come just before it, and the factor
    has no other nonzero entries. The result is NaN if rounding error has spoilt the factor.
    """
    size, R, u = len(centers), factor.R, factor.u
    order = np.argsort(centers + REACH / scales)
    first = np.empty(size + 1, np.int64)
    reciprocal, row = np.empty(size + 1), np.empty(size + 1)
    R[: size + 1, : size + 1] = 0
    total = 0.0
    for i in range(size + 1):
        if i < size:
            projection = load(factor, data, i, centers[order[i]], scales[order[i]])
        else:
            projection = load(factor, data, i, 0.0, 0.0)
        lowest = i
        while lowest > 0 and factor.stop[lowest - 1] > factor.start[i]:
            lowest -= 1
        first[i] = lowest
        overlaps(factor, i, lowest, row)
        pivot = row[i]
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
        total += 0.5 * u[i] ** 2 - np.log(R[i, i])
    return total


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
    total = 0.0
    for i in range(index(first), index(size)):
        total += a[i] * b[i]
    return total


@leaf
def try_unit(
    factor: Factor, data: Regression, size: int, center: float, scale: float, column: np.ndarray
) -> tuple[float, float]:
    """Load a candidate into slot `size`, and write its column of R to `column`.

    Returns the precision of its weight and that times the weight's mean, were it added.
    """
    projection = load(factor, data, size, center, scale)
    overlaps(factor, size, 0, column)
    solve(factor, 0, size, column)
    return column[size] - dot(column, column, 0, size), projection - dot(column, factor.u, 0, size)


@leaf
def inspect_unit(factor: Factor, size: int, slot: int, direction: np.ndarray) -> tuple[float, float]:
    """The same two numbers for a unit that is present. Writes R⁻ᵀ e_slot to `direction`, from `slot` on."""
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
    """Keep the candidate of the last `try_unit`."""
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


@kernel
def draw_weights(
    data: Regression, centers: np.ndarray, scales: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float]:
    """Weights and bias from their exact conditional, given K + 1 standard normal values.

    Returns the network's centers, scales, weights and bias, and the sum of its squared scaled residuals.
    """
    size = len(centers)
    factor = allocate(size + 1, len(data.x))
    factorise(factor, data, centers, scales)
    weights, residual = factor.u + noise, data.response.copy()
    for j in range(size, -1, -1):
        weight = weights[j] = (weights[j] - dot(factor.R[j], weights, j + 1, size + 1)) / factor.R[j, j]
        for i in range(index(factor.start[j]), index(factor.stop[j])):
            residual[i] -= weight * factor.columns[index(j), i]
    bias, squares = data.bias_sd * weights[size], dot(residual, residual, 0, len(residual))
    return factor.centers[:size], factor.scales[:size], data.weight_sd * weights[:size], bias, squares
