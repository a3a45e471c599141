"""Draws of the latent values under one setting of the hyperparameters, as the networks that a fit stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.centring import centre
from porbnet_stan.binding.draws import Draws
from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.groups import GroupBasis
from porbnet_stan.laplace.smooths import SmoothBasis
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.formula_smooth import FormulaSmooth

Named = dict[str, np.ndarray]


class Drawer:
    """Turns conditionals of one model into draws."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._prior = evidence, evidence.prior

    def __call__(
        self, conditional: Conditional, remainder: np.ndarray | None, white: np.ndarray, rng: np.random.Generator
    ) -> Draws:
        """A draw for each column of `white`, given the `remainder` of a varying noise, but no scales of processes."""
        evidence, prior, regression = self._evidence, self._prior, conditional.regression
        count = white.shape[1]
        latent = conditional.latent + regression.factor.colour(white).T
        values = [
            {name: np.full(count, value) for name, value in coordinates.values(conditional.free[own]).items()}
            for coordinates, own in zip(evidence.coordinates, evidence.places, strict=True)
        ]
        of_part = {
            part: (basis, latent[:, own], named)
            for part, basis, own, named in zip(
                evidence.parts, regression.bases, regression.latent, values, strict=False
            )
        }
        _, coefficients, _ = of_part[evidence.coefficients]
        own: dict[Term, Named] = {term: {} for term in prior.terms} | {
            prior.bias: {"bias": prior.bias.sd * coefficients[:, 0]}
        }
        means: dict[FormulaSmooth, np.ndarray] = {}
        for term, smooth in zip(prior.smooths, evidence.smooths, strict=True):
            basis, weights, named = of_part[smooth]
            assert isinstance(basis, SmoothBasis)
            own[term] |= _networks(basis, weights, rng) | named
            if term.centred:
                of_nodes, of_line = smooth.averages
                means[term] = weights @ (of_nodes @ basis.matrix) + coefficients[:, prior.places[term]] @ of_line
        for groups in evidence.groups:
            basis, effects, named = of_part[groups]
            assert isinstance(basis, GroupBasis)
            effects = (effects.reshape(-1, len(basis.root)) @ basis.root.T).reshape(count, -1, len(basis.root))
            own[groups.term] |= {"effects": effects, "key": rng.integers(2**63, size=count)} | named
        for linear in prior.linear:
            own[linear] |= linear.name_coefficients(coefficients[:, prior.places[linear]])
        family, coordinates = values[-1], evidence.coordinates[-1]
        if process := coordinates.process:
            h = process.effects @ conditional.free[evidence.places[-1]][coordinates.of_process]
            family["h"] = np.tile(h if remainder is None else h + process.functions @ remainder, (count, 1))
        return Draws(count, tuple(centre(prior.terms, list(own.values()), means)), family, {})

    def with_scales(self, draws: Draws, scales: Sequence[Named]) -> Draws:
        """The draws with those of the scales of each part's process, and then of the family's."""
        of_part = dict(zip(self._evidence.parts, scales, strict=False))
        of_term: dict[Term, Named] = {
            t: of_part[p] for t, p in zip(self._prior.smooths, self._evidence.smooths, strict=True)
        }
        terms = tuple(
            {**own, **of_term.get(term, {})} for term, own in zip(self._prior.terms, draws.terms, strict=True)
        )
        return replace(draws, terms=terms, family={**draws.family, **scales[-1]})


def _networks(basis: SmoothBasis, active: np.ndarray, rng: np.random.Generator) -> Named:
    """A smooth's units and g, given the latent values of the units that reach the data, one draw to a row."""
    (centers, inverse_widths, heights, _), count = basis.units, len(active)
    latent = np.empty((count, len(heights)))
    latent[:, basis.active], latent[:, ~basis.active] = active, rng.standard_normal((count, np.sum(~basis.active)))
    return {
        "n_units": np.full(count, len(heights)),
        "centers": np.tile(centers, (count, 1)),
        "inverse_widths": np.tile(inverse_widths, (count, 1)),
        "weights": (latent * heights).ravel(),
        "g": np.tile(basis.g, (count, 1)),
    }
