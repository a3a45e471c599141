"""Who runs the parts of the chains: this process, processes that assist it, or the caller's executor."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial

import numpy as np

from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.sampling.processes import count_workers, worker_pool
from porbnet_stan.sampling.sampler import Sampler

_PARTS_PER_ASSISTANT = 2  # so that one is waiting while this process is busy with a part of its own


class Crew:
    """The caller's executor takes every part. Assistants take seconds to start, and only take parts once they have."""

    def __init__(self, executor: Executor | None, assistants: int = 0) -> None:
        self.executor, self._assistants = executor, assistants
        self._ready = self._ask_each(_start_up)

    @property
    def works_here(self) -> bool:
        """Whether this process runs parts too."""
        return self.executor is None or self._assistants > 0

    def rehearse(self, sampler: Sampler, start: Start) -> None:
        """Let the assistants compile or load a sweep's kernels, while this process builds the Stan program."""
        self._ready = self._ask_each(partial(_rehearse, copy.copy(sampler), start))

    def has_room(self, waiting: int, running: int) -> bool:
        """Whether to hand over one of so many waiting parts, with so many `running` elsewhere already."""
        if not self.works_here:
            return waiting > 0
        return waiting > 1 and running < _PARTS_PER_ASSISTANT * sum(each.done() for each in self._ready)

    def _ask_each(self, task: Callable[[], None]) -> list[Future]:
        return [self.executor.submit(task) for _ in range(self._assistants)] if self.executor else []


@contextmanager
def open_crew(chains: int, cores: int | None, executor: Executor | None) -> Iterator[Crew]:
    """The caller's executor, or else up to `cores` processes, of which this is one. The others end with the context."""
    if executor or not (assistants := count_workers(cores, chains) - 1):
        yield Crew(executor)
        return
    with worker_pool(assistants) as pool:
        yield Crew(pool, assistants)


def _start_up() -> None:
    """Do nothing. An assistant imports the package to call this, and so does that before it is needed."""


def _rehearse(sampler: Sampler, start: Start) -> None:
    sampler.nuts, rng = sampler.nuts.idle(), np.random.default_rng(0)
    with single_thread():
        tuning = sampler.initial_tuning()
        state, statistics = sampler.sweep(sampler.initial_state(start, rng), tuning, rng)
        sampler.observe(state, tuning.metric)
        sampler.draw(state, statistics, rng)
