"""One unit's column of the design, as the rows that it touches and its values there."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.units import fill_unit, fill_wrapped_unit, wraps
from porbnet_stan.sampling.collapsed.regression import Regression


class Column(NamedTuple):
    """Room for a column. Whoever fills it says how many entries it has."""

    rows: np.ndarray
    values: np.ndarray
    unit: np.ndarray  # the unit's own value at each row
    mixed: np.ndarray  # zeros, in which its mixed values are summed


@compiled
def make_column(rows: int) -> Column:
    """Make room for a column of so many rows."""
    entries = np.empty(rows + 1, np.uint32), np.empty(rows + 1)
    return Column(rows=entries[0], values=entries[1], unit=np.empty(rows), mixed=np.zeros(rows))


@leaf
def load_unit(column: Column, data: Regression, center: np.ndarray, inverse_width: float) -> int:
    """Write a unit's entries, and return their number."""
    unit, count = column.unit, np.uint64(0)
    if data.periodic and wraps(center[0], inverse_width):
        start, stop = fill_wrapped_unit(unit, data.x[0], center[0], inverse_width)
    else:
        start, stop = fill_unit(unit, data.x, center, inverse_width, data.aspect, data.reach)
    if len(data.mixing.starts):
        return _load_mixed(column, data, start, stop)
    for i in range(np.uint64(start), np.uint64(stop)):
        column.rows[count], column.values[count] = i, unit[i] * data.height[i]
        count += np.uint64(unit[i] != 0)
    return int(np.int64(count))


@leaf
def _load_mixed(column: Column, data: Regression, start: int, stop: int) -> int:
    """Mix a unit's values, from a start to a stop, into all the rows that they reach."""
    (starts, rows, entries), mixed = data.mixing, column.mixed
    low, high, count = np.uint64(len(mixed)), np.uint64(0), np.uint64(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        first, last, value = np.uint64(starts[i]), np.uint64(starts[i + np.uint64(1)]), column.unit[i] * data.height[i]
        if value != 0 and first < last:
            low, high = min(low, np.uint64(rows[first])), max(high, np.uint64(rows[last - np.uint64(1)]) + np.uint64(1))
            for n in range(first, last):
                mixed[rows[n]] += entries[n] * value
    for i in range(low, high):
        column.rows[count], column.values[count] = i, mixed[i]
        count += np.uint64(mixed[i] != 0)
        mixed[i] = 0
    return int(np.int64(count))


@leaf
def load_linear(column: Column, values: np.ndarray) -> int:
    """Write the entries of the bias or a covariate, and return their number."""
    for i in range(np.uint64(len(values))):
        column.rows[i], column.values[i] = i, values[i]
    return len(values)


@leaf
def add_units(total: np.ndarray, column: Column, data: Regression, units: np.ndarray, sign: float) -> None:
    """Add weighted units to a total for each row. A row of `units` has a center, an inverse width and a weight."""
    for k in range(len(units)):
        unit = units[k]
        if unit[-1] != 0:
            for n in range(np.uint64(load_unit(column, data, unit[:-2], unit[-2]))):
                total[column.rows[n]] += sign * unit[-1] * column.values[n]
