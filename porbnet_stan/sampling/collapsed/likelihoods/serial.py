"""The move of a Gaussian noise that is correlated in time."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from porbnet_stan.families.correlation import predecessors
from porbnet_stan.families.noise import SD
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.noise import NoiseLikelihood
from porbnet_stan.sampling.collapsed.likelihoods.residuals import Residuals
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.weights import JointWeights, SmoothWeights, choose_blocks, conditional_weights
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.rows import Observations

Conditional = Callable[[CollapsedState, Observations], SmoothWeights | JointWeights]

_WIDTH = 15.0  # of the timescale's slice, times the root of the rows. That is up to six posterior sds
_LEAST_WIDTH = 0.3  # since however many rows there are, a correlation near zero or one leaves the timescale vague


class SerialNoise(NoiseLikelihood):
    """Each row is whitened by its predecessor in time. The timescale moves with weights integrated out."""

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        statistics = Statistics()
        if self.design and not settling:
            state, statistics = self._move_variation(self.design, state, self._residuals(state), rng)
        if self.prior.hyperparameters.learns("noise_timescale"):
            state = self._move_timescale(state, settling, rng)
        return state, self._observe(state, settling), statistics

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total(self._observe(state), self.y - self.f(state), self.summands.noise_sd(state))

    def row_log_likelihoods(self, f: np.ndarray, values: Values) -> np.ndarray:
        """Each row's likelihood is that given its predecessor, for an sd that has a formula."""
        with np.errstate(all="ignore"):
            observations = self._observations(self.weighted(values), values)
            return 0.5 * (np.log(observations.precision) - observations.whiten(self.y - f) ** 2)

    def _residuals(self, state: CollapsedState) -> Residuals:
        return Residuals(
            values=(self.y - self.f(state)) * np.sqrt(self.weights),
            known=np.zeros(len(self.y)),
            sd=state.values["noise_sd"],
            df=math.inf,
            correlations=np.exp(-self._gaps / state.values["noise_timescale"]),
            earlier=self._earlier,
        )

    def _move_timescale(self, state: CollapsedState, settling: bool, rng: np.random.Generator) -> CollapsedState:
        """Take a slice sampling step, and then draw again what it has integrated out."""
        response, conditional = self._freed(state, rng)

        @cache  # the step ends at a value that it has tried
        def given(timescale: float) -> tuple[CollapsedState, SmoothWeights | JointWeights, float]:
            trial, log_prior = self._along_ridge(state, {**state.values, "noise_timescale": timescale})
            observations = self._observe(trial, settling)._replace(response=response)
            of_zero = self._total(observations, response, self.summands.noise_sd(trial))
            return trial, conditional(trial, observations), of_zero + log_prior

        def log_likelihood(timescale: float) -> float:
            try:
                trial, weights, rest = given(timescale)
                return weights.log_marginal(trial) + rest
            except np.linalg.LinAlgError:
                return -math.inf

        moved = self.prior.hyperparameters["noise_timescale"]
        width = float(np.clip(_WIDTH / math.sqrt(len(self.y)), _LEAST_WIDTH, 1))
        trial, weights, _ = given(moved.slice_step(state.values["noise_timescale"], log_likelihood, width, rng))
        return weights.draw(trial, rng)

    def _freed(self, state: CollapsedState, rng: np.random.Generator) -> tuple[np.ndarray, Conditional]:
        """Choose the terms to integrate out. Returns y less any that their conditional does not itself allow for.

        Group effects can pass for serial noise, and so can a smooth with many units. One smooth costs far less than
        all together, since its algebra is sparse.
        """
        summands = self.summands
        if summands.groups or len(state.smooths) < 2:
            return self.y, partial(conditional_weights, summands, choose_blocks(summands, state, rng)[0])
        rows = max(summands.smooths, key=lambda each: len(state.smooths[each.number].centers))
        response = self.y - self.f(state) + rows.at(state)
        return response, lambda trial, observations: SmoothWeights(rows, trial, observations, summands.noise_sd(trial))

    def _along_ridge(self, state: CollapsedState, values: Values) -> tuple[CollapsedState, float]:
        """Give a state new values, and the sd that keeps the size of the noise's steps, which the data pin down.

        That shifts the log of a constant sd, or the bias of a formula, so it is a shear and has no Jacobian. The second
        result is the log prior density of what has been shifted.
        """
        shift = 0.5 * np.mean(np.log(self._fresh_shares(state.values) / self._fresh_shares(values)))
        state = state._replace(values=values)
        if own := state.parameters.get(SD.option):
            coefficients = own.coefficients.copy()
            coefficients[0] += shift / self.prior.parameters[SD.option].bias.sd
            return state.with_parameter(SD.option, own._replace(coefficients=coefficients)), -0.5 * coefficients[0] ** 2
        if not (noise := self.prior.hyperparameters["noise_sd"]).learned:
            return state, 0.0
        sd = noise.constrain(noise.unconstrain(values["noise_sd"]) + shift)
        return state._replace(values={**values, "noise_sd": sd}), noise.log_prior(noise.unconstrain(sd))

    def _fresh_shares(self, values: Values) -> np.ndarray:
        """Find the share of each row's variance that its predecessor does not explain."""
        return -np.expm1(-2 * self._gaps / values["noise_timescale"])

    def _observe(self, state: CollapsedState, settling: bool = False) -> Observations:
        return self._observations(1 / self._relative_variance(state, settling), state.values)

    def _observations(self, weights: np.ndarray, values: Values) -> Observations:
        lag = np.exp(-self._gaps / values["noise_timescale"]) * np.sqrt(weights[self._earlier] / weights)
        return Observations(weights / self._fresh_shares(values), self.y, lag, self._earlier)

    def _total(self, observations: Observations, residuals: np.ndarray, sd: float) -> float:
        squares = float(np.sum(observations.whiten(residuals) ** 2))
        return gaussian_log_likelihood(squares, len(residuals), sd) + 0.5 * np.log(observations.precision).sum()

    def _summands(self, problem: Problem) -> Summands:
        self._earlier, self._gaps = predecessors(problem.known)
        self.linked_rows = self._earlier
        return Summands(problem, absorbs=False, earlier=self._earlier)

    def _rough(self) -> Observations:
        return self._observations(self.weighted(values := self.typical_values()), values)
