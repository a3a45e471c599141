"""Fill in an additive model's defaults, and bind its terms and its family to the rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.model import Bindable, BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import product_columns
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.errors import naming
from porbnet_stan.families.base import Family
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.families.links import Link
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.models.additive.groups import bind_groups, check_effects
from porbnet_stan.models.additive.siting import Siting
from porbnet_stan.models.additive.smooths import bind_units
from porbnet_stan.models.additive.survey import Layout, Survey, survey_parameter, survey_response
from porbnet_stan.models.pilot import LINEAR_SDS
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.parameters.time_options import warp_in_time
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula import Formula, Request, TermPrior
from porbnet_stan.terms.product import Product
from porbnet_stan.terms.smooth_prior import Smooth

Bound = tuple[FormulaTerm, Sequence[Term], TermPrior]  # a term of the formula, what it binds to, and its prior in full


def bind_model(
    mean: Request, siting: Siting, family: Family, design: Design, stated: Callable[[Request, Family], Bindable]
) -> BoundModel:
    """Bind the mean and each parameter that has a formula. `stated` gives the model from their priors in full."""
    layout, gauge = Layout(mean, siting, design.gauge), design.gauge
    family = family.for_response(gauge.y)
    data = survey_response(layout, family)
    f, mean = Binder(layout, design, data, family.unit(data.left_sd)).bind(family.link)
    variation = None
    if isinstance(family, AdditiveNoise) and family.varying:
        variation, lengths = siting.vary(family, f, layout.sites, gauge)
        family = family.with_options(varying_lengthscale=or_default(family.varying_lengthscale, lengths))
    family, parameters = family.resolve(data.left_sd, gauge.known), {}
    for parameter in (each for each in family.parameters if each.option in family.formulas):
        with naming(f"The formula for {parameter.option}"):
            formula = _warped_alike(family.formulas[parameter.option], f, gauge)
            layout = Layout(formula.request, Siting(), gauge)
            binder = Binder(layout, design, survey_parameter(layout, parameter.spread), 1.0)
            parameters[parameter.option], full = binder.bind(parameter.link)
        family = family.with_options(**{parameter.option: replace(formula, priors=full.priors)})
    bound = BoundFamily.of(family, f.scaling.unit, variation)
    return BoundModel(stated(mean, family), design, siting.x_scaling(f), bound, f, parameters)


def _warped_alike(formula: Formula, f: LinearPredictor, design: Design) -> Formula:
    """A parameter's formula, whose smooths take any warp by which f spreads the same input more evenly."""
    for own in (smooth.inputs[0] for smooth in f.smooths.values()):
        column = design.x.columns[own.position]
        for term in (each for each in formula.terms if isinstance(each, SmoothTerm) and each.period is None):
            alike = term.inputs == (Variable(str(column.name)),) and formula.request.smooth(str(term)).leaves_warp_open
            if own.warp and alike:
                formula = formula.with_smooth(str(term), warp=warp_in_time(own.warp.evening(column.values), column))
    return formula


class Binder:
    """Binds the terms of one linear predictor, whose sum the sampler measures in `y_unit`."""

    def __init__(self, layout: Layout, design: Design, data: Survey, y_unit: float) -> None:
        self.layout, self.design, self.data, self.y_unit = layout, design, data, y_unit
        self.terms, self.given, self.coded = layout.request.terms, layout.request.priors, layout.coded

    def bind(self, link: Link) -> tuple[LinearPredictor, Request]:
        """The predictor, and the request with every default filled in."""
        bound, asked = [*self._groups(), *self._linear(), *self._smooths()], self.layout.request
        bound.sort(key=lambda each: self.terms.index(each[0]))
        mean, sd = or_default(asked.bias_mean, self.data.mean), or_default(asked.bias_sd, self._bias_sd())
        scaling = Scaling(mean, self.y_unit)
        terms = [each for _, own, _ in bound for each in own]
        terms.insert(self.layout.siting.bias_place, Bias(float(sd) / self.y_unit, scaling))
        full = Request(self.terms, {str(term): prior for term, _, prior in bound}, mean, sd)
        return LinearPredictor(tuple(terms), link, scaling), full

    def _smooths(self) -> Iterator[Bound]:
        data, layout = self.data, self.layout
        parts = zip(layout.sites, layout.smooths, layout.lines, data.smooth_sds, data.pilots, strict=True)
        for site, request, lines, sd, pilots in parts:
            size = site.multiplier.size if site.multiplier else 1  # the smooth is per unit of any multiplier
            y_sd, unit = data.sd / size, self.y_unit / size
            with naming(layout.siting.subject(site.term)):
                units, prior = bind_units(
                    site, request, pilots.min(axis=0), sd=sd / size, y_sd=y_sd, y_unit=unit, lines=lines
                )
            yield site.term, layout.siting.terms(site, units, prior, pilots, unit), prior

    def _linear(self) -> Iterator[Bound]:
        for term, coded in self.coded.items():
            sd = self._coefficient_sd(term)
            yield term, [Product(str(term), coded.codings, coded.labels, sd, self.y_unit)], sd

    def _coefficient_sd(self, term: LinearTerm) -> float:
        given = self.given.get(str(term))
        return given if isinstance(given, float) else LINEAR_SDS * self.data.sd / self.coded[term].spread

    def _bias_sd(self) -> float:
        """The sd of y, widened by the level that products of uncentred numbers can add, which the bias must offset."""
        levels = (
            self._coefficient_sd(term)
            * np.linalg.norm(product_columns(coded.codings, self.design.gauge.x.values).mean(0))
            for term, coded in self.coded.items()
            if coded.uncentred
        )
        return math.hypot(self.data.sd, *levels)

    def _groups(self) -> Iterator[Bound]:
        sd = self.data.group_sd
        terms, so_far = [each for each in self.terms if isinstance(each, GroupTerm)], []
        for number, term in enumerate(terms):
            has_level = any(term.smooth and each.smooth and each.grouping == term.grouping for each in terms[:number])
            given = self.given.get(str(term))
            assert not isinstance(given, Smooth)
            effects, prior = bind_groups(term, self.design, given, sd=sd, y_unit=self.y_unit, has_level=has_level)
            so_far.append(effects)
            check_effects(so_far)
            yield term, [effects], prior
