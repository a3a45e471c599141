"""What the families have in common in which y is f plus a noise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from porbnet_stan.data.checks import check_flag, check_lengths, check_name
from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Parameter, Spread
from porbnet_stan.families.censoring import Censorable
from porbnet_stan.families.noise_field import NoiseField
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.geometry import Geometry
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Values
from porbnet_stan.parameters.settings import Setting, check_setting, or_default, rescale
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal
from porbnet_stan.terms.formula import Formula

# With less noise than this share of y's sd, rounding error swamps the marginal likelihood.
LEAST_NOISE = 1e-4

SD = Parameter("sd", "noise_sd", LogNormal(median=1 / 3, sigma=2.0), spread=0.5)  # its median is in sds of y


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise(Censorable):
    """A noise with a scale, ``sd``, that may change along x or with a row's weight. Some rows may be censored."""

    sd: Setting | Formula | str | None = None
    varying: bool = False
    varying_sd: Setting | None = None
    varying_lengthscale: Any = None
    weights: str | None = None
    censored: str | None = None
    parameters = (SD,)

    @property
    def known(self) -> Mapping[str, str | float]:
        return {**({} if self.weights is None else {"weights": self.weights}), **super().known}

    def _check_known(self, option: str, column: Column) -> None:
        column.refuse(column.values <= 0, "zero or negative", "Drop the rows that should have no weight.")

    def _check_options(self) -> None:
        for option in ("weights", "censored"):
            if self.options[option] is not None:
                check_name(option, self.options[option])
        check_flag("varying", self.varying)
        if self.varying and self.formulas:
            raise ValueError("sd has a formula, so leave out varying=True. A term such as s(x) lets it vary along x.")
        check_setting("varying_sd", self.varying_sd)
        if self.varying_lengthscale is not None:
            lengths = check_lengths("varying_lengthscale", self.varying_lengthscale)
            object.__setattr__(self, "varying_lengthscale", lengths)
        for name in ("varying_sd", "varying_lengthscale"):
            if self.options[name] is not None and not self.varying:
                raise ValueError(f"{name} describes a noise that varies, so it needs varying=True.")

    def spread(self, y: np.ndarray, known: Arrays) -> Spread:
        return Spread(y, float(y.mean()), 0.0)

    def unit(self, sd: float) -> float:
        return sd

    def to_sampler(self, y: np.ndarray, known: Arrays, y_scaling: Scaling) -> tuple[np.ndarray, Arrays]:
        return y_scaling.to_sampler(y), known

    def resolve(self, sd: float, known: Arrays) -> Self:
        # A row's variance is sd² / w, so the weights' own scale enters the default.
        typical = float(np.mean(1 / known["weights"])) ** -0.5 if "weights" in known else 1
        resolved = replace(self, sd=self._resolved(SD, HalfNormal(sd=sd * typical), sd * typical))
        usual = Gamma(shape=1.0, rate=2.0) if self.varying else None
        return replace(resolved, varying_sd=or_default(self.varying_sd, usual))

    def hyperparameters(self, y_unit: float) -> list[Hyperparameter]:
        if isinstance(self.sd, Formula | str):
            return []
        # NUTS can move only a factor on the whole noise, and known errors are not scaled by it.
        noise = Hyperparameter(
            "noise_sd", rescale(self.sd, 1 / y_unit), unit=y_unit, in_stan="known_sd" not in self.known
        )
        noise = replace(noise, least=min(LEAST_NOISE * (10 if self.varying else 1), float(noise.quantile(0.001))))
        if not self.varying:
            return [noise]
        return [noise, Hyperparameter("varying_sd", rescale(self.varying_sd, 1), in_stan=False)]

    def noise_field(self, geometry: Geometry) -> NoiseField:
        """The prior of the way in which a varying noise changes along some inputs."""
        length, given = geometry.read_length("varying_lengthscale", self.varying_lengthscale)
        assert isinstance(length, float)
        with single_thread():
            x = geometry.scaling.points(geometry.x.values)
            return NoiseField.covering(geometry.region, length * geometry.proportions(given), x, geometry.periodic)

    def _scale(self, values: Values, known: Arrays) -> np.ndarray:
        """The noise's scale at each row."""
        return values["noise_sd"] / np.sqrt(known["weights"]) if self.weights is not None else values["noise_sd"]

    def log_jacobian(self, y: np.ndarray, known: Arrays, y_unit: float) -> float:
        return -float(np.log(y_unit)) * (len(y) - np.count_nonzero(known.get("censored", 0)))

    @property
    def _for_positive(self) -> str:
        """The families that could take this one's place for a positive y."""
        return f"family={self._written('LogNormal')}" + " or Gamma()" * (not self.known and not self.formulas)
