"""A field is an intensity that has been bound to data: its values at a grid's nodes follow from its parameters."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from porbnet_stan.data.columns import Arrays
from porbnet_stan.numerics.basis import Basis
from porbnet_stan.numerics.dimensions import DIMENSIONS, unit_limit
from porbnet_stan.numerics.grid import Grid, nodes_of, read_grid
from porbnet_stan.numerics.kernels import KERNELS
from porbnet_stan.parameters.geometry import Geometry
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.records import Kinds, Record, Recorded

NOTHING: np.ndarray = np.empty(0)
_NEAR_BOUND = 0.75  # sigmoid(g), at which the intensity is three quarters of its bound


class Field(Recorded):
    """What a smooth and its samplers ask of an intensity. All of it is on the sampler's scale."""

    kinds = Kinds["Field"]()
    outside_paper: ClassVar[str | None] = None  # what to call it, if the paper's sampler does not cover it
    grid: Grid
    level: str | None  # the name of the hyperparameter that raises or lowers it everywhere

    @property
    def n_coordinates(self) -> int:
        """How many standard normal values g follows from."""
        return 0

    def g(self, values: Values, whitened: np.ndarray) -> np.ndarray:
        """The Gaussian process at the nodes, from its coordinates. It is empty for a field that has none."""
        return NOTHING

    @abstractmethod
    def intensity(self, values: Values, g: np.ndarray) -> np.ndarray:
        """The intensity that the widths follow, at the nodes. Leading dimensions of the arguments carry over."""

    def crowding(self, values: Values) -> float:
        """The intensity of the centers, over the one that the widths follow. In a PoRB-Net the two are the same."""
        return 1.0

    def update(
        self, hyperparameters: Hyperparameters, values: Values, n_units: int, rng: np.random.Generator
    ) -> Values:
        """The values after a move of those hyperparameters of the field that NUTS leaves alone."""
        return values

    @abstractmethod
    def level_for(self, intensity: float) -> float:
        """The level that gives about this intensity."""

    @abstractmethod
    def stan_data(self) -> dict[str, object]:
        """The field's part of the data of a Stan program."""

    def notes(self, draws: Arrays, geometry: Geometry, shortest_lengthscale: float) -> list[str]:
        """Advice on a posterior that presses against one of the field's limits."""
        return []


@dataclass(frozen=True, eq=False)
class KnownField(Field):
    """The intensity is base · level^power, so its shape is known. Without a level, it is the base itself."""

    grid: Grid
    base: np.ndarray
    level: str | None = None
    power: float = 0.0
    kind = "known"

    def intensity(self, values: Values, g: np.ndarray) -> np.ndarray:
        level = np.asarray(values[self.level]) if self.level else np.ones(g.shape[:-1])
        return self.base * level[..., None] ** self.power

    def level_for(self, intensity: float) -> float:
        return (intensity / self.base.mean()) ** (1 / self.power)

    def stan_data(self) -> dict[str, object]:
        shape = {"n_base": len(self.base), "base": self.base, "power": self.power}
        return {"kernel": 0, "bound": 0.0, "widths_only": 0, **shape}

    def record(self) -> Record:
        return {"grid": self.grid.record(), "base": self.base, "level": self.level, "power": self.power}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(read_grid(record["grid"]), record["base"], record["level"], record["power"])


class CoxField(Field):
    """The intensity is bound · sigmoid(g), where g is a Gaussian process (eqs. 7 and 8)."""

    kind = "cox"

    def __init__(self, bound: float, basis: Basis) -> None:
        self.bound, self.basis, self.grid, self.level = bound, basis, basis.grid, "gp_mean"

    @property
    def n_coordinates(self) -> int:
        return self.basis.size

    def sds(self, values: Values) -> np.ndarray:
        """The prior sds of the coefficients of g's basis functions."""
        return self.basis.sds(values["gp_sd"], values["gp_lengthscale"])

    def g(self, values: Values, whitened: np.ndarray) -> np.ndarray:
        return values["gp_mean"] + self.basis.functions @ (self.sds(values) * whitened)

    def intensity(self, values: Values, g: np.ndarray) -> np.ndarray:
        return self.bound * expit(g)

    def level_for(self, intensity: float) -> float:
        return logit(min(intensity / self.bound, 0.8))

    def stan_data(self) -> dict[str, object]:
        no_shape = {"n_base": 0, "base": NOTHING, "power": 0.0}
        return {"kernel": self.basis.kernel.code, "bound": self.bound, "widths_only": 0, **no_shape}

    def notes(self, draws: Arrays, geometry: Geometry, shortest_lengthscale: float) -> list[str]:
        return self._bound_notes(draws, geometry, shortest_lengthscale) + self._basis_notes(draws, geometry)

    def _bound_notes(self, draws: Arrays, geometry: Geometry, shortest_lengthscale: float) -> list[str]:
        x, nodes = geometry.x, geometry.scaling.to_user(nodes_of(self.grid))
        among_data = np.all((nodes >= x.values.min(axis=0)) & (nodes <= x.values.max(axis=0)), axis=1)
        closeness = np.where(among_data, expit(np.median(draws["g"], axis=0)), 0)
        if closeness.max() <= _NEAR_BOUND:
            return []
        half = x.describe_length(shortest_lengthscale * geometry.unit / 2)
        cure = f"If f has finer detail there, refit with CoxIntensity(min_lengthscale={half})."
        limit = unit_limit(geometry.inputs, len(np.unique(x.matrix, axis=0)))
        if 2**geometry.inputs * np.mean(self.intensity({}, draws["g"]) @ self.grid.weights) > limit:
            cure = (
                f"The limit of {limit:,} units allows little finer, so f may miss detail. Fit a part of the range, or "
                "give rows that share a place a group effect."
            )
        return [
            f"Near x = {x.describe(nodes[closeness.argmax()])} the lengthscale presses against its lower bound. "
            f"{cure} A jump, outliers or a stretch of greater noise can also cause this."
        ]

    def _basis_notes(self, draws: Arrays, geometry: Geometry) -> list[str]:
        median = float(np.median(draws["gp_lengthscale"]))
        if (kept := self.basis.variance_kept(median)) >= DIMENSIONS[geometry.inputs].variance_kept[0]:
            return []
        length = geometry.x.describe_length(median * geometry.unit)
        cure = (
            "The basis is sized to the prior, so for a finer one refit with "
            f"CoxIntensity(gp_lengthscale=priors.LogNormal(median={length}, sigma=0.4))."
            if geometry.inputs == 1
            else "With several inputs its size is fixed, so only a smaller region= makes it finer."
        )
        return [
            f"The lengthscale changes faster than the basis of g can follow: "
            f"it holds {kept:.1%} of g's variance. {cure}"
        ]

    def record(self) -> Record:
        return {
            "grid": self.grid.record(),
            "bound": self.bound,
            "kernel": self.basis.kernel.name,
            "squared_frequencies": self.basis.squared_frequencies,
            "functions": self.basis.functions,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        kernel, grid = KERNELS[record["kernel"]], read_grid(record["grid"])
        return cls(record["bound"], Basis(kernel, grid, record["squared_frequencies"], record["functions"]))
