"""Peaks, integrals and crossings along one input, with the other columns held.

Each draw is evaluated at nodes that lie eight to the width of the finest unit of any draw. The cubic spline through
them is then within about a millionth of that unit's height.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data.checks import check_interval, check_number
from porbnet_stan.data.containers import as_pandas
from porbnet_stan.data.design import Points
from porbnet_stan.data.new_rows import hold
from porbnet_stan.data.quantities import Box
from porbnet_stan.parameters.time_options import places_in_days
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.quantity import read_axis, read_quantity, time_step
from porbnet_stan.results.selection import choose_terms

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

_NODES_PER_WIDTH = 8
_FEWEST_WIDTHS = 8
_MOST_NODES = 400_000
_HALVINGS = 40  # of the step within which a crossing lies


class Section:
    """A quantity over an interval of one input. The options are those of `Curves.sample_maximum`."""

    def __init__(
        self,
        ensemble: Ensemble,
        between: Box | None,
        scale: str,
        wrt: Hashable,
        at: object,
        terms: str | Sequence[str],
        derivative: int = 0,
        time_unit: str | timedelta | None = None,
    ) -> None:
        bound, design, at = ensemble.bound, ensemble.design, read_at(at)
        needs = frozenset().union(*(bound.terms[number].needs for number in choose_terms(bound, terms)))
        held = {position for position, name in enumerate(design.x.names) if name in at}
        self.axis = read_axis(design, wrt, (needs or frozenset(range(len(design.numbers)))) - held)
        self.column, self.ensemble = design.x.columns[self.axis], ensemble
        if self.axis in held:
            raise ValueError(
                f"at= holds {design.x.names[self.axis]!r}, which is the input to move along. Leave it out."
            )
        along = design.x.names[self.axis] if derivative else None
        self.quantity = read_quantity(bound, scale, terms, derivative, along, time_unit)
        self._row, values = hold(design, at), self.column.values
        ends = np.array([values.min(), values.max()])
        if between is not None:
            ends = places_in_days("between", check_interval("between", between), self.column)
        self.ends = self._points(ends).x
        ensemble.check_inputs(self.ends, "between= or at=", self.quantity)
        self._nodes = self._place_nodes(*ends)

    def extremum(self, sign: int) -> xr.Dataset:
        """Where the quantity times `sign` is highest, and its value there."""
        linked = self._has_inverse and not self.quantity.derivative  # a link can round peaks flat
        places, heights = self._each(lambda values: _highest(self._nodes, sign * values), on_link=linked)
        heights = self.ensemble.link.inverse(sign * heights) if linked else sign * heights
        found = {"location": self.column.shown(places), "height": heights}
        return xr.Dataset({name: self.ensemble.by_draw(values) for name, values in found.items()})

    def integral(self, time_unit: str | timedelta | None) -> xr.DataArray:
        values = self._each(lambda values: _spline(self._nodes, values).integrate(*self._nodes[[0, -1]]))
        return self.ensemble.by_draw(values).rename("integral") / time_step(self.column, time_unit)

    def upcrossings(self, height: float | None) -> xr.DataArray:
        """By default the height is the quantity's prior mean."""
        level = (
            self.ensemble.bound.y_scaling.origin * (not self.quantity.alone)
            if height is None
            else self._on_link(height)
        )
        on_link = height is None or self._has_inverse
        counts = self._each(lambda f: np.sum((f[:, 1:] > level) & (f[:, :-1] <= level), axis=1), on_link)
        return self.ensemble.by_draw(counts).rename("upcrossings")

    def crossing(self, height: float | None, fraction: float | None) -> xr.DataArray:
        """Where the quantity first reaches a height, or a fraction of the way between its values at the two ends."""
        if fraction is None and height is not None:
            level = self._on_link(height)
            places = self._each(lambda values: _first_zero(self._nodes, values - level), self._has_inverse)
        elif fraction is not None and height is None:
            check_number("fraction", fraction, positive=False)
            if not 0 <= fraction <= 1:
                raise ValueError(f"fraction must lie between 0 and 1, such as 0.5 for half way, not {fraction}.")
            shares = np.array([[1 - fraction], [fraction]])
            places = self._each(lambda values: _first_zero(self._nodes, values - values[:, [0, -1]] @ shares))
        else:
            raise ValueError("Give one of height= and fraction=. For half of the whole change, pass fraction=0.5.")
        shown = self.column.shown(np.nan_to_num(places))
        shown[np.isnan(places)] = "NaT" if self.column.clock else np.nan
        return self.ensemble.by_draw(shown).rename("crossing")

    def _on_link(self, height: float) -> float:
        check_number("height", height, positive=False)
        return self.ensemble.link.apply(height) if self._has_inverse else height

    @property
    def _has_inverse(self) -> bool:
        """Whether the quantity is on a response's scale that f alone gives, so that f can answer for it."""
        return self.quantity.scale == "response" and self.ensemble.link.sufficient

    def _each(self, answer: Callable[[np.ndarray], np.ndarray], on_link: bool = False) -> np.ndarray:
        """An answer for each draw, in the last dimension, from its values at the nodes."""
        points, quantity = self._points(self._nodes), self.quantity._replace(scale="link") if on_link else self.quantity
        answers = []
        for batch in self.ensemble.batches(4 * len(points)):
            with np.errstate(invalid="ignore"):
                values = batch.values(points, quantity)
            if not np.isfinite(values).all():
                place = self.column.describe(self._nodes[np.isfinite(values).all(axis=0).argmin()])
                raise ValueError(f"This is infinite at {self.column.label} = {place}. Leave that out of between=.")
            answers.append(answer(values))
        return np.concatenate(answers, axis=-1)

    def _points(self, values: np.ndarray) -> Points:
        points = self._row[np.zeros(len(values), int)]
        points.x[:, self.axis] = values
        return points

    def _place_nodes(self, low: float, high: float) -> np.ndarray:
        shares = np.union1d(np.linspace(0, 1, 500), np.geomspace(1e-12, 1, 500))  # a logarithm bends most at the start
        trials = np.unique((low + (high - low) * shares).clip(low, high))
        x = self._points(trials).x
        widths = _FEWEST_WIDTHS * (trials - low) / (high - low)
        for term, draws in (*self.ensemble.chosen(self.quantity), *self.ensemble.added(self.quantity)):
            if self.axis in term.needs:
                widths += term.count_widths(draws, x, self.axis)
        if (count := int(_NODES_PER_WIDTH * np.ptp(widths)) + 2) > _MOST_NODES:
            raise ValueError(f"f has too much detail along {self.column.label} to search it all. Narrow between=.")
        return np.unique(np.interp(np.linspace(widths[0], widths[-1], count), widths, trials))


