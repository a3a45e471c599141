"""Draws of a bound model, and all that follows from them. It asks the terms and the family, whatever their kinds."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor, Role
from porbnet_stan.data.checks import check_flag
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.data.new_rows import present, read_points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.errors import EdgeWarning, about, naming
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.families.links import Link
from porbnet_stan.families.noise_level import NoiseLevel
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.results.intervals import (
    SUMMARY_COLUMNS,
    mixture_quantiles,
    summarise_draws,
    summarise_mixture,
    widen_to_simultaneous,
)
from porbnet_stan.results.main_effects import Moves, move_main_effects
from porbnet_stan.results.quantity import F, Quantity
from porbnet_stan.results.serial import Series
from porbnet_stan.results.summation import Summation
from porbnet_stan.terms.base import Curve, Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth


class Ensemble:
    """The curves of a prior or a posterior. Inputs and results are in the user's units.

    Results have the shape (draws, points) unless a method says otherwise. The public classes are thin fronts to this.
    """

    def __init__(
        self, bound: BoundModel, draws: Draws, chains: int = 1, *, fitted: bool = False, parameter: str | None = None
    ) -> None:
        self.bound, self.draws, self.chains, self.fitted = bound, draws, chains, fitted
        self.parameter = parameter  # whose predictor stands in for f, in an ensemble that `for_parameter` has made
        self.design, self.x, self.family = bound.design, bound.design.x, bound.family.specification
        self.link, self.n_draws = bound.mean.link, len(draws)  # of all chains

    @property
    def terms(self) -> list[tuple[Term, Arrays]]:
        """Each term with its own draws."""
        return list(zip(self.bound.terms, self.draws.terms, strict=True))

    def drawn(self, role: type[Role]) -> list[tuple[Role, Arrays]]:
        """Each term that is an instance of a class, with its own draws."""
        return [(term, self.draws.terms[number]) for number, term in self.bound.mean.numbered(role).items()]

    def for_parameter(self, parameter: str | None) -> "Ensemble":
        """The same draws with a parameter's predictor in the place of f, so that it answers all that f does."""
        if parameter is None:
            return self
        return (isinstance(parameter, str) and self.parameters.get(parameter)) or self._in_place_of_f(parameter)

    @cached_property
    def parameters(self) -> dict[str, "Ensemble"]:
        """The result of `for_parameter` for each parameter that has a formula."""
        return {name: self._in_place_of_f(name) for name in self.bound.parameters}

    @property
    def predictors(self) -> list["Ensemble"]:
        """This ensemble, and then its `parameters`."""
        return [self, *self.parameters.values()]

    @property
    def subject(self) -> str:
        """How a message starts if it concerns a parameter's terms. For those of f, it is empty."""
        return f"The formula for {self.parameter}" if self.parameter else ""

    def labelled(self, rows: Arrays) -> dict[str, np.ndarray]:
        """Rows of a summary, whose names start with any parameter's."""
        return {f"{self.parameter}:{name}" if self.parameter else name: values for name, values in rows.items()}

    def f(self, points: Points, scale: str = "link") -> np.ndarray:
        """Draws of f."""
        return self.values(points, Quantity(scale))

    def values(self, points: Points, quantity: Quantity) -> np.ndarray:
        """Draws of some terms of f, or of a derivative."""
        return Summation(self.bound, self.draws, quantity, self.added(quantity))(points)

    def added(self, quantity: Quantity) -> list[tuple[Term, Arrays]]:
        """The main effects that a quantity gains and loses, if its terms were named one by one."""
        return [each for n in quantity.terms or () for each in self.moves.added.get(n, ())] if quantity.alone else []

    @cached_property
    def moves(self) -> Moves:
        return move_main_effects(self.bound.mean, self.draws.terms, self.x.values)

    def at(self, x: np.ndarray) -> np.ndarray:
        """Draws of f on the scale of the response, at rows of x."""
        return self.values(Points(x), F)

    def observation(self, points: Points) -> Distribution:
        """The distribution of y at each draw and point. A correlated noise is given the training residuals."""
        if self.family.correlation:
            return self._series.conditional(self.normal, self.draws.family["noise_timescale"], points)
        return self.independent(points)

    def independent(self, points: Points) -> Distribution:
        """The distribution of y at each draw and point, with any correlation left out."""
        modelled = {name: each.at(points.x) for name, each in self.parameters.items()}
        return self.bound.family.observation(self.draws.family, self.f(points), points, modelled)

    def normal(self, points: Points) -> NormalNoise:
        """The result of `independent`, for a family whose noise is known to be normal."""
        noise = self.independent(points)
        assert isinstance(noise, NormalNoise)
        return noise

    def sample_observations(self, points: Points, rng: np.random.Generator) -> np.ndarray:
        """Draws of y at all the points together."""
        if self.family.correlation:
            return self._series.sample(self.normal, self.draws.family["noise_timescale"], points, rng)
        return self.independent(points).sample(rng)

    def predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        """The mean, sd and interval of a quantity at each point, or of a new y if `kind` is "observation"."""

        def summarise(chunk: Points) -> np.ndarray:
            if kind == "function":
                return summarise_draws(self.values(chunk, quantity), level)
            return summarise_mixture(self.observation(chunk), level)

        table = np.concatenate([summarise(points[rows]) for rows in self.chunks(len(points))])
        return pd.DataFrame(table, points.index, SUMMARY_COLUMNS)

    def quantiles(self, points: Points, probabilities: Sequence[float]) -> np.ndarray:
        """Quantiles of a new y, with the shape (points, probabilities)."""
        chunks = (self.observation(points[rows]) for rows in self.chunks(len(points)))
        return np.concatenate([mixture_quantiles(each, probabilities, self.n_draws) for each in chunks])

    def probabilities(self, points: Points, values: np.ndarray) -> np.ndarray:
        """The probability of each of some values of a discrete y, with the shape (points, values)."""

        def of_chunk(chunk: Points) -> np.ndarray:
            y = self.observation(chunk)
            return np.column_stack([np.exp(y.log_density(np.full(len(chunk), each))).mean(axis=0) for each in values])

        return np.concatenate([of_chunk(points[rows]) for rows in self.chunks(len(points))])

    def simultaneous_band(self, points: Points, level: float, quantity: Quantity) -> np.ndarray:
        """The two ends at each point. A band for f is found on the link's scale, to stay in the response's range."""
        linked = quantity.scale == "response" and not quantity.derivative and not quantity.averaged
        line = self.link.unbounded if linked else Link()
        quantity = quantity._replace(scale="link") if linked and self.link.sufficient else quantity
        chunks = (self.values(points[rows], quantity) for rows in self.chunks(len(points)))
        return line.inverse(widen_to_simultaneous(chunks if self.link.sufficient else map(line.forward, chunks), level))

    def noise_sd(self, x: np.ndarray) -> np.ndarray:
        """Draws of the noise's sd, with a single column if it is constant."""
        if "sd" in self.bound.parameters:
            return self.for_parameter("sd").at(x)
        return self.bound.family.noise_sd(self.draws.family, x)

    def local_parameters(self) -> list[LocalParameter]:
        """The positive quantities that change along the inputs alone: a curve's, and then the family's."""
        local = [each for curve, draws in self.drawn(Curve) for each in curve.local_parameters(draws)]
        for name, own in self.parameters.items():
            if own.bound.mean.needs and max(own.bound.mean.needs) < len(self.design.inputs.names):
                local.append(LocalParameter(f"local_{name}", name, own.at, is_share=own.link.name == "logit"))
        return local + self.bound.family.local_parameters(self.draws.family)

    def counts(self) -> dict[str, np.ndarray]:
        """The number of units in each smooth, of f and then of the parameters, each with the shape (draws,)."""
        rows = (own.labelled(term.counts(draws)) for own in self.predictors for term, draws in own.drawn(FormulaSmooth))
        return {name: values for each in rows for name, values in each.items()}

    def thinned(self, most: int) -> "Ensemble":
        """At most so many of the draws, evenly spaced, as one chain."""
        kept = np.arange(self.n_draws) % -(-self.n_draws // most) == 0
        return Ensemble(self.bound, self.draws.select(kept), fitted=self.fitted, parameter=self.parameter)

    def read(self, x: object, quantity: Quantity = F, *, observed: bool = False, scored: bool = False) -> Points:
        """A user's new rows, with the columns that a quantity needs, or with all that an observation depends on.

        If their y is to be `scored`, the rows must also say how it was recorded.
        """
        needs = None if observed or quantity.needs is None else quantity.needs.difference(quantity.averaged)
        family = (self.family if scored else self.family.for_new_y) if observed else None
        points = read_points(self.design, x, needs, family)
        for own in self.predictors if observed else [self]:
            own.check_inputs(points.x, self.x.role, Quantity("link") if observed else quantity, points.index)
        return points

    def averaging(self, x: object, quantity: Quantity, average: bool) -> Quantity:
        """The quantity, averaged if asked over the training values of the columns that the user's rows lack."""
        check_flag("average", average)
        if not average:
            return quantity
        given = present(self.design, x)
        return quantity._replace(averaged=tuple(i for i in range(len(self.x.names)) if i not in given))

    def warn_if_unreliable(
        self, x: np.ndarray, quantity: Quantity = F, depth: int = 1, *, observed: bool = False
    ) -> None:
        """Warn the caller of a public method, `depth` calls up, if an edge has narrowed the intervals at rows of x."""
        for own in self.predictors if observed or quantity.parameter_terms(self.bound) else [self]:
            for number, smooth in own.bound.mean.smooths.items():
                chosen = observed or own is not self or quantity.terms is None or number in quantity.terms
                if chosen and (message := smooth.edge_warning(own.draws.terms[number], x, self.x)):
                    warnings.warn(about(own.subject, message), EdgeWarning, stacklevel=2 + depth)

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
        x = self.design.lone_input
        places = {"x": ("point", x.shown(points.x[:, 0]))} if x and not np.isnan(points.x[:, 0]).any() else {}
        return self.by_draw(values, "point", *extra).assign_coords({"point": index, **places}).rename(name)

    def check_inputs(self, x: np.ndarray, role: str, quantity: Quantity = F, index: pd.Index | None = None) -> None:
        """Refuse rows of x at which a term of the quantity cannot be evaluated."""
        with naming(self.subject):
            for term, _ in self.chosen(quantity):
                term.check_inputs(replace(self.x, values=x, role=role, index=index), self.x)

    def chosen(self, quantity: Quantity) -> list[tuple[Term, Arrays]]:
        """A quantity's terms, each with its own draws."""
        return [(each.term, each.draws) for each in Summation(self.bound, self.draws, quantity).summands]

    @cached_property
    def _series(self) -> Series:
        return Series(self.design, self.fitted)

    def _in_place_of_f(self, parameter: str) -> "Ensemble":
        predictor, terms = self._predictor_of(parameter)
        bound, draws = replace(self.bound, mean=predictor, parameters={}), Draws(self.n_draws, terms, {}, {})
        return Ensemble(bound, draws, self.chains, fitted=self.fitted, parameter=parameter)

    def _predictor_of(self, option: str) -> tuple[LinearPredictor, tuple[Arrays, ...]]:
        """A parameter's predictor and the draws of its terms. One that has no formula gets a bias alone."""
        known = {each.option: each for each in self.family.parameters}
        if not isinstance(option, str) or option not in known:
            offered = " or ".join([*map(repr, known), "None for the mean"])
            raise ValueError(f"For {type(self.family).__name__}, parameter must be {offered}, not {option!r}.")
        if option in self.bound.parameters:
            return self.bound.parameters[option], self.draws.parameters[option]
        name, link, unscaled = known[option].name, known[option].link, Scaling(0.0, 1.0)
        if name == "noise_sd" and self.bound.family.variation:
            return LinearPredictor((NoiseLevel(self.bound.family),), link, unscaled), (self.draws.family,)
        values = self.draws.family[name] * (self.bound.family.y_unit if name == "noise_sd" else 1)
        return LinearPredictor((Bias(0.0, unscaled),), link, unscaled), ({"bias": link.forward(values)},)
