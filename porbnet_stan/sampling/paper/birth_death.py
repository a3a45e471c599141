"""Step 2 of the paper's sampler: birth and death of units."""

import math

import numpy as np
from scipy.special import log_expit

from porbnet_stan.numerics.grid import draw_point, node_masses
from porbnet_stan.sampling.paper.gp import draw_conditional
from porbnet_stan.sampling.paper.state import PaperState, log_likelihood
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.terms.fields import NOTHING, CoxField

Proposal = tuple[PaperState, float]  # a state, and the log of its acceptance ratio


def propose_birth(problem: Problem, state: PaperState, rng: np.random.Generator) -> Proposal:
    """Propose a new unit, with a weight from its prior.

    With a Cox process its center is uniform; otherwise the center follows the intensity.
    """
    smooth = problem.prior.smooth
    if isinstance(smooth.field, CoxField):
        center = rng.uniform(smooth.grid.low, smooth.grid.high, 1)
        g = draw_conditional(smooth.field.basis.kernel, state, center, rng)[0]
    else:
        center, g = np.empty(1), 0.0
        masses = node_masses(smooth.field.intensity(state.values, NOTHING), smooth.grid)
        draw_point(masses, 0, smooth.grid, rng, center)
    larger = state.with_unit(center[0], rng.normal(0, smooth.weight_sd(state.values)), g)
    return larger, log_birth_ratio(problem, state, larger, g)


def propose_death(problem: Problem, state: PaperState, rng: np.random.Generator) -> Proposal:
    """Propose to remove a unit, chosen uniformly. With none to remove, the proposal is refused."""
    count = len(state.centers)
    if count == 0:
        return state, -math.inf
    chosen = rng.integers(count)
    smaller = state.select_units(np.arange(count) != chosen)
    return smaller, -log_birth_ratio(problem, smaller, state, state.g_centers[chosen])


def log_birth_ratio(problem: Problem, smaller: PaperState, larger: PaperState, g: float) -> float:
    """Find the log of the paper's a_birth, for the unit that `larger` has beyond `smaller`, where the GP is `g`."""
    smooth = problem.prior.smooth
    if isinstance(smooth.field, CoxField):
        log_rate = math.log(smooth.field.bound * smooth.volume) + log_expit(g)
    else:
        log_rate = math.log(smooth.field.intensity(smaller.values, NOTHING) @ smooth.grid.weights)
    change = log_likelihood(problem, larger) - log_likelihood(problem, smaller)
    return change + log_rate - math.log(len(larger.centers))
