"""What the collapsed sampler asks of a family's move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import TypeVar

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.columns import Arrays
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.modelled import ModelledParameter
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.surrogate import RowLikelihood
from porbnet_stan.sampling.nuts import Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations, Rows


class Likelihood(ABC):
    """A family's move. It holds the observations, sorted."""

    linked_rows: np.ndarray | None = None  # for each row, another on whose parameters its log likelihood depends

    def __init__(self, problem: Problem) -> None:
        problem = problem.sorted()
        self.prior, self.offset, self.summands = problem.prior, problem.offset, self._summands(problem)
        self.x, self.y, self.known = problem.x, problem.y, problem.known
        self.parameters = {option: ModelledParameter(option, each) for option, each in problem.parameters.items()}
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
        """Find the log likelihood under the family itself, and not under its augmented form."""

    def row_log_likelihoods(self, f: np.ndarray, values: Values) -> np.ndarray:
        """Find each row's log likelihood, up to terms that neither f nor a modelled parameter changes.

        The `values` are those of the family's hyperparameters and of its modelled parameters.
        """
        with np.errstate(all="ignore"):  # a wild proposal is refused for its infinity or its NaN
            family = self.prior.family.specification
            return family.log_likelihood(family.distribution(self.offset + f, values, self.known), self.y, self.known)

    def of_parameter(self, option: str, state: CollapsedState) -> RowLikelihood:
        """Make the rows' log likelihoods a function of one parameter's predictor, with all else held."""
        parameter, f, values = self.parameters[option], self.f(state), self.values(state)
        return lambda own: self.row_log_likelihoods(f, {**values, parameter.name: parameter.value(own)})

    def modelled(self, state: CollapsedState) -> Arrays:
        """Evaluate at each row, in the user's units, the parameters that have formulas."""
        return {p.name: p.value(p.summands.f(state.parameters[option])) for option, p in self.parameters.items()}

    def values(self, state: CollapsedState) -> Values:
        """Collect the family's hyperparameters and its modelled parameters."""
        return {**state.values, **self.modelled(state)}

    def typical_values(self) -> Values:
        """Collect the prior medians of what `values` gives."""
        modelled = {each.name: each.value(np.zeros(len(self.y))) for each in self.parameters.values()}
        return self.prior.family.hyperparameters.medians() | modelled

    def initial_latent(self, start: PartStart) -> Arrays:
        """Make the first values of the arrays that the move keeps between sweeps."""
        return {}

    def correction(self, state: CollapsedState, settling: bool) -> Correction | None:
        """Supply what makes the mean's moves exact, if the observations of `augment` are only a surrogate."""
        return None

    def adapt(self, state: CollapsedState, settling: bool) -> CollapsedState:
        """Tune any latent arrays to the state that a sweep of warm-up has reached."""
        return state

    def lone_rows(self, observations: Observations) -> Rows:
        """Merge the observations into a lone smooth's rows."""
        return self.summands.smooths[0].merge(observations)

    def f(self, state: CollapsedState) -> np.ndarray:
        """Sum the mean's terms at each observation."""
        return self.summands.f(state)

    def _summands(self, problem: Problem) -> Summands:
        return Summands(problem)

    def _rough(self) -> Observations:
        """Guess a precision and response from the data alone, from which a chain can start."""
        return Observations(np.ones(len(self.y)), self.y)

    def _slice(
        self,
        values: Values,
        name: str,
        log_likelihood: Callable[[Values], float],
        rng: np.random.Generator,
        width: float = 1.0,
    ) -> Values:
        """Take a slice sampling step for the named value, if the family learns it."""
        if not self.prior.family.hyperparameters.learns(name):
            return values
        moved = self.prior.family.hyperparameters[name]
        value = moved.slice_step(values[name], lambda trial: log_likelihood({**values, name: trial}), width, rng)
        return {**values, name: value}


Maker = TypeVar("Maker", bound=Callable[[Problem], Likelihood])


def move_for(family: type) -> Callable[[Maker], Maker]:
    """Decorate a `Likelihood` class, or a function that makes one from a problem, as the move of a family."""

    def register(maker: Maker) -> Maker:
        _make.register(family, lambda _, problem: maker(problem))
        return maker

    return register


def likelihood_for(problem: Problem) -> Likelihood:
    """Make the move of a problem's family."""
    return _make(problem.prior.family.specification, problem)


@singledispatch
def _make(family: object, problem: Problem) -> Likelihood:
    raise TypeError(f"{family!r} is no family.")
