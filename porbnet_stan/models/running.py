"""Run the chains of a fit: for a given number of draws, or in rounds until they converge."""

import math
import time
from dataclasses import replace
from threading import TIMEOUT_MAX

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.models.checkpoint import Checkpoint
from porbnet_stan.models.long_fits import LONG_SECONDS, long_fit_notice
from porbnet_stan.models.options import Venue
from porbnet_stan.models.rounds import OVERTIME, plan_round
from porbnet_stan.results.chains import ChainPosterior
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.crew import Crew
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.runner import OutOfTime, open_runner
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.sampling.warmup import end_warmup_stage

_PATIENCE = 1.5  # a fit that will take this many times as long as it has said says so


class NoDraws(Exception):
    """A run has been stopped before it had any draws, by Ctrl-C if it was `interrupted` and else by its time limit."""

    def __init__(self, interrupted: bool) -> None:
        self.interrupted = interrupted

    def as_error(self, venue: Venue) -> BaseException:
        """What to raise where nothing can stand in for the draws."""
        if self.interrupted:
            return KeyboardInterrupt()
        return TimeoutError(
            f"The limit of {venue.max_seconds:g} seconds ran out before the chains had draws. Allow more time."
        )


def make_sampler(bound: BoundModel, run: Run) -> Sampler:
    """The sampler that a run's options name, with no engine built yet."""
    return SAMPLERS[run.options["sampler"]](Problem.of(bound), run.options["engine"])


def run_chains(
    bound: BoundModel,
    sampler: Sampler,
    run: Run,
    state: RunState,
    venue: Venue,
    crew: Crew,
    checkpoint: Checkpoint | None,
) -> ChainPosterior:
    """Advance the state to its end, or until Ctrl-C or the time limit. It raises `NoDraws` if it has none by then."""
    started, promised = time.perf_counter() - run.seconds, -math.inf  # the end that the last notice allowed for
    judged = state  # the last state that had draws, which a second warm-up would otherwise lose

    def timed() -> Run:
        return replace(run, seconds=time.perf_counter() - started)

    def save(now: bool = False) -> None:
        if checkpoint and (now or checkpoint.due):
            checkpoint.write(bound, timed(), state)

    def after_part() -> None:
        nonlocal promised
        save()
        left, now = runner.progress.seconds_left, time.monotonic()
        if now + left > promised and left > LONG_SECONDS and venue.seconds_left > LONG_SECONDS:
            most = (
                runner.progress.seconds_until(state, OVERTIME * state.limit)
                if state.automatic and state.limit
                else None
            )
            runner.progress.say(long_fit_notice(left, most, sampler, run, venue.cores))
            promised = now + _PATIENCE * left

    try:
        save(now=True)
        with open_runner(sampler, crew, venue.show, venue.deadline) as runner:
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
            raise NoDraws(isinstance(cause, KeyboardInterrupt)) from None
        posterior = ChainPosterior.of(bound, timed(), state if state.stored else judged)
        posterior.interrupted = isinstance(cause, KeyboardInterrupt)
        return posterior
    state.finished = posterior.complete = True
    return posterior


def build_engine(sampler: Sampler, run: Run, venue: Venue) -> Run:
    """Give the sampler its engine, so that a failure shows before any chain starts. The result names that engine."""
    engine = run.options["engine"]
    ready = venue.executor.submit(sampler.prepare, engine) if venue.executor else None
    try:
        limit = venue.max_seconds and min(venue.seconds_left, TIMEOUT_MAX)
        sampler.nuts, cmdstan = ready.result(limit) if ready else sampler.prepare(engine)
    except (KeyboardInterrupt, TimeoutError) as cause:  # an executor's workers can be busy, or compiling
        if ready:
            ready.cancel()
        raise NoDraws(isinstance(cause, KeyboardInterrupt)) from None
    return replace(run, details={"engine": sampler.nuts.engine}, versions={**run.versions, "CmdStan": cmdstan})
