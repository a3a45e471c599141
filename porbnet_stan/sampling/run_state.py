"""How far a run has come. With the sampler, this is all that its future depends on."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.sampling.chain import Chain, SamplingStage, Stage, WarmUpStage
from porbnet_stan.sampling.sampler import Tuning


@dataclass(eq=False)
class RunState:
    """The chains of a run, and their progress through its stages.

    Each stage of warm-up starts from sweep zero. Sampling is one stage, which later rounds make longer.
    """

    chains: list[Chain]
    tuning: Tuning
    warmup: list[int]  # the lengths of the warm-up stages that have not ended
    dropped: int  # sweeps of each chain before those that are kept
    length: int  # sweeps in the sampling stage
    automatic: bool  # whether the sampling stage grows until the chains converge
    may_restart: bool  # whether a first round that fails badly would be dropped
    limit: int | None = None  # the most sweeps that an automatic stage may grow to
    thin: int = 1
    finished: bool = False
    done: list[int] = field(default_factory=list)  # each chain's sweeps in the present stage
    outputs: list[list[Any]] = field(default_factory=list)  # what each chain has returned in the present stage

    @property
    def stage(self) -> Stage:
        if self.warmup:
            return WarmUpStage(self.tuning, self.warmup[0])
        return SamplingStage(self.tuning, self.length, self.thin)

    @property
    def stored(self) -> int:
        """The number of draws that every chain has. After an interruption, those ahead keep the rest for later."""
        if self.warmup:
            return 0
        return min(math.ceil(self.length / self.thin), *(sum(map(len, parts)) for parts in self.outputs))

    def begin_stage(self) -> None:
        self.done, self.outputs = [0] * len(self.chains), [[] for _ in self.chains]

    def compact(self) -> None:
        """Join each chain's outputs into one."""
        self.outputs = [[self.stage.join(parts)] if len(parts) > 1 else parts for parts in self.outputs]

    def collect(self) -> Draws:
        """The stored draws, chain after chain. The outputs become views of them, so that memory holds them once."""
        self.compact()
        count = self.stored
        draws = Draws.join([parts[0].between(0, count) for parts in self.outputs])
        self.outputs = [
            [draws.between(number * count, (number + 1) * count)] if len(parts[0]) == count else parts
            for number, parts in enumerate(self.outputs)
        ]
        return draws

    def halve(self) -> None:
        """Drop every second draw, counting back from the last, so that later ones follow at the same spacing."""
        self.compact()
        last = self.stored - 1
        self.outputs = [[draws.select((last - np.arange(len(draws))) % 2 == 0)] for (draws,) in self.outputs]
        self.thin *= 2

    def ask_for(self, draws: int) -> None:
        """Make the sampling stage end when each chain has stored `draws` more draws."""
        self.length += (self.stored + draws - math.ceil(self.length / self.thin)) * self.thin
