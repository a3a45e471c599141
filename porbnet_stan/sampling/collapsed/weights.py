"""The Gaussian conditional of weights, coefficients and group effects, given the units and Gaussian observations."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrsv

from porbnet_stan.numerics.chunks import chunks, slices
from porbnet_stan.numerics.compiled import leaf
from porbnet_stan.numerics.networks import Network
from porbnet_stan.numerics.units import REACH
from porbnet_stan.sampling.collapsed.effects import Groupings
from porbnet_stan.sampling.collapsed.elimination import EffectsFactor, EffectsPrecision
from porbnet_stan.sampling.collapsed.frontal import draw_weights, log_marginal
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.state import CollapsedState, regression_of
from porbnet_stan.sampling.collapsed.summands import SmoothRows, Summands
from porbnet_stan.sampling.rows import Observations

MOST_JOINT_UNITS = 800  # whose weights are drawn at once, since that costs their square for each row
_MANY_UNITS, _ROWS_IN_RUN = 60, 400


class Block(NamedTuple):
    """The smooths and the group effects that are drawn together with all the coefficients."""

    smooths: list[int]
    groupings: Groupings | None


def choose_blocks(summands: Summands, state: CollapsedState, rng: np.random.Generator) -> list[Block]:
    """Choose the blocks, usually one of everything, by the numbers of units, which no draw of a block changes."""
    sizes, smooths = np.array([len(own.centers) for own in state.smooths]), np.arange(len(state.smooths))
    if len(sizes) > 1 and sizes.sum() > MOST_JOINT_UNITS:
        smooths = rng.permutation(smooths)
        smooths = smooths[sizes[smooths].cumsum() <= MOST_JOINT_UNITS]
    return [Block(smooths.tolist(), each) for each in summands.groupings] or [Block(smooths.tolist(), None)]


class SmoothWeights:
    """The conditional of one smooth's weights and its free coefficients, given observations of those terms alone."""

    def __init__(self, rows: SmoothRows, state: CollapsedState, observations: Observations, noise_sd: float) -> None:
        self._rows, self._own = rows, state.smooths[rows.number]
        self._merged, self._noise_sd = rows.merge(observations), noise_sd

    def flattened(self, factor: float) -> Self:
        """Make the conditional of observations whose precisions are multiplied by a factor."""
        other = copy.copy(self)
        other._noise_sd /= math.sqrt(factor)
        return other

    @property
    def _regression(self) -> Regression:
        return regression_of(self._rows.smooth, self._merged, self._own.values, self._noise_sd)

    def log_marginal(self, state: CollapsedState) -> float:
        """Find the log of the marginal likelihood, over the likelihood of terms that are zero."""
        return log_marginal(self._regression, self._own.centers, self._own.inverse_widths)

    def draw(self, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        return self._with_noise(state, rng.standard_normal(len(self._own.centers) + len(self._rows.free)))

    def mean_and_draw(self, state: CollapsedState, rng: np.random.Generator) -> list[CollapsedState]:
        """Find the conditional mean, and make a draw."""
        return [self._with_noise(state, np.zeros(len(self._own.centers) + len(self._rows.free))), self.draw(state, rng)]

    def _with_noise(self, state: CollapsedState, noise: np.ndarray) -> CollapsedState:
        """Give the state the weights and coefficients that some standard normal values stand for."""
        weights, free = draw_weights(self._regression, self._own.centers, self._own.inverse_widths, noise)
        state = state.with_smooth(self._rows.number, self._own._replace(weights=weights))
        return self._rows.with_coefficients(state, free)


class Elimination(NamedTuple):
    """What is left of some dense columns and a response once the group effects are integrated out."""

    root: np.ndarray  # the lower Cholesky factor of the precision of the columns' standard normal coefficients
    projection: np.ndarray  # root⁻¹ times the columns' products with the response
    log_likelihood: float  # with the coefficients integrated out too, less the term in the noise's sd
    effects: EffectsFactor | None


class JointWeights:
    """The conditional of a block, with all other terms held.

    It keeps the weighted products of the units, the linear columns and the response, among themselves and with the
    effects' columns. Those do not depend on the groups' hyperparameters or on the noise's sd, which may thus change.
    """

    def __init__(self, summands: Summands, block: Block, state: CollapsedState, observations: Observations) -> None:
        self._summands, self._block, self._flattening = summands, block, 1.0
        self._weight_sds = [summands.smooths[n].smooth.weight_sd(state.smooths[n].values) for n in block.smooths]
        self._n_units = sum(len(state.smooths[n].centers) for n in block.smooths)
        groupings, size = block.groupings, self._n_units + len(summands.linear) + 1
        self._squares = float(np.sum(observations.whiten(observations.response) ** 2))
        self._precision = EffectsPrecision(groupings, observations) if groupings else None
        self._products = np.zeros((size, size))
        self._crossed = np.zeros((groupings.design.shape[1] if groupings else 0, size))

        response = observations.response - self._held(state)
        for rows in self._runs(state, size):
            reached = rows
            if lagged := len(observations.lag) > 0:  # most of the earlier rows are in the run too
                both = np.concatenate([np.arange(len(response))[rows], observations.earlier[rows]])
                reached, places = np.unique(both, return_inverse=True)
            touched, units = zip(*self._units(state, reached), strict=True) if block.smooths else ((), ())
            columns = np.column_stack([*units, summands.linear[:, reached].T, response[reached]])
            if lagged:
                columns, before = np.split(columns[places], 2)
                columns -= observations.lag[rows, None] * before
            columns *= np.sqrt(observations.precision[rows, None])
            kept = np.flatnonzero(np.concatenate([*touched, np.full(size - self._n_units, True)]))
            _add_among(self._products, kept, columns.T @ columns)
            if self._precision:
                design = self._precision.design
                self._crossed[:, kept] += (design if len(columns) == len(response) else design[rows]).T @ columns

    def flattened(self, factor: float) -> Self:
        """Make the conditional of observations whose precisions are multiplied by a factor."""
        other = copy.copy(self)
        other._flattening *= factor
        return other

    def log_marginal(self, state: CollapsedState) -> float:
        """Find the log of the marginal likelihood, over the likelihood of an f that is zero."""
        squares = self._squares / self._noise_sd(state) ** 2
        return self._eliminate(state, self._products, self._crossed).log_likelihood + squares / 2

    def draw(self, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        root, projection, _, effects = self._eliminate(state, self._products, self._crossed)
        values = _back_solve(root, projection + rng.standard_normal(len(projection)))
        if effects and self._block.groupings:
            left = self._crossed @ np.append(-values, 1) / self._noise_sd(state) ** 2
            state = self._block.groupings.with_effects(state, effects.draw(left, rng))
        return self._with_values(state, values)

    def mean_and_draw(self, state: CollapsedState, rng: np.random.Generator) -> list[CollapsedState]:
        """Find the conditional mean of the weights and coefficients, and a draw of them.

        In both, the effects keep their distance from their own conditional mean.
        """
        root, projection, _, effects = self._eliminate(state, self._products, self._crossed)
        now, groupings, states = np.concatenate([*self._standard(state), state.coefficients]), self._block.groupings, []
        for noise in (0, rng.standard_normal(len(projection))):
            states.append(self._with_values(state, values := _back_solve(root, projection + noise)))
            if effects and groupings:
                shift = effects.solve(self._crossed[:, :-1] @ (now - values)) / self._noise_sd(state) ** 2
                states[-1] = groupings.with_effects(states[-1], groupings.effects(state) + shift)
        return states

    def given_weights(self, state: CollapsedState) -> Callable[[CollapsedState], float]:
        """Make the log likelihood of the groups' hyperparameters and the noise's sd, with the units' weights held."""
        mixing = np.eye(len(self._products))[:, self._n_units :]
        mixing[: self._n_units, -1] = -np.concatenate([np.empty(0), *self._standard(state)])
        products, crossed = mixing.T @ self._products @ mixing, self._crossed @ mixing

        def log_likelihood(trial: CollapsedState) -> float:
            try:
                total = self._eliminate(trial, products, crossed).log_likelihood
            except np.linalg.LinAlgError:
                return -math.inf
            return total - self._summands.linear.shape[1] * math.log(self._noise_sd(trial))

        return log_likelihood

    def _standard(self, state: CollapsedState) -> list[np.ndarray]:
        """Divide each smooth's weights by their prior sd."""
        return [state.smooths[n].weights / sd for n, sd in zip(self._block.smooths, self._weight_sds, strict=True)]

    def _with_values(self, state: CollapsedState, values: np.ndarray) -> CollapsedState:
        """Give the state the weights and then the coefficients that are given in prior sds."""
        start = 0
        for number, sd in zip(self._block.smooths, self._weight_sds, strict=True):
            own = state.smooths[number]
            weights = sd * values[start : (start := start + len(own.centers))]
            state = state.with_smooth(number, own._replace(weights=weights))
        return state._replace(coefficients=values[start:])

    def _held(self, state: CollapsedState) -> np.ndarray:
        """Sum the terms outside the block."""
        total, groupings = np.zeros(self._summands.linear.shape[1]), self._block.groupings
        for rows in (each for each in self._summands.smooths if each.number not in self._block.smooths):
            total[rows.order] += rows.network_at(state.smooths[rows.number])
        inside = [each.number for each in groupings.members] if groupings else []
        return sum((each.at(state) for each in self._summands.groups if each.number not in inside), total)

    def _runs(self, state: CollapsedState, size: int) -> Iterable[slice | np.ndarray]:
        """Cut the observations into runs. Along a curve that has many units, a short run touches few of them."""
        count, curves = self._summands.linear.shape[1], [self._summands.smooths[n] for n in self._block.smooths]
        units = {each: len(state.smooths[each.number].centers) for each in curves if _is_curve(each)}
        if max(units.values(), default=0) < _MANY_UNITS or count < 2 * _ROWS_IN_RUN:
            return chunks(count, size)
        longest = max(units, key=units.__getitem__)
        order = np.concatenate([longest.order, np.flatnonzero(~longest.covered)])
        return (order[each] for each in slices(count, _ROWS_IN_RUN))

    def _units(self, state: CollapsedState, some: slice | np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield which of each smooth's units may touch some observations, and their columns for standard weights."""
        for number, sd in zip(self._block.smooths, self._weight_sds, strict=True):
            rows, network = self._summands.smooths[number], state.smooths[number].network
            places, touched = rows.places[some], np.full(len(network.centers), True)
            if _is_curve(rows) and len(touched) >= _MANY_UNITS:
                along, centers = places[rows.covered[some], 0], network.centers[:, 0]
                gaps = np.maximum(along.min(initial=np.inf) - centers, centers - along.max(initial=-np.inf))
                touched = gaps * network.inverse_widths[:, 0] < REACH
                network = Network(network.centers[touched], network.inverse_widths[touched], np.zeros(touched.sum()), 0)
            columns = network.columns(places, rows.smooth.periodic)
            columns *= sd * rows.factors[some, None]
            yield touched, columns

    def _eliminate(self, state: CollapsedState, products: np.ndarray, crossed: np.ndarray) -> Elimination:
        noise_sd = self._noise_sd(state)
        effects = self._precision.factorise(state, noise_sd) if self._precision else None
        products = products / noise_sd**2
        if effects:
            products -= crossed.T @ effects.solve(crossed) / noise_sd**4
        products.flat[:: len(products) + 1] += 1
        root = cholesky(products[:-1, :-1].T, lower=True, check_finite=False)
        projection = dtrsv(root, products[:-1, -1], lower=True)
        log_determinant = np.log(root.diagonal()).sum() + (effects.log_root_determinant if effects else 0)
        squares = products[-1, -1] - 1 - projection @ projection
        return Elimination(root, projection, -0.5 * squares - log_determinant, effects)

    def _noise_sd(self, state: CollapsedState) -> float:
        return self._summands.noise_sd(state) / math.sqrt(self._flattening)


@leaf
def _add_among(total: np.ndarray, places: np.ndarray, part: np.ndarray) -> None:
    """Add a square matrix to some of the rows and columns of a larger one."""
    for i, row in enumerate(places):
        for j, column in enumerate(places):
            total[np.uint64(row), np.uint64(column)] += part[i, j]


def _is_curve(rows: SmoothRows) -> bool:
    return rows.smooth.inputs == 1 and not rows.smooth.periodic


def _back_solve(root: np.ndarray, values: np.ndarray) -> np.ndarray:
    return dtrsv(root, values, lower=True, trans=True)


def conditional_weights(
    summands: Summands, block: Block, state: CollapsedState, observations: Observations
) -> SmoothWeights | JointWeights:
    if summands.prior.lone:
        return SmoothWeights(summands.smooths[0], state, observations, summands.noise_sd(state))
    return JointWeights(summands, block, state, observations)
