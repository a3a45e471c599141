"""The ways in which a fit's residuals can be put in order."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.formula.syntax import quoted
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.terms.formula_smooth import FormulaSmooth, SmoothInput


class Axis(NamedTuple):
    """A column along which some rows of the residuals are put in order."""

    column: Column  # with a value for each row of the residuals, on the smooth's own scale
    order: np.ndarray  # of the rows that it concerns
    position: int | None = None  # in the model's x
    smooth: SmoothInput | None = None

    @property
    def x(self) -> np.ndarray:
        return self.column.values[self.order]

    @property
    def name(self) -> str:
        return quoted(self.column.label)


def axes_of(residuals: Residuals) -> Iterator[Axis]:
    """The inputs of each smooth, and then the other numbers that the model uses."""
    fit, smoothed = residuals.fit, set()
    x = replace(fit.x, values=residuals.points.x, index=None)
    for term, draws in fit.drawn(FormulaSmooth):
        for each in () if term.multiplier else term.smooth_inputs(draws, x):
            yield Axis(each.column, in_order(np.where(each.covered, each.column.values, np.nan)), each.position, each)
            smoothed |= set() if each.periodic else {each.position}
    for position, column in enumerate(x.columns[: len(fit.design.numbers)]):
        if position not in smoothed:
            yield Axis(column, in_order(column.values), position)


def groupings_of(residuals: Residuals) -> Iterator[tuple[tuple[Hashable, ...], np.ndarray]]:
    """The columns of each grouping, and the rows' codes."""
    for position, each in enumerate(residuals.fit.design.predictors):
        if each.role == "grouping":
            yield each.columns, residuals.points.x[:, position]


def in_order(values: np.ndarray) -> np.ndarray:
    """The rows that have a value, sorted by it."""
    return np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
