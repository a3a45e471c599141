"""A fitted stationary GP. Given its hyperparameters, all that has a closed form is computed by it."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from porbnet_stan.baselines.linear import EvenBasis, LinearModel
from porbnet_stan.baselines.prepared import Prepared
from porbnet_stan.baselines.results import BaselineFit
from porbnet_stan.design import Points
from porbnet_stan.distributions import NormalNoise
from porbnet_stan.results.curves import CHUNK, slices
from porbnet_stan.results.diagnosis import Diagnosis
from porbnet_stan.results.intervals import SUMMARY_COLUMNS
from porbnet_stan.results.quantity import F, Quantity


def basis_of(prepared: Prepared) -> tuple[EvenBasis, float]:
    """For a GP whose hyperparameters are set: its basis over the region, and its amplitude, scaled."""
    model, (low, high) = prepared.model, prepared.region
    return EvenBasis.covering(low, high, model.lengthscale / prepared.x_unit), model.amplitude / prepared.y_scaling.unit


class GPFit(BaselineFit):
    """The result of `GP.fit`. Its ``model`` has the hyperparameters that were chosen.

    Predictions of f and y, their densities and leave-one-out scores are exact, given those hyperparameters.
    Derivatives, extremes and simultaneous bands come from independent draws.
    """

    @property
    def log_marginal_likelihood(self) -> float:
        """log p(y) at the chosen hyperparameters, with densities per unit of y."""
        return self._linear.log_evidence(1.0, self._sd) - len(self._y.values) * float(np.log(self._y_scaling.unit))

    @property
    def _sd(self) -> float:
        """Of the noise, scaled."""
        return self._draws.noise_sd[0] / self._y_scaling.unit

    def _features(self, x: np.ndarray) -> np.ndarray:
        """At scaled x."""
        basis, amplitude = basis_of(self._prepared)
        return amplitude * basis(x)

    @cached_property
    def _linear(self) -> LinearModel:
        x, y = self._prepared.rows()
        return LinearModel.of(self._features(x), y)

    def _moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of f."""
        weights, parts = self._linear.mean(self._sd), []
        for rows in slices(len(x), CHUNK // len(weights)):
            features = self._features(self._x_scaling.to_sampler(x[rows]))
            parts.append([features @ weights, np.linalg.norm(self._linear.spread(features, self._sd), axis=1)])
        mean, sd = np.hstack(parts)
        return self._y_scaling.to_user(mean), self._y_scaling.unit * sd

    def _predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        if quantity.derivative:
            return super()._predict(points, level, kind, quantity)
        mean, sd = self._moments(points.x)
        sd = np.hypot(sd, self._draws.noise_sd[0]) if kind == "observation" else sd
        reach = ndtri((1 + level) / 2) * sd
        return pd.DataFrame(np.column_stack([mean, sd, mean - reach, mean + reach]), points.index, SUMMARY_COLUMNS)

    def _log_density(self, points: Points, y: np.ndarray) -> np.ndarray:
        mean, sd = self._moments(points.x)
        return NormalNoise(mean, np.hypot(sd, self._draws.noise_sd[0])).log_density(y)

    def _leave_one_out(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """With no importance sampling, there is no Pareto k."""
        chosen, noise_sd = slice(None) if rows is None else rows, self._draws.noise_sd[0]
        mean, sd = self._moments(self._x.values[chosen])
        rest = np.maximum(1 - (sd / noise_sd) ** 2, 1e-16)  # one less the row's leverage
        errors = (self._y.values[chosen] - mean) / rest
        return NormalNoise(errors, noise_sd / np.sqrt(rest)).log_density(0 * errors), np.full(len(errors), np.nan)

    def _judge(self) -> Diagnosis:
        model, notes = self._prepared.model, []
        if "lengthscale" in self._scalars() and model.lengthscale < 1.01 * model.min_lengthscale:
            notes.append(
                f"The lengthscale is at its lower bound, {self._x.describe_length(model.min_lengthscale)}. "
                "If f has finer detail, lower min_lengthscale."
            )
        return Diagnosis(pd.DataFrame(), (), tuple(notes))
