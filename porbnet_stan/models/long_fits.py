"""Say early that a fit will be long, and what would make it quicker."""

from collections.abc import Iterator

from porbnet_stan.results.run import Run
from porbnet_stan.sampling.processes import count_workers
from porbnet_stan.sampling.sampler import Sampler

LONG_SECONDS = 180.0
_MANY_ROWS = 20_000


def long_fit_notice(seconds: float, most: float | None, sampler: Sampler, run: Run, cores: int | None) -> str:
    """The notice for a fit that is likely to take so much longer, and at `most` so much if its limit is known."""
    time = _in_words(seconds)
    if most is not None:
        time += f", and at most {_in_words(max(most, seconds))}"
    elif run.options["draws"] is None:
        time += " if its chains mix well"
    return (
        f"at its present pace, this fit will take about {time}. To make it quicker, "
        f"{'; or '.join(_remedies(sampler, run, cores))}. For a first look, max_seconds= returns the draws so far, "
        "as Ctrl-C does."
    )


def _in_words(seconds: float) -> str:
    return f"{max(round(seconds / 60), 2)} more minutes" if seconds < 7200 else f"{seconds / 3600:.0f} more hours"


def _remedies(sampler: Sampler, run: Run, cores: int | None) -> Iterator[str]:
    if run.options["sampler"] == "paper":
        yield 'use sampler="collapsed"'
    if run.details["engine"] == "cmdstanpy":
        yield 'use engine="resident"'
    if cores is not None and cores < (most := count_workers(None, run.chains)):
        yield f"use cores={most}"
    if run.options["draws"] is not None:
        yield "ask for fewer draws"
    yield from sampler.remedies()
    if sampler.n_rows > _MANY_ROWS or not sampler.prior.smooths:
        yield "try models on a sample of the rows"
