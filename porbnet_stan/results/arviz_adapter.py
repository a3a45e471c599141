"""The one place that imports ArviZ. It hides the differences between versions 0.23 and 1."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

_FEWEST_DRAWS = 8  # in a chain, for its diagnostics to be defined


def container(groups: dict[str, xr.Dataset]) -> Any:
    """An ``InferenceData`` for ArviZ 0.23, and a ``DataTree`` for ArviZ 1."""
    az = _arviz()
    return az.InferenceData(**groups) if az.__version__.startswith("0.") else xr.DataTree.from_dict(groups)


def mixing(values: np.ndarray) -> dict[str, float]:
    """Bulk and tail ESS and R-hat of draws of shape (chain, draw). They are NaN if the draws never change."""
    if values.shape[1] < _FEWEST_DRAWS or not np.isfinite(values).all() or np.ptp(values) == 0:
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


@cache
def _arviz() -> Any:
    """Imported at first use, since that takes seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.0, which this module handles
        import arviz

    return arviz
