"""A smooth's state as the one unconstrained vector that NUTS moves, and back.

The vector has the centers' logits, and then the learned hyperparameters and g's coordinates, both shrunk by the metric.
"""

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.sampling.collapsed.layout import LEVEL, Layout, Point, average_over_mean
from porbnet_stan.sampling.collapsed.metric import Stretch, apply
from porbnet_stan.sampling.nuts import from_logits, to_logits


@compiled
def to_position(layout: Layout, shrink: Stretch, variance: np.ndarray, point: Point) -> tuple[np.ndarray, np.ndarray]:
    """Find the position and the diagonal of its inverse metric, given the `variance` of a logit along each input."""
    centers, whitened = point.centers, point.whitened
    hyper, free = point.hyper.copy(), np.empty(len(layout.learned))
    hyper[LEVEL] += average_over_mean(layout, hyper, whitened)
    for n, place in enumerate(layout.learned):
        least = layout.least[place]
        free[n] = hyper[place] if least == -np.inf else np.log(max(hyper[place] - least, 1e-300))
    position = np.concatenate((to_logits(centers, layout.grid), apply(shrink, np.concatenate((free, whitened)))))
    inverse_metric = np.empty(len(position))
    for n in range(len(position)):
        inverse_metric[n] = variance[n % len(variance)] if n < centers.size else 1.0
    return position, inverse_metric


@compiled
def from_position(
    layout: Layout, stretch: Stretch, position: np.ndarray, hyper: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read the centers, the hyperparameters and g's coordinates. The fixed hyperparameters come from `hyper`."""
    count, hyper = len(position) - stretch.axes.shape[1], hyper.copy()
    coordinates = apply(stretch, position[count:])
    for n, place in enumerate(layout.learned):
        least = layout.least[place]
        hyper[place] = coordinates[n] if least == -np.inf else least + np.exp(coordinates[n])
    whitened = coordinates[len(layout.learned) :]
    hyper[LEVEL] -= average_over_mean(layout, hyper, whitened)
    return from_logits(position[:count], layout.grid), hyper, whitened
