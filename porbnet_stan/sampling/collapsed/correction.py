"""Exact moves for a predictor whose Gaussian observations are only a surrogate for the likelihood.

The posterior is the surrogate's own posterior times a ratio that depends on f alone. So a move that is reversible under
the surrogate becomes exact when it is accepted by that ratio, and the surrogate's Gaussian conditionals can serve as
the priors of elliptical slice sampling (Murray, Adams and MacKay, 2010).
"""

import math
from collections.abc import Iterable

import numpy as np

from porbnet_stan.sampling.collapsed.effects import Groupings
from porbnet_stan.sampling.collapsed.elimination import EffectsPrecision
from porbnet_stan.sampling.collapsed.scales import move_scales
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.collapsed.surrogate import RowLikelihood
from porbnet_stan.sampling.collapsed.weights import Block, choose_blocks, conditional_weights
from porbnet_stan.sampling.rows import Observations

_MOST_LOSS = 50.0  # of log likelihood, that a move may cost a chain which is still settling
# A chain can stick where the likelihood's tail is heavier than the surrogate's. A flatter surrogate frees it.
_FLATTER_SHARE, _FLATTENING = 0.25, 0.25  # of the sweeps that add a step under one, and its factor on the precision


class Correction:
    """The moves of one sweep, given each row's log likelihood as a function of f."""

    def __init__(
        self,
        summands: Summands,
        surrogate: Observations,
        log_likelihoods: RowLikelihood,
        settling: bool,
        linked: np.ndarray | None = None,
    ) -> None:
        """A row's log likelihood may also depend on f at one other row, whose position `linked` then gives."""
        self._summands, self._surrogate, self._linked = summands, surrogate, linked
        self._log_likelihoods, self._settling = log_likelihoods, settling

    def log_ratios(self, f: np.ndarray) -> np.ndarray:
        """Find each row's log likelihood less that of its surrogate, up to a constant."""
        return self._log_likelihoods(f) - self._surrogate.precision * f * (self._surrogate.response - f / 2)

    def accepts(self, f: np.ndarray, proposed: np.ndarray, rng: np.random.Generator) -> bool:
        """Decide whether to take a reversible move. A settling chain skips the ratio, which could trap it."""
        if self._settling:
            return bool(np.sum(self._log_likelihoods(proposed) - self._log_likelihoods(f)) > -_MOST_LOSS)
        return bool(np.sum(self.log_ratios(proposed) - self.log_ratios(f)) > -rng.standard_exponential())

    def redraw(self, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        """Propose weights, coefficients and effects from the surrogate's conditional, however far that lies."""
        for block in choose_blocks(self._summands, state, rng):
            proposed = conditional_weights(self._summands, block, state, self._surrogate).draw(state, rng)
            state = proposed if self.accepts(self._summands.f(state), self._summands.f(proposed), rng) else state
        return state

    def move_block(self, block: Block, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        """Move a block's weights and coefficients, and then its group effects and their hyperparameters."""
        conditional = conditional_weights(self._summands, block, state, self._surrogate)
        mean, other = conditional.mean_and_draw(state, rng)
        state = self._along_ellipse(state, mean, other, rng)
        if rng.random() < _FLATTER_SHARE:
            flatter = self._surrogate._replace(precision=_FLATTENING * self._surrogate.precision)
            correction = Correction(self._summands, flatter, self._log_likelihoods, self._settling)
            mean, other = conditional.flattened(_FLATTENING).mean_and_draw(state, rng)
            state = correction._along_ellipse(state, mean, other, rng)
        if block.groupings:
            state = self._move_groupings(block.groupings, state, rng)
            for term in block.groupings.members:
                if self._linked is None or np.array_equal(term.codes, term.codes[self._linked]):
                    state = self._move_each_group(self._summands.alone[term.number], state, rng)
        return state

    def _move_groupings(self, groupings: Groupings, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        """As their prior changes, the effects keep their place within their conditional (Murray and Adams, 2010)."""
        precision, rest, projection = self._given_rest(groupings, state)
        white = precision.factorise(state, 1.0).whiten(projection, groupings.effects(state))

        def log_likelihood(trial: CollapsedState) -> float:
            try:
                factor = precision.factorise(trial, 1.0)
            except np.linalg.LinAlgError:
                return -math.inf
            f = rest + groupings.design @ factor.colour(projection, white)
            return projection @ factor.solve(projection) / 2 - factor.log_root_determinant + self.log_ratios(f).sum()

        state = move_scales(
            state, log_likelihood, groupings, self._summands.prior.family.hyperparameters, len(rest), rng
        )
        factor = precision.factorise(state, 1.0)
        effects = factor.colour(projection, white), factor.solve(projection), factor.draw(projection, rng)
        state, mean, other = (groupings.with_effects(state, each) for each in effects)
        return self._along_ellipse(state, mean, other, rng)

    def _move_each_group(self, term: Groupings, state: CollapsedState, rng: np.random.Generator) -> CollapsedState:
        """Let each of a term's groups accept its own new effects. No row's likelihood may depend on two groups."""
        (rows,), (precision, rest, projection) = term.members, self._given_rest(term, state)
        old, new = term.effects(state), precision.factorise(state, 1.0).draw(projection, rng)
        gains = self.log_ratios(rest + term.design @ new) - self.log_ratios(rest + term.design @ old)
        accepted = np.bincount(rows.codes, gains, len(rows.term.groups)) > -rng.standard_exponential(
            len(rows.term.groups)
        )
        return term.with_effects(state, np.where(accepted.repeat(rows.term.width), new, old))

    def _given_rest(
        self, groupings: Groupings, state: CollapsedState
    ) -> tuple[EffectsPrecision, np.ndarray, np.ndarray]:
        """Find the effects' precision, the sum of all other terms, and Z' W times the residuals of that."""
        rest = self._summands.f(state) - groupings.at(state)
        projection = groupings.design.T @ (self._surrogate.precision * (self._surrogate.response - rest))
        return EffectsPrecision(groupings, self._surrogate), rest, projection

    def _along_ellipse(
        self, state: CollapsedState, mean: CollapsedState, other: CollapsedState, rng: np.random.Generator
    ) -> CollapsedState:
        """Take an elliptical slice step, given the mean of a Gaussian conditional and another draw from it."""
        states = state, other, mean
        f = np.array([self._summands.f(each) for each in states])
        level, angle = self.log_ratios(f[0]).sum() - rng.standard_exponential(), rng.uniform(0, 2 * math.pi)
        low, high = angle - 2 * math.pi, angle
        while high - low > 1e-9:
            shares = np.array([math.cos(angle), math.sin(angle), 1 - math.cos(angle) - math.sin(angle)])
            if self.log_ratios(shares @ f).sum() > level:
                return _blend(states, shares)
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)
        return state


def _blend(states: tuple[CollapsedState, ...], shares: np.ndarray) -> CollapsedState:
    """Give the first state a weighted sum of all the states' weights, coefficients and effects."""

    def blend(parts: Iterable[np.ndarray]) -> np.ndarray:
        first, second, third = (share * part for share, part in zip(shares, parts, strict=True))
        return first + second + third

    smooths = zip(*(state.smooths for state in states), strict=True)
    groups = zip(*(state.groups for state in states), strict=True)
    return states[0]._replace(
        coefficients=blend(state.coefficients for state in states),
        smooths=tuple(each[0]._replace(weights=blend(own.weights for own in each)) for each in smooths),
        groups=tuple(each[0]._replace(effects=blend(own.effects for own in each)) for each in groups),
    )
