"""Start the chains apart, and adapt one tuning for all of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.sampling.chain import Chain, WarmUpStage
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.sampler import Sampler, Tuning

# Where the stages end, as shares of the warm-up. The metric changes after each but the last.
_STAGE_ENDS = (0.1, 0.22, 0.42, 0.82, 1.0)
_FEWEST_OBSERVATIONS = 20  # a metric is estimated only from at least this many


def start_chains(sampler: Sampler, starts: Sequence[Start], rng: np.random.Generator) -> list[Chain]:
    """A chain from each start, with a generator of its own."""
    pairs = zip(starts, rng.spawn(len(starts)), strict=True)
    return [Chain(sampler.initial_state(start, own), own) for start, own in pairs]


def begin_warmup(state: RunState, sweeps: int) -> None:
    """Plan the stages of a warm-up of so many sweeps, and begin the first."""
    state.warmup = np.diff([0, *(round(end * sweeps) for end in _STAGE_ENDS)]).tolist()
    state.tuning = replace(state.tuning, settling=True)
    state.dropped += sweeps
    state.begin_stage()


def end_warmup_stage(sampler: Sampler, state: RunState) -> None:
    """Adapt the tuning to the stage that has ended. Pooling the chains' observations makes warm-up short."""
    steps, metric = state.tuning.steps, state.tuning.metric
    if parts := [part for chain in state.outputs for part in chain]:
        observed = WarmUpStage.join(parts)
        steps = {name: math.exp(np.log(observed[name]).mean()) for name in steps}
        if len(state.warmup) > 1 and len(observed.get(NUTS, ())) >= _FEWEST_OBSERVATIONS:
            metric = sampler.estimate_metric(observed)
    state.tuning, state.warmup = Tuning(steps, metric), state.warmup[1:]
    state.begin_stage()
