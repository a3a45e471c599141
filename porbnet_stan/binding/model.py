"""A model bound to its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.conventions import read_design
from porbnet_stan.data.design import Design
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.records import Record, read_specification
from porbnet_stan.terms.base import Term


class Bindable(Protocol):
    """What the layers below the models ask of one. `porbnet_stan.models.base.Model` describes these members."""

    @property
    def figure(self) -> str: ...

    @property
    def options(self) -> Record: ...

    def bind(self, design: Design) -> "BoundModel": ...

    def portable(self, bound: "BoundModel") -> Self: ...

    def advise_term(self, bound: "BoundModel", term: str, columns: Sequence[object]) -> str: ...

    def record(self) -> Record: ...


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A family and a linear predictor for each parameter that has terms, with the rows that they were scaled to.

    Every kind of model binds to one.
    """

    model: Bindable  # the specification with every default filled in, as the user would write it
    design: Design
    x_scaling: Scaling[np.ndarray]  # of the inputs of a `Curve`. It is empty if f has none
    family: BoundFamily
    mean: LinearPredictor  # whose sum is f
    parameters: Mapping[str, LinearPredictor] = field(default_factory=dict)  # by the family's option, such as "sd"
    in_days: Any = None  # the same specification with its times in days, for a model that reads its options later

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms of f."""
        return self.mean.terms

    @property
    def y_scaling(self) -> Scaling[float]:
        """The scaling of f."""
        return self.mean.scaling

    @property
    def predictors(self) -> dict[str | None, LinearPredictor]:
        """The mean's predictor, under None, and then each parameter's."""
        return {None: self.mean} | dict(self.parameters.items())

    def with_term(self, term: Term) -> Self:
        """The model with one term for all of f."""
        return replace(self, mean=replace(self.mean, terms=(term,)))

    @property
    def informative_rows(self) -> np.ndarray:
        """The positions of the training rows that have a likelihood. A row with no trials, for one, has none."""
        return np.arange(len(self.design.rows))[self.family.specification.informative(self.design.known)]

    def some_rows(self, most: int) -> np.ndarray:
        """At most so many of the `informative_rows`, in a random order that is the same at every call."""
        return np.random.default_rng(0).permutation(self.informative_rows)[:most]

    def scaled_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The training inputs, with the shape (rows, inputs), and a Gaussian response, on the sampler's scale."""
        return self.x_scaling.points(self.design.x.values), self.y_scaling.to_sampler(self.design.response.values)

    def record_specification(self, specification: Bindable) -> Record:
        """The record of this model or of a request for it, with values in place of any function of the user's."""
        return specification.portable(self).record()

    def record(self) -> Record:
        return {
            "model": self.record_specification(self.model),
            "model_in_days": self.in_days and self.record_specification(self.in_days),
            "data": self.design.record(),
            "x_scaling": self.x_scaling.record(),
            "family": self.family.record(),
            **self.mean.record(),
        } | ({"parameters": {option: p.record() for option, p in self.parameters.items()}} if self.parameters else {})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        family = BoundFamily.from_record(record["family"], record["y_scaling"]["unit"])
        links = {option: each.link for option, each in family.modelled.items()}
        return cls(
            model=read_specification(record["model"]),
            design=read_design(record["data"]),
            x_scaling=Scaling.from_record(record["x_scaling"]),
            family=family,
            mean=LinearPredictor.from_record(record, family.specification.link),
            parameters={o: LinearPredictor.from_record(record["parameters"][o], link) for o, link in links.items()},
            in_days=record["model_in_days"] and read_specification(record["model_in_days"]),
        )
