"""Fit a model with Poisson centers by either method, and check the fit for misfits."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from typing import cast

import numpy as np

from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.data.new_rows import observed_by
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.approximating import Forerunner, approximate
from porbnet_stan.models.checkpoint import Checkpoint
from porbnet_stan.models.choosing.candidates import Choosable
from porbnet_stan.models.options import FitOptions, Venue
from porbnet_stan.models.rounds import first_round, sweep_limit
from porbnet_stan.models.running import NoDraws, build_engine, make_sampler, run_chains
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.chains import ChainPosterior
from porbnet_stan.results.checked import CheckedPosterior, PoRBNetFit
from porbnet_stan.results.laplace import LaplacePosterior
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.crew import open_crew
from porbnet_stan.sampling.processes import deferred_interrupt
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.warmup import begin_warmup, start_chains


def fit_model(
    request: Choosable, design: Design, method: str, options: FitOptions, venue: Venue, path: str | PathLike | None
) -> PoRBNetFit:
    """Fit a model, or go on from its checkpoint if `path` names one."""
    checkpoint = None if path is None else Checkpoint(path)
    design, unused = _unchosen(request, design), design.unused
    posterior: CheckedPosterior
    if method == "laplace":
        posterior = approximate(request, design, options, venue)
    elif checkpoint and (saved := checkpoint.resume(request, design, asdict(options))):
        posterior = _resume(design, *saved, venue, checkpoint)
    else:
        posterior = _begin(request, design, options, venue, checkpoint)
    posterior.check_against(unused)
    fit = _checked(posterior)
    if checkpoint and isinstance(posterior, ChainPosterior):
        if posterior.reviewed:
            checkpoint.finish(fit)
        elif posterior.complete and posterior.state:  # the same call will go on with the checks
            checkpoint.write(posterior.bound, posterior.run, posterior.state)
    return fit


def continue_chains(earlier: ChainPosterior, draws: int | None, venue: Venue) -> PoRBNetFit:
    """A fit with so many more draws in each chain, or by default with as many as it needs."""
    if earlier.state is None:
        raise ValueError("These chains were saved by a later release's sampler. Upgrade porbnet-stan to extend them.")
    state, sampler = copy.deepcopy(earlier.state), make_sampler(earlier.bound, earlier.run)
    if draws is not None:
        state.ask_for(draws)
        state.automatic = state.may_restart = False
    elif state.finished:
        state.automatic, state.limit = True, state.length + sweep_limit(earlier, sampler)
    state.finished = False
    try:
        with open_crew(earlier.chains, venue.cores, venue.executor) as crew:
            posterior = run_chains(
                earlier.bound, sampler, build_engine(sampler, earlier.run, venue), state, venue, crew, None
            )
    except NoDraws as stop:
        raise stop.as_error(venue) from None
    posterior.inherit_checks(earlier)
    return _checked(posterior)


def start_chains_after(earlier: LaplacePosterior, draws: int | None, venue: Venue) -> PoRBNetFit:
    """Run the chains that an approximation has stood in for."""
    options, request = FitOptions.of(earlier.chain_options), cast(Choosable, earlier.run.request)
    options = replace(options, draws=draws or options.draws)
    posterior = _begin(request, _unchosen(request, earlier.design), options, venue, None)
    posterior.inherit_checks(earlier)
    return _checked(posterior)


def _unchosen(request: Choosable, design: Design) -> Design:
    """The rows alone, without the table's other columns or the times of a serial noise that an earlier fit chose."""
    return replace(design if request.family else observed_by(design, Gaussian()), unused=None)


def _begin(
    request: Choosable, design: Design, options: FitOptions, venue: Venue, checkpoint: Checkpoint | None
) -> CheckedPosterior:
    """Choose the model by Laplace's method, start chains from that approximation, and run them."""
    options = replace(options, seed=(seed := resolve_seed(options.seed)))
    again = asdict(options) | {"cores": venue.cores, "progress": False}
    forerunner = Forerunner(request, design, options, venue)
    try:
        with open_crew(options.chains, venue.cores, venue.executor) as crew:
            (bound, _, choices), starts = forerunner.run(rng := np.random.default_rng(seed))
            run = Run(request, again, f"{options.sampler} sampler", Kind.CHAINS, seed, options.chains, choices=choices)
            sampler = make_sampler(bound, run)
            if not venue.seconds_left:
                raise NoDraws(interrupted=False)
            crew.rehearse(sampler, starts[0])
            run = build_engine(sampler, run, venue)
            return run_chains(bound, sampler, run, _first_state(sampler, starts, options, rng), venue, crew, checkpoint)
    except NoDraws as stop:
        return forerunner.stand_in(stop)


def _first_state(sampler: Sampler, starts: Sequence[Start], options: FitOptions, rng: np.random.Generator) -> RunState:
    try:
        with deferred_interrupt(), single_thread():
            chains, tuning = start_chains(sampler, starts, rng), sampler.initial_tuning(starts)
    except KeyboardInterrupt:
        raise NoDraws(interrupted=True) from None
    length, automatic = options.draws or first_round(options.chains), options.draws is None
    state = RunState(chains, tuning, [], 0, length, automatic, may_restart=automatic)
    begin_warmup(state, sampler.warmup_for(options.chains, automatic) if options.warmup is None else options.warmup)
    return state


def _resume(
    design: Design, bound: BoundModel, run: Run, state: RunState, venue: Venue, checkpoint: Checkpoint
) -> CheckedPosterior:
    if state.finished:
        return ChainPosterior.of(bound, run, state)
    try:
        with open_crew(run.chains, venue.cores, venue.executor) as crew:
            sampler = make_sampler(bound, run)
            return run_chains(bound, sampler, build_engine(sampler, run, venue), state, venue, crew, checkpoint)
    except NoDraws as stop:  # a file holds no pilot, from which the search would start, so the model is bound again
        return Forerunner(cast(Choosable, run.request), design, FitOptions.of(run.options), venue).stand_in(stop)


def _checked(posterior: CheckedPosterior) -> PoRBNetFit:
    """Look for misfits now, unless the run was cut short. Ctrl-C must not cost the draws."""
    try:
        with deferred_interrupt():
            if posterior.complete:
                _ = posterior.review
    except KeyboardInterrupt:
        posterior.interrupted = True
    return PoRBNetFit(posterior)
