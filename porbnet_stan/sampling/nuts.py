"""The fixed-K step of every sampler: one transition of Stan's NUTS."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.numerics.grid import Grid
from porbnet_stan.stan.engines import load_engine, prepare_engine
from porbnet_stan.stan.interface import StanData, Transition

Statistics = dict[str, float]
NUTS = "acceptance_rate"  # ArviZ's name for NUTS's acceptance statistic


@dataclass(frozen=True)
class Nuts:
    """A Stan program, and how its NUTS is run."""

    program: Path
    max_depth: int
    target: float  # the acceptance statistic that warm-up aims for
    engine: str = "auto"

    def on(self, engine: str) -> "Nuts":
        return replace(self, engine=engine)

    def idle(self) -> "Nuts":
        """A NUTS that stays where it is, so that the rest of a sweep can be rehearsed with no Stan program."""
        return replace(self, max_depth=0)

    def prepared(self) -> "Nuts":
        """Build and load the engine in whichever process calls this. The result names it, and never says "auto"."""
        return self.on(prepare_engine(self.program, self.engine))

    def transition(
        self, data: StanData, position: np.ndarray, inverse_metric: np.ndarray, step: float, rng: np.random.Generator
    ) -> tuple[Transition, Statistics]:
        jitter, shrink, seed = rng.random(3).tolist()
        # The curvature changes with the network. A short step now and then frees a chain from a tight spot.
        step *= (0.8 + 0.4 * jitter) * min(1.0, 0.1 + 6 * shrink)
        if len(position) == 0 or self.max_depth == 0:
            end = Transition(position, position, 0.0, self.target, 0, 0, False)
        else:
            end = load_engine(self.program, self.engine).transition(
                data,
                position,
                step_size=step,
                inverse_metric=inverse_metric,
                max_depth=self.max_depth,
                seed=int(seed * 2**31),
            )
        statistics = {
            # Stan gives NaN if the density is not finite at the start. As a refusal, that shortens warm-up's step.
            NUTS: 0.0 if math.isnan(end.acceptance_rate) else end.acceptance_rate,
            "step_size": step,
            "tree_depth": end.tree_depth,
            "n_steps": end.n_steps,
            "diverging": end.diverging,
        }
        return end, statistics


@compiled
def to_logits(centers: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn centers of shape (units, inputs) into logits. The floor is for one that has rounded onto an edge."""
    logits = np.empty(centers.shape)
    for k, axis in np.ndindex(centers.shape):
        below, above = centers[k, axis] - grid.low[axis], grid.high[axis] - centers[k, axis]
        logits[k, axis] = np.log(max(below, 1e-17) / max(above, 1e-17))
    return logits.ravel()


@compiled
def from_logits(logits: np.ndarray, grid: Grid) -> np.ndarray:
    """Undo `to_logits`."""
    centers = np.empty((len(logits) // len(grid.low), len(grid.low)))
    for n, (k, axis) in enumerate(np.ndindex(centers.shape)):
        centers[k, axis] = grid.low[axis] + (grid.high[axis] - grid.low[axis]) / (1 + np.exp(-logits[n]))
    return centers
