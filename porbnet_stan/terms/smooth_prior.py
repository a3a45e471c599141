"""The prior of one smooth of a formula, as a user states it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from porbnet_stan.data.checks import check_box, check_flag, check_number
from porbnet_stan.parameters.settings import Setting, check_setting
from porbnet_stan.records import Specification
from porbnet_stan.terms.intensity import CoxIntensity, Intensity, check_intensity


@dataclass(frozen=True, kw_only=True)
class Smooth(Specification):
    """The prior of a smooth in an `Additive` model: a PoRB-Net's units, plus a line.

    For a smooth of a function of x, such as ``s(log(x))``, lengthscales and slopes are along that function, and the
    region is in x. With ``by=``, each level has this prior and learns its own values.

    Parameters
    ----------
    intensity : CoxIntensity, ConstantIntensity or FixedIntensity
        How the lengthscale changes along x. By default that is learned.
    amplitude : float or prior, optional
        The prior sd of the units' sum. The default is log-normal with a sigma of 0.6, around the sd of what a rough fit
        of the other terms leaves of y.
    slope_sd : float or sequence of float, optional
        The sd of the normal prior of the line's slope, or one for each input. Zero leaves the line out. The default is
        half an sd of y for each sd of the input, or zero if that input is also a linear term. For dates it is per day.
    s0, region, isotropic
        As for `PoRBNet`. A periodic smooth has no region and no line.
    """

    intensity: Intensity = field(default_factory=CoxIntensity)
    amplitude: Setting | None = None
    slope_sd: Any = None
    s0: float | None = None
    region: Any = None
    isotropic: bool = False

    def __post_init__(self) -> None:
        check_intensity(self.intensity)
        check_setting("amplitude", self.amplitude)
        if self.s0 is not None:
            check_number("s0", self.s0)
        if self.region is not None:
            object.__setattr__(self, "region", check_box("region", self.region))
        check_flag("isotropic", self.isotropic)
        if isinstance(self.slope_sd, list | tuple | np.ndarray):
            object.__setattr__(self, "slope_sd", tuple(map(_checked_slope_sd, self.slope_sd)))
        elif self.slope_sd is not None:
            object.__setattr__(self, "slope_sd", _checked_slope_sd(self.slope_sd))


def _checked_slope_sd(sd: float) -> float:
    check_number("slope_sd", sd, positive=False)
    if sd < 0:
        raise ValueError(f"slope_sd must be positive, or 0 for no line, not {sd}.")
    return float(sd)
