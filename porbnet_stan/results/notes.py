"""Advice on a PoRB-Net's fit that convergence alone would not give: limits that the posterior presses against."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from porbnet_stan.data import Column
from porbnet_stan.network import share_inside
from porbnet_stan.results.residuals import residual_notes
from porbnet_stan.sampling.dimensions import DIMENSIONS
from porbnet_stan.sampling.fields import CoxField
from porbnet_stan.sampling.scales import GP_LENGTHSCALE, NOISE_SD
from porbnet_stan.sampling.table import nodes_of

if TYPE_CHECKING:
    from porbnet_stan.results.porbnet import PoRBNetFit

_NEAR_BOUND = 0.75  # sigmoid(g), at which the intensity is three quarters of its bound
_LEAST_EDGE_SHARE = 0.7  # of the prior variance at an end of the data; on the edge itself, half is left


def notes_on(fit: "PoRBNetFit") -> list[str]:
    checks = (residual_notes, _intensity_bound, _basis, _region, _noise_floor, _merged_rows)
    return [note for check in checks for note in check(fit)]


def _intensity_bound(fit: "PoRBNetFit") -> Iterator[str]:
    prior, geometry, x = fit._resolved.prior, fit._resolved.geometry, fit._x.values
    if isinstance(prior.field, CoxField):
        nodes = geometry.scaling.to_user(nodes_of(prior.grid))
        median = prior.field.table(fit._draws.scales, np.median(fit._draws.g, axis=0)) / prior.field.bound
        closeness = np.where(np.all((nodes >= x.min(axis=0)) & (nodes <= x.max(axis=0)), axis=1), median, 0)
        if closeness.max() > _NEAR_BOUND:
            half = fit._x.describe_length(prior.shortest_lengthscale * geometry.unit / 2)
            yield (
                f"Near x = {fit._x.describe(nodes[closeness.argmax()])} the lengthscale presses against its lower "
                f"bound. If f has finer detail there, refit with CoxIntensity(min_lengthscale={half}). "
                "A jump, outliers or a stretch of greater noise can also cause this."
            )


def _basis(fit: "PoRBNetFit") -> Iterator[str]:
    field, geometry = fit._resolved.prior.field, fit._resolved.geometry
    if isinstance(field, CoxField):
        median = float(np.median(fit._draws.scales[:, GP_LENGTHSCALE]))
        if (kept := field.basis.variance_kept(median)) < DIMENSIONS[geometry.inputs].variance_kept[0]:
            length = fit._x.describe_length(median * geometry.unit)
            cure = (
                "The basis is sized to the prior, so for a finer one refit with "
                f"CoxIntensity(gp_lengthscale=priors.LogNormal(median={length}, sigma=0.4))."
                if geometry.inputs == 1
                else "With several inputs its size is fixed, so only a smaller region= makes it finer."
            )
            yield (
                "The lengthscale changes faster than the basis of g can follow: "
                f"it holds {kept:.1%} of g's variance. {cure}"
            )


def _region(fit: "PoRBNetFit") -> Iterator[str]:
    x, region = fit._x.values.reshape(len(fit._x.values), -1), fit._resolved.region
    ranges, inputs = np.ptp(x, axis=0), np.tile(np.arange(x.shape[1]), 2)
    ends = x[np.r_[x.argmin(axis=0), x.argmax(axis=0)]]
    own = np.arange(len(ends)), inputs  # for each of those rows, the input of which it is an end
    lengthscale = fit._median_lengthscale(ends)
    # Where f is all but flat, its lengthscale grows with the region. The widest default margin is enough.
    narrow = np.abs(ends[own] - region.T.ravel()) < 0.99 * DIMENSIONS[x.shape[1]].margins[1] * ranges[inputs]
    shares = np.where(narrow, share_inside(ends, lengthscale, region)[own], 1)
    if shares.min() < _LEAST_EDGE_SHARE:
        below, above = np.minimum(2 * lengthscale[own], ranges[inputs]).reshape(2, -1)
        wider = np.column_stack(
            [np.minimum(region[:, 0], x.min(0) - below), np.maximum(region[:, 1], x.max(0) + above)]
        )
        pairs = ", ".join(map(_pair, fit._x.columns, wider))
        yield (
            f"At x = {fit._x.describe(ends[shares.argmin()])} the edge of the region cuts the prior variance of f "
            f"to {shares.min():.0%}. That matters most for extrapolation. To ease it, refit with "
            f"region={pairs if len(wider) == 1 else f'[{pairs}]'}."
        )


def _pair(x: Column, ends: np.ndarray) -> str:
    """As a user would write it."""
    form = "{}" if not x.clock else 'pd.Timedelta("{}")' if x.clock.origin is None else '"{}"'
    return f"({', '.join(form.format(x.describe(end)) for end in ends)})"


def _noise_floor(fit: "PoRBNetFit") -> Iterator[str]:
    noise = fit._resolved.prior.scales[NOISE_SD]
    # Chains sink to the floor slowly, and each at its own pace, so the lowest one is judged.
    lowest = np.median(fit._by_chain(fit._draws.scales[:, NOISE_SD]), axis=1).min()
    if noise.learned and noise.in_stan and lowest < 5 * noise.least:
        yield (
            f"The noise sd presses against its floor of {noise.least * noise.unit:.2g}. The data look free of noise, "
            f"which makes the chains slow. Fix a small sd, such as family=Gaussian(sd={0.01 * noise.unit:.2g})."
        )


def _merged_rows(fit: "PoRBNetFit") -> Iterator[str]:
    prior = fit._resolved.prior
    # A unit's scale is √2 / lengthscale. Only a learned constant lengthscale has no bound to keep it within this.
    if prior.inputs == 1 and np.mean(fit._draws.unit_scales * prior.shortest_lengthscale > 1.5 * np.sqrt(2)) > 0.01:
        yield (
            "The lengthscale is far shorter than its prior allows for, and dense data are merged at the resolution "
            "that the prior implies. Refit with a prior that covers the posterior."
        )
