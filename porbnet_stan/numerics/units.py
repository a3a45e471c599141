"""The units of a network, f(x) = b + Σ w_k exp(−½ Σ_d s_kd² (x_d − c_kd)²) (eq. 1), where s is an inverse width."""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from numba.extending import register_jitable
from scipy.special import ndtr

from porbnet_stan.numerics.compiled import compiled, inlined, leaf

# Beyond this many widths 1/s a unit is below 1e-9 of its peak, and is taken as zero.
REACH = 6.5
# Below this inverse width, the copies of a unit on a circle of length one add up to a constant, to within 1e-10.
FLAT = 0.9
_TAYLOR = tuple(1 / math.factorial(power) for power in range(7, -1, -1))

Size = TypeVar("Size", float, np.ndarray)


class Units(NamedTuple):
    """The units of many networks, end to end."""

    sizes: np.ndarray  # the number in each network
    centers: np.ndarray  # (units, inputs)
    inverse_widths: np.ndarray  # (units, inputs)
    weights: np.ndarray


@register_jitable
def weight_sd(amplitude: float, s0: float, inputs: int) -> float:
    """Find the weights' prior sd that gives f − b a prior sd of `amplitude`."""
    return amplitude * (s0 / math.sqrt(math.pi)) ** (inputs / 2)


def intensity_for(lengthscale: Size, s0: float, inputs: int) -> Size:
    """Find the intensity that gives a lengthscale, which with several inputs is their geometric mean."""
    return (math.sqrt(2) / (s0 * lengthscale)) ** inputs


def lengthscale_for(intensity: Size, s0: float, inputs: int) -> Size:
    """Find the lengthscale that an intensity gives, which with several inputs is the geometric mean of theirs."""
    return math.sqrt(2) / (s0 * intensity ** (1 / inputs))


def share_inside(x: np.ndarray, lengthscale: np.ndarray | float, region: np.ndarray) -> np.ndarray:
    """Find the share of the prior variance of f(x) − b that is left when centers stay in the region (eq. 9).

    The last dimension is the input, and the whole share is the product over it.
    """
    return ndtr(2 * (region[:, 1] - x) / lengthscale) - ndtr(2 * (region[:, 0] - x) / lengthscale)


@inlined
def bell(square: float, squarings: int = 6) -> float:
    """Compute exp(−square / 2) to within 1e-13, for squares up to 120. Unlike exp, this compiles to SIMD.

    Each squaring doubles the rounding error. Single precision does best with three, for squares up to 32.
    """
    small = square * (-0.5 / (1 << squarings))
    value = small * _TAYLOR[0] + _TAYLOR[1]
    for coefficient in _TAYLOR[2:]:
        value = value * small + coefficient
    for _ in range(squarings):
        value = value * value
    return value


@leaf
def count_below(ascending: np.ndarray, limit: float) -> int:
    """Count the sorted values below `limit`. The search has no branches, which random limits make unpredictable."""
    base, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        base += half * (ascending[np.uint64(base + half - 1)] < limit)
        size -= half
    return base + (size > 0 and ascending[base] < limit)


@leaf
def fill_unit(
    out: np.ndarray, x: np.ndarray, center: np.ndarray, inverse_width: float, aspect: np.ndarray, reach: float
) -> tuple[int, int]:
    """Write a unit's values to `out`, from the start to the stop that are returned. Elsewhere it is zero.

    Along input d its inverse width is ``inverse_width * aspect[d]``, and it is zero beyond `reach` widths. x has the
    shape (inputs, points), and is sorted along the first input.
    """
    along, at, own = x[0], center[0], inverse_width * aspect[0]
    start, stop = count_below(along, at - reach / own), count_below(along, at + reach / own)
    if len(x) == 1:
        for i in range(np.uint64(start), np.uint64(stop)):
            out[i] = bell(((along[i] - at) * own) ** 2)
        return start, stop

    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = ((along[i] - at) * own) ** 2
    for axis in range(1, len(x)):
        along, at, own = x[axis], center[axis], inverse_width * aspect[axis]
        for i in range(np.uint64(start), np.uint64(stop)):
            out[i] += ((along[i] - at) * own) ** 2
    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = bell(out[i]) if out[i] < reach**2 else 0.0
    return start, stop


@leaf
def wraps(center: float, inverse_width: float) -> bool:
    """Say whether a unit on a circle of length one reaches past either end of the interval from 0 to 1."""
    return min(center, 1 - center) < REACH / inverse_width


@leaf
def fill_wrapped_unit(out: np.ndarray, along: np.ndarray, center: float, inverse_width: float) -> tuple[int, int]:
    """Write the sum of a unit's copies, one apart, at all the sorted points between 0 and 1."""
    flat, reach = inverse_width < FLAT, REACH / inverse_width
    for i in range(np.uint64(len(along))):
        out[i] = math.sqrt(2 * math.pi) / inverse_width if flat else 0.0
    if not flat:
        for copy in range(math.ceil(-reach - center), math.floor(1 + reach - center) + 1):
            at = center + copy
            for i in range(np.uint64(count_below(along, at - reach)), np.uint64(count_below(along, at + reach))):
                out[i] += bell(((along[i] - at) * inverse_width) ** 2)
    return 0, len(along)


@compiled
def unit_values(x: np.ndarray, centers: np.ndarray, inverse_widths: np.ndarray) -> np.ndarray:
    """Evaluate each unit at each point, with the shape (points, units). The points may be in any order.

    x has the shape (points, inputs), and the other two have the shape (inputs, units).
    """
    values, count = np.zeros((len(x), centers.shape[1])), np.uint64(centers.shape[1])
    for i in range(len(x)):
        row = values[i]
        for axis in range(len(centers)):
            at, own_centers, own_widths = x[i, axis], centers[axis], inverse_widths[axis]
            for k in range(count):
                row[k] += ((at - own_centers[k]) * own_widths[k]) ** 2
        for k in range(count):
            row[k] = bell(row[k]) if row[k] < REACH**2 else 0.0
    return values


@leaf
def _add_units(f: np.ndarray, x: np.ndarray, units: Units, first: int, last: int, spare: np.ndarray) -> None:
    for k in range(first, last):
        start, stop = fill_unit(spare, x, units.centers[k], 1.0, units.inverse_widths[k], REACH)
        weight = units.weights[k]
        for i in range(np.uint64(start), np.uint64(stop)):
            f[i] += weight * spare[i]


@compiled
def evaluate_networks(x: np.ndarray, units: Units, biases: np.ndarray) -> np.ndarray:
    """Evaluate many networks, with the shape (networks, points).

    x has the shape (inputs, points), and is sorted along the first input.
    """
    f, spare = np.empty((len(units.sizes), x.shape[1])), np.empty(x.shape[1])
    start = 0
    for n in range(len(units.sizes)):
        stop = start + units.sizes[n]
        f[n, :] = biases[n]
        _add_units(f[n], x, units, start, stop, spare)
        start = stop
    return f
