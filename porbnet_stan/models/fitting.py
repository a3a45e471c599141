"""Run the chains of a fit: for a given number of draws, or in rounds until they converge."""

import copy
import math
import time
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from threading import TIMEOUT_MAX
from typing import Any

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_choice, check_count, check_executor, check_number, resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.models.checkpoint import Checkpoint
from porbnet_stan.models.long_fits import LONG_SECONDS, long_fit_notice
from porbnet_stan.models.rounds import first_round, plan_round, sweep_limit
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.chains import ChainPosterior, PoRBNetFit
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.processes import deferred_interrupt
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.runner import OutOfTime, open_runner
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.sampling.warmup import begin_warmup, end_warmup_stage, start_chains
from porbnet_stan.stan.engines import ENGINES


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


@dataclass
class Venue:
    """Where the chains run, for how long from now, and whether a bar shows it. None of that changes a draw."""

    cores: int | None
    executor: Executor | None
    show: bool
    max_seconds: float | None
    deadline: float = field(init=False)  # on the monotonic clock

    def __post_init__(self) -> None:
        if self.max_seconds is not None:
            check_number("max_seconds", self.max_seconds)
        self.deadline = time.monotonic() + (self.max_seconds or math.inf)
        check_executor(self.executor)
        if self.cores is not None:
            check_count("cores", self.cores)
            if self.executor is not None:
                raise ValueError("Give cores or executor, not both: an executor has its own workers.")

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)


def fit_model(
    request: Any, design: Design, options: FitOptions, venue: Venue, path: str | PathLike | None
) -> PoRBNetFit:
    """Fit a model with Poisson centers, or go on from its checkpoint if `path` names one."""
    checkpoint = None if path is None else Checkpoint(path)
    design, unused = replace(design, unused=None), design.unused
    fit = _run(request, design, options, venue, checkpoint)
    posterior = fit._ensemble
    posterior.check_against(unused)
    _check_if_complete(posterior)
    if checkpoint and posterior.reviewed:
        checkpoint.finish(fit)
    elif checkpoint and posterior.complete and posterior.state:  # the same call will go on with the checks
        checkpoint.write(posterior.bound, posterior.run, posterior.state)
    return fit


def _check_if_complete(posterior: ChainPosterior) -> None:
    """Look for misfits now, unless the run was cut short. Ctrl-C must not cost the draws."""
    try:
        with deferred_interrupt():
            if posterior.complete:
                _ = posterior.review
    except KeyboardInterrupt:
        posterior.interrupted = True


def _run(request: Any, design: Design, options: FitOptions, venue: Venue, checkpoint: Checkpoint | None) -> PoRBNetFit:
    if checkpoint and (saved := checkpoint.resume(request, design, asdict(options))):
        bound, run, state = saved
        if state.finished:
            return PoRBNetFit(ChainPosterior.of(bound, run, state))
        return _sample(bound, *_ready_sampler(bound, run, venue), state, venue, checkpoint)

    bound = request._bind(design)
    if not venue.seconds_left:
        raise TimeoutError(_no_draws_in_time(venue, None))
    seed = resolve_seed(options.seed)
    again = asdict(options) | {"seed": seed, "cores": venue.cores, "progress": False}
    run = Run(request, again, f"{options.sampler} sampler", Kind.CHAINS, seed, options.chains)
    sampler, run = _ready_sampler(bound, run, venue)
    with single_thread():
        chains = start_chains(sampler, options.chains, seed)
        tuning = sampler.initial_tuning()
    length, automatic = options.draws or first_round(options.chains), options.draws is None
    state = RunState(chains, tuning, [], 0, length, automatic, may_restart=automatic)
    begin_warmup(state, sampler.warmup_for(options.chains, automatic) if options.warmup is None else options.warmup)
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
        state.automatic, state.limit = True, state.length + sweep_limit(posterior, sampler)
    state.finished = False
    fit = _sample(posterior.bound, sampler, run, state, venue, None)
    fit._ensemble.inherit_checks(posterior)
    _check_if_complete(fit._ensemble)
    return fit


def _ready_sampler(bound: BoundModel, run: Run, venue: Venue) -> tuple[Sampler, Run]:
    """With its engine built, so that a failure shows before any chain starts. The run records which that is."""
    engine = run.options["engine"]
    sampler: Sampler = SAMPLERS[run.options["sampler"]](Problem.of(bound), engine)
    if venue.executor:
        ready = venue.executor.submit(sampler.prepare, engine)
        try:
            sampler.nuts, cmdstan = ready.result(venue.max_seconds and min(venue.seconds_left, TIMEOUT_MAX))
        except TimeoutError:
            ready.cancel()
            raise TimeoutError(
                f"The limit of {venue.max_seconds:g} seconds ran out before the executor had a worker ready. "
                "Its workers are busy, or are compiling the Stan program, which they do once. Allow more time."
            ) from None
    else:
        sampler.nuts, cmdstan = sampler.prepare(engine)
    return sampler, replace(run, details={"engine": sampler.nuts.engine}, versions={**run.versions, "CmdStan": cmdstan})


def _sample(
    bound: BoundModel, sampler: Sampler, run: Run, state: RunState, venue: Venue, checkpoint: Checkpoint | None
) -> PoRBNetFit:
    started, told = time.perf_counter() - run.seconds, False
    judged = state  # the last state that had draws, which a second warm-up would otherwise lose

    def timed() -> Run:
        return replace(run, seconds=time.perf_counter() - started)

    def save(now: bool = False) -> None:
        if checkpoint and (now or checkpoint.due):
            checkpoint.write(bound, timed(), state)

    def after_part() -> None:
        nonlocal told
        save()
        left = runner.progress.seconds_left
        if not told and left > LONG_SECONDS and venue.seconds_left > LONG_SECONDS:
            runner.progress.say(long_fit_notice(left, sampler, run, venue.cores))
            told = True

    try:
        save(now=True)
        with open_runner(sampler, run.chains, venue.cores, venue.executor, venue.show, venue.deadline) as runner:
            while True:
                runner.finish_stage(state, after_part)
                if state.warmup:
                    end_warmup_stage(sampler, state)
                    continue
                posterior, judged = ChainPosterior.of(bound, timed(), state), replace(state, chains=[*state.chains])
                runner.progress.likely_length = plan_round(posterior, sampler, state)
                if runner.progress.likely_length is None:
                    break
            runner.progress.finish()
            _ = posterior.verdict  # it is found here, where Ctrl-C cannot lose the draws
    except (KeyboardInterrupt, OutOfTime) as cause:
        save(now=True)
        if not state.stored and not judged.stored:
            if isinstance(cause, OutOfTime):
                raise TimeoutError(_no_draws_in_time(venue, checkpoint)) from None
            raise
        posterior = ChainPosterior.of(bound, timed(), state if state.stored else judged)
        posterior.interrupted = isinstance(cause, KeyboardInterrupt)
        return PoRBNetFit(posterior)
    state.finished = posterior.complete = True
    return PoRBNetFit(posterior)


def _no_draws_in_time(venue: Venue, checkpoint: Checkpoint | None) -> str:
    cure = "The same call goes on from the checkpoint." if checkpoint else "Allow more time, or a shorter warm-up."
    return f"The limit of {venue.max_seconds:g} seconds ran out before the warm-up ended, so there are no draws. {cure}"
