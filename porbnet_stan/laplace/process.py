"""A Gaussian process among the hyperparameters: a smooth's g, or the h of a noise that varies."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values

_REACH = 4.0  # of the scales' grid, in normal scores of their priors
# The search keeps the scales within the middle 90% of their priors. Rougher ones would let the few leading coordinates
# swing wildly, to imitate the detail that they lack.
_TRUSTED = 1.645
_GRID_POINTS = {0: 1, 1: 33, 2: 11}  # along each scale, by the number that are learned
_JITTER = 1e-9


class Scales(NamedTuple):
    """A distribution of a process's scales."""

    probabilities: np.ndarray  # of the points of the grid
    center: np.ndarray  # the mean of their normal scores
    precision: np.ndarray  # of the process's leading coordinates, at that mean


class Process:
    """A process whose values at some nodes are ``functions @ coefficients``, for independent normal coefficients.

    `sds` gives their prior sds from the `scales`, such as an sd and a lengthscale. The data inform only a few
    combinations of them. Those are the leading coordinates, which are standard normal at the scales' medians.
    """

    def __init__(
        self,
        functions: np.ndarray,
        sds: Callable[[Values], np.ndarray],
        scales: Hyperparameters,
        importance: np.ndarray,
        size: int,
    ) -> None:
        """Keep the `size` combinations with the most variance, as weighed by a matrix of the functions' products."""
        self.functions, self.scales, self._sds = functions, scales, sds
        self._reference = sds(scales.medians()).clip(1e-150)
        _, axes = np.linalg.eigh(importance * np.outer(self._reference, self._reference))
        self._axes = axes[:, ::-1][:, :size]
        self.size = self._axes.shape[1]
        self.effects = functions @ (
            self._reference[:, None] * self._axes
        )  # the process at the nodes, for each coordinate
        self._ticks = np.linspace(-_REACH, _REACH, _GRID_POINTS[len(scales.learned)])
        self._grid = np.array(list(itertools.product(self._ticks, repeat=len(scales.learned))))

    @property
    def prior(self) -> Scales:
        """The scales before any data."""
        probabilities = softmax(-0.5 * np.sum(self._grid**2, axis=1))
        return Scales(probabilities, np.zeros(self._grid.shape[1]), np.eye(self.size))

    def learn(self, precision: np.ndarray, shift: np.ndarray, old: Scales, pace: float) -> Scales:
        """The scales' posterior, if the coordinates c have the log likelihood shift' c − c' precision c / 2.

        Its center moves only a share of the way from the old one, which is the `pace`.
        """
        roots = self._roots
        factors = np.linalg.cholesky(np.eye(self.size) + roots.swapaxes(1, 2) @ precision @ roots)
        whitened = np.linalg.solve(factors, (shift @ roots)[..., None])
        log_evidence = 0.5 * np.sum(whitened**2, axis=(1, 2)) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        probabilities = softmax(log_evidence - 0.5 * np.sum(self._grid**2, axis=1))
        center = old.center + pace * ((probabilities @ self._grid).clip(-_TRUSTED, _TRUSTED) - old.center)
        return Scales(probabilities, center, np.linalg.inv(self._covariances(center[None])[0]))

    def draw_scales(self, scales: Scales, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of the scales, each spread evenly over the cell of its point of the grid."""
        scores = rng.choice(self._grid, count, p=scales.probabilities)
        spacing = 2 * _REACH / max(len(self._ticks) - 1, 1)
        return self._values(scores + spacing * rng.uniform(-0.5, 0.5, scores.shape))

    def draw_remainders(self, scales: Scales, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the prior of what the leading coordinates leave of the coefficients, one to a row."""
        standard = self._relative_sds(scales.center[None]) * rng.standard_normal((count, len(self._reference)))
        return self._reference * (standard - standard @ self._axes @ self._axes.T)

    def whiten(self, leading: np.ndarray, remainder: np.ndarray, values: Values) -> np.ndarray:
        """All the coefficients, in units of their prior sds under the given scales."""
        return ((self._reference * (self._axes @ leading) + remainder) / self._sds(values).clip(1e-150)).clip(-4, 4)

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky(self._covariances(self._grid))

    def _covariances(self, scores: np.ndarray) -> np.ndarray:
        """The prior covariance of the leading coordinates at each row of normal scores."""
        roots = self._relative_sds(scores)[:, :, None] * self._axes
        covariances = roots.swapaxes(1, 2) @ roots
        return covariances + _JITTER * covariances.max(axis=(1, 2), keepdims=True) * np.eye(self.size)

    def _relative_sds(self, scores: np.ndarray) -> np.ndarray:
        values = self._values(scores)
        rows = (self._sds({name: each[row] for name, each in values.items()}) for row in range(len(scores)))
        return np.array(list(rows)) / self._reference

    def _values(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        probabilities = np.full((len(scores), len(self.scales)), 0.5)
        probabilities[:, [each.learned for each in self.scales.values()]] = ndtr(scores)
        return self.scales.quantiles(probabilities)
