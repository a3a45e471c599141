"""The stored form of a chain's draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from porbnet_stan.network import Network
from porbnet_stan.networks import Networks
from porbnet_stan.sampling.fields import NOTHING


class Draw(NamedTuple):
    """One draw, complete enough that every prediction is a function of it."""

    network: Network
    scales: np.ndarray
    g: np.ndarray  # at the nodes; empty without a Cox process
    statistics: dict[str, float]
    coefficients: np.ndarray = NOTHING  # of the covariates, each over its prior sd
    h: np.ndarray = NOTHING  # of a varying noise, at its nodes


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws one after another. K varies, so the units of all draws lie end to end in three arrays."""

    n_units: np.ndarray
    centers: np.ndarray  # (units, inputs)
    unit_scales: np.ndarray  # (units, inputs)
    weights: np.ndarray
    bias: np.ndarray
    scales: np.ndarray  # (draws, N_SCALES)
    g: np.ndarray  # (draws, nodes)
    coefficients: np.ndarray  # (draws, coefficients)
    h: np.ndarray  # (draws, nodes)
    statistics: dict[str, np.ndarray]

    @classmethod
    def collect(cls, draws: Sequence[Draw]) -> "Draws":
        networks, scales, g, statistics, coefficients, h = zip(*draws, strict=True)
        return cls(
            *Networks.collect(networks),
            scales=np.array(scales),
            g=np.array(g),
            coefficients=np.array(coefficients),
            h=np.array(h),
            statistics={name: np.array([each[name] for each in statistics], float) for name in statistics[0]},
        )

    @classmethod
    def join(cls, parts: Sequence["Draws"]) -> "Draws":
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in vars(parts[0])
            if name != "statistics"
        }
        statistics = {name: np.concatenate([part.statistics[name] for part in parts]) for name in parts[0].statistics}
        return cls(**arrays, statistics=statistics)

    def __len__(self) -> int:
        return len(self.n_units)

    def select(self, keep: np.ndarray) -> "Draws":
        """The draws where the boolean array `keep` holds."""
        return self._part(keep, np.repeat(keep, self.n_units))

    def between(self, start: int, stop: int) -> "Draws":
        """A view of a run of draws."""
        return self._part(slice(start, stop), slice(self.n_units[:start].sum(), self.n_units[:stop].sum()))

    def _part(self, keep: np.ndarray | slice, units: np.ndarray | slice) -> "Draws":
        return Draws(
            n_units=self.n_units[keep],
            centers=self.centers[units],
            unit_scales=self.unit_scales[units],
            weights=self.weights[units],
            bias=self.bias[keep],
            scales=self.scales[keep],
            g=self.g[keep],
            coefficients=self.coefficients[keep],
            h=self.h[keep],
            statistics={name: values[keep] for name, values in self.statistics.items()},
        )

    @property
    def networks(self) -> Networks:
        return Networks(self.n_units, self.centers, self.unit_scales, self.weights, self.bias)
