"""Run the chains of a fit: for a given number of draws, or in rounds until they converge."""

import copy
import math
import time
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_choice, check_count, check_executor, resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.models.checkpoint import Checkpoint
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.chains import ChainPosterior, PoRBNetFit
from porbnet_stan.results.diagnosis import shortfall
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.runner import open_runner
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.sampling.warmup import begin_warmup, end_warmup_stage, start_chains
from porbnet_stan.stan.engines import ENGINES

FIRST_ROUND = 2400  # sweeps, shared among the chains
MOST_STORED = 12_000  # draws of all chains; beyond that, every second one is dropped
FAILED_WARMUP_RHAT = 1.1


@dataclass(frozen=True)
class FitOptions:
    """The options of `PoRBNet.fit` that the draws depend on, checked."""

    chains: int
    draws: int | None
    warmup: int | None
    seed: int | None
    sampler: str
    engine: str

    def __post_init__(self) -> None:
        check_count("chains", self.chains)
        for name, least in (("draws", 1), ("warmup", 0), ("seed", 0)):
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least=least)
        check_choice("sampler", self.sampler, SAMPLERS)
        check_choice("engine", self.engine, ENGINES)


@dataclass(frozen=True)
class Venue:
    """Where the chains run, and whether a bar shows it."""

    cores: int | None
    executor: Executor | None
    show: bool

    def __post_init__(self) -> None:
        check_executor(self.executor)
        if self.cores is not None:
            check_count("cores", self.cores)
            if self.executor is not None:
                raise ValueError("Give cores or executor, not both: an executor has its own workers.")


def fit_model(
    request: Any, design: Design, options: FitOptions, venue: Venue, path: str | PathLike | None
) -> PoRBNetFit:
    """Fit a model with Poisson centers, or go on from its checkpoint if `path` names one."""
    checkpoint = None if path is None else Checkpoint(path)
    design, unused = replace(design, unused=None), design.unused
    fit = _run(request, design, options, venue, checkpoint)
    fit._ensemble.check(unused)
    if checkpoint and fit.complete:
        checkpoint.finish(fit)
    return fit


def _run(request: Any, design: Design, options: FitOptions, venue: Venue, checkpoint: Checkpoint | None) -> PoRBNetFit:
    if checkpoint and (saved := checkpoint.resume(request, design, asdict(options))):
        bound, run, state = saved
        if state.finished:
            return PoRBNetFit(ChainPosterior.of(bound, run, state))
        return _sample(bound, *_ready_sampler(bound, run, venue), state, venue, checkpoint)

    bound = request._bind(design)
    seed = resolve_seed(options.seed)
    again = asdict(options) | {"seed": seed, "cores": venue.cores, "progress": False}
    run = Run(request, again, f"{options.sampler} sampler", Kind.CHAINS, seed, options.chains)
    sampler, run = _ready_sampler(bound, run, venue)
    with single_thread():
        chains = start_chains(sampler, options.chains, seed)
        tuning = sampler.initial_tuning()
    length, automatic = options.draws or _first_round(options.chains), options.draws is None
    state = RunState(chains, tuning, [], 0, length, automatic, may_restart=automatic)
    begin_warmup(state, sampler.default_warmup if options.warmup is None else options.warmup)
    return _sample(bound, sampler, run, state, venue, checkpoint)


def continue_chains(posterior: ChainPosterior, draws: int | None, venue: Venue) -> PoRBNetFit:
    """A fit with so many more draws in each chain, or by default with as many as it needs."""
    if posterior.state is None:
        raise ValueError("These chains were saved by a later release's sampler. Upgrade porbnet-stan to extend them.")
    state = copy.deepcopy(posterior.state)
    sampler, run = _ready_sampler(posterior.bound, posterior.run, venue)
    if draws is not None:
        state.ask_for(draws)
        state.automatic = state.may_restart = False
    elif state.finished:
        state.automatic, state.limit = True, state.length + sampler.most_sweeps(_mean_units(posterior))
    state.finished = False
    fit = _sample(posterior.bound, sampler, run, state, venue, None)
    fit._ensemble.check(None, posterior.review)
    return fit


def _ready_sampler(bound: BoundModel, run: Run, venue: Venue) -> tuple[Sampler, Run]:
    """With its engine built, so that a failure shows before any chain starts. The run records which that is."""
    engine = run.options["engine"]
    sampler: Sampler = SAMPLERS[run.options["sampler"]](Problem.of(bound), engine)
    ready = venue.executor.submit(sampler.prepare, engine).result() if venue.executor else sampler.prepare(engine)
    sampler.nuts, cmdstan = ready
    return sampler, replace(run, details={"engine": sampler.nuts.engine}, versions={**run.versions, "CmdStan": cmdstan})


def _sample(
    bound: BoundModel, sampler: Sampler, run: Run, state: RunState, venue: Venue, checkpoint: Checkpoint | None
) -> PoRBNetFit:
    started = time.perf_counter() - run.seconds

    def timed() -> Run:
        return replace(run, seconds=time.perf_counter() - started)

    def save(now: bool = False) -> None:
        if checkpoint and (now or checkpoint.due):
            checkpoint.write(bound, timed(), state)

    try:
        save(now=True)
        with open_runner(sampler, run.chains, venue.cores, venue.executor, venue.show) as runner:
            while True:
                runner.finish_stage(state, save)
                if state.warmup:
                    end_warmup_stage(sampler, state)
                elif not _plan_round(posterior := ChainPosterior.of(bound, timed(), state), sampler, state):
                    break
    except KeyboardInterrupt:
        save(now=True)
        if not state.stored:
            raise
        return PoRBNetFit(ChainPosterior.of(bound, timed(), state))
    state.finished = posterior.complete = True
    return PoRBNetFit(posterior)


def _mean_units(posterior: ChainPosterior) -> float:
    return sum(each.mean() for each in posterior.counts().values())


def _first_round(chains: int) -> int:
    return max(FIRST_ROUND // chains, 100)


def _plan_round(posterior: ChainPosterior, sampler: Sampler, state: RunState) -> bool:
    """Ask for more sweeps if the fit so far calls for them. Returns whether it did."""
    diagnosis = posterior.verdict  # always here, where Ctrl-C cannot lose the draws
    if not state.automatic:
        return False
    may_restart, state.may_restart = state.may_restart, False
    if may_restart and state.dropped and diagnosis.table["r_hat"].max() > FAILED_WARMUP_RHAT:
        # The chains were still finding the posterior. Those draws would spoil R-hat for a long time.
        begin_warmup(state, 2 * state.dropped)
        state.dropped += state.length
        return True

    state.limit = state.limit or sampler.most_sweeps(_mean_units(posterior))
    if diagnosis.converged or state.length >= state.limit:
        return False
    wanted = min(state.length * np.clip(1.1 * shortfall(diagnosis.table), 1.25, 2), state.limit)
    if wanted / state.thin > max(MOST_STORED // posterior.chains, 2 * _first_round(posterior.chains)):
        state.halve()
    state.length += state.thin * math.ceil((wanted - state.length) / state.thin)
    return True
