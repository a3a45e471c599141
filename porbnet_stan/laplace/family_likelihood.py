"""The rows' likelihood in f. It asks the family, whatever that is."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.families.correlation import predecessors, series_and_times
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.families.noise_field import relative_variance
from porbnet_stan.laplace.coordinates import Coordinates
from porbnet_stan.laplace.likelihood import Expansion, Lags, Likelihood, Loading
from porbnet_stan.laplace.process import Process
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.terms.bias import Bias

_STEP = 1e-3  # of the differences that give second derivatives
_LEAST_INFORMATION = 0.1  # on a coefficient of h at its prior's median scale, for it to be a coordinate


class FamilyLikelihood(Likelihood):
    """Its row parameters are the family's learned scalars, and then h if the noise varies.

    If that noise is also serial, a last one is the rise in h from each row to its predecessor, on whose sd the row's
    likelihood depends too.

    A parameter that has a formula is held at the values in `modelled`, which are on the scale of its predictor.
    """

    def __init__(self, bound: BoundModel) -> None:
        self._family, self._scaling, design = bound.family, bound.y_scaling, bound.design
        self._y, self._known, self.size = design.response.values, design.known, len(design.response.values)
        self.coupled = self._family.specification.coupled
        self._places = self._family.variation.places(design.x.values) if self._family.variation else []
        self.coordinates = Coordinates(self._family.hyperparameters, self._process())
        self._predictors, self.modelled = bound.parameters, {each: np.zeros(self.size) for each in bound.parameters}
        self._anchor, self._carried = np.empty(0), dict[str, np.ndarray]()
        self.halves = [np.ones(self.size)]  # sets of rows, no two in one of which enter the same row's likelihood
        if self._family.specification.correlation:
            self.earlier, self._gaps = predecessors(self._known)
            odd = np.argsort(np.argsort(series_and_times(self._known), kind="stable")) % 2.0
            self.halves = [odd, 1 - odd]
        self.loadings = self._loadings()
        parameters = self.row_parameters(self.coordinates.start({}))
        near, far = (self.expand(np.full(self.size, f), parameters) for f in (0.0, 1.0))
        self.quadratic = np.array_equal(near.curvatures, far.curvatures) and np.array_equal(far.curvatures, far.weights)

    @property
    def rival(self) -> str | None:
        """The option of the modelled parameter that can make up for f, if there is one."""
        return next((option for option, each in self._family.modelled.items() if not each.scatter), None)

    def anchored(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> Self:
        """The same likelihood at these row parameters, away from which each modelled parameter's level follows them.

        In a coupled family that level makes up for the scalars, which could hardly move if it were held.
        """
        if not (self.coupled and self.modelled and len(scalars := np.array(parameters))):
            return self
        other = self.given({option: own + self.shift(option, scalars) for option, own in self.modelled.items()})
        other._anchor, other._carried, carried = scalars, {}, {}
        for option, own in other.modelled.items():
            sides = [other.given({option: own + step}) for step in (-_STEP, 0, _STEP)]
            below, at, above = (each.log_likelihoods(f, parameters).sum() for each in sides)
            (bias,) = self._predictors[option].numbered(Bias).values()
            precision = max((2 * at - below - above) / _STEP**2, 0) + bias.sd**-2
            moved = [*(scalars + _STEP * np.eye(len(scalars)))]
            rises = [np.sum(sides[2].log_likelihoods(f, [*p]) - sides[0].log_likelihoods(f, [*p])) for p in moved]
            carried[option] = (np.array(rises) - (above - below)) / (2 * _STEP**2 * precision)
        other._carried = carried
        return other

    def shift(self, option: str, scalars: np.ndarray) -> np.ndarray | float:
        """How far a modelled parameter's level follows the scalars, whose coordinates are the last dimension."""
        return (scalars - self._anchor) @ self._carried[option] if self._carried else 0.0

    def given(self, modelled: Mapping[str, np.ndarray]) -> Self:
        """The likelihood with some of the modelled parameters at other values."""
        other = copy.copy(self)
        other.modelled = {**self.modelled, **modelled}
        return other

    def attribute(self, changes: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Credit each row's change to the row of one of the `halves` whose parameter has caused it."""
        if self.earlier is None:
            return changes
        return half * changes + np.bincount(self.earlier, (1 - half) * changes, self.size)

    def rough_f(self) -> np.ndarray:
        return self._scaling.to_sampler(self._family.specification.spread(self._y, self._known).values)

    def row_parameters(self, free: np.ndarray, remainder: np.ndarray | None = None) -> list[np.ndarray]:
        parameters = list(free[: len(self.coordinates.scalars)])
        if process := self.coordinates.process:
            h = self.loadings[len(parameters)].effects @ free[self.coordinates.of_process]
            h = h if remainder is None else h + self._h_at_rows((process.functions @ remainder)[None])[0]
            parameters += [h] if self.earlier is None else [h, h[self.earlier] - h]
        return parameters

    def expand(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> Expansion:
        (distribution, lags), specification = self._distribution(f, parameters), self._family.specification
        derivatives, unit = specification.derivatives(distribution, self._y, self._known), self._scaling.unit
        slope, curvature, weight = (np.broadcast_to(each, (1, self.size))[0] for each in derivatives)
        score = lags.whiten_transposed(slope * unit) if lags else slope * unit
        log_likelihoods = specification.log_likelihood(distribution, self._y, self._known)[0]
        return Expansion(f, log_likelihoods, score, curvature * unit**2, weight * unit**2, lags)

    def log_likelihoods(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> np.ndarray:
        """Each row's log likelihood, given the earlier rows."""
        distribution, _ = self._distribution(f, parameters)
        return self._family.specification.log_likelihood(distribution, self._y, self._known)[0]

    def _distribution(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> tuple[Distribution, Lags | None]:
        family = self._family
        scalars = self.coordinates.values(free := np.array(parameters[: len(self.coordinates.scalars)]))
        values = {name: (each * family.hyperparameters[name].unit).reshape(1, 1) for name, each in scalars.items()}
        of_h = parameters[len(free) :]
        if of_h:
            values["noise_sd"] = values["noise_sd"] * np.sqrt(relative_variance(of_h[0]))
        for option, predictor in self._predictors.items():
            own = predictor.scaling.to_user(self.modelled[option] + self.shift(option, free))
            values[family.modelled[option].name] = predictor.link.inverse(own)[None]
        distribution = family.specification.distribution(self._scaling.to_user(f)[None], values, self._known)
        if self.earlier is None:
            return distribution, None
        assert isinstance(distribution, NormalNoise)
        stretch = (
            np.sqrt(relative_variance(of_h[0] + of_h[1]) / relative_variance(of_h[0][self.earlier])) if of_h else 1.0
        )
        distribution, shares = distribution.given(
            self._y, self.earlier, self._gaps / values["noise_timescale"], stretch
        )
        return distribution, Lags(self.earlier, shares[0])

    def _loadings(self) -> list[Loading]:
        loadings = [Loading(slice(n, n + 1), np.ones((self.size, 1))) for n in range(len(self.coordinates.scalars))]
        if process := self.coordinates.process:
            h = self._h_at_rows(process.effects.T).T
            effects = [h] if self.earlier is None else [h, h[self.earlier] - h]
            loadings += [Loading(self.coordinates.of_process, each) for each in effects]
        return loadings

    def _h_at_rows(self, at_nodes: np.ndarray) -> np.ndarray:
        assert self._family.variation is not None
        return self._family.variation.h(at_nodes, self._places)

    def _process(self) -> Process | None:
        if (variation := self._family.variation) is None:
            return None
        scale, squares = self._family.hyperparameters["varying_sd"], variation.squares
        functions = block_diag(*(field.functions.T for field in variation.fields))
        # A row has an information of two on the logarithm of its sd.
        size = max(int(np.sum(2 * squares * scale.quantile(0.5) ** 2 > _LEAST_INFORMATION)), 1)
        ones = np.ones(len(squares))
        return Process(
            functions, lambda values: values["varying_sd"] * ones, Hyperparameters([scale]), np.diag(squares), size
        )
