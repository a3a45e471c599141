"""What the collapsed sampler asks of a family's move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.design import Arrays
from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations, Rows


class Likelihood(ABC):
    """A family's move. It holds the observations, sorted."""

    def __init__(self, problem: Problem) -> None:
        problem = problem.sorted()
        self.prior, self.offset, self.summands = problem.prior, problem.offset, self._summands(problem)
        self.x, self.y, self.known = problem.x, problem.y, problem.known
        self.rough = self._rough()

    @abstractmethod
    def augment(
        self, state: CollapsedState, settling: bool, rng: np.random.Generator
    ) -> tuple[CollapsedState, Observations, Statistics]:
        """Move the family's own quantities given f, and then draw observations that make the likelihood Gaussian.

        While a chain is `settling`, a family may hold still what could mistake an unfitted signal for noise.
        """

    @abstractmethod
    def log_likelihood(self, state: CollapsedState) -> float:
        """The log likelihood under the family itself, and not under its augmented form."""

    def initial_latent(self, start: PartStart) -> Arrays:
        """The arrays that the move keeps between sweeps, as a chain starts with them."""
        return {}

    def correction(self, state: CollapsedState, settling: bool) -> Correction | None:
        """What makes the other moves exact, if the observations of `augment` only approximate the likelihood."""
        return None

    def adapt(self, state: CollapsedState, settling: bool) -> CollapsedState:
        """The state after a sweep of warm-up, with any latent arrays that are tuned from it."""
        return state

    def lone_rows(self, observations: Observations) -> Rows:
        """The merged rows of a lone smooth."""
        return self.summands.smooths[0].merge(observations)

    def f(self, state: CollapsedState) -> np.ndarray:
        """The sum of the terms at each observation."""
        return self.summands.f(state)

    def _summands(self, problem: Problem) -> Summands:
        return Summands(problem)

    def _rough(self) -> Observations:
        """A precision and response from the data alone, from which a chain can start."""
        return Observations(np.ones(len(self.y)), self.y)

    def _slice(
        self,
        values: Values,
        name: str,
        log_likelihood: Callable[[Values], float],
        rng: np.random.Generator,
        width: float = 1.0,
    ) -> Values:
        """The values after a slice sampling step for the named one, if the family learns it."""
        if not self.prior.family.hyperparameters.learns(name):
            return values
        moved = self.prior.family.hyperparameters[name]

        def log_density(free: float) -> float:
            return moved.log_prior(free) + log_likelihood({**values, name: moved.constrain(free)})

        return {**values, name: moved.constrain(slice_step(log_density, moved.unconstrain(values[name]), width, rng))}


Maker = TypeVar("Maker", bound=Callable[[Problem], Likelihood])


def move_for(family: type) -> Callable[[Maker], Maker]:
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
    raise TypeError(f"{family!r} is no family.")
