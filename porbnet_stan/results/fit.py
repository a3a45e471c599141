"""The public methods that every fitted model offers."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from porbnet_stan.data.checks import check_level
from porbnet_stan.data.columns import Column, check_aligned
from porbnet_stan.data.containers import Source
from porbnet_stan.data.new_rows import read_response
from porbnet_stan.errors import QUIET, ConvergenceWarning, MisfitWarning
from porbnet_stan.results.curves import Curves
from porbnet_stan.results.diagnosis import Diagnosis
from porbnet_stan.results.display import printed, render
from porbnet_stan.results.effects import describe_share
from porbnet_stan.results.inference_data import saved_groups, to_arviz
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.summary import list_effects, summarise
from porbnet_stan.storage.files import writable
from porbnet_stan.storage.netcdf import write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Fitted = TypeVar("Fitted", bound="Fit")

_UNCHECKED = "The fit has not been checked for misfits yet. fit.diagnose() does that."


class Fit(Curves):
    """A fitted model, in the units of the data. Every model's ``fit`` method returns one."""

    ensemble: Posterior

    def __repr__(self) -> str:
        return printed(self.ensemble)

    def _repr_html_(self) -> str:
        return render("notebook.html", self.ensemble)

    @property
    def complete(self) -> bool:
        """False if the run was interrupted, or reached its ``max_seconds``."""
        return self.ensemble.complete

    def log_predictive_density(self, x: Source, y: Source) -> pd.Series:
        """The log of each row's density, averaged over the posterior.

        Parameters
        ----------
        x : array_like or DataFrame
        y : array_like, DataFrame or str
            A string or a whole number may name a column of x.

        Returns
        -------
        Series
            One value for each row, on x's index. Densities are per unit of y, and for counts and censored rows are
            probabilities. Under `AR1`, each is given the training rows at other times.
        """
        posterior = self.ensemble
        points = posterior.read(x, observed=True, scored=True)
        observed = read_response(posterior.design, y, x, posterior.family)
        check_aligned(Column(points.x, "x", posterior.design.inputs.name, points.index), observed)
        posterior.family.check_response(observed, points.known)
        posterior.warn_if_unreliable(points.x, observed=True)
        return pd.Series(posterior.log_density(points, observed.values), points.index, name="log_predictive_density")

    def summary(self, *, level: float = 0.9) -> pd.DataFrame:
        """The mean, sd and equal-tailed interval of each learned scalar, with ESS and R-hat for Markov chains.

        If x holds dates, lengths are in days, and a last column, ``unit``, says so.
        """
        check_level(level)
        return summarise(self.ensemble, level)

    def effects(self, *, level: float = 0.9, parameter: str | None = None) -> pd.DataFrame:
        """Which terms matter, and which bend: a row for each, under the name that ``terms=`` takes.

        Parameters
        ----------
        level : float
            Of the interval for the size.
        parameter : str, optional
            One that has a formula, such as "sd", for its terms alone. By default they follow f's, as ``sd:s(x)``.

        Returns
        -------
        DataFrame
            ``size`` is the term's sd over the training rows on the link's scale, between ``lower`` and ``upper``.
            ``p_flat`` is one less the highest level at which a joint credible region for the term leaves out no effect
            at all, so it is small when the term matters. ``p_straight`` is the same for what is left of a smooth after
            its best line, and NaN for other terms. Neither is the probability that the term is absent.
        """
        check_level(level)
        return list_effects(self.ensemble, level, parameter)

    def explained(self, *, level: float = 0.9) -> pd.Series:
        """The share of the variance of y that the model explains, as its mean, sd and interval.

        In each draw it is the variance of y's mean over the training rows, divided by that plus the average variance
        of y around its mean (Gelman, Goodrich, Gabry and Vehtari, 2019). Counts are per trial or unit of exposure.
        """
        check_level(level)
        return describe_share(self.ensemble.explained, level)

    def diagnose(self) -> Diagnosis:
        """Whether the fit has converged, whether the model suits the data, and what to change if not.

        For Markov chains it watches the scalars of `summary`, the log likelihood, and f and a varying
        lengthscale or noise at 21 points across the data. Single units are exchangeable, and are never diagnosed.
        """
        return self.ensemble.diagnose()

    def plot_rootogram(self, *, ax: "Axes | None" = None, level: float = 0.9) -> "Axes":
        """Draw how often each count occurs beside how often the fit expects it, and return the axes.

        The scale is the square root, and the bars hang from the expected curve (Kleiber and Zeileis, 2016). A bar that
        ends beyond the band around zero is a count that replicated tables seldom have as often, or as rarely.
        """
        from porbnet_stan.results.family_plots import plot_rootogram  # matplotlib is slow to import

        check_level(level)
        return plot_rootogram(self.ensemble, ax, level)

    def plot_survival(self, x: Source = None, *, ax: "Axes | None" = None, level: float = 0.9) -> "Axes":
        """Draw the probability that a positive y outlasts each time, with bands, and return the axes.

        Parameters
        ----------
        x : array_like or DataFrame, optional
            Up to ten rows, each of which gets a curve. By default one curve is averaged over the training rows, and
            is drawn beside their Kaplan–Meier estimate unless some are censored on the left.
        ax : matplotlib Axes, optional
        level : float
        """
        from porbnet_stan.results.family_plots import plot_survival  # matplotlib is slow to import

        check_level(level)
        return plot_survival(self.ensemble, ax, level, None if x is None else self.ensemble.read(x, observed=True))

    def to_arviz(self, groups: Iterable[str] | None = None) -> Any:
        """The fit as ArviZ's ``InferenceData`` (version 0.23) or ``DataTree`` (version 1).

        Parameters
        ----------
        groups : iterable of str, optional
            Any of "posterior", "sample_stats", "log_likelihood", "posterior_predictive", "observed_data" and
            "constant_data"; by default, all. The third and fourth hold a value for each draw and row.
            A fixed-size network's approximations and point estimates get no "log_likelihood" by default, since
            PSIS-LOO is wrong for them.
        """
        return to_arviz(self.ensemble, groups)

    def save(self, path: str | PathLike) -> None:
        """Write the fit to one netCDF file, which `porbnet_stan.load` and ArviZ can open. It holds the data too.

        The path keeps its old content until the new is whole.
        """
        write_file(writable("path", path), self.ensemble.contents(), saved_groups(self.ensemble))

    def report(self, path: str | PathLike) -> None:
        """Write one self-contained HTML page: a verdict, the fit, its diagnostics and checks, and its priors."""
        from porbnet_stan.results.report import write_report  # matplotlib is slow to import

        write_report(self.ensemble, writable("path", path))


def warned(fit: Fitted) -> Fitted:
    """Warn the caller of a model's ``fit`` method, which calls this, of chains that failed and of misfits."""
    if QUIET.get():
        return fit
    if not fit.complete and not fit.ensemble.reviewed:  # the user has asked not to wait any longer
        warnings.warn(f"{fit.ensemble.unfinished} {_UNCHECKED}", ConvergenceWarning, stacklevel=3)
        return fit
    if fit.ensemble.reviewed:
        diagnosis = fit.diagnose()
    else:
        diagnosis = fit.ensemble.verdict
        warnings.warn(_UNCHECKED, MisfitWarning, stacklevel=3)
    if not diagnosis.converged:
        warnings.warn(str(replace(diagnosis, misfits=())), ConvergenceWarning, stacklevel=3)
    if diagnosis.misfits:
        warnings.warn(
            "\n- ".join(["The model does not suit the data.", *diagnosis.misfits]), MisfitWarning, stacklevel=3
        )
    return fit
