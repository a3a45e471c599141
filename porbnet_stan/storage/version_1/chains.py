"""Version 1 fits and checkpoints of a PoRB-Net or a B-RBFN.

Version 1 keeps the hyperparameters in nine places of one array, and keeps each chain's draws in the sampler's state.
"""

import math
from typing import Any

import numpy as np

from porbnet_stan.storage.version_1 import shared
from porbnet_stan.storage.version_1.shared import Record, scaling, specification

_OF_FAMILY, _OF_SMOOTH, _OF_ASPECT = (0, 5, 6), (1, 2, 3, 4), (7, 8)  # the places
_AMPLITUDE, _LEVEL = 1, 2
_PER_UNIT = ("centers", "unit_scales", "weights")
_KERNELS = {"Matern32": "matern32", "SquaredExponential": "squared_exponential"}


class _Layout:
    """Which of the nine places a model uses, by name, and which of the coefficients belong to each covariate."""

    def __init__(self, resolved: Record) -> None:
        self.members = resolved["prior"]["scales"]["members"]
        self.inputs = len(resolved["geometry"]["region"])
        self.family, self.smooth = self._named(_OF_FAMILY), self._named(_OF_SMOOTH)
        self.smooth |= {f"aspect_{i + 1}": place for i, place in enumerate(_OF_ASPECT[: self.inputs - 1])}
        self.covariates = shared.covariate_columns(resolved["design"])
        self.varying = resolved["prior"]["noise_field"] is not None

    def _named(self, places: tuple[int, ...]) -> dict[str, int]:
        return {self.members[place]["name"]: place for place in places if self.members[place]["name"]}

    def hyperparameters(self, places: dict[str, int]) -> list[Record]:
        return [
            {
                "name": name,
                "setting": specification((member := self.members[place])["setting"]),
                "least": None if member["least"] == -math.inf else member["least"],
                "unit": member["unit"],
                "in_stan": member["in_stan"],
                "reported": member["name"] is not None,
            }
            for name, place in places.items()
        ]

    def values(self, scales: np.ndarray, places: dict[str, int] | None = None) -> Record:
        """The values at some places, or at all that are used, by name. A first dimension of draws carries over."""
        places = self.family | self.smooth if places is None else places
        return {name: scales[:, place].copy() if scales.ndim > 1 else scales[place] for name, place in places.items()}

    def draws(self, old: Record) -> Record:
        units = {"n_units": old["n_units"], "centers": old["centers"], "inverse_widths": old["unit_scales"]}
        smooth = units | {"weights": old["weights"], "g": old["g"], **self.values(old["scales"], self.smooth)}
        linear = [{"coefficients": old["coefficients"][:, columns].copy()} for _, columns in self.covariates]
        return {
            "count": len(old["n_units"]),
            "terms": [smooth, {"bias": old["bias"]}, *linear],
            "family": self.values(old["scales"], self.family) | ({"h": old["h"]} if self.varying else {}),
            "statistics": old["statistics"],
        }


def read_chains(resolved: Record, run: Record, progress: Record) -> tuple[Record, Record]:
    layout, noise = _Layout(resolved), resolved["prior"]["noise_field"]
    draws, pending = _outputs(progress, layout)
    fit = {
        "model": specification(resolved["stated"]),
        "model_in_days": None,
        "data": shared.data(resolved["design"]),
        "x_scaling": scaling(resolved["geometry"]["scaling"]),
        "y_scaling": scaling(resolved["y_scaling"]),
        "family": {
            "specification": specification(resolved["model"]["family"]),
            "hyperparameters": layout.hyperparameters(layout.family),
            "noise_field": noise and {"grid": _grid(noise["grid"]), **_pick(noise, "functions", "squares")},
        },
        "terms": [
            _smooth(resolved, layout),
            {"kind": "bias", "sd": resolved["prior"]["bias_sd"], "y_scaling": scaling(resolved["y_scaling"])},
            *(_linear(resolved, number, covariate) for number, (covariate, _) in enumerate(layout.covariates)),
        ],
        "draws": draws,
        "run": shared.run(run),
        "result": {"kind": "chains", "complete": progress["finished"]},
    }
    return fit, _sampler(run["options"]["sampler"], progress, pending, layout)


