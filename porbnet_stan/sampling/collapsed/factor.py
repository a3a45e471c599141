"""The Cholesky factor R of the weights' posterior precision, as columns join it and leave it one at a time.

Each column has a place in R, and a slot in the design. A new column takes the last place, and those after a removed one
move up. Slots never move. R is read in whole registers, so whatever lies outside its triangle only has to be finite.
"""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined, leaf
from porbnet_stan.numerics.lanes import LANES, aligned, blank, load, store
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.sampling.collapsed.columns import Column

index = np.uint64  # unsigned indices cannot wrap around, which saves a check
_STRIDE = 4 * LANES  # the slots whose products are summed at once
_U, _RECIPROCAL, _CANDIDATE, _DIRECTION, _SPARE, _PRODUCTS = range(6)  # the rows of `Factor.vectors`


class Factor(NamedTuple):
    """A factor of as many columns as its user counts."""

    response: np.ndarray
    design: np.ndarray  # (rows, slots)
    touched: np.ndarray  # (slots, 1 + rows): how many rows a slot's column has entries in, and then which
    slots: np.ndarray  # each place's; those after the last column's are free
    R: np.ndarray
    vectors: np.ndarray


@compiled
def allocate(response: np.ndarray, room: int) -> Factor:
    """Make a factor of no columns, with room for at least `room`. It shares the response, which `restart` follows."""
    width = -(-room // _STRIDE) * _STRIDE
    # Rows of an odd number of cache lines spread a column over all of the cache's sets.
    design, touched = aligned(len(response), width + 8, np.float64), np.empty((width, len(response) + 1), np.uint32)
    for slot in range(width):
        touched[slot, 0] = 0
    R, vectors = aligned(width, width + LANES, np.float64), aligned(6, width + LANES, np.float64)
    return Factor(response=response, design=design, touched=touched, slots=np.arange(width), R=R, vectors=vectors)


@leaf
def restart(factor: Factor, kept: np.ndarray) -> None:
    """Drop all but the first columns, which are the rows of `kept`, and take up the response's present values."""
    for place in range(len(factor.slots)):
        factor.slots[place] = place
    for place in range(len(kept)):
        factor.vectors[_SPARE, place] = dot(kept[place], factor.response)
    _solve(factor, 0, len(kept), _U)


@leaf
def try_column(factor: Factor, size: int, column: Column, entries: int) -> tuple[float, float]:
    """Find the precision of a candidate's weight, and that times the weight's mean, if it joined `size` columns."""
    design, vectors, rows, values = factor.design, factor.vectors, column.rows, column.values
    top, precision, shift = 0, 1.0, 0.0
    for place in range(index(size)):
        top = max(top, factor.slots[place])
    for at in range(0, top + 1, _STRIDE):
        a = b = c = d = blank(design)
        for n in range(index(entries)):
            a, b = a + values[n] * load(design, rows[n], at), b + values[n] * load(design, rows[n], at + LANES)
            c = c + values[n] * load(design, rows[n], at + 2 * LANES)
            d = d + values[n] * load(design, rows[n], at + 3 * LANES)
        for part, sums in enumerate((a, b, c, d)):
            store(vectors, _PRODUCTS, at + part * LANES, sums)
    for n in range(index(entries)):
        precision, shift = precision + values[n] ** 2, shift + values[n] * factor.response[rows[n]]
    for place in range(index(size)):
        vectors[_SPARE, place] = vectors[_PRODUCTS, index(factor.slots[place])]
    _solve(factor, 0, size, _CANDIDATE)
    explained = _dot(vectors, _CANDIDATE, _U, 0, size)
    return precision - _dot(vectors, _CANDIDATE, _CANDIDATE, 0, size), shift - explained


@leaf
def inspect_column(factor: Factor, size: int, place: int) -> tuple[float, float]:
    """Find the precision of a present column's weight, and that times the weight's mean."""
    vectors = factor.vectors
    for at in range(place // LANES * LANES, size, LANES):
        store(vectors, _SPARE, at, blank(vectors))
    vectors[_SPARE, place] = 1
    _solve(factor, place, size, _DIRECTION)
    precision = 1 / _dot(vectors, _DIRECTION, _DIRECTION, place, size)
    return precision, precision * _dot(vectors, _DIRECTION, _U, place, size)


@leaf
def overlap(factor: Factor, size: int, place: int) -> float:
    """Find the coefficient of the inspected column, in the regression of the candidate on the present ones."""
    return _dot(factor.vectors, _CANDIDATE, _DIRECTION, place, size)


@inlined
def gain(precision: float, shift: float) -> float:
    """Find the log marginal likelihood with a column, less that without it."""
    return 0.5 * (shift * shift / precision - np.log(precision))


@leaf
def append(factor: Factor, size: int, column: Column, entries: int, precision: float, shift: float) -> None:
    """Add the candidate of the last `try_column`."""
    R, vectors, slot = factor.R, factor.vectors, index(factor.slots[size])
    for n in range(index(1), index(factor.touched[slot, 0] + 1)):
        factor.design[factor.touched[slot, n], slot] = 0
    factor.touched[slot, 0] = entries
    for n in range(index(entries)):
        factor.design[column.rows[n], slot], factor.touched[slot, n + index(1)] = column.values[n], column.rows[n]
    for place in range(index(size)):
        R[place, index(size)] = vectors[_CANDIDATE, place]
    R[size, size] = math.sqrt(precision)
    vectors[_RECIPROCAL, size], vectors[_U, size] = 1 / R[size, size], shift / R[size, size]


@leaf
def remove(factor: Factor, size: int, place: int, inspected: int) -> None:
    """Take out the column that was last inspected, among `inspected` columns. At most one has joined since.

    Its row of R is rotated into the rows below. The angles follow from the inspection, so none waits for the last.
    """
    R, vectors, slot = factor.R, factor.vectors, factor.slots[place]
    if inspected < size:
        vectors[_DIRECTION, inspected] = -overlap(factor, inspected, place) * vectors[_RECIPROCAL, inspected]
    for j in range(place):
        for at in range(place, size - 1, LANES):
            store(R, j, at, load(R, j, at + 1))
    for at in range(place // LANES * LANES, size - 1, LANES):
        store(vectors, _SPARE, at, load(R, place, at + 1))

    spare_u, length = vectors[_U, place], vectors[_DIRECTION, place]
    squares = length**2
    for j in range(place, size - 1):
        own = vectors[_DIRECTION, index(j + 1)]
        squares += own**2
        shorter, length = length, math.sqrt(squares)
        cosine, sine = shorter * (1 / length), -own * (1 / length)
        for at in range(j // LANES * LANES, size - 1, LANES):
            row, spare = load(R, j + 1, at + 1), load(vectors, _SPARE, at)
            store(R, j, at, cosine * row + sine * spare)
            store(vectors, _SPARE, at, cosine * spare - sine * row)
        u = vectors[_U, index(j + 1)]
        vectors[_U, index(j)], spare_u = cosine * u + sine * spare_u, cosine * spare_u - sine * u
        vectors[_RECIPROCAL, index(j)] = cosine * vectors[_RECIPROCAL, index(j + 1)]
        factor.slots[index(j)] = factor.slots[index(j + 1)]
    factor.slots[size - 1] = slot


@leaf
def turn_into_weights(factor: Factor, noise: np.ndarray) -> None:
    """Turn a standard normal value for each column into a draw of its weight, over the prior sd."""
    for j in range(len(noise) - 1, -1, -1):
        value = noise[j] + factor.vectors[_U, j]
        for k in range(index(j + 1), index(len(noise))):
            value -= factor.R[index(j), k] * noise[k]
        noise[j] = value * factor.vectors[_RECIPROCAL, j]


@inlined
def _solve(factor: Factor, first: int, size: int, answer: int) -> None:
    """Write R⁻ᵀ times the spare vector, which is zero before `first`, to another of the vectors."""
    R, vectors = factor.R, factor.vectors
    for j in range(first, size):
        entry = vectors[answer, index(j)] = vectors[_SPARE, index(j)] * vectors[_RECIPROCAL, index(j)]
        for at in range((j + 1) // LANES * LANES, size, LANES):
            store(vectors, _SPARE, at, load(vectors, _SPARE, at) - entry * load(R, j, at))


@inlined
def _dot(vectors: np.ndarray, a: int, b: int, first: int, size: int) -> float:
    total = 0.0
    for i in range(index(first), index(size)):
        total += vectors[a, i] * vectors[b, i]
    return total
