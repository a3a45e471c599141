"""The two ways to lay a smooth over the rows: as a term of a formula, or as the paper's curve over the user's x."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import Coding, Input, own_column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.families.variation import Variation
from porbnet_stan.formula.syntax import SmoothTerm, Variable
from porbnet_stan.models.additive.smooths import Site, warped
from porbnet_stan.models.additive.variation import vary_along_each, vary_over_all
from porbnet_stan.models.smooths import scale_inputs
from porbnet_stan.terms.formula_smooth import FormulaSmooth, Level, PlainSmooth, Slope
from porbnet_stan.terms.smooth import BoundSmooth
from porbnet_stan.terms.smooth_prior import Smooth


class Siting:
    """A formula's smooths read columns by name. Each has a line and a label, and is centred."""

    bias_place = 0  # among the terms, which is their order in a file

    def subject(self, term: SmoothTerm) -> object:
        """What a refusal that concerns the smooth starts with."""
        return term

    def site(self, term: SmoothTerm, prior: Smooth, design: Design, others: Sequence[SmoothTerm]) -> Site:
        return Site.of(term, prior, design, others)

    def terms(
        self, site: Site, units: BoundSmooth, prior: Smooth, pilots: np.ndarray, y_unit: float
    ) -> list[FormulaSmooth]:
        """The smooth of each level, given the `prior` with its defaults filled in."""
        term, means = site.term, site.x.matrix.mean(axis=0).tolist()
        parts = zip(site.inputs, means, np.broadcast_to(prior.slope_sd or 0, len(means)), strict=True)
        slopes, smooths = tuple(Slope(Coding(each, mean), float(sd)) for each, mean, sd in parts if sd), []
        for code, level in enumerate(site.levels):
            label = f"{replace(term, by=None)}:{term.by}={level}" if term.by else str(term)
            own = None if site.by is None else Level(site.by, code)
            piloted = replace(units, pilot=pilots[code])
            smooths.append(FormulaSmooth(str(term), label, piloted, site.inputs, slopes, own, y_unit, site.multiplier))
        return smooths

    def x_scaling(self, f: LinearPredictor) -> Scaling[np.ndarray]:
        return Scaling(np.zeros(0), np.ones(0))

    def vary(
        self, family: AdditiveNoise, f: LinearPredictor, sites: Sequence[Site], design: Design
    ) -> tuple[Variation, object]:
        """The fields of a noise that varies, and their lengthscales."""
        return vary_along_each(family, sites, design)


class CurveSiting(Siting):
    """A PoRB-Net's one smooth lies over all the design's inputs, and its options are the model's own."""

    bias_place = 1

    def subject(self, term: SmoothTerm) -> None:
        return None

    def site(self, term: SmoothTerm, prior: Smooth, design: Design, others: Sequence[SmoothTerm]) -> Site:
        scale_inputs(design.inputs, isotropic=False)  # which refuses too many
        inputs = warped(tuple(map(Input, range(len(term.inputs)))), prior, design)
        x = own_column(inputs, design.x) if prior.warp else design.inputs
        return Site(term, inputs, x, None, None, (None,), absorbs=range(len(inputs)))

    def terms(
        self, site: Site, units: BoundSmooth, prior: Smooth, pilots: np.ndarray, y_unit: float
    ) -> list[FormulaSmooth]:
        return [PlainSmooth.of(str(site.term), units, site.inputs, y_unit)]

    def x_scaling(self, f: LinearPredictor) -> Scaling[np.ndarray]:
        return f.smooths[0].units.scaling

    def vary(
        self, family: AdditiveNoise, f: LinearPredictor, sites: Sequence[Site], design: Design
    ) -> tuple[Variation, object]:
        return vary_along_each(family, sites, design) if f.warp_of(0) else vary_over_all(family, f.smooths[0], design)


def curve_over(design: Design) -> SmoothTerm:
    """The smooth of all the design's inputs."""
    return SmoothTerm(tuple(Variable(str(name)) for name in design.inputs.names))
