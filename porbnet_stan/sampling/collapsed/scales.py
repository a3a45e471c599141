"""Move the groups' sds and correlations, and the noise's sd, with the effects and the coefficients integrated out.

Given its effects, a small sd could hardly change, nor could they given it.
"""

import math
from collections.abc import Callable

import numpy as np

from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.sampling.collapsed.effects import Groupings, GroupRows
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.slicing import slice_value

LogLikelihood = Callable[[CollapsedState], float]


def move_scales(
    state: CollapsedState,
    log_likelihood: LogLikelihood,
    groupings: Groupings | None,
    family: Hyperparameters,
    rows: int,
    rng: np.random.Generator,
) -> CollapsedState:
    """Take a slice sampling step for each. The effects and the coefficients must be drawn again afterwards."""
    for term in groupings.members if groupings else ():
        state = _move_group(state, term, log_likelihood, rng)
    values = state.values
    for noise in family.in_nuts:
        values = slice_value(
            values, noise, lambda trial: log_likelihood(state._replace(values=trial)), rng, _width(rows)
        )
    return state._replace(values=values)


def _move_group(
    state: CollapsedState, rows: GroupRows, log_likelihood: LogLikelihood, rng: np.random.Generator
) -> CollapsedState:
    own = state.groups[rows.number]

    def with_values(values: Values) -> CollapsedState:
        return state.with_group(rows.number, own._replace(values=values))

    values, width = own.values, _width(len(own.effects))
    for each in rows.term.hyperparameters.learned:
        values = slice_value(values, each, lambda trial: log_likelihood(with_values(trial)), rng, width)
    return with_values(values)


def _width(count: int) -> float:
    """A slice's first width, for the log of the sd of so many values. Near zero, that log is always vague."""
    return min(max(6 / math.sqrt(count), 0.3), 2.0)
