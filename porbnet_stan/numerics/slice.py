"""Slice sampling in one dimension (Neal, 2003), which needs no tuning."""

from collections.abc import Callable

import numpy as np

_MOST_WIDTHS = 8


def slice_step(log_density: Callable[[float], float], start: float, width: float, rng: np.random.Generator) -> float:
    """Take one slice-sampling step, by stepping out and shrinking. `width` may depend on anything but `start`."""
    level = log_density(start) - rng.standard_exponential()
    low = start - width * rng.random()
    high = low + width
    steps_down = rng.integers(_MOST_WIDTHS)
    for _ in range(steps_down):
        if not log_density(low) > level:
            break
        low -= width
    for _ in range(_MOST_WIDTHS - 1 - steps_down):
        if not log_density(high) > level:
            break
        high += width
    return shrink(log_density, start, level, low, high, rng)


def shrink(
    log_density: Callable[[float], float], start: float, level: float, low: float, high: float, rng: np.random.Generator
) -> float:
    """Draw a point of the slice above `level`, from an interval that shrinks toward `start`. It is the last tried."""
    width = high - low
    # Rounding can leave the start itself outside the slice, so the interval must be allowed to close on it.
    while high - low > 1e-12 * width:
        point = rng.uniform(low, high)
        if log_density(point) > level:
            return point
        low, high = (point, high) if point < start else (low, point)
    return start
