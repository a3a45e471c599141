"""Advance one chain through part of a stage of warm-up or sampling.

A chain carries everything that its future depends on, so its draws are the same wherever it runs and
however a stage is cut into parts.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.sampling.sampler import Sampler, Tuning

Observations = dict[str, np.ndarray]  # what warm-up saw, with one row for each sweep
_LONGEST_STEP = 4.0  # a move that is accepted however long its step has no use for a longer one


@dataclass
class Chain:
    """One Markov chain's state and random generator."""

    state: Any
    rng: np.random.Generator
    steps: dict[str, float] = field(default_factory=dict)  # its own step sizes, during a warm-up stage


@dataclass(frozen=True)
class WarmUpStage:
    """Sweeps that steer the step sizes toward their target acceptance rates, under a fixed metric."""

    tuning: Tuning
    length: int

    def advance(self, sampler: Sampler, chain: Chain, sweeps: Iterable[int]) -> list[Observations]:
        """Run the sweeps, and observe those after the stage's first quarter, in which the chain is still settling."""
        observed = []
        for sweep in sweeps:
            if sweep == 0:
                chain.steps = dict(self.tuning.steps)
            tuning = replace(self.tuning, steps=chain.steps, adapting=True)
            chain.state, statistics = sampler.sweep(chain.state, tuning, chain.rng)
            chain.state = sampler.adapt(chain.state, self.tuning)
            for name in sampler.targets.keys() & statistics.keys():
                push = (statistics[name] - sampler.targets[name]) * 2 / (sweep + 3) ** 0.7
                chain.steps[name] = min(chain.steps[name] * math.exp(push), _LONGEST_STEP)
            if sweep >= self.length // 4:
                observed.append(sampler.observe(chain.state, self.tuning.metric) | chain.steps)
        return [{name: np.array([each[name] for each in observed]) for name in observed[0]}] if observed else []

    @staticmethod
    def join(parts: Sequence[Observations]) -> Observations:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class SamplingStage:
    """Sweeps under a fixed tuning, of which one in `thin` is stored, counting back from the last."""

    tuning: Tuning
    length: int
    thin: int = 1

    def advance(self, sampler: Sampler, chain: Chain, sweeps: Iterable[int]) -> list[Draws]:
        """Run the sweeps, and return the draws that are stored."""
        draws = []
        for sweep in sweeps:
            chain.state, statistics = sampler.sweep(chain.state, self.tuning, chain.rng)
            if (self.length - sweep - 1) % self.thin == 0:
                draws.append(sampler.draw(chain.state, statistics, chain.rng))
        return [Draws.collect(draws)] if draws else []

    @staticmethod
    def join(parts: Sequence[Draws]) -> Draws:
        return Draws.join(parts)


Stage = WarmUpStage | SamplingStage
