"""The prior of one smooth of a formula, as a user states it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from porbnet_stan.data.checks import check_box, check_flag, check_number, check_quantity
from porbnet_stan.data.dates import parse_date
from porbnet_stan.data.quantities import Box, Quantity, Warps
from porbnet_stan.parameters.settings import Setting, check_setting
from porbnet_stan.records import Default, Specification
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
    s0, region, isotropic, warp
        As for `PoRBNet`. A periodic smooth has no region, no warp and no line.
    """

    intensity: Intensity = field(default_factory=CoxIntensity)
    amplitude: Setting | None = None
    slope_sd: float | Sequence[float] | None = None
    s0: float | None = None
    region: Box | None = None
    isotropic: bool = False
    warp: Warps | None = None

    def __post_init__(self) -> None:
        check_intensity(self.intensity)
        check_setting("amplitude", self.amplitude)
        if self.s0 is not None:
            check_number("s0", self.s0)
        if self.region is not None:
            box = check_box("region", self.region)
            object.__setattr__(self, "region", Default(box) if isinstance(self.region, Default) else box)
        if self.warp is not None and self.warp is not False:
            foci = _checked_foci(self.warp)
            object.__setattr__(self, "warp", foci if len(foci) > 1 else foci[0])
        check_flag("isotropic", self.isotropic)
        if isinstance(self.slope_sd, list | tuple | np.ndarray):
            object.__setattr__(self, "slope_sd", tuple(map(_checked_slope_sd, self.slope_sd)))
        elif self.slope_sd is not None:
            object.__setattr__(self, "slope_sd", _checked_slope_sd(self.slope_sd))

    @property
    def leaves_warp_open(self) -> bool:
        """Whether the data may choose a warp. They may not if the user has stated one, or anything in units of x."""
        unstated = self.warp is None and self.region is None and not np.any(self.slope_sd or 0)
        return unstated and self.intensity.leaves_lengths_open

    @property
    def foci(self) -> tuple[tuple[Quantity, Quantity], ...]:
        """The center and width of each part of the warp."""
        return _checked_foci(self.warp) if self.warp else ()


def _checked_foci(warp: object) -> tuple[tuple[Quantity, Quantity], ...]:
    pairs, foci = (list, tuple, np.ndarray), []
    for pair in warp if isinstance(warp, pairs) and {isinstance(each, pairs) for each in warp} == {True} else [warp]:
        if not isinstance(pair, pairs) or len(pair) != 2:
            raise TypeError(f"warp must be False, a pair (center, width) or a list of such pairs, not {warp!r}.")
        center = parse_date(pair[0], "warp") if isinstance(pair[0], str) else pair[0]
        foci.append((check_quantity("warp's center", center, positive=False), check_quantity("warp's width", pair[1])))
    return tuple(foci)


def _checked_slope_sd(sd: object) -> float:
    if (number := check_number("slope_sd", sd, positive=False)) < 0:
        raise ValueError(f"slope_sd must be positive, or 0 for no line, not {sd}.")
    return number
