"""The public methods that draws of a prior and of a posterior share."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data.checks import check_choice, check_level, check_number, resolve_seed
from porbnet_stan.results import answers
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.quantity import read_quantity, time_step

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Curves:
    """Draws of a curve or surface. Each method takes x as numbers, or as a DataFrame with the model's columns."""

    _examples = 0  # how many single draws `plot` shows in place of the mean

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    @property
    def model(self) -> Any:
        """The model, with every default filled in."""
        return self._ensemble.bound.model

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
        quantity = read_quantity(self._ensemble.bound, scale, terms, derivative, wrt, time_unit)
        if kind == "observation" and (scale, terms, band, derivative) != ("response", "all", "pointwise", 0):
            raise ValueError(
                'kind="observation" describes y itself, so it takes no scale=, terms=, band= or derivative=.'
            )
        points = self._ensemble.read(x, covariates=quantity.covariates, observed=kind == "observation")
        self._ensemble.warn_if_unreliable(points.x)
        table = self._ensemble.predict(points, level, kind, quantity)
        if band == "simultaneous":
            table[["lower", "upper"]] = self._ensemble.simultaneous_band(points, level, quantity)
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
        quantity = read_quantity(self._ensemble.bound, scale, terms, derivative, wrt, time_unit)
        points = self._ensemble.read(x, covariates=quantity.covariates)
        self._ensemble.warn_if_unreliable(points.x)
        return self._ensemble.by_point(self._ensemble.values(points, quantity), points, "f" + "'" * derivative)

    def sample_maximum(self, *, between: Any = None, scale: str = "response") -> xr.Dataset:
        """Draws of where f is highest and how high, with each covariate at its mean or first category.

        A covariate that is also an input is not held, so its line is part of f here as it is in `predict`.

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
        box = self._ensemble.read_box(between, scale)
        self._ensemble.warn_if_unreliable(box)
        return answers.extremum(self._ensemble, box, scale, 1)

    def sample_minimum(self, *, between: Any = None, scale: str = "response") -> xr.Dataset:
        """Draws of where f is lowest and how low. See `sample_maximum`."""
        box = self._ensemble.read_box(between, scale)
        self._ensemble.warn_if_unreliable(box)
        return answers.extremum(self._ensemble, box, scale, -1)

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
        box, step = self._ensemble.read_box(between, scale), time_step(self._ensemble.x, time_unit)
        self._ensemble.warn_if_unreliable(box)
        return answers.integral(self._ensemble, box, scale) / step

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
        if (inputs := len(self._ensemble.x.names)) > 1:
            raise ValueError(f"Upcrossings are counted along one input, and x has {inputs}.")
        box = self._ensemble.read_box(between, scale)
        if height is not None:
            check_number("height", height, positive=False)
        self._ensemble.warn_if_unreliable(box)
        return answers.upcrossings(self._ensemble, box, height, scale)

    def sample_observations(self, x: Any, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point)."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self._ensemble.read(x, observed=True)
        self._ensemble.warn_if_unreliable(points.x)
        return self._ensemble.by_point(self._ensemble.observation(points).sample(rng), points, "y")

    def sample_lengthscale(self, x: Any) -> xr.DataArray:
        """Draws of the local lengthscale, in the units of x.

        The dimensions are (chain, draw, point), and with several inputs also ``input``. For one input of dates the
        draws are durations. Among several inputs, those for dates count days. It is a ValueError for a model that
        has no such lengthscale: a BNN, or a network of Barber and Schottky's.
        """
        points = self._ensemble.read(x)
        return answers.lengthscale(self._ensemble, points)

    def sample_noise_sd(self, x: Any) -> xr.DataArray:
        """Draws of the noise's sd, with dimensions (chain, draw, point), in the units of y.

        Known errors are not part of it. For `StudentT` it is the scale.
        """
        points = self._ensemble.read(x)
        return self._ensemble.by_point(self._ensemble.noise_sd(points.x) * np.ones(len(points)), points, "noise_sd")

    def plot(self, *, level: float = 0.9) -> "Figure":
        """A matplotlib figure of the data and f, with bands of the given level.

        A PoRB-Net's lengthscale is drawn beneath, and so is a noise that varies. Two inputs get maps of the mean and
        sd of f and of those, and three get the same maps at three values of the last input.
        """
        from porbnet_stan.results.plots import plot_curves  # matplotlib is slow to import

        check_level(level)
        return plot_curves(self._ensemble, level, self._examples)
