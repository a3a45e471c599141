"""The posterior of a model with Poisson centers, whose chains can go on from where they stopped."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.unused import Unused
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.misfits import review
from porbnet_stan.results.misfits.finding import Misfit, Review
from porbnet_stan.results.posterior import Posterior, read_fit, record_fit
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.state_record import read_state, record_state
from porbnet_stan.storage.netcdf import Contents


class ChainPosterior(Posterior):
    """Draws with the state of the run that made them. That is None if a later release's sampler wrote the file."""

    kind = "chains"

    def __init__(self, bound: BoundModel, draws: Draws, run: Run, state: RunState | None, complete: bool) -> None:
        if state is not None:
            sweeps = {"warmup": state.dropped, "sweeps": min(state.length, *state.done)}
            run = replace(run, details={**run.details, **sweeps})
        super().__init__(bound, draws, run)
        self.state, self.complete = state, complete
        self._review: Review | None = None
        self._unused: Unused | None = None
        self._inherited: tuple[Misfit, ...] = ()

    @classmethod
    def of(cls, bound: BoundModel, run: Run, state: RunState) -> Self:
        """The posterior of a run's draws so far."""
        return cls(bound, state.collect(), run, state, state.finished)

    def statistics(self) -> dict[str, np.ndarray]:
        # The sampler's densities are per unit of the scaled y.
        jacobian = self.family._log_jacobian(self.y.values, self.design.known, self.bound.y_scaling.unit)
        total = self.draws.statistics["total_log_likelihood"] + jacobian
        return {**self.draws.statistics, "total_log_likelihood": total}

    def contents(self) -> Contents:
        contents = chain_contents(self.bound, self.draws, self.run, self.state, self.complete)
        contents.fit["result"]["review"] = self.review.record()
        return contents

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        bound, draws, run, state = read_chains(contents)
        assert draws is not None
        posterior = cls(bound, draws, run, state, contents.fit["result"]["complete"])
        if "review" in contents.fit["result"]:
            posterior._review = Review.from_record(contents.fit["result"]["review"])
        return posterior

    @property
    def review(self) -> Review:
        """The misfits, which are sought at first use. Checks that are interrupted leave nothing, and run again."""
        if self._review is None:
            checked = hasattr(self.bound.model, "family")
            self._review = review(self, self._unused, self._inherited) if checked else Review()
            self._unused = None
        return self._review

    @property
    def reviewed(self) -> bool:
        return self._review is not None

    def check_against(self, unused: Unused | None) -> None:
        """Let the checks read the table's other columns as they are now. They are kept only until the checks end."""
        self._unused = unused and replace(unused, table=copy.copy(unused.table))

    def inherit_checks(self, shorter: "ChainPosterior") -> None:
        """Take over the unused columns of a shorter run of the same chains, or else what it found in them."""
        found = shorter.review.misfits if shorter.reviewed else shorter._inherited
        self._unused, self._inherited = shorter._unused, tuple(each for each in found if each.of_unused)

    def __getstate__(self) -> dict[str, object]:
        if self._unused:  # a pickle must not carry columns that the model does not use
            _ = self.review
        return self.__dict__


class PoRBNetFit(Fit):
    """Posterior draws of a PoRB-Net, an additive model or a B-RBFN."""

    _ensemble: ChainPosterior


def chain_contents(
    bound: BoundModel, draws: Draws | None, run: Run, state: RunState | None, complete: bool
) -> Contents:
    """What a file holds of a run, which need not have any draws yet."""
    fit = record_fit(bound, draws, run, {"kind": ChainPosterior.kind, "complete": complete})
    return Contents(fit, record_state(state, run.options["sampler"]) if state else None)


def read_chains(contents: Contents) -> tuple[BoundModel, Draws | None, Run, RunState | None]:
    bound, draws, run = read_fit(contents.fit)
    state = read_state(contents.sampler, draws, contents.fit["result"]["complete"]) if contents.sampler else None
    return bound, draws, run, state
