"""A comparison model's f, as a term."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.region import check_inside
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Curve
from porbnet_stan.terms.network_draws import draws_of, networks_of


@dataclass(frozen=True, eq=False)
class DrawnCurve(Curve):
    """A function of one input whose draws are networks, bias included, whichever model made them.

    The draws also hold the scalars that were learned, in the user's units. If the model has a local lengthscale, its
    logarithm is ``lengthscale_level`` plus units with the weights ``lengthscale_weights``.
    """

    scaling: Scaling[np.ndarray]  # of the input
    region: tuple[float, float] | None  # in the user's units; without one, the curve can be evaluated anywhere
    learned: tuple[str, ...]  # the names of the scalars
    lengthscale_centers: np.ndarray  # of the log lengthscale's units, which all draws share
    lengthscale_inverse_widths: np.ndarray
    kind = "drawn_curve"

    @property
    def x_scaling(self) -> Scaling[np.ndarray]:
        return self.scaling

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return networks_of(draws)(self.scaling.points(points.x))

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        return {name: draws[name] for name in self.learned}

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        local = LocalParameter("lengthscale", "lengthscale", partial(self._lengthscale, draws), is_length=True)
        return [local] if len(self.lengthscale_centers) else []

    def lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray | None:
        return self._lengthscale(draws, x)[..., None] if "lengthscale_level" in draws else None

    def check_inputs(self, new: Column, training: Column) -> None:
        if self.region is not None:
            check_inside(new, training, np.array([self.region]))

    def _lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        units = self.lengthscale_centers, self.lengthscale_inverse_widths, draws["lengthscale_weights"]
        logarithm = Networks.of_one_size(*units, draws["lengthscale_level"])
        return self.scaling.unit[0] * np.exp(logarithm(self.scaling.points(x)))

    def record(self) -> Record:
        return {
            "scaling": self.scaling.record(),
            "region": self.region and list(self.region),
            "learned": list(self.learned),
            "lengthscale_centers": self.lengthscale_centers,
            "lengthscale_inverse_widths": self.lengthscale_inverse_widths,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        scaling, region = (
            Scaling[np.ndarray].from_record(record["scaling"]),
            record["region"] and tuple(record["region"]),
        )
        units = record["lengthscale_centers"], record["lengthscale_inverse_widths"]
        return cls(scaling, region, tuple(record["learned"]), *units)


def with_curve(
    bound: BoundModel,
    f: Networks,
    log_lengthscale: Networks | None,
    noise_sd: np.ndarray,
    learned: Mapping[str, np.ndarray],
) -> tuple[BoundModel, Draws]:
    """The model with its one term, and its draws. All are on the sampler's scale but the `learned` scalars."""
    own, centers, inverse_widths = draws_of(f) | dict(learned), np.empty(0), np.empty(0)
    if log_lengthscale is not None:
        size = log_lengthscale.sizes[0]
        centers, inverse_widths = log_lengthscale.centers[:size, 0], log_lengthscale.inverse_widths[:size, 0]
        own["lengthscale_weights"] = log_lengthscale.weights.reshape(len(noise_sd), size)
        own["lengthscale_level"] = log_lengthscale.bias
    term = DrawnCurve(bound.x_scaling, bound.in_days.options.get("region"), tuple(learned), centers, inverse_widths)
    return bound.with_term(term), Draws(len(noise_sd), (own,), {"noise_sd": noise_sd}, {})
