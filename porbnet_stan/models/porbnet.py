"""The PoRB-Net, which is the model of one smooth and any linear terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.checks import check_box, check_flag, check_name, check_number
from porbnet_stan.data.containers import is_name
from porbnet_stan.data.design import Design, read_design
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Family, check_family
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.base import PoissonModel
from porbnet_stan.models.pilot import LINEAR_SDS, default_amplitude, survey
from porbnet_stan.models.smooths import place, scale_inputs
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.parameters.time_options import model_in_days, model_in_time
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.covariance import smooth_covariance
from porbnet_stan.terms.intensity import CoxIntensity, Intensity, check_intensity
from porbnet_stan.terms.linear import Linear


@dataclass(frozen=True, kw_only=True)
class PoRBNet(PoissonModel):
    """A radial basis function network whose centers are a Poisson process (Coker et al., 2020).

    f(x) = b + Σ w_k exp(−(x − c_k)² / lengthscale(c_k)²), for one to three inputs. A number fixes a quantity, a
    prior from `porbnet_stan.priors` learns it, and leaving it out gives a default scaled to the data. All are in
    the units of the data, or for counts on the scale of the link. If x holds dates, lengthscales are Timedeltas.

    Parameters
    ----------
    intensity : CoxIntensity, ConstantIntensity or FixedIntensity
        How the lengthscale changes along x. By default that is learned.
    family : Gaussian, StudentT, LogNormal, Gamma, Beta, Binomial, BetaBinomial, Poisson or NegativeBinomial
        How y scatters around f.
    amplitude : float or prior, optional
        The prior sd of f − b. The default is ``LogNormal(median=y.std(), sigma=0.6)``.
    bias_mean, bias_sd : float, optional
        The normal prior of b. The defaults are the mean and sd of y.
    s0 : float, optional
        There are √2 / s0 units to a lengthscale. A smaller s0 is nearer a Gaussian process, and slower. The
        default is 1, 1.4 or 1.7, for one, two or three inputs.
    region : (float, float), or one pair for each input, optional
        The box that holds the centers, and so the one in which f can be predicted. With one input, by default it
        reaches past each end of x by a quarter of the range, or up to the whole range for very smooth data.
    linear : list of str, optional
        Columns that add linear terms to f. A numeric one is centred on its mean. Text, booleans and pandas
        categories get a coefficient for each category but the first.
    linear_sd : float, sequence or dict of float, optional
        The sd of the coefficients' normal priors: one number, or one for each column of `linear`. The default is
        2.5 times the sd of y, divided by a numeric column's sd.
    isotropic : bool
        Whether the inputs share one unit and one lengthscale, as map coordinates do. By default the ratios of
        their lengthscales are learned.
    """

    intensity: Intensity = field(default_factory=CoxIntensity)
    family: Family = field(default_factory=Gaussian)
    amplitude: Setting | None = None
    bias_mean: float | None = None
    bias_sd: float | None = None
    s0: float | None = None
    region: Any = None
    linear: Sequence[str] | None = None
    linear_sd: Any = None
    isotropic: bool = False

    def __post_init__(self) -> None:
        check_intensity(self.intensity)
        check_family(self.family)
        if self.family.formulas:
            raise NotImplementedError("A formula for a parameter needs pn.Additive.")
        check_setting("amplitude", self.amplitude)
        for name in ("s0", "bias_mean", "bias_sd"):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, positive=name != "bias_mean")
        if self.region is not None:
            object.__setattr__(self, "region", check_box("region", self.region))
        check_flag("isotropic", self.isotropic)
        object.__setattr__(self, "linear", _checked_linear(self.linear))
        object.__setattr__(self, "linear_sd", _checked_linear_sd(self.linear_sd, self.linear))

    def prior_covariance(
        self, x: Any, y: Any = None, *, data: Any = None, edges: bool = True, missing: str = "raise"
    ) -> np.ndarray:
        """The exact prior covariance of f at x, for a `ConstantIntensity`.

        A prior on its lengthscale or on λ², such as the paper's Gamma, is integrated over.

        Parameters
        ----------
        x, y, data, missing
            As for `sample_prior`.
        edges : bool
            Whether to allow for the edges of the region (eq. 9) or take it as unbounded (eq. 10).

        Returns
        -------
        ndarray
            Of shape (points, points), in squared units of y.
        """
        check_flag("edges", edges)
        bound: Any = self.bind(self.read(x, y, data, missing, prior=True))
        (smooth, bias, *linear), rows = bound.terms, bound.design.rows
        covariance = bias.sd**2 + smooth_covariance(smooth, rows.x, edges)
        for columns in (term.columns(rows) for term in linear):
            covariance += columns @ columns.T
        return covariance * bound.y_scaling.unit**2

    def read(self, x: Any, y: Any, data: Any, missing: str, **options: Any) -> Design:
        return read_design(x, y, data, self.family, self.linear or (), missing=missing, checked=True, **options)

    def bind(self, design: Design) -> BoundModel:
        gauge = design.gauge
        x_scaling, asked = scale_inputs(gauge.x, self.isotropic), model_in_days(self, design.x)
        data = survey(gauge, self.family, x_scaling.points(gauge.x.values), self.isotropic)
        placement = place(gauge.x, x_scaling, data.pilot, asked.region, self.s0, self.isotropic)
        geometry, dimension = placement.geometry, DIMENSIONS[placement.geometry.inputs]
        model = replace(
            asked,
            intensity=asked.intensity.resolve(placement.length_defaults()),
            family=asked.family.resolve(data.smooth_sd, dimension.varying_lengthscale * geometry.unit, gauge.known),
            amplitude=or_default(self.amplitude, default_amplitude(data.smooth_sd)),
            bias_mean=or_default(self.bias_mean, data.mean),
            bias_sd=or_default(self.bias_sd, data.sd),
            s0=or_default(self.s0, dimension.s0),
            region=placement.region[0].tolist() if geometry.inputs == 1 else placement.region.tolist(),
            linear_sd=or_default(
                self.linear_sd, [LINEAR_SDS * data.sd / each.sd for each in design.covariates] or None
            ),
        )

        y_unit = model.family.unit(data.smooth_sd)
        y_scaling = Scaling(model.bias_mean, y_unit)
        amplitude = Hyperparameter("amplitude", rescale(model.amplitude, 1 / y_unit), unit=y_unit)
        covariates = zip(design.covariates, model.linear_sd or (), strict=True)
        terms = (
            placement.bind(amplitude, model.intensity.bind(geometry)),
            Bias(float(model.bias_sd) / y_unit, y_scaling),
            *(Linear.of(covariate, sd, y_unit, design.x) for covariate, sd in covariates),
        )
        family = BoundFamily.of(model.family, geometry, y_unit)
        f = LinearPredictor(terms, self.family.link, y_scaling)
        return BoundModel(model_in_time(model, self, design.x), design, x_scaling, family, f)

    def portable(self, bound: Any) -> "PoRBNet":
        return replace(self, intensity=self.intensity.portable(bound.terms[0].geometry(bound.design.x)))

    def rescaled(self, length: float, height: float) -> "PoRBNet":
        return replace(self, intensity=self.intensity.stretched(length), amplitude=rescale(self.amplitude, height))


def _checked_linear(linear: Any) -> tuple[Any, ...] | None:
    if linear is None or is_name(linear):
        return linear if linear is None else (linear,)
    if not isinstance(linear, Iterable) or isinstance(linear, set | pd.DataFrame):
        raise TypeError(f"linear must be a list of column names, not {type(linear).__name__}.")
    names = tuple(linear)
    for name in names:
        check_name("Each of linear", name)
    if len(set(names)) < len(names):
        raise ValueError(f"linear names a column twice: {list(names)}.")
    return tuple(str(name) if isinstance(name, str) else int(name) for name in names) or None


def _checked_linear_sd(given: Any, linear: Sequence[str] | None) -> tuple[float, ...] | None:
    """The prior sd for each column of `linear`."""
    if given is None:
        return None
    if linear is None:
        raise ValueError("linear_sd is the prior of the coefficients of linear=, so give that too.")
    if isinstance(given, Mapping):
        if set(given) != set(linear):
            raise ValueError(f"linear_sd must have the keys {list(linear)}, not {list(given)}.")
        given = [given[name] for name in linear]
    sds = list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * len(linear)
    if len(sds) != len(linear):
        raise ValueError(f"linear_sd has {len(sds)} values, but linear names {len(linear)} columns.")
    for sd in sds:
        check_number("linear_sd", sd)
    return tuple(map(float, sds))
