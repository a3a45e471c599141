"""What the families of counts have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays
from porbnet_stan.families.base import Family, Spread

MOST_COUNT = 1e12


class Counts(Family):
    """y is a count out of some trials or over some exposure, whose option `_per` names."""

    _discrete = True
    _per: ClassVar[str]

    @abstractmethod
    def _empirical(self, y: Any, size: Any) -> tuple[Any, Any]:
        """A row's own estimate of f, and its precision, from its count and its trials or exposure."""

    def _spread(self, y: np.ndarray, known: Arrays) -> Spread:
        values, precision = self._empirical(y, known[self._per])
        pooled, _ = self._empirical(y.sum(), known[self._per].sum())
        return Spread(values, float(pooled), min(1.0, float(np.mean(1 / precision)) ** 0.5))


def check_counts(column: Column, advice: str) -> None:
    """Refuse values that are not counts, with the given advice."""
    column.refuse(column.values < 0, "negative", advice)
    column.refuse(column.values % 1 != 0, "fractional", advice)
    column.refuse(column.values > MOST_COUNT, "too large", f"Above {MOST_COUNT:g}, fit its logarithm with Gaussian().")
