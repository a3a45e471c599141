"""Save and load fits of every kind."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from porbnet_stan.baselines.gp_fit import GPFit
from porbnet_stan.baselines.results import BaselineFit
from porbnet_stan.files import as_path
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.fixed import FixedRBFFit
from porbnet_stan.results.groups import datasets, usual_groups
from porbnet_stan.results.porbnet import PoRBNetFit
from porbnet_stan.storage.codec import decode, encode
from porbnet_stan.storage.netcdf import damaged, read_file, write_file

MOST_POINTWISE_VALUES = 5_000_000  # draws times rows, for the pointwise groups to be saved
_KINDS: dict[str, type[Fit]] = {"porbnet": PoRBNetFit, "fixed": FixedRBFFit, "baseline": BaselineFit, "gp": GPFit}


def load(path: str | PathLike) -> Fit:
    """A fit that `Fit.save` wrote, in this release or an earlier one. Stan is not needed.

    A checkpoint opens too, as a fit that is not ``complete`` if its run was stopped.
    """
    path = as_path("path", path)
    kind, parts = read_parts(path)
    if kind is PoRBNetFit and not parts["progress"].stored:
        raise ValueError(f"{path} is a checkpoint that has no draws yet. To go on, repeat the call that wrote it.")
    return kind(**parts)


def save(fit: Fit, path: Path) -> None:
    small = fit._n_draws * len(fit._y.values) <= MOST_POINTWISE_VALUES
    names = [name for name in usual_groups(fit) if small or name not in ("log_likelihood", "posterior_predictive")]
    write_parts(path, type(fit), fit._parts(), datasets(fit, names))


def write_parts(path: Path, kind: type[Fit], parts: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> None:
    """`parts` are the arguments of the fit's class."""
    name = next(name for name, each in _KINDS.items() if each is kind)
    tree, arrays = encode(parts, lambda intensity: intensity._tabulated(parts["resolved"].geometry))
    write_file(path, {"kind": name, "parts": tree}, arrays, groups)


def read_parts(path: Path) -> tuple[type[Fit], dict[str, Any]]:
    tree, arrays = read_file(path)
    try:
        return _KINDS[tree["kind"]], decode(tree["parts"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
