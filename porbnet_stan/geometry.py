"""The inputs' space on the sampler's scale, and how a user's lengths map into it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.data import Column, Scaling
from porbnet_stan.priors import Normal
from porbnet_stan.sampling.scales import CONTRASTS, UNUSED, Scale
from porbnet_stan.settings import Setting, rescale

_ASPECT_SD = math.sqrt(0.5)  # so that the log ratio of two inputs' lengthscales has a prior sd of one


@dataclass(frozen=True, eq=False)
class Geometry:
    scaling: Scaling
    region: np.ndarray  # (inputs, 2)
    s0: float
    isotropic: bool
    x: Column  # the training inputs, which say how to name a place or a length

    @property
    def inputs(self) -> int:
        return len(self.region)

    @property
    def unit(self) -> float:
        """What a lengthscale that stands for all inputs is measured in."""
        return geometric_mean(self.scaling.unit)

    def read_length(self, name: str, length: Any) -> tuple[Setting, np.ndarray | None]:
        """A user's length as its geometric mean, and each input's multiple of that if one was given for each."""
        if not isinstance(length, tuple):
            return rescale(length, 1 / self.unit), None
        if len(length) != self.inputs:
            raise ValueError(f"{name} has {len(length)} values, but x has {self.inputs}. Give one for each input.")
        if self.isotropic and not np.allclose(length, length[0]):
            raise ValueError(f"With isotropic=True, {name} must be the same for every input, not {length}.")
        each = np.array(length) / self.scaling.unit
        return geometric_mean(each), each / geometric_mean(each)

    def proportions(self, given: np.ndarray | None) -> np.ndarray:
        """Those given; else the same length along each input if isotropic, and the region's proportions if not."""
        if given is not None:
            return given
        sides = np.ones(self.inputs) if self.isotropic else np.ptp(self.region, axis=1)
        return sides / geometric_mean(sides)

    def aspect_scales(self, given: np.ndarray | None, fixed: bool) -> tuple[Scale, Scale]:
        """The contrasts of the inputs' relative scales: at the given proportions if `fixed`, else learned near them."""
        centers = (-np.log(self.proportions(given)) @ CONTRASTS[self.inputs]).tolist()
        first, second = (
            Scale(None, center if fixed or self.isotropic else Normal(mean=center, sd=_ASPECT_SD), least=-math.inf)
            for center in centers
        )
        return first if self.inputs > 1 else UNUSED, second if self.inputs > 2 else UNUSED


def geometric_mean(values: np.ndarray) -> float:
    return float(np.prod(values ** (1 / len(values))))
