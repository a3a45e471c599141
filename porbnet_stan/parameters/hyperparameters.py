"""Named scalar hyperparameters, each fixed or learned, and their unconstrained form."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, ndtr

from porbnet_stan.data.dates import in_days
from porbnet_stan.data.quantities import Length
from porbnet_stan.numerics.slice import slice_step
from porbnet_stan.parameters.settings import Setting, read_setting, record_setting
from porbnet_stan.priors import Prior
from porbnet_stan.records import Record

Values = Mapping[str, Any]  # a number for each hyperparameter by name, or an array with one for each draw


@dataclass(frozen=True)
class Hyperparameter:
    """One scalar on the sampler's scale, which `unit` converts to the user's. A prior is cut at `least` and `most`."""

    name: str
    setting: Setting
    least: float = 0.0
    unit: float = 1.0
    in_stan: bool = True  # if not, Stan takes it as one, and a move in Python learns it
    reported: bool = True  # whether it has a row in a summary, if it is learned
    most: float = math.inf  # which is finite only for one that is not `in_stan`

    @property
    def learned(self) -> bool:
        return isinstance(self.setting, Prior)

    def quantile(self, probability: Any) -> Any:
        """Quantiles of the prior. Those of a fixed value are all that value."""
        if not isinstance(self.setting, Prior):
            return self.setting + np.zeros_like(probability)
        above = self.setting.mass_above(self.most) if self.most < math.inf else 0.0
        return self.setting.upper_quantile(above + (1 - probability) * (self.setting.mass_above(self.least) - above))

    def unconstrain(self, value: float) -> float:
        """The value as the samplers move it: itself, log(value − least), or its log odds between two bounds."""
        if self.least == -math.inf:
            return value
        free = math.log(max(value - self.least, 1e-300))
        return free if self.most == math.inf else free - math.log(max(self.most - value, 1e-300))

    def constrain(self, free: float | np.ndarray) -> Any:
        """The inverse of `unconstrain`. It is NumPy's float, whose arithmetic overflows where Python's would raise."""
        if self.least == -math.inf:
            return np.float64(free)
        return self.least + (np.exp(free) if self.most == math.inf else (self.most - self.least) * expit(free))

    def log_prior(self, free: float) -> float:
        """The log prior density of the unconstrained value, up to a constant."""
        assert isinstance(self.setting, Prior)
        log_slope = free if self.most == math.inf else log_expit(free) + log_expit(-free)
        return self.setting.log_density(self.constrain(free)) + (0 if self.least == -math.inf else log_slope)

    def slice_step(
        self, value: float, log_likelihood: Callable[[float], float], width: float, rng: np.random.Generator
    ) -> float:
        """The value after one slice sampling step, whose `width` is on the unconstrained scale. A fixed one stays."""

        def log_density(free: float) -> float:
            return self.log_prior(free) + log_likelihood(self.constrain(free))

        return self.constrain(slice_step(log_density, self.unconstrain(value), width, rng)) if self.learned else value

    def log_prior_mass(self) -> float:
        """The logarithm of the integral of exp(`log_prior`), from the density that the middle quantiles imply."""
        below, middle, above = map(self.unconstrain, self.quantile(np.array([0.499, 0.5, 0.501])))
        return self.log_prior(middle) + math.log((above - below) / 0.002)

    def mean_square(self) -> float:
        """The prior mean of the value's square."""
        if not isinstance(self.setting, Prior):
            return self.setting**2
        scores, weights = np.polynomial.hermite_e.hermegauss(100)
        values = self.setting.upper_quantile(ndtr(scores) * self.setting.mass_above(self.least)).clip(self.least)
        return float(np.average(values**2, weights=weights))

    def record(self) -> Record:
        return {
            "name": self.name,
            "setting": record_setting(self.setting),
            "least": None if self.least == -math.inf else self.least,
            "unit": self.unit,
            "in_stan": self.in_stan,
            "reported": self.reported,
            "most": None if self.most == math.inf else self.most,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Hyperparameter":
        setting = read_setting(record["setting"])
        least = -math.inf if record["least"] is None else record["least"]
        most = math.inf if record["most"] is None else record["most"]
        return cls(record["name"], setting, least, record["unit"], record["in_stan"], record["reported"], most)


class Hyperparameters(Mapping[str, Hyperparameter]):
    """Hyperparameters by name. Their order is that of a summary's rows, and of the coordinates that NUTS moves."""

    def __init__(self, members: Iterable[Hyperparameter] = ()) -> None:
        self._members = {each.name: each for each in members}
        self.learned = [each for each in self._members.values() if each.learned]
        self.in_nuts = [each for each in self.learned if each.in_stan]

    def __getitem__(self, name: str) -> Hyperparameter:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def learns(self, name: str | None) -> bool:
        """Whether there is a hyperparameter of this name that has a prior."""
        return name in self._members and self._members[name].learned

    def quantiles(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """Prior quantiles, for probabilities whose last dimension runs over the hyperparameters."""
        return {name: each.quantile(probabilities[..., i]) for i, (name, each) in enumerate(self.items())}

    def medians(self) -> dict[str, np.ndarray]:
        return self.quantiles(np.full(len(self), 0.5))

    def unconstrain(self, values: Values) -> np.ndarray:
        """The values that NUTS moves, as it moves them."""
        return np.array([each.unconstrain(values[each.name]) for each in self.in_nuts])

    def constrain(self, free: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        """A copy of `values`, with those that NUTS moves taken from their unconstrained form."""
        moved = zip(self.in_nuts, free.tolist(), strict=True)
        return {**values, **{each.name: each.constrain(value) for each, value in moved}}

    def report(self, draws: Values) -> dict[str, np.ndarray]:
        """The draws of those that have a row in a summary, in the user's units."""
        return {each.name: draws[each.name] * each.unit for each in self.learned if each.reported}

    def stan_data(self, order: Sequence[str | None]) -> dict[str, object]:
        """The data of ``hyperparameters_data.stan``, for a program that takes the named values in the given order.

        The program gets a one in place of any that the model lacks, or that Python moves.
        """
        in_stan: dict[str | None, Hyperparameter] = {name: each for name, each in self.items() if each.in_stan}
        members = [in_stan.get(name, Hyperparameter("", 1.0)) for name in order]
        settings = [each.setting for each in members]
        parameters = np.array([s.parameters() if isinstance(s, Prior) else (1.0, 1.0) for s in settings], float)
        return {
            "n_hyper": len(members),
            "n_learned": len(self.in_nuts),
            "learned": np.array([order.index(each.name) + 1 for each in self.in_nuts], dtype=int),
            "fixed": np.array([1.0 if isinstance(s, Prior) else s for s in settings], float),
            "least": np.array([each.least for each in members]),
            "prior_kind": np.array([s.code if isinstance(s, Prior) else 0 for s in settings]),
            "prior_a": parameters[:, 0],
            "prior_b": parameters[:, 1],
        }

    def record(self) -> list[Record]:
        return [each.record() for each in self.values()]

    @classmethod
    def from_record(cls, records: Sequence[Record]) -> "Hyperparameters":
        return cls(map(Hyperparameter.from_record, records))


def median_of(setting: Length | Prior) -> float:
    """The prior median of a positive quantity, or its value if that is fixed."""
    return float(Hyperparameter("", setting).quantile(0.5)) if isinstance(setting, Prior) else float(in_days(setting))
