"""The cmdstanpy engine: one run of a CmdStan executable for each transition."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel, write_stan_json

from porbnet_stan.errors import StanError
from porbnet_stan.stan.interface import StanData, Transition

_STATISTICS = ("lp__", "accept_stat__", "treedepth__", "n_leapfrog__", "divergent__")
_ALL_DIGITS = 18  # fewer would round the chain's state


class CmdStanPyEngine:
    """Slow, since each transition starts a process, but it relies on CmdStan's command line alone."""

    def __init__(self, executable: Path) -> None:
        self._model = CmdStanModel(exe_file=executable)

    def transition(
        self,
        data: StanData,
        position: np.ndarray,
        *,
        step_size: float,
        inverse_metric: np.ndarray,
        max_depth: int,
        seed: int,
    ) -> Transition:
        with _run_folder() as folder:
            self._model.sample(
                data=_write(folder / "data.json", data),
                inits=_write(folder / "inits.json", {"position": position}),
                inv_metric=_write(folder / "metric.json", {"inv_metric": inverse_metric}),
                metric="diag_e",
                step_size=step_size,
                max_treedepth=max_depth,
                seed=seed,
                chains=1,
                iter_warmup=0,
                iter_sampling=1,
                adapt_engaged=False,
                sig_figs=_ALL_DIGITS,
                save_diagnostics=True,
                output_dir=folder,
                show_progress=False,
            )
            # This file has all of the output, and the gradient too.
            lines = next(folder.glob("*diagnostic*.csv")).read_text().splitlines()
        names, values = (line.split(",") for line in lines if line and not line.startswith("#"))
        row = np.array(values, dtype=float)
        end, _momentum, potential_gradient = row[-3 * len(position) :].reshape(3, -1)
        return Transition(end, -potential_gradient, *(row[names.index(name)] for name in _STATISTICS))

    def log_density(self, data: StanData, position: np.ndarray) -> tuple[float, np.ndarray]:
        with _run_folder() as folder:
            parameters = _write(folder / "position.json", {"position": position})
            table = self._model.log_prob(parameters, _write(folder / "data.json", data), sig_figs=_ALL_DIGITS)
        row = table.to_numpy(dtype=float)[0]
        return row[0], row[1:]


@contextmanager
def _run_folder() -> Iterator[Path]:
    """A fresh folder for one run, during which cmdstanpy's line-by-line commentary is dropped."""

    def drop(_record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("cmdstanpy")
    logger.addFilter(drop)
    try:
        with tempfile.TemporaryDirectory(prefix="porbnet-stan-") as folder:
            yield Path(folder)
    except RuntimeError as error:
        raise StanError(f"Stan stopped with an error: {error}") from error
    finally:
        logger.removeFilter(drop)


def _write(path: Path, values: StanData) -> str:
    # Given a dict, cmdstanpy would write a temporary file of its own and keep it until Python exits.
    write_stan_json(str(path), values)
    return str(path)
