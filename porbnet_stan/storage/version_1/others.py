"""Version 1 fits of the fixed-size networks, the GPs and the BNN."""

import numpy as np

from porbnet_stan.storage.version_1 import shared
from porbnet_stan.storage.version_1.shared import Record, scaling, specification


def read_fixed(parts: Record) -> Record:
    frame, problem, estimate = parts["frame"], parts["problem"], parts["estimate"]
    anchors, offsets, q = problem["anchors"], estimate["offsets"], estimate["approximation"]
    # The offsets are the centers less their anchors, unless the centers are fixed, and then the weights.
    shifts, weights = offsets[:, : -len(anchors)], offsets[:, -len(anchors) :]
    centers = anchors + (shifts.reshape(-1, *anchors.shape) if shifts.size else np.zeros((len(offsets), 1, 1)))
    term = {
        "kind": "fixed_units",
        "scaling": scaling(frame["x_scaling"]),
        "y_unit": frame["y_scaling"]["unit"],
        **{name: problem[name] for name in ("rates", "anchors", "center_sd")},
        "parameter_precision": specification(problem["alpha"]),
        "noise_precision": specification(problem["beta"]),
    }
    draws = {
        "count": len(offsets),
        "terms": [{"centers": centers, "weights": weights.copy(), "parameter_precision": estimate["alpha"]}],
        "family": {"noise_sd": 1 / np.sqrt(estimate["beta"])},
        "statistics": estimate["statistics"],
    }
    approximation = q and {
        "mean": q["mean"],
        "root": q["root"],
        "parameter_precision": specification(q["alpha"]),
        "noise_precision": specification(q["beta"]),
        "bounds": np.array(q["bounds"], dtype=float),
    }
    result = {"kind": "fixed", "approximation": approximation, "log_ratios": estimate["log_ratios"]}
    result |= {"complaint": estimate["problem"], "ranking": parts["ranking"]}
    models = {"model": specification(parts["model"]), "model_in_days": None}
    return models | _fit(parts["design"], frame, term, draws, parts["run"], result)


def read_baseline(parts: Record, kind: str) -> Record:
    prepared, found = parts["prepared"], parts["draws"]
    f, log_lengthscale, count = found["networks"], found["log_lengthscale"], len(found["noise_sd"])
    own = {"n_units": f["sizes"], "centers": f["centers"], "inverse_widths": f["scales"], "weights": f["weights"]}
    own |= {"bias": f["bias"], **found["scalars"]}
    centers = inverse_widths = np.empty(0)
    if log_lengthscale is not None:
        size = log_lengthscale["sizes"][0]
        centers, inverse_widths = log_lengthscale["centers"][:size, 0], log_lengthscale["scales"][:size, 0]
        own["lengthscale_weights"] = log_lengthscale["weights"].reshape(count, size)
        own["lengthscale_level"] = log_lengthscale["bias"]
    term = {
        "kind": "drawn_curve",
        "scaling": scaling(prepared["x_scaling"]),
        "region": prepared["model"].get("region"),
        "learned": list(found["scalars"]),
        "lengthscale_centers": centers,
        "lengthscale_inverse_widths": inverse_widths,
    }
    noise = {"noise_sd": found["noise_sd"] / prepared["y_scaling"]["unit"]}
    draws = {"count": count, "terms": [own], "family": noise, "statistics": found["statistics"]}
    models = {"model": specification(prepared["stated"]), "model_in_days": specification(prepared["model"])}
    return models | _fit(prepared["design"], prepared, term, draws, parts["run"], {"kind": kind})


def _fit(design: Record, scalings: Record, term: Record, draws: Record, run: Record, result: Record) -> Record:
    return {
        "data": shared.data(design),
        "x_scaling": scaling(scalings["x_scaling"]),
        "y_scaling": scaling(scalings["y_scaling"]),
        "family": shared.plain_family(design),
        "terms": [term],
        "draws": draws,
        "run": shared.run(run),
        "result": result,
    }
