"""The steps that bring the records of a release's files to the present ones. They import none of the classes."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from porbnet_stan.records import Record

_OF_FAMILY = ("noise_sd", "varying_sd", "df", "dispersion")


def _one_design(fit: Record) -> Record:
    """Format 2 kept a PoRB-Net's covariates apart from x, and had terms of their own for them and for its smooth."""
    data = fit["data"]
    names = _input_names(data["inputs"])
    predictors = data.get("predictors") or [{"role": "number", "columns": [name], "levels": []} for name in names]
    predictors = [
        p | {"values": x["values"], "clock": x["clock"]} for p, x in zip(predictors, data["inputs"], strict=True)
    ]
    # The numbers come first. A covariate that is an input too has no column of its own.
    covariates = sorted((each for each in data["covariates"] if each["name"] not in names), key=lambda c: "levels" in c)
    places = {each["name"]: (len(names) + number, each) for number, each in enumerate(covariates)}
    design = {name: data[name] for name in ("response", "known", "dropped")} | {
        "predictors": [*predictors, *map(_predictor, covariates)],
        "n_inputs": 0 if "predictors" in data else len(names),
        "named": all(each["name"] is not None for each in data["inputs"]),
    }
    family = {name: fit["family"][name] for name in ("specification", "hyperparameters")}
    family["noise_fields"] = _noise_fields(fit["family"]["noise_field"], len(names), fit["x_scaling"])
    terms = [_term(each, names, places, fit["y_scaling"]["unit"]) for each in fit["terms"]]
    terms = [_continued(each, fit["run"]["request"]) if "units" in each else each for each in terms]
    x_scaling = {"origin": np.zeros(0), "unit": np.ones(0)} if "predictors" in data else fit["x_scaling"]
    run = fit["run"] | {"choices": None}
    family, terms = _unbounded(family), _unbounded(terms)
    return fit | {"data": design, "family": family, "terms": terms, "x_scaling": x_scaling, "run": run}


def _unbounded(part: Any) -> Any:
    """Format 2's hyperparameters, wherever they lie within some records, had no upper bound."""
    if isinstance(part, list):
        return list(map(_unbounded, part))
    if not isinstance(part, dict):
        return part
    return {"most": None} | part if "in_stan" in part else {key: _unbounded(each) for key, each in part.items()}


def _input_names(inputs: list[Record]) -> list[object]:
    unnamed = ["x"] if len(inputs) == 1 else [f"x{number + 1}" for number in range(len(inputs))]
    return [name if each["name"] is None else each["name"] for each, name in zip(inputs, unnamed, strict=True)]


def _predictor(covariate: Record) -> Record:
    is_factor = "levels" in covariate
    return {
        "role": "factor" if is_factor else "number",
        "columns": [covariate["name"]],
        "levels": covariate.get("levels", []),
        "values": covariate["codes"].astype(float) if is_factor else covariate["centered"] + covariate["mean"],
        "clock": None,
    }


def _noise_fields(old: Record | None, inputs: int, x_scaling: Record) -> list[Record] | None:
    if old is None:
        return None
    if "parts" not in old:
        return [old | {"inputs": [[i, None] for i in range(inputs)], "scaling": x_scaling, "periodic": False}]
    return [_without(part, "input") | {"inputs": [part["input"]]} for part in old["parts"]]


def _term(old: Record, names: list[object], places: dict[object, tuple[int, Record]], y_unit: float) -> Record:
    match old["kind"]:
        case "smooth":
            text, inputs = f"s({', '.join(map(_quoted, names))})", [[i, None] for i in range(len(names))]
            own = {"text": text, "label": text, "units": _units(old), "inputs": inputs, "slopes": [], "level": None}
            return {"kind": "plain_smooth", **own, "y_unit": y_unit}
        case "formula_smooth":
            return old | {"units": _units(old["units"])}
        case "linear":
            if line := old["line"]:
                coding = {"input": [line["input"], None], "center": line["center"], "codes": None}
            else:
                position, covariate = places[old["covariate"]]
                codes = list(range(1, len(covariate["levels"]))) if "levels" in covariate else None
                coding = {"input": [position, None], "center": covariate.get("mean", 0.0), "codes": codes}
            product = {"kind": "product", "text": _quoted(old["covariate"]), "codings": [coding]}
            return _without(old, "covariate", "line") | product
    return old


def _continued(smooth: Record, request: Record) -> Record:
    """Format 2 could not predict beyond a default region. The prior goes on from its ends, and leaves the rest."""
    units, options = smooth["units"], request["options"]
    if request["kind"] == "Additive":
        priors = dict(options["priors"]["items"]) if options["priors"] else {}
        options = priors[smooth["text"]]["options"] if smooth["text"] in priors else {"region": None}
    if units["periodic"] or options["region"] is not None or request["kind"] == "BRBFN":
        return smooth
    return smooth | {"units": units | {"untouched": units["field"]["grid"]["region"]}}


def _units(smooth: Record) -> Record:
    return {"periodic": False, "untouched": None} | _without(smooth, "kind", "inputs")


def _quoted(name: object) -> str:
    return str(name) if re.fullmatch(r"(?!(True|False|None)$)[^\W\d_][\w.]*", str(name)) else f"`{name}`"


def _without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def sampler_of_format_1(sampler: Record) -> Record:
    """Format 1's collapsed sampler had one smooth, and no paces or pins. Its warm-up observed no bias."""
    tuning = sampler["tuning"] | {"paces": []}
    if sampler["kind"] != "collapsed":
        return sampler | {"tuning": tuning}
    metric = {name: tuning["metric"][name] for name in ("center_variance", "root", "flip_directions")}
    metric |= {"pins": np.empty((0, 0)), "most_attention": 1.0}
    chains = [chain | {"state": _split_state(chain["state"])} for chain in sampler["chains"]]
    chains = [_with_bias(chain) if sampler["plan"]["warmup_stages"] else chain for chain in chains]
    return sampler | {"tuning": tuning | {"metric": {"smooths": [metric]}}, "chains": chains}


def _split_state(state: Record) -> Record:
    values = state["hyperparameters"]
    smooth = {name: state[name] for name in ("centers", "whitened", "inverse_widths", "weights")}
    return {
        "hyperparameters": {name: value for name, value in values.items() if name in _OF_FAMILY},
        "latent": state["latent"],
        "coefficients": state["coefficients"],
        "smooths": [smooth | {"hyperparameters": {n: value for n, value in values.items() if n not in _OF_FAMILY}}],
        "groups": [],
    }


def _with_bin_ends(sampler: Record) -> Record:
    """Version 3 had no coarse rows, so its chains go on without any."""
    if sampler["kind"] != "collapsed":
        return sampler
    smooths = [each | {"bin_ends": np.empty(0)} for each in sampler["tuning"]["metric"]["smooths"]]
    return sampler | {"tuning": sampler["tuning"] | {"metric": {"smooths": smooths}}}


def _with_bias(chain: Record) -> Record:
    """The chain's present bias stands in for those that it had at its observations."""
    if not (pending := chain["pending"]):
        return chain
    count = len(next(iter(pending.values())))
    return chain | {"pending": pending | {"bias": np.full(count, chain["state"]["coefficients"][0])}}


# For each earlier version, its step. The reader of format 1 gives format 2, and with `sampler_of_format_1` sampler 3.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {2: _one_design}
SAMPLER_MIGRATIONS: dict[int, Callable[[Record], Record]] = {3: _with_bin_ends}
