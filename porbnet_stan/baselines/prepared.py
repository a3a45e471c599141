"""A comparison model that has met its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from porbnet_stan.data import Scaling
from porbnet_stan.design import Design
from porbnet_stan.sampling.scales import Scale
from porbnet_stan.settings import rescale


@dataclass(frozen=True, eq=False)
class Prepared:
    """On its own scale x runs from 0 to 1, the prior mean of f is 0, and y has an sd of 1."""

    model: Any  # with no defaults left, and times in days
    stated: Any  # as the user would write it
    design: Design
    x_scaling: Scaling
    y_scaling: Scaling

    @property
    def x_unit(self) -> float:
        return float(self.x_scaling.unit[0])

    @property
    def region(self) -> np.ndarray:
        """Its two ends, scaled."""
        return self.x_scaling.to_sampler(np.array(self.model.region))

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled x and y, in the order of x."""
        assert self.design.y is not None
        x, y = self.design.x.values, self.design.y.values
        order = np.lexsort((y, x))
        return self.x_scaling.to_sampler(x[order]), self.y_scaling.to_sampler(y[order])

    def scale(self, name: str, unit: float) -> Scale:
        """One of the model's options, as a hyperparameter that is measured in `unit`."""
        return Scale(name, rescale(getattr(self.model, name), 1 / unit), unit=unit)

    def noise(self) -> Scale:
        return self.model.family._scales(self.y_scaling.unit)[0]
