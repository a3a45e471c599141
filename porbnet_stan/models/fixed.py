"""Barber and Schottky's networks, which have a fixed number of units."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from porbnet_stan.approximate.estimate import (
    OWN_METHODS,
    PROGRAM,
    STAN_METHODS,
    Estimate,
    estimate_own,
    estimate_stan,
    log_relabellings,
)
from porbnet_stan.approximate.modes import Mode, choose_widths, descend, find_modes
from porbnet_stan.approximate.problem import Precision, RBFProblem
from porbnet_stan.approximate.ridge import PENALTIES, cross_validate_ridge
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.checks import check_array, check_choice, check_count, check_flag, check_number, resolve_seed
from porbnet_stan.data.columns import check_varies
from porbnet_stan.data.containers import Source
from porbnet_stan.data.dates import in_days
from porbnet_stan.data.design import Design
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.families.links import Link
from porbnet_stan.models.base import Model
from porbnet_stan.models.reading import Reading, read_arrays
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.parameters.time_options import model_in_days, model_in_time
from porbnet_stan.priors import Gamma, Prior
from porbnet_stan.results.fit import warned
from porbnet_stan.results.fixed import FixedRBFFit
from porbnet_stan.results.fixed_posterior import Candidate, FixedPosterior
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.stan.programs import whole_program
from porbnet_stan.stan.toolchain import find_toolchain

MOST_PARAMETERS = 500
MOST_RIDGE_ROWS = 3000
_PAPERS_ALPHA, _PAPERS_BETA = Gamma(shape=2, rate=4), Gamma(shape=4, rate=0.02)


class _FixedModel(Model):
    standardize: bool
    family = Gaussian()

    def read(self, x: Source, y: Source, data: Source, reading: Reading) -> Design:
        return read_arrays(x, y, data, self.family, reading)

    def bind(self, design: Design) -> BoundModel:
        """The model on the scale that its priors act on. It has no term until the units' widths have been chosen."""
        x, y = design.gauge.inputs.matrix, design.gauge.response.values
        if not np.ptp(design.inputs.matrix, axis=0).any():  # the units' widths are chosen from the rows themselves
            check_varies(design.inputs.columns[0])
        x_scaling, y_scaling = Scaling(0.0, np.ones(x.shape[1])), Scaling(0.0, 1.0)
        if self.standardize:
            x_scaling, y_scaling = Scaling(x.mean(0), x.std(0)), Scaling(y.mean(), y.std())
        family = BoundFamily(self.family, y_scaling.unit, Hyperparameters())
        return BoundModel(self, design, x_scaling, family, LinearPredictor((), Link(), y_scaling))


