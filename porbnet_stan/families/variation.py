"""The h of a varying noise, as one field over a PoRB-Net's inputs or a sum of fields over a formula's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.inputs import Input
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.numerics.grid import interpolate_rows
from porbnet_stan.records import Record


class Along(NamedTuple):
    """The one input of a formula along which a field lies."""

    input: Input
    scaling: Scaling
    periodic: bool

    def places(self, x: np.ndarray, field: NoiseField) -> np.ndarray:
        """Where rows of x lie on the field's grid. Beyond its ends the noise stays as it is there."""
        places = self.scaling.points(self.input.at(x))
        return places % 1 if self.periodic else places.clip(field.grid.low, field.grid.high)


@dataclass(frozen=True, eq=False)
class Variation:
    """Fields whose coefficients lie end to end in one array, as do their values at their nodes."""

    fields: tuple[NoiseField, ...]
    along: tuple[Along, ...] = ()  # for each field; a lone field over all the inputs has none

    @property
    def squares(self) -> np.ndarray:
        """Each function's sum of squares over the rows."""
        return np.concatenate([field.squares for field in self.fields])

    def places(self, x: np.ndarray) -> list[np.ndarray]:
        """For each field, where the model's scaled inputs lie on its grid."""
        return (
            [each.places(x, field) for each, field in zip(self.along, self.fields, strict=True)] if self.along else [x]
        )

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """Each field's own coefficients."""
        return np.split(coefficients, np.cumsum([len(field.squares) for field in self.fields[:-1]], dtype=int))

    def at_nodes(self, coefficients: np.ndarray) -> np.ndarray:
        return np.concatenate([own @ f.functions for own, f in zip(self.split(coefficients), self.fields, strict=True)])

    def h(self, at_nodes: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
        """h with the shape (draws, points), from its values at the nodes with the shape (draws, nodes)."""
        total, start = np.zeros((len(at_nodes), len(places[0]))), 0
        for field, own in zip(self.fields, places, strict=True):
            values = at_nodes[:, start : (start := start + field.functions.shape[1])]
            total += interpolate_rows(np.ascontiguousarray(values), field.grid, own)
        return total

    def record(self) -> Record:
        if not self.along:
            return self.fields[0].record()
        parts = [
            field.record() | {"input": list(each.input), "scaling": each.scaling.record(), "periodic": each.periodic}
            for field, each in zip(self.fields, self.along, strict=True)
        ]
        return {"parts": parts}

    @classmethod
    def from_record(cls, record: Record) -> "Variation":
        parts = record.get("parts", [])
        along = (Along(Input(*each["input"]), Scaling.from_record(each["scaling"]), each["periodic"]) for each in parts)
        return cls(tuple(map(NoiseField.from_record, parts or [record])), tuple(along))
