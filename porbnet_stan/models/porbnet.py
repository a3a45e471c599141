"""The PoRB-Net, which is a short way to write an additive model of one smooth and any linear terms."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_flag, check_name, check_number
from porbnet_stan.data.containers import Source, is_name
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import own_column
from porbnet_stan.data.quantities import Box, Warps
from porbnet_stan.families.base import Family, check_family
from porbnet_stan.formula.syntax import LinearTerm, Variable
from porbnet_stan.models.additive.binding import bind_model
from porbnet_stan.models.additive.siting import CurveSiting, curve_over
from porbnet_stan.models.base import PoissonModel
from porbnet_stan.models.reading import Reading, read_arrays
from porbnet_stan.parameters.settings import Setting, rescale
from porbnet_stan.terms.covariance import smooth_covariance
from porbnet_stan.terms.formula import Request, TermPrior, check_bias
from porbnet_stan.terms.intensity import CoxIntensity, Intensity
from porbnet_stan.terms.smooth_prior import Smooth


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
        How y scatters around f. By default the data choose a Gaussian noise: constant, varying, serial or both.
    amplitude : float or prior, optional
        The prior sd of f − b. The default is ``LogNormal(median=y.std(), sigma=0.6)``.
    bias_mean, bias_sd : float, optional
        The normal prior of b. The defaults are the mean and sd of y.
    s0 : float, optional
        There are √2 / s0 units to a lengthscale. A smaller s0 is nearer a Gaussian process, and slower. The
        default is 1, 1.4 or 1.7, for one, two or three inputs.
    region : (float, float), or one pair for each input, optional
        The box that holds the centers, and so the one in which f can be predicted. By default f can be predicted at
        any x, and goes over to its prior beyond the data.
    linear : list of str, optional
        Columns that add linear terms to f. A numeric one is centred on its mean. Text, booleans and pandas
        categories get a coefficient for each category but the first.
    linear_sd : float, sequence or dict of float, optional
        The sd of the coefficients' normal priors: one number, or one for each column of `linear`. The default is
        2.5 times the sd of y, divided by a numeric column's sd.
    isotropic : bool
        Whether the inputs share one unit and one lengthscale, as map coordinates do. By default the ratios of
        their lengthscales are learned.
    warp : False, (center, width) or list of such pairs, optional
        With one input, the units lie along center + width · asinh((x − center) / width), which stretches x around the
        center. Several pairs stretch it around each. Lengths in other options are along the warp, and results are in
        x. By default the data choose, unless a region, a length or an intensity other than Cox's is stated.
    """

    intensity: Intensity = field(default_factory=CoxIntensity)
    family: Family | None = None
    amplitude: Setting | None = None
    bias_mean: float | None = None
    bias_sd: float | None = None
    s0: float | None = None
    region: Box | None = None
    linear: Sequence[str] | None = None
    linear_sd: float | Sequence[float] | Mapping[str, float] | None = None
    isotropic: bool = False
    warp: Warps | None = None

    def __post_init__(self) -> None:
        check_family(self.plain_family)
        check_bias(self.bias_mean, self.bias_sd)
        object.__setattr__(self, "region", self.smooth.region)
        object.__setattr__(self, "warp", self.smooth.warp)
        object.__setattr__(self, "linear", _checked_linear(self.linear))
        object.__setattr__(self, "linear_sd", _checked_linear_sd(self.linear_sd, self.linear))

    def prior_covariance(
        self, x: Source, y: Source = None, *, data: Source = None, edges: bool = True, missing: str = "raise"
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
        bound = self.bind(self.read(x, y, data, Reading(missing, prior=True)))
        prior, rows = JointPrior.of(bound), bound.design.rows
        columns = prior.columns(rows)
        covariance = prior.bias.sd**2 + smooth_covariance(prior.smooth, prior.smooths[0].own(rows.x), edges)
        return (covariance + columns @ columns.T) * bound.y_scaling.unit**2

    @property
    def smooth(self) -> Smooth:
        """The prior of the one smooth, which has no line."""
        return Smooth(
            intensity=self.intensity,
            amplitude=self.amplitude,
            slope_sd=0,
            s0=self.s0,
            region=self.region,
            isotropic=self.isotropic,
            warp=self.warp,
        )

    def smooth_prior(self, text: str) -> Smooth:
        return self.smooth

    def with_smooth(self, text: str, **changes: object) -> Self:
        return self.with_options(**changes)

    def read(self, x: Source, y: Source, data: Source, reading: Reading) -> Design:
        return read_arrays(x, y, data, self.plain_family, reading, self.linear or ())

    def bind(self, design: Design) -> BoundModel:
        smooth = curve_over(design)
        linear = [LinearTerm((Variable(str(name)),)) for name in self.linear or ()]
        sds = _checked_linear_sd(self.linear_sd, self.linear) or ()
        priors: dict[str, TermPrior] = {str(smooth): self.smooth, **dict(zip(map(str, linear), sds, strict=False))}
        request = Request((smooth, *linear), priors, self.bias_mean, self.bias_sd)
        return bind_model(request, CurveSiting(), self.plain_family, design, self._stated)

    def _stated(self, mean: Request, family: Family) -> Self:
        smooth, linear_sd = mean.smooth(str(mean.terms[0])), [*mean.priors.values()][1:]
        options = {name: value for name, value in smooth.options.items() if name != "slope_sd"}
        bias = {"bias_mean": mean.bias_mean, "bias_sd": mean.bias_sd}
        return self.with_options(family=family, linear_sd=linear_sd or None, **options, **bias)

    def portable(self, bound: BoundModel) -> Self:
        (smooth,) = bound.mean.smooths.values()
        geometry = smooth.units.geometry(own_column(smooth.inputs, bound.design.x))
        return replace(super().portable(bound), intensity=self.intensity.portable(geometry))

    def rescaled(self, length: float, height: float) -> "PoRBNet":
        return replace(self, intensity=self.intensity.stretched(length), amplitude=rescale(self.amplitude, height))


def _checked_linear(linear: object) -> tuple[Hashable, ...] | None:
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


def _checked_linear_sd(given: object, linear: Sequence[str] | None) -> tuple[float, ...] | None:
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
    return tuple(check_number("linear_sd", sd) for sd in sds)
