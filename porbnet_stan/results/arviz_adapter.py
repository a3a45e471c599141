"""The one place that imports ArviZ. It hides the differences between versions 0.23 and 1.

Each call names every option that ArviZ would otherwise take from its global settings.
"""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import Any, cast
from unittest.mock import patch

import numpy as np
import xarray as xr
from scipy.special import logsumexp

FEWEST_RATIOS = 100  # for their tail to be fitted
FEWEST_DRAWS = 8  # in a chain, for its diagnostics to be defined
_FLAT = 1e-6  # a range of log ratios within which they have no tail at all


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
    flat = log_likelihood.reshape(-1, log_likelihood.shape[2])
    with np.errstate(all="ignore"):
        # Plain importance sampling serves where there is no tail to smooth, or none that can be fitted.
        densities, has_tail = np.log(len(flat)) - logsumexp(-flat, axis=0), np.ptp(flat, axis=0) >= _FLAT
    shapes, waiting = np.where(has_tail, np.inf, -np.inf), [np.flatnonzero(has_tail)]
    while waiting:
        if not len(rows := waiting.pop()):
            continue
        try:
            smoothed, found = _smoothed(log_likelihood[..., rows], relative_ess)
        except ValueError:  # ArviZ 1 refuses all the rows if one has a tied tail, or too few draws in it
            waiting += np.array_split(rows, 2) if len(rows) > 1 else []
        else:
            fitted = ~np.isnan(found)  # ArviZ 1 gives NaN for the heaviest tails, which would pass for light ones
            densities[rows[fitted]], shapes[rows[fitted]] = smoothed[fitted], found[fitted]
    return densities, shapes


def _smoothed(log_likelihood: np.ndarray, relative_ess: float) -> tuple[np.ndarray, np.ndarray]:
    az = _arviz()
    with np.errstate(all="ignore"):
        if az.__version__.startswith("0."):
            by_row = np.ascontiguousarray(log_likelihood.reshape(-1, log_likelihood.shape[2]).T)
            log_weights, shapes = az.psislw(-by_row, relative_ess)
            return logsumexp(log_weights + by_row, axis=1), shapes
        dataset = xr.Dataset({"y": (("chain", "draw", "row"), log_likelihood)})
        dataset = dataset.assign_coords({name: np.arange(size) for name, size in dataset.sizes.items()})
        with _ignoring(UserWarning):  # callers report the Pareto k themselves
            result = az.loo(container({"log_likelihood": dataset}), pointwise=True, reff=relative_ess)
    return np.asarray(result.elpd_i), np.asarray(result.pareto_k)


def pareto_k(log_ratios: np.ndarray) -> float:
    """The tail shape of independent importance ratios."""
    if not np.isfinite(log_ratios).all() or len(log_ratios) < FEWEST_RATIOS:
        return np.nan
    # LOO's ratios are reciprocal likelihoods, and it is the one route to k that both versions share.
    return float(leave_one_out(-log_ratios[None, :, None], 1.0)[1][0])


@contextmanager
def _ignoring(category: type[Warning]) -> Iterator[None]:
    """Ignore ArviZ's warnings of one category, by adding one filter and then removing that one.

    ``catch_warnings`` swaps the whole list, and threads that overlap put back each other's lists.
    """
    entry, filters = ("ignore", None, category, re.compile("arviz"), 0), cast(list, warnings.filters)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread has reset the filters
            filters.remove(entry)


@cache
def _arviz() -> ModuleType:
    """The ArviZ module, which is imported at first use, since that takes seconds."""
    with _ignoring(FutureWarning):  # 0.23 announces 1.0, which this module handles
        try:
            import arviz
        except OSError:
            # Version 0.23 stamps the day of that announcement in the user's cache, which fails in a read-only home,
            # on a full disk, or when two processes do it at once. It skips all that if it finds these words.
            if (preview := sys.modules.get("arviz.preview")) is None:
                raise
            with patch.object(preview, "info", "arviz_base available, arviz_stats available, arviz_plots available"):
                import arviz

    return arviz
