"""The unconstrained coordinates of one part's hyperparameters, and their prior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from porbnet_stan.laplace.process import Process
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values

STEP = 1e-4  # of a central difference in a coordinate
_LEAST_PRECISION = 0.05  # of a scalar's prior, which on the log scale can be all but straight


class Slopes(NamedTuple):
    """A log density's gradient in the coordinates, and its negative Hessian or a stand-in for that."""

    gradient: np.ndarray
    information: np.ndarray


class Coordinates:
    """A part's learned scalars as the samplers move them, and then the leading coordinates of its process, if any.

    The scales of that process are not among them, since their joint mode with it would be degenerate.
    """

    def __init__(self, hyperparameters: Hyperparameters, process: Process | None = None) -> None:
        self.process, scales = process, process.scales if process else Hyperparameters()
        own = [each for name, each in hyperparameters.items() if name not in scales]
        self.scalars = [each for each in own if each.learned]
        self._fixed = {each.name: each.quantile(0.5) for each in own if not each.learned}
        self.size = len(self.scalars) + (process.size if process else 0)
        self.of_process = slice(len(self.scalars), self.size)

    def values(self, free: np.ndarray) -> dict[str, np.ndarray]:
        """Every scalar but the process's scales. Leading dimensions of the coordinates carry over."""
        values = {name: np.full(free.shape[:-1], value) for name, value in self._fixed.items()}
        for place, each in enumerate(self.scalars):
            values[each.name] = each.constrain(free[..., place])
        return values

    def start(self, wanted: Values) -> np.ndarray:
        """The coordinates of the wanted values, and of the others' prior medians."""
        values = [wanted[each.name] if each.name in wanted else each.quantile(0.5) for each in self.scalars]
        free = np.zeros(self.size)
        free[: len(values)] = [each.unconstrain(value) for each, value in zip(self.scalars, values, strict=True)]
        return free

    def reach(self, step: np.ndarray) -> float:
        """The greatest change that a step makes in a scalar's coordinate, or in the process at any node."""
        changes = [step[: len(self.scalars)], self.process.effects @ step[self.of_process] if self.process else step]
        return float(np.abs(np.concatenate(changes)).max(initial=0))

    def log_density(self, free: np.ndarray, of_process: np.ndarray) -> float:
        """The log prior density up to a constant, given the precision matrix of the process's coordinates."""
        of_scalars = sum(each.log_prior(value) for each, value in zip(self.scalars, free.tolist(), strict=False))
        return float(of_scalars - 0.5 * free[self.of_process] @ of_process @ free[self.of_process])

    def slopes(self, free: np.ndarray, of_process: np.ndarray) -> Slopes:
        """The gradient and the negative Hessian of `log_density`."""
        gradient, precision, own = np.empty(self.size), np.zeros((self.size, self.size)), self.of_process
        gradient[own], precision[own, own] = -of_process @ free[own], of_process
        for place, each in enumerate(self.scalars):
            below, at, above = (each.log_prior(float(free[place]) + step) for step in (-STEP, 0, STEP))
            gradient[place] = (above - below) / (2 * STEP)
            precision[place, place] = max((2 * at - above - below) / STEP**2, _LEAST_PRECISION)
        return Slopes(gradient, precision)


def jacobian(function: Callable[[np.ndarray], np.ndarray], free: np.ndarray) -> np.ndarray:
    """The derivatives of a cheap function along each coordinate, in a new first dimension.

    The function takes many rows of coordinates at once.
    """
    steps = STEP * np.eye(len(free))
    above, below = np.split(function(free + np.vstack([steps, -steps])), 2)
    return (above - below) / (2 * STEP)
