"""Draws of a bound model, and all that follows from them. It asks the terms and the family, whatever their kinds."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_box, check_choice, check_flag
from porbnet_stan.data.columns import Column
from porbnet_stan.data.design import Arrays, Points
from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.errors import EdgeWarning
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.parameters.time_options import places_in_days
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, summarise_mixture, widen_to_simultaneous
from porbnet_stan.results.quantity import F, Quantity
from porbnet_stan.results.serial import Series
from porbnet_stan.results.summation import Summation
from porbnet_stan.terms.base import Term


class Ensemble:
    """The curves of a prior or a posterior. Inputs and results are in the user's units.

    Results have the shape (draws, points) unless a method says otherwise. The public classes are thin fronts to this.
    """

    def __init__(self, bound: BoundModel, draws: Draws, chains: int = 1, *, fitted: bool = False) -> None:
        self.bound, self.draws, self.chains, self.fitted = bound, draws, chains, fitted
        self.design, self.x, self.family = bound.design, bound.design.x, bound.family.specification
        self.n_draws = len(draws)  # of all chains

    @property
    def terms(self) -> list[tuple[Term, Arrays]]:
        """Each term with its own draws."""
        return list(zip(self.bound.terms, self.draws.terms, strict=True))

    def f(self, points: Points, scale: str = "link") -> np.ndarray:
        """Draws of f. A covariate that the points lack, and that is no input, is held at its mean or first category."""
        return self.values(points, Quantity(scale))

    def values(self, points: Points, quantity: Quantity) -> np.ndarray:
        """Draws of some terms of f, or of a derivative."""
        return Summation(self.bound, self.draws, quantity)(points)

    def observation(self, points: Points) -> Distribution:
        """The distribution of y at each draw and point. A correlated noise is given the training residuals."""
        if self.family.correlation:
            return self._series.conditional(self.independent, self.draws.family["noise_timescale"], points)
        return self.independent(points)

    def independent(self, points: Points) -> Any:
        """The distribution of y at each draw and point, with any correlation left out."""
        modelled = {name: self.values(points, Quantity(parameter=name)) for name in self.bound.parameters}
        return self.bound.family.observation(self.draws.family, self.f(points), points, modelled)

    def sample_observations(self, points: Points, rng: np.random.Generator) -> np.ndarray:
        """Draws of y at all the points together."""
        if self.family.correlation:
            return self._series.sample(self.independent, self.draws.family["noise_timescale"], points, rng)
        return self.independent(points).sample(rng)

    def predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        """The mean, sd and interval of a quantity at each point, or of a new y if `kind` is "observation"."""

        def summarise(chunk: Points) -> np.ndarray:
            if kind == "function":
                return summarise_draws(self.values(chunk, quantity), level)
            return summarise_mixture(self.observation(chunk), level)

        table = np.concatenate([summarise(points[rows]) for rows in self.chunks(len(points))])
        return pd.DataFrame(table, points.index, SUMMARY_COLUMNS)

    def simultaneous_band(self, points: Points, level: float, quantity: Quantity) -> np.ndarray:
        """The two ends at each point. A band for f is found on the link's scale, to stay in the response's range."""
        linked = quantity.scale == "response" and not quantity.derivative and not quantity.averaged
        quantity = quantity._replace(scale="link") if linked else quantity
        ends = widen_to_simultaneous((self.values(points[rows], quantity) for rows in self.chunks(len(points))), level)
        return self.family.link.inverse(ends) if linked else ends

    @cached_property
    def networks(self) -> Networks:
        """f as a function of the inputs alone, with both on the sampler's scale."""
        return reduce(Networks.plus, (term.networks(draws, self.bound.x_scaling) for term, draws in self.terms))

    def noise_sd(self, x: np.ndarray) -> np.ndarray:
        """Draws of the noise's sd, with a single column if it is constant."""
        return self.bound.family.noise_sd(self.draws.family, x)

    def lengthscale(self, x: np.ndarray) -> np.ndarray:
        """Draws of the local lengthscale, with the shape (draws, points, inputs)."""
        for term, draws in self.terms:
            if (lengthscale := term.lengthscale(draws, x)) is not None:
                return lengthscale
        name = type(self.bound.model).__name__
        raise ValueError(f"A {name} has no lengthscale at each x: its units have their own widths.")

    def local_parameters(self) -> list[LocalParameter]:
        """The positive quantities that change along x: the terms', and then the family's."""
        of_terms = [each for term, draws in self.terms for each in term.local_parameters(draws)]
        return of_terms + self.bound.family.local_parameters(self.draws.family)

    def counts(self) -> dict[str, np.ndarray]:
        """The sizes of the terms whose size varies, each with the shape (draws,)."""
        return {name: each for term, draws in self.terms for name, each in term.counts(draws).items()}

    def thinned(self, most: int) -> "Ensemble":
        """At most so many of the draws, evenly spaced, as one chain."""
        kept = np.arange(self.n_draws) % -(-self.n_draws // most) == 0
        return Ensemble(self.bound, self.draws.select(kept), fitted=self.fitted)

    def read(self, x: Any, quantity: Quantity = F, *, observed: bool = False, scored: bool = False) -> Points:
        """A user's new rows, with the columns that a quantity needs, or with all that an observation depends on.

        If their y is to be `scored`, the rows must also say how it was recorded.
        """
        needs = None if observed or quantity.needs is None else quantity.needs.difference(quantity.averaged)
        family = (self.family if scored else self.family.for_new_y) if observed else None
        inputs, points = self.design.read(x, covariates=quantity.covariates or observed, family=family, needs=needs)
        self._check_inputs(inputs, quantity)
        return points

    def averaging(self, x: Any, quantity: Quantity, average: bool) -> Quantity:
        """The quantity, averaged if asked over the training values of the columns that the user's rows lack."""
        check_flag("average", average)
        if not average:
            return quantity
        if not isinstance(self.design, FormulaDesign):
            raise ValueError('average=True is for an Additive model. To hold the covariates, pass terms="smooth".')
        present = self.design.present(x)
        return quantity._replace(averaged=tuple(i for i in range(len(self.x.names)) if i not in present))

    def read_box(self, between: Any, scale: str) -> np.ndarray:
        """The lowest and highest corners of a user's box, as two values of x. By default it spans the data."""
        check_choice("scale", scale, ("response", "link"))
        x = self.x.values
        if between is None:
            return np.array([x.min(axis=0), x.max(axis=0)])
        box = np.array(places_in_days("between", check_box("between", between), self.x))
        if box.size != 2 * len(self.x.names):
            raise ValueError(f"between must have one pair (low, high) for each of the inputs, {self.x.names}.")
        corners = box.T.reshape(2, *x.shape[1:])
        self.check_inputs(corners, "between")
        return corners

    def warn_if_unreliable(self, x: np.ndarray, quantity: Quantity = F, depth: int = 1) -> None:
        """Warn the caller of a public method, `depth` calls up, if an edge has narrowed the intervals at x."""
        for term, draws in self.chosen(quantity):
            if message := term.edge_warning(draws, x, self.x):
                warnings.warn(message, EdgeWarning, stacklevel=2 + depth)

    def chunks(self, points: int) -> Iterator[slice]:
        """Slices of so many points, each few enough to hold a value for every draw."""
        return chunks(points, self.n_draws)

    def batches(self, points: int) -> Iterator["Ensemble"]:
        """Runs of the draws, each few enough to hold a value for so many points."""
        for some in chunks(self.n_draws, points):
            yield Ensemble(self.bound, self.draws.between(some.start, min(some.stop, self.n_draws)))

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        """An array whose first dimension, the draws, is split into chain and draw."""
        return values.reshape(self.chains, -1, *values.shape[1:])

    def by_draw(self, values: np.ndarray, *extra: str) -> xr.DataArray:
        """The same as `by_chain`, with its dimensions named."""
        values = self.by_chain(values)
        coords = {"chain": np.arange(values.shape[0]), "draw": np.arange(values.shape[1])}
        return xr.DataArray(values, coords, ("chain", "draw", *extra))

    def by_point(self, values: np.ndarray, points: Points, name: str, *extra: str) -> xr.DataArray:
        """The same as `by_draw`, for values at points, which are labelled as the user labelled them."""
        index = np.arange(len(points)) if points.index is None else points.index.to_flat_index().rename(None)
        places = {"x": ("point", self.x.shown(points.x))} if points.x.ndim == 1 else {}
        return self.by_draw(values, "point", *extra).assign_coords({"point": index, **places}).rename(name)

    def check_inputs(self, x: np.ndarray, role: str, quantity: Quantity = F) -> None:
        """Refuse rows of x that an option implies, if a term of the quantity cannot be evaluated there."""
        self._check_inputs(replace(self.x, values=x, role=role, index=None), quantity)

    def chosen(self, quantity: Quantity) -> list[tuple[Term, Arrays]]:
        """A quantity's terms, each with its own draws."""
        return self.terms if quantity.terms is None else [self.terms[number] for number in quantity.terms]

    @cached_property
    def _series(self) -> Series:
        return Series(self.design, self.fitted)

    def _check_inputs(self, x: Column, quantity: Quantity) -> None:
        for term, _ in self.chosen(quantity):
            term.check_inputs(x, self.x)
