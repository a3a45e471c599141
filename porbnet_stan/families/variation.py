"""The h of a varying noise, as one field over a PoRB-Net's inputs, or a sum with one along each of a formula's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.inputs import Input
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.numerics.grid import interpolate_rows
from porbnet_stan.records import Record


class Along(NamedTuple):
    """The inputs along which a field lies."""

    inputs: tuple[Input, ...]
    scaling: Scaling
    periodic: bool

    def places(self, x: np.ndarray, field: NoiseField) -> np.ndarray:
        """Where rows of x lie on the field's grid. Beyond its ends the noise stays as it is there."""
        places = self.scaling.points(np.column_stack([each.at(x) for each in self.inputs]))
        return places % 1 if self.periodic else places.clip(field.grid.low, field.grid.high)


@dataclass(frozen=True, eq=False)
class Variation:
    """Fields whose coefficients lie end to end in one array, as do their values at their nodes."""

    fields: tuple[NoiseField, ...]
    along: tuple[Along, ...]  # for each field

    @property
    def squares(self) -> np.ndarray:
        """Each function's sum of squares over the rows."""
        return np.concatenate([field.squares for field in self.fields])

    def places(self, x: np.ndarray) -> list[np.ndarray]:
        """For each field, where rows of x lie on its grid."""
        return [each.places(x, field) for each, field in zip(self.along, self.fields, strict=True)]

    def at_nodes(self, coefficients: np.ndarray) -> np.ndarray:
        start = 0
        return np.concatenate(
            [coefficients[start : (start := start + len(f.squares))] @ f.functions for f in self.fields]
        )

    def h(self, at_nodes: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
        """h with the shape (draws, points), from its values at the nodes with the shape (draws, nodes)."""
        total, start = np.zeros((len(at_nodes), len(places[0]))), 0
        for field, own in zip(self.fields, places, strict=True):
            values = at_nodes[:, start : (start := start + field.functions.shape[1])]
            total += interpolate_rows(np.ascontiguousarray(values), field.grid, own)
        return total

    def record(self) -> list[Record]:
        return [
            field.record() | {"inputs": [i.record() for i in inputs], "scaling": scaling.record(), "periodic": periodic}
            for field, (inputs, scaling, periodic) in zip(self.fields, self.along, strict=True)
        ]

    @classmethod
    def from_record(cls, parts: list[Record]) -> "Variation":
        along = (
            Along(tuple(map(Input.from_record, each["inputs"])), Scaling.from_record(each["scaling"]), each["periodic"])
            for each in parts
        )
        return cls(tuple(map(NoiseField.from_record, parts)), tuple(along))
