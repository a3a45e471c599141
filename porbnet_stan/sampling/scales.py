"""The scalar hyperparameters, each fixed or learned, and their unconstrained form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from porbnet_stan.priors import Prior
from porbnet_stan.settings import Setting

# LEVEL is the mean of g in a Cox process, and otherwise what a tabulated intensity is scaled by.
# SHAPE is a family's degrees of freedom or dispersion. ASPECT holds the two contrasts of `aspect_of`.
NOISE_SD, AMPLITUDE, LEVEL, GP_SD, GP_LENGTHSCALE, VARYING_SD, SHAPE = range(7)
ASPECT = slice(7, 9)
EXPECTED_UNITS = GP_SD  # the B-RBFN has no g, and keeps the mean of K in this place
N_SCALES = 9

# For each number of inputs, orthonormal columns that sum to zero, padded with zeros to two.
CONTRASTS = {
    1: np.zeros((1, 2)),
    2: np.array([[1, 0], [-1, 0]]) / math.sqrt(2),
    3: np.array([[1, 1], [-1, 1], [0, -2]]) / np.sqrt([2, 6]),
}


def aspect_of(scales: np.ndarray, inputs: int) -> np.ndarray:
    """The factor a_d on every unit's scale along each input. Their product is one. Leading dimensions carry over."""
    return np.exp(scales[..., ASPECT] @ CONTRASTS[inputs].T)


@dataclass(frozen=True)
class Scale:
    """One hyperparameter. A prior is truncated at `least`; `unit` converts to the user's units."""

    name: str | None
    setting: Setting
    least: float = 0.0
    unit: float = 1.0
    in_stan: bool = True  # if not, Stan takes it as one and the family's own moves learn it

    @property
    def learned(self) -> bool:
        return isinstance(self.setting, Prior)

    def quantile(self, probability: Any) -> Any:
        """Quantiles of the prior."""
        if not isinstance(self.setting, Prior):
            return self.setting + np.zeros_like(probability)
        distribution = self.setting._distribution()
        return distribution.isf((1 - probability) * distribution.sf(self.least))

    def unconstrain(self, value: float) -> float:
        """The value as the samplers move it: log(value − least), or the value itself if it has no bound."""
        return value if self.least == -math.inf else math.log(max(value - self.least, 1e-300))

    def constrain(self, free: float) -> float:
        return free if self.least == -math.inf else self.least + math.exp(free)

    def log_prior(self, free: float) -> float:
        """The density of the unconstrained value, up to a constant."""
        assert isinstance(self.setting, Prior)
        return self.setting._log_density(self.constrain(free)) + (0 if self.least == -math.inf else free)

    def mean_square(self) -> float:
        """The prior mean of the square."""
        if not isinstance(self.setting, Prior):
            return self.setting**2
        distribution = self.setting._distribution()
        if distribution.support()[0] >= self.least:
            return float(distribution.moment(2))
        return float(distribution.expect(np.square, lb=self.least, ub=distribution.isf(1e-15), conditional=True))


UNUSED = Scale(None, 1.0)


@dataclass(frozen=True)
class Scales:
    """The hyperparameters; a PoRB-Net's are in the order of the constants above. Their values travel as an array."""

    members: tuple[Scale, ...]

    def __getitem__(self, index: int) -> Scale:
        return self.members[index]

    @cached_property
    def learned(self) -> list[int]:
        return [index for index, scale in enumerate(self.members) if scale.learned]

    @cached_property
    def in_nuts(self) -> list[int]:
        return [index for index in self.learned if self.members[index].in_stan]

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Prior quantiles for probabilities of shape (..., scales)."""
        return np.stack([scale.quantile(probabilities[..., i]) for i, scale in enumerate(self.members)], -1)

    def medians(self) -> np.ndarray:
        return self.quantiles(np.full(len(self.members), 0.5))

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """The values that NUTS moves, as it moves them."""
        return np.array([self.members[index].unconstrain(values[index]) for index in self.in_nuts])

    def constrain(self, free: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A copy of `values`, with those that NUTS moves taken from their unconstrained form."""
        values = values.copy()
        for index, value in zip(self.in_nuts, free.tolist(), strict=True):
            values[index] = self.members[index].constrain(value)
        return values

    def stan_data(self) -> dict[str, Any]:
        settings = [scale.setting if scale.in_stan else 1.0 for scale in self.members]
        parameters = np.array([s._parameters() if isinstance(s, Prior) else (1.0, 1.0) for s in settings], float)
        return {
            "n_scales": len(self.members),
            "n_learned": len(self.in_nuts),
            "learned": np.array(self.in_nuts, dtype=int) + 1,
            "fixed_scales": np.array([1.0 if isinstance(s, Prior) else s for s in settings], float),
            "least": np.array([scale.least for scale in self.members]),
            "prior_kind": np.array([s._code if isinstance(s, Prior) else 0 for s in settings]),
            "prior_a": parameters[:, 0],
            "prior_b": parameters[:, 1],
        }
