"""Add up terms into draws of a quantity, at given points or averaged over the training rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.terms.base import Term

_STEP = 1e-3  # of the predictors, in the differences that carry a derivative through the mean of y


class Summand(NamedTuple):
    """A term with its draws."""

    term: Term
    draws: Arrays
    place: int  # of its predictor, where f's comes first


class Summation:
    """One quantity of some draws.

    A jet is the stack of those derivatives of each predictor's sum that the quantity needs. Its shape is (orders,
    predictors, draws, points). Only a mean of y that f alone does not give has more predictors than f's.
    """

    def __init__(
        self, bound: BoundModel, draws: Draws, quantity: Quantity, added: Sequence[tuple[Term, Arrays]] = ()
    ) -> None:
        """Some further terms of f may be `added` to the quantity's own."""
        self._bound, self._draws, self._quantity, self._link = bound, draws, quantity, bound.mean.link
        self._linked = quantity.scale == "response" and not self._link.is_identity
        self._orders = range(0 if self._linked else quantity.derivative, quantity.derivative + 1)
        numbers = range(len(bound.terms)) if quantity.terms is None else quantity.terms
        self.summands = [Summand(bound.terms[n], draws.terms[n], 0) for n in numbers]
        self.summands += [Summand(*each, 0) for each in added]
        self._parameters = {option: bound.parameters[option] for option in quantity.parameter_terms(bound)}
        for place, (option, own) in enumerate(quantity.parameter_terms(bound).items(), 1):
            self.summands += [
                Summand(bound.parameters[option].terms[n], draws.parameters[option][n], place) for n in own
            ]

    def __call__(self, points: Points) -> np.ndarray:
        """The draws in the user's units, with the shape (draws, points)."""
        if not self._quantity.averaged:
            return self._finish(self._jet(self.summands, points))
        if self._linked:
            return self._average(self.summands, points, self._finish)
        # The mean of a sum is the sum of the means, and each term has far fewer distinct rows than all have.
        means = [self._average([each], points, lambda jet: jet[0, 0]) for each in self.summands]
        return self._finish(sum(means, np.zeros((len(self._draws), len(points))))[None, None])

    def _jet(self, summands: Sequence[Summand], points: Points) -> np.ndarray:
        jet = np.zeros((len(self._orders), 1 + len(self._parameters), len(self._draws), len(points)))
        for term, draws, place in summands:
            for total, order in zip(jet[:, place], self._orders, strict=True):
                if not order:
                    total += term.evaluate(draws, points)
                elif self._quantity.axis in term.needs:
                    total += term.differentiate(draws, points, order, self._quantity.axis)
        return jet

    def _finish(self, jet: np.ndarray) -> np.ndarray:
        """Convert to the user's units, and pass through the link by the chain rule."""
        quantity, scalings = self._quantity, [each.scaling for each in (self._bound.mean, *self._parameters.values())]
        origins, units = np.array([(each.origin, each.unit) for each in scalings]).T[..., None, None]
        parts = [each * (units * quantity.step**order) for each, order in zip(jet, self._orders, strict=True)]
        if self._orders[0] == 0 and not quantity.alone:
            parts[0] += origins
        if not self._linked:
            return parts[0][0]
        if not self._link.sufficient:
            return self._through_mean(*parts)
        if not quantity.derivative:
            return self._link.inverse(parts[0][0])
        (first, second), slope = self._link.slopes(parts[0][0]), parts[1][0]
        return first * slope if quantity.derivative == 1 else first * parts[2][0] + second * slope**2

    def _through_mean(self, values: np.ndarray, *derivatives: np.ndarray) -> np.ndarray:
        """The mean of y, or its derivative by central differences along the predictors' Taylor series."""
        if not derivatives:
            return self._mean_of_y(values)
        slopes, bends = derivatives[0], derivatives[1] if len(derivatives) > 1 else 0
        step = _STEP / np.max(np.abs(slopes) + np.sqrt(np.abs(bends)), axis=0).clip(1e-100)
        below, above = (self._mean_of_y(values + each * slopes + each**2 / 2 * bends) for each in (-step, step))
        if len(derivatives) == 1:
            return (above - below) / (2 * step)
        return (above + below - 2 * self._mean_of_y(values)) / step**2

    def _mean_of_y(self, sums: np.ndarray) -> np.ndarray:
        """The mean for each trial or unit of exposure, given every predictor, in a row with the average of those."""
        family, known = self._bound.family, self._typical
        modelled = {
            o: each.link.inverse(own) for (o, each), own in zip(self._parameters.items(), sums[1:], strict=True)
        }
        mean, _ = family.observation(self._draws.family, sums[0], Points(np.empty((1, 0)), known), modelled).moments()
        return mean / known[per] if (per := family.specification.per) else mean

    @cached_property
    def _typical(self) -> Arrays:
        rows = self._bound.informative_rows
        return {option: values[rows].mean(keepdims=True) for option, values in self._bound.design.known.items()}

    def _average(
        self, terms: Sequence[Summand], points: Points, finish: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The mean of a function of the terms' jet, as the averaged columns run over their training rows."""
        lacking = sorted(frozenset().union(*(each.term.needs for each in terms)).intersection(self._quantity.averaged))
        of_new = [each for each in terms if each.term.needs.isdisjoint(lacking)]
        others = [each for each in terms if not each.term.needs.isdisjoint(lacking)]
        of_old = [each for each in others if each.term.needs <= set(lacking)]
        of_both = [each for each in others if not each.term.needs <= set(lacking)]
        new = self._jet(of_new, points)
        if not lacking:
            return finish(new)

        rows, counts = np.unique(self._bound.design.x.values[:, lacking], axis=0, return_counts=True)
        total = np.zeros(new.shape[2:])

        def beside(point: int, some: slice) -> Points:
            x = points.x[[point] * len(counts[some])]
            x[:, lacking] = rows[some]
            return Points(x)

        for some in chunks(len(rows), len(self._draws)):
            old = self._jet(of_old, beside(0, some))
            if len(of_old) == len(terms):
                total += (finish(old) @ counts[some])[:, None]
                continue
            for point in range(len(points)):
                jet = old + new[..., point, None] + (self._jet(of_both, beside(point, some)) if of_both else 0)
                total[:, point] += finish(jet) @ counts[some]
        return total / counts.sum()
