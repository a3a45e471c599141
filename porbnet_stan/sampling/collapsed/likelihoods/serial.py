"""The move of a Gaussian noise that is correlated in time."""

import math

import numpy as np

from porbnet_stan.families.correlation import predecessors
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.weights import choose_blocks, conditional_weights
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.rows import Observations


class SerialNoise(Likelihood):
    """Each row is whitened by its predecessor in time. The timescale moves with the weights integrated out."""

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        if not self.prior.hyperparameters.learns("noise_timescale"):
            return state, self._observations(state.values), {}
        block, noise = choose_blocks(self.summands, state, rng)[0], self.prior.hyperparameters["noise_sd"]

        def log_likelihood(values: Values) -> float:
            trial = state._replace(values=self._along_ridge(values, state.values))
            observations, sd = self._observations(values), trial.values["noise_sd"]
            try:
                marginal = conditional_weights(self.summands, block, trial, observations).log_marginal(trial)
            except np.linalg.LinAlgError:
                return -math.inf
            log_prior = noise.log_prior(noise.unconstrain(sd)) if noise.learned else 0.0
            return marginal + self._total(observations, self.y, sd) + log_prior

        values = self._along_ridge(self._slice(state.values, "noise_timescale", log_likelihood, rng), state.values)
        state, observations = state._replace(values=values), self._observations(values)
        return conditional_weights(self.summands, block, state, observations).draw(state, rng), observations, {}

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total(self._observations(state.values), self.y - self.f(state), state.values["noise_sd"])

    def _along_ridge(self, values: Values, start: Values) -> Values:
        """The values with the sd that keeps the size of the noise's steps, which is what the data pin down.

        On the sampler's scale that is a shear, so it has no Jacobian.
        """
        if not (noise := self.prior.hyperparameters["noise_sd"]).learned:
            return values
        shift = 0.5 * np.mean(np.log(self._fresh_shares(start) / self._fresh_shares(values)))
        return {**values, "noise_sd": noise.constrain(noise.unconstrain(start["noise_sd"]) + shift)}

    def _fresh_shares(self, values: Values) -> np.ndarray:
        """The share of each row's variance that its predecessor does not explain."""
        return -np.expm1(-2 * self._gaps / values["noise_timescale"])

    def _observations(self, values: Values) -> Observations:
        weights = self.known.get("weights", np.ones(len(self.y)))
        lag = np.exp(-self._gaps / values["noise_timescale"]) * np.sqrt(weights[self._earlier] / weights)
        return Observations(weights / self._fresh_shares(values), self.y, lag, self._earlier)

    def _total(self, observations: Observations, residuals: np.ndarray, sd: float) -> float:
        squares = float(np.sum(observations.whiten(residuals) ** 2))
        return gaussian_log_likelihood(squares, len(residuals), sd) + 0.5 * np.log(observations.precision).sum()

    def _summands(self, problem: Problem) -> Summands:
        self._earlier, self._gaps = predecessors(problem.known)
        return Summands(problem, absorbs=False, earlier=self._earlier)

    def _rough(self) -> Observations:
        return self._observations(self.prior.family.hyperparameters.medians())
