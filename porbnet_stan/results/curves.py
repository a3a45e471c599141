"""The public methods that draws of a prior and of a posterior share."""

from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data.checks import check_choice, check_level, check_probabilities, resolve_seed
from porbnet_stan.data.containers import Source
from porbnet_stan.results import answers
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.quantity import Quantity, read_quantity
from porbnet_stan.results.shapes import Shapes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Curves(Shapes):
    """Draws of a curve or surface. Each method takes x as numbers, or as a DataFrame with the model's columns."""

    _examples = 0  # how many single draws `plot` shows in place of the mean

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble

    @property
    def model(self) -> Any:
        """The model, with every default filled in."""
        return self.ensemble.bound.model

    def predict(
        self,
        x: Source,
        *,
        level: float = 0.9,
        kind: str = "function",
        band: str = "pointwise",
        derivative: int = 0,
        wrt: Hashable = None,
        time_unit: str | timedelta | None = None,
        scale: str = "response",
        terms: str | Sequence[str] = "all",
        average: bool = False,
        parameter: str | None = None,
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
        derivative, wrt, time_unit, scale, terms, average, parameter
            As for `sample_function`.

        Returns
        -------
        DataFrame
            ``mean``, ``sd``, ``lower`` and ``upper`` in the units of y, on x's index.
        """
        check_level(level)
        check_choice("kind", kind, ("function", "observation"))
        check_choice("band", band, ("pointwise", "simultaneous"))
        ensemble = self.ensemble.for_parameter(parameter)
        quantity = read_quantity(ensemble.bound, scale, terms, derivative, wrt, time_unit)
        if kind == "observation" and (
            average or parameter or (scale, terms, band, derivative) != ("response", "all", "pointwise", 0)
        ):
            raise ValueError(
                'kind="observation" describes y itself, so it takes no scale=, terms=, band=, derivative=, average= or '
                "parameter=."
            )
        quantity = ensemble.averaging(x, quantity, average)
        points = ensemble.read(x, quantity, observed=kind == "observation")
        ensemble.warn_if_unreliable(points.x, quantity, observed=kind == "observation")
        table = ensemble.predict(points, level, kind, quantity)
        if band == "simultaneous":
            table[["lower", "upper"]] = ensemble.simultaneous_band(points, level, quantity)
        return table

    def predict_quantiles(self, x: Source, probabilities: float | Sequence[float]) -> pd.DataFrame:
        """Quantiles of a new y at each x, such as the centiles of a growth chart or the ends of a reference range.

        They allow for the noise and for the uncertainty of every parameter. A count's are whole numbers.

        Parameters
        ----------
        x : array_like or DataFrame
            With all the columns that an observation depends on.
        probabilities : float or sequence of float
            Each above 0 and below 1.

        Returns
        -------
        DataFrame
            A column for each probability, which is also its label, in the units of y and on x's index.
        """
        asked = check_probabilities(probabilities)
        points = self.ensemble.read(x, observed=True)
        self.ensemble.warn_if_unreliable(points.x, observed=True)
        return pd.DataFrame(self.ensemble.quantiles(points, asked), points.index, asked)

    def predict_probabilities(self, x: Source) -> pd.DataFrame:
        """The probability that a new y at each x falls in each category of `Ordinal`.

        Returns
        -------
        DataFrame
            A column for each category, from the lowest to the highest, on x's index. Each row adds up to one.
        """
        points = self.ensemble.read(x, observed=True)
        self.ensemble.warn_if_unreliable(points.x, observed=True)
        return answers.probabilities(self.ensemble, points)

    def contrast(
        self,
        first: Source,
        second: Source,
        *,
        level: float = 0.9,
        band: str = "pointwise",
        derivative: int = 0,
        wrt: Hashable = None,
        time_unit: str | timedelta | None = None,
        scale: str = "response",
        terms: str | Sequence[str] = "all",
        average: bool = False,
        parameter: str | None = None,
    ) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval of f at the first rows less f at the second, row by row.

        Parameters
        ----------
        first, second : array_like or DataFrame
            They are paired by position. Either may be a single row, with which all of the other's are compared.
        level, band, derivative, wrt, time_unit, scale, terms, average, parameter
            As for `predict`.

        Returns
        -------
        DataFrame
            As from `predict`, on the first's index unless the second is longer.
        """
        check_level(level)
        check_choice("band", band, ("pointwise", "simultaneous"))
        ensemble = self.ensemble.for_parameter(parameter)
        quantity, sides = read_quantity(ensemble.bound, scale, terms, derivative, wrt, time_unit), []
        for x in (first, second):
            own = ensemble.averaging(x, quantity, average)
            sides.append((points := ensemble.read(x, own), own))
            ensemble.warn_if_unreliable(points.x, own)
        return answers.contrast(ensemble, sides, level, band == "simultaneous")

    def sample_function(
        self,
        x: Source,
        *,
        derivative: int = 0,
        wrt: Hashable = None,
        time_unit: str | timedelta | None = None,
        scale: str = "response",
        terms: str | Sequence[str] = "all",
        average: bool = False,
        parameter: str | None = None,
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
            The first is the mean of y, for each trial or unit of exposure, or for `LogNormal` the median. The second
            is its log odds or logarithm. For `Gaussian` and `StudentT` they are the same. `Weibull`, `Ordinal`,
            `ZeroInflated` and `Hurdle` each say what theirs are.
        terms : {"all", "population", "smooth"}, a term or a list of terms
            With all terms, a group that the fit has not seen is a fresh draw from the population. The second sets the
            group effects to zero. The third leaves out the covariates too, which is to hold each at its mean or its
            first category. Terms of a formula, such as ``"s(age)"``, are added up without the bias, on the scale of the
            link, and each smooth is less its mean over the training rows. x needs only the columns of the chosen terms.
        average : bool
            Whether to average over the training rows' values of the columns that x lacks.
        parameter : {"sd", "shape", "precision", "dispersion", "probability"}, optional
            A parameter of the family to describe in place of f. Then `terms` are those of its formula, x needs only
            their columns, and the scale of the link is its logarithm, or a probability's log odds.
        """
        ensemble = self.ensemble.for_parameter(parameter)
        quantity = read_quantity(ensemble.bound, scale, terms, derivative, wrt, time_unit)
        quantity = ensemble.averaging(x, quantity, average)
        points = ensemble.read(x, quantity)
        ensemble.warn_if_unreliable(points.x, quantity)
        return ensemble.by_point(ensemble.values(points, quantity), points, (parameter or "f") + "'" * derivative)

    def sample_observations(self, x: Source, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point). Under `AR1`, each draw is a whole path."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self.ensemble.read(x, observed=True)
        self.ensemble.warn_if_unreliable(points.x, observed=True)
        return self.ensemble.by_point(self.ensemble.sample_observations(points, rng), points, "y")

    def sample_lengthscale(self, x: Source, *, term: str | None = None, parameter: str | None = None) -> xr.DataArray:
        """Draws of the local lengthscale, in the units of x.

        The dimensions are (chain, draw, point), and with several inputs also ``input``. For one input of dates the
        draws are durations. Among several inputs, those for dates count days. It is a ValueError for a model that
        has no such lengthscale: a BNN, or a network of Barber and Schottky's.

        Parameters
        ----------
        x : array_like or DataFrame
        term : str, optional
            The smooth, if a formula has more than one. With ``by=``, each row gets that of its own level.
        parameter : str, optional
            The parameter of the family whose formula has the smooth, if it is not one of f.
        """
        return answers.lengthscale(self.ensemble.for_parameter(parameter), x, term)

    def sample_noise_sd(self, x: Source) -> xr.DataArray:
        """Draws of the noise's sd, with dimensions (chain, draw, point), in the units of y.

        Known errors and weights are not part of it. For `StudentT` it is the scale, and for `LogNormal` that of log y.
        """
        if "sd" in self.ensemble.bound.parameters:
            return self.sample_function(x, parameter="sd").rename("noise_sd")
        points = self.ensemble.read(x, Quantity(needs=self.ensemble.bound.family.needs))
        return self.ensemble.by_point(self.ensemble.noise_sd(points.x) * np.ones(len(points)), points, "noise_sd")

    def plot(self, *, level: float = 0.9) -> "Figure":
        """A matplotlib figure of the data and f, with bands of the given level.

        A PoRB-Net's lengthscale is drawn beneath, and so is a noise or a parameter that varies along x alone. Two
        inputs get maps of the mean and sd of f and of those, and three get the same maps at three values of the last
        input. An `Additive` model gets the panel of `plot_term` for each term, those of the family's formulas
        included, and one for each input along which its noise varies.
        """
        from porbnet_stan.results.plots import plot_curves  # matplotlib is slow to import

        check_level(level)
        return plot_curves(self.ensemble, level, self._examples)

    def plot_term(
        self, term: str, *, ax: "Axes | None" = None, level: float = 0.9, parameter: str | None = None
    ) -> "Axes":
        """Draw one term on the scale of the link, and return the axes.

        Smooths and linear terms are drawn with their bands and their partial residuals, or as a map if they have
        several numeric inputs. Group effects are drawn as sorted intervals, or as a curve for each group.

        Parameters
        ----------
        term : str
            As the formula writes it, or as the summary names one level's smooth.
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        level : float
        parameter : str, optional
            The parameter of the family whose formula has the term, if it is not one of f.
        """
        from porbnet_stan.results.term_plots import plot_term  # matplotlib is slow to import

        check_level(level)
        return plot_term(self.ensemble.for_parameter(parameter), term, ax, level)

    def plot_probabilities(self, *, wrt: Hashable = None, at: Source = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the probabilities of the categories of `Ordinal`, stacked, along one column. Return the axes.

        Parameters
        ----------
        wrt : str, optional
            The column, which may hold numbers or categories. By default it is the first that `at` does not hold.
        at : dict, optional
            As for `sample_maximum`.
        ax : matplotlib Axes, optional
        """
        from porbnet_stan.results.family_plots import plot_probabilities  # matplotlib is slow to import

        return plot_probabilities(self.ensemble, ax, wrt, at)
