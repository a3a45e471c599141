"""What the collapsed sampler asks of a family, and the simplest answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.likelihoods.slice import slice_step
from porbnet_stan.sampling.problem import Problem, gaussian_log_likelihood
from porbnet_stan.sampling.rows import Merger, Rows, sorted_order
from porbnet_stan.sampling.sampler import Statistics
from porbnet_stan.sampling.scales import NOISE_SD


class Likelihood(ABC):
    """Holds the observations, sorted. The rows that it returns leave out a noise sd that NUTS moves."""

    def __init__(self, problem: Problem) -> None:
        order = sorted_order(problem.x)
        self.prior, self.offset = problem.prior, problem.offset
        self.x, self.y, self.known = problem.x[order], problem.y[order], problem.known[order]
        # The bias is one more covariate.
        self.linear = np.vstack([np.full(len(order), self.prior.bias_sd), problem.covariates[order].T])
        self._merger = Merger(self.x, self.linear, self.prior.shortest_lengthscale)
        self.rough_rows = self.merge(*self._rough())

    @abstractmethod
    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        """Move the family's own quantities given f, and then draw the rows that make the likelihood Gaussian.

        While a chain is `settling`, a family may hold still what could mistake an unfitted signal for noise.
        """

    @abstractmethod
    def log_likelihood(self, state: CollapsedState) -> float:
        """Of the family itself, not its augmented form."""

    def merge(self, precision: np.ndarray, response: np.ndarray) -> Rows:
        root = np.sqrt(precision)
        return self._merger(root, root * response)

    def f(self, state: CollapsedState) -> np.ndarray:
        """At each observation, with the covariates' terms."""
        return state.units_at(np.ascontiguousarray(self.x.T)) + state.coefficients @ self.linear

    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        """A precision and response from the data alone, from which a chain can start."""
        return np.ones(len(self.y)), self.y

    def _slice(
        self,
        scales: np.ndarray,
        index: int,
        log_likelihood: Callable[[np.ndarray], float],
        rng: np.random.Generator,
        width: float = 1.0,
    ) -> np.ndarray:
        """The scales after a slice sampling step for one of them, if it is learned."""
        scale, scales = self.prior.scales[index], scales.copy()
        if not scale.learned:
            return scales

        def log_density(free: float) -> float:
            scales[index] = scale.constrain(free)
            return scale.log_prior(free) + log_likelihood(scales)

        scales[index] = scale.constrain(slice_step(log_density, scale.unconstrain(scales[index]), width, rng))
        return scales


class ConstantNoise(Likelihood):
    """Gaussian already. The rows merge once, so a sweep never touches the observations."""

    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Rows, Statistics]:
        return state, self.rough_rows, {}

    def log_likelihood(self, state: CollapsedState) -> float:
        rows = self.rough_rows
        residuals = rows.response - rows.root_precision * state.units_at(rows.x) - state.coefficients @ rows.linear
        return gaussian_log_likelihood(residuals @ residuals, len(self.y), state.scales[NOISE_SD])
