"""Draws of a curve or surface, whether from a prior or a posterior, in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data import Column
from porbnet_stan.design import Design, Points
from porbnet_stan.distributions import Distribution
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, summarise_mixture
from porbnet_stan.validation import check_choice, check_level, resolve_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHUNK = 2**21  # the most values, draws times points, that a summary holds at once


class Curves(ABC):
    """The methods that all draws share. Each takes x as numbers, or as a DataFrame with the model's columns."""

    _examples = 0  # how many single draws `plot` shows in place of the mean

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
        self, x: Any, *, level: float = 0.9, kind: str = "function", scale: str = "response", terms: str = "all"
    ) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval at each x.

        Parameters
        ----------
        x : array_like or DataFrame
        level : float
            The probability of the interval.
        kind : {"function", "observation"}
            Whether to describe f, or a new y with its noise. The second needs the family's own column, if it has one.
        scale, terms
            As for `sample_function`.

        Returns
        -------
        DataFrame
            ``mean``, ``sd``, ``lower`` and ``upper`` in the units of y, on x's index.
        """
        check_level(level)
        check_choice("kind", kind, ("function", "observation"))
        if kind == "observation" and (scale, terms) != ("response", "all"):
            raise ValueError('kind="observation" describes y itself, so it takes neither scale= nor terms=.')
        points = self._read_function(x, scale, terms) if kind == "function" else self._read(x, observed=True)
        self._warn_if_unreliable(points.x)
        return self._predict(points, level, kind, scale)

    def sample_function(self, x: Any, *, scale: str = "response", terms: str = "all") -> xr.DataArray:
        """Draws of f, with dimensions (chain, draw, point), in the units of y.

        Parameters
        ----------
        x : array_like or DataFrame
        scale : {"response", "link"}
            For counts, the first is the probability of success or the rate for each unit of exposure. The second is
            the log odds or log rate. For other families they are the same.
        terms : {"all", "smooth"}
            The second leaves out the covariates, which is to hold each at its mean or its first category.
        """
        points = self._read_function(x, scale, terms)
        self._warn_if_unreliable(points.x)
        return self._label(self._f(points, scale), points, "f")

    def sample_observations(self, x: Any, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point)."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self._read(x, observed=True)
        self._warn_if_unreliable(points.x)
        return self._label(self._observation(points).sample(rng), points, "y")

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

    def _predict(self, points: Points, level: float, kind: str, scale: str = "response") -> pd.DataFrame:
        def summarise(chunk: Points) -> np.ndarray:
            if kind == "function":
                return summarise_draws(self._f(chunk, scale), level)
            return summarise_mixture(self._observation(chunk), level)

        table = np.concatenate([summarise(points[rows]) for rows in self._chunks(len(points))])
        return pd.DataFrame(table, points.index, SUMMARY_COLUMNS)

    @abstractmethod
    def _function(self, x: np.ndarray) -> np.ndarray:
        """The smooth part of f on the scale of the link, of shape (draws, points)."""

    @abstractmethod
    def _noise_sd(self, x: np.ndarray) -> np.ndarray:
        """Of shape (draws, points) if it varies, and otherwise (draws, 1)."""

    def _coefficients(self) -> np.ndarray:
        """Of the covariates, of shape (draws, coefficients)."""
        return np.empty((self._n_draws, 0))

    def _shape(self) -> np.ndarray:
        """The family's degrees of freedom or dispersion, of shape (draws, 1)."""
        return np.ones((self._n_draws, 1))

    def _positive_curves(self) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        """What `plot` shows beside f: each maps x to draws of shape (draws, points)."""
        return {}

    def _f(self, points: Points, scale: str) -> np.ndarray:
        f = self._function(points.x)
        if points.covariates is not None:
            f += self._coefficients() @ points.covariates.T
        return f if scale == "link" else self._family._inverse_link(f)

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

    def _read_function(self, x: Any, scale: str, terms: str) -> Points:
        check_choice("scale", scale, ("response", "link"))
        check_choice("terms", terms, ("all", "smooth"))
        return self._read(x, covariates=terms == "all")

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

    def _label(self, values: np.ndarray, points: Points, name: str) -> xr.DataArray:
        values = self._by_chain(values)
        coords: dict[str, Any] = {
            "chain": np.arange(values.shape[0]),
            "draw": np.arange(values.shape[1]),
            "point": np.arange(values.shape[2]) if points.index is None else points.index.to_flat_index().rename(None),
        }
        if points.x.ndim == 1:
            coords["x"] = ("point", points.x)
        return xr.DataArray(values, coords, ("chain", "draw", "point"), name)


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
