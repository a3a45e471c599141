"""Add up terms into draws of a quantity, at given points or averaged over the training rows."""

from collections.abc import Callable, Sequence

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Points
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.results.quantity import Quantity


class Summation:
    """One quantity of some draws. A jet is the stack of those derivatives of a sum of terms that the quantity needs."""

    def __init__(self, bound: BoundModel, draws: Draws, quantity: Quantity) -> None:
        self._bound, self._draws, self._quantity = bound, draws, quantity
        self._predictor = bound.mean
        self._link = self._predictor.link
        self._linked = quantity.scale == "response" and not self._link.is_identity
        self._orders = range(0 if self._linked else quantity.derivative, quantity.derivative + 1)

    def __call__(self, points: Points) -> np.ndarray:
        """The draws in the user's units, with the shape (draws, points)."""
        terms = range(len(self._predictor.terms)) if self._quantity.terms is None else self._quantity.terms
        if not self._quantity.averaged:
            return self._finish(self._jet(terms, points))
        if self._linked:
            return self._average(terms, points, self._finish)
        # The mean of a sum is the sum of the means, and each term has far fewer distinct rows than all have.
        means = [self._average([term], points, lambda jet: jet[0]) for term in terms]
        return self._finish(sum(means, np.zeros((len(self._draws), len(points))))[None])

    def _jet(self, terms: Sequence[int], points: Points) -> np.ndarray:
        jet = np.zeros((len(self._orders), len(self._draws), len(points)))
        for term, draws in ((self._predictor.terms[number], self._draws.terms[number]) for number in terms):
            for total, order in zip(jet, self._orders, strict=True):
                if not order:
                    total += term.evaluate(draws, points)
                elif self._quantity.axis in term.needs:
                    total += term.differentiate(draws, points, order, self._quantity.axis)
        return jet

    def _finish(self, jet: np.ndarray) -> np.ndarray:
        """Convert to the user's units, and pass through the link by the chain rule."""
        quantity, scaling = self._quantity, self._predictor.scaling
        parts = [each * (scaling.unit * quantity.step**order) for each, order in zip(jet, self._orders, strict=True)]
        if self._orders[0] == 0 and not quantity.alone:
            parts[0] += scaling.origin
        if not self._linked:
            return parts[0]
        if not quantity.derivative:
            return self._link.inverse(parts[0])
        first, second = self._link.slopes(parts[0])
        return first * parts[1] if quantity.derivative == 1 else first * parts[2] + second * parts[1] ** 2

    def _average(self, terms: Sequence[int], points: Points, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The mean of a function of the terms' jet, as the averaged columns run over their training rows."""
        needs = {number: self._predictor.terms[number].needs for number in terms}
        lacking = sorted(frozenset().union(*needs.values()).intersection(self._quantity.averaged))
        of_new = [number for number in terms if needs[number].isdisjoint(lacking)]
        of_old = [number for number in terms if number not in of_new and needs[number] <= set(lacking)]
        of_both = [number for number in terms if number not in of_new + of_old]
        new = self._jet(of_new, points)
        if not lacking:
            return finish(new)

        rows, counts = np.unique(self._bound.design.x.values[:, lacking], axis=0, return_counts=True)
        total = np.zeros(new.shape[1:])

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
