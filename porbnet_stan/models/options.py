"""The options of a fit of a model with Poisson centers, checked."""

import math
import time
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Self

from porbnet_stan.data.checks import check_choice, check_count, check_executor, check_number
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.stan.engines import ENGINES

METHODS = ("mcmc", "laplace")


class _DefaultCount(int):
    """A default that can be told from the same number when a user states it."""


class _DefaultName(str):
    """A default that can be told from the same text when a user states it."""


CHAINS, SAMPLER, ENGINE = _DefaultCount(4), _DefaultName("collapsed"), _DefaultName("auto")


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
        for name, value, least in (("draws", self.draws, 1), ("warmup", self.warmup, 0), ("seed", self.seed, 0)):
            if value is not None:
                check_count(name, value, least=least)
        check_choice("sampler", self.sampler, SAMPLERS)
        check_choice("engine", self.engine, ENGINES)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Those among the options that a run has recorded."""
        return cls(**{each.name: options[each.name] for each in fields(cls)})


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


def check_method(method: str, options: FitOptions, venue: Venue, checkpoint: str | PathLike | None) -> None:
    """Refuse an unknown method, and with Laplace's any option that only chains have."""
    check_choice("method", method, METHODS)
    of_chains = {
        "chains": options.chains,
        "warmup": options.warmup,
        "sampler": options.sampler,
        "engine": options.engine,
    }
    for name, value in (of_chains | {"executor": venue.executor, "checkpoint": checkpoint}).items():
        if method == "laplace" and value is not None and not isinstance(value, _DefaultCount | _DefaultName):
            raise ValueError(f'{name}= is an option of Markov chains, and method="laplace" runs none. Leave it out.')
