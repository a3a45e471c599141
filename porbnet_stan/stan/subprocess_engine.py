"""The cmdstanpy engine runs a CmdStan executable once for each transition."""

from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel

from porbnet_stan.stan.cmdstan_runs import ALL_DIGITS, run_folder, write_json
from porbnet_stan.stan.interface import StanData, Transition

_STATISTICS = ("lp__", "accept_stat__", "treedepth__", "n_leapfrog__", "divergent__")


class CmdStanPyEngine:
    """This engine is slow, since each transition starts a process, but it relies on CmdStan's command line alone."""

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
        with run_folder() as folder:
            self._model.sample(
                data=write_json(folder / "data.json", data),
                inits=write_json(folder / "inits.json", {"position": position}),
                inv_metric=write_json(folder / "metric.json", {"inv_metric": inverse_metric}),
                metric="diag_e",
                step_size=step_size,
                max_treedepth=max_depth,
                seed=seed,
                chains=1,
                iter_warmup=0,
                iter_sampling=1,
                adapt_engaged=False,
                sig_figs=ALL_DIGITS,
                save_diagnostics=True,
                output_dir=folder,
                show_progress=False,
            )
            # The diagnostic file holds all of the output, and the gradient too.
            lines = next(folder.glob("*diagnostic*.csv")).read_text().splitlines()
        names, values = (line.split(",") for line in lines if line and not line.startswith("#"))
        row = np.array(values, dtype=float)
        end, _momentum, potential_gradient = row[-3 * len(position) :].reshape(3, -1)
        return Transition(end, -potential_gradient, *(row[names.index(name)] for name in _STATISTICS))

    def log_density(self, data: StanData, position: np.ndarray) -> tuple[float, np.ndarray]:
        with run_folder() as folder:
            parameters = write_json(folder / "position.json", {"position": position})
            table = self._model.log_prob(parameters, write_json(folder / "data.json", data), sig_figs=ALL_DIGITS)
        row = table.to_numpy(dtype=float)[0]
        return row[0], row[1:]
