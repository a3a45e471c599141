"""The B-RBFN's own move. Its widths do not follow the intensity, so only K bears on that."""

import math

import numpy as np

from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.likelihoods.slice import slice_step
from porbnet_stan.sampling.problem import NetworkPrior
from porbnet_stan.sampling.scales import EXPECTED_UNITS


def redraw_expected_units(state: CollapsedState, prior: NetworkPrior, rng: np.random.Generator) -> CollapsedState:
    """An update of Λ under its prior times Λ^K exp(−Λ)."""
    scale, count = prior.scales[EXPECTED_UNITS], len(state.centers)
    if not scale.learned:
        return state

    def log_density(log_mean: float) -> float:
        return scale.log_prior(log_mean) + count * log_mean - math.exp(log_mean)

    scales = state.scales.copy()
    scales[EXPECTED_UNITS] = math.exp(slice_step(log_density, math.log(scales[EXPECTED_UNITS]), 1.0, rng))
    return state._replace(scales=scales)
