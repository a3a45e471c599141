"""The move of a noise whose variance differs between rows, by known errors, by weights, along x or by a formula."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.noise_field import FLOOR, relative_variance
from porbnet_stan.families.variation import Variation
from porbnet_stan.numerics.compiled import compiled, leaf
from porbnet_stan.numerics.grid import Grid, interpolate
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.censored import draw_above, log_tail
from porbnet_stan.sampling.collapsed.likelihoods.noise import NoiseLikelihood
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Observations

_STEPS_PER_FUNCTION = 2
_STEP = 2.4  # in posterior sds, the best for a random walk in one dimension


class Residuals(NamedTuple):
    """Residuals from Student's t, or a Gaussian if `df` is infinite, with the squared scale known² + sd² · relative."""

    squares: np.ndarray
    known: np.ndarray
    sd: float
    df: float


class Walk(NamedTuple):
    """What the random walk of one field's coefficients holds fixed."""

    prior_sd: float
    steps: np.ndarray  # the sd of each coefficient's step
    functions: np.ndarray  # (functions, nodes)
    grid: Grid
    x: np.ndarray  # where the rows lie on the grid


class UnevenNoise(NoiseLikelihood):
    """The variance at a row is known_sd² + sd² · relative_variance(h) / weight, where sd may have a formula.

    A subclass may give it heavier tails. Censored rows get fresh values in each sweep, and the sd and the degrees of
    freedom move with those integrated out.
    """

    @cached_property
    def errors(self) -> np.ndarray:
        """A row's known error is zero unless the user gives one."""
        return self.known.get("known_sd", np.zeros(len(self.y)))

    @cached_property
    def bounded(self) -> np.ndarray:
        """These are the positions of the censored rows."""
        return np.flatnonzero(self.known.get("censored", 0))

    @cached_property
    def places(self) -> list[np.ndarray]:
        """The rows lie at these points on the grid of each field of a varying noise."""
        return self.prior.family.variation.places(self.x) if self.prior.family.variation else []

    def initial_latent(self, start: PartStart) -> Arrays:
        return {"variation": start.values["varying_sd"] * start.whitened} if self.prior.family.variation else {}

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        f, statistics = self.f(state), {}
        relative = self._relative_variance(state, settling)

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

    def row_log_likelihoods(self, f: np.ndarray, values: Values) -> np.ndarray:
        """The sd has a formula here. Censored values and the factors of heavy tails are integrated out."""
        with np.errstate(all="ignore"):
            scales, df, rows = np.sqrt(self.errors**2 + 1 / self.weighted(values)), self._df(values), self.bounded
            standard = (self.y - f) / scales
            logs = -np.log(scales) - 0.5 * (standard**2 if df == math.inf else (df + 1) * np.log1p(standard**2 / df))
            if len(rows):
                logs[rows] = log_tail(self.known["censored"][rows] * standard[rows], df)
        return logs

    def _move_scales(
        self, state: CollapsedState, log_likelihood: Callable[[Values], float], rng: np.random.Generator
    ) -> CollapsedState:
        """Move the degrees of freedom, and the sd unless the other moves serve it as well."""
        values = self._slice(state.values, "df", log_likelihood, rng, width=2.0)
        noise = self.prior.hyperparameters.get("noise_sd")
        if (noise and not noise.in_stan) or self._df(values) < math.inf or len(self.bounded):
            values = self._slice(values, "noise_sd", log_likelihood, rng)
        return state._replace(values=values)

    def _complete(self, f: np.ndarray, relative: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        """Complete y with a value from beyond its bound in each censored row."""
        if not len(rows := self.bounded):
            return self.y
        y, scales = self.y.copy(), self.known["censored"][rows] * np.sqrt(self._variance(relative, values)[rows])
        y[rows] = f[rows] + scales * draw_above((y[rows] - f[rows]) / scales, self._df(values), rng)
        return y

    def _observed_total(self, residuals: np.ndarray, relative: np.ndarray, values: Values) -> float:
        """Find the log likelihood, in which a censored row has the probability of its tail."""
        if not len(rows := self.bounded):
            return self._total(residuals**2, relative, values)
        sides, df = self.known["censored"], self._df(values)
        exact, bounds = sides == 0, (sides * residuals / np.sqrt(self._variance(relative, values)))[rows]
        measured = Residuals(squares=residuals[exact] ** 2, known=self.errors[exact], sd=_sd(values), df=df)
        return total_log_density(measured, relative[exact]) + log_tail(bounds, df).sum()

    def _variance(self, relative: np.ndarray, values: Values) -> np.ndarray:
        return self.errors**2 + _sd(values) ** 2 * relative

    def _rough(self) -> Observations:
        spread, noise = 1 / self.weighted(self.typical_values()), self.prior.hyperparameters.get("noise_sd")
        level = noise.quantile(0.5) if noise else 1.0
        variance = spread if noise and noise.in_stan else self.errors**2 + level**2 * spread
        return Observations(1 / variance, self.y)

    def _df(self, values: Values) -> float:
        return math.inf

    def _mixing(self, squares: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray | float:
        """Draw a factor on each row's precision, given its squared standard residual."""
        return 1.0

    def _total(self, squares: np.ndarray, relative: np.ndarray, values: Values) -> float:
        return total_log_density(
            Residuals(squares=squares, known=self.errors, sd=_sd(values), df=self._df(values)), relative
        )

    def _relative_variance(self, state: CollapsedState, settling: bool = False) -> np.ndarray:
        spread = 1 / self.weighted(self.modelled(state), settling)
        if (variation := self.prior.family.variation) is None:
            return spread
        return spread * relative_variance(self._h(variation, state.latent["variation"]))

    def _h(self, variation: Variation, coefficients: np.ndarray) -> np.ndarray:
        return variation.h(variation.at_nodes(coefficients)[None], self.places)[0]

    def _move_variation(
        self, variation: Variation, state: CollapsedState, squares: np.ndarray, rng: np.random.Generator
    ) -> tuple[CollapsedState, float]:
        """Move each coefficient of h, and then their prior sd."""
        sd, df, spread = state.values["noise_sd"], self._df(state.values), 1 / self.weights
        # Fisher's information on each coefficient. It only sets the moves' sizes, so it need not be exact.
        information = 2 * variation.squares * np.mean((1 + (self.errors / sd) ** 2 / spread) ** -2) / (1 + 3 / df)

        def posterior_sds(values: Values) -> np.ndarray:
            return (information + values["varying_sd"] ** -2) ** -0.5

        coefficients, prior_sd = state.latent["variation"].copy(), state.values["varying_sd"]
        h, steps, accepted = self._h(variation, coefficients), variation.split(_STEP * posterior_sds(state.values)), 0
        residuals = Residuals(squares=squares / spread, known=self.errors / spread**0.5, sd=sd, df=df)
        for own, step, field, x in zip(
            variation.split(coefficients), steps, variation.fields, self.places, strict=True
        ):
            walk = Walk(prior_sd=prior_sd, steps=step, functions=field.functions, grid=field.grid, x=x)
            accepted += walk_coefficients(own, h, walk, residuals, rng)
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


def _sd(values: Values) -> float:
    """Return the constant sd. One that has a formula is part of the rows' relative variances instead."""
    return values.get("noise_sd", 1.0)


@leaf
def total_log_density(residuals: Residuals, relative: np.ndarray) -> float:
    """Sum the residuals' log densities, given each one's relative variance."""
    squares, known, sd, df = residuals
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
    coefficients: np.ndarray, h: np.ndarray, walk: Walk, residuals: Residuals, rng: np.random.Generator
) -> int:
    """Take Metropolis steps that change a field's coefficients and h in place. Returns the number accepted."""
    prior_sd, steps, functions, grid, x = walk
    accepted = 0
    current = total_log_density(residuals, np.exp(2 * h) + FLOOR**2)
    for j in range(len(coefficients)):
        effect = interpolate(functions[j], grid, x)
        for _ in range(_STEPS_PER_FUNCTION):
            step = steps[j] * rng.standard_normal()
            proposed = total_log_density(residuals, np.exp(2 * (h + step * effect)) + FLOOR**2)
            if proposed - current - step * (coefficients[j] + step / 2) / prior_sd**2 > -rng.standard_exponential():
                coefficients[j] += step
                h += step * effect
                current = proposed
                accepted += 1
    return accepted
