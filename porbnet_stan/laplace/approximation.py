"""The steps of Laplace's method: find the hyperparameters' mode, measure their spread, and mix over draws of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.joint_prior import JointPrior, PartStart, Start
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.laplace import verdict
from porbnet_stan.laplace.evidence import Evidence
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.mixture import Mixture
from porbnet_stan.laplace.parameters import find_modes
from porbnet_stan.laplace.search import Peak, covariance_at

_DISPERSION = 1.5  # of the chains' starts, in posterior sds
_DECIMALS = 2  # of a start, so that the rounding errors of a search, as under other units, change no draw


class Result(NamedTuple):
    """Draws, with all that is known of their worth."""

    draws: Draws
    steps: int  # of the searches
    problems: tuple[str, ...]
    notes: tuple[str, ...]


class Approximation:
    """It finds the mode when it is made. `keep_going` is asked between steps, and may end the work early."""

    def __init__(self, bound: BoundModel, most_crossed: int, keep_going: Callable[[], bool]) -> None:
        self.bound, self._family = bound, FamilyLikelihood(bound)
        self._peak, self._others = find_modes(
            JointPrior.of(bound), bound.design.rows, self._family, most_crossed, keep_going
        )

    @property
    def found(self) -> bool:
        """Whether every search has reached its mode."""
        return all(each.found for each in (self._peak, *self._others.values()))

    def start(self, rng: np.random.Generator) -> Start:
        """A draw of the hyperparameters from a wider distribution than their posterior, so that R-hat can tell."""
        return _start(self._peak, rng)._replace(parameters={o: _start(each, rng) for o, each in self._others.items()})

    def draw(self, count: int, rng: np.random.Generator, threads: int, keep_going: Callable[[], bool]) -> Result:
        """So many independent draws."""
        mean, others = Mixture(self._peak, keep_going), {o: Mixture(p, keep_going) for o, p in self._others.items()}

        def vary(own: np.random.Generator) -> Evidence:
            return self._peak.evidence.under(self._family.given({o: m.draw_at_rows(own) for o, m in others.items()}))

        draws = mean.draw(count, rng, threads, vary if others else None)
        draws = replace(
            draws, parameters={option: each.draw(count, rng, threads).terms for option, each in others.items()}
        )
        spreads = [each.spread for each in (mean, *others.values())]
        problems = dict.fromkeys(text for each in spreads for text in verdict.problems(each))
        notes = [
            *verdict.notes_on_rows(mean.spread),
            *{text for each in spreads for text in verdict.notes_on_units(each)},
        ]
        if others and (scalars := self._family.coordinates.scalars):
            notes.append(verdict.note_on_scalars([each.name for each in scalars], list(others)))
        return Result(draws, sum(each.peak.steps for each in spreads), tuple(problems), tuple(notes))


def _start(peak: Peak, rng: np.random.Generator) -> Start:
    evidence, root, parts = peak.evidence, np.linalg.cholesky(covariance_at(peak)), []
    free = np.round(peak.conditional.free + _DISPERSION * root @ rng.standard_normal(len(root)).clip(-2, 2), _DECIMALS)
    for coordinates, own, scales in zip(evidence.coordinates, evidence.places, peak.scales, strict=True):
        values, whitened = coordinates.values(free[own]), np.empty(0)
        if (process := coordinates.process) and scales:
            values |= {name: each[0] for name, each in process.draw_scales(scales, 1, rng).items()}
            remainder = process.draw_remainders(scales, 1, rng)[0]
            whitened = process.whiten(free[own][coordinates.of_process], remainder, values).round(_DECIMALS)
        parts.append(PartStart({name: np.float64(each) for name, each in values.items()}, whitened))
    of_part = dict(zip(evidence.parts, parts, strict=False))
    return Start(parts[-1], [of_part[each] for each in evidence.smooths], [of_part[each] for each in evidence.groups])