def _smooth(resolved: Record, layout: _Layout) -> Record:
    prior, old = resolved["prior"], resolved["prior"]["field"]
    if old["type"] == "CoxField":
        basis = old["basis"]
        field = {"kind": "cox", "grid": _grid(basis["grid"]), "bound": old["bound"]}
        field |= {"kernel": _KERNELS[basis["kernel"]["type"]], **_pick(basis, "squared_frequencies", "functions")}
    else:
        field = {"kind": "untied" if old["type"] == "UntiedField" else "known", "grid": _grid(old["grid"])}
        field |= {"base": old["base"], "level": layout.members[_LEVEL]["name"], "power": old["power"]}
    return {
        "kind": "smooth",
        "inputs": list(range(layout.inputs)),
        "scaling": scaling(resolved["geometry"]["scaling"]),
        "region": np.reshape(resolved["model"]["region"], (-1, 2)).tolist(),
        "isotropic": resolved["geometry"]["isotropic"],
        "s0": prior["s0"],
        "field": field,
        "hyperparameters": layout.hyperparameters(layout.smooth),
        "shortest_lengthscale": prior["shortest_lengthscale"],
        "amplitude": layout.members[_AMPLITUDE]["name"],
    }


def _linear(resolved: Record, number: int, covariate: Record) -> Record:
    name, inputs = covariate["name"], shared.input_names(resolved["design"])
    # A covariate that is an input too holds numbers or booleans, and the coding of booleans has no mean.
    line = {"input": inputs.index(name), "center": covariate.get("mean", 0.0)} if name in inputs else None
    return {
        "kind": "linear",
        "covariate": name,
        "labels": [f"{name}={level}" for level in covariate["levels"][1:]] if "levels" in covariate else [name],
        "sd": resolved["model"]["linear_sd"][number],
        "y_unit": resolved["y_scaling"]["unit"],
        "line": line,
    }


def _outputs(progress: Record, layout: _Layout) -> tuple[Record | None, list[Record | None]]:
    """The draws that every chain has, and for each chain what it holds beyond them."""
    outputs = [_join(parts) if parts else None for parts in progress["outputs"]]
    if progress["warmup"]:
        for observed in outputs:
            if observed is not None and "scales" in observed:
                observed |= layout.values(observed.pop("scales"))
        return None, outputs
    lengths = [0 if each is None else len(each["n_units"]) for each in outputs]
    stored = min(math.ceil(progress["length"] / progress["thin"]), *lengths)
    draws = layout.draws(_join([_between(each, 0, stored) for each in outputs])) if stored else None
    ahead = zip(outputs, lengths, strict=True)
    return draws, [layout.draws(_between(each, stored, length)) if length > stored else None for each, length in ahead]


def _sampler(kind: str, progress: Record, pending: list[Record | None], layout: _Layout) -> Record:
    tuning, plan = progress["tuning"], _pick(progress, "dropped", "length", "automatic", "may_restart", "limit", "thin")
    if kind == "paper":
        metric = {"variances": tuning["metric"]}
    else:
        metric = _pick(tuning["metric"], "center_variance", "root", "inverse_root", "flip_directions")
    return {
        "kind": kind,
        "plan": {"warmup_stages": progress["warmup"], **plan},
        "tuning": {"steps": tuning["steps"], "metric": metric, "settling": tuning["settling"]},
        "chains": [
            {
                "state": _state(chain["state"], layout),
                "generator": chain["rng"],
                "steps": chain["steps"],
                "done": done,
                "pending": own,
            }
            for chain, done, own in zip(progress["chains"], progress["done"], pending, strict=True)
        ],
    }


def _state(old: Record, layout: _Layout) -> Record:
    both = {**_pick(old, "centers", "weights"), "hyperparameters": layout.values(old["scales"])}
    if old["type"] == "PaperState":
        return both | _pick(old, "g_centers", "thinned", "g_thinned", "bias")
    latent = {"variation": old["variation"]} if layout.varying else {}
    return both | _pick(old, "whitened", "coefficients") | {"latent": latent, "inverse_widths": old["unit_scales"]}


def _grid(grid: Record) -> Record:
    return {"region": np.column_stack([grid["low"], grid["high"]]).tolist(), "shape": grid["shape"].tolist()}


def _pick(record: Record, *names: str) -> Record:
    return {name: record[name] for name in names}


def _join(parts: list[Any]) -> Any:
    """Runs of draws or of warm-up's observations, one after another."""
    if isinstance(parts[0], dict):
        return {name: _join([part[name] for part in parts]) for name in parts[0] if name != "type"}
    return np.concatenate(parts)


def _between(draws: Any, start: int, stop: int) -> Record:
    units = slice(draws["n_units"][:start].sum(), draws["n_units"][:stop].sum())
    arrays = {name: each for name, each in draws.items() if name != "statistics"}
    part = {name: each[units] if name in _PER_UNIT else each[start:stop] for name, each in arrays.items()}
    return part | {"statistics": {name: each[start:stop] for name, each in draws["statistics"].items()}}
