"""Find what in the data a fitted model does not describe. docs/diagnostics.md gives each check's method."""

import numpy as np

from porbnet_stan.data.unused import Unused
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.misfits.aliasing import aliased_terms
from porbnet_stan.results.misfits.clusters import clustering
from porbnet_stan.results.misfits.finding import FEWEST_ROWS, Misfit, Review
from porbnet_stan.results.misfits.interactions import missing_interaction
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.results.misfits.scatter import wrong_scatter
from porbnet_stan.results.misfits.structure import leftover_structure, wiggle_notes
from porbnet_stan.results.misfits.values import wrong_values
from porbnet_stan.results.misfits.zeros import RANK, wrong_zeros


def review(fit: Ensemble, unused: Unused | None, earlier: tuple[Misfit, ...] = ()) -> Review:
    """The misfits, with the likeliest cause first, and notes on what the data cannot settle.

    `earlier` has what a shorter run of the same chains found in unused columns, which are gone by now.
    """
    with single_thread(), np.errstate(all="ignore"):
        aliased = aliased_terms(fit)
        if len(fit.bound.informative_rows) < FEWEST_ROWS:
            return Review(tuple(aliased), ())
        residuals = Residuals(fit)
        pattern, shape = _pattern(residuals, unused, earlier), wrong_values(residuals)
        missed = pattern if pattern and pattern.in_f else None
        # Where f misses the data, the residuals have any size and shape, and zeros can seem too many.
        if not shape and not (missed and missed.share > RANK):
            shape = wrong_zeros(residuals)
        if shape and missed and missed.share < shape.share:  # f bends to make up for the wrong family
            pattern = None
        scatter = None if shape or missed else wrong_scatter(residuals, pattern.share if pattern else 0.0)
        ranked = sorted(filter(None, (pattern, shape, scatter)), key=lambda each: -each.share)
        return Review((*ranked, *aliased), () if pattern or shape else tuple(wiggle_notes(residuals)))


def _pattern(residuals: Residuals, unused: Unused | None, earlier: tuple[Misfit, ...]) -> Misfit | None:
    """The way in which the residuals follow some columns. Each can pass for another, so only the strongest is given."""
    found = [*leftover_structure(residuals, unused), *(clustering(residuals, unused) if unused else ()), *earlier]
    best, product = max(found, key=lambda each: each.share, default=None), missing_interaction(residuals)
    # A season that grows leaves cycles and runs too, so an interaction needs only half of their share.
    return product if product and not (best and best.share > 2 * product.share) else best