@dataclass(frozen=True, kw_only=True)
class FixedRBFNet(_FixedModel):
    """A Bayesian network of a fixed number of units with fixed widths (Barber and Schottky, 1998).

    f(x) = Σ w_l exp(−‖x − c_l‖² / lengthscale_l²), for any number of inputs (their eq. 1).

    Parameters
    ----------
    n_units : int or sequence of int, optional
        By default 6, or one for each of `centers`. Given several, a variational fit returns the best by its
        evidence bound, and lists them all in ``fit.ranking``.
    lengthscale : float or array_like, optional
        In the units of x: one number, one for each unit, or a matrix of units (or one row) by inputs. By default
        each unit's is chosen by penalised training error, within bounds, and then held fixed.
    centers : array_like, optional
        The centers' prior means, of shape (units,) or (units, inputs), in the units of x. By default they are
        all the mean of x, or zero without `standardize`.
    center_sd : float or array_like, optional
        The prior sd of a center around `centers`, in the units of x; one number or one for each input. Zero
        fixes the centers. By default `parameter_precision` sets it.
    parameter_precision, noise_precision : float or Gamma
        α, of the weights and centers alike, and β (eqs. 2 to 6). The defaults are those of the paper's section 5.
    standardize : bool
        Whether f and both precisions act on x and y scaled to mean 0 and sd 1. Results are in the user's units.
    """

    n_units: int | Sequence[int] | None = None
    lengthscale: ArrayLike | None = None
    centers: ArrayLike | None = None
    center_sd: ArrayLike | None = None
    parameter_precision: Precision = _PAPERS_ALPHA
    noise_precision: Precision = _PAPERS_BETA
    standardize: bool = True

    def __post_init__(self) -> None:
        for name in ("lengthscale", "centers", "center_sd"):
            if (value := self.options[name]) is not None:
                object.__setattr__(self, name, check_array(name, value, positive=name == "lengthscale"))
        if isinstance(self.n_units, list | range | np.ndarray):
            object.__setattr__(self, "n_units", tuple(self.n_units))
        for units in self._candidates or [0]:
            check_count("n_units", units)
        if self.centers is not None and self._candidates != (len(np.atleast_1d(self.centers)),):
            raise ValueError(f"n_units is {self.n_units}, but centers has {len(np.atleast_1d(self.centers))} rows.")
        if self.center_sd is not None:
            if self.centers is None:
                raise ValueError("center_sd is the spread around centers=, so give those too.")
            sds = [in_days(each) for each in np.array(self.center_sd, dtype=object).flat]
            if not (np.all(np.greater(sds, 0)) or np.all(np.equal(sds, 0))):
                raise ValueError(f"center_sd must be positive, or zero for every input, not {self.center_sd}.")
        for name in ("parameter_precision", "noise_precision"):
            if not isinstance(value := self.options[name], Gamma):
                if isinstance(value, Prior):
                    raise TypeError(f"{name} must be a number or a Gamma prior, which is conjugate, not {value}.")
                check_number(name, value)
        check_flag("standardize", self.standardize)

    def fit(
        self,
        x: Source,
        y: Source,
        *,
        data: Source = None,
        method: str = "variational",
        draws: int | None = None,
        starts: int = 8,
        chains: int | None = None,
        cores: int | None = None,
        warmup: int | None = None,
        seed: int | None = None,
        missing: str = "raise",
    ) -> FixedRBFFit:
        """Approximate or sample the posterior. Warns with `ConvergenceWarning` if that fails.

        Parameters
        ----------
        x, y : array_like, str or list of str
            Of shapes (rows,) or (rows, inputs), and (rows,); or names of columns of `data`.
        data : DataFrame, optional
        method : {"variational", "laplace", "nuts", "advi", "pathfinder", "stan_laplace"}
            The first two are the paper's (sections 3.2 and 3.1), and need no Stan. The rest are Stan's.
        draws : int, optional
            4,000 from an approximation, or 1,000 for each chain of NUTS.
        starts : int
            How many optima of the penalised error to search for. Every method starts from those.
        chains, cores, warmup : int, optional
            For NUTS only. By default 4 chains, on as many processors, with 1,000 warm-up draws.
        seed : int, optional
            Fits with the same seed and `starts` choose the same widths, whatever their methods.
        missing : {"raise", "drop"}
            What to do about rows in which x or y has no value.
        """
        check_choice("method", method, OWN_METHODS + STAN_METHODS)
        check_count("starts", starts)
        counts = {"draws": draws, "chains": chains, "cores": cores, "warmup": warmup}
        for name, value in counts.items():
            if value is not None:
                check_count(name, value, least=0 if name == "warmup" else 1)
                if name != "draws" and method != "nuts":
                    raise ValueError(f'{name} is an option of method="nuts", not of {method!r}.')
        if len(self._candidates) > 1 and method != "variational":
            raise ValueError(f'Only method="variational" can rank several n_units; give {method!r} one.')
        seed = resolve_seed(seed)
        design = self.read(x, y, data, Reading(missing))
        bound, timeless = self.bind(design), model_in_days(self, design.inputs)
        problems = [timeless.problem(bound, units) for units in self._candidates]
        if method in STAN_METHODS:
            whole_program(PROGRAM)  # compiling is no part of a fit's time

        sampled = method == "nuts"
        draws, chains = or_default(draws, 1000 if sampled else 4000), or_default(chains, 4 if sampled else 1)
        options = counts | {"method": method, "starts": starts, "seed": seed}
        kind, details = (Kind.CHAINS, {"sweeps": draws}) if sampled else (Kind.APPROXIMATION, {})
        run, started, fits = Run(self, options, method, kind, seed, chains, details=details), time.perf_counter(), []
        if method in STAN_METHODS:
            run = replace(run, versions={**run.versions, "CmdStan": find_toolchain().version_text})
        for unresolved in problems:
            rng = np.random.default_rng(seed)
            with single_thread():
                problem, modes = self._search(unresolved, starts, rng)
                if method in OWN_METHODS:
                    estimate = estimate_own(problem, modes, method, draws, rng)
                else:
                    estimate = estimate_stan(
                        problem, modes, method, draws, rng, chains, cores, or_default(warmup, 1000)
                    )
            widths = or_default(self.lengthscale, _lengthscales(problem.rates, bound.x_scaling))
            model = model_in_time(
                replace(timeless, n_units=len(problem.anchors), lengthscale=widths), self, design.inputs
            )
            fits.append(FixedPosterior.of(replace(bound, model=model), problem, estimate, run))

        best = _best_by_evidence(fits) if method == "variational" else fits[0]
        best.run = replace(run, seconds=time.perf_counter() - started)
        return warned(FixedRBFFit(best))

    @property
    def _candidates(self) -> tuple[int, ...]:
        units = or_default(self.n_units, 6 if self.centers is None else len(np.atleast_1d(self.centers)))
        return units if isinstance(units, tuple) else (units,)

    def problem(self, bound: BoundModel, units: int) -> RBFProblem:
        """The problem of a network of so many units. Its rates are one if the widths are still to be chosen."""
        scaling, inputs = bound.x_scaling, len(bound.x_scaling.unit)
        shape = units, inputs
        if (size := units * (inputs + 1)) > MOST_PARAMETERS:
            raise ValueError(f"n_units={units} makes {size} parameters, and the limit is {MOST_PARAMETERS}.")
        anchors, center_sd = np.zeros(shape), None
        if self.centers is not None:
            if np.size(self.centers) != units * inputs:
                raise ValueError(f"centers has shape {np.shape(self.centers)}, but must have shape {shape}.")
            anchors = scaling.to_sampler(np.reshape(self.centers, shape))
        if self.center_sd is not None:
            if np.shape(self.center_sd) not in ((), shape[1:]):
                raise ValueError(f"center_sd must be one number, or one for each of the {inputs} inputs.")
            center_sd = self.center_sd / scaling.unit
        rates = np.ones(shape) if self.lengthscale is None else _rates(self.lengthscale, units, scaling)
        return RBFProblem(
            *bound.scaled_rows(), rates, anchors, center_sd, self.parameter_precision, self.noise_precision
        )

    def _search(self, problem: RBFProblem, starts: int, rng: np.random.Generator) -> tuple[RBFProblem, list[Mode]]:
        """The problem with its widths settled, and its optima."""
        if self.lengthscale is not None:
            return problem, find_modes(problem, starts, rng)
        chosen = choose_widths(problem, starts, rng)
        problem = replace(problem, rates=chosen.rates)
        modes = [descend(problem, chosen.offsets), *find_modes(problem, starts - 1, rng)]
        return problem, sorted(modes, key=lambda mode: mode.error)


