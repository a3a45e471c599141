"""Run the chains of a fit: for a given number of draws, or in rounds until they converge."""

import copy
import math
import time
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.design import Design
from porbnet_stan.families import Gaussian
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.diagnosis import shortfall
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.porbnet import PoRBNetFit
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.sampling.progress import Progress
from porbnet_stan.sampling.runner import open_runner
from porbnet_stan.sampling.sampler import Sampler
from porbnet_stan.sampling.warmup import begin_warmup, end_warmup_stage, start_chains
from porbnet_stan.stan.engines import ENGINES
from porbnet_stan.storage.checkpoint import Checkpoint
from porbnet_stan.threads import single_thread
from porbnet_stan.validation import check_choice, check_count, check_executor, resolve_seed

if TYPE_CHECKING:
    from porbnet_stan.model_base import PoissonModel

SAMPLERS: dict[str, type[CollapsedSampler | PaperSampler]] = {
    "collapsed": CollapsedSampler,
    "paper": PaperSampler,
}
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
    request: "PoissonModel", design: Design, options: FitOptions, venue: Venue, path: str | PathLike | None
) -> PoRBNetFit:
    checkpoint = None if path is None else Checkpoint(path)
    if checkpoint and (saved := checkpoint.resume(request, design, asdict(options))):
        resolved, run, progress = saved
        if progress.finished:
            return PoRBNetFit(resolved, run, progress)
        return _sample(resolved, *_ready_sampler(resolved, run, venue), progress, venue, checkpoint)

    resolved, pilot = request._resolve(design)
    if options.sampler == "paper":
        _check_paper_covers(resolved)
    seed = resolve_seed(options.seed)
    again = asdict(options) | {"seed": seed, "cores": venue.cores, "progress": False}
    run = Run(request, again, f"{options.sampler} sampler", Kind.CHAINS, seed, options.chains)
    sampler, run = _ready_sampler(resolved, run, venue)
    with single_thread():
        chains = start_chains(sampler, options.chains, seed, pilot)
        tuning = sampler.initial_tuning()
    length, automatic = options.draws or _first_round(options.chains), options.draws is None
    progress = Progress(chains, tuning, [], 0, length, automatic, may_restart=automatic)
    begin_warmup(progress, sampler.default_warmup if options.warmup is None else options.warmup)
    return _sample(resolved, sampler, run, progress, venue, checkpoint)


