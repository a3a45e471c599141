"""Fill in an additive model's defaults, and bind its terms and its family to the rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.data.inputs import product_columns
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, LinearTerm, SmoothTerm
from porbnet_stan.models.additive.backfit import partial_residuals, rough_basis
from porbnet_stan.models.additive.coding import check_coefficients, code_linear
from porbnet_stan.models.additive.groups import bind_groups, check_effects
from porbnet_stan.models.additive.smooths import MOST_SMOOTHS, Site, bind_smooth, bind_variation
from porbnet_stan.models.pilot import LINEAR_SDS
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.product import Product
from porbnet_stan.terms.smooth_prior import Smooth

_MOST_ROWS = 20_000  # of the rough fit
_GROUP_SDS_ON_A_LINK = 2.5  # rows of counts hide much of the groups' spread, which the default prior must allow for


class Survey(NamedTuple):
    """What a rough fit says of f, on the scale of the link."""

    mean: float
    sd: float
    left_sd: float  # the sd that the linear terms leave
    smooth_sds: list[float]  # of each smooth's partial residuals
    pilots: list[np.ndarray]


Bound = tuple[FormulaTerm, Sequence[Term], Any]  # a term of the formula, what it binds to, and its prior in full


class Binder:
    """An additive model and its rows. It surveys them when it is made, and `bind` does the rest."""

    def __init__(self, model: Any, design: FormulaDesign) -> None:
        self.model, self.design, self.given = model, design, model.priors or {}
        self.gauge = design.gauge
        self.terms: tuple[FormulaTerm, ...] = model.parsed.terms
        self.sites = []
        for term in (each for each in self.terms if isinstance(each, SmoothTerm)):
            with _naming(term):
                self.sites.append(Site.of(term, self.gauge))
        _check_smooths(self.sites)
        self.requests = [self.given.get(str(site.term), Smooth()) for site in self.sites]

        linear = [each for each in self.terms if isinstance(each, LinearTerm)]
        self.lines = [site.lines(request, linear) for site, request in zip(self.sites, self.requests, strict=True)]
        spanned = (margin for site, own in zip(self.sites, self.lines, strict=True) for margin in site.margins(own))
        self.coded = code_linear(linear, self.gauge, set(spanned))
        check_coefficients(sum(len(each.labels) for each in self.coded.values()), "The linear terms make")
        with single_thread():
            self.data = self._survey()
        self.y_unit = model.family.unit(self.data.left_sd)

    def bind(self) -> BoundModel:
        bound = [*self._groups(), *self._linear(), *self._smooths()]
        bound.sort(key=lambda each: self.terms.index(each[0]))
        varies, count = getattr(self.model.family, "varying", False), len(self.design.predictors)
        variation, lengths = bind_variation(self.model.family, self.sites, self.gauge) if varies else (None, None)
        model = replace(
            self.model,
            family=self.model.family.resolve(self.data.left_sd, lengths, self.gauge.known),
            priors={str(term): prior for term, _, prior in bound},
            bias_mean=or_default(self.model.bias_mean, self.data.mean),
            bias_sd=or_default(self.model.bias_sd, self._bias_sd()),
        )
        x_scaling, y_scaling = Scaling(np.zeros(count), np.ones(count)), Scaling(model.bias_mean, self.y_unit)
        terms = Bias(float(model.bias_sd) / self.y_unit, y_scaling), *(each for _, own, _ in bound for each in own)
        hyperparameters = Hyperparameters(model.family.hyperparameters(self.y_unit))
        family = BoundFamily(model.family, x_scaling, self.y_unit, hyperparameters, variation)
        return BoundModel(model, self.design, x_scaling, y_scaling, family, terms)

    def _smooths(self) -> Iterator[Bound]:
        data = self.data
        parts = zip(self.sites, self.requests, self.lines, data.smooth_sds, data.pilots, strict=True)
        for site, request, lines, sd, pilot in parts:
            with _naming(site.term):
                bound = bind_smooth(site, request, pilot, sd=sd, y_sd=data.sd, y_unit=self.y_unit, lines=lines)
            yield site.term, *bound

    def _linear(self) -> Iterator[Bound]:
        for term, coded in self.coded.items():
            sd = self._coefficient_sd(term)
            yield term, [Product(str(term), coded.codings, coded.labels, sd, self.y_unit)], sd

    def _coefficient_sd(self, term: LinearTerm) -> float:
        return self.given.get(str(term), LINEAR_SDS * self.data.sd / self.coded[term].spread)

    def _bias_sd(self) -> float:
        """The sd of y, widened by the level that products of uncentred numbers can add, which the bias must offset."""
        levels = (
            self._coefficient_sd(term) * np.linalg.norm(product_columns(coded.codings, self.gauge.x.values).mean(0))
            for term, coded in self.coded.items()
            if coded.uncentred
        )
        return math.hypot(self.data.sd, *levels)

    def _groups(self) -> Iterator[Bound]:
        sd = self.data.sd * (_GROUP_SDS_ON_A_LINK if self.model.family.discrete else 1)
        terms, so_far = [each for each in self.terms if isinstance(each, GroupTerm)], []
        for number, term in enumerate(terms):
            has_level = any(term.smooth and each.smooth and each.grouping == term.grouping for each in terms[:number])
            given = self.given.get(str(term))
            effects, prior = bind_groups(term, self.design, given, sd=sd, y_unit=self.y_unit, has_level=has_level)
            so_far.append(effects)
            check_effects(so_far)
            yield term, [effects], prior

    def _survey(self) -> Survey:
        """Without y, f is taken to have a mean of 0 and an sd of 1."""
        design, sites, family = self.gauge, self.sites, self.model.family
        informative = np.arange(len(design.x.values))
        if design.y is not None:
            family.check_informative(design.known)
            informative = informative[family.informative(design.known)]
        # Rows at even steps could fall in with a cycle.
        rows = np.sort(np.random.default_rng(0).permutation(informative)[:_MOST_ROWS])
        x = design.x.values[rows]
        members = [site.members(x) for site in sites]
        mean, sd, sds = 0.0, 1.0, [1.0] * (len(sites) + 1)
        partials: Sequence[Any] = [None] * len(sites)
        if design.y is not None:
            values, mean, least_sd = family.spread(design.y.values, design.known)
            sd = max(float(values[informative].std()), least_sd)
            bases = [rough_basis(site.x.matrix[rows], own) for site, own in zip(sites, members, strict=True)]
            linear = np.hstack([x[:, :0], *(product_columns(each.codings, x) for each in self.coded.values())])
            groupings = [x[:, i].astype(int) for i, each in enumerate(design.predictors) if each.role == "grouping"]
            partials, left = partial_residuals(values[rows], bases, linear, groupings)
            sds = [max(float(np.std(each)), least_sd, 0.01 * sd) for each in (left, *partials)]
        parts = zip(sites, members, partials, self.requests, strict=True)
        return Survey(mean, sd, sds[0], sds[1:], [site.pilot(rows, own, y, r.isotropic) for site, own, y, r in parts])


def _check_smooths(sites: list[Site]) -> None:
    if (count := sum(len(site.levels) for site in sites)) > MOST_SMOOTHS:
        term = max(sites, key=lambda site: len(site.levels)).term
        pooled = f"s({term.inputs[0]}) + (s({term.inputs[0]}) | {term.by})"
        advice = f" In place of {term}, a curve for each of many groups is {pooled}." if term.by else ""
        raise ValueError(f"The formula makes {count} smooths, and the limit is {MOST_SMOOTHS}.{advice}")


@contextmanager
def _naming(term: FormulaTerm) -> Iterator[None]:
    """Say which term a refusal concerns."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"{term}: {error}") from None
