"""Warps that are worth a trial: one that spreads an input more evenly, and one around a narrow feature."""

from collections.abc import Iterator

import numpy as np

from porbnet_stan.binding.centring import stand_in
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.warps import Focus, Warp, unevenness
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.models.choosing.candidates import Candidate, Choosable, Trial
from porbnet_stan.models.choosing.features import narrow_feature
from porbnet_stan.models.pilot import pilot_score
from porbnet_stan.parameters.time_options import warp_in_time
from porbnet_stan.terms.formula_smooth import FormulaSmooth

_MARGIN = 4.0  # in nats
_UNEVEN = 0.15  # a normal sample has about 0.1, and an exponential one 0.35
_WIDTHS = 10.0 ** np.arange(-12, 0.01, 0.25)  # as shares of the range
_WIDER = 10.0 ** np.arange(5)
_MOST_PLACES = 400  # at which a warp's evenness is judged
_CHANCE = 0.02  # that a run of residuals earns a trial when there is nothing to find


def open_smooths(model: Choosable, bound: BoundModel) -> list[str]:
    """The smooths of f whose warp the user has left to the data."""
    family, texts = model.family, []
    if isinstance(family, AdditiveNoise) and family.varying_lengthscale is not None:
        return []
    # The line of s(z) must stay straight in z if it holds the mean coefficient of a z:s(x).
    stand_ins = (stand_in(bound.terms, each) for each in bound.mean.smooths.values() if each.multiplier)
    holders = [each.term for each in stand_ins if each]
    for smooth in (each for each in bound.mean.smooths.values() if not each.multiplier and each not in holders):
        prior, (first, *others) = model.smooth_prior(smooth.text), smooth.inputs
        if prior and prior.leaves_warp_open and not (others or first.transform or smooth.units.periodic):
            texts.append(smooth.text)
    return list(dict.fromkeys(texts))


def evening_warps(trial: Trial, text: str) -> Iterator[Candidate]:
    """A warp that spreads the input more evenly, if a stationary GP fits the smooth's partial residuals better so."""
    levels = _levels(trial, text)
    x = trial.bound.design.x.values[:, levels[0].inputs[0].position]
    places = np.unique(x)
    places = places[np.linspace(0, len(places) - 1, min(len(places), _MOST_PLACES)).round().astype(int)]
    if len(places) < 4 or unevenness(places) < _UNEVEN:
        return
    gains = dict.fromkeys(_evening_foci(places), 0.0)
    for smooth in levels:
        rows = smooth.covers(trial.bound.design.x.values)
        if len(np.unique(x[rows])) > 1:
            partial = trial.approximation.partial_residuals(smooth)[rows]
            plain = pilot_score(x[rows], partial)
            gains = {focus: gain + pilot_score(focus.at(x[rows]), partial) - plain for focus, gain in gains.items()}
    if gains[best := max(gains, key=gains.__getitem__)] > _MARGIN / 2:
        yield _candidate(trial, levels[0], best, "that spreads its rows more evenly")


def _evening_foci(places: np.ndarray) -> Iterator[Focus]:
    """The evenest focus at each end and at the median, unless it is far behind the best, and some wider ones.

    The evenest can buy a little room from one far row with a great stretch of all the others.
    """
    scores = {}
    for center in (places[0], np.median(places), places[-1]):
        foci = (Focus(float(center), float(width)) for width in _WIDTHS * np.ptp(places))
        score, focus = min((round(unevenness(each.at(places)), 6), each) for each in foci)
        scores[focus] = score
    for focus in (each for each, score in scores.items() if score <= min(scores.values()) + _UNEVEN / 2):
        yield from (focus._replace(width=float(each)) for each in focus.width * _WIDER if each < 2 * np.ptp(places))


def focusing_warps(trial: Trial, text: str) -> Iterator[Candidate]:
    """A further focus, where a short run of residuals lies far to one side."""
    levels, x = _levels(trial, text), trial.bound.design.x
    position = levels[0].inputs[0].position
    if found := [*filter(None, (narrow_feature(trial, each, x.values[:, position], _CHANCE) for each in levels))]:
        _, center, width, _ = max(found)
        place = x.columns[position].describe(center)
        yield _candidate(trial, levels[0], Focus(center, width), f"for a narrow feature near {place}")


def _levels(trial: Trial, text: str) -> list[FormulaSmooth]:
    return [each for each in trial.bound.mean.smooths.values() if each.text == text]


def _candidate(trial: Trial, smooth: FormulaSmooth, focus: Focus, purpose: str) -> Candidate:
    (own,) = smooth.inputs
    warp, column = Warp((*(own.warp.foci if own.warp else ()), focus)), trial.bound.design.x.columns[own.position]
    model = trial.model.with_smooth(smooth.text, warp=warp_in_time(warp, column))
    return Candidate(model, _MARGIN, f"a warp of {column.label} {purpose}", smooth.option("warp=False"))
