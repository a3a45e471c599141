"""The move of a noise whose variance differs between rows, through known errors or as a smooth function of x."""

import math
from functools import cached_property

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.families.noise_field import FLOOR, NoiseField, relative_variance
from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.grid import Grid, interpolate
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Rows

_STEPS_PER_FUNCTION = 2
_STEP = 2.4  # in posterior sds, the best for a random walk in one dimension


class UnevenNoise(Likelihood):
    """Noise whose variance at a row is known_sd² + sd² · relative_variance(h). A subclass may give it heavier tails."""

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's known error."""
        return self.known.get("known_sd", np.zeros(len(self.y)))

    def initial_latent(self) -> Arrays:
        field = self.prior.family.noise_field
        return {"variation": np.zeros(len(field.functions))} if field else {}

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        squares, statistics = (self.y - self.f(state)) ** 2, {}
        if (field := self.prior.family.noise_field) and not settling:
            state, statistics["noise_acceptance"] = self._move_variation(field, state, squares, rng)
        relative = self._relative_variance(state)

        def log_likelihood(values: Values) -> float:
            return self._total(squares, relative, values)

        values = self._slice(state.values, "df", log_likelihood, rng, width=2.0)
        if not self.prior.hyperparameters["noise_sd"].in_stan or self._df(values) < math.inf:
            values = self._slice(values, "noise_sd", log_likelihood, rng)
        variance = self.errors**2 + values["noise_sd"] ** 2 * relative
        precision = self._mixing(squares / variance, values, rng) / variance
        if self.prior.hyperparameters["noise_sd"].in_stan:
            precision *= values["noise_sd"] ** 2
        return state._replace(values=values), self.merge(precision, self.y), statistics

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total((self.y - self.f(state)) ** 2, self._relative_variance(state), state.values)

    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        noise = self.prior.hyperparameters["noise_sd"]
        return np.ones(len(self.y)) if noise.in_stan else 1 / (self.errors**2 + noise.quantile(0.5) ** 2), self.y

    def _df(self, values: Values) -> float:
        return math.inf

    def _mixing(self, squares: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray | float:
        """A factor on each row's precision, given its squared standard residual."""
        return 1.0

    def _total(self, squares: np.ndarray, relative: np.ndarray, values: Values) -> float:
        return total_log_density(squares, self.errors, values["noise_sd"], relative, self._df(values))

    def _relative_variance(self, state: CollapsedState) -> np.ndarray:
        if (field := self.prior.family.noise_field) is None:
            return np.ones(len(self.y))
        return relative_variance(interpolate(state.latent["variation"] @ field.functions, field.grid, self.x))

    def _move_variation(
        self, field: NoiseField, state: CollapsedState, squares: np.ndarray, rng: np.random.Generator
    ) -> tuple[CollapsedState, float]:
        """Move each coefficient of h, and then their prior sd."""
        sd, df = state.values["noise_sd"], self._df(state.values)
        # Fisher's information on each coefficient. It only sets the moves' sizes, so it need not be exact.
        information = 2 * field.squares * np.mean((1 + (self.errors / sd) ** 2) ** -2) / (1 + 3 / df)

        def posterior_sds(values: Values) -> np.ndarray:
            return (information + values["varying_sd"] ** -2) ** -0.5

        steps = _STEP * posterior_sds(state.values)
        coefficients, rate = walk_coefficients(
            state.latent["variation"],
            state.values["varying_sd"],
            steps,
            field.functions,
            field.grid,
            self.x,
            squares,
            self.errors,
            sd,
            df,
            rng,
        )
        # Holding the coefficients in posterior sds lets those that the data do not pin down follow their prior
        # sd, while the others stay. Holding them as they are, or in prior sds, would jam one kind or the other.
        standard = coefficients / posterior_sds(state.values)

        def log_likelihood(values: Values) -> float:
            shrinkage = posterior_sds(values) / values["varying_sd"]
            relative = self._relative_variance(state._replace(latent={"variation": standard * posterior_sds(values)}))
            log_prior = np.sum(np.log(shrinkage) - 0.5 * (standard * shrinkage) ** 2)
            return log_prior + self._total(squares, relative, values)

        values = self._slice(state.values, "varying_sd", log_likelihood, rng, width=1.5)
        return state._replace(values=values, latent={"variation": standard * posterior_sds(values)}), rate


@leaf
def total_log_density(squares: np.ndarray, known: np.ndarray, sd: float, relative: np.ndarray, df: float) -> float:
    """The log density of residuals with the given squares, under Student's t, or a Gaussian if `df` is infinite."""
    total = 0.0
    for i in range(len(squares)):
        variance = known[i] ** 2 + sd**2 * relative[i]
        standard = squares[i] / variance
        total -= 0.5 * (np.log(variance) + (standard if df == np.inf else (df + 1) * np.log1p(standard / df)))
    if df == np.inf:
        return total - 0.5 * len(squares) * np.log(2 * np.pi)
    return total + len(squares) * (math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * np.log(df * np.pi))


@compiled
def walk_coefficients(
    coefficients: np.ndarray,
    prior_sd: float,
    steps: np.ndarray,
    functions: np.ndarray,
    grid: Grid,
    x: np.ndarray,
    squares: np.ndarray,
    known: np.ndarray,
    sd: float,
    df: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Take Metropolis steps for each of h's coefficients in turn. Returns the coefficients and the acceptance rate."""
    coefficients, accepted = coefficients.copy(), 0
    h = interpolate(coefficients @ functions, grid, x)
    current = total_log_density(squares, known, sd, np.exp(2 * h) + FLOOR**2, df)
    for j in range(len(coefficients)):
        effect = interpolate(functions[j], grid, x)
        for _ in range(_STEPS_PER_FUNCTION):
            step = steps[j] * rng.standard_normal()
            proposed = total_log_density(squares, known, sd, np.exp(2 * (h + step * effect)) + FLOOR**2, df)
            if proposed - current - step * (coefficients[j] + step / 2) / prior_sd**2 > -rng.standard_exponential():
                coefficients[j] += step
                h += step * effect
                current = proposed
                accepted += 1
    return coefficients, accepted / (_STEPS_PER_FUNCTION * len(coefficients))
