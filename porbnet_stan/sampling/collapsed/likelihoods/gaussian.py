"""The move of the Gaussian family."""

import numpy as np

from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for
from porbnet_stan.sampling.collapsed.likelihoods.uneven import UnevenNoise
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.rows import Rows


@move_for(Gaussian)
def gaussian_likelihood(problem: Problem) -> Likelihood:
    return UnevenNoise(problem) if problem.prior.family.noise_field or problem.known else ConstantNoise(problem)


class ConstantNoise(Likelihood):
    """A constant noise needs no move. Its rows merge once, so a sweep never touches the observations."""

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        return state, self.rough_rows, {}

    def log_likelihood(self, state: CollapsedState) -> float:
        rows = self.rough_rows
        residuals = rows.response - rows.root_precision * state.units_at(rows.x) - state.coefficients @ rows.linear
        return gaussian_log_likelihood(residuals @ residuals, len(self.y), state.values["noise_sd"])
