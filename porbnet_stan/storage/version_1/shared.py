"""The parts that every kind of version 1 fit has. Each of its objects is a dict here, with its class as ``type``."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

Record = dict[str, Any]
_PRIORS = ("Gamma", "HalfNormal", "LogNormal", "Normal")
_KNOWN_OPTIONS = {"Gaussian": "known_sd", "Binomial": "trials", "NegativeBinomial": "exposure"}


def decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The tree with its arrays in place, its tuples as lists, and each object's fields beside its type."""
    if isinstance(node, list):
        return [decode(each, arrays) for each in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "array":
            return np.asarray(arrays[node["name"]], order=node["order"])
        case "tuple":
            return decode(node["items"], arrays)
        case "date" | "duration":
            return node
        case "kind" | "generator":
            return node["value"]
        case kind:
            fields = {name: decode(each, arrays) for name, each in node["fields"].items()}
            return fields if kind == "dict" else {"type": kind, **fields}


def specification(node: Any) -> Any:
    """A model, a family, an intensity or a prior, or the value of one of their options."""
    if isinstance(node, list):
        return [specification(each) for each in node]
    if not isinstance(node, dict):
        return node
    kind, fields = node["type"], {name: each for name, each in node.items() if name != "type"}
    if kind in ("date", "duration"):
        return {"kind": kind, **fields}
    if kind == "LengthscaleTable":
        return {"kind": "SavedLengthscale", "options": fields | {"clock": _clock(fields["clock"])}}
    options = {name: specification(each) for name, each in fields.items()}
    return {"kind": f"priors.{kind}" if kind in _PRIORS else kind, "options": options}


def scaling(node: Record) -> Record:
    return {"origin": node["origin"], "unit": node["unit"]}


def run(node: Record) -> Record:
    copied = {name: node[name] for name in ("options", "method", "seed", "chains", "seconds", "details", "versions")}
    return {"request": specification(node["request"]), "kind": node["kind"].lower(), **copied}


def plain_family(design: Record) -> Record:
    """The family of a model that has constant Gaussian noise, and no sampler of ours."""
    return {"specification": specification(design["family"]), "hyperparameters": [], "noise_field": None}


def data(design: Record) -> Record:
    x, y, family = design["x"], design["y"], design["family"]
    columns = x["values"].reshape(len(x["values"]), -1).T
    inputs = zip(input_names(design), columns, x["clocks"], strict=True)
    option = _KNOWN_OPTIONS.get(family["type"])
    has_known = option is not None and (option != "known_sd" or family["known_sd"] is not None)
    return {
        "inputs": [{"name": name, "values": values, "clock": _clock(clock)} for name, values, clock in inputs],
        "response": {"name": y["name"], "values": y["values"], "levels": None},
        "covariates": [_covariate(each, design["encoded"][:, columns]) for each, columns in covariate_columns(design)],
        "known": {option: design["known"]} if has_known else {},
        "dropped": design["dropped"],
    }


def input_names(design: Record) -> list[Hashable]:
    x = design["x"]
    return [x["name"]] if x["values"].ndim == 1 else x["name"] or [None] * x["values"].shape[1]


def covariate_columns(design: Record) -> list[tuple[Record, slice]]:
    """Each covariate, with the place of its coefficients among all of them."""
    found, start = [], 0
    for covariate in design["covariates"]:
        stop = start + (len(covariate["levels"]) - 1 if "levels" in covariate else 1)
        found.append((covariate, slice(start, stop)))
        start = stop
    return found


def _covariate(covariate: Record, coded: np.ndarray) -> Record:
    if "levels" in covariate:
        codes = (coded @ np.arange(1, len(covariate["levels"]))).astype(np.int32)
        return {"name": covariate["name"], "kind": "categorical", "levels": covariate["levels"], "codes": codes}
    numbers = {"mean": covariate["mean"], "sd": covariate["sd"], "centered": coded[:, 0].copy()}
    return {"name": covariate["name"], "kind": "numeric", **numbers}


def _clock(clock: Record | None) -> Record | None:
    return None if clock is None else {"origin": clock["origin"], "zone": clock["zone"]}
