"""The exact Gaussian process g at the thinned points and the centers, in that order."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from porbnet_stan.numerics.kernels import Kernel
from porbnet_stan.sampling.paper.state import PaperState

# Each point has this much independent noise, as a share of g's variance, so that close points can be factorised.
JITTER = 1e-6


def whiten(kernel: Kernel, state: PaperState) -> np.ndarray:
    """Find the standard normal values from which the state's g follows."""
    return _whiten(_covariance_factor(kernel, state), state)


def colour(kernel: Kernel, state: PaperState, whitened: np.ndarray) -> PaperState:
    """Give the state the g that follows from `whitened`, at its points and under its hyperparameters."""
    g = state.values["gp_mean"] + _covariance_factor(kernel, state) @ whitened
    return state._replace(g_thinned=g[: len(state.thinned)], g_centers=g[len(state.thinned) :])


def draw_conditional(kernel: Kernel, state: PaperState, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw g at new points, given its values in the state."""
    factor = _covariance_factor(kernel, state, points)
    known = len(factor) - len(points)
    whitened = np.concatenate((_whiten(factor[:known, :known], state), rng.standard_normal(len(points))))
    return state.values["gp_mean"] + factor[known:] @ whitened


def _whiten(factor: np.ndarray, state: PaperState) -> np.ndarray:
    centred = np.concatenate((state.g_thinned, state.g_centers)) - state.values["gp_mean"]
    return solve_triangular(factor, centred, lower=True, check_finite=False)


def _covariance_factor(kernel: Kernel, state: PaperState, *more: np.ndarray) -> np.ndarray:
    points = np.concatenate((state.thinned, state.centers, *more)) / state.values["gp_lengthscale"]
    correlation = kernel.correlation(points[:, None] - points) + JITTER * np.eye(len(points))
    return state.values["gp_sd"] * cholesky(correlation, lower=True, check_finite=False)
