"""Run the chains of a fit: for a given number of draws, or in rounds until they converge."""

import math
import time
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.design import Design
from porbnet_stan.families import Gaussian
from porbnet_stan.resolve import Resolved, resolve
from porbnet_stan.results.diagnosis import shortfall
from porbnet_stan.results.porbnet import PoRBNetFit
from porbnet_stan.results.run import Kind, Run
from porbnet_stan.sampling.chain import SamplingStage
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.draws import Draws
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.sampling.runner import Runner, open_runner, single_thread
from porbnet_stan.sampling.sampler import Sampler, Tuning
from porbnet_stan.sampling.warmup import start_chains, warm_up
from porbnet_stan.stan.engines import ENGINES, prepare_engine
from porbnet_stan.validation import check_choice, check_count

if TYPE_CHECKING:
    from porbnet_stan.model import PoRBNet

SAMPLERS: dict[str, type[CollapsedSampler | PaperSampler]] = {
    "collapsed": CollapsedSampler,
    "paper": PaperSampler,
}
FIRST_ROUND = 2400  # sweeps, shared among the chains
MOST_STORED = 12_000  # draws of all chains; beyond that, every second one is dropped
FAILED_WARMUP_RHAT = 1.1


@dataclass(frozen=True)
class FitOptions:
    """The options of `PoRBNet.fit`, checked."""

    chains: int
    cores: int | None
    draws: int | None
    warmup: int | None
    seed: int
    progress: bool
    sampler: str
    engine: str

    def __post_init__(self) -> None:
        check_count("chains", self.chains)
        for name, least in (("cores", 1), ("draws", 1), ("warmup", 0)):
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least=least)
        check_choice("sampler", self.sampler, SAMPLERS)
        check_choice("engine", self.engine, ENGINES)


def fit_model(request: "PoRBNet", design: Design, options: FitOptions) -> PoRBNetFit:
    if options.sampler == "paper":
        _check_paper_covers(request, design)
    resolved, pilot = resolve(request, design)
    sampler = _sampler_for(resolved, options)
    sampler.engine = prepare_engine(sampler.program, options.engine)
    warmup = sampler.default_warmup if options.warmup is None else options.warmup
    # A refit to some of the rows keeps this region, so that it can predict the others.
    request = replace(request, region=resolved.model.region)
    details = {"engine": sampler.engine, "warmup": warmup}
    method = f"{options.sampler} sampler"
    run = Run(
        request,
        asdict(options) | {"progress": False},
        method,
        Kind.CHAINS,
        options.seed,
        options.chains,
        details=details,
    )

    started = time.perf_counter()
    with single_thread():
        chains = start_chains(sampler, options.chains, options.seed, pilot)
    with open_runner(sampler, chains, options.cores, options.progress) as runner:
        tuning = warm_up(runner, sampler.initial_tuning(), warmup)
        if options.draws is None:
            fit = _sample_until_converged(resolved, runner, tuning, run)
        else:
            parts = runner.run(SamplingStage(tuning, options.draws), "sampling")
            fit = _assemble(resolved, parts, run, options.draws)
    fit._run = replace(fit._run, seconds=time.perf_counter() - started)
    return fit


def _sampler_for(resolved: Resolved, options: FitOptions) -> Sampler:
    if options.sampler == "paper":
        return PaperSampler(resolved.problem(), options.engine)
    return CollapsedSampler(resolved.problem(), options.engine, resolved.model.family._likelihood)


def _check_paper_covers(model: "PoRBNet", design: Design) -> None:
    family = model.family
    uncovered = {
        f"family={type(family).__name__}()": not isinstance(family, Gaussian),
        "varying=True": isinstance(family, Gaussian) and family.varying,
        "known_sd=": isinstance(family, Gaussian) and family.known_sd is not None,
        "linear=": model.linear is not None,
        "more than one input": design.x.values.ndim > 1,
    }
    if names := [name for name, applies in uncovered.items() if applies]:
        raise ValueError(f'sampler="paper" does not cover {" or ".join(names)}. Use the default sampler.')


def _sample_until_converged(resolved: Resolved, runner: Runner, tuning: Tuning, run: Run) -> PoRBNetFit:
    first_round, warmup = max(FIRST_ROUND // run.chains, 100), run.details["warmup"]
    fit, parts = _first_round(resolved, runner, tuning, run, first_round)
    if fit.diagnose().table["r_hat"].max() > FAILED_WARMUP_RHAT and warmup > 0:
        # The chains were still finding the posterior. Those draws would spoil R-hat for a long time.
        tuning = warm_up(runner, tuning, 2 * warmup)
        run = replace(run, details={**run.details, "warmup": 3 * warmup + first_round})
        fit, parts = _first_round(resolved, runner, tuning, run, first_round)

    limit = runner.sampler.most_sweeps(fit._draws.n_units.mean())
    sweeps, thin = first_round, 1
    while not fit.diagnose().converged and sweeps < limit:
        wanted = min(sweeps * np.clip(1.1 * shortfall(fit.diagnose().table), 1.25, 2), limit)
        if wanted / thin > max(MOST_STORED // run.chains, 2 * first_round):
            thin *= 2
            parts = [[_every_second(Draws.join(chain))] for chain in parts]
        length = thin * math.ceil((wanted - sweeps) / thin)
        more = runner.run(SamplingStage(tuning, length, thin), "sampling")
        parts = [old + new for old, new in zip(parts, more, strict=True)]
        sweeps += length
        fit = _assemble(resolved, parts, run, sweeps)
    return fit


def _first_round(
    resolved: Resolved, runner: Runner, tuning: Tuning, run: Run, sweeps: int
) -> tuple[PoRBNetFit, list[list[Draws]]]:
    parts = runner.run(SamplingStage(tuning, sweeps), "sampling")
    return _assemble(resolved, parts, run, sweeps), parts


def _assemble(resolved: Resolved, parts: list[list[Draws]], run: Run, sweeps: int) -> PoRBNetFit:
    run = replace(run, details={**run.details, "sweeps": sweeps})
    return PoRBNetFit(resolved, Draws.join([part for chain in parts for part in chain]), run)


def _every_second(draws: Draws) -> Draws:
    """Counting back from the last, so that later draws follow at the same spacing."""
    return draws.select(np.arange(len(draws))[::-1] % 2 == 0)
