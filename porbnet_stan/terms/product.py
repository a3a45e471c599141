"""A linear term, which is a coded predictor or a product of several."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import Coding, count_bends, product_columns
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.terms.base import AdditiveTerm, Drawn


@dataclass(frozen=True, eq=False)
class Product(AdditiveTerm):
    """One coefficient for each product of its codings' columns, with independent normal priors.

    The draws are named ``coefficients``. They have the shape (draws, coefficients), and are in units of the prior sd.
    """

    text: str
    codings: tuple[Coding, ...]
    labels: tuple[str, ...]  # of the coefficients
    sd: float  # of their prior, in the user's units
    y_unit: float
    kind = "product"

    @property
    def needs(self) -> frozenset[int]:
        return frozenset(each.input.position for each in self.codings)

    def columns(self, points: Points, order: int = 0, axis: int = 0) -> np.ndarray:
        """What the draws multiply, or its derivative, with the shape (points, coefficients)."""
        return product_columns(self.codings, points.x, order, axis) * (self.sd / self.y_unit)

    def name_coefficients(self, coefficients: np.ndarray) -> Arrays:
        """The term's part of a predictor's coefficients, as its draws hold that."""
        return {"coefficients": coefficients}

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return draws["coefficients"] @ self.columns(points).T

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return draws["coefficients"] @ self.columns(points, order, axis).T

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        return count_bends(self.codings, x, axis)

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        return {"coefficients": rng.normal(size=len(self.labels))}

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        coefficients = (draws["coefficients"] * self.sd).T
        return {f"coefficient[{label}]": each for label, each in zip(self.labels, coefficients, strict=True)}

    def check_inputs(self, new: Column, training: Column) -> None:
        for each in self.codings:
            each.input.check(new)

    def record(self) -> Record:
        codings = [each.record() for each in self.codings]
        return {"text": self.text, "codings": codings, "labels": self.labels, "sd": self.sd, "y_unit": self.y_unit}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        codings = tuple(map(Coding.from_record, record["codings"]))
        return cls(record["text"], codings, tuple(record["labels"]), record["sd"], record["y_unit"])
