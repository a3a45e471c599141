"""The inputs' space on the sampler's scale, and how a user's lengths map into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.quantities import Lengths
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, rescale
from porbnet_stan.priors import Normal, Prior

# The hyperparameters that set the inputs' relative widths. A model has one fewer of them than it has inputs.
ASPECT = ("aspect_1", "aspect_2")
# For each number of inputs, orthonormal columns that sum to zero, padded with zeros to two.
CONTRASTS = {
    1: np.zeros((1, 2)),
    2: np.array([[1, 0], [-1, 0]]) / math.sqrt(2),
    3: np.array([[1, 1], [-1, 1], [0, -2]]) / np.sqrt([2, 6]),
}
_ASPECT_SD = math.sqrt(0.5)  # so that the log ratio of two inputs' lengthscales has a prior sd of one
_ONE_INPUT = np.ones(1)


@dataclass(frozen=True, eq=False)
class Geometry:
    """What a smooth or a varying noise needs to know of its inputs while it is bound to them."""

    scaling: Scaling[np.ndarray]
    region: np.ndarray  # (inputs, 2)
    s0: float
    isotropic: bool
    x: Column  # the training inputs, which say how to name a place or a length
    periodic: bool = False  # whether the region, which then runs from 0 to 1, closes into a circle

    @property
    def inputs(self) -> int:
        return len(self.region)

    @property
    def unit(self) -> float:
        """The length in which a lengthscale that stands for all inputs is measured."""
        return geometric_mean(self.scaling.unit)

    def read_length(self, name: str, length: Lengths | Prior | None) -> tuple[Setting, np.ndarray | None]:
        """A user's length as its geometric mean, and each input's multiple of that if one was given for each."""
        if not isinstance(length, Sequence | np.ndarray):
            return rescale(length, 1 / self.unit), None
        if len(length) != self.inputs:
            raise ValueError(f"{name} has {len(length)} values, but x has {self.inputs}. Give one for each input.")
        if self.isotropic and not np.allclose(values := np.array(length), values[0]):
            raise ValueError(f"With isotropic=True, {name} must be the same for every input, not {length}.")
        each = np.array(length) / self.scaling.unit
        return geometric_mean(each), each / geometric_mean(each)

    def proportions(self, given: np.ndarray | None) -> np.ndarray:
        """The inputs' relative lengths: those given, or else equal ones if isotropic and the region's if not."""
        if given is not None:
            return given
        sides = np.ones(self.inputs) if self.isotropic else np.ptp(self.region, axis=1)
        return sides / geometric_mean(sides)

    def aspect(self, given: np.ndarray | None, fixed: bool) -> list[Hyperparameter]:
        """The hyperparameters of `ASPECT`, held at the given proportions if `fixed`, and else learned near them."""
        centers = (-np.log(self.proportions(given)) @ CONTRASTS[self.inputs]).tolist()
        settings = centers if fixed or self.isotropic else [Normal(mean=each, sd=_ASPECT_SD) for each in centers]
        return [Hyperparameter(ASPECT[i], settings[i], -math.inf, reported=False) for i in range(self.inputs - 1)]


def aspect_of(values: Values, inputs: int) -> np.ndarray:
    """The factor a_d on every unit's inverse width along each input, in the last dimension. Their product is one."""
    if inputs == 1:
        return _ONE_INPUT
    contrasts = np.stack([values[name] for name in ASPECT[: inputs - 1]], axis=-1)
    return np.exp(contrasts @ CONTRASTS[inputs][:, : inputs - 1].T)


def geometric_mean(values: np.ndarray) -> float:
    return float(np.prod(values ** (1 / len(values))))
