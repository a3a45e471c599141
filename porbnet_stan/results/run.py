"""The record of how a fit was made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class Kind(Enum):
    """What a fit's draws are."""

    CHAINS = auto()  # Markov chains that target the posterior
    APPROXIMATION = auto()  # independent, from something like the posterior
    POINT = auto()  # a single estimate


@dataclass(frozen=True)
class Run:
    """How a fit was made. ``request.fit(x, y, **options)`` makes its like from other rows."""

    request: Any
    options: Mapping[str, Any]
    method: str
    kind: Kind
    seed: int
    chains: int = 1
    seconds: float = 0.0
    details: Mapping[str, Any] = field(default_factory=dict)  # such as the sweeps of a chain
