"""A covariate that enters f linearly."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.covariates import Covariate
from porbnet_stan.data.design import Arrays, Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.terms.base import Term


class Line(NamedTuple):
    """How a covariate that is also one of the inputs follows from them: its coded value is x[axis] − center."""

    axis: int
    center: float


@dataclass(frozen=True, eq=False)
class Linear(Term):
    """One coefficient for each column of a covariate's coding, with independent normal priors.

    The draws are named ``coefficients``. They have the shape (draws, coefficients), and are in units of the prior sd.
    """

    name: Any  # of the covariate
    labels: tuple[str, ...]  # of the coefficients
    sd: float  # of their prior, in the user's units
    y_unit: float
    line: Line | None
    kind = "linear"

    @classmethod
    def of(cls, covariate: Covariate, sd: float, y_unit: float, training: Column) -> Self:
        names = training.names
        line = Line(names.index(covariate.name), covariate.center) if covariate.name in names else None
        return cls(covariate.name, tuple(covariate.labels), sd, y_unit, line)

    @property
    def covariate(self) -> Any:
        return self.name

    def columns(self, points: Points) -> np.ndarray | None:
        """What the draws multiply, with the shape (points, coefficients). None holds the covariate at its reference."""
        coded = points.covariates.get(self.name)
        if self.line is not None:
            coded = points.x.reshape(len(points), -1)[:, self.line.axis, None] - self.line.center
        return None if coded is None else coded * self.sd / self.y_unit

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        columns = self.columns(points)
        return np.zeros((1, 1)) if columns is None else draws["coefficients"] @ columns.T

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        slopes = order == 1 and self.line is not None and self.line.axis == axis
        return draws["coefficients"] * self.sd / self.y_unit if slopes else np.zeros((1, 1))

    def networks(self, draws: Arrays, scaling: Scaling) -> Networks:
        count, inputs = len(draws["coefficients"]), len(scaling.unit)
        if self.line is None:
            return Networks.without_units(np.zeros(count), inputs)
        (axis, center), slope = self.line, draws["coefficients"][:, 0] * self.sd / self.y_unit
        slopes = np.outer(slope, scaling.unit * (np.arange(inputs) == axis))
        return Networks.without_units(slope * (scaling.origin[axis] - center), inputs, slopes)

    def simulate(self, values: Values, rng: np.random.Generator) -> dict[str, Any]:
        return {"coefficients": rng.normal(size=len(self.labels))}

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        coefficients = (draws["coefficients"] * self.sd).T
        return {f"coefficient[{label}]": each for label, each in zip(self.labels, coefficients, strict=True)}

    def record(self) -> Record:
        line = self.line and {"input": self.line.axis, "center": self.line.center}
        return {"covariate": self.name, "labels": list(self.labels), "sd": self.sd, "y_unit": self.y_unit, "line": line}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        line = record["line"] and Line(record["line"]["input"], record["line"]["center"])
        return cls(record["covariate"], tuple(record["labels"]), record["sd"], record["y_unit"], line)
