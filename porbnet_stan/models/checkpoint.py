"""A file that follows a run, so that one which is killed can go on."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from typing import cast

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Design
from porbnet_stan.data.labels import canonical
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.choosing.candidates import Choosable
from porbnet_stan.records import same_records
from porbnet_stan.results.chains import ChainPosterior, chain_contents, read_chains
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.run import Run
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.storage.files import remove_partials, writable
from porbnet_stan.storage.netcdf import read_file, reading, write_file

SECONDS_BETWEEN = 5.0
_MOST_TIME_SHARE = 0.05  # that writing may take


class Checkpoint:
    """A checkpoint has the format of a saved fit. Until the run has finished, ArviZ's groups are left out."""

    def __init__(self, path: str | PathLike) -> None:
        self._path = writable("checkpoint", path)
        self._next = 0.0
        self._failing = False

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def resume(
        self, request: Choosable, design: Design, options: Mapping[str, object]
    ) -> tuple[BoundModel, Run, RunState] | None:
        """The run so far, if there is one. A file from another call is refused, and never overwritten."""
        remove_partials(self._path)
        if not self._path.exists():
            return None
        contents = read_file(self._path)
        if contents.fit["result"]["kind"] != ChainPosterior.kind:
            raise self._mismatch(["model"])
        with reading(self._path):
            bound, _, run, state = read_chains(contents)
        if state is None:
            raise ValueError(f"The checkpoint {self._path} is from a later release's sampler. Upgrade porbnet-stan.")
        earlier, rows = cast(Choosable, run.request), bound.design
        if run.choices is None:  # the call that wrote it meant the plain model by leaving things out
            request, earlier = _plain(request, bound), _plain(earlier, bound)
        elif earlier.family is None:
            rows = replace(rows, known={})
        pairs: dict[str, tuple[object, object]] = {
            "model": (bound.record_specification(request), bound.record_specification(earlier)),
            "data": (_data(design, rows), _data(rows, rows)),
            "data's labels": (_labels(design), _labels(bound.design)),
        }
        # A call that names no seed takes over the one that was drawn for it before.
        pairs |= {name: (v, run.options[name]) for name, v in options.items() if name != "seed" or v is not None}
        if differences := [name for name, pair in pairs.items() if not same_records(*pair)]:
            raise self._mismatch(differences)
        return bound, run, state

    def write(self, bound: BoundModel, run: Run, state: RunState) -> None:
        started = time.monotonic()
        draws = state.collect() if state.stored else None
        with self._sparing_the_run():
            write_file(self._path, chain_contents(bound, draws, run, state, complete=False), {})
        self._next = started + max(SECONDS_BETWEEN, (time.monotonic() - started) / _MOST_TIME_SHARE)

    def finish(self, fit: PoRBNetFit) -> None:
        """Replace the checkpoint with the saved fit."""
        with self._sparing_the_run():
            fit.save(self._path)

    def _mismatch(self, differences: list[str]) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} is from a fit that differs in its {' and '.join(differences)}. "
            "Repeat that call, or name another file. For more draws, use pn.extend(pn.load(...))."
        )

    @contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """A full disk must not cost the draws that are in memory. A run of failures gives one warning."""
        try:
            yield
        except OSError as error:
            if not self._failing:
                message = f"The checkpoint {self._path} could not be updated ({error.strerror or error})."
                warnings.warn(f"{message} The run goes on, so save its fit elsewhere.", stacklevel=1)
            self._failing = True
        else:
            self._failing = False


def _plain(model: Choosable, bound: BoundModel) -> Choosable:
    """A model that states the plain choice wherever it left one open. It may lack the bound model's terms."""
    for text in (each.text for each in bound.mean.smooths.values()):
        with suppress(ValueError):
            if (prior := model.smooth_prior(text)) and prior.warp is None:
                model = model.with_smooth(text, warp=False)
    return model.with_options(family=model.family or Gaussian())


def _data(design: Design, like: Design) -> list[object]:
    """The values of the rows, whatever their columns are called.

    Format 2 held a covariate less its mean, so a value that differs from its `like` only by rounding counts as that.
    """
    x, other = design.x.values, like.x.values
    if x.shape == other.shape:
        x = np.where(np.abs(x - other) <= 2 * np.spacing(np.abs(other).max(axis=0)), other, x)
    return [x, design.x.clocks, design.response.values, dict(design.known)]


def _labels(design: Design) -> list[list[str]]:
    """What the codes among the values stand for."""
    levels = [own for each in design.predictors for own in each.labels]
    return [[*map(canonical, each)] for each in (*levels, design.response.levels) if each]
