"""A fitted network with a fixed number of units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.approximate.estimate import Estimate
from porbnet_stan.approximate.expectations import function_moments
from porbnet_stan.approximate.frame import Frame
from porbnet_stan.approximate.problem import RBFProblem, evaluate, mean_of
from porbnet_stan.design import Design, Points
from porbnet_stan.networks import Networks
from porbnet_stan.priors import Gamma
from porbnet_stan.results.arviz_adapter import pareto_k
from porbnet_stan.results.diagnosis import HIGH_PARETO_K, Diagnosis
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.quantity import F, Quantity
from porbnet_stan.results.run import Kind, Refitting, Run

_MISMATCH = 1.5  # between the residuals' size and the noise sd that Laplace's method assumes


class FixedRBFFit(Fit):
    """The result of `FixedRBFNet.fit` or `RidgeRBFNet.fit`.

    For the variational and Laplace methods, the mean and sd of `predict` are exact under the approximation.
    The intervals come from its draws.
    """

    def __init__(
        self,
        model: Any,
        design: Design,
        frame: Frame,
        problem: RBFProblem,
        estimate: Estimate,
        run: Run,
        ranking: Sequence[tuple[int, float, float]] = (),
    ) -> None:
        super().__init__(model, design, run.chains, len(estimate.offsets))
        self._frame = frame
        self._problem = problem
        self._estimate = estimate
        self._run = run
        self._ranking = ranking
        self._x_scaling, self._y_scaling = frame.x_scaling, frame.y_scaling
        self._centers, self._weights = problem.split(estimate.offsets)

    @property
    def evidence_bound(self) -> float:
        """A lower bound on log p(y), given the lengthscales, with densities per unit of y. Variational fits only."""
        self._require("variational", "evidence_bound")
        assert self._estimate.approximation is not None
        return self._estimate.approximation.bounds[-1] - len(self._y.values) * np.log(self._frame.y_scaling.unit)

    @property
    def ranking(self) -> pd.DataFrame:
        """Each ``n_units`` that was tried, the best first, by ``evidence_bound``. Variational fits only.

        The bound covers one labelling of the units. ``log_relabellings`` is the most that the others could add:
        log K! if all units have the same width and prior, and zero if no two do. It is left out of the ranking,
        since the sum is a bound only when the relabelled Gaussians do not overlap.
        """
        self._require("variational", "ranking")
        table = pd.DataFrame(self._ranking, columns=["n_units", "evidence_bound", "log_relabellings"])
        return table.set_index("n_units")

    @property
    def plug_in(self) -> "FixedRBFFit":
        """The network at the mode, with no averaging (the paper's figure 2c). Laplace fits only."""
        self._require("laplace", "plug_in")
        q = self._estimate.approximation
        assert q is not None
        estimate = Estimate.at_point(q.mean, mean_of(q.alpha), mean_of(q.beta))
        run = replace(self._run, method="plug-in", kind=Kind.POINT)
        return FixedRBFFit(self.model, self._design, self._frame, self._problem, estimate, run)

    def _require(self, method: str, name: str) -> None:
        if self._run.method != method:
            raise AttributeError(f'Only a fit with method="{method}" has {name}; this one is {self._run.method}.')

    def _parts(self) -> dict[str, Any]:
        names = ("model", "design", "frame", "problem", "estimate", "run", "ranking")
        return {name: getattr(self, f"_{name}") for name in names}

    def _refitting(self) -> Refitting:
        return super()._refitting()._replace(plug_in=self._run.method == "plug-in")

    @cached_property
    def _networks(self) -> Networks:
        count, units, inputs = self._centers.shape
        scales = np.tile(np.sqrt(2 * self._problem.rates), (count, 1))
        centers = np.ascontiguousarray(self._centers.reshape(-1, inputs))
        return Networks(np.full(count, units), centers, scales, self._weights.flatten(), np.zeros(count))

    def _function(self, x: np.ndarray) -> np.ndarray:
        """With no unit cut off, since a ridge fit's weights can be huge and cancel."""
        f = evaluate(self._frame.inputs(x), self._centers, self._weights, self._problem.rates)
        return self._frame.y_scaling.to_user(f)

    def _noise_sd(self, x: np.ndarray) -> np.ndarray:
        return self._frame.y_scaling.unit / np.sqrt(self._estimate.beta[:, None])

    def _predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        table = super()._predict(points, level, kind, quantity)
        if (q := self._estimate.approximation) is None or quantity.derivative:
            return table
        problem, scaling = self._problem, self._frame.y_scaling
        whole = problem.whole(q.mean), problem.whole_covariance(q.covariance)
        mean, variance = function_moments(self._frame.inputs(points.x), *whole, problem.rates)
        if kind == "observation":
            variance += q.beta.rate / (q.beta.shape - 1) if isinstance(q.beta, Gamma) else 1 / q.beta
        return table.assign(mean=scaling.to_user(mean), sd=scaling.unit * np.sqrt(variance))

    def _scalars(self) -> dict[str, np.ndarray]:
        scalars = {"noise_sd": self._noise_sd(self._grid)[:, 0], "parameter_precision": self._estimate.alpha}
        if self._run.kind is not Kind.CHAINS:
            return scalars
        # Chains are diagnosed on what should move.
        precisions = self._problem.beta, self._problem.alpha
        return {name: v for (name, v), p in zip(scalars.items(), precisions, strict=True) if isinstance(p, Gamma)}

    def _units(self) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        return {
            "centers": (("unit", "input"), self._frame.x_scaling.to_user(self._centers)),
            "weights": (("unit",), self._frame.y_scaling.unit * self._weights),
        }

    def _statistics(self) -> dict[str, np.ndarray]:
        return self._estimate.statistics | {"total_log_likelihood": self._total_log_likelihood}

    @cached_property
    def _approximation_k(self) -> float:
        return np.nan if self._estimate.log_ratios is None else pareto_k(self._estimate.log_ratios)

    def _judge(self) -> Diagnosis:
        if self._run.kind is Kind.CHAINS:
            return super()._judge()
        notes = []
        if self._approximation_k > HIGH_PARETO_K:
            notes.append(
                f"The Pareto k of p/q is {self._approximation_k:.2f}, so the approximation is far from the posterior "
                'of the parameters. It may still predict well: compare it with method="nuts".'
            )
        if (q := self._estimate.approximation) and self._run.method == "laplace":
            ratio = np.sqrt(mean_of(q.beta) * self._problem.squared_error(q.mean[None])[0] / len(self._y.values))
            if ratio > _MISMATCH:
                notes.append(
                    f"The residuals are {ratio:.1f} times the noise sd that this method assumes, which is set by the "
                    'mean of noise_precision. Lower that mean, or use method="variational", which learns the noise.'
                )
        problems = (self._estimate.problem,) if self._estimate.problem else ()
        return Diagnosis(pd.DataFrame(), problems, tuple(notes))
