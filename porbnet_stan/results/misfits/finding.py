"""What a check reports."""

from typing import NamedTuple

import numpy as np

from porbnet_stan.records import Record

CHANCE = 0.002  # with which each check may speak when the model is right
FEWEST_ROWS = 15  # or pairs of rows, that a check of residuals needs
MOST_POINTS = 600  # of a picture


class Picture(NamedTuple):
    """Points that show a misfit, beside a band in which they should mostly lie, if there is one."""

    x: np.ndarray
    y: np.ndarray
    x_label: str
    y_label: str
    band: float = 0.0  # its half width, around zero
    position: int | None = None  # in the model's x, of the input that `x` holds

    def thinned(self) -> "Picture":
        """At most `MOST_POINTS` of the points, which include the farthest."""
        sizes = np.random.default_rng(0).random(len(self.y))
        sizes[np.argsort(-np.abs(self.y))[:10]] = -1
        kept = np.argsort(sizes)[:MOST_POINTS]
        return self._replace(x=np.asarray(self.x, float)[kept], y=self.y[kept])


class Misfit(NamedTuple):
    """A sentence on what is wrong, by how much, and what to type instead."""

    text: str
    picture: Picture
    share: float = 0.0  # of the residuals' variance that its cause would explain
    in_f: bool = False  # whether f is at fault, and not the noise
    of_unused: bool = False  # whether it was found in a column that the model does not use


class Review(NamedTuple):
    """All that the checks found."""

    misfits: tuple[Misfit, ...] = ()
    notes: tuple[str, ...] = ()

    def record(self) -> Record:
        misfits = [each._asdict() | {"picture": each.picture._asdict()} for each in self.misfits]
        return {"misfits": misfits, "notes": list(self.notes)}

    @classmethod
    def from_record(cls, record: Record) -> "Review":
        misfits = (Misfit(**each | {"picture": Picture(**each["picture"])}) for each in record["misfits"])
        return cls(tuple(misfits), tuple(record["notes"]))
