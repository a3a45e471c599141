"""How a fit was made."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from importlib.metadata import version

from porbnet_stan.binding.model import Bindable, BoundModel
from porbnet_stan.records import Record, read_specification


@cache
def _versions() -> dict[str, str]:
    packages = ("porbnet-stan", "arviz", "numpy", "scipy", "numba")
    return {"Python": platform.python_version()} | {name: version(name) for name in packages}


class Kind(Enum):
    """What a fit's draws are."""

    CHAINS = auto()  # Markov chains that target the posterior
    EXACT = auto()  # independent, from the posterior given the hyperparameters
    LAPLACE = auto()  # independent, from Laplace's approximation to the posterior of f
    APPROXIMATION = auto()  # independent, from something like the posterior
    POINT = auto()  # a single estimate

    @property
    def has_loo(self) -> bool:
        """Whether a row can be left out by reweighting, which needs draws that are close to the posterior of f."""
        return self in (Kind.CHAINS, Kind.EXACT, Kind.LAPLACE)


@dataclass(frozen=True)
class Run:
    """How a fit was made: by ``request.fit(x, y, **options)``."""

    request: Bindable
    options: Record
    method: str
    kind: Kind
    seed: int
    chains: int = 1
    seconds: float = 0.0
    details: Record = field(default_factory=dict)  # such as the sweeps of a chain
    versions: Mapping[str, str] = field(default_factory=_versions)  # of the software that made it
    choices: tuple[str, ...] | None = None  # a line on each; None if the data had no say, as in formats 1 and 2

    def record(self, bound: BoundModel) -> Record:
        return {
            "request": bound.record_specification(self.request),
            "options": dict(self.options),
            "method": self.method,
            "kind": self.kind.name.lower(),
            "seed": self.seed,
            "chains": self.chains,
            "seconds": self.seconds,
            "details": dict(self.details),
            "versions": dict(self.versions),
            "choices": None if self.choices is None else list(self.choices),
        }

    @classmethod
    def from_record(cls, record: Record) -> "Run":
        how = read_specification(record["request"]), record["options"], record["method"], Kind[record["kind"].upper()]
        choices = None if record["choices"] is None else tuple(record["choices"])
        rest = record["seed"], record["chains"], record["seconds"], record["details"], record["versions"]
        return cls(*how, *rest, choices)
