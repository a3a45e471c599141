"""Bind a smooth to its inputs, with defaults that are scaled to the data."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from porbnet_stan.data.columns import Column
from porbnet_stan.data.region import checked_region
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.dimensions import DIMENSIONS, check_units, unit_limit
from porbnet_stan.numerics.units import intensity_for, lengthscale_for
from porbnet_stan.parameters.geometry import Geometry, geometric_mean
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Hyperparameters
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.terms.intensity import BoundIntensity, LengthDefaults
from porbnet_stan.terms.smooth import BoundSmooth


class Placement(NamedTuple):
    """Where a smooth lies, once the defaults have been filled in."""

    geometry: Geometry
    region: np.ndarray  # in the user's units, with the shape (inputs, 2)
    pilot: np.ndarray  # a stationary GP's rough lengthscale along each input, on the sampler's scale
    stated: bool  # whether the user has set the region or s0, on which the number of units depends

    def length_defaults(self) -> LengthDefaults:
        geometry, dimension = self.geometry, DIMENSIONS[self.geometry.inputs]
        finest = geometric_mean(np.ptp(geometry.region, axis=1)) / dimension.most_gp_lengths  # in a very wide region
        return LengthDefaults(
            typical=dimension.typical_lengthscale * geometry.unit,
            shortest=self._default_bound() * geometry.unit,
            of_g=max(dimension.gp_lengthscale, finest) * geometry.unit,
            inputs=geometry.inputs,
        )

    def bind(self, amplitude: Hyperparameter, intensity: BoundIntensity) -> BoundSmooth:
        """The term. It raises if that would need more units than a sampler can afford."""
        geometry = self.geometry
        smooth = BoundSmooth(
            scaling=geometry.scaling,
            region=self.region,
            isotropic=geometry.isotropic,
            s0=geometry.s0,
            field=intensity.field,
            hyperparameters=Hyperparameters([amplitude, *intensity.hyperparameters]),
            shortest_lengthscale=intensity.shortest_lengthscale,
            pilot=self.pilot,
            amplitude=amplitude.name,
            periodic=geometry.periodic,
        )
        check_units(_expected_units(smooth, geometric_mean(self.pilot)), geometry.inputs, self._distinct_rows())
        return smooth

    def _distinct_rows(self) -> int:
        return len(pd.DataFrame(self.geometry.scaling.points(self.geometry.x.values)).drop_duplicates())

    def _default_bound(self) -> float:
        """The default of ``min_lengthscale``, on the sampler's scale."""
        inputs, dimension = self.geometry.inputs, DIMENSIONS[self.geometry.inputs]
        volume = np.prod(np.ptp(self.region, axis=1) / self.geometry.scaling.unit)
        # Finer units than the inputs' spacing would only fit single observations.
        finest = dimension.bound_in_spacings / self._distinct_rows() ** (1 / inputs)
        crowded = lengthscale_for(2 * dimension.most_units / volume, self.geometry.s0, inputs)
        wanted = min(dimension.bound_in_pilots * geometric_mean(self.pilot), dimension.coarsest_bound)
        # With one input and the least margins, no intensity under this bound passes the limit on units.
        bound = max(wanted, finest, 1 / 900 if inputs == 1 else crowded)
        # Where the data would pull the whole smooth past the limit on units, the bound stops it there.
        limit = lengthscale_for(unit_limit(inputs, self._distinct_rows()) / volume, self.geometry.s0, inputs)
        hopeless = self.stated and limit > dimension.typical_lengthscale  # so it is better refused
        pulled = min(geometric_mean(self.pilot), dimension.typical_lengthscale) < limit
        return float(max(bound, limit) if pulled and not hopeless else bound)


def scale_inputs(x: Column, isotropic: bool) -> Scaling:
    """The scaling under which each input runs from 0 to 1, or under which isotropic ones share a unit."""
    if (inputs := x.matrix.shape[1]) not in DIMENSIONS:
        raise ValueError(
            f"x has {inputs} columns, and a PoRB-Net takes at most {max(DIMENSIONS)}: the units that it needs grow "
            "exponentially with the inputs. Move the others to linear=, or use FixedRBFNet."
        )
    ranges = np.ptp(x.matrix, axis=0)
    return Scaling(x.matrix.min(axis=0), np.full(inputs, geometric_mean(ranges)) if isotropic else ranges)


def place(
    x: Column, scaling: Scaling, pilot: np.ndarray, region: ArrayLike | None, s0: float | None, isotropic: bool
) -> Placement:
    """A smooth's placement, from the user's `region` and `s0`, or else from their defaults."""
    dimension, stated = DIMENSIONS[len(pilot)], region is not None or s0 is not None
    if region is None:
        margin = np.clip(dimension.margin_in_pilots * pilot, *dimension.margins)
        region = scaling.to_user(np.stack([-margin, scaling.points(x.values).max(axis=0) + margin])).T
    else:
        region = checked_region(region, x)
    geometry = Geometry(scaling, scaling.to_sampler(region.T).T, float(or_default(s0, dimension.s0)), isotropic, x)
    return Placement(geometry, region, pilot, stated)


def place_on_circle(phases: Column, period: float, pilot: np.ndarray, s0: float | None) -> Placement:
    """The placement of a periodic smooth, given its input modulo the period."""
    placement = place(phases, Scaling(np.zeros(1), np.full(1, period)), pilot, (0.0, period), s0, isotropic=False)
    return placement._replace(geometry=replace(placement.geometry, periodic=True))


def _expected_units(smooth: BoundSmooth, pilot: float) -> float:
    """The units under the prior's medians, or at the pilot's lengthscale if the data may pull it that far."""
    field, medians = smooth.field, smooth.hyperparameters.medians()
    count = float(np.mean(field.intensity(medians, field.g(medians, np.zeros(field.n_coordinates))))) * smooth.volume
    if smooth.hyperparameters.learns(field.level):
        lengthscale = max(pilot, smooth.shortest_lengthscale)
        count = max(count, intensity_for(lengthscale, smooth.s0, smooth.inputs) * smooth.volume)
    return float(np.round(count))  # the default bound may put it at the very limit
