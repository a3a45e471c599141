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


@compiled
def make_column(rows: int) -> Column:
    """Make room for a column of so many rows."""
    return Column(rows=np.empty(rows + 1, np.uint32), values=np.empty(rows + 1), unit=np.empty(rows))


@leaf
def load_unit(column: Column, data: Regression, center: np.ndarray, inverse_width: float) -> int:
    """Write a unit's entries, and return their number."""
    unit, count = column.unit, np.uint64(0)
    if data.periodic and wraps(center[0], inverse_width):
        start, stop = fill_wrapped_unit(unit, data.x[0], center[0], inverse_width)
    else:
        start, stop = fill_unit(unit, data.x, center, inverse_width, data.aspect, data.reach)
    if len(data.lag):
        return _load_differences(column, data, start, stop)
    for i in range(np.uint64(start), np.uint64(stop)):
        column.rows[count], column.values[count] = i, unit[i] * data.height[i]
        count += np.uint64(unit[i] != 0)
    return int(np.int64(count))


@leaf
def _load_differences(column: Column, data: Regression, start: int, stop: int) -> int:
    """Under a serial noise, a unit also reaches the rows that follow those that it covers."""
    unit, count = column.unit, 0
    for i in range(max(start - data.band[0], 0), min(stop + data.band[1], len(unit))):
        own, earlier = unit[i] if start <= i < stop else 0.0, data.earlier[i]
        value = data.height[i] * own - (data.lag[i] * unit[earlier] if start <= earlier < stop else 0.0)
        column.rows[count], column.values[count] = i, value
        count += value != 0
    return count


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
