"""Lay a linear predictor's terms over the rows, and find the sizes to which their default priors are scaled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import product_columns
from porbnet_stan.errors import naming
from porbnet_stan.families.base import Family
from porbnet_stan.formula.syntax import GroupTerm, LinearTerm, SmoothTerm
from porbnet_stan.models.additive.backfit import partial_residuals, rough_basis
from porbnet_stan.models.additive.coding import check_coefficients, code_linear
from porbnet_stan.models.additive.siting import CurveSiting, Siting, curve_over
from porbnet_stan.models.additive.smooths import MOST_SMOOTHS, Site
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.terms.formula import Request

_MOST_ROWS = 20_000  # of the rough fit
_GROUP_SDS_ON_A_LINK = 2.5  # rows of counts hide much of the groups' spread, which the default prior must allow for
_SHRUNK_AMPLITUDE = 0.6  # of a smooth in a parameter's formula, as a share of the parameter's spread


class Layout:
    """Where a predictor's smooths lie among the rows, and the columns of its linear terms."""

    def __init__(self, request: Request, siting: Siting, design: Design) -> None:
        self.request, self.siting, self.design, self.sites = request, siting, design, []
        terms = [each for each in request.terms if isinstance(each, SmoothTerm)]
        self.smooths = [request.smooth(str(term)) for term in terms]
        for term, smooth in zip(terms, self.smooths, strict=True):
            with naming(siting.subject(term)):
                self.sites.append(siting.site(term, smooth, design, terms))
        _check_smooths(self.sites)

        linear = [each for each in request.terms if isinstance(each, LinearTerm)]
        self.lines = [site.lines(smooth, linear) for site, smooth in zip(self.sites, self.smooths, strict=True)]
        spanned = (margin for site, own in zip(self.sites, self.lines, strict=True) for margin in site.margins(own))
        self.coded = code_linear(linear, design, set(spanned))
        check_coefficients(sum(len(each.labels) for each in self.coded.values()), "The linear terms make")
        groups = (each for each in request.terms if isinstance(each, GroupTerm))
        self.groupings = sorted({design.position(each.grouping, "grouping") for each in groups})


class Survey(NamedTuple):
    """The rough sizes of a linear predictor, on the scale of its link."""

    mean: float
    sd: float
    left_sd: float  # the sd that the linear terms leave
    group_sd: float  # the scale of the prior of the groups' sd
    smooth_sds: list[float]  # of each smooth's partial residuals
    pilots: list[np.ndarray]  # a stationary GP's lengthscale for each smooth, by level and scaled input


def survey_response(layout: Layout, family: Family) -> Survey:
    """What a rough fit says of f. Without y, f is taken to have a mean of 0 and an sd of 1."""
    design, sites = layout.design, layout.sites
    informative, mean = np.arange(len(design.x.values)), 0.0
    if design.y is not None:
        family.check_informative(design.known)
        values, mean, least_sd, telling = family.spread(design.y.values, design.known)
        informative = informative[family.informative(design.known) if telling is None else telling]
    rows, lone = informative, len(layout.request.terms) == len(sites) == 1  # a lone smooth needs no rough fit
    if not lone:  # rows at even steps could fall in with a cycle
        rows = np.sort(np.random.default_rng(0).permutation(informative)[:_MOST_ROWS])
    x = design.x.values[rows]
    members = [site.members(x) for site in sites]
    sd, sds = 1.0, [1.0] * (len(sites) + 1)
    partials: Sequence[np.ndarray | None] = [None] * len(sites)
    with single_thread():
        if design.y is not None:
            sd = max(float(values[informative].std()), least_sd)
            partials, left = ([values[rows]], values[rows]) if lone else _backfit(layout, values[rows], rows, members)
            sds = [max(float(np.std(each)), least_sd, 0.01 * sd) for each in (left, *partials)]
        parts = zip(sites, members, partials, layout.smooths, strict=True)
        pilots = [
            site.pilots(rows, own, None if y is None else y * site.factors(x), smooth.isotropic)
            for site, own, y, smooth in parts
        ]
    return Survey(mean, sd, sds[0], sd * (_GROUP_SDS_ON_A_LINK if family.discrete else 1), sds[1:], pilots)


def survey_curve(design: Design, family: Family) -> Survey:
    """The survey for a model that is one curve over the design's inputs."""
    return survey_response(Layout(Request((curve_over(design),), {}, None, None), CurveSiting(), design.gauge), family)


def survey_parameter(layout: Layout, spread: float) -> Survey:
    """The sizes for a parameter beside the mean. Single rows say little of one, so they do not come from the data."""
    shapes = [(len(site.levels), len(site.inputs)) for site in layout.sites]
    pilots = [np.full(shape, DIMENSIONS[shape[1]].varying_lengthscale) for shape in shapes]
    return Survey(0.0, spread, spread, spread, [_SHRUNK_AMPLITUDE * spread] * len(shapes), pilots)


def _backfit(
    layout: Layout, y: np.ndarray, rows: np.ndarray, members: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    x = layout.design.x.values[rows]
    pairs = zip(layout.sites, members, strict=True)
    bases = [rough_basis(site.x.matrix[rows], own * site.factors(x)[:, None]) for site, own in pairs]
    absorbed = {position for site in layout.sites for position in site.absorbs}
    coded = [each for each in layout.coded.values() if each.codings[0].input.position not in absorbed]
    linear = np.hstack([x[:, :0], *(product_columns(each.codings, x) for each in coded)])
    return partial_residuals(y, bases, linear, [x[:, position].astype(int) for position in layout.groupings])


def _check_smooths(sites: list[Site]) -> None:
    if (count := sum(len(site.levels) for site in sites)) > MOST_SMOOTHS:
        term = max(sites, key=lambda site: len(site.levels)).term
        pooled = f"s({term.inputs[0]}) + (s({term.inputs[0]}) | {term.by})"
        advice = f" In place of {term}, a curve for each of many groups is {pooled}." if term.by else ""
        raise ValueError(f"The formula makes {count} smooths, and the limit is {MOST_SMOOTHS}.{advice}")
