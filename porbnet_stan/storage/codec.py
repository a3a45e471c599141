"""Between the package's objects and a tree of JSON values with a set of named arrays.

Reading builds only the classes that are listed here, so a file can run no code. Their names and fields are the
format: a change to either needs a new version and a migration in `netcdf`.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.dates import DATES
from porbnet_stan.intensity import FixedIntensity
from porbnet_stan.results.run import Kind

_CLASSES = {
    "approximate.estimate": ["Estimate"],
    "approximate.frame": ["Frame"],
    "approximate.gaussian": ["Approximation"],
    "approximate.problem": ["RBFProblem"],
    "baselines.brbfn": ["BRBFN"],
    "baselines.gp": ["GP"],
    "baselines.layers": ["BNN"],
    "baselines.lgp": ["LGP"],
    "baselines.prepared": ["Prepared"],
    "baselines.results": ["BaselineDraws"],
    "covariates": ["CategoricalCovariate", "NumericCovariate"],
    "data": ["Column", "Scaling"],
    "dates": ["Clock"],
    "design": ["Design"],
    "families": ["Binomial", "Gaussian", "NegativeBinomial", "StudentT"],
    "fixed_model": ["FixedRBFNet", "RidgeRBFNet"],
    "geometry": ["Geometry"],
    "intensity": ["ConstantIntensity", "CoxIntensity", "FixedIntensity", "LengthscaleTable"],
    "model": ["PoRBNet"],
    "networks": ["Networks"],
    "priors": ["Gamma", "HalfNormal", "LogNormal", "Normal"],
    "resolve": ["Resolved"],
    "results.run": ["Run"],
    "sampling.basis": ["Basis"],
    "sampling.chain": ["Chain"],
    "sampling.collapsed.metric": ["CollapsedMetric"],
    "sampling.collapsed.state": ["CollapsedState"],
    "sampling.draws": ["Draws"],
    "sampling.fields": ["CoxField", "TabulatedField", "UntiedField"],
    "sampling.kernels": ["Matern32", "SquaredExponential"],
    "sampling.noise_field": ["NoiseField"],
    "sampling.paper.state": ["PaperState"],
    "sampling.problem": ["NetworkPrior"],
    "sampling.progress": ["Progress"],
    "sampling.sampler": ["Tuning"],
    "sampling.scales": ["Scale", "Scales"],
    "sampling.table": ["Grid"],
}
_MODULES = {name: f"porbnet_stan.{module}" for module, names in _CLASSES.items() for name in names}
_LEFT_OUT = {("Column", "index")}  # the training rows' labels serve only the messages about bad input

Arrays = dict[str, np.ndarray]


def encode(value: Any, tabulate: Callable[[FixedIntensity], FixedIntensity] | None = None) -> tuple[Any, Arrays]:
    """Each array is named for where it was first met. `tabulate` takes the user's function out of an intensity."""
    arrays: Arrays = {}
    names: dict[int, str] = {}

    def walk(part: Any, path: str) -> Any:
        if isinstance(part, np.ndarray):
            if (name := names.setdefault(id(part), path)) == path:
                arrays[name] = part
            # The order decides how BLAS rounds, and so whether a chain goes on to the same draws.
            return {"type": "array", "name": name, "order": "F" if np.isfortran(part) else "C"}
        if isinstance(part, FixedIntensity) and tabulate:
            part = tabulate(part)
        if type(part).__module__ == _MODULES.get(kind := type(part).__name__):
            return {"type": kind, "fields": {n: walk(v, f"{path}.{n}") for n, v in _fields(part).items()}}
        if isinstance(part, Mapping):
            return {"type": "dict", "fields": {n: walk(v, f"{path}.{n}") for n, v in part.items()}}
        if isinstance(part, list | tuple):
            items = [walk(each, f"{path}.{i}") for i, each in enumerate(part)]
            return items if isinstance(part, list) else {"type": "tuple", "items": items}
        return _encode_leaf(part)

    return walk(value, "fit"), arrays


def decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(node, list):
        return [decode(each, arrays) for each in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "array":
            return np.asarray(arrays[node["name"]], order=node["order"])
        case "tuple":
            return tuple(decode(node["items"], arrays))
        case "date":
            return pd.Timestamp(node["value"])
        case "duration":
            return pd.Timedelta(np.timedelta64(node["value"], node["unit"]))
        case "kind":
            return Kind[node["value"]]
        case "generator":
            generator = np.random.Generator(np.random.PCG64(0))
            generator.bit_generator.state = node["value"]
            return generator
        case kind:
            values = {name: decode(each, arrays) for name, each in node["fields"].items()}
            return values if kind == "dict" else getattr(import_module(_MODULES[kind]), kind)(**values)


def _fields(part: Any) -> dict[str, Any]:
    names = [each.name for each in fields(part)] if is_dataclass(part) else getattr(part, "_fields", ())
    return {name: getattr(part, name) for name in names if (type(part).__name__, name) not in _LEFT_OUT}


def _encode_leaf(leaf: Any) -> Any:
    if leaf is None or isinstance(leaf, str):
        return leaf
    if isinstance(leaf, DATES):
        return {"type": "date", "value": pd.Timestamp(leaf).isoformat()}
    if isinstance(leaf, pd.Timedelta):
        return {"type": "duration", "value": int(leaf.to_timedelta64().astype(np.int64)), "unit": leaf.unit}
    if isinstance(leaf, Kind):
        return {"type": "kind", "value": leaf.name}
    if isinstance(leaf, np.random.Generator):
        return {"type": "generator", "value": leaf.bit_generator.state}
    if isinstance(leaf, bool | np.bool_):
        return bool(leaf)
    if isinstance(leaf, Real):
        return int(leaf) if isinstance(leaf, Integral) else float(leaf)
    raise TypeError(f"A file cannot hold {leaf!r}, which is a {type(leaf).__name__}.")
