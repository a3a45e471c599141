"""The one place that imports ArviZ. It hides the differences between versions 0.23 and 1."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

FEWEST_RATIOS = 100  # for their tail to be fitted
FEWEST_DRAWS = 8  # in a chain, for its diagnostics to be defined


def container(groups: dict[str, xr.Dataset]) -> Any:
    """An ``InferenceData`` for ArviZ 0.23, and a ``DataTree`` for ArviZ 1."""
    az = _arviz()
    return az.InferenceData(**groups) if az.__version__.startswith("0.") else xr.DataTree.from_dict(groups)


def mixing(values: np.ndarray) -> dict[str, float]:
    """Bulk and tail ESS and R-hat of draws of shape (chain, draw). They are NaN if the draws never change."""
    if values.shape[1] < FEWEST_DRAWS or not np.isfinite(values).all() or np.ptp(values) == 0:
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), np.nan)
    az = _arviz()
    # R-hat compares chains, so a lone chain stands in as its two halves.
    compared = values if len(values) > 1 else values[0, values.size % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "ess_bulk": float(az.ess(values, method="bulk")),
            "ess_tail": float(az.ess(values, method="tail", prob=(0.05, 0.95))),
            "r_hat": float(az.rhat(compared)),
        }


def leave_one_out(log_likelihood: np.ndarray, relative_ess: float) -> tuple[np.ndarray, np.ndarray]:
    """PSIS-LOO's log density and Pareto k for each row, from an array of shape (chain, draw, row)."""
    dataset = xr.Dataset({"y": (("chain", "draw", "row"), log_likelihood)})
    dataset = dataset.assign_coords({name: np.arange(size) for name, size in dataset.sizes.items()})
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)  # callers report the Pareto k themselves
        result = _arviz().loo(container({"log_likelihood": dataset}), pointwise=True, reff=relative_ess)
    return np.asarray(result.elpd_i if hasattr(result, "elpd_i") else result.loo_i), np.asarray(result.pareto_k)


def trace_figure(posterior: xr.Dataset) -> Any:
    """ArviZ's trace plot of each variable, as a matplotlib figure."""
    az, size = _arviz(), (10, 0.4 + 1.5 * len(posterior))
    # A DataTree reads a slash in a name as a path. The division slash looks the same.
    posterior = posterior.rename({name: str(name).replace("/", "∕") for name in posterior if "/" in str(name)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as those of ArviZ 0.23's calls to a newer matplotlib
        if az.__version__.startswith("0."):
            style = {"figsize": size, "backend_kwargs": {"layout": "constrained"}, "trace_kwargs": {"linewidth": 0.5}}
            return az.plot_trace(container({"posterior": posterior}), compact=False, **style).flat[0].figure
        style = {"backend": "matplotlib", "figure_kwargs": {"figsize": size, "layout": "constrained"}}
        return az.plot_trace_dist(container({"posterior": posterior}), compact=False, **style).viz["figure"].item()


def pareto_k(log_ratios: np.ndarray) -> float:
    """The tail shape of independent importance ratios."""
    spread = np.ptp(log_ratios)
    if not np.isfinite(spread) or len(log_ratios) < FEWEST_RATIOS:
        return np.nan
    if spread < 1e-6:  # no tail at all: the proposal is the target
        return -np.inf
    # LOO's ratios are reciprocal likelihoods, and it is the one route to k that both versions share.
    return float(leave_one_out(-log_ratios[None, :, None], 1.0)[1][0])


@cache
def _arviz() -> Any:
    """Imported at first use, since that takes seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.0, which this module handles
        import arviz

    return arviz
