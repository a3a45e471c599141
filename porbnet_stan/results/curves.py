"""Draws of a curve or surface, whether from a prior or a posterior, in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data import Column, Scaling
from porbnet_stan.dates import as_durations
from porbnet_stan.design import Design, Points
from porbnet_stan.distributions import Distribution
from porbnet_stan.networks import Networks
from porbnet_stan.results.features import extremum, integral_of, upcrossings
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, summarise_mixture, widen_to_simultaneous
from porbnet_stan.results.quantity import F, Quantity, read_quantity, time_step
from porbnet_stan.time_options import places_in_days
from porbnet_stan.validation import check_box, check_choice, check_level, check_number, resolve_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHUNK = 2**21  # the most values, draws times points, that a summary holds at once


class Curves(ABC):
    """The methods that all draws share. Each takes x as numbers, or as a DataFrame with the model's columns."""

    _examples = 0  # how many single draws `plot` shows in place of the mean
    # From the networks' scale to the user's. Subclasses set them.
    _x_scaling: Scaling
    _y_scaling: Scaling

    def __init__(self, model: Any, design: Design, chains: int, n_draws: int) -> None:
        self._model = model
        self._design = design
        self._x = design.x
        self._family = design.family
        self._chains = chains
        self._n_draws = n_draws  # of all chains

    @property
    def model(self) -> Any:
        """The model, with every default filled in."""
        return self._model

    def predict(
        self,
        x: Any,
        *,
        level: float = 0.9,
        kind: str = "function",
        band: str = "pointwise",
        derivative: int = 0,
        wrt: Any = None,
        time_unit: Any = None,
        scale: str = "response",
        terms: str = "all",
    ) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval at each x.

        Parameters
        ----------
        x : array_like or DataFrame
        level : float
            The probability of the interval.
        kind : {"function", "observation"}
            Whether to describe f, or a new y with its noise. The second needs the family's own column, if it has one.
        band : {"pointwise", "simultaneous"}
            With the second, `level` is the probability that f lies within the intervals at all of these x at once.
        derivative, wrt, time_unit, scale, terms
            As for `sample_function`.

        Returns
        -------
        DataFrame
            ``mean``, ``sd``, ``lower`` and ``upper`` in the units of y, on x's index.
        """
        check_level(level)
        check_choice("kind", kind, ("function", "observation"))
        check_choice("band", band, ("pointwise", "simultaneous"))
        quantity = read_quantity(self._design, scale, terms, derivative, wrt, time_unit)
        if kind == "observation" and (scale, terms, band, derivative) != ("response", "all", "pointwise", 0):
            raise ValueError(
                'kind="observation" describes y itself, so it takes no scale=, terms=, band= or derivative=.'
            )
        points = self._read(x, covariates=quantity.covariates, observed=kind == "observation")
        self._warn_if_unreliable(points.x)
        table = self._predict(points, level, kind, quantity)
        if band == "simultaneous":
            table[["lower", "upper"]] = self._simultaneous(points, level, quantity)
        return table

    def sample_function(
        self,
        x: Any,
        *,
        derivative: int = 0,
        wrt: Any = None,
        time_unit: Any = None,
        scale: str = "response",
        terms: str = "all",
    ) -> xr.DataArray:
        """Draws of f or of an exact derivative, with dimensions (chain, draw, point), in the units of y and x.

        Parameters
        ----------
        x : array_like or DataFrame
        derivative : {0, 1, 2}
        wrt : str or int, optional
            With several inputs, the name or position of the one to differentiate along.
        time_unit : str or Timedelta, optional
            For dates, what a derivative is per, such as "hour" or "year". The default is a day.
        scale : {"response", "link"}
            For counts, the first is the probability of success or the rate for each unit of exposure. The second is
            the log odds or log rate. For other families they are the same.
        terms : {"all", "smooth"}
            The second leaves out the covariates, which is to hold each at its mean or its first category.
        """
        quantity = read_quantity(self._design, scale, terms, derivative, wrt, time_unit)
        points = self._read(x, covariates=quantity.covariates)
        self._warn_if_unreliable(points.x)
        return self._label(self._values(points, quantity), points, "f" + "'" * derivative)

    def sample_maximum(self, *, between: Any = None, scale: str = "response") -> xr.Dataset:
        """Draws of where f is highest and how high, with each covariate at its mean or first category.

        Parameters
        ----------
        between : (low, high), or one pair for each input, optional
            Where to look; by default, over the range of the data. The maximum may lie at an end.
        scale
            As for `sample_function`.

        Returns
        -------
        Dataset
            ``location`` and ``height``, with dimensions (chain, draw). With several inputs, each has its own
            ``location_<name>``. Dates that have a time zone are in UTC.
        """
        box = self._read_box(between, scale)
        self._warn_if_unreliable(box)
        return self._extremum(box, scale, 1)

    def sample_minimum(self, *, between: Any = None, scale: str = "response") -> xr.Dataset:
        """Draws of where f is lowest and how low. See `sample_maximum`."""
        box = self._read_box(between, scale)
        self._warn_if_unreliable(box)
        return self._extremum(box, scale, -1)

    def sample_integral(self, *, between: Any = None, time_unit: Any = None, scale: str = "response") -> xr.DataArray:
        """Draws of the integral of f, with dimensions (chain, draw), in the units of y times those of x.

        It is exact, except for counts on the response scale, where it comes from Gaussian quadrature.

        Parameters
        ----------
        between, scale
            As for `sample_maximum`.
        time_unit : str or Timedelta, optional
            For dates, the unit in which to measure x. The default is a day.
        """
        box, step = self._read_box(between, scale), time_step(self._x, time_unit)
        self._warn_if_unreliable(box)
        box, y = self._x_scaling.points(box).T, self._y_scaling
        if scale == "response" and self._family._link:
            values = integral_of(lambda f: self._family._inverse_link(y.to_user(f)), self._networks, box)
        else:
            values = y.origin * np.ptp(box, axis=1).prod() + y.unit * self._networks.integral(box)
        return self._by_draw(values * np.prod(self._x_scaling.unit) / step).rename("integral")

    def sample_upcrossings(
        self, *, between: Any = None, height: float | None = None, scale: str = "response"
    ) -> xr.DataArray:
        """Draws of how often f rises through a height, with dimensions (chain, draw). It takes one input.

        For a Gaussian process and its own mean, the expected count is the interval's length over 2π lengthscale.

        Parameters
        ----------
        between, scale
            As for `sample_maximum`.
        height : float, optional
            By default, the prior mean of f.
        """
        if self._x.values.ndim > 1:
            raise ValueError(f"Upcrossings are counted along one input, and x has {len(self._x.names)}.")
        box, level = self._read_box(between, scale), 0.0
        if height is not None:
            check_number("height", height, positive=False)
            level = self._y_scaling.to_sampler(height if scale == "link" else self._family._to_link(height))
        self._warn_if_unreliable(box)
        return self._by_draw(upcrossings(self._networks, self._x_scaling.points(box).T, level)).rename("upcrossings")

    def sample_observations(self, x: Any, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point)."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self._read(x, observed=True)
        self._warn_if_unreliable(points.x)
        return self._label(self._observation(points).sample(rng), points, "y")

    def sample_lengthscale(self, x: Any) -> xr.DataArray:
        """Draws of the local lengthscale, in the units of x.

        The dimensions are (chain, draw, point), and with several inputs also ``input``. For one input of dates the
        draws are durations. Among several inputs, those for dates count days. It is a ValueError for a model that
        has no such lengthscale: a BNN, or a network of Barber and Schottky's.
        """
        points = self._read(x)
        values = self._local_lengthscale(points.x)
        mean = self._label(as_durations(values) if self._x.clock else values, points, "lengthscale")
        if points.x.ndim == 1:
            return mean
        each = xr.DataArray(self._by_chain(self._proportions()), {"input": self._x.names}, ("chain", "draw", "input"))
        return (mean * each).rename("lengthscale")

    def sample_noise_sd(self, x: Any) -> xr.DataArray:
        """Draws of the noise's sd, with dimensions (chain, draw, point), in the units of y.

        Known errors are not part of it. For `StudentT` it is the scale.
        """
        if self._family._link:
            raise ValueError(f"{type(self._family).__name__} has no noise sd: its variance follows from its mean.")
        points = self._read(x)
        return self._label(self._noise_sd(points.x) * np.ones(len(points)), points, "noise_sd")

    def plot(self, *, level: float = 0.9) -> "Figure":
        """A matplotlib figure of the data and f, with bands of the given level.

        A PoRB-Net's lengthscale is drawn beneath, and so is a noise that varies. Two inputs get maps of the mean and
        sd of f and of those, and three get the same maps at three values of the last input.
        """
        from porbnet_stan.results.plots import plot_curves  # matplotlib is slow to import

        check_level(level)
        return plot_curves(self, level)

    def _predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        def summarise(chunk: Points) -> np.ndarray:
            if kind == "function":
                return summarise_draws(self._values(chunk, quantity), level)
            return summarise_mixture(self._observation(chunk), level)

        table = np.concatenate([summarise(points[rows]) for rows in self._chunks(len(points))])
        return pd.DataFrame(table, points.index, SUMMARY_COLUMNS)

    def _simultaneous(self, points: Points, level: float, quantity: Quantity) -> np.ndarray:
        """A band for f is found on the scale of the link, so that it stays within the range of the response."""
        linked = quantity.scale == "response" and not quantity.derivative
        quantity = quantity._replace(scale="link") if linked else quantity
        ends = widen_to_simultaneous(
            (self._values(points[rows], quantity) for rows in self._chunks(len(points))), level
        )
        return self._family._inverse_link(ends) if linked else ends

    def _extremum(self, box: np.ndarray, scale: str, sign: int) -> xr.Dataset:
        places, heights = extremum(self._networks, self._x_scaling.points(box).T, sign)
        places, heights = self._x_scaling.to_user(places).clip(*box), self._y_scaling.to_user(heights)
        names = ["location"] if box.ndim == 1 else [f"location_{name}" for name in self._x.names]
        found = {name: x.shown(each) for name, x, each in zip(names, self._x.columns, places.T, strict=True)}
        found["height"] = heights if scale == "link" else self._family._inverse_link(heights)
        return xr.Dataset({name: self._by_draw(values) for name, values in found.items()})

    @property
    @abstractmethod
    def _networks(self) -> Networks:
        """One for each draw, on a scale of their own."""

    @abstractmethod
    def _noise_sd(self, x: np.ndarray) -> np.ndarray:
        """Of shape (draws, points) if it varies, and otherwise (draws, 1)."""

    def _coefficients(self) -> np.ndarray:
        """Of the covariates, of shape (draws, coefficients)."""
        return np.empty((self._n_draws, 0))

    def _shape(self) -> np.ndarray:
        """The family's degrees of freedom or dispersion, of shape (draws, 1)."""
        return np.ones((self._n_draws, 1))

    def _local_lengthscale(self, x: np.ndarray) -> np.ndarray:
        """Of shape (draws, points). With several inputs, this is the geometric mean over them."""
        raise ValueError(
            f"A {type(self.model).__name__} has no lengthscale at each x: its units have their own widths."
        )

    def _proportions(self) -> np.ndarray:
        """Each input's lengthscale over the geometric mean, of shape (draws, inputs)."""
        return np.ones((self._n_draws, 1))

    def _positive_curves(self) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        """What `plot` shows beside f: each maps x to draws of shape (draws, points)."""
        return {}

    def _function(self, x: np.ndarray) -> np.ndarray:
        """The smooth part of f on the scale of the link, of shape (draws, points)."""
        return self._y_scaling.to_user(self._networks(self._x_scaling.points(x)))

    def _f(self, points: Points, scale: str) -> np.ndarray:
        f = self._function(points.x)
        if points.covariates is not None:
            f += self._coefficients() @ points.covariates.T
        return f if scale == "link" else self._family._inverse_link(f)

    def _values(self, points: Points, quantity: Quantity) -> np.ndarray:
        if not quantity.derivative:
            return self._f(points, quantity.scale)
        own = self._derivative(points.x, quantity)
        if quantity.scale == "link" or not self._family._link:
            return own
        first, second = self._family._link_slopes(self._f(points, "link"))
        if quantity.derivative == 1:
            return first * own
        return first * own + second * self._derivative(points.x, quantity._replace(derivative=1)) ** 2

    def _derivative(self, x: np.ndarray, quantity: Quantity) -> np.ndarray:
        """On the scale of the link."""
        order, axis = quantity.derivative, quantity.axis
        values = (
            self._networks(self._x_scaling.points(x), order, axis)
            * self._y_scaling.unit
            / self._x_scaling.unit[axis] ** order
        )
        if order == 1 and quantity.coefficient is not None:
            values += self._coefficients()[:, quantity.coefficient, None]
        return values * quantity.step**order

    def _observation(self, points: Points) -> Distribution:
        assert points.known is not None
        return self._family._distribution(
            self._f(points, "link"), self._noise_sd(points.x), self._shape(), points.known
        )

    def _read(self, x: Any, *, covariates: bool = False, observed: bool = False) -> Points:
        """With the covariates, or with all that an observation depends on."""
        inputs, points = self._design.read(x, covariates=covariates or observed, known=observed)
        self._check_inputs(inputs)
        return points

    def _read_box(self, between: Any, scale: str) -> np.ndarray:
        """Its lowest and highest corners, as two values of x."""
        check_choice("scale", scale, ("response", "link"))
        x = self._x.values
        if between is None:
            return np.array([x.min(axis=0), x.max(axis=0)])
        box = np.array(places_in_days("between", check_box("between", between), self._x))
        if box.size != 2 * len(self._x.names):
            raise ValueError(f"between must have one pair (low, high) for each of the inputs, {self._x.names}.")
        corners = box.T.reshape(2, *x.shape[1:])
        self._check_inputs(replace(self._x, values=corners, role="between", index=None))
        return corners

    def _check_inputs(self, x: Column) -> None:
        """Raise where the model cannot predict."""
        return

    def _warn_if_unreliable(self, x: np.ndarray) -> None:
        """Called by public methods that give f at x."""
        return

    def _chunks(self, points: int) -> Iterator[slice]:
        return slices(points, max(1, CHUNK // self._n_draws))

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._chains, -1, *values.shape[1:])

    def _by_draw(self, values: np.ndarray, *extra: str) -> xr.DataArray:
        values = self._by_chain(values)
        coords = {"chain": np.arange(values.shape[0]), "draw": np.arange(values.shape[1])}
        return xr.DataArray(values, coords, ("chain", "draw", *extra))

    def _label(self, values: np.ndarray, points: Points, name: str) -> xr.DataArray:
        index = np.arange(len(points)) if points.index is None else points.index.to_flat_index().rename(None)
        places = {"x": ("point", self._x.shown(points.x))} if points.x.ndim == 1 else {}
        return self._by_draw(values, "point").assign_coords({"point": index, **places}).rename(name)


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
