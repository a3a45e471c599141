"""Weigh the candidates by their evidence, a kind at a time. The plain model stays unless another is clearly better."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.design import Design
from porbnet_stan.data.new_rows import observed_by
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.laplace.approximation import Approximation
from porbnet_stan.laplace.evidence import Unreachable
from porbnet_stan.models.choosing.candidates import Candidate, Choosable, Trial
from porbnet_stan.models.choosing.features import MOST_FEATURES
from porbnet_stan.models.choosing.floors import open_cycles, open_trends, with_floors
from porbnet_stan.models.choosing.noises import both_features, other_noises
from porbnet_stan.models.choosing.warps import evening_warps, focusing_warps, open_smooths

MOST_CROSSED = 5000  # group effects that need a dense factor
_MOST_ROWS = 1_000_000  # a longer table chooses by a sample
_LEAST_NOISE = 10 * LEAST_NOISE  # of a noise that may be chosen, as a share of the sd of y


class Choice(NamedTuple):
    """The model that the data have chosen."""

    bound: BoundModel
    approximation: Approximation | None  # of that model, if choosing has made one
    lines: tuple[str, ...]  # that say what was chosen


def choose(request: Choosable, plain: BoundModel, keep_going: Callable[[], bool]) -> Choice:
    """Choose what the request leaves open, given how it binds as it is. If told to stop, it keeps the best so far."""
    design, smooths = plain.design, open_smooths(request, plain)
    if request.family is not None and not (smooths or open_trends(request, plain) or open_cycles(request, plain)):
        return Choice(plain, None, ())
    sample = _sample(design)
    try:
        first = Approximation(plain if sample is design else request.bind(sample), MOST_CROSSED, keep_going)
    except Unreachable:
        return Choice(plain, None, ("Laplace's method cannot weigh other noises or warps here, so none was chosen.",))
    best = Trial(request, first)
    for text in smooths:
        best = _improve(best, evening_warps(best, text), keep_going)
    # A spike can pass for an uneven or a serial noise, and the reverse, so each has a turn at going first.
    noisy, focused = _with_noise(best, keep_going), _with_features(best, smooths, keep_going)
    finalists = [_with_noise(focused, keep_going)] if focused.model is not best.model else [noisy]
    if noisy.model is not best.model:
        finalists.append(_with_features(noisy, smooths, keep_going))
    best = _winner(finalists[0], finalists[1:])
    floored, lines = with_floors(best)
    if floored is not best.model and keep_going():
        with suppress(Unreachable):
            approximation = _approximate(floored, best.bound.design, keep_going)
            best = best._replace(model=floored, approximation=approximation, lines=(*best.lines, *lines))
    if sample is not design:
        return Choice(_bind(best.model, design), None, best.lines)
    return Choice(best.bound, best.approximation, best.lines)


def _with_noise(trial: Trial, keep_going: Callable[[], bool]) -> Trial:
    if trial.model.family is not None:
        return trial
    rivals = list(_fit(trial, other_noises(trial), keep_going))
    rivals += [*_fit(trial, both_features(trial, rivals), keep_going)]
    # Without noise, a serial one would take the rounding errors, and its steps would shrink past the floor of the sd.
    rivals = [each for each in rivals if each.approximation.noise_sd > _LEAST_NOISE]
    if (best := _winner(trial, rivals)) is not trial:
        return best
    reason = "the residuals suggest no other"
    if rivals:
        gain = max(each.approximation.log_evidence for each in rivals) - trial.approximation.log_evidence
        reason = f"the best other {f'gains only {gain:.1f}' if gain > 0 else f'loses {-gain:,.1f}'} nats"
    line = f"The noise stays constant and independent, since {reason}. To overrule it, state family=."
    return trial._replace(lines=(*trial.lines, line))


def _with_features(trial: Trial, smooths: Iterable[str], keep_going: Callable[[], bool]) -> Trial:
    for text in smooths:
        for _ in range(MOST_FEATURES):
            trial, before = _improve(trial, focusing_warps(trial, text), keep_going), trial
            if trial is before:
                break
    return trial


def _improve(trial: Trial, candidates: Iterable[Candidate], keep_going: Callable[[], bool]) -> Trial:
    return _winner(trial, _fit(trial, candidates, keep_going))


def _winner(trial: Trial, rivals: Iterable[Trial]) -> Trial:
    return max([trial, *rivals], key=lambda each: each.approximation.log_evidence - each.margins)


def _fit(trial: Trial, candidates: Iterable[Candidate], keep_going: Callable[[], bool]) -> Iterator[Trial]:
    """The trial of each candidate that Laplace's method can reach, with the line that would say why it won."""
    for each in candidates if keep_going() else ():
        try:
            approximation = _approximate(each.model, trial.bound.design, keep_going)
        except Unreachable:
            continue
        gain = approximation.log_evidence - trial.approximation.log_evidence
        line = f"The data chose {each.name}, by {gain:,.0f} nats. To overrule it: {each.overruled_by}."
        yield Trial(each.model, approximation, trial.margins + each.margin, (*trial.lines, line))


def _approximate(model: Choosable, design: Design, keep_going: Callable[[], bool]) -> Approximation:
    return Approximation(_bind(model, design), MOST_CROSSED, keep_going)


def _bind(model: Choosable, design: Design) -> BoundModel:
    """Bind a model, whose serial noise may need times that the rows were not read with."""
    lacking = model.family is not None and model.family.correlation is not None and "time" not in design.known
    return model.bind(observed_by(design, model.family) if model.family and lacking else design)


def _sample(design: Design) -> Design:
    if (rows := len(design.rows)) <= _MOST_ROWS:
        return design
    return design.take(np.random.default_rng(0).permutation(rows) < _MOST_ROWS, Gaussian())
