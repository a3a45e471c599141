"""A network with a fixed number of units, as a term."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.approximate.problem import Precision, RBFProblem, evaluate
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.settings import read_setting, record_setting
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Curve


@dataclass(frozen=True, eq=False)
class FixedUnits(Curve):
    """The term Σ w_l exp(−Σ_d λ_ld (x_d − c_ld)²) (Barber and Schottky's eq. 1), with the prior of an `RBFProblem`.

    Its draws are ``centers`` with the shape (draws, units, inputs), ``weights``, and ``parameter_precision``.
    """

    scaling: Scaling[np.ndarray]  # of the inputs
    y_unit: float
    rates: np.ndarray
    anchors: np.ndarray
    center_sd: np.ndarray | None
    alpha: Precision
    beta: Precision
    kind = "fixed_units"

    @classmethod
    def of(cls, problem: RBFProblem, scaling: Scaling[np.ndarray], y_unit: float) -> Self:
        return cls(scaling, y_unit, problem.rates, problem.anchors, problem.center_sd, problem.alpha, problem.beta)

    def problem(self, x: np.ndarray, y: np.ndarray) -> RBFProblem:
        """The problem of fitting scaled rows under the term's prior."""
        return RBFProblem(x, y, self.rates, self.anchors, self.center_sd, self.alpha, self.beta)

    @property
    def x_scaling(self) -> Scaling[np.ndarray]:
        return self.scaling

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        """Evaluate the term with no unit's tails cut off, since a ridge fit's weights can be huge and cancel."""
        return evaluate(self.scaling.points(points.x), draws["centers"], draws["weights"], self.rates)

    def networks(self, draws: Arrays) -> Networks:
        count, units, inputs = draws["centers"].shape
        inverse_widths = np.tile(np.sqrt(2 * self.rates), (count, 1))
        centers = np.ascontiguousarray(draws["centers"].reshape(-1, inputs))
        return Networks(np.full(count, units), centers, inverse_widths, draws["weights"].flatten(), np.zeros(count))

    def arrays(self, draws: Arrays) -> Mapping[str, tuple[tuple[str, ...], np.ndarray]]:
        return {
            "centers": (("unit", "input"), self.scaling.to_user(draws["centers"])),
            "weights": (("unit",), self.y_unit * draws["weights"]),
        }

    def record(self) -> Record:
        return {
            "scaling": self.scaling.record(),
            "y_unit": self.y_unit,
            "rates": self.rates,
            "anchors": self.anchors,
            "center_sd": self.center_sd,
            "parameter_precision": record_setting(self.alpha),
            "noise_precision": record_setting(self.beta),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        precisions = [read_setting(record[name]) for name in ("parameter_precision", "noise_precision")]
        scaling, prior = (
            Scaling[np.ndarray].from_record(record["scaling"]),
            (record["rates"], record["anchors"], record["center_sd"]),
        )
        return cls(scaling, record["y_unit"], *prior, *precisions)
