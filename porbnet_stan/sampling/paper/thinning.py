"""Step 3 of the paper's sampler: birth, death and relocation of thinned points (Adams et al., 2009)."""

import math

import numpy as np
from scipy.special import log_expit

from porbnet_stan.sampling.paper.birth_death import Proposal
from porbnet_stan.sampling.paper.gp import draw_conditional
from porbnet_stan.sampling.paper.state import PaperState
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.terms.fields import CoxField
from porbnet_stan.terms.smooth import BoundSmooth


def propose_birth(problem: Problem, state: PaperState, rng: np.random.Generator) -> Proposal:
    """Propose a new thinned point, uniform over the region."""
    larger = _add_point(problem.prior.smooth, state, rng.uniform(*problem.prior.smooth.grid.region[0]), rng)
    return larger, log_birth_ratio(problem.prior.smooth, len(larger.thinned), larger.g_thinned[-1])


def propose_death(problem: Problem, state: PaperState, rng: np.random.Generator) -> Proposal:
    """Propose to remove a thinned point, chosen uniformly. With none to remove, the proposal is refused."""
    count = len(state.thinned)
    if count == 0:
        return state, -math.inf
    chosen = rng.integers(count)
    smaller = state.select_thinned(np.arange(count) != chosen)
    return smaller, -log_birth_ratio(problem.prior.smooth, count, state.g_thinned[chosen])


def propose_relocation(problem: Problem, state: PaperState, rng: np.random.Generator) -> Proposal:
    """Propose a normal step for one thinned point. Its new g is drawn given the other points, and not its old one."""
    count, (low, high) = len(state.thinned), problem.prior.smooth.grid.region[0]
    if count == 0:
        return state, -math.inf
    chosen = rng.integers(count)
    point = rng.normal(state.thinned[chosen], min(state.values["gp_lengthscale"], (high - low) / 4))
    if not low < point < high:
        return state, -math.inf
    moved = _add_point(problem.prior.smooth, state.select_thinned(np.arange(count) != chosen), point, rng)
    return moved, log_expit(-moved.g_thinned[-1]) - log_expit(-state.g_thinned[chosen])


def log_birth_ratio(smooth: BoundSmooth, count: int, g: float) -> float:
    """Find the log acceptance ratio of a birth that leaves `count` thinned points. The likelihood does not see them."""
    return math.log(_cox(smooth).bound * smooth.volume / count) + log_expit(-g)


def _add_point(smooth: BoundSmooth, state: PaperState, point: float, rng: np.random.Generator) -> PaperState:
    return state.with_thinned(point, draw_conditional(_cox(smooth).basis.kernel, state, np.array([point]), rng)[0])


def _cox(smooth: BoundSmooth) -> CoxField:
    assert isinstance(smooth.field, CoxField)
    return smooth.field
