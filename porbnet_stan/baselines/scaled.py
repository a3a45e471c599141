"""A bound comparison model on its own scale, where x runs from 0 to 1, f has the prior mean 0, and y an sd of 1."""

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import rescale

Observed = tuple[np.ndarray, np.ndarray]  # scaled x and y
NO_ROWS: Observed = np.empty(0), np.empty(0)  # given these, a posterior is the prior


def x_unit(bound: BoundModel) -> float:
    return float(bound.x_scaling.unit[0])


def scaled_region(bound: BoundModel) -> np.ndarray:
    """The two ends of the model's region."""
    return bound.x_scaling.to_sampler(np.array(bound.in_days.region))


def sorted_rows(bound: BoundModel) -> Observed:
    """The training rows, in the order of x."""
    (x, y), design = bound.scaled_rows(), bound.design
    order = np.lexsort((design.response.values, design.inputs.values))
    return x[order, 0], y[order]


def hyperparameter(bound: BoundModel, name: str, unit: float) -> Hyperparameter:
    """One of the model's options, as a hyperparameter that is measured in `unit`."""
    return Hyperparameter(name, rescale(bound.in_days.options[name], 1 / unit), unit=unit)
