"""A model bound to its data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from porbnet_stan.data.design import Design
from porbnet_stan.data.design_record import read_design_record, record_design
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.records import Record, read_specification
from porbnet_stan.terms.base import Term, read_term, record_term


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A list of terms and a family, with the rows that they were scaled to. Every kind of model binds to one.

    On the scale of the link, f is ``y_scaling.to_user`` of the sum of the terms.
    """

    model: Any  # the specification with every default filled in, as the user would write it
    design: Design
    x_scaling: Scaling
    y_scaling: Scaling
    family: BoundFamily
    terms: tuple[Term, ...]
    in_days: Any = None  # the same specification with its times in days, for a model that reads its options later

    @cached_property
    def hyperparameters(self) -> Hyperparameters:
        """The family's hyperparameters, and then each term's. A formula's terms share names, so are left out."""
        terms = (term for term in self.terms if term.formula_text is None)
        parts = [self.family.hyperparameters, *(term.own_hyperparameters for term in terms)]
        return Hyperparameters(each for part in parts for each in part.values())

    @property
    def informative_rows(self) -> np.ndarray:
        """The positions of the training rows that have a likelihood. A row with no trials, for one, has none."""
        return np.arange(len(self.design.rows))[self.family.specification.informative(self.design.known)]

    def scaled_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The training inputs, with the shape (rows, inputs), and a Gaussian response, on the sampler's scale."""
        return self.x_scaling.points(self.design.x.values), self.y_scaling.to_sampler(self.design.response.values)

    def record_specification(self, specification: Any) -> Record:
        """The record of this model or of a request for it, with values in place of any function of the user's."""
        return specification.portable(self).record()

    def record(self) -> Record:
        return {
            "model": self.record_specification(self.model),
            "model_in_days": self.in_days and self.record_specification(self.in_days),
            "data": record_design(self.design),
            "x_scaling": self.x_scaling.record(),
            "y_scaling": self.y_scaling.record(),
            "family": self.family.record(),
            "terms": [record_term(term) for term in self.terms],
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        x_scaling, y_scaling = Scaling.from_record(record["x_scaling"]), Scaling.from_record(record["y_scaling"])
        return cls(
            model=read_specification(record["model"]),
            design=read_design_record(record["data"]),
            x_scaling=x_scaling,
            y_scaling=y_scaling,
            family=BoundFamily.from_record(record["family"], x_scaling, y_scaling.unit),
            terms=tuple(map(read_term, record["terms"])),
            in_days=record["model_in_days"] and read_specification(record["model_in_days"]),
        )
