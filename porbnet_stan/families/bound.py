"""A family that has been bound to data."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from porbnet_stan.data.design import Arrays, Points
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Family, Parameter
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.noise_field import relative_variance
from porbnet_stan.families.variation import Variation
from porbnet_stan.parameters.geometry import Geometry
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.parameters.local import LocalParameter
from porbnet_stan.records import Record, read_specification


@dataclass(frozen=True, eq=False)
class BoundFamily:
    """Names a family's parameters and evaluates draws of them, as a term does for its own.

    The draws are the hyperparameters on the sampler's scale, and for a noise that varies ``h`` at its field's nodes.
    """

    specification: Family
    x_scaling: Scaling
    y_unit: float
    hyperparameters: Hyperparameters
    variation: Variation | None = None

    @classmethod
    def of(cls, family: Family, geometry: Geometry, y_unit: float) -> Self:
        """Bind a family whose defaults have been filled in."""
        hyperparameters, field = Hyperparameters(family.hyperparameters(y_unit)), family.noise_field(geometry)
        return cls(family, geometry.scaling, y_unit, hyperparameters, Variation((field,)) if field else None)

    @property
    def needs(self) -> frozenset[int]:
        """The positions of the columns of a formula's x along which the noise varies."""
        return frozenset(each.input.position for each in self.variation.along) if self.variation else frozenset()

    @property
    def modelled(self) -> dict[str, Parameter]:
        """The parameters that have formulas, by their options."""
        return {
            each.option: each for each in self.specification.parameters if each.option in self.specification.formulas
        }

    def draw(self, values: Values, latent: Arrays) -> dict[str, Any]:
        """One draw as a fit stores it. `latent` has the coefficients of a varying noise, as ``variation``."""
        draw = {name: values[name] for name in self.hyperparameters}
        return draw | {"h": self.variation.at_nodes(latent["variation"])} if self.variation else draw

    def simulate(self, values: Values, rng: np.random.Generator) -> dict[str, Any]:
        """One draw from the prior, given the hyperparameters."""
        if self.variation is None:
            return self.draw(values, {})
        return self.draw(values, {"variation": rng.normal(0, values["varying_sd"], len(self.variation.squares))})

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
        h = self.variation.h(draws["h"], self.variation.places(self.x_scaling.points(x)))
        return level * np.sqrt(relative_variance(h))

    def local_parameters(self, draws: Arrays) -> list[LocalParameter]:
        return [LocalParameter("local_noise_sd", "noise sd", partial(self.noise_sd, draws))] if self.variation else []

    def notes(self, draws: Arrays, chains: int) -> list[str]:
        """A note if the noise has sunk to its floor."""
        if not self.hyperparameters.learns("noise_sd") or not (noise := self.hyperparameters["noise_sd"]).in_stan:
            return []
        # Chains sink to the floor slowly, and each at its own pace, so the lowest one is judged.
        if np.median(draws["noise_sd"].reshape(chains, -1), axis=1).min() >= 5 * noise.least:
            return []
        return [
            f"The noise sd presses against its floor of {noise.least * noise.unit:.2g}. The data look free of noise, "
            f"which makes the chains slow. Fix a small sd, such as family=Gaussian(sd={0.01 * noise.unit:.2g})."
        ]

    def record(self) -> Record:
        return {
            "specification": self.specification.record(),
            "hyperparameters": self.hyperparameters.record(),
            "noise_field": self.variation and self.variation.record(),
        }

    @classmethod
    def from_record(cls, record: Record, x_scaling: Scaling, y_unit: float) -> Self:
        hyperparameters = Hyperparameters.from_record(record["hyperparameters"])
        field = record["noise_field"] and Variation.from_record(record["noise_field"])
        return cls(read_specification(record["specification"]), x_scaling, y_unit, hyperparameters, field)
