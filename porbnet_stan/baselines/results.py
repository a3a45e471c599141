"""Draws of a comparison model, from its prior or its posterior."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from porbnet_stan.baselines.prepared import Prepared
from porbnet_stan.data import Column
from porbnet_stan.networks import Networks
from porbnet_stan.region import check_inside
from porbnet_stan.results.curves import Curves
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.results.run import Run


@dataclass(frozen=True, eq=False)
class BaselineDraws:
    """Whatever the model, a draw of f is a network on the scale of `Prepared`. The rest has the user's units."""

    networks: Networks
    noise_sd: np.ndarray
    scalars: dict[str, np.ndarray]  # that were learned
    log_lengthscale: Networks | None = None  # scaled
    statistics: dict[str, np.ndarray] = field(default_factory=dict)


class BaselineCurves(Curves):
    def __init__(self, prepared: Prepared, draws: BaselineDraws, chains: int = 1) -> None:
        super().__init__(prepared.stated, prepared.design, chains, len(draws.noise_sd))
        self._prepared: Prepared = prepared
        self._draws = draws
        self._x_scaling, self._y_scaling = prepared.x_scaling, prepared.y_scaling

    @property
    def _networks(self) -> Networks:
        return self._draws.networks

    @property
    def _lengthscale_varies(self) -> bool:
        return self._draws.log_lengthscale is not None and len(self._draws.log_lengthscale.weights) > 0

    def _noise_sd(self, x: np.ndarray) -> np.ndarray:
        return self._draws.noise_sd[:, None]

    def _local_lengthscale(self, x: np.ndarray) -> np.ndarray:
        if self._draws.log_lengthscale is None:
            return super()._local_lengthscale(x)
        return self._prepared.x_unit * np.exp(self._draws.log_lengthscale(self._x_scaling.points(x)))

    def _positive_curves(self) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        return {"lengthscale": self._local_lengthscale} if self._lengthscale_varies else {}

    def _check_inputs(self, x: Column) -> None:
        if hasattr(self._prepared.model, "region"):
            check_inside(x, self._x, np.array([self._prepared.model.region]))


class BaselinePrior(BaselineCurves, PriorDraws):
    pass


class BaselineFit(BaselineCurves, Fit):
    def __init__(self, prepared: Prepared, draws: BaselineDraws, run: Run) -> None:
        super().__init__(prepared, draws, run.chains)
        self._run = run

    def _parts(self) -> dict[str, Any]:
        return {"prepared": self._prepared, "draws": self._draws, "run": self._run}

    def _scalars(self) -> dict[str, np.ndarray]:
        return self._draws.scalars

    def _on_grid(self) -> dict[str, np.ndarray]:
        return super()._on_grid() | {name: curve(self._grid) for name, curve in self._positive_curves().items()}

    def _statistics(self) -> dict[str, np.ndarray]:
        return self._draws.statistics | {"total_log_likelihood": self._total_log_likelihood}
