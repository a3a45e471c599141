"""Parameters that have formulas. Each predictor is fitted in turn, given the others, until none moves.

A parameter sees the likelihood at the mode of f, plus the slope that the uncertainty of f adds to the evidence. For
an sd, that is the correction for degrees of freedom that REML makes.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.data.design import Points
from porbnet_stan.laplace.coordinates import STEP, Coordinates
from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.gradient import Differentiator
from porbnet_stan.laplace.likelihood import Expansion, Likelihood
from porbnet_stan.laplace.search import Peak, find_mode, first_conditional, search_again
from porbnet_stan.parameters.hyperparameters import Hyperparameters

_FIRST_ROUNDS, _MOST_ROUNDS = 3, 25
_TOLERANCE = 0.02  # in nats: what the last round's change of a parameter may be worth
_STEP = 1e-3  # of the differences that give a curvature
_MOSTLY_CONCAVE = 0.1  # the most that the rows' negative curvatures may be of their positive ones


class ParameterLikelihood(Likelihood):
    """The likelihood of one parameter's predictor, given a conditional of the mean's."""

    def __init__(self, option: str, family: FamilyLikelihood, mean: Evidence, at: Conditional) -> None:
        self.coordinates, self._option, self._family = Coordinates(Hyperparameters()), option, family
        self._f, self._parameters = at.expansion.f, family.row_parameters(at.free[mean.places[-1]])
        derivatives, self._slopes = Differentiator(mean.under(family), at), np.zeros(family.size)
        for half in family.halves:
            above, below = (
                self._at(self.rough_f() + step * half).expand(self._f, self._parameters) for step in (STEP, -STEP)
            )
            self._slopes += family.attribute(derivatives.through_posterior(above, below), half)
        self._concave = True
        curvatures = self.expand(self.rough_f(), []).curvatures
        self._concave = -curvatures.clip(max=0).sum() <= _MOSTLY_CONCAVE * curvatures.clip(min=0).sum()

    def rough_f(self) -> np.ndarray:
        return self._family.modelled[self._option]

    def expand(self, f: np.ndarray, parameters: Sequence[np.ndarray]) -> Expansion:
        """Where the rows' curvatures have both signs, their squared scores stand in for them."""
        center, halves = self._log_likelihoods(f), self._family.halves
        pairs = [[self._log_likelihoods(f + step * half) for step in (_STEP, -_STEP)] for half in halves]
        score = sum(
            self._family.attribute((above - below) / (2 * _STEP), h)
            for (above, below), h in zip(pairs, halves, strict=True)
        )
        # Under a serial noise, the curvature is that for a change which neighbours share.
        above, below = pairs[0] if len(pairs) == 1 else (self._log_likelihoods(f + step) for step in (_STEP, -_STEP))
        curvatures = (2 * center - above - below) / _STEP**2
        weights = curvatures.clip(min=0) if self._concave else np.square(score)
        return Expansion(f, center + self._slopes * f, score + self._slopes, curvatures, weights, None)

    def _at(self, f: np.ndarray) -> FamilyLikelihood:
        return self._family.given({self._option: f})

    def _log_likelihoods(self, f: np.ndarray) -> np.ndarray:
        return self._at(f).log_likelihoods(self._f, self._parameters)


def anchored(family: FamilyLikelihood, mean: Evidence, at: Conditional) -> FamilyLikelihood:
    """The likelihood, anchored at a conditional of the mean's."""
    return family.anchored(at.expansion.f, family.row_parameters(at.free[mean.places[-1]]))


def find_modes(
    prior: JointPrior, rows: Points, family: FamilyLikelihood, most_crossed: int, keep_going: Callable[[], bool]
) -> tuple[Peak, Mapping[str, Peak]]:
    """The peak of the mean's evidence, and that of each modelled parameter's."""
    mean = Evidence(prior, rows, family, most_crossed)
    others: dict[str, Evidence] = {}
    # The parameters first adapt to the pilots' smooths, for the reason that `find_mode` gives.
    for _ in range(_FIRST_ROUNDS * bool(prior.parameters)):
        at = first_conditional(mean.under(family))
        for option, own in prior.parameters.items():
            likelihood = ParameterLikelihood(option, family, mean, at)
            others[option] = (
                others[option].under(likelihood) if option in others else Evidence(own, rows, likelihood, most_crossed)
            )
            family = family.given({option: first_conditional(others[option]).expansion.f})
        family = anchored(family, mean, at)

    peak, peaks = find_mode(mean.under(family), keep_going), dict[str, Peak]()
    for _ in range(_MOST_ROUNDS):
        change, family = 0.0, anchored(family, mean, peak.conditional)
        for option, evidence in others.items():
            evidence, last = (
                evidence.under(ParameterLikelihood(option, family, mean, peak.conditional)),
                peaks.get(option),
            )
            peaks[option] = (
                search_again(last, evidence, last.conditional.free, keep_going)
                if last
                else find_mode(evidence, keep_going)
            )
            expansion = peaks[option].conditional.expansion
            change += 0.5 * expansion.weights @ (expansion.f - family.modelled[option]) ** 2
            family = family.given({option: expansion.f})
        if change < _TOLERANCE:
            return peak, peaks
        if not keep_going():
            break
        family = anchored(family, mean, peak.conditional)
        peak = search_again(peak, mean.under(family), peak.conditional.free, keep_going)
    return peak._replace(found=False), peaks
