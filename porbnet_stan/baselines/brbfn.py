"""The Bayesian RBF network whose widths do not follow its intensity."""

import math
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from porbnet_stan.baselines.base import Baseline, Extent
from porbnet_stan.baselines.scaled import hyperparameter
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import Input
from porbnet_stan.data.quantities import Interval, Length
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.formula.syntax import quoted
from porbnet_stan.models.additive.survey import survey_curve
from porbnet_stan.models.base import PoissonModel
from porbnet_stan.models.smooths import place
from porbnet_stan.numerics.dimensions import check_units
from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values, median_of
from porbnet_stan.parameters.settings import Setting, or_default
from porbnet_stan.parameters.time_options import model_in_days
from porbnet_stan.priors import Gamma, Prior
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.fields import NOTHING, KnownField
from porbnet_stan.terms.formula_smooth import PlainSmooth
from porbnet_stan.terms.intensity import ConstantIntensity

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

    lengthscale: Length | Prior | None = None
    expected_units: Setting | None = None
    weight_sd: Setting | None = None
    bias_sd: float | None = None
    region: Interval | None = None

    _height = "weight_sd"
    _learnable = ("lengthscale", "expected_units", "weight_sd")

    def defaults(self, data: Extent) -> dict[str, object]:
        lengthscale = or_default(self.lengthscale, data.lengthscale)
        lengths = float(np.ptp(np.array(or_default(self.region, data.region)))) / median_of(lengthscale)
        units = or_default(self.expected_units, Gamma(shape=_SHAPE, rate=_SHAPE / (_UNITS_PER_LENGTHSCALE * lengths)))
        return {
            "lengthscale": lengthscale,
            "expected_units": units,
            "weight_sd": data.size((math.sqrt(math.pi / 2) * median_of(units) / lengths) ** -0.5),
            "bias_sd": data.sd,
            "region": data.region,
        }

    def bind(self, design: Design) -> BoundModel:
        """A smooth with a constant lengthscale, in which s0 = √π makes the amplitude the weights' own sd."""
        bound = Baseline.bind(self, design)
        # The options are read back from the stated model, whose times have been rounded to those that a file holds.
        bound = replace(bound, in_days=model_in_days(cast(Self, bound.model), design.inputs))
        model, x_scaling, y_scaling = bound.in_days, bound.x_scaling, bound.y_scaling
        ((pilot,),) = survey_curve(design, self.family).pilots
        placement = place(design.gauge.inputs, x_scaling, pilot, model.region, math.sqrt(math.pi), isotropic=False)

        tied = ConstantIntensity(lengthscale=model.lengthscale).bind(placement.geometry)
        expected_units = replace(hyperparameter(bound, "expected_units", 1.0), in_stan=False)
        untied = tied._replace(
            field=UntiedField(**vars(tied.field)), hyperparameters=[*tied.hyperparameters, expected_units]
        )
        smooth = placement.bind(hyperparameter(bound, "weight_sd", y_scaling.unit), untied)
        check_units(median_of(model.expected_units))
        terms = (
            PlainSmooth.of(f"s({quoted(design.inputs.label)})", smooth, (Input(0),), y_scaling.unit),
            Bias(float(model.bias_sd) / y_scaling.unit, y_scaling),
        )
        family = BoundFamily.of(model.family, y_scaling.unit)
        return BoundModel(bound.model, design, x_scaling, family, replace(bound.mean, terms=terms))


class UntiedField(KnownField):
    """A flat field that sets the widths alone. The mean number of centers, Λ, is the value ``expected_units``."""

    kind = "untied"
    outside_paper = "the B-RBFN"

    def crowding(self, values: Values) -> float:
        return values["expected_units"] / (self.intensity(values, NOTHING) @ self.grid.weights)

    def update(
        self, hyperparameters: Hyperparameters, values: Values, n_units: int, rng: np.random.Generator
    ) -> Values:
        """Only the number of units bears on Λ, so its conditional is its prior times Λ^K exp(−Λ)."""
        if not (expected := hyperparameters["expected_units"]).learned:
            return values

        def log_density(log_mean: float) -> float:
            return expected.log_prior(log_mean) + n_units * log_mean - math.exp(log_mean)

        moved = slice_step(log_density, expected.unconstrain(values["expected_units"]), 1.0, rng)
        return {**values, "expected_units": expected.constrain(moved)}

    def stan_data(self) -> dict[str, object]:
        return super().stan_data() | {"widths_only": 1}