def extend(
    fit: Fit,
    *,
    draws: int | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Fit:
    """A new fit whose chains go on from where those of `fit` stopped.

    Parameters
    ----------
    fit : Fit
        Fresh, loaded or interrupted. It is left as it is. Where NUTS alone made the fit (a `FixedRBFNet`, LGP or BNN),
        it runs again from its seed, which repeats its draws so far; by default it doubles them.
    draws : int, optional
        How many to add to each chain. By default an interrupted fit does what it was asked for, and any other goes
        on until it converges, for at most as long again as a new fit could.
    cores, executor, progress
        As for `PoRBNet.fit`.
    """
    if not isinstance(fit, Fit) or fit._run.kind is not Kind.CHAINS:
        raise TypeError("Only a fit that has Markov chains can be extended. Refit any other with more draws=.")
    if draws is not None:
        check_count("draws", draws)
    venue = Venue(cores, executor, progress)
    if not isinstance(fit, PoRBNetFit):
        if executor is not None:
            raise ValueError("This fit's chains are run by CmdStan, so they take cores=, not executor=.")
        stored = fit._n_draws // fit._chains
        options = {**fit._run.options, "draws": stored + (draws or stored), "cores": cores}
        options |= {"progress": progress} if "progress" in options else {}
        return fit._run.request.fit(fit._design, None, **options)

    state = copy.deepcopy(fit._progress)
    sampler, run = _ready_sampler(fit._resolved, fit._run, venue)
    if draws is not None:
        state.ask_for(draws)
        state.automatic = state.may_restart = False
    elif state.finished:
        state.automatic, state.limit = True, state.length + sampler.most_sweeps(fit._draws.n_units.mean())
    state.finished = False
    return _sample(fit._resolved, sampler, run, state, venue, None)._warn_unless_converged()


def _ready_sampler(resolved: Resolved, run: Run, venue: Venue) -> tuple[Sampler, Run]:
    """With its engine built, so that a failure shows before any chain starts. The run records which that is."""
    engine = run.options["engine"]
    sampler: Sampler
    if run.options["sampler"] == "paper":
        sampler = PaperSampler(resolved.problem(), engine)
    else:
        sampler = CollapsedSampler(resolved.problem(), engine, resolved.model.family._likelihood)
    ready = venue.executor.submit(sampler.prepare, engine).result() if venue.executor else sampler.prepare(engine)
    sampler.engine, cmdstan = ready
    return sampler, replace(run, details={"engine": sampler.engine}, versions={**run.versions, "CmdStan": cmdstan})


def _check_paper_covers(resolved: Resolved) -> None:
    family = resolved.model.family
    uncovered = {
        f"family={type(family).__name__}()": not isinstance(family, Gaussian),
        "varying=True": isinstance(family, Gaussian) and family.varying,
        "known_sd=": isinstance(family, Gaussian) and family.known_sd is not None,
        "linear=": resolved.model.linear is not None,
        "more than one input": resolved.prior.inputs > 1,
        "the B-RBFN": resolved.prior.untied,
    }
    if names := [name for name, applies in uncovered.items() if applies]:
        raise ValueError(f'sampler="paper" does not cover {" or ".join(names)}. Use the default sampler.')


def _sample(
    resolved: Resolved, sampler: Sampler, run: Run, progress: Progress, venue: Venue, checkpoint: Checkpoint | None
) -> PoRBNetFit:
    started = time.perf_counter() - run.seconds

    def record() -> Run:
        return replace(run, seconds=time.perf_counter() - started)

    def save(now: bool = False) -> None:
        if checkpoint and (now or checkpoint.due):
            checkpoint.write(resolved, record(), progress)

    try:
        save(now=True)
        with open_runner(sampler, run.chains, venue.cores, venue.executor, venue.show) as runner:
            while True:
                runner.finish_stage(progress, save)
                if progress.warmup:
                    end_warmup_stage(sampler, progress)
                elif not _plan_round(fit := PoRBNetFit(resolved, record(), progress), sampler, progress):
                    break
    except KeyboardInterrupt:
        save(now=True)
        if not progress.stored:
            raise
        return PoRBNetFit(resolved, record(), progress)
    progress.finished = True
    if checkpoint:
        checkpoint.finish(fit)
    return fit


def _first_round(chains: int) -> int:
    return max(FIRST_ROUND // chains, 100)


def _plan_round(fit: PoRBNetFit, sampler: Sampler, progress: Progress) -> bool:
    """Ask for more sweeps if the fit so far calls for them. Returns whether it did."""
    diagnosis = fit._diagnosis  # always here, where Ctrl-C cannot lose the draws
    if not progress.automatic:
        return False
    may_restart, progress.may_restart = progress.may_restart, False
    if may_restart and progress.dropped and diagnosis.table["r_hat"].max() > FAILED_WARMUP_RHAT:
        # The chains were still finding the posterior. Those draws would spoil R-hat for a long time.
        begin_warmup(progress, 2 * progress.dropped)
        progress.dropped += progress.length
        return True

    progress.limit = progress.limit or sampler.most_sweeps(fit._draws.n_units.mean())
    if diagnosis.converged or progress.length >= progress.limit:
        return False
    wanted = min(progress.length * np.clip(1.1 * shortfall(diagnosis.table), 1.25, 2), progress.limit)
    if wanted / progress.thin > max(MOST_STORED // fit._chains, 2 * _first_round(fit._chains)):
        progress.halve()
    progress.length += progress.thin * math.ceil((wanted - progress.length) / progress.thin)
    return True
