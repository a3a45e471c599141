"""The steps of Laplace's method: find the hyperparameters' mode, measure their spread, and mix over draws of them."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.joint_prior import JointPrior, PartStart, Start
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.laplace import verdict
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.mixture import Mixture, draw_predictors
from porbnet_stan.laplace.parameters import find_modes
from porbnet_stan.laplace.search import Peak, covariance_at, log_marginal
from porbnet_stan.laplace.smooths import Lengthscales, SmoothBasis
from porbnet_stan.terms.formula_smooth import FormulaSmooth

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

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the model, for y in the user's units.

        The mean's holds the parameters' predictors at their modes, so each of those adds what its own freedom costs.
        """
        others = (
            log_marginal(each) - each.conditional.expansion.log_likelihoods.sum() for each in self._others.values()
        )
        return log_marginal(self._peak) + float(sum(others))

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each row's residual at the mode, in sds of its noise. Under a serial noise, it is what is fresh in that."""
        expansion = self._peak.conditional.expansion
        if expansion.lags is None:
            return expansion.score / np.sqrt(expansion.weights.clip(1e-300))
        return expansion.lags.whiten(self._family.rough_f() - expansion.f) * np.sqrt(expansion.weights)

    @cached_property
    def departures(self) -> np.ndarray:
        """The same as `residuals`, but with all of a serial noise, and in sds of that whole."""
        if (lags := (expansion := self._peak.conditional.expansion).lags) is None:
            return self.residuals
        return (self._family.rough_f() - expansion.f) * np.sqrt(expansion.weights * (1 - lags.shares**2).clip(0))

    @property
    def noise_sd(self) -> float:
        """The sd of a typical row's noise at the mode, or of what is fresh in it, on the sampler's scale."""
        return float(np.median(self._peak.conditional.expansion.weights) ** -0.5)

    def partial_residuals(self, smooth: FormulaSmooth) -> np.ndarray:
        """One smooth at the mode, with its line, plus residuals on the same scale."""
        evidence, (_, regression, latent, expansion, _) = self._peak.evidence, self._peak.conditional
        own, line = regression.latent[self._place(smooth)], regression.latent[-1].start + evidence.prior.places[smooth]
        kept = np.zeros_like(latent)
        kept[own], kept[line] = latent[own], latent[line]
        return regression.at_rows(kept) + expansion.score / expansion.weights.mean()

    def lengthscales(self, smooth: FormulaSmooth) -> Lengthscales:
        """The local lengthscales of a smooth of one input, at the mode."""
        basis = self._peak.conditional.regression.bases[self._place(smooth)]
        assert isinstance(basis, SmoothBasis)
        return basis.lengthscales()

    def _place(self, smooth: FormulaSmooth) -> int:
        evidence = self._peak.evidence
        return evidence.parts.index(evidence.smooths[evidence.prior.smooths.index(smooth)])

    def start(self, rng: np.random.Generator) -> Start:
        """A draw of the hyperparameters from a wider distribution than their posterior, so that R-hat can tell."""
        return _start(self._peak, rng)._replace(parameters={o: _start(each, rng) for o, each in self._others.items()})

    def draw(self, count: int, rng: np.random.Generator, threads: int, keep_going: Callable[[], bool]) -> Result:
        """So many independent draws."""
        mean, others = Mixture(self._peak, keep_going), {o: Mixture(p, keep_going) for o, p in self._others.items()}
        draws = draw_predictors(mean, others, self._family, count, rng, threads)
        spreads = [each.spread for each in (mean, *others.values())]
        problems = dict.fromkeys(text for each in spreads for text in verdict.problems(each))
        notes = [
            *verdict.notes_on_rows(mean.spread),
            *{text for each in spreads for text in verdict.notes_on_units(each)},
        ]
        if others and (scalars := self._family.coordinates.scalars) and not self._family.coupled:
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
