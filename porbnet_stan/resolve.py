"""Fill in a model's defaults from the data, and put it on the sampler's scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from porbnet_stan.data import Scaling
from porbnet_stan.design import Design
from porbnet_stan.families import AdditiveNoise
from porbnet_stan.geometry import Geometry, geometric_mean
from porbnet_stan.intensity import LengthDefaults
from porbnet_stan.network import intensity_for, lengthscale_for
from porbnet_stan.pilot import less_covariates, pilot_lengthscale
from porbnet_stan.priors import LogNormal
from porbnet_stan.region import checked_region
from porbnet_stan.sampling.dimensions import DIMENSIONS
from porbnet_stan.sampling.noise_field import NoiseField
from porbnet_stan.sampling.problem import NetworkPrior, Problem, check_units
from porbnet_stan.sampling.scales import LEVEL, Scale, Scales
from porbnet_stan.settings import or_default, rescale
from porbnet_stan.threads import single_thread
from porbnet_stan.time_options import model_in_days, model_in_time

if TYPE_CHECKING:
    from porbnet_stan.model import PoRBNet

LINEAR_SDS = 2.5  # a coefficient's default prior sd, in sds of y for each sd of its covariate


@dataclass(frozen=True, eq=False)
class Resolved:
    """A model with no defaults left, the data that it met, and the maps between their units and the sampler's."""

    model: "PoRBNet"  # with times in days
    stated: Any  # as the user would write it
    design: Design
    geometry: Geometry
    y_scaling: Scaling  # of f
    prior: NetworkPrior

    @cached_property
    def region(self) -> np.ndarray:
        """In the user's units, of shape (inputs, 2)."""
        return np.array(self.model.region).reshape(-1, 2)

    @cached_property
    def linear_sds(self) -> np.ndarray:
        """The prior sd of each coefficient, in the user's units."""
        sizes = np.array([len(each.labels) for each in self.design.covariates], dtype=int)
        return np.repeat(np.array(self.model.linear_sd or (), dtype=float), sizes)

    def problem(self) -> Problem:
        rows, y, scaling = self.design.rows, self.design.y, self.y_scaling
        assert y is not None
        assert rows.known is not None
        covariates = np.empty((len(rows), 0)) if rows.covariates is None else rows.covariates
        shared = self.prior, self.geometry.scaling.points(rows.x)
        if self.model.family._link:
            return Problem(*shared, y.values, covariates * self.linear_sds, rows.known, scaling.origin)
        linear = covariates * self.linear_sds / scaling.unit
        return Problem(*shared, scaling.to_sampler(y.values), linear, rows.known / scaling.unit)


def resolve(request: "PoRBNet", design: Design) -> tuple[Resolved, np.ndarray]:
    """Returns the pilot's lengthscales too, on the sampler's scale. Without y, f is taken to have mean 0 and sd 1."""
    x = design.x.values.reshape(len(design.x.values), -1)
    if (inputs := x.shape[1]) not in DIMENSIONS:
        raise ValueError(
            f"x has {inputs} columns, and a PoRB-Net takes at most {max(DIMENSIONS)}: the units that it needs grow "
            "exponentially with the inputs. Move the others to linear=, or use FixedRBFNet."
        )
    model, ranges = model_in_days(request, design.x), np.ptp(x, axis=0)
    x_scaling = Scaling(x.min(axis=0), np.full(inputs, geometric_mean(ranges)) if model.isotropic else ranges)
    x, dimension = x_scaling.to_sampler(x), DIMENSIONS[inputs]
    with single_thread():
        mean, sd, smooth_sd, pilot = survey(design, x, model.isotropic)

    margins = np.clip(dimension.margin_in_pilots * pilot, *dimension.margins)
    region = x_scaling.to_user(np.stack([-margins, x.max(axis=0) + margins])).T
    region = checked_region(model.region, design.x) if model.region is not None else region
    s0, unit = or_default(model.s0, dimension.s0), geometric_mean(x_scaling.unit)
    volume = np.prod(np.ptp(region, axis=1) / x_scaling.unit)
    lengths = LengthDefaults(
        typical=dimension.typical_lengthscale * unit,
        shortest=_default_bound(x, geometric_mean(pilot), s0, volume) * unit,
        of_g=dimension.gp_lengthscale * unit,
        inputs=inputs,
    )
    model = replace(
        model,
        intensity=model.intensity._resolve(lengths),
        family=model.family._resolve(smooth_sd, dimension.varying_lengthscale * unit),
        amplitude=or_default(model.amplitude, LogNormal(median=smooth_sd, sigma=0.6)),
        bias_mean=or_default(model.bias_mean, mean),
        bias_sd=or_default(model.bias_sd, sd),
        s0=s0,
        region=region[0].tolist() if inputs == 1 else region.tolist(),
        linear_sd=or_default(model.linear_sd, [LINEAR_SDS * sd / each.sd for each in design.covariates] or None),
    )
    geometry = Geometry(x_scaling, x_scaling.to_sampler(region.T).T, float(s0), model.isotropic, design.x)
    y_scaling = Scaling(model.bias_mean, 1.0 if model.family._link else smooth_sd)
    prior = _network_prior(model, geometry, x, y_scaling.unit, len(design.labels))
    check_units(_expected_units(prior, geometric_mean(pilot)), inputs, len(np.unique(x, axis=0)))
    return Resolved(model, model_in_time(model, request, design.x), design, geometry, y_scaling, prior), pilot


