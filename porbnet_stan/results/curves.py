"""Draws of a curve or surface, whether from a prior or a posterior, in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data import Column, read_new
from porbnet_stan.families import Gaussian
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, summarise_mixture
from porbnet_stan.validation import check_choice, check_level, resolve_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHUNK = 2**21  # the most values, draws times points, that a summary holds at once


class Curves(ABC):
    """The methods that all draws share. Each takes x as numbers, or as a DataFrame with the model's columns."""

    _family = Gaussian()
    _examples = 0  # how many single draws `plot` shows in place of the mean

    def __init__(self, model: Any, x: Column, y: Column | None, chains: int, n_draws: int) -> None:
        self._model = model
        self._x = x
        self._known_y = y
        self._chains = chains
        self._n_draws = n_draws  # of all chains

    @property
    def model(self) -> Any:
        """The model, with every default filled in."""
        return self._model

    def predict(self, x: Any, *, level: float = 0.9, kind: str = "function") -> pd.DataFrame:
        """The mean, sd and equal-tailed interval at each x.

        Parameters
        ----------
        x : array_like or DataFrame
        level : float
            The probability of the interval.
        kind : {"function", "observation"}
            Whether to describe f, or a new y with its noise.

        Returns
        -------
        DataFrame
            ``mean``, ``sd``, ``lower`` and ``upper`` in the units of y, on x's index.
        """
        check_level(level)
        check_choice("kind", kind, ("function", "observation"))
        points = self._read(x)
        self._warn_if_unreliable(points.values)
        return self._predict(points.values, level, kind, points.index)

    def sample_function(self, x: Any) -> xr.DataArray:
        """Draws of f, with dimensions (chain, draw, point), in the units of y."""
        points = self._read(x)
        self._warn_if_unreliable(points.values)
        return self._label(self._function(points.values), points, "f")

    def sample_observations(self, x: Any, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point)."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self._read(x)
        self._warn_if_unreliable(points.values)
        return self._label(self._observations(points.values, rng), points, "y")

    def sample_noise_sd(self, x: Any) -> xr.DataArray:
        """Draws of the noise's sd, with dimensions (chain, draw, point), in the units of y."""
        points = self._read(x)
        return self._label(np.tile(self._noise_sd(), len(points.values)), points, "noise_sd")

    def plot(self, *, level: float = 0.9) -> "Figure":
        """A matplotlib figure of the data and f, with bands of the given level.

        A PoRB-Net's lengthscale is drawn beneath. With two inputs, it has maps of the mean and sd of f.
        """
        from porbnet_stan.results.plots import plot_curves  # matplotlib is slow to import

        check_level(level)
        return plot_curves(self, level)

    def _predict(self, x: np.ndarray, level: float, kind: str, index: pd.Index | None = None) -> pd.DataFrame:
        def summarise(chunk: slice) -> np.ndarray:
            f = self._function(x[chunk])
            if kind == "function":
                return summarise_draws(f, level)
            return summarise_mixture(self._family, f, self._noise_sd(), level)

        table = np.concatenate([summarise(chunk) for chunk in self._chunks(len(x))])
        return pd.DataFrame(table, index, SUMMARY_COLUMNS)

    @abstractmethod
    def _function(self, x: np.ndarray) -> np.ndarray:
        """Of shape (draws, points)."""

    @abstractmethod
    def _noise_sd(self) -> np.ndarray:
        """Of shape (draws, 1)."""

    def _local_lengthscale(self, x: np.ndarray) -> np.ndarray | None:
        """Of shape (draws, points), if the model has one."""
        return None

    def _read(self, x: Any) -> Column:
        return read_new(x, self._x)

    def _warn_if_unreliable(self, x: np.ndarray) -> None:
        """Called by public methods that give f at x."""
        return

    def _observations(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._family._sample(self._function(x), self._noise_sd(), rng)

    def _chunks(self, points: int) -> Iterator[slice]:
        return slices(points, max(1, CHUNK // self._n_draws))

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._chains, -1, *values.shape[1:])

    def _label(self, values: np.ndarray, points: Column, name: str) -> xr.DataArray:
        values = self._by_chain(values)
        coords: dict[str, Any] = {
            "chain": np.arange(values.shape[0]),
            "draw": np.arange(values.shape[1]),
            "point": np.arange(values.shape[2]) if points.index is None else points.index.to_flat_index().rename(None),
        }
        if points.values.ndim == 1:
            coords["x"] = ("point", points.values)
        return xr.DataArray(values, coords, ("chain", "draw", "point"), name)


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
