"""Noise whose variance differs between rows: known errors, a smooth function of x, and Student's t."""

import math

import numpy as np

from porbnet_stan.compiled import kernel, leaf
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.likelihoods.base import Likelihood
from porbnet_stan.sampling.noise_field import FLOOR, NoiseField, relative_variance
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Statistics
from porbnet_stan.sampling.scales import NOISE_SD, SHAPE, VARYING_SD
from porbnet_stan.sampling.table import Grid, interpolate

_STEPS_PER_FUNCTION = 2
_STEP = 2.4  # in posterior sds, the best for a random walk in one dimension


class UnevenNoise(Likelihood):
    """Gaussian, with the variance known² + sd² · relative_variance(h)."""

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        squares, statistics = (self.y - self.f(state)) ** 2, {}
        if (field := self.prior.noise_field) and not settling:
            state, statistics["noise_acceptance"] = self._move_variation(field, state, squares, rng)
        relative = self._relative_variance(state)

        def log_likelihood(scales: np.ndarray) -> float:
            return self._total(squares, relative, scales)

        scales = self._slice(state.scales, SHAPE, log_likelihood, rng, width=2.0)
        if not self.prior.scales[NOISE_SD].in_stan or self._df(scales) < math.inf:
            scales = self._slice(scales, NOISE_SD, log_likelihood, rng)
        variance = self.known**2 + scales[NOISE_SD] ** 2 * relative
        precision = self._mixing(squares / variance, scales, rng) / variance
        if self.prior.scales[NOISE_SD].in_stan:
            precision *= scales[NOISE_SD] ** 2
        return state._replace(scales=scales), self.merge(precision, self.y), statistics

    def log_likelihood(self, state: CollapsedState) -> float:
        return self._total((self.y - self.f(state)) ** 2, self._relative_variance(state), state.scales)

    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        noise = self.prior.scales[NOISE_SD]
        return np.ones(len(self.y)) if noise.in_stan else 1 / (self.known**2 + noise.quantile(0.5) ** 2), self.y

    def _df(self, scales: np.ndarray) -> float:
        return math.inf

    def _mixing(self, squares: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> np.ndarray | float:
        """A factor on each row's precision, given its squared standard residual."""
        return 1.0

    def _total(self, squares: np.ndarray, relative: np.ndarray, scales: np.ndarray) -> float:
        return total_log_density(squares, self.known, scales[NOISE_SD], relative, self._df(scales))

    def _relative_variance(self, state: CollapsedState) -> np.ndarray:
        if (field := self.prior.noise_field) is None:
            return np.ones(len(self.y))
        return relative_variance(interpolate(state.variation @ field.functions, field.grid, self.x))

    def _move_variation(
        self, field: NoiseField, state: CollapsedState, squares: np.ndarray, rng: np.random.Generator
    ) -> tuple[CollapsedState, float]:
        """Move each coefficient of h, and then their prior sd."""
        sd, df = state.scales[NOISE_SD], self._df(state.scales)
        # Fisher's information on each coefficient. It only sets the moves' sizes, so it need not be exact.
        information = 2 * field.squares * np.mean((1 + (self.known / sd) ** 2) ** -2) / (1 + 3 / df)

        def posterior_sds(scales: np.ndarray) -> np.ndarray:
            return (information + scales[VARYING_SD] ** -2) ** -0.5

        steps = _STEP * posterior_sds(state.scales)
        coefficients, rate = walk_coefficients(
            state.variation,
            state.scales[VARYING_SD],
            steps,
            field.functions,
            field.grid,
            self.x,
            squares,
            self.known,
            sd,
            df,
            rng,
        )
        # Holding the coefficients in posterior sds lets those that the data do not pin down follow their prior
        # sd, while the others stay. Holding them as they are, or in prior sds, would jam one kind or the other.
        standard = coefficients / posterior_sds(state.scales)

        def log_likelihood(scales: np.ndarray) -> float:
            shrinkage = posterior_sds(scales) / scales[VARYING_SD]
            relative = self._relative_variance(state._replace(variation=standard * posterior_sds(scales)))
            return np.sum(np.log(shrinkage) - 0.5 * (standard * shrinkage) ** 2) + self._total(
                squares, relative, scales
            )

        scales = self._slice(state.scales, VARYING_SD, log_likelihood, rng, width=1.5)
        return state._replace(scales=scales, variation=standard * posterior_sds(scales)), rate


class StudentLikelihood(UnevenNoise):
    """A scale mixture. The mixing variables are integrated out of every other move here, and drawn last."""

    def _df(self, scales: np.ndarray) -> float:
        return scales[SHAPE]

    def _mixing(self, squares: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_gamma((scales[SHAPE] + 1) / 2, len(squares)) * 2 / (scales[SHAPE] + squares)


@leaf
def total_log_density(squares: np.ndarray, known: np.ndarray, sd: float, relative: np.ndarray, df: float) -> float:
    """Of residuals with the given squares, under Student's t, or a Gaussian if `df` is infinite."""
    total = 0.0
    for i in range(len(squares)):
        variance = known[i] ** 2 + sd**2 * relative[i]
        standard = squares[i] / variance
        total -= 0.5 * (np.log(variance) + (standard if df == np.inf else (df + 1) * np.log1p(standard / df)))
    if df == np.inf:
        return total - 0.5 * len(squares) * np.log(2 * np.pi)
    return total + len(squares) * (math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * np.log(df * np.pi))


@kernel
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
    """Metropolis steps for each of h's coefficients in turn. Returns them, and the acceptance rate."""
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
