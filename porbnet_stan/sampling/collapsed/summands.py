"""The terms of f at the observations, and the rows that each smooth's moves see."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from porbnet_stan.binding.centring import stand_in
from porbnet_stan.sampling.collapsed.effects import Groupings, GroupRows
from porbnet_stan.sampling.collapsed.elimination import EffectsFactor
from porbnet_stan.sampling.collapsed.state import CollapsedState, SmoothState
from porbnet_stan.sampling.lagged_rows import Lagger
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Merger, Observations, Rows, sorted_order

_LEAST_FACTOR = 1e-9  # which stands for a multiplier of zero, so that every observation can merge


class Summands:
    """All the terms at the observations of a sorted problem."""

    def __init__(
        self, problem: Problem, absorbs: bool = True, earlier: np.ndarray | None = None, merges_often: bool = True
    ) -> None:
        """If it `absorbs`, smooths may integrate group effects out. A serial noise gives the `earlier` rows."""
        self.prior = prior = problem.prior
        self.linear = np.vstack([np.full(len(problem.y), prior.bias.sd), problem.covariates.T])  # the bias comes first
        self.groups = [GroupRows.of(number, term, problem.x) for number, term in enumerate(prior.groups)]
        self.groupings = Groupings.partition(self.groups)
        self.smooths = [
            SmoothRows(problem, number, self.linear, self.groups if absorbs else (), earlier, merges_often)
            for number in range(len(prior.smooths))
        ]

    @cached_property
    def alone(self) -> list[Groupings]:
        """Put each term of group effects in a set of its own."""
        return [Groupings([term]) for term in self.groups]

    def f(self, state: CollapsedState) -> np.ndarray:
        """Sum the terms at each observation."""
        total = state.coefficients @ self.linear
        for rows, own in zip(self.smooths, state.smooths, strict=True):
            total[rows.order] += rows.network_at(own)
        for term in self.groups:
            total += term.at(state)
        return total

    def noise_sd(self, state: CollapsedState) -> float:
        """Return the sd that observations leave out of their precisions."""
        noise = self.prior.hyperparameters.get("noise_sd")
        return state.values["noise_sd"] if noise and noise.in_stan else 1.0


class SmoothRows:
    """One smooth at the observations, with the other terms that its moves integrate out.

    Those are the bias and the coefficients that can stand in for its level and its line, or all the coefficients for
    a lone smooth. They are also the effects of any grouping within which its inputs are constant, which
    would otherwise pin the smooth down.
    """

    def __init__(
        self,
        problem: Problem,
        number: int,
        linear: np.ndarray,
        groups: Sequence[GroupRows],
        earlier: np.ndarray | None,
        merges_often: bool,
    ) -> None:
        term = problem.prior.smooths[number]
        self.number, self.smooth, self.covered = number, term.units, term.covers(problem.x)
        self.places = self.smooth.scaled(term.own(problem.x)) * self.covered[:, None]  # the observations' own inputs
        self.order = np.flatnonzero(self.covered)[sorted_order(self.places[self.covered])]
        self.x = np.ascontiguousarray(self.places[self.order].T)
        factors = term.factors(problem.x)
        self.factors = np.where(np.abs(factors) < _LEAST_FACTOR, _LEAST_FACTOR, factors) * self.covered
        self._sorted_factors = self.factors[self.order] if term.multiplier else 1.0

        self._line = problem.prior.places[term]
        self._line_means = term.lines(problem.x).sum(axis=0) / max(len(self.order), 1)
        self.free = np.arange(len(linear)) if problem.prior.lone else _free_coefficients(problem, number)
        self.linear = linear if len(self.free) == len(linear) else linear[self.free]
        self._merger = Merger(
            self.x.T, self.linear[:, self.order], self.smooth.shortest_lengthscale, merges_often, self._sorted_factors
        )
        shortest = self.smooth.shortest_lengthscale
        self._lagger = None if earlier is None else Lagger(self.places, self.factors, earlier, shortest)
        constant = [g for g in groups if g.holds_constant(self.places) and g.holds_constant(self.covered)]
        self.groupings = next(iter(Groupings.partition(constant)), None) if len(self.order) else None

    def units_at(self, own: SmoothState, x: np.ndarray) -> np.ndarray:
        """Sum the units at sorted points of shape (inputs, points)."""
        return (own.network.unrolled() if self.smooth.periodic else own.network).at_sorted(x)

    def network_at(self, own: SmoothState) -> np.ndarray:
        """Find what the units add to f at the covered observations, in their `order`."""
        return self.units_at(own, self.x) * self._sorted_factors

    def at(self, state: CollapsedState) -> np.ndarray:
        """Sum the units and the free coefficients' terms at each observation."""
        total = state.coefficients[self.free] @ self.linear
        total[self.order] += self.network_at(state.smooths[self.number])
        return total

    def mean(self, own: SmoothState, coefficients: np.ndarray) -> float:
        """Average the units and the line over the observations that the smooth covers."""
        return self.units_at(own, self.x).sum() / max(len(self.order), 1) + coefficients[self._line] @ self._line_means

    def merge(self, observations: Observations) -> Rows:
        """Make rows with the likelihood of observations of `at`."""
        if self._lagger and len(observations.lag):
            return self._lagger(observations, self.linear)
        root, others = np.sqrt(observations.precision), None
        response = root * observations.response
        if len(self.order) < len(root):
            columns = np.vstack([self.linear * root, response])[:, ~self.covered]
            others = columns @ columns.T
        return self._merger(root[self.order], response[self.order], others)

    def merge_over_groups(self, observations: Observations, factor: EffectsFactor) -> Rows:
        """Make rows with the likelihood of observations of `at` plus the effects of `groupings`, integrated out.

        By Woodbury's identity, the precision of the noise plus the effects is W − W Z A⁻¹ Z' W.
        """
        assert self.groupings is not None
        design, precision = self.groupings.design, observations.precision[:, None]
        columns = np.column_stack([self.factors, self.linear.T, observations.response])
        solved = precision * (columns - design @ factor.solve(design.T @ (precision * columns)))
        return self._merger.of_ties(solved[self.order, 0], solved[self.order, 1:].T, columns[:, 1:].T @ solved[:, 1:])

    def with_coefficients(self, state: CollapsedState, free: np.ndarray) -> CollapsedState:
        coefficients = state.coefficients.copy()
        coefficients[self.free] = free
        return state._replace(coefficients=coefficients)


def _free_coefficients(problem: Problem, number: int) -> np.ndarray:
    """Find the places of the bias, of a smooth's line, and of the coefficient of its level."""
    term, places = problem.prior.smooths[number], problem.prior.places
    free, other = [0, *places[term]], stand_in(problem.prior.terms, term)
    if other and other.term:
        free.extend(places[other.term][other.coefficients > 0])
    return np.array(free)
