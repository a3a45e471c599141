"""What the families have in common in which y is f plus a noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from porbnet_stan.data.checks import check_flag, check_lengths
from porbnet_stan.data.design import Arrays
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Family, Spread
from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.families.residuals import Residuals, unevenness_notes
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.geometry import Geometry
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import Gamma, HalfNormal

# With less noise than this share of y's sd, rounding error swamps the marginal likelihood.
LEAST_NOISE = 1e-4


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise(Family):
    """A noise with a scale, ``sd``, that may change along x."""

    sd: Setting | None = None
    varying: bool = False
    varying_sd: Setting | None = None
    varying_lengthscale: Any = None

    def _check_variation(self) -> None:
        check_flag("varying", self.varying)
        check_setting("varying_sd", self.varying_sd)
        if self.varying_lengthscale is not None:
            lengths = check_lengths("varying_lengthscale", self.varying_lengthscale)
            object.__setattr__(self, "varying_lengthscale", lengths)
        for name in ("varying_sd", "varying_lengthscale"):
            if getattr(self, name) is not None and not self.varying:
                raise ValueError(f"{name} describes a noise that varies, so it needs varying=True.")

    def _spread(self, y: np.ndarray, known: Arrays) -> Spread:
        return Spread(y, float(y.mean()), 0.0)

    def _unit(self, sd: float) -> float:
        return sd

    def _to_sampler(self, y: np.ndarray, known: Arrays, y_scaling: Scaling) -> tuple[np.ndarray, Arrays]:
        return y_scaling.to_sampler(y), known

    def _resolve(self, sd: float, varying_lengthscale: Any) -> Self:
        resolved = replace(self, sd=or_default(self.sd, HalfNormal(sd=sd)))
        if not self.varying:
            return resolved
        return replace(
            resolved,
            varying_sd=or_default(self.varying_sd, Gamma(shape=1.0, rate=2.0)),
            varying_lengthscale=or_default(self.varying_lengthscale, varying_lengthscale),
        )

    def _hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        # NUTS can move only a factor on the whole noise, and known errors are not scaled by it.
        noise = Hyperparameter("noise_sd", rescale(self.sd, 1 / y_unit), unit=y_unit, in_stan=not self._known_columns)
        noise = replace(noise, least=min(LEAST_NOISE * (10 if self.varying else 1), float(noise.quantile(0.001))))
        if not self.varying:
            return [noise]
        return [noise, Hyperparameter("varying_sd", rescale(self.varying_sd, 1), in_stan=False)]

    def _noise_field(self, geometry: Geometry) -> NoiseField | None:
        if not self.varying:
            return None
        length, given = geometry.read_length("varying_lengthscale", self.varying_lengthscale)
        assert isinstance(length, float)
        with single_thread():
            x = geometry.scaling.points(geometry.x.values)
            return NoiseField.covering(geometry.region, length * geometry.proportions(given), x, geometry.periodic)

    def _residual_notes(self, residuals: Callable[[], Residuals]) -> list[str]:
        return [] if self.varying or not residuals().x.size else unevenness_notes(residuals(), type(self).__name__)
