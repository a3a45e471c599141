"""A bound model and its data, as the samplers take them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.numerics.networks import Network
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.linear import Linear
from porbnet_stan.terms.smooth import Smooth


@dataclass(frozen=True, eq=False)
class JointPrior:
    """The terms that the samplers can move, which are one smooth, the bias and any linear ones, and the family."""

    smooth: Smooth
    bias: Bias
    linear: tuple[Linear, ...]
    family: BoundFamily
    hyperparameters: Hyperparameters

    @classmethod
    def of(cls, bound: BoundModel) -> "JointPrior":
        terms: Any = bound.terms
        return cls(terms[0], terms[1], terms[2:], bound.family, bound.hyperparameters)

    def draw(
        self,
        values: Values,
        g: np.ndarray,
        network: Network,
        coefficients: np.ndarray,
        latent: Arrays,
        statistics: Mapping[str, float],
    ) -> Draw:
        """A sampler's state as a fit stores it. `coefficients` are those of all linear terms, one after another."""
        terms, start = [self.smooth.draw(values, g, network), {"bias": network.bias}], 0
        for term in self.linear:
            terms.append({"coefficients": coefficients[start : (start := start + len(term.labels))]})
        return Draw(terms, self.family.draw(values, latent), statistics)


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior and the observations, which may be in any order."""

    prior: JointPrior
    x: np.ndarray  # (rows, inputs)
    y: np.ndarray  # as the family's move takes it
    covariates: np.ndarray  # (rows, coefficients), each column times its coefficient's prior sd
    known: Arrays  # such as errors, trials or exposures
    offset: float = 0.0  # the prior mean of the bias, for a family that cannot take it out of y

    @classmethod
    def of(cls, bound: BoundModel) -> "Problem":
        prior, rows = JointPrior.of(bound), bound.design.rows
        y, known = bound.family.specification._to_sampler(bound.design.response.values, rows.known, bound.y_scaling)
        columns: list[Any] = [np.empty((len(rows), 0)), *(term.columns(rows) for term in prior.linear)]
        return cls(prior, prior.smooth.scaled(rows.x), y, np.hstack(columns), known, bound.y_scaling.origin)


def gaussian_log_likelihood(squares: float, count: float, noise_sd: float) -> float:
    """The log likelihood of `count` residuals with the given sum of squares (eq. 6)."""
    return -0.5 * squares / noise_sd**2 - count * math.log(noise_sd * math.sqrt(2 * math.pi))
