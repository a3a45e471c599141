"""Draws of a curve, whether from a prior or a posterior, in the user's units."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from porbnet_stan.data import Column, read_new
from porbnet_stan.errors import EdgeWarning
from porbnet_stan.network import reciprocal_scale, share_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws, summarise_mixture
from porbnet_stan.sampling.draws import Draws
from porbnet_stan.sampling.scales import NOISE_SD
from porbnet_stan.sampling.table import interpolate_rows
from porbnet_stan.validation import check_choice, check_level, resolve_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from porbnet_stan.model import PoRBNet

CHUNK = 2**21  # the most values, draws times points, that a summary holds at once
EDGE_SHARE = 0.8  # of the prior variance; with less, the region's edge shows


class Curves:
    """The methods that prior draws and fits share.

    Each takes x as numbers, or as a DataFrame with the column that the model was given. Each raises for an x
    outside the model's region, and those that involve f warn with `EdgeWarning` near its edge.
    """

    _examples = 0  # how many single draws `plot` shows in place of the mean

    def __init__(self, resolved: Resolved, draws: Draws, chains: int) -> None:
        self._resolved: Resolved = resolved
        self._draws = draws
        self._chains = chains

    @property
    def model(self) -> "PoRBNet":
        """The model, with every default filled in."""
        return self._resolved.model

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
        self._warn_near_edge(points.values)
        return self._predict(points.values, level, kind, points.index)

    def sample_function(self, x: Any) -> xr.DataArray:
        """Draws of f, with dimensions (chain, draw, point), in the units of y."""
        points = self._read(x)
        self._warn_near_edge(points.values)
        return self._label(self._function(points.values), points, "f")

    def sample_observations(self, x: Any, *, seed: int | None = None) -> xr.DataArray:
        """Draws of a new y, with dimensions (chain, draw, point)."""
        rng = np.random.default_rng(resolve_seed(seed))
        points = self._read(x)
        self._warn_near_edge(points.values)
        return self._label(self._observations(points.values, rng), points, "y")

    def sample_lengthscale(self, x: Any) -> xr.DataArray:
        """Draws of the local lengthscale, with dimensions (chain, draw, point), in the units of x."""
        points = self._read(x)
        return self._label(self._lengthscale(points.values), points, "lengthscale")

    def sample_noise_sd(self, x: Any) -> xr.DataArray:
        """Draws of the noise's sd, with dimensions (chain, draw, point), in the units of y."""
        points = self._read(x)
        return self._label(np.tile(self._noise_sd(), len(points.values)), points, "noise_sd")

    def plot(self, *, level: float = 0.9) -> "Figure":
        """A matplotlib figure of the data and f, with the lengthscale beneath. Bands have the given level."""
        from porbnet_stan.results.plots import plot_curves  # matplotlib is slow to import

        check_level(level)
        return plot_curves(self, level)

    def _predict(self, x: np.ndarray, level: float, kind: str, index: pd.Index | None = None) -> pd.DataFrame:
        def summarise(chunk: slice) -> np.ndarray:
            f = self._function(x[chunk])
            if kind == "function":
                return summarise_draws(f, level)
            return summarise_mixture(self.model.family, f, self._noise_sd(), level)

        table = np.concatenate([summarise(chunk) for chunk in self._chunks(len(x))])
        return pd.DataFrame(table, index, SUMMARY_COLUMNS)

    def _function(self, x: np.ndarray) -> np.ndarray:
        """Of shape (draws, points), as are the next three."""
        return self._resolved.y_scaling.to_user(self._draws.function(self._resolved.x_scaling.to_sampler(x)))

    def _observations(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.model.family._sample(self._function(x), self._noise_sd(), rng)

    def _lengthscale(self, x: np.ndarray) -> np.ndarray:
        prior, scaling, draws = self._resolved.prior, self._resolved.x_scaling, self._draws
        intensity = [
            interpolate_rows(prior.field.table(draws.scales[rows], draws.g[rows]), prior.region, scaling.to_sampler(x))
            for rows in _slices(len(draws), 1000)
        ]
        return scaling.unit * reciprocal_scale(np.concatenate(intensity), prior.s0)

    def _noise_sd(self) -> np.ndarray:
        return self._draws.scales[:, NOISE_SD, None] * self._resolved.y_scaling.unit

    def _chunks(self, points: int) -> Iterator[slice]:
        return _slices(points, max(1, CHUNK // len(self._draws)))

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._chains, -1, *values.shape[1:])

    def _label(self, values: np.ndarray, points: Column, name: str) -> xr.DataArray:
        values = self._by_chain(values)
        coords = {
            "chain": np.arange(values.shape[0]),
            "draw": np.arange(values.shape[1]),
            "point": np.arange(values.shape[2]) if points.index is None else points.index.to_flat_index().rename(None),
            "x": ("point", points.values),
        }
        return xr.DataArray(values, coords, ("chain", "draw", "point"), name)

    @property
    def _region(self) -> tuple[float, float]:
        assert self.model.region is not None
        return self.model.region

    def _read(self, x: Any) -> Column:
        points = read_new(x, self._resolved.x)
        low, high = self._region
        if (outside := (points.values < low) | (points.values > high)).any():
            raise ValueError(
                f"{points} has {outside.sum()} of {len(outside)} values outside the model's region, from {low:g} to "
                f"{high:g}; the first is {points.values[outside][0]:g}. No unit lies there. Refit with a wider region=."
            )
        return points

    def _variance_shares(self, x: np.ndarray) -> np.ndarray:
        """How much of the prior variance the region's edges leave at x, for the median lengthscale there."""
        return share_inside(x, np.median(self._lengthscale(x), axis=0), self._region)

    def _warn_near_edge(self, x: np.ndarray) -> None:
        # Among the data, the likelihood holds f in place, and `diagnose` reports on the edges.
        known = self._resolved.x.values
        ends = np.array([x.min(), x.max()])
        ends = ends[(ends < known.min()) | (ends > known.max())]
        if len(ends) and (shares := self._variance_shares(ends)).min() < EDGE_SHARE:
            warnings.warn(
                f"At x = {ends[shares.argmin()]:g}, the edge of the region has cut the prior variance of f to "
                f"{shares.min():.0%}, so intervals there are too narrow. Refit with a wider region=.",
                EdgeWarning,
                stacklevel=3,
            )


class PriorDraws(Curves):
    """Independent draws from a model's prior, as one chain. `PoRBNet.sample_prior` makes them."""

    _examples = 6

    def __repr__(self) -> str:
        return f"<{len(self._draws):,} prior draws of a PoRB-Net, with mean K {self._draws.n_units.mean():.1f}>"


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
