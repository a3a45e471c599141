"""The Bayesian RBF network whose widths do not follow its intensity."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from porbnet_stan.baselines.base import Baseline, Summary, median_of
from porbnet_stan.design import Design
from porbnet_stan.intensity import ConstantIntensity
from porbnet_stan.model import PoRBNet
from porbnet_stan.model_base import PoissonModel
from porbnet_stan.priors import Gamma
from porbnet_stan.resolve import Resolved, resolve
from porbnet_stan.sampling.fields import UntiedField
from porbnet_stan.sampling.problem import check_units
from porbnet_stan.sampling.scales import AMPLITUDE, EXPECTED_UNITS, Scales
from porbnet_stan.settings import Setting, or_default

_UNITS_PER_LENGTHSCALE = math.sqrt(2)  # as in a PoRB-Net
_SHAPE = 16.0  # the data say little of the intensity, and a wider prior only slows the chains


@dataclass(frozen=True, kw_only=True)
class BRBFN(PoissonModel, Baseline):
    """The B-RBFN of Andrieu et al. (2001), as Coker et al. (2020) describe it. It runs on the collapsed sampler.

    f(x) = b + Σ w_k exp(−(x − c_k)² / lengthscale²), and the centers are a Poisson process of constant intensity λ.
    The widths do not follow λ, so the variance of f − b, about 1.25 λ lengthscale weight_sd², changes with both.

    Parameters
    ----------
    lengthscale : float or prior, optional
        In the units of x. The default is log-normal with a sigma of 0.7, around a stationary GP's lengthscale for
        the data.
    expected_units : float or prior, optional
        The mean of K, which is λ times the region's length. The default is a Gamma of shape 16, around √2 units to
        a lengthscale.
    weight_sd : float or prior, optional
        The prior sd of each w_k. The default is log-normal with a sigma of 0.6, around the value that gives f − b
        the sd of y.
    bias_mean, bias_sd : float, optional
        The normal prior of b. The defaults are the mean and sd of y.
    region : (float, float), optional
        The interval that holds the centers, with the same default as a `GP`'s.
    family : Gaussian
        With a constant noise.
    """

    lengthscale: Any = None
    expected_units: Setting | None = None
    weight_sd: Setting | None = None
    bias_sd: float | None = None
    region: Any = None

    _height = "weight_sd"
    _learnable = ("lengthscale", "expected_units", "weight_sd")

    def _defaults(self, data: Summary) -> dict[str, Any]:
        lengthscale, (low, high) = or_default(self.lengthscale, data.lengthscale), or_default(self.region, data.region)
        lengths = (high - low) / median_of(lengthscale)
        units = or_default(self.expected_units, Gamma(shape=_SHAPE, rate=_SHAPE / (_UNITS_PER_LENGTHSCALE * lengths)))
        return {
            "lengthscale": lengthscale,
            "expected_units": units,
            "weight_sd": data.size((math.sqrt(math.pi / 2) * median_of(units) / lengths) ** -0.5),
            "bias_sd": data.sd,
            "region": data.region,
        }

    def _resolve(self, design: Design) -> tuple[Resolved, np.ndarray]:
        """As a PoRB-Net with the same widths, in which s0 = √π makes the amplitude the weights' own sd."""
        prepared = self._prepare(design)
        model = prepared.stated
        shared = {name: getattr(model, name) for name in ("family", "bias_mean", "bias_sd", "region")}
        intensity = ConstantIntensity(lengthscale=model.lengthscale)
        tied = PoRBNet(intensity=intensity, amplitude=model.weight_sd, s0=math.sqrt(math.pi), **shared)
        resolved, pilot = resolve(tied, design)

        check_units(median_of(model.expected_units))
        scales = list(resolved.prior.scales.members)
        scales[AMPLITUDE] = replace(scales[AMPLITUDE], name="weight_sd")
        scales[EXPECTED_UNITS] = replace(prepared.scale("expected_units", 1.0), in_stan=False)
        prior = replace(resolved.prior, scales=Scales(tuple(scales)), field=UntiedField(**vars(resolved.prior.field)))
        return replace(resolved, stated=model, prior=prior), pilot
