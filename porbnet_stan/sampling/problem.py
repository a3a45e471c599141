"""A bound model and its data, as the samplers take them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.columns import Arrays
from porbnet_stan.sampling.rows import sorted_order


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior and the observations, which may be in any order."""

    prior: JointPrior
    x: np.ndarray  # (rows, predictors), as the design holds them
    y: np.ndarray  # as the family's move takes it
    covariates: np.ndarray  # (rows, coefficients), each column times its coefficient's prior sd
    known: Arrays  # such as errors, trials or exposures
    offset: float = 0.0  # the prior mean of the bias, for a family that cannot take it out of y
    parameters: Mapping[str, "Problem"] = field(default_factory=dict)  # the same rows, for each modelled parameter
    keys: int | None = None  # how many of the first columns of x the rows are sorted by, if not all

    @classmethod
    def of(cls, bound: BoundModel) -> "Problem":
        prior, rows = JointPrior.of(bound), bound.design.rows
        y, known = bound.family.specification.to_sampler(bound.design.response.values, rows.known, bound.y_scaling)
        parameters = {option: cls(own, rows.x, y, own.columns(rows), known) for option, own in prior.parameters.items()}
        inputs = len(bound.design.inputs.names)
        return cls(prior, rows.x, y, prior.columns(rows), known, bound.y_scaling.origin, parameters, inputs)

    def sorted(self) -> "Problem":
        """Put the observations in the order of the inputs."""
        return self.reordered(sorted_order(self.x[:, : self.keys]))

    def reordered(self, order: np.ndarray) -> "Problem":
        """Put the observations in any order, which every predictor shares."""
        return replace(
            self,
            x=self.x[order],
            y=self.y[order],
            covariates=self.covariates[order],
            known={option: values[order] for option, values in self.known.items()},
            parameters={option: own.reordered(order) for option, own in self.parameters.items()},
        )


def gaussian_log_likelihood(squares: float, count: float, noise_sd: float) -> float:
    """Find the log likelihood of `count` residuals with the given sum of squares (eq. 6)."""
    return -0.5 * squares / noise_sd**2 - count * math.log(noise_sd * math.sqrt(2 * math.pi))
