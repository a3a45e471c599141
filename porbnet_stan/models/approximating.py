"""Laplace's method as a fit of its own, and as the forerunner of a sampled one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from porbnet_stan.binding.joint_prior import JointPrior, Start
from porbnet_stan.binding.model import Bindable
from porbnet_stan.data.checks import resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.laplace.approximation import Approximation
from porbnet_stan.laplace.evidence import Unreachable
from porbnet_stan.models.choosing.candidates import Choosable
from porbnet_stan.models.choosing.choice import MOST_CROSSED, Choice, choose
from porbnet_stan.models.options import FitOptions, Venue
from porbnet_stan.models.running import NoDraws
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.laplace import LaplacePosterior, Outcome
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.processes import count_workers, deferred_interrupt

DRAWS = 1000
# Beyond these, the approximation would cost more than the warm-up that it saves.
_MOST_CROSSED_FOR_STARTS, _MOST_ROWS_FOR_STARTS = 1000, 1_000_000
_LEAST_SECONDS = 3.0  # that an approximation gets if it is to stand in for chains, however short the time limit
_QUIET_SECONDS = 2.0  # before a bar appears


class _Watch:
    """Says whether to take another step, and remembers why not."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self.interrupted, self.stopped = deadline, False, False

    @contextmanager
    def running(self, show: bool) -> Iterator[None]:
        """Hold back a first Ctrl-C, which then ends the work early. A second one raises as usual."""
        bar = tqdm(desc="Laplace approximation", unit=" steps", delay=_QUIET_SECONDS, leave=False, disable=not show)
        finished = False
        try:
            with bar as self._bar, single_thread(), np.errstate(all="ignore"), deferred_interrupt() as self._check:
                yield
                finished = True
        except KeyboardInterrupt:
            if not finished:
                raise
            self.interrupted = True

    def keep_going(self) -> bool:
        try:
            self._check()
        except KeyboardInterrupt:
            self.interrupted = True
        self._bar.update()
        self.stopped = self.interrupted or time.monotonic() >= self._deadline
        return not self.stopped


def approximate(request: Choosable, design: Design, options: FitOptions, venue: Venue) -> LaplacePosterior:
    """The fit of ``method="laplace"``."""
    started, plain = time.perf_counter(), request.bind(design)
    watch, options = _Watch(venue.deadline), replace(options, seed=resolve_seed(options.seed))
    with watch.running(venue.show):
        choice = choose(request, plain, watch.keep_going)
        if choice.approximation is None:
            choice = choice._replace(approximation=Approximation(choice.bound, MOST_CROSSED, watch.keep_going))
        posterior = _draw(request, choice, options, venue, watch, started, {})
    posterior.interrupted = watch.interrupted
    return posterior


class Forerunner:
    """The approximation that chooses a sampled fit's model, starts its chains, and stands in for them if it must."""

    def __init__(self, request: Choosable, design: Design, options: FitOptions, venue: Venue) -> None:
        self._request, self._options, self._venue, self._started = request, options, venue, time.perf_counter()
        self._plain, self._found = request.bind(design), list[Choice]()

    def run(self, rng: np.random.Generator) -> tuple[Choice, list[Start]]:
        """The model, and a start for each chain.

        It raises `NoDraws` if it is stopped, since the draws must not depend on when.
        """
        watch = self._watch()
        with watch.running(self._venue.show):
            choice = self._choice(watch, standing_in=False)
        if watch.stopped or watch.interrupted:
            raise NoDraws(watch.interrupted)
        found = choice.approximation
        start = found.start if found and found.found else JointPrior.of(choice.bound).rough_start
        with single_thread():
            return choice, [start(rng) for _ in range(self._options.chains)]

    def stand_in(self, stop: NoDraws) -> LaplacePosterior:
        """The approximation as a fit that is not complete."""
        watch, options = self._watch(), replace(self._options, draws=None)
        with watch.running(self._venue.show):
            if (choice := self._choice(watch, standing_in=True)).approximation is None:
                raise stop.as_error(self._venue)
            posterior = _draw(self._request, choice, options, self._venue, watch, self._started, asdict(self._options))
        posterior.interrupted = stop.interrupted or watch.interrupted
        return posterior

    def _watch(self) -> _Watch:
        return _Watch(max(self._venue.deadline, time.monotonic() + _LEAST_SECONDS))

    def _choice(self, watch: _Watch, standing_in: bool) -> Choice:
        if not self._found:
            request = self._request
            if self._options.sampler == "paper":  # which covers no other noise
                request = request.with_options(family=request.family or Gaussian())
            self._found.append(choose(request, self._plain, watch.keep_going))
        choice = self._found[0]
        if choice.approximation is None and (standing_in or len(choice.bound.design.rows) <= _MOST_ROWS_FOR_STARTS):
            with suppress(Unreachable):
                approximation = Approximation(choice.bound, _MOST_CROSSED_FOR_STARTS, watch.keep_going)
                self._found[0] = choice._replace(approximation=approximation)
        return self._found[0]


def _draw(
    request: Bindable,
    choice: Choice,
    options: FitOptions,
    venue: Venue,
    watch: _Watch,
    started: float,
    chain_options: dict[str, Any],
) -> LaplacePosterior:
    assert options.seed is not None
    assert choice.approximation is not None
    count, threads = options.draws or DRAWS, count_workers(venue.cores, DRAWS)
    result = choice.approximation.draw(count, np.random.default_rng(options.seed), threads, watch.keep_going)
    again = {"method": "laplace", "draws": count, "seed": options.seed, "cores": venue.cores, "progress": False}
    seconds, details = time.perf_counter() - started, {"steps": result.steps}
    run = Run(request, again, "laplace", Kind.LAPLACE, options.seed, 1, seconds, details, choices=choice.lines)
    outcome = Outcome(result.problems, result.notes, not (watch.stopped or chain_options), chain_options)
    return LaplacePosterior(choice.bound, result.draws, run, outcome)
