"""The radial basis function network, f(x) = b + Σ w_k exp(−½ s_k² (x − c_k)²) (eq. 1)."""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtr

from porbnet_stan.compiled import kernel, leaf

# Beyond this many widths 1/s a unit is below 1e-9 of its peak, and is taken as zero.
REACH = 6.5
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))

Real = TypeVar("Real", float, np.ndarray)


class Network(NamedTuple):
    """One network, with K values in each array."""

    centers: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    bias: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.bias + activations(x, self.centers, self.scales) @ self.weights


def activations(x: np.ndarray, centers: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each unit's value at each point, of shape (points, units)."""
    return np.exp(-0.5 * ((x[:, None] - centers) * scales) ** 2)


def weight_sd(amplitude: float, s0: float) -> float:
    """The weights' prior sd that gives f − b a prior sd of `amplitude`."""
    return amplitude * math.sqrt(s0 / math.sqrt(math.pi))


def reciprocal_scale(value: Real, s0: float) -> Real:
    """The intensity for a lengthscale, or the lengthscale for an intensity: their product is √2 / s0."""
    return math.sqrt(2) / (s0 * value)


def share_inside(x: np.ndarray, lengthscale: np.ndarray | float, region: tuple[float, float]) -> np.ndarray:
    """The share of the prior variance of f(x) − b that is left when centers stay in the region (eq. 9)."""
    return ndtr(2 * (region[1] - x) / lengthscale) - ndtr(2 * (region[0] - x) / lengthscale)


@leaf
def bell(distance: float) -> float:
    """exp(−distance² / 2) within `REACH`, to 14 digits. Unlike a call of exp, this compiles to SIMD."""
    small = -distance * distance * (1 / 128)
    value = 0.0
    for coefficient in _TAYLOR:
        value = value * small + coefficient
    for _ in range(6):
        value *= value
    return value


@leaf
def support(x: np.ndarray, center: float, scale: float) -> tuple[int, int]:
    """The slice of the sorted points `x` that a unit reaches."""
    return count_below(x, center - REACH / scale), count_below(x, center + REACH / scale)


@leaf
def count_below(ascending: np.ndarray, limit: float) -> int:
    """`searchsorted` for one value, without branches, which random limits would make unpredictable."""
    base, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        base += half * (ascending[np.uint64(base + half - 1)] < limit)
        size -= half
    return base + (size > 0 and ascending[base] < limit)


@leaf
def add_units(f: np.ndarray, x: np.ndarray, centers: np.ndarray, scales: np.ndarray, weights: np.ndarray) -> None:
    """Add the units' sum at the sorted points `x` to `f`."""
    for k in range(len(centers)):
        center, scale, weight = centers[k], scales[k], weights[k]
        start, stop = support(x, center, scale)
        for i in range(np.uint64(start), np.uint64(stop)):
            f[i] += weight * bell((x[i] - center) * scale)


@kernel
def evaluate_networks(
    x: np.ndarray,
    sizes: np.ndarray,
    centers: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
) -> np.ndarray:
    """Many networks, stored end to end, at the sorted points `x`. The shape is (networks, points)."""
    f = np.empty((len(sizes), len(x)))
    start = 0
    for n in range(len(sizes)):
        stop = start + sizes[n]
        f[n, :] = biases[n]
        add_units(f[n], x, centers[start:stop], scales[start:stop], weights[start:stop])
        start = stop
    return f
