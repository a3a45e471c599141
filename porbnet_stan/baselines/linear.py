"""Given their other parameters, the GP and the one-layer networks are linear in standard normal weights."""

import math
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.networks import Networks

# The basis's spacing and margin are in lengthscales. Each leaves an error below 1e-8 in the correlation.
_SPACING, _MARGIN = 0.5, 3.0
MOST_FUNCTIONS = 5000


def bumps(distances: np.ndarray) -> np.ndarray:
    """Compute exp(−distance²), with a floor that keeps the algebra clear of subnormal numbers, which are slow."""
    return np.exp(-np.minimum(distances**2, 70))


class LinearModel(NamedTuple):
    """The regression y = features @ weights + noise, held as the singular value decomposition of the features."""

    axes: np.ndarray  # (rank, weights)
    singular: np.ndarray
    projected: np.ndarray  # y along the left singular vectors
    unexplained: float  # the sum of squares that is left
    rows: int

    @classmethod
    def of(cls, features: np.ndarray, y: np.ndarray) -> "LinearModel":
        """Decompose the regression of y on the features. With no rows, its posterior is the prior."""
        left, singular, axes = np.linalg.svd(features, full_matrices=False)
        projected = y @ left
        return cls(axes, singular, projected, float(np.sum((y - left @ projected) ** 2)), len(y))

    def log_evidence(self, amplitude: float, noise_sd: float) -> float:
        """The log marginal likelihood of y, were the features multiplied by `amplitude`."""
        variances = (amplitude * self.singular) ** 2 + noise_sd**2
        squares = np.sum(self.projected**2 / variances) + self.unexplained / noise_sd**2
        log_determinant = np.log(variances).sum() + 2 * (self.rows - len(variances)) * math.log(noise_sd)
        return float(-0.5 * (squares + log_determinant + self.rows * math.log(2 * math.pi)))

    def mean(self, noise_sd: float) -> np.ndarray:
        """The posterior mean of the weights."""
        return (self.projected * self.singular / (self.singular**2 + noise_sd**2)) @ self.axes

    def spread(self, vectors: np.ndarray, noise_sd: float) -> np.ndarray:
        """Multiply each row of `vectors` by the symmetric square root of the weights' posterior covariance."""
        kept = noise_sd / np.hypot(self.singular, noise_sd)
        return vectors + (vectors @ self.axes.T * (kept - 1)) @ self.axes

    def draw(self, noise_sd: float, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the weights from their posterior, with the shape (count, weights)."""
        return self.mean(noise_sd) + self.spread(rng.standard_normal((count, self.axes.shape[1])), noise_sd)


class EvenBasis(NamedTuple):
    """Evenly spaced units, whose sum with standard normal weights is a squared exponential GP of variance one."""

    centers: np.ndarray
    lengthscale: float

    @classmethod
    def covering(cls, low: float, high: float, lengthscale: float) -> "EvenBasis":
        """The basis for the interval from `low` to `high`, with a margin at each end."""
        half = math.ceil(((high - low) / lengthscale / 2 + _MARGIN) / _SPACING)
        if 2 * half > MOST_FUNCTIONS:
            raise ValueError(
                f"The region is {(high - low) / lengthscale:,.0f} times the lengthscale, and the limit is about "
                f"{MOST_FUNCTIONS * _SPACING:,.0f}. Use a longer lengthscale, or a smaller region."
            )
        return cls((low + high) / 2 + _SPACING * lengthscale * np.arange(-half, half + 1), lengthscale)

    @property
    def height(self) -> float:
        return (2 * _SPACING**2 / math.pi) ** 0.25

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The basis functions at x, with the shape (points, functions)."""
        return self.height * bumps((x[:, None] - self.centers) / self.lengthscale)

    def networks(self, weights: np.ndarray, bias: np.ndarray) -> Networks:
        """The networks that weight the basis functions by `weights`, which has the shape (networks, functions)."""
        return Networks.of_one_size(self.centers, math.sqrt(2) / self.lengthscale, self.height * weights, bias)
