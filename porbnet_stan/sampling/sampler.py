"""What the two samplers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np

from porbnet_stan.binding.draws import Draw
from porbnet_stan.binding.joint_prior import Start
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.records import Record
from porbnet_stan.sampling.nuts import Nuts, Statistics
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.stan.toolchain import find_toolchain

State = TypeVar("State")
Metric = TypeVar("Metric")
Observed = dict[str, float | np.ndarray]  # what warm-up notes of one state


@dataclass(frozen=True, eq=False)
class Tuning(Generic[Metric]):
    """What warm-up adapts. Each step size goes by the name of the acceptance rate that steers it."""

    steps: Mapping[str, float]
    metric: Metric
    settling: bool = False  # in the first stage of warm-up only, since the sweep need not be exact then
    paces: tuple[float, ...] = ()  # the share of the sweeps in which each smooth moves; by default, all
    adapting: bool = False  # in all of warm-up, whose sweeps take no shortcut that rests on what they have seen so far


class Sampler(ABC, Generic[State, Metric]):
    """A Markov transition for one problem. It holds no chain's state, and can be sent to another process."""

    nuts: Nuts  # a subclass states its own, and each instance puts that on an engine
    targets: Mapping[str, float]  # acceptance rates that warm-up aims for
    default_warmup: ClassVar[int]

    def __init__(self, problem: Problem, engine: str) -> None:
        self.prior = problem.prior
        self.n_rows = len(problem.y)
        self.nuts = self.nuts.on(engine)

    @classmethod
    def prepare(cls, engine: str) -> tuple[Nuts, str]:
        """Build and load the engine in whichever process calls this. Returns NUTS on it, and CmdStan's version."""
        return cls.nuts.on(engine).prepared(), find_toolchain().version_text

    @abstractmethod
    def initial_state(self, start: Start, rng: np.random.Generator) -> State:
        """Make a state with the hyperparameters of a start, and random units."""

    @abstractmethod
    def initial_tuning(self, starts: Sequence[Start] = ()) -> Tuning[Metric]:
        """Guess a tuning for warm-up to start from."""

    @abstractmethod
    def sweep(self, state: State, tuning: Tuning[Metric], rng: np.random.Generator) -> tuple[State, Statistics]:
        """Make one pass through all the moves."""

    def warmup_for(self, chains: int, automatic: bool) -> int:
        """Choose the sweeps of each chain's warm-up. An `automatic` run warms up again if these prove too few."""
        return self.default_warmup

    def remedies(self) -> list[str]:
        """List what a user could change in the model to make the sweeps quicker."""
        return []

    def adapt(self, state: State, tuning: Tuning[Metric]) -> State:
        """Let what a chain tunes for itself learn from its state. Warm-up calls this after each sweep."""
        return state

    @abstractmethod
    def draw(self, state: State, statistics: Statistics, rng: np.random.Generator) -> Draw:
        """Complete a state into what a fit stores."""

    @abstractmethod
    def observe(self, state: State, metric: Metric) -> Observed:
        """Note what `estimate_metric` needs to know of a state that a sweep under some `metric` returned."""

    @abstractmethod
    def estimate_metric(self, observed: Mapping[str, np.ndarray]) -> Metric:
        """Estimate a metric from many observations, stacked along the first axis."""

    @abstractmethod
    def most_sweeps(self, n_units: float) -> int:
        """Say how long a chain with this many units may run before a fit gives up on convergence."""

    @staticmethod
    @abstractmethod
    def read_state(record: Record) -> State:
        """Read the state whose ``record`` method gave this."""

    @staticmethod
    @abstractmethod
    def read_metric(record: Record) -> Metric:
        """Read the metric whose ``record`` method gave this."""


def read_values(record: Record) -> Values:
    """Read hyperparameters from a file as NumPy's floats again."""
    return {name: np.float64(value) for name, value in record.items()}
