"""Show how far a run has come, and estimate how long it has left."""

import math
import sys
import time
from typing import NamedTuple

from tqdm.auto import tqdm

from porbnet_stan.sampling.run_state import RunState

_USUAL_SWEEPS = 3000  # of all chains, in a fit that converges with ease
_LEAST_SECONDS = 5.0  # of sweeps, from which their pace is judged


class _Lap(NamedTuple):
    seconds: float
    sweeps: int


class Progress:
    """A bar whose end is where the run is likely to end."""

    def __init__(self, bar: tqdm) -> None:
        self.likely_length: float | None = None  # of each chain, once their mixing has been judged
        self._bar, self._done, self._left = bar, 0, 0
        self._reported: set[int] = set()
        self._last = math.nan  # the time of the last report
        self._timed, self._longest = _Lap(0.0, 0), _Lap(0.0, 0)

    @property
    def seconds_left(self) -> float:
        """The likely time to the end, which is NaN until the pace of the sweeps is known.

        The pace leaves out the longest wait for a report, in which a move may have been compiled at its first use.
        """
        seconds, sweeps = self._timed.seconds - self._longest.seconds, self._timed.sweeps - self._longest.sweeps
        return self._left * seconds / max(sweeps, 1) if seconds >= _LEAST_SECONDS else math.nan

    def seconds_until(self, state: RunState, length: int) -> float:
        """The likely time until each chain has so many sweeps after its warm-up."""
        sweeps = len(state.chains) * (sum(state.warmup) + length) - sum(state.done)
        return self.seconds_left * sweeps / max(self._left, 1)

    def begin_stage(self, state: RunState) -> None:
        chains = len(state.chains)
        likely = (self.likely_length or _USUAL_SWEEPS / chains) if state.automatic else 0
        self._left = chains * (sum(state.warmup) + max(state.length, round(likely))) - sum(state.done)
        self._bar.total = self._done + self._left
        self._bar.set_description("warm-up" if state.warmup else "sampling", refresh=False)

    def advance(self, state: RunState, chain: int, sweeps: int) -> None:
        self._done, self._left = self._done + sweeps, self._left - sweeps
        self._bar.update(sweeps)
        lap, self._last = _Lap(time.monotonic() - self._last, sweeps), time.monotonic()
        if len(self._reported) < len(state.chains):  # a chain's first part may have had to start a process and compile
            self._reported.add(chain)
        else:
            self._timed = _Lap(self._timed.seconds + lap.seconds, self._timed.sweeps + sweeps)
            self._longest = max(self._longest, lap)

    def finish(self) -> None:
        self._bar.total = self._done

    def say(self, message: str) -> None:
        """Print a line without breaking the bar."""
        self._bar.write(f"porbnet-stan: {message}", file=sys.stderr)
