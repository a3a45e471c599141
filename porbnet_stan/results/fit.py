"""A fitted PoRB-Net."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from porbnet_stan.data import Column, check_aligned, read_column, read_new
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.arviz_adapter import mixing
from porbnet_stan.results.curves import Curves
from porbnet_stan.results.diagnosis import Diagnosis, diagnose
from porbnet_stan.results.groups import to_arviz
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws
from porbnet_stan.results.notes import notes_on
from porbnet_stan.sampling.draws import Draws
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.validation import check_level

GRID_POINTS = 21  # at which f and the lengthscale are watched


@dataclass(frozen=True)
class Run:
    """How the draws were made. `warmup` and `sweeps` count for one chain."""

    sampler: str
    engine: str
    seed: int
    chains: int
    warmup: int
    sweeps: int


class Fit(Curves):
    """Posterior draws of a PoRB-Net, in the units of the data. `PoRBNet.fit` makes them."""

    def __init__(self, resolved: Resolved, draws: Draws, run: Run) -> None:
        super().__init__(resolved, draws, run.chains)
        self._run = run

    def __repr__(self) -> str:
        return (
            f"PoRB-Net fit of {self._y.label} on {self._resolved.x.label}: {len(self._y.values):,} rows, "
            f"{self._chains} × {len(self._draws) // self._chains:,} draws from the {self._run.sampler} sampler, "
            f"seed {self._run.seed}\n{self.diagnose()}"
        )

    def log_predictive_density(self, x: Any, y: Any) -> pd.Series:
        """The log of each row's density, averaged over the posterior.

        Parameters
        ----------
        x : array_like or DataFrame
        y : array_like, DataFrame or str
            A string names a column of x.

        Returns
        -------
        Series
            One value for each row, on x's index. Densities are per unit of y.
        """
        points = self._read(x)
        observed = read_column(y, "y", x) if isinstance(y, str) else read_new(y, self._y)
        check_aligned(points, observed)
        self._warn_near_edge(points.values)
        sums = [
            logsumexp(self._log_likelihood(points.values[rows], observed.values[rows]), axis=0)
            for rows in self._chunks(len(points.values))
        ]
        return pd.Series(np.concatenate(sums) - np.log(len(self._draws)), points.index, name="log_predictive_density")

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """The mean, sd, equal-tailed interval, ESS and R-hat of K, the bias and each learned scale."""
        check_level(level)
        scalars = self._scalars()
        described = summarise_draws(np.column_stack(list(scalars.values())), level)
        table = pd.DataFrame(described, list(scalars), SUMMARY_COLUMNS)
        return table.join(pd.DataFrame([mixing(self._by_chain(each)) for each in scalars.values()], table.index))

    def diagnose(self) -> Diagnosis:
        """Whether the chains have converged, and what to change if not.

        It watches K, the bias, the learned scales, the log likelihood, and f and a varying lengthscale at 21
        points across the data. Single units are exchangeable, and are never diagnosed.
        """
        return self._diagnosis

    def to_arviz(self, groups: Iterable[str] | None = None) -> Any:
        """The fit as ArviZ's ``InferenceData`` (version 0.23) or ``DataTree`` (version 1).

        Parameters
        ----------
        groups : iterable of str, optional
            Any of "posterior", "sample_stats", "log_likelihood", "posterior_predictive", "observed_data" and
            "constant_data"; by default, all. The third and fourth hold a value for each draw and row.
        """
        return to_arviz(self, groups)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        watched = self._scalars() | {"log likelihood": self._draws.statistics["total_log_likelihood"]}
        for name, values in self._on_grid().items():
            # The position in the grid keeps the names apart when x has a large offset.
            watched |= {f"{name}[{i}] at x = {x:.4g}": values[:, i] for i, x in enumerate(self._grid)}
        watched = {name: self._by_chain(values) for name, values in watched.items()}
        return diagnose(watched, self._run.sweeps, notes_on(self))

    @property
    def _y(self) -> Column:
        assert self._resolved.y is not None
        return self._resolved.y

    @property
    def _grid(self) -> np.ndarray:
        return self._resolved.x_scaling.to_user(np.linspace(0, 1, GRID_POINTS))

    def _scalars(self) -> dict[str, np.ndarray]:
        """K, the bias and the learned scales, each of shape (draws,)."""
        draws, scales = self._draws, self._resolved.prior.scales
        learned = {str(scales[i].name): draws.scales[:, i] * scales[i].unit for i in scales.learned}
        if "squared_intensity" in learned:
            learned["lengthscale"] = self._lengthscale(self._grid[:1])[:, 0]
        return {"n_units": draws.n_units, **learned, "bias": self._resolved.y_scaling.to_user(draws.bias)}

    def _on_grid(self) -> dict[str, np.ndarray]:
        """f, and the lengthscale if its shape is learned, each of shape (draws, grid points)."""
        curves = {"f": self._function(self._grid)}
        if isinstance(self._resolved.prior.field, CoxField):
            curves["lengthscale"] = self._lengthscale(self._grid)
        return curves

    def _log_likelihood(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.model.family._log_density(y, self._function(x), self._noise_sd())
