"""Advice on a PoRB-Net's fit that convergence alone would not give: limits that the posterior presses against."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.network import share_inside
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.sampling.scales import GP_LENGTHSCALE, NOISE_SD

if TYPE_CHECKING:
    from porbnet_stan.results.porbnet import PoRBNetFit

_NEAR_BOUND = 0.75  # sigmoid(g), at which the lengthscale is a third above its bound
_LEAST_VARIANCE_KEPT = 0.98
_LEAST_EDGE_SHARE = 0.7  # of the prior variance at an end of the data; on the edge itself, half is left


def notes_on(fit: "PoRBNetFit") -> list[str]:
    checks = (_intensity_bound, _basis, _region, _noise_floor, _merged_rows)
    return [note for check in checks for note in check(fit)]


def _intensity_bound(fit: "PoRBNetFit") -> Iterator[str]:
    prior, scaling = fit._resolved.prior, fit._resolved.x_scaling
    if isinstance(prior.field, CoxField):
        nodes = prior.field.basis.nodes
        median = prior.field.table(fit._draws.scales, np.median(fit._draws.g, axis=0)) / prior.field.bound
        closeness = np.where((nodes >= 0) & (nodes <= 1), median, 0)
        if closeness.max() > _NEAR_BOUND:
            bound = prior.shortest_lengthscale * scaling.unit
            yield (
                f"Near x = {scaling.to_user(nodes[closeness.argmax()]):.4g} the lengthscale presses against its lower "
                f"bound. If f has finer detail there, refit with CoxIntensity(min_lengthscale={bound / 2:.2g}). "
                "A jump, outliers or a stretch of greater noise can also cause this."
            )


def _basis(fit: "PoRBNetFit") -> Iterator[str]:
    field = fit._resolved.prior.field
    if isinstance(field, CoxField):
        median = float(np.median(fit._draws.scales[:, GP_LENGTHSCALE]))
        if (kept := field.basis.variance_kept(median)) < _LEAST_VARIANCE_KEPT:
            wanted = median * fit._resolved.x_scaling.unit
            yield (
                f"The lengthscale changes faster than the basis of g can follow: it holds {kept:.1%} of g's variance. "
                "The basis is sized to the prior, so for a finer one refit with "
                f"CoxIntensity(gp_lengthscale=priors.LogNormal(median={wanted:.2g}, sigma=0.4))."
            )


def _region(fit: "PoRBNetFit") -> Iterator[str]:
    scaling, (low, high) = fit._resolved.x_scaling, fit._region
    ends = scaling.to_user(np.array([0.0, 1.0]))
    lengthscale = fit._median_lengthscale(ends)
    # Where f is all but flat, its lengthscale grows with the region. A margin of the data's range is enough.
    narrow = np.abs(ends - (low, high)) < 0.99 * scaling.unit
    shares = np.where(narrow, share_inside(ends, lengthscale, fit._region), 1)
    if shares.min() < _LEAST_EDGE_SHARE:
        reach = np.minimum(2 * lengthscale, scaling.unit)
        yield (
            f"At x = {ends[shares.argmin()]:.4g} the edge of the region cuts the prior variance of f to "
            f"{shares.min():.0%}. That matters most for extrapolation. To ease it, refit with "
            f"region=({min(low, ends[0] - reach[0]):.6g}, {max(high, ends[1] + reach[1]):.6g})."
        )


def _noise_floor(fit: "PoRBNetFit") -> Iterator[str]:
    noise = fit._resolved.prior.scales[NOISE_SD]
    if noise.learned and np.median(fit._draws.scales[:, NOISE_SD]) < 5 * noise.least:
        yield (
            f"The noise sd presses against its floor of {noise.least * noise.unit:.2g}. The data look free of noise, "
            f"which makes the chains slow. Fix a small sd, such as family=Gaussian(sd={0.01 * noise.unit:.2g})."
        )


def _merged_rows(fit: "PoRBNetFit") -> Iterator[str]:
    prior = fit._resolved.prior
    # A unit's scale is √2 / lengthscale. Only a learned constant lengthscale has no bound to keep it within this.
    if np.mean(fit._draws.unit_scales * prior.shortest_lengthscale > 1.5 * np.sqrt(2)) > 0.01:
        yield (
            "The lengthscale is far shorter than its prior allows for, and dense data are merged at the resolution "
            "that the prior implies. Refit with a prior that covers the posterior."
        )
