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
        # Each of these can pass for another, so only the one that explains most is given.
        links = [*leftover_structure(residuals, unused), *(clustering(residuals, unused) if unused else ()), *earlier]
        link = max(links, key=lambda each: each.share, default=None)
        # A season that grows leaves cycles and runs too, so an interaction needs only half of their share.
        if (product := missing_interaction(residuals)) and not (link and link.share > 2 * product.share):
            link = product
        # Where f misses the data, the residuals have any size and shape, and zeros can seem too many.
        found = wrong_values(residuals) or (
            None if link and link.in_f and link.share > RANK else wrong_zeros(residuals)
        )
        if found and link and link.in_f and link.share < found.share:
            link = None
        scatter = (
            [found] if found else [] if link and link.in_f else wrong_scatter(residuals, link.share if link else 0.0)
        )
        ranked = sorted([*([link] if link else []), *scatter], key=lambda each: -each.share)
        return Review((*ranked, *aliased), () if link or found else tuple(wiggle_notes(residuals)))
