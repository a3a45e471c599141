"""The state of the paper's sampler."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.network import Network
from porbnet_stan.sampling.fields import NOTHING, CoxField
from porbnet_stan.sampling.problem import NetworkPrior, Problem, gaussian_log_likelihood
from porbnet_stan.sampling.scales import NOISE_SD


class PaperState(NamedTuple):
    """Without a Cox process there are no thinned points, and `g_centers` is K zeros that nothing reads."""

    centers: np.ndarray
    weights: np.ndarray
    g_centers: np.ndarray
    thinned: np.ndarray
    g_thinned: np.ndarray
    bias: float
    scales: np.ndarray
    gradient: np.ndarray = NOTHING  # where NUTS last stopped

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


def network_of(prior: NetworkPrior, state: PaperState) -> Network:
    """The state's network. A unit's scale is s0 times the intensity at its center (eq. 3)."""
    centers = state.centers.reshape(-1, 1)
    if isinstance(prior.field, CoxField):
        intensity = prior.field.table(state.scales, state.g_centers)
        return Network(centers, prior.s0 * intensity[:, None], state.weights, state.bias)
    return prior.network(prior.field.table(state.scales, NOTHING), state.scales, centers, state.weights, state.bias)


def log_likelihood(problem: Problem, state: PaperState) -> float:
    residuals = problem.y - network_of(problem.prior, state)(problem.x)
    return gaussian_log_likelihood(residuals @ residuals, len(residuals), state.scales[NOISE_SD])
