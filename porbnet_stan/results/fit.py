"""What every fitted model offers."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from porbnet_stan.data import Column, check_aligned, describe, read_column, read_new
from porbnet_stan.errors import ConvergenceWarning
from porbnet_stan.results.arviz_adapter import mixing
from porbnet_stan.results.curves import Curves
from porbnet_stan.results.diagnosis import Diagnosis, diagnose, divergence_notes
from porbnet_stan.results.groups import to_arviz
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.validation import check_level

GRID_POINTS = 21  # at which f and the lengthscale are watched


class Fit(Curves):
    """A fitted model, in the units of the data. Every model's ``fit`` method returns one."""

    _run: Run

    def __repr__(self) -> str:
        draws = "one estimate" if self._run.kind is Kind.POINT else f"{self._n_draws // self._chains:,} draws"
        chains = f"{self._chains} × " if self._run.kind is Kind.CHAINS else ""
        return (
            f"{type(self.model).__name__} fit of {self._y.label} on {self._x.label}: {len(self._y.values):,} rows, "
            f"{chains}{draws}, {self._run.method}, seed {self._run.seed}\n{self.diagnose()}"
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
            One value for each row, on x's index. Densities are per unit of y, and for counts are probabilities.
        """
        points = self._read(x, observed=True)
        observed = read_column(y, "y", x) if isinstance(y, str) else read_new(y, self._y)
        check_aligned(Column(points.x, "x", self._x.name, points.index), observed)
        assert points.known is not None
        self._family._check_response(observed, points.known)
        self._warn_if_unreliable(points.x)
        sums = [
            logsumexp(self._observation(points[rows]).log_density(observed.values[rows]), axis=0)
            for rows in self._chunks(len(points))
        ]
        return pd.Series(np.concatenate(sums) - np.log(self._n_draws), points.index, name="log_predictive_density")

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval of each learned scalar, with ESS and R-hat for Markov chains."""
        check_level(level)
        scalars = self._scalars()
        described = summarise_draws(np.reshape(list(scalars.values()), (-1, self._n_draws)).T, level)
        table = pd.DataFrame(described, list(scalars), SUMMARY_COLUMNS)
        if self._run.kind is not Kind.CHAINS:
            return table
        return table.join(pd.DataFrame([mixing(self._by_chain(each)) for each in scalars.values()], table.index))

    def diagnose(self) -> Diagnosis:
        """Whether the fit has converged, and what to change if not.

        For Markov chains it watches the scalars of `summary`, the log likelihood, and f and a varying
        lengthscale or noise at 21 points across the data. Single units are exchangeable, and are never diagnosed.
        """
        return self._diagnosis

    def to_arviz(self, groups: Iterable[str] | None = None) -> Any:
        """The fit as ArviZ's ``InferenceData`` (version 0.23) or ``DataTree`` (version 1).

        Parameters
        ----------
        groups : iterable of str, optional
            Any of "posterior", "sample_stats", "log_likelihood", "posterior_predictive", "observed_data" and
            "constant_data"; by default, all. The third and fourth hold a value for each draw and row.
            Only Markov chains get "log_likelihood" by default, since PSIS-LOO is wrong for other draws.
        """
        return to_arviz(self, groups)

    def _warn_unless_converged(self) -> Self:
        """Called by a model's ``fit`` method."""
        if not self.diagnose().converged:
            warnings.warn(str(self.diagnose()), ConvergenceWarning, stacklevel=3)
        return self

    @abstractmethod
    def _scalars(self) -> dict[str, np.ndarray]:
        """What was learned, each of shape (draws,). Those named ``name[label]`` form one variable for ArviZ."""

    @abstractmethod
    def _statistics(self) -> dict[str, np.ndarray]:
        """The sampler's record of each draw. For Markov chains it has "diverging" and "total_log_likelihood"."""

    def _on_grid(self) -> dict[str, np.ndarray]:
        """Learned curves, each of shape (draws, grid points)."""
        return {"f": self._function(self._grid)}

    def _units(self) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        """The dimensions and draws of the units' own parameters, if their number is fixed."""
        return {}

    def _notes(self) -> list[str]:
        return divergence_notes(self._statistics()["diverging"])

    def _refit(self, rows: np.ndarray) -> "Fit":
        """The same request, on the training rows where the boolean array holds."""
        x, y, data = self._design.subset(rows)
        return self._run.request.fit(x, y, data=data, **self._run.options)

    @cached_property
    def _approximation_k(self) -> float:
        """The Pareto k of p/q, for draws from an approximation q."""
        return np.nan

    def _judge(self) -> Diagnosis:
        watched = self._scalars() | {"log likelihood": self._statistics()["total_log_likelihood"]}
        places = [describe(point) for point in self._grid]
        for name, values in self._on_grid().items():
            # The position in the grid keeps the names apart when x has a large offset.
            watched |= {f"{name}[{i}] at x = {place}": values[:, i] for i, place in enumerate(places)}
        watched = {name: self._by_chain(values) for name, values in watched.items()}
        return diagnose(watched, self._run.details["sweeps"], self._notes())

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return self._judge()

    @property
    def _y(self) -> Column:
        assert self._design.y is not None
        return self._design.y

    @cached_property
    def _grid(self) -> np.ndarray:
        """Even steps along one input; with several, rows from all along the first."""
        x = self._x.values
        if x.ndim == 1:
            return np.linspace(x.min(), x.max(), GRID_POINTS)
        rows = np.unique(x, axis=0)
        return rows[np.linspace(0, len(rows) - 1, min(GRID_POINTS, len(rows))).astype(int)]

    def _log_likelihood(self, rows: slice) -> np.ndarray:
        """Of some training rows, of shape (draws, rows)."""
        return self._observation(self._design.rows[rows]).log_density(self._y.values[rows])
