"""The moves of the Gaussian family, and of the log-normal one, whose y the sampler gets as its logarithm."""

import numpy as np

from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.families.log_normal import LogNormal
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for
from porbnet_stan.sampling.collapsed.likelihoods.serial import SerialNoise
from porbnet_stan.sampling.collapsed.likelihoods.uneven import UnevenNoise
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.rows import Observations, Rows


@move_for(Gaussian)
@move_for(LogNormal)
def gaussian_likelihood(problem: Problem) -> Likelihood:
    if problem.prior.family.specification.correlation:
        return SerialNoise(problem)
    uneven = problem.prior.family.variation or problem.known or problem.parameters
    return UnevenNoise(problem) if uneven else ConstantNoise(problem)


class ConstantNoise(Likelihood):
    """A constant noise needs no move. A lone smooth's rows merge once, so its sweeps never touch the observations."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._rows = super().lone_rows(self.rough) if self.prior.lone else None

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        return state, self.rough, {}

    def lone_rows(self, observations: Observations) -> Rows:
        assert self._rows is not None
        return self._rows

    def log_likelihood(self, state: CollapsedState) -> float:
        if rows := self._rows:
            units = self.summands.smooths[0].units_at(state.smooths[0], rows.x)
            residuals = rows.response - rows.root_precision * units - state.coefficients @ rows.linear
        else:
            residuals = self.y - self.f(state)
        return gaussian_log_likelihood(residuals @ residuals, len(self.y), state.values["noise_sd"])

    def _summands(self, problem: Problem) -> Summands:
        return Summands(problem, merges_often=not problem.prior.lone)
