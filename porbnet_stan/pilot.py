"""A quick stationary fit, which tells the defaults roughly how fine the data's structure is."""

import numpy as np

from porbnet_stan.sampling.rows import merge_rows

TYPICAL_LENGTHSCALE = 0.15  # as a share of the range of x: the default priors' center
_LENGTHSCALES = 2.0 ** -np.arange(0, 9.5, 0.5)
_SIGNAL_TO_NOISE = 10.0 ** np.arange(-2, 6.25, 0.25)  # ratios of variances
_MOST_ROWS = 20_000


def pilot_lengthscale(x: np.ndarray, y: np.ndarray) -> float:
    """The most probable lengthscale of a squared exponential GP, for x in [0, 1] and centred y."""
    order = np.lexsort((y, x))[:: -(-len(x) // _MOST_ROWS)]
    x, y = x[order], y[order]
    # A weak prior settles the choice when the data hold no signal.
    scores = -0.5 * (np.log(_LENGTHSCALES / TYPICAL_LENGTHSCALE) / 1.5) ** 2
    scores += [_profile_log_likelihood(x, y, lengthscale) for lengthscale in _LENGTHSCALES]
    return float(_LENGTHSCALES[np.argmax(scores)])


def _profile_log_likelihood(x: np.ndarray, y: np.ndarray, lengthscale: float) -> float:
    """The log marginal likelihood at the best amplitude and noise, up to a constant."""
    rows = merge_rows(x, y, 2 * lengthscale)  # coarser rows will do for a rough answer
    correlation = np.exp(-0.5 * ((rows.x[:, None] - rows.x) / lengthscale) ** 2)
    eigenvalues, axes = np.linalg.eigh(correlation * np.outer(rows.root_count, rows.root_count))
    variances = 1 + np.outer(_SIGNAL_TO_NOISE, eigenvalues.clip(0))
    squares = np.sum(((rows.root_count * rows.y) @ axes) ** 2 / variances, axis=1) + rows.lost_squares
    return float(np.max(-0.5 * (len(x) * np.log(squares + 1e-300) + np.log(variances).sum(axis=1))))
