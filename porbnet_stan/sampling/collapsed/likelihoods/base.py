"""What the collapsed sampler asks of a family's move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from porbnet_stan.data.design import Arrays
from porbnet_stan.families.base import Family
from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Merger, Rows, sorted_order


class Likelihood(ABC):
    """A family's move. It holds the observations, sorted. Its rows leave out a noise sd that NUTS moves."""

    def __init__(self, problem: Problem) -> None:
        order = sorted_order(problem.x)
        self.prior, self.offset = problem.prior, problem.offset
        self.x, self.y = problem.x[order], problem.y[order]
        self.known = {option: values[order] for option, values in problem.known.items()}
        # The bias is one more covariate.
        self.linear = np.vstack([np.full(len(order), self.prior.bias.sd), problem.covariates[order].T])
        self._merger = Merger(self.x, self.linear, self.prior.smooth.shortest_lengthscale)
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
        """The log likelihood under the family itself, and not under its augmented form."""

    def initial_latent(self) -> Arrays:
        """The arrays that the move keeps between sweeps, as a chain starts with them."""
        return {}

    def merge(self, precision: np.ndarray, response: np.ndarray) -> Rows:
        """Rows with the likelihood of Gaussian observations that have these precisions and responses."""
        root = np.sqrt(precision)
        return self._merger(root, root * response)

    def f(self, state: CollapsedState) -> np.ndarray:
        """The sum of the terms at each observation."""
        return state.units_at(np.ascontiguousarray(self.x.T)) + state.coefficients @ self.linear

    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        """A precision and response from the data alone, from which a chain can start."""
        return np.ones(len(self.y)), self.y

    def _slice(
        self,
        values: Values,
        name: str,
        log_likelihood: Callable[[Values], float],
        rng: np.random.Generator,
        width: float = 1.0,
    ) -> Values:
        """The values after a slice sampling step for the named one, if the model learns it."""
        if not self.prior.hyperparameters.learns(name):
            return values
        moved = self.prior.hyperparameters[name]

        def log_density(free: float) -> float:
            return moved.log_prior(free) + log_likelihood({**values, name: moved.constrain(free)})

        return {**values, name: moved.constrain(slice_step(log_density, moved.unconstrain(values[name]), width, rng))}


Maker = TypeVar("Maker", bound=Callable[[Problem], Likelihood])


def move_for(family: type[Family]) -> Callable[[Maker], Maker]:
    """Decorate a `Likelihood` class, or a function that makes one from a problem, as the move of a family."""

    def register(maker: Maker) -> Maker:
        _make.register(family, lambda _, problem: maker(problem))
        return maker

    return register


def likelihood_for(problem: Problem) -> Likelihood:
    """The move of a problem's family."""
    return _make(problem.prior.family.specification, problem)


@singledispatch
def _make(family: Any, problem: Problem) -> Likelihood:
    raise TypeError(f"The sampler has no move for the family {type(family).__name__}.")
