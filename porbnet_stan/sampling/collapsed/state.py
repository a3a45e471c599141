"""The state of the collapsed sampler."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.numerics.networks import Network
from porbnet_stan.parameters.geometry import aspect_of
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.sampling.collapsed.regression import Regression, scale_rows
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import read_values
from porbnet_stan.terms.fields import NOTHING
from porbnet_stan.terms.smooth import BoundSmooth


class SmoothState(NamedTuple):
    """One smooth's units and field. Its collapsed moves leave `inverse_widths` and `weights` stale until their end."""

    centers: np.ndarray  # (units, inputs)
    values: Values  # of its hyperparameters
    whitened: np.ndarray  # the coordinates of g
    inverse_widths: np.ndarray = NOTHING  # s0 · λ(c)^(1/D), which each input's aspect multiplies
    weights: np.ndarray = NOTHING
    gradient: np.ndarray = NOTHING  # of the log density, at the position where NUTS last stopped

    def with_values(self, **changes: float) -> "SmoothState":
        return self._replace(values={**self.values, **changes})

    @property
    def network(self) -> Network:
        aspect = aspect_of(self.values, self.centers.shape[1])
        return Network(self.centers, self.inverse_widths[:, None] * aspect, self.weights, 0.0)

    def record(self) -> Record:
        """Record all but the gradient, which each sweep of warm-up finds again before it is read."""
        held = {"centers": self.centers, "hyperparameters": dict(self.values), "whitened": self.whitened}
        return held | {"inverse_widths": self.inverse_widths, "weights": self.weights}

    @classmethod
    def from_record(cls, record: Record) -> "SmoothState":
        held = record["centers"], read_values(record["hyperparameters"]), record["whitened"]
        return cls(*held, record["inverse_widths"], record["weights"])


class GroupState(NamedTuple):
    """One term of group effects."""

    values: Values  # of its hyperparameters
    effects: np.ndarray  # (groups, effects in each)


class CollapsedState(NamedTuple):
    """One point of a chain: the family's own quantities, the mean's predictor, and each modelled parameter's.

    A parameter's predictor has a state of this same type, with no `values` and no `parameters`.
    """

    values: Values  # of the family's hyperparameters
    latent: Arrays  # any arrays that the family's move keeps between sweeps
    coefficients: np.ndarray  # the bias and then the linear terms', each over its prior sd
    smooths: tuple[SmoothState, ...]
    groups: tuple[GroupState, ...] = ()
    parameters: Mapping[str, "CollapsedState"] = {}  # by the family's option

    def with_smooth(self, number: int, own: SmoothState) -> "CollapsedState":
        return self._replace(smooths=(*self.smooths[:number], own, *self.smooths[number + 1 :]))

    def with_group(self, number: int, own: GroupState) -> "CollapsedState":
        return self._replace(groups=(*self.groups[:number], own, *self.groups[number + 1 :]))

    def with_parameter(self, option: str, own: "CollapsedState") -> "CollapsedState":
        return self._replace(parameters={**self.parameters, option: own})

    def record(self) -> Record:
        parameters = {option: each.record() for option, each in self.parameters.items()}
        return {
            "hyperparameters": dict(self.values),
            "latent": dict(self.latent),
            "coefficients": self.coefficients,
            "smooths": [each.record() for each in self.smooths],
            "groups": [{"hyperparameters": dict(each.values), "effects": each.effects} for each in self.groups],
            **({"parameters": parameters} if parameters else {}),
        }

    @classmethod
    def from_record(cls, record: Record) -> "CollapsedState":
        smooths = tuple(map(SmoothState.from_record, record["smooths"]))
        groups = tuple(GroupState(read_values(each["hyperparameters"]), each["effects"]) for each in record["groups"])
        parameters = {option: cls.from_record(each) for option, each in record.get("parameters", {}).items()}
        values = read_values(record["hyperparameters"])
        return cls(values, record["latent"], record["coefficients"], smooths, groups, parameters)


def regression_of(smooth: BoundSmooth, rows: Rows, values: Values, noise_sd: float = 1.0) -> Regression:
    """Scale the rows under a smooth's hyperparameters."""
    return scale_rows(
        rows, smooth.weight_sd(values), float(noise_sd), aspect_of(values, smooth.inputs), smooth.periodic
    )
