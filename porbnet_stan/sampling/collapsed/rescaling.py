"""Move g's sd and lengthscale, while holding those features of g that the data pin down.

NUTS holds g's whitened coordinates as it moves the two, so wherever the data fix g, they can hardly change. This move
draws a noisy measurement of each pinned feature, and holds those and what they leave open of the coordinates. It is the
surrogate data method of Murray and Adams (2010), for a few linear features.
"""

import numpy as np
from scipy.linalg.lapack import dposv

_LEAST_STIFFNESS = 300.0  # where no feature is pinned this many times more precisely than by the prior, NUTS does well
_NEGLIGIBLE_STIFFNESS = 10.0
_MOST_PINS = 48


def find_pins(gradients: np.ndarray, sds: np.ndarray, typical_sds: np.ndarray) -> np.ndarray:
    """Find the pinned features, as rows that map g's coefficients to values that the data fix to within about one.

    `gradients` are those of the whitened coordinates at some draws, and `sds` the coefficients' prior sds there.
    """
    typical = gradients * np.divide(typical_sds, sds, out=np.zeros_like(sds), where=sds > 0).clip(0, 10)
    stiffness, axes = np.linalg.eigh(typical.T @ typical / len(typical))
    kept = np.flatnonzero((stiffness > _NEGLIGIBLE_STIFFNESS) & (stiffness[-1] > _LEAST_STIFFNESS))[-_MOST_PINS:]
    # A function that the prior all but leaves out takes no part.
    return (axes[:, kept] * np.sqrt(stiffness[kept])).T / np.maximum(typical_sds, 1e-4 * typical_sds.max())


def carry(whitened: np.ndarray, old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Find coordinates for new hyperparameters, and the log of their factor in the move's acceptance ratio.

    `old` and `new` map the coordinates to the pinned features, under each set of hyperparameters.
    """
    errors, other_errors = rng.standard_normal((2, len(old)))
    measured = old @ whitened + errors
    # Matheron's rule turns a draw from the prior into one that is given the measurements. Here it is first undone.
    from_prior = old @ rng.standard_normal(len(whitened)) + other_errors
    shift, before = _explain(old, measured, from_prior - measured)
    whitened, errors = whitened + shift @ old, errors + shift
    shift, after = _explain(new, measured, measured - new @ whitened - errors)
    return whitened + shift @ new, after - before


def _explain(features: np.ndarray, measured: np.ndarray, gap: np.ndarray) -> tuple[np.ndarray, float]:
    """Find the measurements' prior precision times a `gap`, and their log prior density."""
    root, solved, failed = dposv(features @ features.T + np.eye(len(gap)), np.transpose([gap, measured]))
    return solved[:, 0], np.nan if failed else -0.5 * measured @ solved[:, 1] - np.log(root.diagonal()).sum()
