"""Closed-form expectations of the network under a Gaussian over its centers and weights (eqs. 13 to 15).

For two units, write u for their centers, Λ for twice their rates, and S = C_uu + Λ⁻¹. The product of their
bumps is a Gaussian function of u, so with d = (x, x) − E[u] and a = S⁻¹d,

    E[w_k w_l φ_k φ_l] = Z (t_k t_l + C_kl − C_ku S⁻¹ C_ul),    Z = |ΛS|^(−1/2) exp(−d'a / 2),

where t_k = E[w_k] + C_ku a. It holds for k = l too. A constant is a unit of rate zero with a known weight, so
the same formula gives E[w_k φ_k], and the expected squared error is one sum over pairs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MOST_VALUES = 2**21  # that one array may hold


class Pairs:
    """Every pair of units k ≤ l, with a constant as the last unit."""

    def __init__(self, mean: np.ndarray, covariance: np.ndarray, rates: np.ndarray) -> None:
        units, inputs = rates.shape
        self.constant, self.size = units, len(mean)
        self.first, self.second = np.triu_indices(units + 1)
        self.count = np.where(self.first == self.second, 1.0, 2.0)  # how many ordered pairs each stands for

        # The constant's center and weight share one extra entry of m, which has no variance.
        self.mean, covariance = np.append(mean, 0), np.pad(covariance, (0, 1))
        center_index = np.vstack([np.arange(units * inputs).reshape(units, inputs), np.full(inputs, self.size)])
        self.centers = np.hstack([center_index[self.first], center_index[self.second]])
        self.weights = units * inputs + np.column_stack([self.first, self.second])
        root = np.sqrt(2 * np.vstack([rates, np.zeros(inputs)]))
        root = np.hstack([root[self.first], root[self.second]])

        scaling = root[:, :, None] * root[:, None]
        inner = np.eye(2 * inputs) + scaling * covariance[self.centers[:, :, None], self.centers[:, None]]
        self.precision = scaling * np.linalg.inv(inner)  # S⁻¹
        self.height = np.linalg.det(inner) ** -0.5
        self.cross = covariance[self.weights[:, :, None], self.centers[:, None]]  # (pairs, 2, 2 inputs)
        self.pull = self.cross @ self.precision
        self.leftover = covariance[*self.weights.T] - np.sum(self.pull[:, 0] * self.cross[:, 1], axis=1)

    def chunks(self, rows: int) -> Iterator[slice]:
        """Slices of the rows, each short enough to keep the arrays over all pairs small."""
        step = max(1, _MOST_VALUES // self.centers.size)
        return (slice(start, start + step) for start in range(0, rows, step))

    def terms(self, x: np.ndarray, constant: np.ndarray | float) -> "Terms":
        """The formula's parts at each row, with the given weight for the constant."""
        distance = np.tile(x, 2) - self.mean[self.centers][:, None]
        a = distance @ self.precision
        tilted = self.mean[self.weights][:, None] + a @ self.cross.mT
        for side, unit in enumerate((self.first, self.second)):
            tilted[unit == self.constant, :, side] = constant
        z = self.height[:, None] * np.exp(-0.5 * np.einsum("pni,pni->pn", distance, a))
        return Terms(a, tilted, z, tilted[..., 0] * tilted[..., 1] + self.leftover[:, None])


class Terms(NamedTuple):
    """The formula's parts, whose first dimensions are (pairs, rows). The expectation is ``z * product``."""

    a: np.ndarray
    tilted: np.ndarray
    z: np.ndarray
    product: np.ndarray


def function_moments(
    x: np.ndarray, mean: np.ndarray, covariance: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of f at each row of x."""
    pairs = Pairs(mean, covariance, rates)
    single = (pairs.second == pairs.constant) & (pairs.first < pairs.constant)  # eq. 14
    double = pairs.second < pairs.constant  # eq. 15
    first, second = np.empty(len(x)), np.empty(len(x))
    for rows in pairs.chunks(len(x)):
        terms = pairs.terms(x[rows], 1.0)
        values = terms.z * terms.product
        first[rows], second[rows] = single @ values, (double * pairs.count) @ values
    return first, np.maximum(second - first**2, 0)


def expected_error(
    x: np.ndarray, y: np.ndarray, mean: np.ndarray, covariance: np.ndarray, rates: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The expected training error ⟨E_D⟩ (eq. 13), and its gradient and Hessian by the mean.

    Its gradient by the covariance is half of that Hessian (Price's theorem). With no covariance, these are
    the training error itself and its exact derivatives.
    """
    pairs = Pairs(mean, covariance, rates)
    value, gradient, hessian = 0.0, np.zeros(pairs.size + 1), np.zeros((pairs.size + 1, pairs.size + 1))
    entries = np.hstack([pairs.centers, pairs.weights])
    for rows in pairs.chunks(len(x)):
        values, gradients, hessians = _pair_derivatives(pairs, pairs.terms(x[rows], -y[rows]))
        half = pairs.count / 2
        value += half @ values
        np.add.at(gradient, entries, half[:, None] * gradients)
        np.add.at(hessian, (entries[:, :, None], entries[:, None]), half[:, None, None] * hessians)
    return value, gradient[:-1], hessian[:-1, :-1]


def _pair_derivatives(pairs: Pairs, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's expectation, summed over rows, with its derivatives by the means of (u, w_k, w_l).

    The expectation is Z times a quadratic q in those means. Z's gradient by u is Z a, and by the weights zero.
    """
    a, tilted, z, product = terms
    n_centers = a.shape[-1]
    # How t_k and t_l change with the means.
    slopes = np.concatenate([-pairs.pull, np.broadcast_to(np.eye(2), (len(z), 2, 2))], axis=2)
    by_q = tilted[..., ::-1] @ slopes
    by_log_z = np.pad(a, ((0, 0), (0, 0), (0, 2)))

    values = np.sum(z * product, axis=1)
    weighted = z[..., None] * (by_q + 0.5 * product[..., None] * by_log_z)
    half = weighted.mT @ by_log_z + z.sum(axis=1)[:, None, None] * slopes[:, 0, :, None] * slopes[:, 1, None]
    hessians = half + half.mT
    hessians[:, :n_centers, :n_centers] -= values[:, None, None] * pairs.precision
    gradients = np.sum(z[..., None] * (by_q + product[..., None] * by_log_z), axis=1)
    return values, gradients, hessians
