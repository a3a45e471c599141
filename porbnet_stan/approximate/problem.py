"""A fixed-size network and its data, on the scale that its priors act on.

The parameters m are the centers, unit by unit, and then the weights, as in Barber and Schottky's section 2.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from porbnet_stan.priors import Gamma

Precision = float | Gamma  # fixed, or learned


def mean_of(precision: Precision) -> float:
    """The mean of a learned precision, or the value of a fixed one."""
    return precision.shape / precision.rate if isinstance(precision, Gamma) else precision


def updated(precision: Precision, count: float, squares: np.ndarray | float) -> tuple[float, np.ndarray | float]:
    """The posterior shape and rate of a precision, given the sum of `count` normal values' squares (eqs. 18 and 20)."""
    assert isinstance(precision, Gamma)
    return precision.shape + count / 2, precision.rate + squares / 2


def log_marginal(precision: Precision, count: float, squares: np.ndarray | float) -> np.ndarray | float:
    """The log density of `count` centred normal values with this sum of squares, their precision integrated out."""
    if not isinstance(precision, Gamma):
        return 0.5 * (count * math.log(precision / (2 * math.pi)) - precision * squares)
    shape, rate = updated(precision, count, squares)
    constant = precision.shape * math.log(precision.rate) - gammaln(precision.shape) - count / 2 * math.log(2 * math.pi)
    return constant + gammaln(shape) - shape * np.log(rate)


def evaluate(x: np.ndarray, centers: np.ndarray, weights: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Evaluate f = Σ w_l exp(−Σ_d λ_ld (x_d − c_ld)²) (eq. 1), with the shape (draws, points).

    `x` is (points, inputs), `centers` (draws, units, inputs), `weights` (draws, units) and `rates` (units, inputs).
    """
    f = np.zeros((len(weights), len(x)))
    for unit, own_rates in enumerate(rates):
        exponent = sum(rate * (x[:, d] - centers[:, unit, d, None]) ** 2 for d, rate in enumerate(own_rates))
        f += weights[:, unit, None] * np.exp(-exponent)
    return f


@dataclass(frozen=True, eq=False)
class RBFProblem:
    """A network's rows and priors. Its methods take offsets, which are the free parameters less their prior means."""

    x: np.ndarray  # (rows, inputs)
    y: np.ndarray
    rates: np.ndarray  # (units, inputs): λ, or 1 / lengthscale²
    anchors: np.ndarray  # (units, inputs): the centers' prior means
    center_sd: np.ndarray | None  # (inputs,): zeros fix the centers, and None leaves their sd to α
    alpha: Precision  # the parameters' prior precision
    beta: Precision  # the noise's precision

    @property
    def centers_move(self) -> bool:
        return self.center_sd is None or bool(self.center_sd.all())

    @cached_property
    def free(self) -> slice:
        """The part of m that is not fixed."""
        return slice(0 if self.centers_move else self.anchors.size, None)

    @cached_property
    def own_precision(self) -> np.ndarray:
        """Each offset's fixed prior precision, or zero if α is its precision."""
        precision = np.zeros(self.anchors.size + len(self.anchors))
        if self.center_sd is not None and self.centers_move:
            precision[: self.anchors.size] = np.tile(self.center_sd**-2, len(self.anchors))
        return precision[self.free]

    @property
    def governed(self) -> np.ndarray:
        """Which offsets have precision α."""
        return self.own_precision == 0

    @property
    def size(self) -> int:
        return len(self.own_precision)

    def prior_precision(self, alpha: float) -> np.ndarray:
        return self.own_precision + alpha * self.governed

    def whole(self, offsets: np.ndarray) -> np.ndarray:
        """The whole parameter vector m, fixed entries included, for offsets of shape (..., size)."""
        m = np.tile(np.append(self.anchors, np.zeros(len(self.anchors))), (*offsets.shape[:-1], 1))
        m[..., self.free] += offsets
        return m

    def whole_covariance(self, covariance: np.ndarray) -> np.ndarray:
        """The covariance of m, from that of the offsets."""
        return np.pad(covariance, (self.free.start, 0))

    def split(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centers (..., units, inputs) and weights (..., units) that the offsets stand for."""
        centers, weights = np.split(self.whole(offsets), [self.anchors.size], axis=-1)
        return centers.reshape(*offsets.shape[:-1], *self.anchors.shape), weights

    def squared_error(self, offsets: np.ndarray) -> np.ndarray:
        """Twice the training error of eq. 3, for offsets of shape (draws, size)."""
        parts = np.array_split(offsets, min(len(offsets), 1 + len(offsets) * len(self.y) // 2**21))
        errors = (evaluate(self.x, *self.split(part), self.rates) - self.y for part in parts)
        return np.concatenate([np.sum(each**2, axis=1) for each in errors])

    def log_joint(self, squares: np.ndarray, squared_error: np.ndarray | float) -> np.ndarray | float:
        """log p(y, m) with α and β integrated out, from each offset's square and the squared error."""
        own = self.own_precision[~self.governed]
        return (
            log_marginal(self.beta, len(self.y), squared_error)
            + log_marginal(self.alpha, self.governed.sum(), squares @ self.governed)
            + 0.5 * (np.log(own / (2 * math.pi)).sum() - squares @ self.own_precision)
        )
