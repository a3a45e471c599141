"""A family that has been bound to data."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.families.base import Family, Parameter
from porbnet_stan.families.correlation import predecessors
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.families.noise_field import relative_variance
from porbnet_stan.families.variation import Variation
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Record, read_specification
from porbnet_stan.terms.base import Drawn


@dataclass(frozen=True, eq=False)
class BoundFamily:
    """Names a family's parameters and evaluates draws of them, as a term does for its own.

    The draws are the hyperparameters on the sampler's scale, and for a noise that varies ``h`` at its field's nodes.
    """

    specification: Family
    y_unit: float
    hyperparameters: Hyperparameters
    variation: Variation | None = None

    @classmethod
    def of(cls, family: Family, y_unit: float, variation: Variation | None = None) -> Self:
        """Bind a family whose defaults have been filled in."""
        return cls(family, y_unit, Hyperparameters(family.hyperparameters(y_unit)), variation)

    @property
    def needs(self) -> frozenset[int]:
        """The positions of the columns of x along which the noise's field varies."""
        return frozenset(i.position for each in (self.variation.along if self.variation else ()) for i in each.inputs)

    @property
    def modelled(self) -> dict[str, Parameter]:
        """The parameters that have formulas, by their options."""
        return {
            each.option: each for each in self.specification.parameters if each.option in self.specification.formulas
        }

    def draw(self, values: Values, latent: Arrays) -> Drawn:
        """One draw as a fit stores it. `latent` has the coefficients of a varying noise, as ``variation``."""
        draw = {name: values[name] for name in self.hyperparameters}
        return draw | {"h": self.variation.at_nodes(latent["variation"])} if self.variation else draw

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        """One draw from the prior, given the hyperparameters."""
        if self.variation is None:
            return self.draw(values, {})
        return self.draw(values, {"variation": rng.normal(0, values["varying_sd"], len(self.variation.squares))})

    def report(self, draws: Arrays) -> Arrays:
        """The family's rows of a summary."""
        return self.specification.report(self.hyperparameters.report(draws))

    def observation(self, draws: Arrays, f: np.ndarray, points: Points, modelled: Arrays) -> Distribution:
        """The distribution of y at each draw and point, given f and the `modelled` parameters in the user's units."""
        values = {name: draws[name][:, None] * each.unit for name, each in self.hyperparameters.items()}
        values |= {self.modelled[option].name: each for option, each in modelled.items()}
        if "noise_sd" in draws:
            values["noise_sd"] = self.noise_sd(draws, points.x)
        return self.specification.distribution(f, values, points.known)

    def noise_sd(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        """The noise's sd, with the shape (draws, points) if it varies, and otherwise (draws, 1)."""
        if "noise_sd" not in draws:
            raise ValueError(
                f"{type(self.specification).__name__} has no noise sd: its variance follows from its mean."
            )
        level = draws["noise_sd"][:, None] * self.y_unit
        if self.variation is None:
            return level
        h = self.variation.h(draws["h"], self.variation.places(x))
        return level * np.sqrt(relative_variance(h))

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        return [LocalParameter("local_noise_sd", "noise sd", partial(self.noise_sd, draws))] if self.variation else []

    def notes(self, draws: Arrays, chains: int, known: Arrays) -> list[str]:
        """A note if the noise has sunk to its floor, or if what is fresh in a serial one has."""
        if not self.hyperparameters.learns("noise_sd") or not (noise := self.hyperparameters["noise_sd"]).in_stan:
            return []
        sds = draws["noise_sd"]
        if self.specification.correlation and np.isfinite(gaps := predecessors(known)[1]).any():
            sds = sds * np.sqrt(-np.expm1(-2 * np.median(gaps[np.isfinite(gaps)]) / draws["noise_timescale"]))
        # Chains sink to the floor slowly, and each at its own pace, so the lowest one is judged.
        if np.median(sds.reshape(chains, -1), axis=1).min() >= 5 * noise.least:
            return []
        return [
            f"The noise sd presses against its floor of {noise.least * noise.unit:.2g}. The data look free of noise, "
            f"which makes the chains slow. Fix a small sd, such as family=Gaussian(sd={0.01 * noise.unit:.2g})."
        ]

    def floor_notes(self, sd: np.ndarray, known: Arrays) -> list[str]:
        """A note if draws of a modelled sd at some training rows have sunk to the floor that a constant one has."""
        floor = LEAST_NOISE * self.y_unit
        if "known_sd" in known or np.min(np.median(sd, axis=0) / np.sqrt(known.get("weights", 1))) >= 5 * floor:
            return []
        return [
            f"At some rows the noise sd presses against its floor of {floor:.2g}. They look free of noise, as equal "
            "values do, which makes the chains slow. Leave those rows out, or give the formula for sd fewer terms."
        ]

    def record(self) -> Record:
        return {
            "specification": self.specification.record(),
            "hyperparameters": self.hyperparameters.record(),
            "noise_fields": self.variation and self.variation.record(),
        }

    @classmethod
    def from_record(cls, record: Record, y_unit: float) -> Self:
        hyperparameters = Hyperparameters.from_record(record["hyperparameters"])
        field = record["noise_fields"] and Variation.from_record(record["noise_fields"])
        return cls(read_specification(record["specification"]), y_unit, hyperparameters, field)
