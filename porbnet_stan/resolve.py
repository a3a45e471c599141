"""Fill in a model's defaults from the data, and put it on the sampler's scale."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.data import Column, Scaling
from porbnet_stan.pilot import TYPICAL_LENGTHSCALE, pilot_lengthscale
from porbnet_stan.priors import LogNormal, or_default, rescale
from porbnet_stan.sampling.problem import NetworkPrior, check_units
from porbnet_stan.sampling.runner import single_thread
from porbnet_stan.sampling.scales import LEVEL, Scale, Scales

if TYPE_CHECKING:
    from porbnet_stan.model import PoRBNet

# With less noise than this share of y's sd, rounding error swamps the marginal likelihood.
LEAST_NOISE = 1e-4


@dataclass(frozen=True, eq=False)
class Resolved:
    """A model with no defaults left, in the user's terms and in the sampler's, and the data that it met."""

    model: "PoRBNet"
    prior: NetworkPrior
    x: Column
    y: Column | None
    x_scaling: Scaling
    y_scaling: Scaling
    pilot_lengthscale: float  # on the sampler's scale


def resolve(model: "PoRBNet", x: Column, y: Column | None) -> Resolved:
    """Without y, defaults are those for a response with mean 0 and sd 1."""
    x_scaling = Scaling(float(x.values.min()), float(np.ptp(x.values)))
    y_mean, y_sd, pilot = 0.0, 1.0, TYPICAL_LENGTHSCALE
    if y is not None:
        y_mean, y_sd = float(y.values.mean()), float(y.values.std())
        with single_thread():
            pilot = pilot_lengthscale(x_scaling.to_sampler(x.values), (y.values - y_mean) / y_sd)

    # Finer units than the inputs' spacing would only fit single observations.
    finest = max(0.7 / len(np.unique(x.values)), 1 / 1000)
    min_lengthscale = max(min(pilot / 8, 1 / 40), finest)
    margin = min(max(1.5 * pilot, 0.25), 1.0)
    y_scaling = Scaling(or_default(model.bias_mean, y_mean), y_sd)
    region = or_default(model.region, (x_scaling.to_user(-margin), x_scaling.to_user(1 + margin)))
    if not region[0] <= x.values.min() <= x.values.max() <= region[1]:
        raise ValueError(
            f"region={region} must contain all of {x}, which runs from {x.values.min():g} to {x.values.max():g}."
        )
    model = replace(
        model,
        intensity=model.intensity._resolve(x_scaling.unit, min_lengthscale * x_scaling.unit),
        family=model.family._resolve(y_sd),
        amplitude=or_default(model.amplitude, LogNormal(median=y_sd, sigma=0.6)),
        bias_mean=y_scaling.origin,
        bias_sd=or_default(model.bias_sd, y_sd),
        region=region,
    )
    return Resolved(model, _scaled_prior(model, x_scaling, y_sd), x, y, x_scaling, y_scaling, pilot)


def _scaled_prior(model: "PoRBNet", x_scaling: Scaling, y_unit: float) -> NetworkPrior:
    assert model.region is not None
    assert model.bias_sd is not None
    region, s0 = (
        (x_scaling.to_sampler(model.region[0]), x_scaling.to_sampler(model.region[1])),
        float(model.s0),
    )
    noise = Scale("noise_sd", rescale(model.family.sd, 1 / y_unit), unit=y_unit)
    noise = replace(noise, least=min(LEAST_NOISE, float(noise.quantile(0.001))))
    amplitude = Scale("amplitude", rescale(model.amplitude, 1 / y_unit), unit=y_unit)
    field, own_scales, shortest = model.intensity._scaled(x_scaling, region, s0)
    scales = Scales((noise, amplitude, *own_scales))
    prior = NetworkPrior(region, s0, float(model.bias_sd) / y_unit, scales, field, shortest)

    medians = scales.quantiles(np.full(5, 0.5))
    check_units(field.table(medians, medians[LEVEL, None]).mean() * prior.volume)
    return prior
