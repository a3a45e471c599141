"""The move of a noise whose variance differs between rows, through known errors or as a smooth function of x."""

import math
from functools import cached_property

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.families.noise_field import FLOOR, relative_variance
from porbnet_stan.families.variation import Variation
from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.grid import Grid, interpolate
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Observations

_STEPS_PER_FUNCTION = 2
_STEP = 2.4  # in posterior sds, the best for a random walk in one dimension


class UnevenNoise(Likelihood):
    """Noise whose variance at a row is known_sd² + sd² · relative_variance(h). A subclass may give it heavier tails."""

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's known error."""
        return self.known.get("known_sd", np.zeros(len(self.y)))

    @cached_property
    def places(self) -> list[np.ndarray]:
        """Where the rows lie on the grid of each field of a varying noise."""
        return self.prior.family.variation.places(self.x) if self.prior.family.variation else []

    def initial_latent(self) -> Arrays:
        variation = self.prior.family.variation
        return {"variation": np.zeros(len(variation.squares))} if variation else {}

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        squares, statistics = (self.y - self.f(state)) ** 2, {}
        if (variation := self.prior.family.variation) and not settling:
            state, statistics["noise_acceptance"] = self._move_variation(variation, state, squares, rng)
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
        return state._replace(values=values), Observations(precision, self.y), statistics

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total((self.y - self.f(state)) ** 2, self._relative_variance(state), state.values)

    def _rough(self) -> Observations:
        noise = self.prior.hyperparameters["noise_sd"]
        return (
            super()._rough() if noise.in_stan else Observations(1 / (self.errors**2 + noise.quantile(0.5) ** 2), self.y)
        )

    def _df(self, values: Values) -> float:
        return math.inf

    def _mixing(self, squares: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray | float:
        """A factor on each row's precision, given its squared standard residual."""
        return 1.0

    def _total(self, squares: np.ndarray, relative: np.ndarray, values: Values) -> float:
        return total_log_density(squares, self.errors, values["noise_sd"], relative, self._df(values))

    def _relative_variance(self, state: CollapsedState) -> np.ndarray:
        if (variation := self.prior.family.variation) is None:
            return np.ones(len(self.y))
        return relative_variance(self._h(variation, state.latent["variation"]))

    def _h(self, variation: Variation, coefficients: np.ndarray) -> np.ndarray:
        return variation.h(variation.at_nodes(coefficients)[None], self.places)[0]

    def _move_variation(
        self, variation: Variation, state: CollapsedState, squares: np.ndarray, rng: np.random.Generator
    ) -> tuple[CollapsedState, float]:
        """Move each coefficient of h, and then their prior sd."""
        sd, df = state.values["noise_sd"], self._df(state.values)
        # Fisher's information on each coefficient. It only sets the moves' sizes, so it need not be exact.
        information = 2 * variation.squares * np.mean((1 + (self.errors / sd) ** 2) ** -2) / (1 + 3 / df)

        def posterior_sds(values: Values) -> np.ndarray:
            return (information + values["varying_sd"] ** -2) ** -0.5

        coefficients, prior_sd = state.latent["variation"].copy(), state.values["varying_sd"]
        h, steps, accepted = self._h(variation, coefficients), variation.split(_STEP * posterior_sds(state.values)), 0
        for own, step, field, x in zip(
            variation.split(coefficients), steps, variation.fields, self.places, strict=True
        ):
            accepted += walk_coefficients(
                own, prior_sd, step, field.functions, field.grid, x, h, squares, self.errors, sd, df, rng
            )
        rate = accepted / (_STEPS_PER_FUNCTION * len(coefficients))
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
    h: np.ndarray,
    squares: np.ndarray,
    known: np.ndarray,
    sd: float,
    df: float,
    rng: np.random.Generator,
) -> int:
    """Take Metropolis steps that change a field's coefficients and h in place. Returns the number accepted."""
    accepted = 0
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
    return accepted
