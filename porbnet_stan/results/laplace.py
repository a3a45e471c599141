"""Laplace's approximation to the posterior of a model with Poisson centers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.records import Record
from porbnet_stan.results.checked import CheckedPosterior
from porbnet_stan.results.diagnosis import Diagnosis
from porbnet_stan.results.posterior import read_fit
from porbnet_stan.results.run import Run
from porbnet_stan.storage.netcdf import Contents


@dataclass(frozen=True)
class Outcome:
    """How the search for the mode went."""

    problems: tuple[str, ...]  # why it has not converged
    notes: tuple[str, ...]  # where the approximation is likely to be poor
    complete: bool
    chain_options: Mapping[str, object] = field(default_factory=dict)  # of the chains that it stands in for, if any


class LaplacePosterior(CheckedPosterior):
    """Independent draws, with the optimiser's verdict in place of the chains'."""

    kind = "laplace"

    def __init__(self, bound: BoundModel, draws: Draws, run: Run, outcome: Outcome) -> None:
        super().__init__(bound, draws, run)
        self._outcome, self.complete, self.chain_options = outcome, outcome.complete, outcome.chain_options

    @property
    def unfinished(self) -> str:
        if self.chain_options:
            return (
                "The run was interrupted or ran out of time before the chains had any draws, so this is the Laplace "
                "approximation in their place. pn.extend(fit) runs the chains."
            )
        return "The Laplace approximation was interrupted or ran out of time. Fit it again, with more max_seconds=."

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        (bound, draws, run), result = read_fit(contents.fit), contents.fit["result"]
        assert draws is not None
        outcome = Outcome(
            tuple(result["problems"]), tuple(result["notes"]), result["complete"], result["chain_options"]
        )
        posterior = cls(bound, draws, run, outcome)
        posterior.restore_review(result)
        return posterior

    def _result(self) -> Record:
        return {
            "problems": list(self._outcome.problems),
            "notes": list(self._outcome.notes),
            "complete": self.complete,
            "chain_options": dict(self.chain_options),
            "review": self.review.record(),
        }

    def _judge(self) -> Diagnosis:
        return Diagnosis(pd.DataFrame(), self._outcome.problems, (*self._outcome.notes, *self._notes()))
