"""Run CmdStan's own algorithms from start to end, through cmdstanpy."""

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

ALL_DIGITS = 18  # CmdStan's default of 8 digits would round a chain's state.
_ONE_AT_A_TIME = threading.Lock()  # cmdstanpy changes the working directory, which threads share.
Columns = dict[str, np.ndarray]  # Each column of Stan's output holds the draws of one chain after another.


class StanProgram:
    """A StanProgram runs CmdStan's algorithms on one compiled program.

    Each method takes initial values in `starts`. A method that needs only one start takes the first.
    """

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
        """Run one chain of NUTS from each start, passing `options` on to cmdstanpy."""
        with run_folder() as folder:
            run = self._model.sample(
                **_files(folder, data, seed),
                inits=list(starts),
                chains=len(starts),
                parallel_chains=cores,
                force_one_process_per_chain=True,  # A CmdStan with STAN_THREADS would run all chains in one.
                iter_warmup=warmup,
                iter_sampling=draws,
                adapt_engaged=warmup > 0,
                adapt_delta=adapt_delta if warmup > 0 else None,
                show_progress=show_progress,
                **options,
            )
            return _columns(run.column_names, run.draws(concat_chains=True))

    def advi(self, data: StanData, starts: Sequence[StanData], *, draws: int, seed: int) -> tuple[Columns, bool]:
        """Return the draws of full-rank ADVI, and whether ADVI reports that it converged."""
        with run_folder() as folder:
            run = self._model.variational(
                **_files(folder, data, seed),
                # cmdstanpy accepts a file of initial values, although its annotation does not say so.
                inits=write_json(folder / "inits.json", starts[0]),  # type: ignore[arg-type]
                algorithm="fullrank",
                draws=draws,
                # With Stan's defaults it stops on the noise of its objective, while its sds are still off by half.
                grad_samples=30,
                elbo_samples=300,
                tol_rel_obj=0.002,
                iter=20_000,
                require_converged=False,
            )
            converged = "ELBO CONVERGED" in Path(str(run.stdout_file)).read_text()
            return _columns(run.column_names, run.variational_sample), converged

    def pathfinder(self, data: StanData, starts: Sequence[StanData], *, draws: int, seed: int) -> Columns:
        """Return the draws of one Pathfinder path, not resampled, so that their importance ratios can be judged."""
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
        """Return draws from the Laplace approximation at the mode of the unconstrained parameters."""
        with run_folder() as folder:
            files = _files(folder, data, seed)
            mode = self._model.optimize(**files, inits=write_json(folder / "inits.json", starts[0]), jacobian=True)
            # cmdstanpy names its files by the time in seconds, so two runs in one folder would collide.
            files["output_dir"] = folder / "laplace"
            run = self._model.laplace_sample(**files, mode=mode, draws=draws)
            return _columns(run.column_names, run.draws())


@contextmanager
def run_folder() -> Iterator[Path]:
    """Yield a fresh folder for one run, and drop cmdstanpy's line-by-line commentary while the run lasts."""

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
    """Kill the child processes that work in `folder`.

    cmdstanpy leaves Stan running if an interrupt went to Python alone, as a notebook's interrupt can.
    """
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
