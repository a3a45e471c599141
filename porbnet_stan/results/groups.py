"""A fit's draws as the groups of ArviZ's data format."""

from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from porbnet_stan.results.arviz_adapter import container
from porbnet_stan.results.run import Kind
from porbnet_stan.time_options import LENGTHS
from porbnet_stan.validation import check_choice

if TYPE_CHECKING:
    from porbnet_stan.results.fit import Fit

MOST_POINTWISE_VALUES = 500_000_000  # draws times rows: 4 GB for each group
_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}
_LABELLED = {"coefficient": "term", "lengthscale_ratio": "other_input"}


def to_arviz(fit: "Fit", groups: Iterable[str] | None) -> Any:
    names = usual_groups(fit) if groups is None else [groups] if isinstance(groups, str) else list(groups)
    for name in names:
        check_choice("Each of groups", name, _GROUPS)
    size = fit._n_draws * len(fit._y.values)
    if groups is None and size > MOST_POINTWISE_VALUES:
        raise ValueError(
            f"The log_likelihood and posterior_predictive groups would take {8 * size / 1e9:.0f} GB each. "
            'Name the groups that you want, such as groups=["posterior", "sample_stats"].'
        )
    return container(datasets(fit, names))


def usual_groups(fit: "Fit") -> list[str]:
    usual = {"sample_stats": fit._run.kind is Kind.CHAINS, "log_likelihood": fit._run.kind.has_loo}
    return [name for name in _GROUPS if usual.get(name, True)]


def datasets(fit: "Fit", names: Iterable[str]) -> dict[str, xr.Dataset]:
    attributes = {"inference_library": "porbnet_stan", "inference_library_version": version("porbnet-stan")}
    attributes |= {"method": fit._run.method, "seed": str(fit._run.seed), **fit._run.details}
    attributes["complete"] = str(fit.complete)
    return {name: _GROUPS[name](fit).assign_attrs(attributes) for name in names}


def units_of(fit: "Fit") -> dict[str, str]:
    """Of the variables that are measured in time."""
    return dict.fromkeys(LENGTHS, "days") | {"squared_intensity": "1/day²"} if fit._x.clock else {}


def _posterior(fit: "Fit") -> xr.Dataset:
    scalars = fit._scalars()
    dataset = _sampled(fit, {name: v for name, v in scalars.items() if "[" not in name} | fit._on_grid(), "grid")
    for stem, dimension in _LABELLED.items():
        if members := {name[len(stem) + 1 : -1]: v for name, v in scalars.items() if name.startswith(f"{stem}[")}:
            dataset[stem] = ("chain", "draw", dimension), fit._by_chain(np.column_stack(list(members.values())))
            dataset.coords[dimension] = list(members)
    for name, (dimensions, values) in fit._units().items():
        dataset[name] = ("chain", "draw", *dimensions), fit._by_chain(values)
    for name in units_of(fit).keys() & dataset.keys():
        dataset[name].attrs["unit"] = units_of(fit)[name]  # xarray would read "units" as a reason to decode
    return dataset.assign_coords(grid=fit._x.shown(fit._grid) if fit._grid.ndim == 1 else np.arange(len(fit._grid)))


def _sample_stats(fit: "Fit") -> xr.Dataset:
    return _sampled(fit, {name: each.astype(_TYPES.get(name, float)) for name, each in fit._statistics().items()})


def _log_likelihood(fit: "Fit") -> xr.Dataset:
    return _pointwise(fit, fit._log_likelihood)


def _posterior_predictive(fit: "Fit") -> xr.Dataset:
    rng = np.random.default_rng(fit._run.seed)
    return _pointwise(fit, lambda rows: fit._observation(fit._design.rows[rows]).sample(rng), _type_of_y(fit))


def _observed_data(fit: "Fit") -> xr.Dataset:
    return _column("y", fit._y.values.astype(_type_of_y(fit)))


def _type_of_y(fit: "Fit") -> type:
    """ArviZ plots whole numbers as counts."""
    return np.int64 if fit._family._link else np.float64


def _pointwise(fit: "Fit", compute: Callable[[slice], np.ndarray], dtype: type = float) -> xr.Dataset:
    values: np.ndarray = np.empty((fit._n_draws, len(fit._y.values)), dtype)
    for rows in fit._chunks(values.shape[1]):
        values[:, rows] = compute(rows)
    return _sampled(fit, {"y": values}, "row").assign_coords(row=np.arange(values.shape[1]))


def _sampled(fit: "Fit", variables: dict[str, np.ndarray], *extra: str) -> xr.Dataset:
    dimensions = ("chain", "draw", *extra)
    dataset = xr.Dataset({name: (dimensions[: v.ndim + 1], fit._by_chain(v)) for name, v in variables.items()})
    return dataset.assign_coords(chain=np.arange(fit._chains), draw=np.arange(fit._n_draws // fit._chains))


def _column(name: str, values: np.ndarray) -> xr.Dataset:
    return xr.Dataset({name: (("row", "input")[: values.ndim], values.copy())}, {"row": np.arange(len(values))})


_GROUPS: dict[str, Callable[["Fit"], xr.Dataset]] = {
    "posterior": _posterior,
    "sample_stats": _sample_stats,
    "log_likelihood": _log_likelihood,
    "posterior_predictive": _posterior_predictive,
    "observed_data": _observed_data,
    "constant_data": lambda fit: _column("x", fit._x.shown(fit._x.values)),
}
