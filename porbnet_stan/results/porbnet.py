"""Draws of a PoRB-Net, from its prior or its posterior."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from porbnet_stan.data import Column
from porbnet_stan.errors import EdgeWarning
from porbnet_stan.network import reciprocal_scale, share_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.curves import Curves, slices
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.notes import notes_on
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.draws import Draws
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.sampling.scales import NOISE_SD
from porbnet_stan.sampling.table import interpolate_rows

EDGE_SHARE = 0.85  # of the prior variance at the end of the data; with less, the region's edge shows


class PoRBNetCurves(Curves):
    """Methods raise for an x outside the model's region, and those that involve f warn near its edge."""

    def __init__(self, resolved: Resolved, draws: Draws, chains: int) -> None:
        super().__init__(resolved.model, resolved.x, resolved.y, chains, len(draws))
        self._resolved: Resolved = resolved
        self._draws = draws

    def sample_lengthscale(self, x: Any) -> xr.DataArray:
        """Draws of the local lengthscale, with dimensions (chain, draw, point), in the units of x."""
        points = self._read(x)
        return self._label(self._local_lengthscale(points.values), points, "lengthscale")

    def _function(self, x: np.ndarray) -> np.ndarray:
        return self._resolved.y_scaling.to_user(self._draws.function(self._resolved.x_scaling.to_sampler(x)))

    def _local_lengthscale(self, x: np.ndarray) -> np.ndarray:
        prior, scaling, draws = self._resolved.prior, self._resolved.x_scaling, self._draws
        intensity = [
            interpolate_rows(prior.field.table(draws.scales[rows], draws.g[rows]), prior.region, scaling.to_sampler(x))
            for rows in slices(len(draws), 1000)
        ]
        return scaling.unit * reciprocal_scale(np.concatenate(intensity), prior.s0)

    def _noise_sd(self) -> np.ndarray:
        return self._draws.scales[:, NOISE_SD, None] * self._resolved.y_scaling.unit

    @property
    def _region(self) -> tuple[float, float]:
        return self.model.region

    def _read(self, x: Any) -> Column:
        points = super()._read(x)
        low, high = self._region
        if (outside := (points.values < low) | (points.values > high)).any():
            raise ValueError(
                f"{points} has {outside.sum()} of {len(outside)} values outside the model's region, from {low:g} to "
                f"{high:g}; the first is {points.values[outside][0]:g}. No unit lies there. Refit with a wider region=."
            )
        return points

    def _median_lengthscale(self, x: np.ndarray) -> np.ndarray:
        return np.median(self._local_lengthscale(x), axis=0)

    def _warn_if_unreliable(self, x: np.ndarray) -> None:
        # Only what extrapolation adds counts here. `diagnose` reports on the edges' effect among the data.
        ends = np.array([x.min(), x.max()])
        nearest = ends.clip(self._x.values.min(), self._x.values.max())
        if np.array_equal(ends, nearest):
            return
        lengthscale = self._median_lengthscale(ends)
        shares = share_inside(ends, lengthscale, self._region) / share_inside(nearest, lengthscale, self._region)
        if shares.min() < EDGE_SHARE:
            warnings.warn(
                f"At x = {ends[shares.argmin()]:g}, the edge of the region has cut the prior variance of f by "
                f"{1 - shares.min():.0%}, so intervals there are too narrow. Refit with a wider region=.",
                EdgeWarning,
                stacklevel=3,
            )


class PriorDraws(PoRBNetCurves):
    """Independent draws from a model's prior, as one chain. `PoRBNet.sample_prior` makes them."""

    _examples = 6

    def __repr__(self) -> str:
        return f"<{len(self._draws):,} prior draws of a PoRB-Net, with mean K {self._draws.n_units.mean():.1f}>"


class PoRBNetFit(PoRBNetCurves, Fit):
    """Posterior draws of a PoRB-Net. `PoRBNet.fit` makes them."""

    def __init__(self, resolved: Resolved, draws: Draws, run: Run) -> None:
        super().__init__(resolved, draws, run.chains)
        self._run = run

    def _scalars(self) -> dict[str, np.ndarray]:
        draws, scales = self._draws, self._resolved.prior.scales
        learned = {str(scales[i].name): draws.scales[:, i] * scales[i].unit for i in scales.learned}
        if "squared_intensity" in learned:
            learned["lengthscale"] = self._local_lengthscale(self._grid[:1])[:, 0]
        return {"n_units": draws.n_units, **learned, "bias": self._resolved.y_scaling.to_user(draws.bias)}

    def _on_grid(self) -> dict[str, np.ndarray]:
        curves = super()._on_grid()
        if isinstance(self._resolved.prior.field, CoxField):
            curves["lengthscale"] = self._local_lengthscale(self._grid)
        return curves

    def _statistics(self) -> dict[str, np.ndarray]:
        statistics = self._draws.statistics
        # The sampler's densities are per unit of the scaled y.
        shift = len(self._y.values) * np.log(self._resolved.y_scaling.unit)
        return statistics | {"total_log_likelihood": statistics["total_log_likelihood"] - shift}

    def _notes(self) -> list[str]:
        return super()._notes() + notes_on(self)
