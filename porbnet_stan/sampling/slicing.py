"""A slice sampling step for one hyperparameter."""

from collections.abc import Callable

import numpy as np

from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values


def slice_value(
    values: Values,
    moved: Hyperparameter,
    log_likelihood: Callable[[Values], float],
    rng: np.random.Generator,
    width: float = 1.0,
) -> Values:
    """The values after a step for one of them on its unconstrained scale, if it is learned."""
    if not moved.learned:
        return values

    def log_density(free: float) -> float:
        return moved.log_prior(free) + log_likelihood({**values, moved.name: moved.constrain(free)})

    free = slice_step(log_density, moved.unconstrain(values[moved.name]), width, rng)
    return {**values, moved.name: moved.constrain(free)}
