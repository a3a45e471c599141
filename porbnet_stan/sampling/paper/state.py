"""The state of the paper's sampler."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.networks import Network
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.sampler import read_values
from porbnet_stan.terms.fields import NOTHING, CoxField
from porbnet_stan.terms.smooth import BoundSmooth


class PaperState(NamedTuple):
    """The units, thinned points and hyperparameters of one chain of the paper's sampler.

    Without a Cox process there are no thinned points, and `g_centers` is K zeros that nothing reads.
    """

    centers: np.ndarray
    weights: np.ndarray
    g_centers: np.ndarray
    thinned: np.ndarray
    g_thinned: np.ndarray
    bias: float
    values: Values  # of the hyperparameters
    gradient: np.ndarray = NOTHING  # the gradient at the point where NUTS last stopped

    def with_unit(self, center: float, weight: float, g: float) -> "PaperState":
        return self._replace(
            centers=np.append(self.centers, center),
            weights=np.append(self.weights, weight),
            g_centers=np.append(self.g_centers, g),
        )

    def select_units(self, which: np.ndarray) -> "PaperState":
        return self._replace(centers=self.centers[which], weights=self.weights[which], g_centers=self.g_centers[which])

    def with_thinned(self, point: float, g: float) -> "PaperState":
        return self._replace(thinned=np.append(self.thinned, point), g_thinned=np.append(self.g_thinned, g))

    def select_thinned(self, which: np.ndarray) -> "PaperState":
        return self._replace(thinned=self.thinned[which], g_thinned=self.g_thinned[which])

    def record(self) -> Record:
        """Make the state's record. It leaves out the gradient, which each sweep finds again before it is read."""
        units = {"centers": self.centers, "weights": self.weights, "g_centers": self.g_centers}
        thinned = {"thinned": self.thinned, "g_thinned": self.g_thinned}
        return {**units, **thinned, "bias": self.bias, "hyperparameters": dict(self.values)}

    @classmethod
    def from_record(cls, record: Record) -> "PaperState":
        points = record["centers"], record["weights"], record["g_centers"], record["thinned"], record["g_thinned"]
        return cls(*points, record["bias"], read_values(record["hyperparameters"]))


class PaperMetric(NamedTuple):
    """NUTS's variances: one each for the centers, weights, whitened g, the bias and every learned hyperparameter."""

    variances: np.ndarray

    def record(self) -> Record:
        return {"variances": self.variances}

    @classmethod
    def from_record(cls, record: Record) -> "PaperMetric":
        return cls(record["variances"])


def network_of(smooth: BoundSmooth, state: PaperState) -> Network:
    """Build the state's network. A unit's inverse width is s0 times the intensity at its center (eq. 3)."""
    centers = state.centers.reshape(-1, 1)
    if isinstance(smooth.field, CoxField):
        intensity = smooth.field.intensity(state.values, state.g_centers)
        return Network(centers, smooth.s0 * intensity[:, None], state.weights, state.bias)
    return smooth.network(state.values, NOTHING, centers, state.weights)._replace(bias=state.bias)


def log_likelihood(problem: Problem, state: PaperState) -> float:
    residuals = problem.y - network_of(problem.prior.smooth, state)(problem.x)
    return gaussian_log_likelihood(residuals @ residuals, len(residuals), state.values["noise_sd"])
