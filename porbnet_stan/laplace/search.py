"""Find the mode of the hyperparameters' coordinates, by Newton's method on the average information."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from porbnet_stan.laplace.coordinates import Slopes
from porbnet_stan.laplace.evidence import Conditional, Evidence, Unreachable
from porbnet_stan.laplace.gradient import Differentiator
from porbnet_stan.laplace.parts import Part
from porbnet_stan.laplace.process import Scales

TOLERANCE = 0.01  # the gain that a further step promises, in nats
MOST_STEPS = 200
_STALLED = 1.0  # the greatest promise that may be left where no step gains any more
_LONGEST_STEP = 1.5  # in any one coordinate
_BACKTRACKS = 6
_SECANTS = 3
_NEAR = 2.0  # the promise under which the processes' scales are learned
_MOST_LEARNINGS = 12
_SETTLED = 0.2  # a change of the scales that is too small to go on for, in normal scores
_MOST_STRAIN = 1.3  # of a lattice that is kept for the next step


class Peak(NamedTuple):
    """Where a search has ended."""

    evidence: Evidence
    conditional: Conditional
    information: np.ndarray
    scales: Sequence[Scales | None]  # of each part's process, and then of the family's
    steps: int
    found: bool  # whether that is the mode


def log_posterior(evidence: Evidence, conditional: Conditional, scales: Sequence[Scales | None]) -> float:
    """The log evidence plus the log prior of all the coordinates, given the processes' scales."""
    parts = zip(evidence.coordinates, evidence.places, map(_precision, scales), strict=True)
    return conditional.log_evidence + sum(each.log_density(conditional.free[own], p) for each, own, p in parts)


def _prior_slopes(evidence: Evidence, free: np.ndarray, scales: Sequence[Scales | None]) -> Slopes:
    gradient, precision = np.empty(len(free)), np.zeros((len(free), len(free)))
    for each, own, of_process in zip(evidence.coordinates, evidence.places, map(_precision, scales), strict=True):
        gradient[own], precision[own, own] = each.slopes(free[own], of_process)
    return Slopes(gradient, precision)


def _precision(scales: Scales | None) -> np.ndarray:
    return scales.precision if scales else np.empty((0, 0))


def covariance_at(peak: Peak) -> np.ndarray:
    """The covariance of the Gaussian that stands for the coordinates' posterior."""
    return np.linalg.inv(
        peak.information + _prior_slopes(peak.evidence, peak.conditional.free, peak.scales).information
    )


def log_marginal(peak: Peak) -> float:
    """The log evidence with the coordinates integrated out too, at each process's likeliest scales."""
    evidence, total = peak.evidence, log_posterior(peak.evidence, peak.conditional, peak.scales)
    for coordinates, scales in zip(evidence.coordinates, peak.scales, strict=True):
        total += sum(0.5 * math.log(2 * math.pi) - each.log_prior_mass() for each in coordinates.scalars)
        if scales:
            total += 0.5 * (np.linalg.slogdet(scales.precision)[1] - scales.center @ scales.center)
    return total + 0.5 * float(np.linalg.slogdet(covariance_at(peak))[1])


def search_again(peak: Peak, evidence: Evidence, free: np.ndarray, keep_going: Callable[[], bool]) -> Peak:
    """Go on from near a peak, under evidence that may have changed."""
    try:
        found = Search(evidence, evidence.at(free, peak.conditional), peak.scales, keep_going).finish()
    except np.linalg.LinAlgError:
        return peak._replace(found=False)
    return found._replace(steps=peak.steps + found.steps)


def first_conditional(evidence: Evidence) -> Conditional:
    """The conditional at the pilots' lengthscales."""
    try:
        return evidence.at(evidence.start())
    except np.linalg.LinAlgError:
        raise Unreachable('Rounding keeps Laplace\'s method from starting on these data. Use method="mcmc".') from None


def find_mode(evidence: Evidence, keep_going: Callable[[], bool]) -> Peak:
    """Search from the pilots' lengthscales, or from the priors' if those prove better once the noise has adapted.

    The noise and the groups go first, since under too much noise the smooths would flatten and lose the signal. A
    pilot assumes a plain noise, so it takes a serial or a heavy-tailed one for fine detail.
    """
    scales = [each.process.prior if each.process else None for each in evidence.coordinates]
    of_priors = np.concatenate([each.start({}) for each in evidence.coordinates])
    starts = [first_conditional(evidence)]
    if np.any(np.abs(starts[0].free - of_priors) > 1):
        with suppress(np.linalg.LinAlgError):
            starts.append(evidence.at(of_priors, starts[0], keep_lattices=False))
    settled = [Search(evidence, each, scales, keep_going, held=evidence.smooths).settle() for each in starts]
    return Search(
        evidence, max(settled, key=lambda each: log_posterior(evidence, each, scales)), scales, keep_going
    ).finish()


