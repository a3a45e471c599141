"""The move of a noise whose variance differs between rows, by known errors, by weights, along x or by a formula."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.censored import draw_above, log_tail
from porbnet_stan.sampling.collapsed.likelihoods.noise import NoiseLikelihood
from porbnet_stan.sampling.collapsed.likelihoods.residuals import Residuals, total_log_density
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.rows import Observations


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

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        f, statistics = self.f(state), Statistics()
        relative = self._relative_variance(state, settling)

        def log_likelihood(values: Values) -> float:
            return self._observed_total(self.y - f, relative, values)

        state = self._move_scales(state, log_likelihood, rng) if len(self.bounded) else state
        y = self._complete(f, relative, state.values, rng)
        if self.design and not settling:
            residuals = self._residuals(y - f, state.values, np.sqrt(self.weights))
            state, statistics = self._move_variation(self.design, state, residuals, rng)
            relative = self._relative_variance(state)
        if not len(self.bounded):
            state = self._move_scales(state, log_likelihood, rng)

        variance = self._variance(relative, state.values)
        precision = self._mixing((y - f) ** 2 / variance, state.values, rng) / variance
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
            return total_log_density(self._residuals(residuals, values), relative)
        sides, df = self.known["censored"], self._df(values)
        exact, bounds = sides == 0, (sides * residuals / np.sqrt(self._variance(relative, values)))[rows]
        measured = Residuals(values=residuals[exact], known=self.errors[exact], sd=_sd(values), df=df)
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

    def _residuals(self, residuals: np.ndarray, values: Values, factors: np.ndarray | float = 1.0) -> Residuals:
        """Describe the noise of some residuals, which are first multiplied by any `factors`."""
        return Residuals(values=factors * residuals, known=factors * self.errors, sd=_sd(values), df=self._df(values))


def _sd(values: Values) -> float:
    """Return the constant sd. One that has a formula is part of the rows' relative variances instead."""
    return values.get("noise_sd", 1.0)
