"""Start the chains apart, and adapt one tuning for all of them."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import logit

from porbnet_stan.network import intensity_for
from porbnet_stan.sampling.chain import Chain, WarmUpStage
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.sampling.problem import NetworkPrior
from porbnet_stan.sampling.progress import Progress
from porbnet_stan.sampling.sampler import NUTS, Sampler, Tuning
from porbnet_stan.sampling.scales import ASPECT, CONTRASTS, LEVEL, N_SCALES

# Where the stages end, as shares of the warm-up. The metric changes after each but the last.
_STAGE_ENDS = (0.1, 0.22, 0.42, 0.82, 1.0)
_FEWEST_RECORDS = 20  # from which to estimate a metric


def start_chains(sampler: Sampler, count: int, seed: int, pilot: np.ndarray) -> list[Chain]:
    """Chains with independent generators, and hyperparameters spread over the middle 80% of their priors.

    Their lengthscales are scattered around the pilot's instead. A chain that starts far too smooth can take all of
    the signal for noise and stay there.
    """
    chains, prior = [], sampler.prior
    for rng in np.random.default_rng(seed).spawn(count):
        scales = prior.scales.quantiles(rng.uniform(0.1, 0.9, N_SCALES))
        if prior.scales[LEVEL].learned:
            scales[LEVEL] = _level_for(prior, (pilot.prod() * 3 ** rng.uniform(-1, 0.5)) ** (1 / prior.inputs))
        if prior.scales[ASPECT.start].learned:
            used = slice(ASPECT.start, ASPECT.start + prior.inputs - 1)
            scales[used] = (rng.normal(-np.log(pilot), 0.2) @ CONTRASTS[prior.inputs])[: prior.inputs - 1]
        chains.append(Chain(sampler.initial_state(scales, rng), rng))
    return chains


def begin_warmup(progress: Progress, sweeps: int) -> None:
    progress.warmup = np.diff([0, *(round(end * sweeps) for end in _STAGE_ENDS)]).tolist()
    progress.tuning = replace(progress.tuning, settling=True)
    progress.dropped += sweeps
    progress.begin_stage()


def end_warmup_stage(sampler: Sampler, progress: Progress) -> None:
    """Adapt the tuning to the stage that has ended. Pooling the chains' records makes warm-up short."""
    steps, metric = progress.tuning.steps, progress.tuning.metric
    if parts := [part for chain in progress.outputs for part in chain]:
        observed = WarmUpStage.join(parts)
        steps = {name: math.exp(np.log(observed[name]).mean()) for name in steps}
        if len(progress.warmup) > 1 and len(observed[NUTS]) >= _FEWEST_RECORDS:
            metric = sampler.estimate_metric(observed)
    progress.tuning, progress.warmup = Tuning(steps, metric), progress.warmup[1:]
    progress.begin_stage()


def _level_for(prior: NetworkPrior, lengthscale: float) -> float:
    """The level that gives about this lengthscale, or the nearest that the prior all but rules out."""
    intensity = intensity_for(lengthscale, prior.s0, prior.inputs)
    if isinstance(prior.field, CoxField):
        level = logit(min(intensity / prior.field.bound, 0.8))
    else:
        level = (intensity / prior.field.base.mean()) ** (1 / prior.field.power)
    return float(np.clip(level, *prior.scales[LEVEL].quantile(np.array([1e-6, 1 - 1e-6]))))
