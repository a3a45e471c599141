"""Run a stage for all chains, in this process or in several, with a progress bar."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import loky
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from porbnet_stan.sampling.chain import Chain, Stage
from porbnet_stan.sampling.sampler import Sampler

_SECONDS_PER_PART = 0.3  # how often a chain reports back


class Runner:
    """Owns the chains. Each call of `run` continues them."""

    def __init__(self, sampler: Sampler, chains: list[Chain], executor: Executor | None, bar: tqdm) -> None:
        self.sampler = sampler
        self.chains = chains
        self._executor = executor
        self._bar = bar

    def run(self, stage: Stage, label: str) -> list[list[Any]]:
        """What the stage returned for each chain, in order."""
        self._bar.set_description(label, refresh=False)
        self._bar.total += stage.length * len(self.chains)
        outputs: list[list[Any]] = [[] for _ in self.chains]
        ready = deque((index, 0) for index in range(len(self.chains)))
        running: dict[Future, tuple[int, int]] = {}
        while ready or running:
            while ready:
                index, start = ready.popleft()
                running[self._submit(self.chains[index], stage, start)] = index, start
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, start = running.pop(future)
                self.chains[index], stop, output = future.result()
                outputs[index] += output
                self._bar.update(stop - start)
                if stop < stage.length:
                    ready.append((index, stop))
        return outputs

    def _submit(self, chain: Chain, stage: Stage, start: int) -> Future:
        if self._executor:
            return self._executor.submit(_run_part, self.sampler, chain, stage, start)
        future: Future = Future()
        future.set_result(_run_part(self.sampler, chain, stage, start))
        return future


@contextmanager
def open_runner(sampler: Sampler, chains: list[Chain], cores: int | None, progress: bool) -> Iterator[Runner]:
    """A runner on up to `cores` processes, which end with it."""
    workers = min(cores or loky.cpu_count(), len(chains))
    # Unlike multiprocessing's, loky's workers do not import the user's script again.
    executor = loky.ProcessPoolExecutor(workers) if workers > 1 else None
    try:
        with single_thread(), tqdm(total=0, unit=" sweeps", disable=not progress) as bar:
            yield Runner(sampler, chains, executor, bar)
    finally:
        if executor:
            executor.shutdown(kill_workers=True)


def single_thread() -> Any:
    """A context in which BLAS has one thread. Its rounding, and so the draws, depend on how many it has."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


def _run_part(sampler: Sampler, chain: Chain, stage: Stage, start: int) -> tuple[Chain, int, list[Any]]:
    deadline = time.monotonic() + _SECONDS_PER_PART
    stop = start

    def sweeps() -> Iterator[int]:
        nonlocal stop
        while stop < stage.length and (stop == start or time.monotonic() < deadline):
            yield stop
            stop += 1

    with single_thread():
        output = stage.advance(sampler, chain, sweeps())
    return chain, stop, output
