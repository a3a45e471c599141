"""What a whole curve has: its extremes, its integral and its upcrossings. All is on the networks' own scale."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.terms.continuation import ContinuedNetworks

Searched = Networks | ContinuedNetworks

_MOST_NODES = {1: 40_000, 2: 200, 3: 40}  # along each input of a grid
_NODES_PER_WIDTH = 2  # of the narrowest unit
_TOLERANCE = 1e-6  # of a location, in steps of the grid
_MOST_STEPS = 200
_GAUSS_NODES = 5  # to a width
_CROSSING_NODES = 8  # to a width; a pair of crossings within one step is missed


def extremum(networks: Searched, box: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each network times `sign` is highest in the box, of shape (networks, inputs), and its value there.

    Every peak of a grid that could hide the highest point is climbed, so that near ties come out right.
    """
    signed = networks.times(sign)
    shape = _counts(networks, box, _NODES_PER_WIDTH) + 1
    grid = _product([np.linspace(low, high, count) for (low, high), count in zip(box, shape, strict=True)])
    found = [_peaks(part(grid), shape) + np.array([[first], [0]]) for first, part in _batches(signed, len(grid))]
    owners, nodes = np.hstack(found)
    places, heights = _climb(signed, owners, grid[nodes], np.ptp(box, axis=1) / (shape - 1), box)
    order = np.lexsort((-heights, owners))
    best = order[np.unique(owners[order], return_index=True)[1]]
    return places[best], sign * heights[best]


def integral_of(transform: Callable[[np.ndarray], np.ndarray], networks: Searched, box: np.ndarray) -> np.ndarray:
    """The integral of a function of each network."""
    grid, mass = quadrature(networks, box)
    return np.concatenate([transform(part(grid)) @ mass for _, part in _batches(networks, len(grid))])


def quadrature(networks: Searched, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and weights of Gauss–Legendre panels as wide as the narrowest unit."""
    nodes, weights = np.polynomial.legendre.leggauss(_GAUSS_NODES)
    axes, masses = [], []
    for (low, high), panels in zip(box, -(-_counts(networks, box, _GAUSS_NODES) // _GAUSS_NODES), strict=True):
        axes.append(low + (high - low) / panels * (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel())
        masses.append(np.tile(weights, panels) * (high - low) / panels / 2)
    return _product(axes), _product(masses).prod(axis=1)


def upcrossings(networks: Searched, box: np.ndarray, level: float) -> np.ndarray:
    """How often each network of one input rises through the level."""
    grid = np.linspace(box[0, 0], box[0, 1], _counts(networks, box, _CROSSING_NODES)[0] + 1)[:, None]
    above = (part(grid) > level for _, part in _batches(networks, len(grid)))
    return np.concatenate([np.sum(each[:, 1:] & ~each[:, :-1], axis=1) for each in above])


def _counts(networks: Searched, box: np.ndarray, per_width: int) -> np.ndarray:
    if len(box) not in _MOST_NODES:
        raise ValueError(f"This searches a grid, so it takes at most {max(_MOST_NODES)} inputs, not {len(box)}.")
    wanted = np.ceil(per_width * np.ptp(box, axis=1) / networks.narrowest(box))
    return wanted.clip(16, _MOST_NODES[len(box)]).astype(int)


def _product(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _batches(networks: Searched, points: int) -> Iterator[tuple[int, Searched]]:
    """Runs of networks whose values at so many points fit in memory, each with the number of its first."""
    return ((some.start, networks.between(some.start, some.stop)) for some in chunks(len(networks.sizes), points))


def _peaks(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The numbers of the network and the node of each peak that may be the highest, as two rows."""
    from scipy.ndimage import maximum_filter, minimum_filter  # slow to import

    cube, window = values.reshape(-1, *shape), (1, *[3] * len(shape))
    above, below = (
        near(cube, window, mode="nearest").reshape(values.shape) for near in (maximum_filter, minimum_filter)
    )
    # Between nodes, a peak rises by less than it falls to its lowest neighbour.
    hopeful = (values == above) & (values > below) & (2 * values - below >= values.max(axis=1, keepdims=True))
    hopeful[np.arange(len(values)), values.argmax(axis=1)] = True  # even if the network is flat
    return np.array(np.nonzero(hopeful))


def _climb(
    networks: Searched, owners: np.ndarray, places: np.ndarray, spacing: np.ndarray, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pattern search: step to the best neighbour, or halve the step if none is better."""
    moves = np.array([move for move in itertools.product((-1, 0, 1), repeat=len(box)) if any(move)]) * spacing
    heights, steps = networks.paired(owners, places), np.full(len(owners), 0.5)
    for _ in range(_MOST_STEPS):
        if not len(active := np.flatnonzero(steps > _TOLERANCE)):
            break
        trials = (places[active, None] + steps[active, None, None] * moves).clip(*box.T)
        values = networks.paired(owners[active].repeat(len(moves)), trials.reshape(-1, len(box))).reshape(
            len(active), -1
        )
        best = np.arange(len(active)), values.argmax(axis=1)
        better = values[best] > heights[active]
        places[active[better]], heights[active[better]] = trials[best][better], values[best][better]
        steps[active[~better]] /= 2
    return places, heights
