"""Run a stage for all chains, part by part, with a progress bar."""

import copy
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm.auto import tqdm

from porbnet_stan.errors import StanError
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.sampling.chain import Chain, Stage
from porbnet_stan.sampling.crew import Crew
from porbnet_stan.sampling.processes import deferred_interrupt
from porbnet_stan.sampling.progress import Progress
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.sampler import Sampler

_SECONDS_PER_PART = 0.3  # how often a chain reports back
_ROWS_PER_SECOND = 300_000  # the data travel with each part, so many rows need longer ones


class OutOfTime(Exception):
    """A run has reached its deadline."""


class Runner:
    """A runner advances a `RunState` part by part. The state is whole between parts, so a run can stop after any."""

    def __init__(
        self, sampler: Sampler, crew: Crew, progress: Progress, check: Callable[[], None], deadline: float
    ) -> None:
        self._sampler = sampler
        self._crew = crew
        self.progress = progress
        self._check_interrupt = check
        self._deadline = deadline

    def finish_stage(self, state: RunState, after_part: Callable[[], None]) -> None:
        """Run every chain to the end of the present stage, and call `after_part` each time that one reports back."""
        stage = state.stage
        ready = deque(index for index, done in enumerate(state.done) if done < stage.length)
        self.progress.begin_stage(state)
        running: dict[Future, int] = {}
        try:
            while ready or running:
                self._check_interrupt()
                if (left := self._deadline - time.monotonic()) <= 0:
                    raise OutOfTime
                while self._crew.has_room(len(ready), len(running)):
                    index = ready.popleft()
                    running[self._submit(state.chains[index], stage, state.done[index], left, here=False)] = index
                if ready and self._crew.works_here:
                    index = ready.popleft()
                    running[self._submit(state.chains[index], stage, state.done[index], left, here=True)] = index
                for future in wait(running, min(_SECONDS_PER_PART, left) + 0.1, FIRST_COMPLETED).done:
                    index, (chain, stop, output) = running.pop(future), future.result()
                    self.progress.advance(state, index, stop - state.done[index])
                    state.chains[index], state.done[index] = chain, stop
                    state.outputs[index] += output
                    if stop < stage.length:
                        ready.append(index)
                    after_part()
        except BrokenExecutor as error:
            raise StanError(
                "A process that ran a chain has died. The usual cause is too little memory: try fewer cores."
            ) from error
        finally:
            for future in running:  # the caller's executor would otherwise go on to run those that wait
                future.cancel()

    def _submit(self, chain: Chain, stage: Stage, start: int, seconds_left: float, here: bool) -> Future:
        seconds = min(_SECONDS_PER_PART + self._sampler.n_rows / _ROWS_PER_SECOND, seconds_left)
        if self._crew.executor and not here:
            return self._crew.executor.submit(_run_part, self._sampler, chain, stage, start, seconds)
        future: Future = Future()
        future.set_result(_run_part(self._sampler, chain, stage, start, seconds))
        return future


@contextmanager
def open_runner(sampler: Sampler, crew: Crew, show: bool, deadline: float) -> Iterator[Runner]:
    """Open a runner. The `deadline` is a time on the monotonic clock."""
    with ExitStack() as stack:
        check = stack.enter_context(deferred_interrupt())
        stack.enter_context(single_thread())
        # The bar's pace is that of the whole run, since the parts end at uneven times.
        bar = stack.enter_context(tqdm(total=0, unit=" sweeps", disable=not show, smoothing=0))
        yield Runner(sampler, crew, Progress(bar), check, deadline)


def _run_part(sampler: Sampler, chain: Chain, stage: Stage, start: int, seconds: float) -> tuple[Chain, int, list[Any]]:
    """Advance a copy of the chain for one part, so that a part that fails or is run twice does no harm."""
    chain, stop = copy.deepcopy(chain), start
    deadline = time.monotonic() + seconds

    def sweeps() -> Iterator[int]:
        nonlocal stop
        while stop < stage.length and (stop == start or time.monotonic() < deadline):
            yield stop
            stop += 1

    with single_thread():
        output = stage.advance(sampler, chain, sweeps())
    return chain, stop, output
