"""Comparison models whose parameters, but for the weights, are hyperparameters and standard normal coordinates."""

import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from porbnet_stan.baselines.base import Baseline, check_rows
from porbnet_stan.baselines.scaled import NO_ROWS, Observed, hyperparameter, sorted_rows, x_unit
from porbnet_stan.baselines.term import with_curve
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_count, check_flag, resolve_seed
from porbnet_stan.data.containers import Source
from porbnet_stan.data.design import Design
from porbnet_stan.models.reading import Reading
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.fit import Fit, warned
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.programs import nuts_statistics, whole_program
from porbnet_stan.stan.toolchain import find_toolchain

PROGRAM = SOURCES / "baselines.stan"


class WhitenedModel(Baseline):
    """A comparison model in which f is Gaussian, given the hyperparameters and some standard normal coordinates."""

    @abstractmethod
    def _n_coordinates(self, bound: BoundModel) -> int:
        """How many standard normal coordinates the model has."""

    @abstractmethod
    def _functions(
        self, bound: BoundModel, values: Values, whitened: np.ndarray, rows: Observed, rng: np.random.Generator
    ) -> tuple[Networks, Networks | None]:
        """Draw f given the rows, once for each draw of the parameters. Returns f, and the log lengthscale or None."""

    def hyperparameters(self, bound: BoundModel) -> Hyperparameters:
        """The hyperparameters, in the order in which ``baselines.stan`` takes them."""
        y_unit = bound.y_scaling.unit
        height, length = hyperparameter(bound, self._height, y_unit), hyperparameter(bound, self._length, x_unit(bound))
        return Hyperparameters([*bound.in_days.family.hyperparameters(y_unit), height, length])

    def simulate(self, design: Design, draws: int, rng: np.random.Generator) -> Ensemble:
        bound = self.bind(design)
        hyperparameters = self.hyperparameters(bound)
        values = hyperparameters.quantiles(rng.random((draws, len(hyperparameters))))
        whitened = rng.standard_normal((draws, self._n_coordinates(bound)))
        return Ensemble(*self._complete(bound, values, whitened, NO_ROWS, rng))

    def _complete(
        self, bound: BoundModel, values: Values, whitened: np.ndarray, rows: Observed, rng: np.random.Generator
    ) -> tuple[BoundModel, Draws]:
        """Add a draw of f to each draw of the parameters."""
        with single_thread():
            networks, log_lengthscale = self._functions(bound, values, whitened, rows, rng)
        learned = self.hyperparameters(bound).report(values)
        return with_curve(bound, networks, log_lengthscale, values["noise_sd"], learned)


class NutsModel(WhitenedModel):
    """A comparison model that ``baselines.stan`` can fit."""

    _most_rows: ClassVar[int]
    _tuning: ClassVar[dict[str, Any]]  # for CmdStan's sampler

    def fit(
        self,
        x: Source,
        y: Source,
        *,
        data: Source = None,
        chains: int = 4,
        cores: int | None = None,
        draws: int = 1000,
        warmup: int = 500,
        seed: int | None = None,
        progress: bool = True,
        missing: str = "raise",
    ) -> Fit:
        """Sample the posterior by Stan's NUTS. Warns with `ConvergenceWarning` if the chains have not converged.

        Parameters
        ----------
        x, y, data, chains, cores, seed, progress, missing
            As for `PoRBNet.fit`.
        draws, warmup : int
            For each chain.
        """
        for name, count in {"chains": chains, "draws": draws, "cores": 1 if cores is None else cores}.items():
            check_count(name, count)
        check_count("warmup", warmup, least=0)
        check_flag("progress", progress)
        seed, design = resolve_seed(seed), self.read(x, y, data, Reading(missing))
        check_rows(self, design, self._most_rows)
        bound, rng = self.bind(design), np.random.default_rng(seed)
        hyperparameters, size, rows = self.hyperparameters(bound), self._n_coordinates(bound), sorted_rows(bound)
        stan_data = hyperparameters.stan_data([*hyperparameters]) | {"N": len(rows[0]), "y": rows[1]}
        stan_data |= self._stan_data(bound, rows[0])
        program, started = whole_program(PROGRAM), time.perf_counter()  # compiling is no part of a fit's time

        starts = [
            {"free": hyperparameters.unconstrain(hyperparameters.quantiles(levels)), "whitened": self._start(size, rng)}
            for levels in rng.uniform(0.1, 0.6, (chains, len(hyperparameters)))
        ]
        options: dict[str, Any] = {"warmup": warmup, "draws": draws, "cores": cores}
        columns = program.nuts(
            stan_data, starts, seed=int(rng.integers(2**31)), show_progress=progress, **options, **self._tuning
        )
        free, whitened = (
            np.reshape([columns[f"{name}[{i + 1}]"] for i in range(count)], (count, chains * draws)).T
            for name, count in (("free", len(hyperparameters.learned)), ("whitened", size))
        )
        medians = hyperparameters.medians()
        each_draw = [hyperparameters.constrain(each, medians) for each in free]
        values = {name: np.array([each[name] for each in each_draw]) for name in hyperparameters}
        bound, found = self._complete(bound, values, whitened, rows, rng)
        found = replace(found, statistics=nuts_statistics(columns))

        again = options | {"chains": chains, "seed": seed, "progress": False}
        run = Run(self, again, "nuts", Kind.CHAINS, seed, chains, time.perf_counter() - started, {"sweeps": draws})
        run = replace(run, versions={**run.versions, "CmdStan": find_toolchain().version_text})
        return warned(Fit(Posterior(bound, found, run)))

    @abstractmethod
    def _stan_data(self, bound: BoundModel, x: np.ndarray) -> dict[str, object]:
        """The part of Stan's data that differs between the models."""

    def _start(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(size)
