"""The draws of a fitted model, with the scores and the verdict that follow from them."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from porbnet_stan.binding.confounding import confounding_notes
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.errors import about
from porbnet_stan.records import Record
from porbnet_stan.results.arviz_adapter import leave_one_out
from porbnet_stan.results.diagnosis import Diagnosis, diagnose, divergence_notes
from porbnet_stan.results.effects import Effect, explain, weigh_terms
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.misfits.finding import Review
from porbnet_stan.results.over_groups import integrate_effects
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.storage.netcdf import Contents
from porbnet_stan.terms.base import AdditiveTerm
from porbnet_stan.terms.formula_smooth import FormulaSmooth

GRID_POINTS = 21  # at which f and the local parameters are watched
# Group effects are integrated out of a predictive density that rests on less than this share of the draws.
_LEAST_EFFECTIVE = 0.05
_MOST_ROWS, _MOST_DRAWS = 5000, 100  # at which a modelled sd is compared with its floor


class Posterior(Ensemble):
    """An ensemble that was fitted to its rows. Subclasses add what only their method of fitting knows."""

    kind: ClassVar[str] = "draws"  # the name by which a file knows the class
    complete = True  # False if the run was interrupted, or ran out of time
    interrupted = False  # whether Ctrl-C has just stopped it, and so should stop any batch of fits too

    def __init__(self, bound: BoundModel, draws: Draws, run: Run) -> None:
        super().__init__(bound, draws, run.chains, fitted=True)
        self.run, self.y = run, bound.design.response

    @property
    def unfinished(self) -> str:
        """What to say of the fit if it is not `complete`."""
        return "The run was interrupted or ran out of time, so the fit is incomplete. pn.extend(fit) finishes it."

    @property
    def n_rows(self) -> int:
        return len(self.y.values)

    def scalars(self) -> dict[str, np.ndarray]:
        """What was learned, each with the shape (draws,). Those named ``name[label]`` form one variable for ArviZ."""
        of_family = self.bound.family.report(self.draws.family)
        rows = _scalars(self, of_family)
        for each in self.parameters.values():
            rows |= each.labelled(_scalars(each, {}))
        return rows

    @cached_property
    def effects(self) -> dict[str | None, dict[str, Effect]]:
        """What the draws say of each term of f, under None, and of each parameter's formula."""
        return {each.parameter: weigh_terms(each) for each in self.predictors}

    @cached_property
    def explained(self) -> np.ndarray:
        """Draws of the share of y's variance that the model explains."""
        return explain(self)

    def statistics(self) -> dict[str, np.ndarray]:
        """The sampler's record of each draw. For Markov chains it has "diverging" and "total_log_likelihood"."""
        return {**self.draws.statistics, "total_log_likelihood": self._total_log_likelihood}

    @cached_property
    def grid(self) -> np.ndarray:
        """Where curves are watched: at even steps along one input, or with several or a warp, at rows all along it."""
        x = self.design.inputs.values
        if x.ndim == 1 and not self.bound.mean.warp_of(0):
            return np.linspace(x.min(), x.max(), GRID_POINTS)
        rows = np.unique(x, axis=0)
        return rows[np.linspace(0, len(rows) - 1, min(GRID_POINTS, len(rows))).astype(int)]

    def on_grid(self) -> dict[str, np.ndarray]:
        """The curves that were learned, each with the shape (draws, grid points)."""
        points = self.design.at_inputs(self.grid)
        local = {each.name: each.at(points.x) for each in self.local_parameters() if each.watched}
        return {"f": self.f(points), **local}

    def log_density(self, points: Points, y: np.ndarray) -> np.ndarray:
        """The log of each y's density, averaged over the draws."""
        with np.errstate(under="ignore"):
            return np.concatenate([self._log_density(points[rows], y[rows]) for rows in self.chunks(len(points))])

    def log_likelihood(self, rows: slice | np.ndarray) -> np.ndarray:
        """The log likelihood of some training rows, with the shape (draws, rows)."""
        return self._scores(self.design.rows[rows], self.y.values[rows])

    def leave_one_out(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """PSIS-LOO's log density and Pareto k, for the numbered training rows or for all."""
        rows = np.arange(self.n_rows) if rows is None else rows
        efficiency = 1.0
        if self.run.kind is Kind.CHAINS:
            ess = self.verdict.table.filter(regex=r"^f\[", axis=0)["ess_bulk"].mean()
            efficiency = np.nan_to_num(ess / self.n_draws, nan=1)
        chunks = (self.by_chain(self.log_likelihood(rows[some])) for some in self.chunks(len(rows)))
        densities, shapes = map(np.concatenate, zip(*(leave_one_out(each, efficiency) for each in chunks), strict=True))
        return densities, shapes

    @cached_property
    def approximation_k(self) -> float:
        """The Pareto k of p/q, for draws from an approximation q."""
        return np.nan

    @cached_property
    def verdict(self) -> Diagnosis:
        """The diagnosis of the draws that there are, whether or not the run has ended."""
        return self._judge()

    def diagnose(self) -> Diagnosis:
        """The verdict, which an interrupted run never passes, with the misfits."""
        verdict, (misfits, notes) = self.verdict, self.review
        problems = verdict.problems if self.complete else (self.unfinished, *verdict.problems)
        return replace(verdict, problems=problems, notes=verdict.notes + notes, misfits=tuple(m.text for m in misfits))

    @property
    def review(self) -> Review:
        """What the model does not describe. Only one that offers a choice of families is checked for that."""
        return Review()

    @property
    def reviewed(self) -> bool:
        """Whether the `review` is at hand, so that asking for it costs no time."""
        return True

    def contents(self) -> Contents:
        """What a file holds of the fit."""
        return Contents(record_fit(self.bound, self.draws, self.run, {"kind": self.kind, **self._result()}), None)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        bound, draws, run = read_fit(contents.fit)
        assert draws is not None
        return cls(bound, draws, run)

    def _log_density(self, points: Points, y: np.ndarray) -> np.ndarray:
        scores = self._scores(points, y)
        sums = logsumexp(scores, axis=0)
        few = np.flatnonzero(2 * sums < logsumexp(2 * scores, axis=0) + np.log(_LEAST_EFFECTIVE * self.n_draws))
        if len(few) and (noise := integrate_effects(self, points[few])):
            sums[few] = logsumexp(self.family.log_likelihood(noise, y[few], points[few].known), axis=0)
        return sums - np.log(self.n_draws)

    def _scores(self, points: Points, y: np.ndarray) -> np.ndarray:
        return self.family.log_likelihood(self.observation(points), y, points.known)

    def _result(self) -> Record:
        """What a file must hold beyond the model, the draws and the run."""
        return {}

    def _notes(self) -> list[str]:
        diverging = self.draws.statistics.get("diverging", np.zeros(1))  # without a smooth there is no NUTS
        notes = divergence_notes(diverging, max(len(self.counts()), 1))
        for own in self.predictors:
            notes += [
                about(own.subject, n) for term, draws in own.drawn(FormulaSmooth) for n in term.notes(draws, self.x)
            ]
        notes += self.bound.family.notes(self.draws.family, self.chains, self.design.known)
        if "sd" in self.bound.parameters:
            rows = self.design.rows[:: -(-self.n_rows // _MOST_ROWS)]
            notes += self.bound.family.floor_notes(self.thinned(_MOST_DRAWS).noise_sd(rows.x), rows.known)
        return notes + confounding_notes(self.bound)

    def _judge(self) -> Diagnosis:
        return diagnose(self.watched, self.run.details["sweeps"], self._notes())

    @cached_property
    def watched(self) -> dict[str, np.ndarray]:
        """The quantities by which the chains are judged, each with the shape (chain, draw)."""
        watched = self.scalars() | {"log likelihood": self.statistics()["total_log_likelihood"]}
        places = [self.design.convention.describe(self.design, point) for point in self.grid]
        for name, values in self.on_grid().items():
            # The position in the grid keeps the names apart when x has a large offset.
            watched |= {f"{name}[{i}] at {place}": values[:, i] for i, place in enumerate(places)}
        for _, own in self._of_smooths:
            watched |= own
        return {name: self.by_chain(values) for name, values in watched.items()}

    def watched_of_smooths(self) -> list[dict[str, np.ndarray]]:
        """Each smooth's own among the quantities that are `watched`. Those of f come first."""
        return [{name: self.watched[name] for name in (*scalars, *curves)} for scalars, curves in self._of_smooths]

    @cached_property
    def _of_smooths(self) -> list[tuple[Arrays, Arrays]]:
        """Each smooth's counts and hyperparameters, and its watched values."""
        return [
            (own.labelled({**term.counts(draws), **term.reported(draws)}), own.labelled(term.watched(draws, self.x)))
            for own in self.predictors
            for term, draws in own.drawn(FormulaSmooth)
        ]

    @cached_property
    def _total_log_likelihood(self) -> np.ndarray:
        return np.sum([self.log_likelihood(rows).sum(axis=1) for rows in self.chunks(self.n_rows)], axis=0)


def _scalars(predictor: Ensemble, of_family: Arrays) -> dict[str, np.ndarray]:
    """One predictor's rows of a summary, with the family's among them."""
    parts = [smooth.counts(draws) for smooth, draws in predictor.drawn(FormulaSmooth)]
    parts.append({name: values for name, values in of_family.items() if name == "noise_sd"})
    parts += [*(term.reported(draws) for term, draws in predictor.drawn(AdditiveTerm)), of_family]
    parts += [term.scalars(draws, predictor.x) for term, draws in predictor.terms]
    rows = {name: values for part in parts for name, values in part.items()}
    if predictor.moves.added:
        rows["bias"] = rows["bias"] + predictor.moves.bias * predictor.bound.y_scaling.unit
    return rows


def record_fit(bound: BoundModel, draws: Draws | None, run: Run, result: Record) -> Record:
    """The record of a fit, or of a run that has no draws yet."""
    return {**bound.record(), "draws": draws.record() if draws else None, "run": run.record(bound), "result": result}


def read_fit(record: Record) -> tuple[BoundModel, Draws | None, Run]:
    draws = record["draws"] and Draws.from_record(record["draws"])
    return BoundModel.from_record(record), draws, Run.from_record(record["run"])