def _best_by_evidence(fits: list[FixedPosterior]) -> FixedPosterior:
    ranked = sorted(fits, key=lambda fit: -fit.evidence_bound)
    ranked[0].ranking = [
        Candidate(fit.bound.model.options["n_units"], fit.evidence_bound, log_relabellings(fit.problem))
        for fit in ranked
    ]
    return ranked[0]


def _rates(lengthscale: ArrayLike, units: int, scaling: Scaling[np.ndarray]) -> np.ndarray:
    """Convert a lengthscale (one, one for each unit, or units by inputs) to 1 / lengthscale² on the network's scale."""
    given, inputs = np.asarray(lengthscale, dtype=float), len(scaling.unit)
    try:
        each = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (units, inputs))
    except ValueError:
        raise ValueError(
            f"lengthscale has shape {given.shape}, but there are {units} units and {inputs} inputs. Give "
            "one number, one for each unit, or a nested list such as [[1.0, 2.0]] with a column for each input."
        ) from None
    return (scaling.unit / each) ** 2


def _lengthscales(rates: np.ndarray, scaling: Scaling[np.ndarray]) -> np.ndarray:
    """Convert rates to lengthscales in the user's units: one for each unit, or a matrix of units by inputs."""
    each = scaling.unit / np.sqrt(rates)
    return each[:, 0] if len(scaling.unit) == 1 else each