class Search:
    """One ascent of the log evidence plus the log prior. `keep_going` is asked before each step."""

    def __init__(
        self,
        evidence: Evidence,
        start: Conditional,
        scales: Sequence[Scales | None],
        keep_going: Callable[[], bool],
        held: Sequence[Part] = (),
    ) -> None:
        """The coordinates of the `held` parts stay as they are."""
        self._evidence, self._scales, self._keep_going, self._held = evidence, list(scales), keep_going, held
        owners = zip(evidence.places, [*evidence.parts, None], strict=True)
        self._movable = np.concatenate([np.r_[own] for own, part in owners if part not in held])
        self._secants: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_SECANTS)
        self._steps, self._learnings = 0, 0
        self._arrive(start)

    def settle(self) -> Conditional:
        """Come near the mode."""
        while self._steps < MOST_STEPS and self._keep_going():
            step, promise = self._newton()
            if promise < _NEAR or not self._advance(step):
                break
        return self._relaid(self._at) if _is_strained(self._at) else self._at

    def finish(self) -> Peak:
        """Go on to the mode, and learn the processes' scales on the way."""
        settled, stalled = False, False
        while True:
            step, promise = self._newton()
            arrived = promise < TOLERANCE or stalled
            if (arrived or (promise < _NEAR and not settled)) and self._learnings < _MOST_LEARNINGS:
                settled = self._learn_scales()
                step, promise = self._newton()
                arrived = (settled or self._learnings == _MOST_LEARNINGS) and (promise < TOLERANCE or stalled)
            if arrived or self._steps >= MOST_STEPS or not self._keep_going():
                found = arrived and promise < _STALLED
                return Peak(self._evidence, self._at, self._slopes.information, self._scales, self._steps, found)
            stalled = promise < TOLERANCE or not self._advance(step)
            if stalled and promise >= _STALLED and self._secants:  # they, or a strained lattice, may be at fault
                self._secants.clear()
                self._arrive(self._relaid(self._at))
                stalled = False

    def _arrive(self, conditional: Conditional) -> None:
        self._at, self._prior = conditional, _prior_slopes(self._evidence, conditional.free, self._scales)
        gradient, information = Differentiator(self._evidence, conditional).slopes(self._held)
        self._slopes = Slopes(gradient, _positive(information, self._prior.information))

    def _relaid(self, conditional: Conditional) -> Conditional:
        """The conditional on lattices that are laid out for its own coordinates, if rounding allows."""
        with suppress(np.linalg.LinAlgError):
            return self._evidence.at(conditional.free, conditional, keep_lattices=False)
        return conditional

    def _newton(self) -> tuple[np.ndarray, float]:
        """Newton's step and the gain that it promises. The last steps correct the Hessian, by damped BFGS updates."""
        hessian = self._slopes.information + self._prior.information
        for moved, change in self._secants:
            predicted, change = hessian @ moved, change + self._prior.information @ moved
            expected, seen = moved @ predicted, moved @ change
            if seen < 0.2 * expected:
                change = predicted + 0.8 * expected / (expected - seen) * (change - predicted)
            hessian += np.outer(change, change / (moved @ change)) - np.outer(predicted, predicted / expected)
        step, gradient = np.zeros(len(hessian)), self._slopes.gradient + self._prior.gradient
        step[self._movable] = np.linalg.solve(hessian[np.ix_(self._movable, self._movable)], gradient[self._movable])
        return step, 0.5 * float(step @ gradient)

    def _advance(self, step: np.ndarray) -> bool:
        """Move along a step as far as gains, and say whether any length did."""
        start, gradient = self._at, self._slopes.gradient
        reach = max(
            each.reach(step[own]) for each, own in zip(self._evidence.coordinates, self._evidence.places, strict=True)
        )
        step = step * min(1, _LONGEST_STEP / reach)
        slope, height = step @ (gradient + self._prior.gradient), log_posterior(self._evidence, start, self._scales)
        for _ in range(_BACKTRACKS):
            try:
                trial = self._evidence.at(start.free + step, start)
                gain = log_posterior(self._evidence, trial, self._scales) - height
            except np.linalg.LinAlgError:
                gain = -math.inf
            if gain > 0:
                if _is_strained(trial):
                    trial = self._relaid(trial)
                self._arrive(trial)
                self._secants.append((step, gradient - self._slopes.gradient))
                self._steps += 1
                return True
            share = np.clip(np.nan_to_num(0.5 * slope / (slope - gain)), 0.2, 0.5)
            step, slope = share * step, share * slope
        return False

    def _learn_scales(self) -> bool:
        """Update each process's scales from what the data say of its coordinates, and say if they have settled."""
        evidence, prior, change = self._evidence, self._prior, 0.0
        pace = min(1.0, 2 / (1 + self._learnings))  # it falls, so that the scales cannot swing to and fro for ever
        covariance = np.linalg.inv(self._slopes.information + prior.information)
        mean = self._at.free + covariance @ (self._slopes.gradient + prior.gradient)
        for number, (coordinates, place) in enumerate(zip(evidence.coordinates, evidence.places, strict=True)):
            if (process := coordinates.process) and (old := self._scales[number]):
                own = slice(place.start + coordinates.of_process.start, place.stop)
                precision = np.linalg.inv(covariance[own, own])
                of_data = _positive(precision - old.precision, 0 * old.precision)
                self._scales[number] = new = process.learn(of_data, precision @ mean[own], old, pace)
                change = max(change, np.abs(new.center - old.center).max(initial=0))
        self._prior, self._learnings = _prior_slopes(evidence, self._at.free, self._scales), self._learnings + 1
        return change < _SETTLED


def _is_strained(conditional: Conditional) -> bool:
    return max(basis.strain for basis in conditional.regression.bases) > _MOST_STRAIN


def _positive(information: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The information with its negative eigenvalues reversed, unless a little of the prior makes up for them."""
    try:
        np.linalg.cholesky(information + 0.1 * prior)
    except np.linalg.LinAlgError:
        values, axes = np.linalg.eigh(information)
        return (axes * np.abs(values)) @ axes.T
    return information
