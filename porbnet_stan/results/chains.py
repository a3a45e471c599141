"""The posterior of a model with Poisson centers, whose chains can go on from where they stopped."""

from dataclasses import replace
from typing import Self

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.results.checked import CheckedPosterior
from porbnet_stan.results.posterior import read_fit, record_fit
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.state_record import read_state, record_state
from porbnet_stan.storage.netcdf import Contents


class ChainPosterior(CheckedPosterior):
    """Draws with the state of the run that made them. That is None if a later release's sampler wrote the file."""

    kind = "chains"

    def __init__(self, bound: BoundModel, draws: Draws, run: Run, state: RunState | None, complete: bool) -> None:
        if state is not None:
            sweeps = {"warmup": state.dropped, "sweeps": min(state.length, *state.done)}
            run = replace(run, details={**run.details, **sweeps})
        super().__init__(bound, draws, run)
        self.state, self.complete = state, complete

    @classmethod
    def of(cls, bound: BoundModel, run: Run, state: RunState) -> Self:
        """The posterior of a run's draws so far."""
        return cls(bound, state.collect(), run, state, state.finished)

    def statistics(self) -> dict[str, np.ndarray]:
        # The sampler's densities are per unit of the scaled y.
        jacobian = self.family.log_jacobian(self.y.values, self.design.known, self.bound.y_scaling.unit)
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
        posterior.restore_review(contents.fit["result"])
        return posterior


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
