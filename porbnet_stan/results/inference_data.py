"""A fit's draws as the groups of ArviZ's data format."""

from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from porbnet_stan.data.checks import check_choice
from porbnet_stan.results.arviz_adapter import container
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind
from porbnet_stan.results.summary import time_units
from porbnet_stan.terms.base import Curve
from porbnet_stan.terms.group_effects import GroupEffects

MOST_POINTWISE_VALUES = 500_000_000  # draws times rows: 4 GB for each group
MOST_SAVED_VALUES = 5_000_000  # draws times rows, for those groups to be saved
_POINTWISE = ("log_likelihood", "posterior_predictive")
_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}
# The dimensions of the variables that have labels. Any other belongs to the smooths.
_DIMENSIONS = {
    "coefficient": "term",
    "lengthscale_ratio": "other_input",
    "group_sd": "effect",
    "group_correlation": "effect_pair",
    "group_effect": "group",
}


def to_arviz(posterior: Posterior, groups: Iterable[str] | None) -> Any:
    names = usual_groups(posterior) if groups is None else [groups] if isinstance(groups, str) else list(groups)
    for name in names:
        check_choice("Each of groups", name, _GROUPS)
    size = posterior.n_draws * posterior.n_rows
    if groups is None and size > MOST_POINTWISE_VALUES:
        raise ValueError(
            f"The log_likelihood and posterior_predictive groups would take {8 * size / 1e9:.0f} GB each. "
            'Name the groups that you want, such as groups=["posterior", "sample_stats"].'
        )
    return container(datasets(posterior, names))


def usual_groups(posterior: Posterior) -> list[str]:
    usual = {"sample_stats": posterior.run.kind is Kind.CHAINS, "log_likelihood": posterior.run.kind.has_loo}
    return [name for name in _GROUPS if usual.get(name, True)]


def datasets(posterior: Posterior, names: Iterable[str]) -> dict[str, xr.Dataset]:
    attributes = {"inference_library": "porbnet_stan", "inference_library_version": version("porbnet-stan")}
    attributes |= {"method": posterior.run.method, "seed": str(posterior.run.seed), **posterior.run.details}
    attributes["complete"] = str(posterior.complete)
    return {name: _GROUPS[name](posterior).assign_attrs(attributes) for name in names}


def saved_groups(posterior: Posterior) -> dict[str, xr.Dataset]:
    """The groups that a file holds. A large fit's leaves out those with a value for each draw and row."""
    small = posterior.n_draws * posterior.n_rows <= MOST_SAVED_VALUES
    return datasets(posterior, [name for name in usual_groups(posterior) if small or name not in _POINTWISE])


def _posterior(posterior: Posterior) -> xr.Dataset:
    scalars = posterior.scalars()
    dataset = _sampled(
        posterior, {name: v for name, v in scalars.items() if "[" not in name} | posterior.on_grid(), "grid"
    )
    labelled: dict[str, dict[str, np.ndarray]] = {}
    for name in (name for name in scalars if "[" in name):
        stem, _, label = name[:-1].partition("[")
        labelled.setdefault(stem, {})[label] = scalars[name]
    for own in posterior.predictors:
        effects = {label: v for term, draws in own.drawn(GroupEffects) for label, v in term.effects(draws).items()}
        if effects:
            labelled[f"{own.parameter}:group_effect" if own.parameter else "group_effect"] = effects
    for stem, members in labelled.items():
        parameter, colon, name = stem.rpartition(":")
        of_all_smooths = members.keys() == labelled.get(f"{parameter}{colon}n_units", {}).keys()
        dimension = parameter + colon + _DIMENSIONS.get(name, "smooth" if of_all_smooths else f"{name}_smooth")
        dataset[stem] = ("chain", "draw", dimension), posterior.by_chain(np.column_stack(list(members.values())))
        dataset.coords[dimension] = list(members)
    for term, draws in posterior.drawn(Curve):
        for name, (dimensions, values) in term.arrays(draws).items():
            dataset[name] = ("chain", "draw", *dimensions), posterior.by_chain(values)
    for name, unit in time_units(posterior).items():
        if unit and name in dataset:
            dataset[name].attrs["unit"] = unit  # xarray would read "units" as a reason to decode
    return dataset.assign_coords(
        grid=posterior.design.inputs.shown(posterior.grid)
        if posterior.grid.ndim == 1
        else np.arange(len(posterior.grid))
    )


def _sample_stats(posterior: Posterior) -> xr.Dataset:
    return _sampled(
        posterior, {name: each.astype(_TYPES.get(name, float)) for name, each in posterior.statistics().items()}
    )


def _log_likelihood(posterior: Posterior) -> xr.Dataset:
    return _pointwise(posterior, posterior.log_likelihood)


def _posterior_predictive(posterior: Posterior) -> xr.Dataset:
    rng = np.random.default_rng(posterior.run.seed)
    return _pointwise(
        posterior, lambda rows: posterior.observation(posterior.design.rows[rows]).sample(rng), _type_of_y(posterior)
    )


def _observed_data(posterior: Posterior) -> xr.Dataset:
    return xr.Dataset(
        {"y": ("row", posterior.y.values.astype(_type_of_y(posterior)))}, {"row": np.arange(posterior.n_rows)}
    )


def _constant_data(posterior: Posterior) -> xr.Dataset:
    """x, or a formula's predictors by name. A DataTree reads a slash as a path, so that becomes a division slash."""
    dataset = xr.Dataset(coords={"row": np.arange(posterior.n_rows)})
    for name, values in posterior.design.convention.variables(posterior.design):
        name = name.replace("/", "∕")
        while name in dataset.variables or name in ("", "."):
            name += "_"
        dataset[name] = ("row", "input")[: values.ndim], values.copy()
    return dataset


def _type_of_y(posterior: Posterior) -> type:
    """ArviZ plots whole numbers as counts."""
    return np.int64 if posterior.family.discrete else np.float64


def _pointwise(posterior: Posterior, compute: Callable[[slice], np.ndarray], dtype: type = float) -> xr.Dataset:
    values: np.ndarray = np.empty((posterior.n_draws, posterior.n_rows), dtype)
    for rows in posterior.chunks(values.shape[1]):
        values[:, rows] = compute(rows)
    return _sampled(posterior, {"y": values}, "row").assign_coords(row=np.arange(values.shape[1]))


def _sampled(posterior: Posterior, variables: dict[str, np.ndarray], *extra: str) -> xr.Dataset:
    dimensions = ("chain", "draw", *extra)
    dataset = xr.Dataset({name: (dimensions[: v.ndim + 1], posterior.by_chain(v)) for name, v in variables.items()})
    return dataset.assign_coords(
        chain=np.arange(posterior.chains), draw=np.arange(posterior.n_draws // posterior.chains)
    )


_GROUPS: dict[str, Callable[[Posterior], xr.Dataset]] = {
    "posterior": _posterior,
    "sample_stats": _sample_stats,
    "log_likelihood": _log_likelihood,
    "posterior_predictive": _posterior_predictive,
    "observed_data": _observed_data,
    "constant_data": _constant_data,
}
