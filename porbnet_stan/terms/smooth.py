"""A PoRB-Net's units, whose centers are a Poisson process and whose widths follow its intensity."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.region import check_inside
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.chunks import slices
from porbnet_stan.numerics.grid import Grid, draw_process, interpolate_rows, inverse_widths_at
from porbnet_stan.numerics.networks import Network
from porbnet_stan.numerics.units import intensity_for, lengthscale_for, weight_sd
from porbnet_stan.parameters.geometry import ASPECT, CONTRASTS, Geometry, aspect_of, geometric_mean
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.records import Record
from porbnet_stan.terms import edges
from porbnet_stan.terms.base import Drawn
from porbnet_stan.terms.continuation import Continuation
from porbnet_stan.terms.fields import Field
from porbnet_stan.terms.network_draws import networks_of

_DRAWS_AT_ONCE = 1000  # whose intensities are held at all the nodes


@dataclass(frozen=True, eq=False)
class BoundSmooth:
    """Σ w_k exp(−½ Σ_d s_kd² (x_d − c_kd)²), with the prior of eqs. 2 to 4.

    It is the part of a smooth that the samplers move, and knows only its own inputs. Its draws are the units,
    the hyperparameters, and ``g`` at the field's nodes.
    """

    scaling: Scaling[np.ndarray]  # of its inputs
    region: np.ndarray  # in the user's units, with the shape (inputs, 2)
    isotropic: bool
    s0: float
    field: Field
    hyperparameters: Hyperparameters
    shortest_lengthscale: float  # a bound if the intensity has one, and else a far quantile of its prior
    pilot: np.ndarray | None  # a stationary GP's rough lengthscale along each input, from which a fit starts
    amplitude: str = "amplitude"  # the name of the hyperparameter that scales the weights
    periodic: bool = False  # whether the region closes into a circle, around which a unit is the sum of its copies
    # The box, on the sampler's scale, beyond which the prior continues the units. Without one, f ends with the region.
    untouched: np.ndarray | None = None

    @property
    def grid(self) -> Grid:
        return self.field.grid

    @property
    def inputs(self) -> int:
        return len(self.region)

    @property
    def volume(self) -> float:
        """The size of the region, on the sampler's scale."""
        return math.prod((self.grid.high - self.grid.low).tolist())

    def geometry(self, training: Column) -> Geometry:
        """The geometry in which the term was bound."""
        return Geometry(self.scaling, self.grid.region, self.s0, self.isotropic, training, self.periodic)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Values of the inputs on the sampler's scale, with the shape (points, inputs)."""
        scaled = self.scaling.points(x)
        return scaled % 1 if self.periodic else scaled

    # The prior, as the samplers meet it.

    def weight_sd(self, values: Values) -> float:
        return weight_sd(values[self.amplitude], self.s0, self.inputs)

    def intensity_of_centers(self, values: Values, g: np.ndarray) -> np.ndarray:
        return self.field.crowding(values) * self.field.intensity(values, g)

    def network(self, values: Values, g: np.ndarray, centers: np.ndarray, weights: np.ndarray) -> Network:
        """The units whose widths follow the field: s_kd = s0 · a_d · λ(c_k)^(1/D) (eq. 3)."""
        shared = inverse_widths_at(self.field.intensity(values, g), self.grid, centers, self.s0)
        return Network(centers, shared[:, None] * aspect_of(values, self.inputs), weights, 0.0)

    def draw(self, values: Values, g: np.ndarray, network: Network) -> Drawn:
        """One draw as a fit stores it. The network's bias is another term's."""
        units = {"centers": network.centers, "inverse_widths": network.inverse_widths, "weights": network.weights}
        return {
            "n_units": len(network.weights),
            **units,
            "g": g,
            **{name: values[name] for name in self.hyperparameters},
        }

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        g = self.field.g(values, rng.normal(size=self.field.n_coordinates))
        centers = draw_process(self.intensity_of_centers(values, g), self.grid, rng)
        weights = rng.normal(0, self.weight_sd(values), len(centers))
        return self.draw(values, g, self.network(values, g, centers, weights))

    def pilot_values(self) -> dict[str, float]:
        """The learned hyperparameters that give the pilot's lengthscales, as far as their priors allow.

        A fit starts there, since one that starts far too smooth can take all of the signal for noise and stay there.
        """
        assert self.pilot is not None
        wanted = dict(zip(ASPECT, -np.log(self.pilot) @ CONTRASTS[self.inputs], strict=True))
        if level := self.field.level:
            wanted[level] = self.field.level_for(intensity_for(geometric_mean(self.pilot), self.s0, self.inputs))
        learned = (each for each in self.hyperparameters.learned if each.name in wanted)
        return {each.name: np.clip(wanted[each.name], *each.quantile(np.array([1e-6, 1 - 1e-6]))) for each in learned}

    def stan_data(self, hyperparameters: Hyperparameters) -> dict[str, object]:
        """The data of ``common_data.stan``, given all the model's hyperparameters, for ``common_places.stan``."""
        order = ("noise_sd", self.amplitude, self.field.level, "gp_sd", "gp_lengthscale", *ASPECT)
        return {"s0": self.s0} | hyperparameters.stan_data(order) | self.field.stan_data()

    # Answers from its draws.

    def evaluate(self, draws: Arrays, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """The sum of the units or its derivative along one input, with the shape (draws, points)."""
        networks = networks_of(draws).unrolled() if self.periodic else networks_of(draws)
        values = networks(points := self.scaled(x), order, axis)
        if continuation := self.continuation(draws, points):
            values += continuation(points, order, axis)
        return values / self.scaling.unit[axis] ** order if order else values

    def continuation(self, draws: Arrays, points: np.ndarray) -> Continuation | None:
        """The prior's part beyond the data, if any of these scaled points needs it."""
        if self.untouched is None or not np.any((points < self.untouched[:, 0]) | (points > self.untouched[:, 1])):
            return None
        count, faces = len(sizes := draws["n_units"]), list(itertools.product(range(self.inputs), (0, -1)))
        intensity = np.empty((count, len(faces)))
        for rows, at_nodes in self._intensities(draws):
            cube = at_nodes.reshape(-1, *self.grid.shape)
            for face, (axis, end) in enumerate(faces):
                intensity[rows, face] = cube.take(end, axis + 1).reshape(len(cube), -1).mean(axis=1)
        lengthscales = lengthscale_for(intensity.clip(1e-30), self.s0, self.inputs).reshape(count, -1, 2, 1)
        lengthscales = lengthscales / np.reshape(aspect_of(draws, self.inputs), (-1, 1, 1, self.inputs))
        # A draw's first weight is as random as any key, and every file holds it. Its last digits may be rounding's.
        firsts = np.append(draws["weights"], 0)[np.where(sizes > 0, sizes.cumsum() - sizes, -1)]
        keys = (firsts + draws[self.amplitude] + draws["g"][:, :1].sum(axis=1)).astype(np.float32).view(np.uint32)
        return Continuation(self.untouched, self.grid.region, draws[self.amplitude], lengthscales, keys)

    def finest(self, draws: Arrays, x: np.ndarray, axis: int) -> float:
        """The width of the finest detail of any draw along an input, where x lies."""
        inverse_width = draws["inverse_widths"][:, axis].max(initial=1e-30)
        if continuation := self.continuation(draws, self.scaled(x)):
            inverse_width = max(inverse_width, 1 / continuation.finest[:, axis].min())
        return self.scaling.unit[axis] / inverse_width

    def scalars(self, draws: Arrays, training: Column) -> Arrays:
        scalars = {}
        if self.hyperparameters.learns("squared_intensity"):
            scalars["lengthscale"] = self.mean_lengthscale(draws, training.values[:1])[:, 0]
        if self.hyperparameters.learns(ASPECT[0]):
            first, *others = self._proportions(draws).T
            for name, other in zip(training.names[1:], others, strict=True):
                scalars[f"lengthscale_ratio[{name}]"] = other / first
        return scalars

    def lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        return self.mean_lengthscale(draws, x)[..., None] * self._proportions(draws)[:, None]

    def check_inputs(self, new: Column, training: Column) -> None:
        if not self.periodic and self.untouched is None:
            check_inside(new, training, self.region)

    def edge_warning(self, draws: Arrays, x: np.ndarray, training: Column) -> str | None:
        if not self._has_edges:
            return None
        return edges.extrapolation_warning(self._edges(draws, training), x.reshape(len(x), -1).clip(*self.region.T))

    def notes(self, draws: Arrays, training: Column) -> list[str]:
        notes = self.field.notes(draws, self.geometry(training), self.shortest_lengthscale)
        notes += edges.region_notes(self._edges(draws, training)) if self._has_edges else []
        # An inverse width is √2 / lengthscale. Only a learned constant lengthscale has no bound to keep it within this.
        narrow = draws["inverse_widths"] * self.shortest_lengthscale > 1.5 * np.sqrt(2)
        if self.inputs == 1 and narrow.sum() > 0.01 * narrow.size:  # the draws may have no units at all
            notes.append(
                "The lengthscale is far shorter than its prior allows for, and dense data are merged at the resolution "
                "that the prior implies. Refit with a prior that covers the posterior."
            )
        return notes

    @property
    def _has_edges(self) -> bool:
        """Whether the variance falls toward the ends of the region, with nothing to make it up."""
        return not self.periodic and (self.untouched is None or np.array_equal(self.untouched, self.grid.region))

    def _edges(self, draws: Arrays, training: Column) -> edges.Edges:
        return edges.Edges(self.region, training, lambda x: np.median(self.lengthscale(draws, x), axis=0))

    def mean_lengthscale(self, draws: Arrays, x: np.ndarray) -> np.ndarray:
        """The geometric mean of the inputs' local lengthscales, with the shape (draws, points)."""
        points = self.scaled(x).clip(self.grid.low, self.grid.high)
        intensity = [interpolate_rows(at_nodes, self.grid, points) for _, at_nodes in self._intensities(draws)]
        return geometric_mean(self.scaling.unit) * lengthscale_for(np.concatenate(intensity), self.s0, self.inputs)

    def _intensities(self, draws: Arrays) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of the draws, each with its intensities at the nodes."""
        for rows in slices(len(draws["n_units"]), _DRAWS_AT_ONCE):
            values = {name: draws[name][rows] for name in self.hyperparameters}
            yield rows, self.field.intensity(values, draws["g"][rows])

    def _proportions(self, draws: Arrays) -> np.ndarray:
        """Each input's lengthscale over the geometric mean, with the shape (draws, inputs)."""
        return np.atleast_2d(self.scaling.unit / geometric_mean(self.scaling.unit) / aspect_of(draws, self.inputs))

    def record(self) -> Record:
        return {
            "scaling": self.scaling.record(),
            "region": self.region.tolist(),
            "isotropic": self.isotropic,
            "s0": self.s0,
            "field": self.field.record_with_kind(),
            "hyperparameters": self.hyperparameters.record(),
            "shortest_lengthscale": self.shortest_lengthscale,
            "amplitude": self.amplitude,
            "periodic": self.periodic,
            "untouched": None if self.untouched is None else self.untouched.tolist(),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The term of a file. It has no pilot, since its chains have started."""
        return cls(
            scaling=Scaling.from_record(record["scaling"]),
            region=np.array(record["region"]),
            isotropic=record["isotropic"],
            s0=record["s0"],
            field=Field.read(record["field"]),
            hyperparameters=Hyperparameters.from_record(record["hyperparameters"]),
            shortest_lengthscale=record["shortest_lengthscale"],
            pilot=None,
            amplitude=record["amplitude"],
            periodic=record["periodic"],
            untouched=np.array(record["untouched"]) if record["untouched"] else None,
        )
