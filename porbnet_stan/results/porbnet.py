"""Draws of a PoRB-Net, from its prior or its posterior."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from porbnet_stan.data import Column
from porbnet_stan.errors import EdgeWarning
from porbnet_stan.network import lengthscale_for, share_inside
from porbnet_stan.networks import Networks
from porbnet_stan.region import check_inside
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.curves import Curves, slices
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.notes import notes_on
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.draws import Draws
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.sampling.noise_field import relative_variance
from porbnet_stan.sampling.progress import Progress
from porbnet_stan.sampling.scales import AMPLITUDE, ASPECT, NOISE_SD, SHAPE, aspect_of
from porbnet_stan.sampling.table import interpolate_rows

EDGE_SHARE = 0.85  # of the prior variance at the end of the data; with less, the region's edge shows


class PoRBNetCurves(Curves):
    """Methods raise for an x outside the model's region, and those that involve f warn near its edge."""

    def __init__(self, resolved: Resolved, draws: Draws, chains: int) -> None:
        super().__init__(resolved.stated, resolved.design, chains, len(draws))
        self._resolved: Resolved = resolved
        self._draws = draws
        self._x_scaling, self._y_scaling = resolved.geometry.scaling, resolved.y_scaling

    @property
    def _networks(self) -> Networks:
        return self._draws.networks

    def _coefficients(self) -> np.ndarray:
        return self._draws.coefficients * self._resolved.linear_sds

    def _shape(self) -> np.ndarray:
        return self._draws.scales[:, SHAPE, None]

    def _local_lengthscale(self, x: np.ndarray) -> np.ndarray:
        prior, draws, x = self._resolved.prior, self._draws, self._x_scaling.points(x)
        intensity = [
            interpolate_rows(prior.field.table(draws.scales[rows], draws.g[rows]), prior.grid, x)
            for rows in slices(len(draws), 1000)
        ]
        return self._resolved.geometry.unit * lengthscale_for(np.concatenate(intensity), prior.s0, prior.inputs)

    def _proportions(self) -> np.ndarray:
        geometry = self._resolved.geometry
        return geometry.scaling.unit / geometry.unit / aspect_of(self._draws.scales, geometry.inputs)

    def _median_lengthscale(self, x: np.ndarray) -> np.ndarray:
        """Of shape (points, inputs)."""
        return np.median(self._local_lengthscale(x)[..., None] * self._proportions()[:, None], axis=0)

    def _noise_sd(self, x: np.ndarray) -> np.ndarray:
        level = self._draws.scales[:, NOISE_SD, None] * self._resolved.y_scaling.unit
        if (field := self._resolved.prior.noise_field) is None:
            return level
        return level * np.sqrt(
            relative_variance(interpolate_rows(self._draws.h, field.grid, self._x_scaling.points(x)))
        )

    def _positive_curves(self) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        noise = {"noise sd": self._noise_sd} if self._resolved.prior.noise_field else {}
        return {"lengthscale": self._local_lengthscale, **noise}

    def _far_from_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's mean and sd of f there, were the region unbounded. Both have the shape (draws, 1)."""
        y = self._y_scaling
        return y.to_user(self._draws.bias[:, None]), y.unit * self._draws.scales[:, AMPLITUDE, None]

    def _thinned(self, most: int) -> "PoRBNetCurves":
        """At most so many of the draws, evenly spaced."""
        keep = np.arange(self._n_draws) % -(-self._n_draws // most) == 0
        return PoRBNetCurves(self._resolved, self._draws.select(keep), chains=1)

    def _check_inputs(self, x: Column) -> None:
        check_inside(x, self._x, self._resolved.region)

    def _warn_if_unreliable(self, x: np.ndarray) -> None:
        # Only what extrapolation adds counts here. `diagnose` reports on the edges' effect among the data.
        x, seen, region = x.reshape(len(x), -1), self._x.values, self._resolved.region
        ends = x[np.r_[x.argmin(axis=0), x.argmax(axis=0)]]
        nearest = ends.clip(seen.min(axis=0), seen.max(axis=0))
        if np.array_equal(ends, nearest):
            return
        lengthscale = self._median_lengthscale(ends)
        shares = np.prod(share_inside(ends, lengthscale, region) / share_inside(nearest, lengthscale, region), axis=1)
        if shares.min() < EDGE_SHARE:
            warnings.warn(
                f"At x = {self._x.describe(ends[shares.argmin()])}, the edge of the region has cut the prior variance "
                f"of f by {1 - shares.min():.0%}, so intervals there are too narrow. Refit with a wider region=.",
                EdgeWarning,
                stacklevel=3,
            )


class PoRBNetPrior(PoRBNetCurves, PriorDraws):
    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, with mean K {self._draws.n_units.mean():.1f}>"


class PoRBNetFit(PoRBNetCurves, Fit):
    """Posterior draws of a PoRB-Net or a B-RBFN."""

    def __init__(self, resolved: Resolved, run: Run, progress: Progress) -> None:
        super().__init__(resolved, progress.collect(), run.chains)
        sweeps = {"warmup": progress.dropped, "sweeps": min(progress.length, *progress.done)}
        self._run = replace(run, details={**run.details, **sweeps})
        self._progress = progress

    @property
    def _finished(self) -> bool:
        return self._progress.finished

    def _parts(self) -> dict[str, Any]:
        return {"resolved": self._resolved, "run": self._run, "progress": self._progress}

    def _scalars(self) -> dict[str, np.ndarray]:
        draws, scales = self._draws, self._resolved.prior.scales
        learned = {str(scales[i].name): draws.scales[:, i] * scales[i].unit for i in scales.learned if scales[i].name}
        if "squared_intensity" in learned:
            learned["lengthscale"] = self._local_lengthscale(self._grid[:1])[:, 0]
        if scales[ASPECT.start].learned:
            first, *others = self._proportions().T
            for name, other in zip(self._x.names[1:], others, strict=True):
                learned[f"lengthscale_ratio[{name}]"] = other / first
        learned["bias"] = self._resolved.y_scaling.to_user(draws.bias)
        for label, values in zip(self._design.labels, self._coefficients().T, strict=True):
            learned[f"coefficient[{label}]"] = values
        return {"n_units": draws.n_units, **learned}

    def _on_grid(self) -> dict[str, np.ndarray]:
        curves = super()._on_grid()
        if isinstance(self._resolved.prior.field, CoxField):
            curves["lengthscale"] = self._local_lengthscale(self._grid)
        if self._resolved.prior.noise_field:
            curves["local_noise_sd"] = self._noise_sd(self._grid)
        return curves

    def _statistics(self) -> dict[str, np.ndarray]:
        statistics = self._draws.statistics
        # The sampler's densities are per unit of the scaled y.
        shift = len(self._y.values) * np.log(self._resolved.y_scaling.unit)
        return statistics | {"total_log_likelihood": statistics["total_log_likelihood"] - shift}

    def _notes(self) -> list[str]:
        return super()._notes() + notes_on(self)
