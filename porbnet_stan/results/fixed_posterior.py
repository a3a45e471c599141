"""The posterior of a network with a fixed number of units, or an approximation to it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from porbnet_stan.approximate.estimate import Estimate
from porbnet_stan.approximate.expectations import function_moments
from porbnet_stan.approximate.gaussian import Approximation
from porbnet_stan.approximate.problem import RBFProblem, mean_of
from porbnet_stan.approximate.term import FixedUnits
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Points
from porbnet_stan.priors import Gamma
from porbnet_stan.records import Record
from porbnet_stan.results.arviz_adapter import pareto_k
from porbnet_stan.results.diagnosis import HIGH_PARETO_K, Diagnosis
from porbnet_stan.results.posterior import Posterior, read_fit
from porbnet_stan.results.quantity import F, Quantity
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.storage.netcdf import Contents

_MISMATCH = 1.5  # between the residuals' size and the noise sd that Laplace's method assumes


class Candidate(NamedTuple):
    """One of the numbers of units that a variational fit tried."""

    n_units: int
    evidence_bound: float
    log_relabellings: float


class FixedPosterior(Posterior):
    """Draws of one `FixedUnits` term, with whatever else their method knows."""

    kind = "fixed"
    approximation: Approximation | None = None
    log_ratios: np.ndarray | None = None  # log p − log q, for draws from an approximation q
    complaint: str | None = None  # why the fit should not be trusted
    ranking: Sequence[Candidate] = ()

    @classmethod
    def of(cls, bound: BoundModel, problem: RBFProblem, estimate: Estimate, run: Run) -> Self:
        """The posterior of a model that has no term yet, given its problem and a method's draws."""
        term = FixedUnits.of(problem, bound.x_scaling, bound.y_scaling.unit)
        centers, weights = problem.split(estimate.offsets)
        units = {"centers": centers, "weights": weights, "parameter_precision": estimate.alpha}
        draws = Draws(len(weights), (units,), {"noise_sd": 1 / np.sqrt(estimate.beta)}, estimate.statistics)
        posterior = cls(bound.with_term(term), draws, run)
        posterior.approximation, posterior.log_ratios = estimate.approximation, estimate.log_ratios
        posterior.complaint = estimate.complaint
        return posterior

    @cached_property
    def problem(self) -> RBFProblem:
        ((term, _),) = self.drawn(FixedUnits)
        return term.problem(*self.bound.scaled_rows())

    @property
    def evidence_bound(self) -> float:
        """The variational bound on log p(y), with densities per unit of the user's y."""
        assert self.approximation is not None
        return self.approximation.bounds[-1] - self.n_rows * np.log(self.bound.y_scaling.unit)

    def plug_in(self) -> Self:
        """The one network at the mean of the approximation."""
        q = self.approximation
        assert q is not None
        estimate = Estimate.at_point(q.mean, mean_of(q.alpha), mean_of(q.beta))
        return self.of(self.bound, self.problem, estimate, replace(self.run, method="plug-in", kind=Kind.POINT))

    def predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        """Under a Gaussian approximation, the mean and sd come from their closed forms."""
        table = super().predict(points, level, kind, quantity)
        if (q := self.approximation) is None or quantity.derivative:
            return table
        problem, scaling = self.problem, self.bound.y_scaling
        whole = problem.whole(q.mean), problem.whole_covariance(q.covariance)
        mean, variance = function_moments(self.bound.x_scaling.points(points.x), *whole, problem.rates)
        if kind == "observation":
            variance += q.beta.rate / (q.beta.shape - 1) if isinstance(q.beta, Gamma) else 1 / q.beta
        return table.assign(mean=scaling.to_user(mean), sd=scaling.unit * np.sqrt(variance))

    def scalars(self) -> dict[str, np.ndarray]:
        alpha = self.draws.terms[0]["parameter_precision"]
        scalars = {"noise_sd": self.noise_sd(self.grid)[:, 0], "parameter_precision": alpha}
        if self.run.kind is not Kind.CHAINS:
            return scalars
        # Chains are diagnosed only on what should move.
        precisions = self.problem.beta, self.problem.alpha
        return {name: v for (name, v), p in zip(scalars.items(), precisions, strict=True) if isinstance(p, Gamma)}

    @cached_property
    def approximation_k(self) -> float:
        return np.nan if self.log_ratios is None else pareto_k(self.log_ratios)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        (bound, draws, run), result = read_fit(contents.fit), contents.fit["result"]
        assert draws is not None
        posterior = cls(bound, draws, run)
        posterior.approximation = result["approximation"] and Approximation.from_record(result["approximation"])
        posterior.log_ratios, posterior.complaint = result["log_ratios"], result["complaint"]
        posterior.ranking = [Candidate(*each) for each in result["ranking"]]
        return posterior

    def _result(self) -> Record:
        return {
            "approximation": self.approximation and self.approximation.record(),
            "log_ratios": self.log_ratios,
            "complaint": self.complaint,
            "ranking": [list(each) for each in self.ranking],
        }

    def _judge(self) -> Diagnosis:
        if self.run.kind is Kind.CHAINS:
            return super()._judge()
        notes = []
        if self.approximation_k > HIGH_PARETO_K:
            notes.append(
                f"The Pareto k of p/q is {self.approximation_k:.2f}, so the approximation is far from the posterior "
                'of the parameters. It may still predict well: compare it with method="nuts".'
            )
        if (q := self.approximation) and self.run.method == "laplace":
            ratio = np.sqrt(mean_of(q.beta) * self.problem.squared_error(q.mean[None])[0] / self.n_rows)
            if ratio > _MISMATCH:
                notes.append(
                    f"The residuals are {ratio:.1f} times the noise sd that this method assumes, which is set by the "
                    'mean of noise_precision. Lower that mean, or use method="variational", which learns the noise.'
                )
        return Diagnosis(pd.DataFrame(), (self.complaint,) if self.complaint else (), tuple(notes))
