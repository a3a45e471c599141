"""Whole runs of CmdStan's own algorithms, through cmdstanpy."""

import logging
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from cmdstanpy import CmdStanModel, write_stan_json

from porbnet_stan.errors import StanError
from porbnet_stan.stan.interface import StanData

ALL_DIGITS = 18  # the default of 8 would round a chain's state
_ONE_AT_A_TIME = threading.Lock()  # cmdstanpy changes the working directory, which threads share
Columns = dict[str, np.ndarray]  # Stan's output, with the draws of one chain after another


class StanProgram:
    """A compiled program. `starts` are initial values, and methods that need one take the first."""

    def __init__(self, executable: Path) -> None:
        self._model = CmdStanModel(exe_file=executable)

    def nuts(
        self,
        data: StanData,
        starts: Sequence[StanData],
        *,
        warmup: int,
        draws: int,
        cores: int | None,
        seed: int,
        adapt_delta: float,
        show_progress: bool = False,
        **options: Any,
    ) -> Columns:
        """One chain for each start. `options` are cmdstanpy's."""
        with run_folder() as folder:
            run = self._model.sample(
                **_files(folder, data, seed),
                inits=list(starts),
                chains=len(starts),
                parallel_chains=cores,
                force_one_process_per_chain=True,  # A CmdStan with STAN_THREADS would otherwise run them differently.
                iter_warmup=warmup,
                iter_sampling=draws,
                adapt_engaged=warmup > 0,
                adapt_delta=adapt_delta if warmup > 0 else None,
                show_progress=show_progress,
                **options,
            )
            return _columns(run.column_names, run.draws(concat_chains=True))

    def advi(self, data: StanData, starts: Sequence[StanData], *, draws: int, seed: int) -> tuple[Columns, bool]:
        """Full-rank ADVI's draws, and whether it says that it converged."""
        with run_folder() as folder:
            run = self._model.variational(
                **_files(folder, data, seed),
                inits=write_json(folder / "inits.json", starts[0]),  # type: ignore[arg-type]  # takes a file too
                algorithm="fullrank",
                draws=draws,
                grad_samples=10,
                iter=20_000,
                require_converged=False,
            )
            converged = "ELBO CONVERGED" in Path(str(run.stdout_file)).read_text()
            return _columns(run.column_names, run.variational_sample), converged

    def pathfinder(self, data: StanData, starts: Sequence[StanData], *, draws: int, seed: int) -> Columns:
        """One path's draws, not resampled, so that their importance ratios can be judged."""
        with run_folder() as folder:
            run = self._model.pathfinder(
                **_files(folder, data, seed),
                inits=write_json(folder / "inits.json", starts[0]),
                num_paths=1,
                num_single_draws=draws,
                draws=draws,
                history_size=50,
                psis_resample=False,
            )
            return _columns(run.column_names, run.draws())

    def laplace(self, data: StanData, starts: Sequence[StanData], *, draws: int, seed: int) -> Columns:
        """Draws around the mode of the unconstrained parameters."""
        with run_folder() as folder:
            files = _files(folder, data, seed)
            mode = self._model.optimize(**files, inits=write_json(folder / "inits.json", starts[0]), jacobian=True)
            files["output_dir"] = folder / "laplace"  # files are named by the second, and would collide
            run = self._model.laplace_sample(**files, mode=mode, draws=draws)
            return _columns(run.column_names, run.draws())


@contextmanager
def run_folder() -> Iterator[Path]:
    """A fresh folder for one run, during which cmdstanpy's line-by-line commentary is dropped."""

    def drop(_record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("cmdstanpy")
    logger.addFilter(drop)
    try:
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="porbnet-stan-") as folder:
            try:
                yield Path(folder)
            except KeyboardInterrupt:
                _stop_runs_in(folder)
                raise
    except RuntimeError as error:
        raise StanError(f"Stan stopped with an error: {error}") from error
    finally:
        logger.removeFilter(drop)


def _stop_runs_in(folder: str) -> None:
    """cmdstanpy leaves Stan running if the interrupt went to Python alone, as a notebook's can."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                child.kill()
                child.wait()


def write_json(path: Path, values: StanData) -> str:
    # Given a dict, cmdstanpy would write a temporary file of its own and keep it until Python exits.
    write_stan_json(str(path), values)
    return str(path)


def _files(folder: Path, data: StanData, seed: int) -> dict[str, Any]:
    return {"data": write_json(folder / "data.json", data), "output_dir": folder, "sig_figs": ALL_DIGITS, "seed": seed}


def _columns(names: Sequence[str], draws: np.ndarray) -> Columns:
    return dict(zip(names, np.asarray(draws).T, strict=True))