def _network_prior(model: "PoRBNet", geometry: Geometry, x: np.ndarray, y_unit: float, terms: int) -> NetworkPrior:
    """For a resolved model, the scaled training inputs, and the number of the covariates' coefficients."""
    assert model.bias_sd is not None
    noise, variation, shape = model.family._scales(y_unit)
    amplitude = Scale("amplitude", rescale(model.amplitude, 1 / y_unit), unit=y_unit)
    intensity = model.intensity._scaled(geometry)
    scales = Scales((noise, amplitude, *intensity.scales, variation, shape, *intensity.aspect))
    noise_field = None
    if isinstance(model.family, AdditiveNoise) and model.family.varying:
        length, given = geometry.read_length("varying_lengthscale", model.family.varying_lengthscale)
        with single_thread():
            lengths = np.multiply(length, geometry.proportions(given))  # type: ignore[arg-type]
            noise_field = NoiseField.covering(geometry.region, lengths, x)
    bias_sd, shortest = float(model.bias_sd) / y_unit, intensity.shortest_lengthscale
    return NetworkPrior(geometry.s0, bias_sd, scales, intensity.field, shortest, terms, noise_field)


def survey(design: Design, x: np.ndarray, isotropic: bool) -> tuple[float, float, float, np.ndarray]:
    """On the scale of f: the data's mean and sd, the sd that the covariates leave, and the pilot's lengthscales."""
    if design.y is None:
        return 0.0, 1.0, 1.0, np.full(x.shape[1], DIMENSIONS[x.shape[1]].typical_lengthscale)
    assert design.rows.known is not None
    values, mean, least_sd = design.family._spread(design.y.values, design.rows.known)
    sd = max(float(values.std()), least_sd)
    if design.rows.covariates is not None:
        values = less_covariates(x, values, design.rows.covariates)
    smooth_sd = max(float(values.std()), least_sd, 0.01 * sd)
    return mean, sd, smooth_sd, pilot_lengthscale(x, (values - values.mean()) / smooth_sd, isotropic)


def _default_bound(x: np.ndarray, pilot: float, s0: float, volume: float) -> float:
    inputs, dimension = x.shape[1], DIMENSIONS[x.shape[1]]
    # Finer units than the inputs' spacing would only fit single observations.
    finest = dimension.bound_in_spacings / len(np.unique(x, axis=0)) ** (1 / inputs)
    affordable = 1 / 1000 if inputs == 1 else lengthscale_for(2 * dimension.most_units / volume, s0, inputs)
    return float(max(min(dimension.bound_in_pilots * pilot, dimension.coarsest_bound), finest, affordable))


def _expected_units(prior: NetworkPrior, pilot: float) -> float:
    """Under the prior's medians, or at the pilot's lengthscale if the data may pull the intensity that far."""
    medians = prior.scales.medians()
    count = float(np.mean(prior.field.table(medians, medians[LEVEL, None]))) * prior.volume
    if prior.scales[LEVEL].learned:
        count = max(count, intensity_for(max(pilot, prior.shortest_lengthscale), prior.s0, prior.inputs) * prior.volume)
    return count
