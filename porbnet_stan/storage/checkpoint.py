"""A file that follows a run, so that one which is killed can go on."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np

from porbnet_stan.design import Design
from porbnet_stan.files import remove_partials, writable
from porbnet_stan.resolve import Resolved
from porbnet_stan.results.porbnet import PoRBNetFit
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.progress import Progress
from porbnet_stan.storage.codec import encode
from porbnet_stan.storage.fits import read_parts, write_parts

SECONDS_BETWEEN = 5.0
_MOST_TIME_SHARE = 0.05  # that writing may take


class Checkpoint:
    """It has the format of a saved fit. Until the run has finished, ArviZ's groups are left out."""

    def __init__(self, path: str | PathLike) -> None:
        self._path = writable("checkpoint", path)
        self._next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def resume(self, request: Any, design: Design, options: Mapping[str, Any]) -> tuple[Resolved, Run, Progress] | None:
        """The run so far, if there is one. A file from another call is refused, and never overwritten."""
        remove_partials(self._path)
        if not self._path.exists():
            return None
        kind, parts = read_parts(self._path)
        if kind is not PoRBNetFit:
            differences = ["model"]
        else:
            resolved, run = parts["resolved"], parts["run"]
            # A call that names no seed takes over the one that was drawn for it before.
            given = {name: value for name, value in options.items() if name != "seed" or value is not None}
            pairs = {"model": (request, run.request), "data": (_data(design), _data(resolved.design))}
            pairs |= {name: (value, run.options[name]) for name, value in given.items()}
            differences = [name for name, pair in pairs.items() if not _same(*pair, resolved)]
        if differences:
            raise ValueError(
                f"The checkpoint {self._path} is from a fit that differs in its {' and '.join(differences)}. "
                "Repeat that call, or name another file. For more draws, use pn.extend(pn.load(...))."
            )
        return resolved, run, parts["progress"]

    def write(self, resolved: Resolved, run: Run, progress: Progress) -> None:
        started = time.monotonic()
        progress.compact()
        with self._sparing_the_run():
            write_parts(self._path, PoRBNetFit, {"resolved": resolved, "run": run, "progress": progress}, {})
        self._next = started + max(SECONDS_BETWEEN, (time.monotonic() - started) / _MOST_TIME_SHARE)

    def finish(self, fit: PoRBNetFit) -> None:
        with self._sparing_the_run():
            fit.save(self._path)

    @contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """Only the first write may fail. Later, a full disk must not cost the draws that are in memory."""
        try:
            yield
        except (OSError, RuntimeError) as error:
            if not self._next:
                raise
            warnings.warn(f"The checkpoint {self._path} could not be updated ({error}). The run goes on.", stacklevel=1)


def _data(design: Design) -> list[Any]:
    assert design.y is not None
    return [design.x.values, design.x.clocks, design.y.values, design.encoded, design.known]


def _same(first: Any, second: Any, resolved: Resolved) -> bool:
    (tree, arrays), (other, others) = (
        encode(each, lambda intensity: intensity._tabulated(resolved.geometry)) for each in (first, second)
    )
    return tree == other and all(np.array_equal(array, others[name]) for name, array in arrays.items())
