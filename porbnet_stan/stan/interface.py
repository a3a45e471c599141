"""Define what a sampler asks of an engine."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

StanData = Mapping[str, Any]


class Transition(NamedTuple):
    """A Transition records where one NUTS transition ended, and its statistics."""

    position: np.ndarray
    gradient: np.ndarray
    log_density: float
    acceptance_rate: float
    tree_depth: float
    n_steps: float
    diverging: float


class Engine(Protocol):
    """An engine runs a Stan program whose only parameter is an unconstrained vector named ``position``.

    An engine may keep an array of the data that it has seen before, so arrays are never changed in place.
    """

    def transition(
        self,
        data: StanData,
        position: np.ndarray,
        *,
        step_size: float,
        inverse_metric: np.ndarray,
        max_depth: int,
        seed: int,
    ) -> Transition:
        """Run one transition of Stan's NUTS, with a diagonal metric."""

    def log_density(self, data: StanData, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density, up to a constant, and its gradient."""
