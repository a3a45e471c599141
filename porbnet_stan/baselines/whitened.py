"""Comparison models whose parameters, but for the weights, are a few scales and standard normal coordinates."""

import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from porbnet_stan.baselines.base import Baseline, check_rows
from porbnet_stan.baselines.prepared import Prepared
from porbnet_stan.baselines.results import BaselineDraws, BaselineFit, BaselinePrior
from porbnet_stan.design import Design
from porbnet_stan.networks import Networks
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.scales import NOISE_SD, Scales
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.programs import nuts_statistics, whole_program
from porbnet_stan.stan.toolchain import find_toolchain
from porbnet_stan.threads import single_thread
from porbnet_stan.validation import check_count, check_flag, resolve_seed

PROGRAM = SOURCES / "baselines.stan"
HEIGHT, LENGTH, GP_SD = 1, 2, 3  # places among the scales, after the noise sd
Rows = tuple[np.ndarray, np.ndarray]  # scaled x and y


class WhitenedModel(Baseline):
    @abstractmethod
    def _n_coordinates(self, prepared: Prepared) -> int: ...

    @abstractmethod
    def _functions(
        self, prepared: Prepared, scales: np.ndarray, whitened: np.ndarray, rows: Rows, rng: np.random.Generator
    ) -> tuple[Networks, Networks | None]:
        """For each draw of the parameters, a draw of f given the rows; and the log lengthscale, if there is one."""

    def _scales(self, prepared: Prepared) -> Scales:
        height, length = (
            prepared.scale(self._height, prepared.y_scaling.unit),
            prepared.scale(self._length, prepared.x_unit),
        )
        return Scales((prepared.noise(), height, length))

    def _simulate(self, design: Design, draws: int, rng: np.random.Generator) -> BaselinePrior:
        prepared = self._prepare(design)
        scales = self._scales(prepared)
        values = scales.quantiles(rng.random((draws, len(scales.members))))
        whitened = rng.standard_normal((draws, self._n_coordinates(prepared)))
        return BaselinePrior(prepared, self._complete(prepared, values, whitened, (np.empty(0), np.empty(0)), rng))

    def _complete(
        self, prepared: Prepared, values: np.ndarray, whitened: np.ndarray, rows: Rows, rng: np.random.Generator
    ) -> BaselineDraws:
        scales = self._scales(prepared)
        with single_thread():
            networks, log_lengthscale = self._functions(prepared, values, whitened, rows, rng)
        learned = {str(scales[i].name): values[:, i] * scales[i].unit for i in scales.learned}
        return BaselineDraws(networks, values[:, NOISE_SD] * prepared.y_scaling.unit, learned, log_lengthscale)


class NutsModel(WhitenedModel):
    """One that ``baselines.stan`` can fit."""

    _most_rows: ClassVar[int]
    _tuning: ClassVar[dict[str, Any]]  # for CmdStan's sampler

    def fit(
        self,
        x: Any,
        y: Any,
        *,
        data: Any = None,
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
        seed, design = resolve_seed(seed), self._read(x, y, data, missing)
        check_rows(self, design, self._most_rows)
        prepared, rng = self._prepare(design), np.random.default_rng(seed)
        scales, size, rows = self._scales(prepared), self._n_coordinates(prepared), prepared.rows()
        stan_data = scales.stan_data() | {"N": len(rows[0]), "y": rows[1]} | self._stan_data(prepared, rows[0])
        program, started = whole_program(PROGRAM), time.perf_counter()  # compiling is no part of a fit's time

        starts = [
            {"free": scales.unconstrain(scales.quantiles(levels)), "whitened": self._start(size, rng)}
            for levels in rng.uniform(0.1, 0.6, (chains, len(scales.members)))
        ]
        options: dict[str, Any] = {"warmup": warmup, "draws": draws, "cores": cores}
        columns = program.nuts(
            stan_data, starts, seed=int(rng.integers(2**31)), show_progress=progress, **options, **self._tuning
        )
        free, whitened = (
            np.reshape([columns[f"{name}[{i + 1}]"] for i in range(count)], (count, chains * draws)).T
            for name, count in (("free", len(scales.learned)), ("whitened", size))
        )
        medians = scales.medians()
        values = np.array([scales.constrain(each, medians) for each in free])
        found = replace(self._complete(prepared, values, whitened, rows, rng), statistics=nuts_statistics(columns))

        again = options | {"chains": chains, "seed": seed, "progress": False}
        run = Run(self, again, "nuts", Kind.CHAINS, seed, chains, time.perf_counter() - started, {"sweeps": draws})
        run = replace(run, versions={**run.versions, "CmdStan": find_toolchain().version_text})
        return BaselineFit(prepared, found, run)._warn_unless_converged()

    @abstractmethod
    def _stan_data(self, prepared: Prepared, x: np.ndarray) -> dict[str, Any]:
        """The part that differs between the models."""

    def _start(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(size)
