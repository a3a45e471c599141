"""When each unit is in the frontal matrix of the factorisation, and in which of its slots.

``stan_models/schedule.hpp`` makes the same plan for NUTS, and explains it.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.units import FLAT, count_below
from porbnet_stan.sampling.collapsed.regression import Regression


class Schedule(NamedTuple):
    """The columns are the units, and then the bias and the covariates. Those that touch no row are in no panel."""

    rows_per_panel: int
    copies: int  # the nearest ones, that an entry of the design sums on a circle; 0 if no unit reaches past an end
    entering: np.ndarray  # the columns, panel by panel
    entering_starts: np.ndarray  # where each panel's begin, and the last one's end
    leaving: np.ndarray
    leaving_starts: np.ndarray
    slots: np.ndarray  # each column's; slot 0 is the response's
    sizes: np.ndarray  # the slots that each panel needs


@compiled
def schedule(data: Regression, centers: np.ndarray, inverse_widths: np.ndarray) -> Schedule:
    """Cut the rows into panels, and plan when each column enters and leaves the frontal matrix."""
    (inputs, rows), columns = data.x.shape, len(centers) + len(data.linear)
    rows_per_panel = min(max((4 if inputs == 1 else 16) * rows // (len(centers) + 1), 6), 32)
    panels = max(1, -(-rows // rows_per_panel))
    bounds = np.empty((2, panels))
    _bound_panels(bounds[0], bounds[1], data, rows_per_panel)
    lists, starts = np.empty((7, columns + 2), np.int64), np.empty((4, panels + 3), np.int64)
    first, last = lists[0, :columns], lists[1, :columns]
    copies = _find_panels(first, last, bounds[0], bounds[1], data, centers, inverse_widths)
    plan = Schedule(
        rows_per_panel=rows_per_panel,
        copies=copies,
        entering=lists[3],
        entering_starts=starts[0],
        leaving=lists[4],
        leaving_starts=starts[1],
        slots=lists[5],
        sizes=starts[2, :panels],
    )
    _sort(plan.entering, plan.entering_starts, first)
    _sort(plan.leaving, plan.leaving_starts, last)
    order, taken = plan.entering, np.zeros((columns // 64 + 1, panels), np.int64)
    if inputs == 1:  # the longest go first
        order, spared = lists[6], lists[2, :columns]
        for k in range(columns):
            spared[k] = panels - 1 - last[k] + first[k] if first[k] < panels else panels
        _sort(order, starts[3], spared)
    _assign_slots(plan, order[: plan.entering_starts[panels]], first, last, taken)
    return plan


@leaf
def _bound_panels(lows: np.ndarray, highs: np.ndarray, data: Regression, rows_per_panel: int) -> None:
    """Find rising bounds on the first input at each panel's own places, and at those that are mixed into its rows."""
    x, (starts, rows, _), length = data.x[0], data.mixing, np.uint32(rows_per_panel)
    for panel in range(len(lows)):
        start, stop = panel * rows_per_panel, min((panel + 1) * rows_per_panel, len(x))
        lows[panel], highs[panel] = (x[start], x[stop - 1]) if start < stop else (np.inf, -np.inf)
    for i in range(len(starts) - 1):
        if starts[i] < starts[i + 1]:
            first, last = rows[starts[i]] // length, rows[starts[i + 1] - 1] // length
            highs[first], lows[last] = max(highs[first], x[i]), min(lows[last], x[i])
    for panel in range(1, len(lows)):
        highs[panel] = max(highs[panel], highs[panel - 1])
    for panel in range(len(lows) - 2, -1, -1):
        lows[panel] = min(lows[panel], lows[panel + 1])


@leaf
def _find_panels(
    first: np.ndarray,
    last: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    data: Regression,
    centers: np.ndarray,
    inverse_widths: np.ndarray,
) -> int:
    """Write the first and last panel that each column touches, and return the copies that units on a circle need."""
    panels, copies = len(lows), 0
    for k in range(len(first)):
        first[k], last[k] = 0, panels - 1
    for k in range(len(centers)):
        center, reach = centers[k, 0], data.reach / (inverse_widths[k] * data.aspect[0])
        if data.periodic and min(center, 1 - center) < reach:
            copies = max(copies, math.ceil(2 * reach) if inverse_widths[k] >= FLAT else 0)
            continue
        first[k], last[k] = count_below(highs, center - reach), count_below(lows, center + reach) - 1
        if first[k] > last[k]:
            first[k] = last[k] = panels
    return copies


@leaf
def _sort(columns: np.ndarray, starts: np.ndarray, panels: np.ndarray) -> None:
    """Sort the columns by their panels, by counting."""
    for n in range(len(starts)):
        starts[n] = 0
    for panel in panels:
        starts[panel + 2] += 1
    for n in range(1, len(starts)):
        starts[n] += starts[n - 1]
    for column, panel in enumerate(panels):
        columns[starts[panel + 1]] = column
        starts[panel + 1] += 1


@leaf
def _assign_slots(plan: Schedule, order: np.ndarray, first: np.ndarray, last: np.ndarray, taken: np.ndarray) -> None:
    """Give each column in turn the lowest slot that is free in all of its panels. `taken` has a bit for each slot."""
    for panel in range(len(plan.sizes)):
        taken[0, panel] = plan.sizes[panel] = 1
    for column in order:
        start, stop, free, word = np.uint64(first[column]), np.uint64(last[column] + 1), 0, -1
        while not free:
            free, word = -1, word + 1
            for panel in range(start, stop):
                free &= ~taken[word, panel]
        plan.slots[column] = slot = 64 * word + trailing_zeros(free)
        for panel in range(start, stop):
            taken[word, panel] |= free & -free
            plan.sizes[panel] = max(plan.sizes[panel], slot + 1)
