"""A fitted stationary GP. Whatever has a closed form, given the hyperparameters, is computed exactly."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from porbnet_stan.baselines.linear import EvenBasis, LinearModel
from porbnet_stan.baselines.scaled import scaled_region, sorted_rows, x_unit
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Points
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.results.diagnosis import Diagnosis
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.intervals import SUMMARY_COLUMNS
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.quantity import F, Quantity


def basis_of(bound: BoundModel) -> tuple[EvenBasis, float]:
    """The basis over the region and the scaled amplitude of a GP whose hyperparameters are set."""
    model, (low, high) = bound.in_days, scaled_region(bound)
    return EvenBasis.covering(low, high, model.lengthscale / x_unit(bound)), model.amplitude / bound.y_scaling.unit


class GPPosterior(Posterior):
    """A GP's draws, with exact answers in place of those that have a closed form."""

    kind = "gp"

    @property
    def log_marginal_likelihood(self) -> float:
        return self._linear.log_evidence(1.0, self._sd) - self.n_rows * float(np.log(self.bound.y_scaling.unit))

    @property
    def _noise(self) -> float:
        """The sd of the noise, in the user's units."""
        return self.bound.in_days.family.sd

    @property
    def _sd(self) -> float:
        """The sd of the noise, on the model's scale."""
        return self._noise / self.bound.y_scaling.unit

    def _features(self, x: np.ndarray) -> np.ndarray:
        """The basis functions at scaled x, times the amplitude."""
        basis, amplitude = basis_of(self.bound)
        return amplitude * basis(x)

    @cached_property
    def _linear(self) -> LinearModel:
        x, y = sorted_rows(self.bound)
        return LinearModel.of(self._features(x), y)

    def _moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and sd of f at x, in the user's units."""
        weights, parts = self._linear.mean(self._sd), []
        for rows in chunks(len(x), len(weights)):
            features = self._features(self.bound.x_scaling.to_sampler(x[rows]))
            parts.append([features @ weights, np.linalg.norm(self._linear.spread(features, self._sd), axis=1)])
        mean, sd = np.hstack(parts)
        return self.bound.y_scaling.to_user(mean), self.bound.y_scaling.unit * sd

    def predict(self, points: Points, level: float, kind: str, quantity: Quantity = F) -> pd.DataFrame:
        if quantity.derivative:
            return super().predict(points, level, kind, quantity)
        mean, sd = self._moments(points.x[:, 0])
        sd = np.hypot(sd, self._noise) if kind == "observation" else sd
        reach = ndtri((1 + level) / 2) * sd
        return pd.DataFrame(np.column_stack([mean, sd, mean - reach, mean + reach]), points.index, SUMMARY_COLUMNS)

    def log_density(self, points: Points, y: np.ndarray) -> np.ndarray:
        mean, sd = self._moments(points.x[:, 0])
        return NormalNoise(mean, np.hypot(sd, self._noise)).log_density(y)

    def leave_one_out(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's exact leave-one-out log density. The Pareto k are NaN, since there is no importance sampling."""
        chosen, noise_sd = slice(None) if rows is None else rows, self._noise
        mean, sd = self._moments(self.x.values[chosen, 0])
        rest = np.maximum(1 - (sd / noise_sd) ** 2, 1e-16)  # one less the row's leverage
        errors = (self.y.values[chosen] - mean) / rest
        return NormalNoise(errors, noise_sd / np.sqrt(rest)).log_density(0 * errors), np.full(len(errors), np.nan)

    def _judge(self) -> Diagnosis:
        model, notes = self.bound.in_days, []
        if "lengthscale" in self.scalars() and model.lengthscale < 1.01 * model.min_lengthscale:
            notes.append(
                f"The lengthscale is at its lower bound, {self.design.inputs.describe_length(model.min_lengthscale)}. "
                "If f has finer detail, lower min_lengthscale."
            )
        return Diagnosis(pd.DataFrame(), (), tuple(notes))


class GPFit(Fit):
    """The result of `GP.fit`. Its ``model`` has the hyperparameters that were chosen.

    Predictions of f and y, their densities and leave-one-out scores are exact, given those hyperparameters.
    Derivatives, extremes and simultaneous bands come from independent draws.
    """

    ensemble: GPPosterior

    @property
    def log_marginal_likelihood(self) -> float:
        """log p(y) at the chosen hyperparameters, with densities per unit of y."""
        return self.ensemble.log_marginal_likelihood
