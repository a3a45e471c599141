"""What the collapsed sampler learns of the posterior's shape in warm-up."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.vectors import dot
from porbnet_stan.records import Record
from porbnet_stan.stan.interface import StanData

_LEVEL_STEP = 0.75  # in posterior sds of the level
_MOST_LEVEL_SHARE = 0.25  # of the flips
_KEYS = {"most_proposal_weight": "most_attention"}  # of the fields that a file knows by another name


class Stretch(NamedTuple):
    """A symmetric matrix that has one eigenvalue, `scale`, along all but a few `axes`."""

    scale: float
    axes: np.ndarray  # in rows
    extras: np.ndarray  # by how much the eigenvalue along each exceeds the scale


@compiled
def apply(stretch: Stretch, vector: np.ndarray) -> np.ndarray:
    """Multiply a vector by a stretch."""
    product = stretch.scale * vector
    for n, axis in enumerate(stretch.axes):
        extra = stretch.extras[n] * dot(axis, vector)
        for i in range(np.uint64(len(vector))):
            product[i] += extra * axis[i]
    return product


@dataclass(frozen=True, eq=False)
class SmoothMetric:
    """The shape of the steps that a smooth's moves take."""

    center_variance: np.ndarray  # the variance of a center's logit, along each input
    root: np.ndarray  # root @ root.T is the inverse metric of the hyperparameters and g's coordinates
    flip_directions: np.ndarray  # (directions, 1 + functions): steps of g's whitened mean and coordinates
    pins: np.ndarray  # (features, functions): what the data pin down of g, if that holds its scales back
    most_proposal_weight: float = 1.0  # that births, deaths and shifts give to a wide unit
    bin_ends: np.ndarray = field(default_factory=lambda: np.empty(0))  # of a curve's `coarse_rows`

    def __post_init__(self) -> None:
        for each in fields(self):  # numba would compile the moves anew for a value of another type or layout
            value = np.array(getattr(self, each.name), float, order="C")
            object.__setattr__(self, each.name, value if value.ndim else float(value))

    @cached_property
    def stretches(self) -> tuple[Stretch, Stretch]:
        """Find the symmetric root of the inverse metric, which is cheap to apply, and the inverse of that."""
        axes, sds, _ = np.linalg.svd(self.root)
        scale = float(sds[len(sds) // 2]) if len(sds) else 1.0
        unusual = np.abs(sds / scale - 1) > 1e-6
        axes, sds = axes.T[unusual].copy(), sds[unusual]
        return Stretch(scale, axes, sds - scale), Stretch(1 / scale, axes, 1 / sds - 1 / scale)

    @cached_property
    def stan_data(self) -> StanData:
        """The metric supplies this part of the data of ``collapsed.stan``."""
        scale, axes, extras = self.stretches[0]
        return {"metric_scale": scale, "n_axes": len(extras), "metric_axes": axes.T, "metric_extras": extras}

    def record(self) -> Record:
        return {_KEYS.get(each.name, each.name): getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_record(cls, record: Record) -> "SmoothMetric":
        return cls(**{each.name: record[_KEYS.get(each.name, each.name)] for each in fields(cls)})


class CollapsedMetric(NamedTuple):
    """A metric for each smooth."""

    smooths: tuple[SmoothMetric, ...]

    def record(self) -> Record:
        return {"smooths": [each.record() for each in self.smooths]}

    @classmethod
    def from_record(cls, record: Record) -> "CollapsedMetric":
        return cls(tuple(map(SmoothMetric.from_record, record["smooths"])))


def metric_root(gradients: np.ndarray) -> np.ndarray:
    """Estimate a metric's `root` from the log density's gradients at draws, one to a row.

    The gradients' covariance is the average curvature given the units, which is what NUTS meets. In most
    directions that is the whitened prior's, 1. So eigenvalues that sampling noise around 1 could explain
    (those below the Marchenko–Pastur edge) are set to 1, and a few hundred draws are enough.
    """
    count, size = gradients.shape
    curvatures, axes = np.linalg.eigh(gradients.T @ gradients / count)
    noise_edge = (1 + np.sqrt(2 * size / count)) ** 2  # as if every second draw were independent
    stiffness = np.sqrt(np.where(curvatures > noise_edge, curvatures, 1.0))
    return axes / stiffness


def flip_directions(effects: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Find, for each node, the step that moves g there by one posterior sd and elsewhere as the data allow.

    `effects` (nodes × coordinates) maps whitened coordinates to g. The data are taken to measure g at each
    node with precision `information`.
    """
    precision = np.eye(effects.shape[1]) + effects.T @ (information[:, None] * effects)
    directions = np.linalg.solve(precision, effects.T).T
    return directions / np.sqrt(np.sum(directions * effects, axis=1, keepdims=True))


def with_level_directions(directions: np.ndarray, size: float, to_level: np.ndarray, level_sd: float) -> np.ndarray:
    """Add steps that move g as a whole, if steps along the local `directions` have been tuned to a great `size`.

    The units then say little of g, and so its level ranges widely. `to_level` maps the whitened coordinates to that.
    """
    share = np.clip((size - 2) / 5, 0, _MOST_LEVEL_SHARE)
    direction = _LEVEL_STEP * level_sd / size * to_level / (to_level @ to_level)
    return np.vstack([directions, np.tile(direction, (round(len(directions) * share / (1 - share)), 1))])
