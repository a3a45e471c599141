"""Plan the rounds of a fit that goes on until its chains converge."""

import math
from dataclasses import replace

import numpy as np

from porbnet_stan.models.paces import choose_paces
from porbnet_stan.results.chains import ChainPosterior
from porbnet_stan.results.diagnosis import least_ess, likely_shortfall, shortfall, slowest
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.warmup import begin_warmup

FIRST_ROUND = 1600  # sweeps, shared among the chains
MOST_STORED = 12_000  # draws of all chains; beyond that, every second one is dropped
FAILED_WARMUP_RHAT = 1.1
OVERTIME = 4  # chains that are likely to converge within this many times their limit may go on past it
_ROUNDS_AFTER_RESTART = 6  # about as many first rounds as chains need whose first warm-up was too short
_GROWTH = 1.08, 1.6  # the least and the most by which a round multiplies the chains' length


def first_round(chains: int) -> int:
    """The sweeps of each chain before they are first judged."""
    return max(FIRST_ROUND // chains, 100)


def sweep_limit(posterior: ChainPosterior, sampler: Sampler) -> int:
    """The sweeps of each chain after which a fit gives up, unless it is likely to converge in `OVERTIME`."""
    return sampler.most_sweeps(sum(each.mean() for each in posterior.counts().values()))


def plan_round(posterior: ChainPosterior, sampler: Sampler, state: RunState) -> float | None:
    """Ask for more sweeps if the fit so far calls for them, and return the length at which it is likely to end."""
    if not state.automatic:
        return None
    table = slowest(posterior.watched)  # it costs a tenth of the verdict, which only matters once these pass
    may_restart, state.may_restart = state.may_restart, False
    state.limit = state.limit or sweep_limit(posterior, sampler)
    if may_restart and state.dropped and table["r_hat"].max() > FAILED_WARMUP_RHAT:
        # The chains were still finding the posterior. Those draws would spoil R-hat for a long time, and their ESS
        # says little of the mixing to come.
        begin_warmup(state, 2 * state.dropped)
        state.dropped += state.length
        return min(_ROUNDS_AFTER_RESTART * state.length, state.limit)

    if shortfall(table) <= 1:
        table = posterior.verdict.table
    likely = state.length * likely_shortfall(table)
    limit = OVERTIME * state.limit if likely <= OVERTIME * state.limit else state.limit
    if shortfall(table) <= 1 or state.length >= limit:
        return None
    if len(smooths := posterior.watched_of_smooths()) > 1:
        times = [posterior.chains * state.length / least_ess(slowest(each, 2)).min(skipna=False) for each in smooths]
        state.tuning = replace(state.tuning, paces=choose_paces(times, state.tuning.paces))
    wanted = min(np.clip(0.85 * likely, *np.multiply(_GROWTH, state.length)), limit)
    if wanted / state.thin > max(MOST_STORED // posterior.chains, 2 * first_round(posterior.chains)):
        state.halve()
    state.length += state.thin * math.ceil((wanted - state.length) / state.thin)
    return min(likely, limit)
