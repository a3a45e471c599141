"""Move the groups' sds and correlations, and the noise's sd, with the effects and the coefficients integrated out.

Given its effects, a small sd could hardly change, nor could they given it.
"""

import math
from collections.abc import Callable

import numpy as np

from porbnet_stan.numerics.slice import shrink
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Hyperparameters
from porbnet_stan.sampling.collapsed.effects import Groupings
from porbnet_stan.sampling.collapsed.state import CollapsedState


def move_scales(
    state: CollapsedState,
    log_likelihood: Callable[[CollapsedState], float],
    groupings: Groupings | None,
    family: Hyperparameters,
    rows: int,
    rng: np.random.Generator,
) -> CollapsedState:
    """Take a slice sampling step for each. The effects and the coefficients must be drawn again afterwards.

    Every trial costs a factorisation, so a slice starts wide and only shrinks.
    """
    last = state, log_likelihood(state)

    def step(number: int | None, moved: Hyperparameter, count: int) -> None:
        """Move a hyperparameter of the numbered group term, or of the family, which has `count` groups or rows."""
        nonlocal last
        (start, value), width = last, min(max(16 / math.sqrt(count), 1.0), 5.0)  # near zero, a log sd is vague
        values = start.values if number is None else start.groups[number].values
        free = moved.unconstrain(values[moved.name])

        def log_density(point: float) -> float:
            nonlocal last
            changed = {**values, moved.name: moved.constrain(point)}
            if number is None:
                trial = start._replace(values=changed)
            else:
                trial = start.with_group(number, start.groups[number]._replace(values=changed))
            last = trial, log_likelihood(trial)
            return last[1] + moved.log_prior(point)

        level, low = value + moved.log_prior(free) - rng.standard_exponential(), free - width * rng.random()
        if shrink(log_density, free, level, low, low + width, rng) == free:
            last = start, value

    for term in groupings.members if groupings else ():
        for each in term.term.hyperparameters.learned:
            step(term.number, each, len(term.term.groups))
    for noise in family.in_nuts:
        step(None, noise, rows)
    return last[0]
