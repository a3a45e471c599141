"""The move of a noise whose variance differs between rows, by known errors, by weights or along x."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.noise_field import FLOOR, relative_variance
from porbnet_stan.families.variation import Variation
from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.grid import Grid, interpolate
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.likelihoods.censored import draw_above, log_tail
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Observations

_STEPS_PER_FUNCTION = 2
_STEP = 2.4  # in posterior sds, the best for a random walk in one dimension


class UnevenNoise(Likelihood):
    """Noise whose variance at a row is known_sd² + sd² · relative_variance(h) / weight.

    A subclass may give it heavier tails. Censored rows get fresh values in each sweep, and the sd and the degrees of
    freedom move with those integrated out.
    """

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's known error."""
        return self.known.get("known_sd", np.zeros(len(self.y)))

    @cached_property
    def spread(self) -> np.ndarray:
        """The reciprocal of each row's weight."""
        return 1 / self.known.get("weights", np.ones(len(self.y)))

    @cached_property
    def bounded(self) -> np.ndarray:
        """The positions of the censored rows."""
        return np.flatnonzero(self.known.get("censored", 0))

    @cached_property
    def places(self) -> list[np.ndarray]:
        """Where the rows lie on the grid of each field of a varying noise."""
        return self.prior.family.variation.places(self.x) if self.prior.family.variation else []

    def initial_latent(self, start: PartStart) -> Arrays:
        return {"variation": start.values["varying_sd"] * start.whitened} if self.prior.family.variation else {}

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        f, statistics = self.f(state), {}
        relative = self._relative_variance(state)

        def log_likelihood(values: Values) -> float:
            return self._observed_total(self.y - f, relative, values)

        state = self._move_scales(state, log_likelihood, rng) if len(self.bounded) else state
        y = self._complete(f, relative, state.values, rng)
        squares = (y - f) ** 2
        if (variation := self.prior.family.variation) and not settling:
            state, statistics["noise_acceptance"] = self._move_variation(variation, state, squares, rng)
            relative = self._relative_variance(state)
        if not len(self.bounded):
            state = self._move_scales(state, log_likelihood, rng)

        variance = self._variance(relative, state.values)
        precision = self._mixing(squares / variance, state.values, rng) / variance
        return state, Observations(precision * self.summands.noise_sd(state) ** 2, y), statistics

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._observed_total(self.y - self.f(state), self._relative_variance(state), state.values)

    def _move_scales(
        self, state: CollapsedState, log_likelihood: Callable[[Values], float], rng: np.random.Generator
    ) -> CollapsedState:
        """Move the degrees of freedom, and the sd unless the other moves serve it as well."""
        values = self._slice(state.values, "df", log_likelihood, rng, width=2.0)
        if not self.prior.hyperparameters["noise_sd"].in_stan or self._df(values) < math.inf or len(self.bounded):
            values = self._slice(values, "noise_sd", log_likelihood, rng)
        return state._replace(values=values)

    def _complete(self, f: np.ndarray, relative: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        """y, with a value from beyond its bound in each censored row."""
        if not len(rows := self.bounded):
            return self.y
        y, scales = self.y.copy(), self.known["censored"][rows] * np.sqrt(self._variance(relative, values)[rows])
        y[rows] = f[rows] + scales * draw_above((y[rows] - f[rows]) / scales, self._df(values), rng)
        return y

    def _observed_total(self, residuals: np.ndarray, relative: np.ndarray, values: Values) -> float:
        """The log likelihood, in which a censored row has the probability of its tail."""
        if not len(rows := self.bounded):
            return self._total(residuals**2, relative, values)
        sides, df = self.known["censored"], self._df(values)
        exact, bounds = sides == 0, (sides * residuals / np.sqrt(self._variance(relative, values)))[rows]
        total = total_log_density(residuals[exact] ** 2, self.errors[exact], values["noise_sd"], relative[exact], df)
        return total + log_tail(bounds, df).sum()

    def _variance(self, relative: np.ndarray, values: Values) -> np.ndarray:
        return self.errors**2 + values["noise_sd"] ** 2 * relative

    def _rough(self) -> Observations:
        noise = self.prior.hyperparameters["noise_sd"]
        variance = self.spread if noise.in_stan else self.errors**2 + noise.quantile(0.5) ** 2 * self.spread
        return Observations(1 / variance, self.y)

    def _df(self, values: Values) -> float:
        return math.inf

    def _mixing(self, squares: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray | float:
        """A factor on each row's precision, given its squared standard residual."""
        return 1.0

    def _total(self, squares: np.ndarray, relative: np.ndarray, values: Values) -> float:
        return total_log_density(squares, self.errors, values["noise_sd"], relative, self._df(values))

    def _relative_variance(self, state: CollapsedState) -> np.ndarray:
        if (variation := self.prior.family.variation) is None:
            return self.spread
        return self.spread * relative_variance(self._h(variation, state.latent["variation"]))

    def _h(self, variation: Variation, coefficients: np.ndarray) -> np.ndarray:
        return variation.h(variation.at_nodes(coefficients)[None], self.places)[0]

    def _move_variation(
        self, variation: Variation, state: CollapsedState, squares: np.ndarray, rng: np.random.Generator
    ) -> tuple[CollapsedState, float]:
        """Move each coefficient of h, and then their prior sd."""
        sd, df = state.values["noise_sd"], self._df(state.values)
        # Fisher's information on each coefficient. It only sets the moves' sizes, so it need not be exact.
        information = 2 * variation.squares * np.mean((1 + (self.errors / sd) ** 2 / self.spread) ** -2) / (1 + 3 / df)

        def posterior_sds(values: Values) -> np.ndarray:
            return (information + values["varying_sd"] ** -2) ** -0.5

        coefficients, prior_sd = state.latent["variation"].copy(), state.values["varying_sd"]
        h, steps, accepted = self._h(variation, coefficients), variation.split(_STEP * posterior_sds(state.values)), 0
        for own, step, field, x in zip(
            variation.split(coefficients), steps, variation.fields, self.places, strict=True
        ):
            accepted += walk_coefficients(
                own,
                prior_sd,
                step,
                field.functions,
                field.grid,
                x,
                h,
                squares / self.spread,
                self.errors / self.spread**0.5,
                sd,
                df,
                rng,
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
