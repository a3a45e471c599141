"""Find the latent values' mode under a likelihood that is not quadratic in f."""

from collections.abc import Callable

import numpy as np

from porbnet_stan.laplace.likelihood import Expansion
from porbnet_stan.laplace.regression import Regression

_TOLERANCE = 1e-10  # twice the gain that is left, in nats
_STEPS = 7  # under one factor
_HALVINGS = 40


def climb(
    regression: Regression, latent: np.ndarray, expand: Callable[[np.ndarray], Expansion]
) -> tuple[np.ndarray, Expansion, bool]:
    """Take a few conjugate gradient steps, preconditioned by a regression's factor, and say if they found the mode.

    Newton's method would need new weighted products for each step, and those cost far more than a gradient.
    """
    expansion = expand(regression.at_rows(latent))
    if not np.isfinite(_log_density(latent, expansion) + expansion.weights.sum()):
        latent, expansion = 0 * latent, expand(0 * expansion.f)
    direction, last_gradient, last_decrement = 0 * latent, 0 * latent, np.inf
    for _ in range(_STEPS):
        gradient = regression.from_rows(expansion.score) - latent
        newton = regression.factor.solve(gradient)
        if (decrement := gradient @ newton) < _TOLERANCE:
            return latent, expansion, True
        direction = newton + max(newton @ (gradient - last_gradient) / last_decrement, 0) * direction
        direction = direction if direction @ gradient > 0 else newton
        if (moved := _search_line(regression, latent, expansion, direction, expand)) is None:
            return latent, expansion, bool(decrement < 1)  # rounding hides what is left
        (latent, expansion), last_gradient, last_decrement = moved, gradient, decrement
    return latent, expansion, False


def _search_line(
    regression: Regression,
    latent: np.ndarray,
    expansion: Expansion,
    direction: np.ndarray,
    expand: Callable[[np.ndarray], Expansion],
) -> tuple[np.ndarray, Expansion] | None:
    change = regression.at_rows(direction)
    slope = expansion.score @ change - latent @ direction
    curvature = direction @ direction + max(expansion.curvatures @ change**2, 0.2 * expansion.weights @ change**2)
    step, start = slope / curvature, _log_density(latent, expansion)
    for _ in range(_HALVINGS):
        trial, there = latent + step * direction, expand(expansion.f + step * change)
        # Near the mode, a gain can be less than the rounding of the density, but its slope still shows it.
        flatter = step * slope < 0.01 and abs(there.score @ change - trial @ direction) < 0.9 * slope
        if flatter or _log_density(trial, there) > start:
            return trial, there
        step /= 2
    return None


def _log_density(latent: np.ndarray, expansion: Expansion) -> float:
    return float(expansion.log_likelihoods.sum() - 0.5 * latent @ latent)
