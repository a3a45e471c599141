"""What every fitted model offers."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from porbnet_stan.data import Column, check_aligned, read_column, read_new
from porbnet_stan.design import Points
from porbnet_stan.errors import QUIET, ConvergenceWarning
from porbnet_stan.files import writable
from porbnet_stan.results.arviz_adapter import leave_one_out, mixing
from porbnet_stan.results.curves import Curves
from porbnet_stan.results.diagnosis import Diagnosis, diagnose, divergence_notes
from porbnet_stan.results.display import headline, render, summary_text
from porbnet_stan.results.groups import to_arviz, units_of
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws
from porbnet_stan.results.run import Kind, Refitting, Run
from porbnet_stan.validation import check_level

GRID_POINTS = 21  # at which f and the lengthscale are watched
_INTERRUPTED = "The run was interrupted, so the fit is incomplete. pn.extend(fit) finishes it."


class Fit(Curves):
    """A fitted model, in the units of the data. Every model's ``fit`` method returns one."""

    _run: Run

    def __repr__(self) -> str:
        return f"{headline(self)}\n\n{summary_text(self).to_string()}\n\n{self.diagnose()}"

    def _repr_html_(self) -> str:
        return render("notebook.html", self)

    @property
    def complete(self) -> bool:
        """False if the run was interrupted."""
        return self._finished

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
        return pd.Series(self._log_density(points, observed.values), points.index, name="log_predictive_density")

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval of each learned scalar, with ESS and R-hat for Markov chains.

        If x holds dates, lengths are in days, and a last column, ``unit``, says so.
        """
        check_level(level)
        scalars = self._scalars()
        described = summarise_draws(np.reshape(list(scalars.values()), (-1, self._n_draws)).T, level)
        table = pd.DataFrame(described, list(scalars), SUMMARY_COLUMNS)
        if self._run.kind is Kind.CHAINS:
            table = table.join(pd.DataFrame([mixing(self._by_chain(each)) for each in scalars.values()], table.index))
        return table.assign(unit=[units_of(self).get(name, "") for name in scalars]) if self._x.clock else table

    def diagnose(self) -> Diagnosis:
        """Whether the fit has converged, and what to change if not.

        For Markov chains it watches the scalars of `summary`, the log likelihood, and f and a varying
        lengthscale or noise at 21 points across the data. Single units are exchangeable, and are never diagnosed.
        """
        if self.complete:
            return self._diagnosis
        return replace(self._diagnosis, problems=(_INTERRUPTED, *self._diagnosis.problems))

    def to_arviz(self, groups: Iterable[str] | None = None) -> Any:
        """The fit as ArviZ's ``InferenceData`` (version 0.23) or ``DataTree`` (version 1).

        Parameters
        ----------
        groups : iterable of str, optional
            Any of "posterior", "sample_stats", "log_likelihood", "posterior_predictive", "observed_data" and
            "constant_data"; by default, all. The third and fourth hold a value for each draw and row.
            Approximations and point estimates get no "log_likelihood" by default, since PSIS-LOO is wrong for them.
        """
        return to_arviz(self, groups)

    def save(self, path: str | PathLike) -> None:
        """Write the fit to one netCDF file, which `porbnet_stan.load` and ArviZ can open. It holds the data too.

        The path keeps its old content until the new is whole.
        """
        from porbnet_stan.storage.fits import save  # it knows every kind of fit

        save(self, writable("path", path))

    def report(self, path: str | PathLike) -> None:
        """Write one self-contained HTML page: a verdict, the fit, its diagnostics and checks, and its priors."""
        from porbnet_stan.results.report import write_report  # matplotlib is slow to import

        write_report(self, writable("path", path))

    @property
    def _finished(self) -> bool:
        return True

    def _warn_unless_converged(self) -> Self:
        """Called by a model's ``fit`` method."""
        if not QUIET.get() and not self.diagnose().converged:
            warnings.warn(str(self.diagnose()), ConvergenceWarning, stacklevel=3)
        return self

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """The arguments from which the class makes this fit again. They are what a file holds."""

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

    def _refitting(self) -> Refitting:
        request = self._run.request
        if hasattr(request, "region"):  # a refit to some of the rows keeps it, so that it can predict the others
            request = replace(request, region=self.model.region)
        return Refitting(request, self._run.options)

    def _log_density(self, points: Points, y: np.ndarray) -> np.ndarray:
        chunks = self._chunks(len(points))
        sums = [logsumexp(self._observation(points[rows]).log_density(y[rows]), axis=0) for rows in chunks]
        return np.concatenate(sums) - np.log(self._n_draws)

    @cached_property
    def _approximation_k(self) -> float:
        """The Pareto k of p/q, for draws from an approximation q."""
        return np.nan

    def _judge(self) -> Diagnosis:
        watched = self._scalars() | {"log likelihood": self._statistics()["total_log_likelihood"]}
        places = [self._x.describe(point) for point in self._grid]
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

    def _log_likelihood(self, rows: slice | np.ndarray) -> np.ndarray:
        """Of some training rows, of shape (draws, rows)."""
        return self._observation(self._design.rows[rows]).log_density(self._y.values[rows])

    @cached_property
    def _total_log_likelihood(self) -> np.ndarray:
        return np.sum([self._log_likelihood(rows).sum(axis=1) for rows in self._chunks(len(self._y.values))], axis=0)

    def _leave_one_out(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """PSIS-LOO's log density and Pareto k, for the numbered training rows or for all."""
        rows = np.arange(len(self._y.values)) if rows is None else rows
        ess = self.diagnose().table.filter(regex=r"^f\[", axis=0)["ess_bulk"].mean()
        efficiency = np.nan_to_num(ess / self._n_draws, nan=1)
        chunks = (self._by_chain(self._log_likelihood(rows[some])) for some in self._chunks(len(rows)))
        densities, shapes = map(np.concatenate, zip(*(leave_one_out(each, efficiency) for each in chunks), strict=True))
        return densities, shapes