@dataclass(frozen=True, kw_only=True)
class RidgeRBFNet(_FixedModel):
    """The paper's non-Bayesian comparison (section 4): a unit on each training point, and a ridge penalty.

    What is left out is chosen by leave-one-out cross-validation, whose residuals also give the noise sd.

    Parameters
    ----------
    lengthscale : float or array_like, optional
        In the units of x: one number, or a matrix of one row with a column for each input.
    penalty : float, optional
        The multiple of Σ w² that is added to the squared error; α / β in the paper.
    standardize : bool
        As for `FixedRBFNet`.
    """

    lengthscale: ArrayLike | None = None
    penalty: float | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        if self.lengthscale is not None:
            object.__setattr__(self, "lengthscale", check_array("lengthscale", self.lengthscale))
        if self.penalty is not None:
            check_number("penalty", self.penalty)
        check_flag("standardize", self.standardize)

    def fit(self, x: Source, y: Source, *, data: Source = None, missing: str = "raise") -> FixedRBFFit:
        """A point estimate, for at most 3,000 rows. The arguments are as for `FixedRBFNet.fit`."""
        started = time.perf_counter()
        design = self.read(x, y, data, Reading(missing))
        bound = self.bind(design)
        x_scaled, response = bound.scaled_rows()
        inputs = x_scaled.shape[1]
        if len(response) > MOST_RIDGE_ROWS:
            raise ValueError(f"RidgeRBFNet takes at most {MOST_RIDGE_ROWS:,} rows, and x has {len(response):,}.")
        if (given := model_in_days(self, design.inputs).lengthscale) is None:
            widths = np.ptp(x_scaled, axis=0).max() * np.geomspace(1, 0.5 / len(response) ** (1 / inputs), 16)
            candidates = np.outer(widths**-2, np.ones(inputs))
        else:
            candidates = _rates(given, 1, bound.x_scaling)
        penalties = PENALTIES if self.penalty is None else np.array([self.penalty])
        best = min((cross_validate_ridge(x_scaled, response, r, penalties) for r in candidates), key=lambda r: r.error)

        beta, rates = 1 / best.error, np.tile(best.rates, (len(response), 1))
        problem = RBFProblem(x_scaled, response, rates, x_scaled, np.zeros(inputs), best.penalty * beta, beta)
        chosen = _lengthscales(rates[:1], bound.x_scaling)
        chosen = chosen.squeeze() if inputs == 1 else chosen
        model = replace(self, lengthscale=or_default(self.lengthscale, chosen), penalty=float(best.penalty))
        model = model_in_time(model, self, design.inputs)
        run = Run(self, {}, "ridge", Kind.POINT, seed=0, seconds=time.perf_counter() - started)
        estimate = Estimate.at_point(best.weights, best.penalty * beta, beta)
        return FixedRBFFit(FixedPosterior.of(replace(bound, model=model), problem, estimate, run))
