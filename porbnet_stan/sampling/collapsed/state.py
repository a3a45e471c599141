"""The state of the collapsed sampler."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.numerics.networks import Network
from porbnet_stan.parameters.geometry import aspect_of
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.sampling.collapsed.factor import Regression, draw_weights
from porbnet_stan.sampling.problem import JointPrior
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import read_values
from porbnet_stan.terms.fields import NOTHING


class CollapsedState(NamedTuple):
    """One point of a chain.

    Within a sweep, the collapsed moves leave `inverse_widths`, `weights` and `coefficients` stale until its end.
    """

    centers: np.ndarray  # (units, inputs)
    values: Values  # of all the hyperparameters
    whitened: np.ndarray  # the coordinates of g
    latent: Arrays  # any arrays that the family's move keeps between sweeps
    inverse_widths: np.ndarray = NOTHING  # s0 · λ(c)^(1/D), which each input's aspect multiplies
    weights: np.ndarray = NOTHING
    coefficients: np.ndarray = NOTHING  # the bias and then the covariates', each over its prior sd
    gradient: np.ndarray = NOTHING  # where NUTS last stopped, by the centers' logits and then the rest

    def with_values(self, **changes: float) -> "CollapsedState":
        return self._replace(values={**self.values, **changes})

    def network(self, bias: float) -> Network:
        aspect = aspect_of(self.values, self.centers.shape[1])
        return Network(self.centers, self.inverse_widths[:, None] * aspect, self.weights, bias)

    def units_at(self, x: np.ndarray) -> np.ndarray:
        """The units' sum, at sorted points of shape (inputs, points)."""
        return self.network(0.0).at_sorted(x)

    def record(self) -> Record:
        """All but the gradient, which each sweep finds again before it is read."""
        return {
            "centers": self.centers,
            "hyperparameters": dict(self.values),
            "whitened": self.whitened,
            "latent": dict(self.latent),
            "inverse_widths": self.inverse_widths,
            "weights": self.weights,
            "coefficients": self.coefficients,
        }

    @classmethod
    def from_record(cls, record: Record) -> "CollapsedState":
        held = record["centers"], read_values(record["hyperparameters"]), record["whitened"], record["latent"]
        return cls(*held, record["inverse_widths"], record["weights"], record["coefficients"])


def regression_of(prior: JointPrior, rows: Rows, values: Values) -> Regression:
    """The rows scaled to unit noise and unit weights. They lack only a noise sd that NUTS moves."""
    noise = prior.hyperparameters.get("noise_sd")
    noise_sd, weight_sd = values["noise_sd"] if noise and noise.in_stan else 1.0, prior.smooth.weight_sd(values)
    return Regression(
        rows.x,
        rows.root_precision * (weight_sd / noise_sd),
        rows.response / noise_sd,
        rows.linear / noise_sd,
        aspect_of(values, prior.smooth.inputs),
        weight_sd,
    )


def redraw_weights(state: CollapsedState, data: Regression, rng: np.random.Generator) -> CollapsedState:
    """The state with weights and coefficients from their exact conditional. The units may change places."""
    noise = rng.standard_normal(len(state.centers) + len(data.linear))
    centers, inverse_widths, weights, coefficients = draw_weights(data, state.centers, state.inverse_widths, noise)
    return state._replace(centers=centers, inverse_widths=inverse_widths, weights=weights, coefficients=coefficients)
