"""The five scalar hyperparameters, each fixed or learned, and their unconstrained form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from porbnet_stan.priors import Prior, Setting

# LEVEL is the mean of g in a Cox process, and otherwise what a tabulated intensity is scaled by.
NOISE_SD, AMPLITUDE, LEVEL, GP_SD, GP_LENGTHSCALE = range(5)


@dataclass(frozen=True)
class Scale:
    """One hyperparameter. A prior is truncated at `least`; `unit` converts to the user's units."""

    name: str | None
    setting: Setting
    least: float = 0.0
    unit: float = 1.0

    @property
    def learned(self) -> bool:
        return isinstance(self.setting, Prior)

    def quantile(self, probability: Any) -> Any:
        """Quantiles of the prior."""
        if not isinstance(self.setting, Prior):
            return self.setting + np.zeros_like(probability)
        distribution = self.setting._distribution()
        return distribution.isf((1 - probability) * distribution.sf(self.least))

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
    """The hyperparameters in the order of the constants above. Their values travel as an array of five."""

    members: tuple[Scale, ...]

    def __getitem__(self, index: int) -> Scale:
        return self.members[index]

    @cached_property
    def learned(self) -> list[int]:
        return [index for index, scale in enumerate(self.members) if scale.learned]

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Prior quantiles for probabilities of shape (..., 5)."""
        return np.stack([scale.quantile(probabilities[..., i]) for i, scale in enumerate(self.members)], -1)

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """The learned values as NUTS moves them: log(value − least), or the value if it has no bound."""
        free = values[self.learned]
        for i, index in enumerate(self.learned):
            if (least := self.members[index].least) > -math.inf:
                free[i] = math.log(max(free[i] - least, 1e-300))
        return free

    def constrain(self, free: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A copy of `values`, with the learned ones taken from their unconstrained form."""
        values = values.copy()
        for index, value in zip(self.learned, free.tolist(), strict=True):
            least = self.members[index].least
            values[index] = value if least == -math.inf else least + math.exp(value)
        return values

    def stan_data(self) -> dict[str, Any]:
        settings = [scale.setting for scale in self.members]
        parameters = np.array([s._parameters() if isinstance(s, Prior) else (1.0, 1.0) for s in settings], float)
        return {
            "n_learned": len(self.learned),
            "learned": np.array(self.learned, dtype=int) + 1,
            "fixed_scales": np.array([1.0 if isinstance(s, Prior) else s for s in settings], float),
            "least": np.array([scale.least for scale in self.members]),
            "prior_kind": np.array([s._code if isinstance(s, Prior) else 0 for s in settings]),
            "prior_a": parameters[:, 0],
            "prior_b": parameters[:, 1],
        }
