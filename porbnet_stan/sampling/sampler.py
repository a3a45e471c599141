"""What the two samplers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from scipy.special import expit

from porbnet_stan.sampling.draws import Draw
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.stan.engines import load_engine, prepare_engine
from porbnet_stan.stan.interface import StanData, Transition
from porbnet_stan.stan.toolchain import find_toolchain

State = TypeVar("State")
Metric = TypeVar("Metric")
Statistics = dict[str, float]

NUTS = "acceptance_rate"  # ArviZ's name for NUTS's acceptance statistic


@dataclass(frozen=True, eq=False)
class Tuning(Generic[Metric]):
    """What warm-up adapts. Each step size goes by the name of the acceptance rate that steers it."""

    steps: Mapping[str, float]
    metric: Metric
    settling: bool = False  # in the first stage of warm-up only, since the sweep need not be exact then


class Sampler(ABC, Generic[State, Metric]):
    """A Markov kernel for one problem. It holds no chain's state, and can be sent to another process."""

    program: ClassVar[Path]
    targets: ClassVar[Mapping[str, float]]  # acceptance rates that warm-up aims for
    max_depth: ClassVar[int]
    default_warmup: ClassVar[int]

    def __init__(self, problem: Problem, engine: str) -> None:
        self.prior = problem.prior
        self.n_rows = len(problem.y)
        self.engine = engine

    @classmethod
    def prepare(cls, engine: str) -> tuple[str, str]:
        """Build and load the engine in whichever process calls this. Returns its name and CmdStan's version."""
        return prepare_engine(cls.program, engine), find_toolchain().version_text

    @abstractmethod
    def initial_state(self, scales: np.ndarray, rng: np.random.Generator) -> State:
        """A state with the given hyperparameters."""

    @abstractmethod
    def initial_tuning(self) -> Tuning[Metric]:
        """A guess for warm-up to start from."""

    @abstractmethod
    def sweep(self, state: State, tuning: Tuning[Metric], rng: np.random.Generator) -> tuple[State, Statistics]:
        """One pass through all the moves."""

    @abstractmethod
    def draw(self, state: State, statistics: Statistics, rng: np.random.Generator) -> Draw:
        """Complete a state into what a fit stores."""

    @abstractmethod
    def observe(self, state: State) -> dict[str, Any]:
        """What `estimate_metric` needs to know of a state that a sweep returned."""

    @abstractmethod
    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> Metric:
        """A metric from many observations, stacked along the first axis."""

    @abstractmethod
    def most_sweeps(self, n_units: float) -> int:
        """How long a chain with this many units may run before a fit gives up on convergence."""

    def _transition(
        self,
        data: StanData,
        position: np.ndarray,
        inverse_metric: np.ndarray,
        step: float,
        rng: np.random.Generator,
    ) -> tuple[Transition, Statistics]:
        """One transition of Stan's NUTS."""
        jitter, shrink, seed = rng.random(3).tolist()
        # The curvature changes with the network. A short step now and then frees a chain from a tight spot.
        step *= (0.8 + 0.4 * jitter) * min(1.0, 0.1 + 6 * shrink)
        if len(position) == 0:
            end = Transition(position, position, 0.0, self.targets[NUTS], 0, 0, False)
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
            NUTS: end.acceptance_rate,
            "step_size": step,
            "tree_depth": end.tree_depth,
            "n_steps": end.n_steps,
            "diverging": end.diverging,
        }
        return end, statistics

    def _to_logits(self, centers: np.ndarray) -> np.ndarray:
        """Centers as NUTS moves them. The floor is for a center that has rounded onto an edge."""
        grid = self.prior.grid
        return np.log(np.maximum(centers - grid.low, 1e-17) / np.maximum(grid.high - centers, 1e-17)).ravel()

    def _from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Of shape (units, inputs)."""
        grid = self.prior.grid
        return grid.low + (grid.high - grid.low) * expit(logits).reshape(-1, len(grid.low))
