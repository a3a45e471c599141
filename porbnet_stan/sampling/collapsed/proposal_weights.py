"""How births, deaths and shifts share their proposals among the units.

Where the intensity is low, the units are few and wide. They trade against the bias, and can be slow to be replaced. So
if the bias mixes slowly, they get more proposals than the narrow ones. The proposal weight at a point x is
(the mean of λ / λ(x))², kept between 1 and a limit that warm-up sets.
"""

import numpy as np

from porbnet_stan.numerics.compiled import compiled, inlined
from porbnet_stan.numerics.grid import Grid, value_at
from porbnet_stan.numerics.vectors import dot

MOST_PROPOSAL_WEIGHT = 12.0  # more costs time, and gains nothing


def most_proposal_weight(bias: np.ndarray) -> float:
    """Set the widest units' proposal weight to the autocorrelation time of the bias, judged by its successive draws."""
    jumps = np.mean(np.diff(bias) ** 2)
    return float(np.clip(4 * bias.var() / jumps - 1, 1, MOST_PROPOSAL_WEIGHT)) if jumps > 0 else 1.0


@compiled
def intensity_of_births(intensity: np.ndarray, grid: Grid, most: float) -> np.ndarray:
    """Multiply the intensity at the nodes by the proposal weight there, which may not exceed `most`."""
    mean, births = dot(intensity, grid.weights) / grid.weights.sum(), np.empty(len(intensity))
    for node, own in enumerate(intensity):
        births[node] = own * (most if most * own**2 <= mean**2 else max((mean / own) ** 2, 1.0))
    return births


@inlined
def proposal_weight_at(births: np.ndarray, intensity: np.ndarray, grid: Grid, point: np.ndarray) -> float:
    """The proposal weight at a point is the ratio of the two interpolants. Where both are zero, any value would do."""
    own = value_at(intensity, grid, point)
    return value_at(births, grid, point) / own if own > 0 else 1.0


@inlined
def choose_place(proposal_weights: np.ndarray, slots: np.ndarray, first: int, stop: int, share: float) -> int:
    """Find the place, from `first` up to `stop`, at which the running total of proposal weights passes a `share`."""
    for place in range(first, stop - 1):
        share -= proposal_weights[np.uint64(slots[np.uint64(place)])]
        if share < 0:
            return place
    return stop - 1