def read_at(at: object) -> Mapping[Hashable, object]:
    """The option ``at``, as a value for each of some columns."""
    at = as_pandas(at)
    if isinstance(at, pd.DataFrame) and len(at) == 1:
        return {name: column.iloc[0] for name, column in at.items()}
    at = at.to_dict() if isinstance(at, pd.Series) else {} if at is None else at
    if not isinstance(at, Mapping) or any(map(np.ndim, at.values())):
        raise TypeError(f'at must give one value for each of some columns, such as {{"sex": "F"}}, not {at!r}.')
    return at


def _spline(nodes: np.ndarray, values: np.ndarray) -> "CubicSpline":
    from scipy.interpolate import CubicSpline  # slow to import

    return CubicSpline(nodes, values.T)


def _highest(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The place and the height of each curve's highest point, as two rows."""
    a, b, c, d = _spline(nodes, values).c
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(c / (np.sqrt(b**2 - 3 * a * c) - b)).clip(0, np.diff(nodes)[:, None])  # to a step's peak
    heights = np.vstack([values.T, ((a * steps + b) * steps + c) * steps + d])
    places = np.vstack([np.broadcast_to(nodes[:, None], values.T.shape), nodes[:-1, None] + steps])
    best = heights.argmax(axis=0), np.arange(len(values))
    return np.array([places[best], heights[best]])


def _first_zero(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each curve first reaches zero, or NaN if it never does."""
    values = values * np.sign(values[:, :1])
    reached = values <= 0
    cells = np.maximum(reached.argmax(axis=1) - 1, 0)
    a, b, c, d = _spline(nodes, values).c[:, cells, np.arange(len(values))]
    steps, size = np.zeros(len(values)), np.diff(nodes)[cells]
    for _ in range(_HALVINGS):
        trial = steps + (size := size / 2)
        steps = np.where(((a * trial + b) * trial + c) * trial + d > 0, trial, steps)
    return np.where(reached.any(axis=1), nodes[cells] + steps, np.nan)
