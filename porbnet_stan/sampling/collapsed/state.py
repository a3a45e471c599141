"""The state of the collapsed sampler."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.network import Network
from porbnet_stan.sampling.collapsed.factor import Regression, draw_weights
from porbnet_stan.sampling.fields import NOTHING
from porbnet_stan.sampling.problem import NetworkPrior
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.scales import NOISE_SD, aspect_of


class CollapsedState(NamedTuple):
    """Within a sweep the collapsed moves leave `unit_scales`, `weights` and `coefficients` stale, until its end."""

    centers: np.ndarray  # (units, inputs)
    scales: np.ndarray
    whitened: np.ndarray  # the coordinates of g
    variation: np.ndarray = NOTHING  # the coefficients of a varying noise
    unit_scales: np.ndarray = NOTHING  # s0 · λ(c)^(1/D)
    weights: np.ndarray = NOTHING
    coefficients: np.ndarray = NOTHING  # the bias and then the covariates', each over its prior sd
    gradient: np.ndarray = NOTHING  # where NUTS last stopped, by the centers' logits and then the rest

    def network(self, bias: float) -> Network:
        aspect = aspect_of(self.scales, self.centers.shape[1])
        return Network(self.centers, self.unit_scales[:, None] * aspect, self.weights, bias)

    def units_at(self, x: np.ndarray) -> np.ndarray:
        """The units' sum, at sorted points of shape (inputs, points)."""
        return self.network(0.0).at_sorted(x)


def regression_of(prior: NetworkPrior, rows: Rows, scales: np.ndarray) -> Regression:
    noise_sd = scales[NOISE_SD] if prior.scales[NOISE_SD].in_stan else 1.0
    return Regression(
        rows.x,
        rows.root_precision * (prior.weight_sd(scales) / noise_sd),
        rows.response / noise_sd,
        rows.linear / noise_sd,
        aspect_of(scales, prior.inputs),
        prior.weight_sd(scales),
    )


def redraw_weights(state: CollapsedState, data: Regression, rng: np.random.Generator) -> CollapsedState:
    """The state with weights and coefficients from their exact conditional. The units may change places."""
    noise = rng.standard_normal(len(state.centers) + len(data.linear))
    centers, unit_scales, weights, coefficients = draw_weights(data, state.centers, state.unit_scales, noise)
    return state._replace(centers=centers, unit_scales=unit_scales, weights=weights, coefficients=coefficients)
