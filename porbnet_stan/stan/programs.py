"""Load the programs that CmdStan runs from start to end."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.stan.build import build

if TYPE_CHECKING:
    from porbnet_stan.stan.cmdstan_runs import Columns, StanProgram

_NUTS_STATISTICS = {
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@cache
def whole_program(source: Path) -> "StanProgram":
    """Return the program in `source`, compiling it first if the cache does not hold it."""
    from porbnet_stan.stan.cmdstan_runs import StanProgram  # Most fits never need cmdstanpy.

    return StanProgram(build(source, "cmdstanpy"))


def nuts_statistics(columns: "Columns") -> dict[str, np.ndarray]:
    """Return the statistics of NUTS in Stan's output, under ArviZ's names."""
    return {new: columns[old] for old, new in _NUTS_STATISTICS.items()}
